//===- FusedOpBase.td - The base class of fused ops --------*- tablegen -*-===//

#ifndef QFUSE_FUSED_OP_BASE_TD
#define QFUSE_FUSED_OP_BASE_TD

include "qfuse/Dialect/QFuse/IR/Arguments.td"

// `overridden` is ["getFusionName"] where the fusion is not named after the op.
class QFuse_FusedOp<string mnemonic, list<Trait> traits = [],
    list<string> overridden = [],
    string element = "::mlir::getElementTypeOrSelf(adaptor.getOperands()[0])">
    : QFuse_InferredOp<mnemonic, !listconcat(traits,
        [DeclareOpInterfaceMethods<QFuse_FusedOpInterface, overridden>]), element>;

defvar QFuse_StepArguments = (ins Variadic<QFuse_Tensor>:$step_operands,
    QFuse_ScoreStepsAttr:$steps, UnitAttr:$nan_to_zero, UnitAttr:$masked_to_zero,
    UnitAttr:$by_logsumexp);
defvar QFuse_StepFormat = [{
  custom<ScoreSteps>($step_operands, $steps) (`nan_to_zero` $nan_to_zero^)?
  (`masked_to_zero` $masked_to_zero^)? (`by_logsumexp` $by_logsumexp^)?
}];

#endif // QFUSE_FUSED_OP_BASE_TD
