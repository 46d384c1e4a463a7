// RUN: qfuse-opt %s --convert-qfuse-to-rt --cse | FileCheck %s
// RUN: qfuse-opt %s --qfuse-to-runtime --qfuse-build-entries | FileCheck %s --check-prefix=ENTRY

!cache = tensor<2x?x8xf32>
!fixed = tensor<2x16x8xf32>

// Both tensors take their strides from the capacity, and a reader takes the view.
// CHECK-LABEL: @grows
// CHECK-SAME: -> (tensor<2x?x8xf32> {qfuse.tie = {axis = 1 : i64, grows = true, input = 0 : i64}}, tensor<2x?x8xf32>)
// CHECK: %[[CAPACITY:.*]] = call @qfuse_capacity()
// CHECK: arith.maxsi %[[CAPACITY]]
// CHECK: %[[PAST:.*]] = qfuse_rt.view %arg0 {{.*}} strides [%{{.*}}, 8, 1]
// CHECK: arith.maxsi %[[CAPACITY]]
// CHECK: %[[BUFFER:.*]] = qfuse_rt.invoke {{.*}}<"append"> arity [1, 1, 0] ins(%[[PAST]], %arg1 {{.*}} strides [%[[PITCH:.*]], 8, 1]
// CHECK: %[[PRESENT:.*]] = qfuse_rt.view %[[BUFFER]] {{.*}} strides [%[[PITCH]], 8, 1]
// CHECK: qfuse.neg %[[PRESENT]]
// CHECK: return %[[BUFFER]],
// ENTRY: qfuse.entries = [{{.*}}name = "grows", outputs = [{{[^}]*}}qfuse.tie = {axis = 1 : i64, grows = true, input = 0 : i64}
// ENTRY-LABEL: func.func @qfuse_entry_grows
// ENTRY: call @qfuse_output_capacity
// ENTRY: call @qfuse_output_tie
// ENTRY: call @qfuse_output_alloc
func.func @grows(%past: !cache, %new: !cache) -> (!cache, !cache) {
  %0 = tensor.concat dim(1) %past, %new : (!cache, !cache) -> !cache
  %1 = qfuse.neg %0 : (!cache) -> !cache
  return %0, %1 : !cache, !cache
}

// CHECK-LABEL: @fixed
// CHECK-SAME: qfuse.tie = {axis = 1 : i64, grows = false, input = 1 : i64}
// CHECK-NOT: call
// CHECK: <"append"> arity [1, 1, 1] ins(%arg1, %arg0, %arg2
// ENTRY-LABEL: func.func @qfuse_entry_fixed
// ENTRY-NOT: call @qfuse_output_capacity
// ENTRY: call @qfuse_output_tie
func.func @fixed(%new: !cache, %past: !fixed, %at: tensor<2xi64>) -> !fixed {
  %0 = qfuse.append %past, %new at %at axis 1 : (!fixed, !cache, tensor<2xi64>) -> !fixed
  return %0 : !fixed
}

// CHECK-LABEL: @read_again
// CHECK-NOT: qfuse.tie
// CHECK: plan<"copy">
func.func @read_again(%past: !cache, %new: !cache) -> (!cache, !cache) {
  %0 = tensor.concat dim(1) %past, %new : (!cache, !cache) -> !cache
  %1 = qfuse.neg %past : (!cache) -> !cache
  return %0, %1 : !cache, !cache
}

// CHECK-LABEL: @cannot_grow
// CHECK-NOT: qfuse.tie
// CHECK: plan<"copy">
func.func @cannot_grow(%past: !fixed, %new: !cache) -> !cache {
  %0 = tensor.concat dim(1) %past, %new : (!fixed, !cache) -> !cache
  return %0 : !cache
}

// CHECK-LABEL: func.func @called
// CHECK-NOT: qfuse.tie
// CHECK: plan<"copy">
func.func @called(%past: !cache, %new: !cache) -> !cache {
  %0 = tensor.concat dim(1) %past, %new : (!cache, !cache) -> !cache
  return %0 : !cache
}

func.func @caller(%x: !cache) -> !cache {
  %0 = call @called(%x, %x) : (!cache, !cache) -> !cache
  return %0 : !cache
}

// A host with its own lowering gets dense tensors.
// CHECK: func.func private @qfuse_capacity() -> index
// CHECK-NEXT: arith.constant 0
