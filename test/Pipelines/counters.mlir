// A second call with new buffers only rebinds pointers.
// RUN: qfuse-run %s --threads 1 --kernels auto | FileCheck %s
// RUN: qfuse-run %s --threads 1 --kernels onednn | FileCheck %s --check-prefixes=CHECK,ONEDNN

// Plans, primitives, packed weights and requests for memory, after each call.
// ONEDNN:     0: 4xi64 [{{[0-9]+}}, {{[1-9]}}
// CHECK:      1: 4xi64 [3, [[PRIMITIVES:[0-9]+]], [[PACKED:[2-9]]], [[ALLOCATIONS:[0-9]+]]]
// CHECK-NEXT: 2: 4xi64 [3, [[PRIMITIVES]], [[PACKED]], [[ALLOCATIONS]]]
// With weights of 1/16, each layer halves its input, and attention keeps it.
// CHECK-NEXT: 3: f32 0.25
// CHECK-NEXT: 4: f32 0.5

func.func private @qfuse_default_context() -> !llvm.ptr
func.func private @qfuse_context_model(!llvm.ptr) -> !llvm.ptr
func.func private @qfuse_model_counter(!llvm.ptr, i32) -> i64

!rows = tensor<1x64x8xf32>

func.func private @layers(%x: !rows) -> f32 {
  %c0 = arith.constant 0 : index
  %filter = arith.constant dense<0.0625> : tensor<8x8x1xf32>
  %matrix = arith.constant dense<0.0625> : tensor<8x8xf32>
  %0 = qfuse.conv %x, %filter strides [1] dilations [1] padding [0, 0] : (!rows, tensor<8x8x1xf32>) -> !rows
  %1 = qfuse.attention %0, %0, %0 [] : (!rows, !rows, !rows) -> !rows
  %2 = qfuse.matmul %1, %matrix : (!rows, tensor<8x8xf32>) -> !rows
  %3 = tensor.extract %2[%c0, %c0, %c0] : !rows
  return %3 : f32
}

func.func private @counter(%which: i32) -> i64 {
  %context = call @qfuse_default_context() : () -> !llvm.ptr
  %model = call @qfuse_context_model(%context) : (!llvm.ptr) -> !llvm.ptr
  %0 = call @qfuse_model_counter(%model, %which) : (!llvm.ptr, i32) -> i64
  return %0 : i64
}

func.func private @counters() -> (i64, i64, i64, i64) {
  %plans = arith.constant 0 : i32
  %primitives = arith.constant 1 : i32
  %packed = arith.constant 2 : i32
  %allocations = arith.constant 5 : i32
  %0 = call @counter(%plans) : (i32) -> i64
  %1 = call @counter(%primitives) : (i32) -> i64
  %2 = call @counter(%packed) : (i32) -> i64
  %3 = call @counter(%allocations) : (i32) -> i64
  return %0, %1, %2, %3 : i64, i64, i64, i64
}

func.func @main() -> (tensor<4xi64>, tensor<4xi64>, tensor<4xi64>, f32, f32) {
  %ones = arith.constant dense<1.0> : !rows
  %twos = arith.constant dense<2.0> : !rows
  %first = call @layers(%ones) : (!rows) -> f32
  %a:4 = call @counters() : () -> (i64, i64, i64, i64)
  %second = call @layers(%twos) : (!rows) -> f32
  %b:4 = call @counters() : () -> (i64, i64, i64, i64)
  %cold = tensor.from_elements %a#0, %a#1, %a#2, %a#3 : tensor<4xi64>
  %warm = tensor.from_elements %b#0, %b#1, %b#2, %b#3 : tensor<4xi64>
  return %cold, %cold, %warm, %first, %second : tensor<4xi64>, tensor<4xi64>, tensor<4xi64>, f32, f32
}
