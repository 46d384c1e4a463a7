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

class IsScalar<string number>
    : Matcher<"getRank($0) == 0 && isNumber($0, " # number # ")", "is a given scalar">;

def SiluByDivision : Pat<
    (QFuse_DivOp $x, (QFuse_AddOp (QFuse_ExpOp (QFuse_NegOp $x)), $one)),
    (QFuse_ActivationOp $x, (Silu)), [(IsScalar<"1"> $one), (HasKernel $x)]>;

// x · relu6(x + 3) / 6, in either order.
def IsRelu6 : Matcher<"isRelu6($0.getDefiningOp<ClampOp>())", "clamps to [0, 6]">;
def HardSwish : NativeCodeCall<"ActivationAttr::get($_builder.getContext(), "
                               "ActivationKind::HardSwish, 1.0 / 6, 0.5)">;

class ByRelu6<dag source, string number> : Pat<
    source, (QFuse_ActivationOp $x, (HardSwish)),
    [(IsRelu6 $gate), (IsScalar<"3"> $three), (IsScalar<number> $six), (HasKernel $x)]>;

multiclass HardSwishBy<Op sixth, string number> {
  defvar relu6 = (QFuse_ClampOp:$gate (QFuse_AddOp $x, $three), $_, $_);
  def OnGate : ByRelu6<(QFuse_MulOp (sixth relu6, $six), $x), number>;
  def Last : ByRelu6<(sixth (QFuse_MulOp relu6, $x), $six), number>;
}

defm HardSwishDivisor : HardSwishBy<QFuse_DivOp, "6">;
defm HardSwishFactor : HardSwishBy<QFuse_MulOp, "1.0 / 6">;
