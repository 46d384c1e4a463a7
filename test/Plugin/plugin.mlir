// DEFINE: %{plugin} = %qfuse_lib/libQFusePlugin.so

// RUN: mlir-opt %s --load-dialect-plugin=%{plugin} --load-pass-plugin=%{plugin} \
// RUN:   --pass-pipeline='builtin.module(qfuse-raise)' > %t.mlir
// RUN: mlir-opt %t.mlir --load-dialect-plugin=%{plugin} | FileCheck %s

// The pass plugin alone is enough to raise.
// RUN: mlir-opt %s --load-pass-plugin=%{plugin} --pass-pipeline='builtin.module(qfuse-raise)' | FileCheck %s

// The dialect plugin brings the passes too, and the interfaces for bufferization.
// RUN: mlir-opt %s --load-dialect-plugin=%{plugin} --pass-pipeline='builtin.module(qfuse-pipeline)' \
// RUN:   | FileCheck %s --check-prefix=LLVM

// CHECK: qfuse.matmul
// LLVM: llvm.call @qfuse_matmul
func.func @square(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %0 = linalg.matmul ins(%x, %x : tensor<8x8xf32>, tensor<8x8xf32>) outs(%x : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %0 : tensor<8x8xf32>
}
