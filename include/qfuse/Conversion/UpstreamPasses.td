//===- UpstreamPasses.td - To and from upstream's dialects -*- tablegen -*-===//

#ifndef QFUSE_CONVERSION_UPSTREAM_PASSES_TD
#define QFUSE_CONVERSION_UPSTREAM_PASSES_TD

include "mlir/Pass/PassBase.td"

def QFuseToLinalgPass : Pass<"qfuse-to-linalg"> {
  let summary = "Lower every qfuse op to upstream dialects";
  let description = [{
    Decomposes fused ops, and turns each primitive into `linalg`, `tensor`,
    `arith` and `math` ops that stock passes can lower. Ops of other dialects
    stay as they are.

    Wherever extents could disagree at run time, or an index could lie outside
    its axis, a `cf.assert` that names the op comes first. An operand whose
    dynamic extent may turn out to be 1 is read through a slice whose stride is
    then 0. Both are left out where the extents are provably equal.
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
    Recognizes ops by what they compute, and replaces them with the primitives
    that the fusions match. Ops that it does not know, other dialects and
    control flow stay as they are, in their order.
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
    Runs upstream's lowerings of TOSA and of the quant dialect, turns quantized
    arguments and results into their storage, and raises the outcome. It is for
    a whole compile: a host that lowers these dialects itself does not need it.
  }];
}

#endif // QFUSE_CONVERSION_UPSTREAM_PASSES_TD
