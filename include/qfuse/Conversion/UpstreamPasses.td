//===- UpstreamPasses.td - To and from upstream's dialects -*- tablegen -*-===//

#ifndef QFUSE_CONVERSION_UPSTREAM_PASSES_TD
#define QFUSE_CONVERSION_UPSTREAM_PASSES_TD

include "mlir/Pass/PassBase.td"

def QFuseToLinalgPass : Pass<"qfuse-to-linalg"> {
  let summary = "Lower every qfuse op to upstream dialects";
  let description = [{
    Lets stock MLIR passes compile a model, and gives qfuse's own pipeline the
    loops for ops that have no kernel. It decomposes fused ops, and turns each
    primitive into `linalg`, `tensor`, `arith` and `math` ops. Ops of other
    dialects stay as they are.

    Wherever extents could disagree at run time, or an index could lie outside
    its axis, a `cf.assert` that names the op comes first. An operand whose
    dynamic extent may turn out to be 1 is read through a slice whose stride is
    then 0. Both are left out where the extents are provably equal.

    ```mlir
    !x = tensor<4xf32>
    func.func @exp(%x: !x) -> !x {
      %0 = qfuse.exp %x : (!x) -> !x
      return %0 : !x
    }
    ```

    becomes

    ```mlir
    %1 = linalg.generic … ins(%arg0 : tensor<4xf32>) …
      %2 = math.exp %in : f32
    ```
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::cf::ControlFlowDialect",
    "::mlir::linalg::LinalgDialect",
    "::mlir::math::MathDialect",
    "::mlir::tensor::TensorDialect",
  ];
}

def RaisePass : Pass<"qfuse-raise"> {
  let summary = "Raise linalg, TOSA and quant ops to qfuse primitives";
  let description = [{
    Lets models in linalg, TOSA or the quant dialect use the same fusions as
    ONNX models. It recognizes ops by what they compute, and replaces them with
    the primitives that the fusions match. Ops that it does not know, other
    dialects and control flow stay as they are, in their order.

    ```mlir
    !x = tensor<4x4xf32>
    func.func @product(%x: !x, %w: !x) -> !x {
      %zeros = arith.constant dense<0.0> : !x
      %0 = linalg.matmul ins(%x, %w : !x, !x) outs(%zeros : !x) -> !x
      return %0 : !x
    }
    ```

    becomes

    ```mlir
    %0 = qfuse.matmul %arg0, %arg1 …
    ```
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::cf::ControlFlowDialect",
    "::mlir::math::MathDialect",
    "::mlir::qfuse::QFuseDialect",
    "::mlir::scf::SCFDialect",
    "::mlir::tensor::TensorDialect",
  ];
}

def RaiseRemainderPass : Pass<"qfuse-raise-remainder", "::mlir::ModuleOp"> {
  let summary = "Lower the TOSA and quant ops that raising left, and raise again";
  let description = [{
    Lets a whole compile take the TOSA and quant ops that `--qfuse-raise` has no
    pattern for. It runs upstream's lowerings of both dialects, turns quantized
    arguments and results into their integer storage, and raises the outcome. A
    host that lowers these dialects itself does not need it. It also turns loads
    of `ml_program` globals into constants.

    ```mlir
    !x = tensor<4xi32>
    func.func @mask(%x: !x, %y: !x) -> !x {
      %0 = tosa.bitwise_and %x, %y : (!x, !x) -> !x
      return %0 : !x
    }
    ```

    becomes

    ```mlir
    %0 = qfuse.map %arg0, %arg1 …
      %1 = arith.andi …
    ```
  }];
}

#endif // QFUSE_CONVERSION_UPSTREAM_PASSES_TD
