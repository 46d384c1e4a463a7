//===- Activation.td - Gated activations in pieces ---------*- tablegen -*-===//

include "qfuse/Dialect/QFuse/Transforms/Guards.td"

def IsHardSigmoid : Matcher<"isKind($0, ActivationKind::HardSigmoid)",
                            "is a hard sigmoid">;
def Silu : NativeCodeCall<
    "ActivationAttr::get($_builder.getContext(), ActivationKind::Silu)">;
def HardSwishLike : NativeCodeCall<"getHardSwish($0)">;

def SiluInPieces : Pat<(QFuse_MulOp:$root (QFuse_SigmoidOp:$gate $x), $x),
    (QFuse_ActivationOp $x, (Silu)),
    [(IsOnlyUsedBy<"the gate"> $gate, $root), (HasKernel $x)]>;

def HardSwishInPieces : Pat<
    (QFuse_MulOp:$root (QFuse_ActivationOp:$gate $x, $function), $x),
    (QFuse_ActivationOp $x, (HardSwishLike $function)),
    [(IsHardSigmoid $function), (IsOnlyUsedBy<"the gate"> $gate, $root),
     (HasKernel $x)]>;
