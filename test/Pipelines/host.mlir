// A host bufferizes by itself, and runs the calls with stock tools.
// RUN: qfuse-opt %s --qfuse-to-tensor-calls \
// RUN:   --one-shot-bufferize='bufferize-function-boundaries allow-return-allocs-from-loops' \
// RUN:   --convert-qfuse-rt-to-func \
// RUN: | mlir-opt --buffer-deallocation-pipeline --convert-bufferization-to-memref --convert-linalg-to-loops \
// RUN:   --expand-strided-metadata --lower-affine --convert-scf-to-cf --convert-to-llvm --reconcile-unrealized-casts \
// RUN: | env OMP_NUM_THREADS=1 mlir-runner --entry-point-result=void \
// RUN:   --shared-libs=%qfuse_lib/libQFuseRuntime.so | FileCheck %s

func.func private @qfuse_default_context() -> !llvm.ptr
func.func private @qfuse_context_model(!llvm.ptr) -> !llvm.ptr
func.func private @qfuse_model_counter(!llvm.ptr, i32) -> i64
llvm.func @printf(!llvm.ptr, ...) -> i32
llvm.mlir.global private constant @format("%g, packed %ld\0A\00")

// x <- relu(xᵀ · w), three times from [[1, 2], [3, 4]]. The weight is packed once.
// CHECK: 42, packed 1
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %start = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %w = arith.constant dense<[[2.0, -1.0], [1.0, 1.0]]> : tensor<2x2xf32>
  %end = scf.for %i = %c0 to %c3 step %c1 iter_args(%x = %start) -> tensor<2x2xf32> {
    %0 = qfuse.transpose %x [1, 0] : (tensor<2x2xf32>) -> tensor<2x2xf32>
    %1 = qfuse.fused_matmul %0, %w activation <relu> : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
    scf.yield %1 : tensor<2x2xf32>
  }
  %corner = tensor.extract %end[%c0, %c0] : tensor<2x2xf32>
  %wide = arith.extf %corner : f32 to f64

  %weights_packed = arith.constant 2 : i32
  %context = call @qfuse_default_context() : () -> !llvm.ptr
  %model = call @qfuse_context_model(%context) : (!llvm.ptr) -> !llvm.ptr
  %packed = call @qfuse_model_counter(%model, %weights_packed) : (!llvm.ptr, i32) -> i64
  %format = llvm.mlir.addressof @format : !llvm.ptr
  llvm.call @printf(%format, %wide, %packed) vararg(!llvm.func<i32 (ptr, ...)>) : (!llvm.ptr, f64, i64) -> i32
  return
}
