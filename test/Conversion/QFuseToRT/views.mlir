// RUN: qfuse-opt %s --convert-qfuse-to-rt --canonicalize --cse | FileCheck %s

// CHECK-LABEL: @attention_in_place
// CHECK-NOT: cf.assert
// CHECK:     %[[Q:.*]] = qfuse_rt.view %arg0 offset [0] sizes [%[[B:.*]], 2, %[[S:.*]], 4] strides [%{{.*}}, 4, 16, 1]
// CHECK:     %[[K:.*]] = qfuse_rt.view %arg0 offset [8] sizes [%[[B]], 2, %[[S]], 4] strides [%{{.*}}, 4, 16, 1]
// CHECK:     %[[OUT:.*]] = tensor.empty(%[[B]], %[[S]]) : tensor<?x?x2x4xf32>
// CHECK:     %[[R:.*]] = qfuse_rt.invoke {{.*}} ins(%[[Q]], %[[K]], %[[K]] : {{.*}}) outs(%[[OUT]] : {{.*}}) offset [0] sizes [%[[B]], 2, %[[S]], 4] strides [%{{.*}}, 4, 8, 1]
// CHECK-NEXT: %[[MERGED:.*]] = qfuse_rt.view %[[R]] offset [0] sizes [%[[B]], %[[S]], 8] dense
// CHECK-NEXT: return %[[MERGED]]
func.func @attention_in_place(%x: tensor<?x?x16xf32>) -> tensor<?x?x8xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %b = tensor.dim %x, %c0 : tensor<?x?x16xf32>
  %s = tensor.dim %x, %c1 : tensor<?x?x16xf32>
  %q0 = tensor.extract_slice %x[0, 0, 0] [%b, %s, 8] [1, 1, 1] : tensor<?x?x16xf32> to tensor<?x?x8xf32>
  %k0 = tensor.extract_slice %x[0, 0, 8] [%b, %s, 8] [1, 1, 1] : tensor<?x?x16xf32> to tensor<?x?x8xf32>
  %q1 = qfuse.reshape %q0 to [%b, %s, 2, 4] : (tensor<?x?x8xf32>) -> tensor<?x?x2x4xf32>
  %k1 = qfuse.reshape %k0 to [%b, %s, 2, 4] : (tensor<?x?x8xf32>) -> tensor<?x?x2x4xf32>
  %q = qfuse.transpose %q1 [0, 2, 1, 3] : (tensor<?x?x2x4xf32>) -> tensor<?x2x?x4xf32>
  %k = qfuse.transpose %k1 [0, 2, 1, 3] : (tensor<?x?x2x4xf32>) -> tensor<?x2x?x4xf32>
  %a = qfuse.attention %q, %k, %k [] : (tensor<?x2x?x4xf32>, tensor<?x2x?x4xf32>, tensor<?x2x?x4xf32>) -> tensor<?x2x?x4xf32>
  %t = qfuse.transpose %a [0, 2, 1, 3] : (tensor<?x2x?x4xf32>) -> tensor<?x?x2x4xf32>
  %r = qfuse.reshape %t to [%b, %s, 8] : (tensor<?x?x2x4xf32>) -> tensor<?x?x8xf32>
  return %r : tensor<?x?x8xf32>
}

// CHECK-LABEL: @merging_reshape_copies
// CHECK: %[[T:.*]] = qfuse_rt.view %arg0 offset [0] sizes [3, 2] strides [1, 3]
// CHECK: %[[C:.*]] = qfuse_rt.invoke %{{.*}} : !qfuse_rt.plan<"copy"> arity [1] ins(%[[T]]
// CHECK: qfuse_rt.view %[[C]] offset [0] sizes [6] dense
func.func @merging_reshape_copies(%x: tensor<2x3xf32>) -> tensor<6xf32> {
  %0 = qfuse.transpose %x [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %1 = qfuse.reshape %0 to [6] : (tensor<3x2xf32>) -> tensor<6xf32>
  return %1 : tensor<6xf32>
}

// CHECK-LABEL: @unproved_reshape
// CHECK: cf.assert {{.*}} "flatten: a reshape changes the number of elements"
// CHECK: qfuse_rt.view %arg0 offset [0] sizes [%arg1, 4] dense
func.func @unproved_reshape(%x: tensor<?xf32>, %n: index) -> tensor<?x4xf32> {
  %0 = qfuse.reshape %x to [%n, 4] : (tensor<?xf32>) -> tensor<?x4xf32> loc("flatten")
  return %0 : tensor<?x4xf32>
}

// CHECK-LABEL: @broadcast
// CHECK: cf.assert {{.*}} axis 1 does not broadcast"
// CHECK: %[[STRIDE:.*]] = arith.select
// CHECK: %[[V:.*]] = qfuse_rt.view %arg0 offset [0] sizes [3, 5] strides [0, %[[STRIDE]]]
// CHECK: ins(%[[V]]
func.func @broadcast(%x: tensor<1x?xf32>) -> tensor<3x5xf32> {
  %0 = qfuse.broadcast %x to [3, 5] : (tensor<1x?xf32>) -> tensor<3x5xf32>
  %1 = qfuse.softmax %0 axis 1 : (tensor<3x5xf32>) -> tensor<3x5xf32>
  return %1 : tensor<3x5xf32>
}

// Each piece is written once, and the first concatenation is a view of the last.
// CHECK-LABEL: @dense_block
// CHECK: %[[E:.*]] = tensor.empty(%{{.*}}) : tensor<?x8xf32>
// CHECK: %[[V0:.*]] = qfuse_rt.invoke {{.*}}<"matmul">{{.*}} outs(%[[E]] : {{.*}}) offset [4] sizes [%{{.*}}, 2] strides [8, 1]
// CHECK: %[[V1:.*]] = qfuse_rt.invoke {{.*}}<"copy"> arity [1] ins(%arg0 : {{.*}}) outs(%[[V0]] : {{.*}}) offset [0] sizes [%{{.*}}, 4]
// CHECK: %[[PREFIX:.*]] = qfuse_rt.view %[[V1]] offset [0] sizes [%{{.*}}, 6] strides [8, 1]
// CHECK: qfuse_rt.invoke {{.*}}<"softmax"> {{.*}} ins(%[[PREFIX]]
// CHECK: %[[V2:.*]] = qfuse_rt.invoke {{.*}}<"matmul">{{.*}} outs(%[[V1]] : {{.*}}) offset [6]
// CHECK-NEXT: return %[[V2]]
func.func @dense_block(%x: tensor<?x4xf32>, %w0: tensor<4x2xf32>, %w1: tensor<6x2xf32>) -> tensor<?x8xf32> {
  %a = qfuse.matmul %x, %w0 : (tensor<?x4xf32>, tensor<4x2xf32>) -> tensor<?x2xf32>
  %0 = tensor.concat dim(1) %x, %a : (tensor<?x4xf32>, tensor<?x2xf32>) -> tensor<?x6xf32>
  %s = qfuse.softmax %0 axis 1 : (tensor<?x6xf32>) -> tensor<?x6xf32>
  %b = qfuse.matmul %s, %w1 : (tensor<?x6xf32>, tensor<6x2xf32>) -> tensor<?x2xf32>
  %1 = tensor.concat dim(1) %x, %a, %b : (tensor<?x4xf32>, tensor<?x2xf32>, tensor<?x2xf32>) -> tensor<?x8xf32>
  return %1 : tensor<?x8xf32>
}

// The new keys go from their projection straight into the cache. A private function has no ties.
// CHECK-LABEL: @cache
// CHECK: tensor.empty(%{{.*}}) : tensor<2x?x4xf32>
// CHECK: <"copy"> arity [1] ins(%arg0 :
// CHECK: %[[NEW:.*]] = qfuse_rt.view %arg1 {{.*}} strides [4, 8, 1]
// CHECK: %[[ALL:.*]] = qfuse_rt.invoke {{.*}}<"copy"> arity [1] ins(%[[NEW]] :
// CHECK-NEXT: return %[[ALL]]
func.func private @cache(%past: tensor<2x?x4xf32>, %new: tensor<?x2x4xf32>) -> tensor<2x?x4xf32> {
  %0 = qfuse.transpose %new [1, 0, 2] : (tensor<?x2x4xf32>) -> tensor<2x?x4xf32>
  %1 = tensor.concat dim(1) %past, %0 : (tensor<2x?x4xf32>, tensor<2x?x4xf32>) -> tensor<2x?x4xf32>
  return %1 : tensor<2x?x4xf32>
}

// CHECK-LABEL: @loops_and_transposes
// CHECK:      %[[SMALL:.*]] = qfuse_rt.view %arg0
// CHECK-NEXT: qfuse.exp %[[SMALL]]
// CHECK:      %[[LARGE:.*]] = qfuse_rt.invoke {{.*}}<"copy">
// CHECK-NEXT: qfuse.exp %[[LARGE]]
func.func @loops_and_transposes(%small: tensor<32x32xf32>, %large: tensor<512x512xf32>) -> (tensor<32x32xf32>, tensor<512x512xf32>) {
  %0 = qfuse.transpose %small [1, 0] : (tensor<32x32xf32>) -> tensor<32x32xf32>
  %1 = qfuse.exp %0 : (tensor<32x32xf32>) -> tensor<32x32xf32>
  %2 = qfuse.transpose %large [1, 0] : (tensor<512x512xf32>) -> tensor<512x512xf32>
  %3 = qfuse.exp %2 : (tensor<512x512xf32>) -> tensor<512x512xf32>
  return %1, %3 : tensor<32x32xf32>, tensor<512x512xf32>
}

// A transposed image is copied before its pixels are sampled. A plain lookup reads it in place.
// CHECK-LABEL: @sampled_image_is_copied
// CHECK: qfuse_rt.invoke %{{.*}} : !qfuse_rt.plan<"copy">
// CHECK: qfuse.gather
// CHECK-LABEL: @looked_up_rows_are_not
// CHECK-NOT: plan<"copy">
// CHECK: qfuse.gather
func.func @sampled_image_is_copied(%x: tensor<64x4096xf32>, %at: tensor<2x3x4xi64>) -> tensor<2x3x4x64xf32> {
  %0 = qfuse.transpose %x [1, 0] : (tensor<64x4096xf32>) -> tensor<4096x64xf32>
  %1 = qfuse.gather %0, %at axis 0 : (tensor<4096x64xf32>, tensor<2x3x4xi64>) -> tensor<2x3x4x64xf32>
  return %1 : tensor<2x3x4x64xf32>
}

func.func @looked_up_rows_are_not(%x: tensor<64x4096xf32>, %at: tensor<2xi64>) -> tensor<2x64xf32> {
  %0 = qfuse.transpose %x [1, 0] : (tensor<64x4096xf32>) -> tensor<4096x64xf32>
  %1 = qfuse.gather %0, %at axis 0 : (tensor<4096x64xf32>, tensor<2xi64>) -> tensor<2x64xf32>
  return %1 : tensor<2x64xf32>
}
