//===- Passes.td - Lower precision -------------------------*- tablegen -*-===//

#ifndef QFUSE_LIB_TRANSFORMS_PRECISION_PASSES_TD
#define QFUSE_LIB_TRANSFORMS_PRECISION_PASSES_TD

include "mlir/Pass/PassBase.td"

def ToBF16Pass : Pass<"qfuse-to-bf16"> {
  let summary = "Give matmul, convolution, attention and BN-ReLU bf16 tensors";
  let description = [{
    Trades accuracy for speed on CPUs with bf16 arithmetic. This is `--precision
    bf16`, and it runs after `--qfuse-fuse`. The f32 operands and results of
    matmuls, convolutions, attention and BN-ReLU become bf16, and so do the
    transposes, reshapes, slices and max pools between them. Weights are
    converted at once. Other ops and the function's own types stay f32.

    Each product gets the attribute `qfuse.excess_precision`, which lets its
    kernel read a bias or a residual, and write its result, on the f32 side of a
    cast.

    A finite mask stays finite: the lowest f32, which would round to -inf,
    becomes the lowest bf16.

    ```mlir
    !x = tensor<4x4xf32>
    func.func @square(%x: !x) -> !x {
      %0 = qfuse.matmul %x, %x : (!x, !x) -> !x
      return %0 : !x
    }
    ```

    becomes

    ```mlir
    … = qfuse.cast %arg0 : (tensor<4x4xf32>) -> tensor<4x4xbf16>
    … = qfuse.matmul … -> tensor<4x4xbf16>
    … = qfuse.cast … : (tensor<4x4xbf16>) -> tensor<4x4xf32>
    ```
  }];
  let dependentDialects = ["::mlir::qfuse::QFuseDialect"];
}

#endif // QFUSE_LIB_TRANSFORMS_PRECISION_PASSES_TD
