//===- GroupNorm.td - Instance and group norms in pieces ---*- tablegen -*-===//
//
// Standardizing over all axes but the first and one other is an instance norm.
// Between a reshape and its inverse that is a group norm. A scale, a bias and
// an activation may follow.
//
//===----------------------------------------------------------------------===//

include "qfuse/Dialect/QFuse/Transforms/Guards.td"
include "qfuse/Dialect/QFuse/IR/Layers/LayerOps.td"

def AreInstanceMeans : Matcher<"areInstanceMeans($0, $1)",
                               "are means over the positions of each channel">;
def IsScalar : Matcher<"getRank($0) == 0 && isUniform($0)", "is a scalar constant">;
def InstanceNorm : NativeCodeCall<"createInstanceNorm($_builder, $_loc, $0, $1, $2)">;

defvar Centered = (QFuse_SubOp:$centered $x, (QFuse_ReduceOp:$mean $_, $x, $_));
defvar Variance = (QFuse_AddOp
    (QFuse_ReduceOp:$variance $_, (QFuse_MulOp $deviation, $deviation), $_), $epsilon);

class Normalized<dag source, list<dag> matchers = []>
    : Pat<source, (InstanceNorm $root, $mean, $epsilon),
          !listconcat(matchers, [(IsSameValue $centered, $deviation),
                                 (AreInstanceMeans $mean, $variance),
                                 (IsScalar $epsilon), (HasKernel $x)])>;

def InstanceNormByDivision
    : Normalized<(QFuse_DivOp:$root Centered, (QFuse_SqrtOp Variance))>;
def InstanceNormByReciprocal : Normalized<
    (QFuse_MulOp:$root Centered, (QFuse_DivOp $one, (QFuse_SqrtOp Variance))),
    [(IsScalar $one), (IsNumber<"1"> $one)]>;
def InstanceNormByPower : Normalized<
    (QFuse_MulOp:$root Centered, (QFuse_PowOp Variance, $power)),
    [(IsScalar $power), (IsNumber<"-0.5"> $power)]>;

// A bare layer norm of rank 3 is also an instance norm, with its channels first.
defvar GroupNorm = (QFuse_GroupNormOp:$norm $_, $_, $_, $_, $_, $_, $_);
defvar LayerNorm = (QFuse_LayerNormOp:$norm $_, $_, $_, $_, $_);

def IsBare : Matcher<"Norm($0).isBare()", "has no scale, bias or activation">;
def HasNoBias : Matcher<"!Norm($0).bias", "has no bias">;
def HasNoActivation : Matcher<"!Norm($0).activation", "has no activation">;
def IsPerChannel : Matcher<"isPerChannel($0, $1)", "does not vary with the position">;
def IsReadOnce : Matcher<"hasOneReader($0)", "has one reader">;
def UndoesGrouping : Matcher<"findChannelAxis($0, $1).has_value()",
                             "undoes a reshape into groups of channels">;
def Regrouped : NativeCodeCall<"regroup($_builder, $0, $1)">;
class With<string part>
    : NativeCodeCall<"withParameter($_builder, $0, $1, $2, &Norm::" # part # ")">;
def WithActivation : NativeCodeCall<"withActivation($_builder, $0, $1)">;

class Extend<dag source, dag result, list<dag> matchers, list<dag> guards = []>
    : Pat<source, result,
          !listconcat(matchers, [(IsOnlyUsedBy<"the norm's result"> $norm, $root)],
                      guards)>;

multiclass BareNorm<dag norm> {
  def InGroups : Extend<(QFuse_ReshapeOp:$root norm, $_, $_), (Regrouped $norm, $root),
                        [(IsBare $norm), (UndoesGrouping $root, $norm)]>;
  def Scale : Extend<(QFuse_MulOp:$root norm, $scale),
                     (With<"scale"> $norm, $root, $scale),
                     [(IsBare $norm), (IsPerChannel $scale, $norm)],
                     [(FitsInto<"the scale"> $scale, $norm)]>;
}
defm Norm : BareNorm<GroupNorm>;
defm RowNorm : BareNorm<LayerNorm>;

def NormBias : Extend<
    (QFuse_AddOp:$root GroupNorm, $bias), (With<"bias"> $norm, $root, $bias),
    [(HasNoBias $norm), (HasNoActivation $norm), (IsPerChannel $bias, $norm)],
    [(FitsInto<"the bias"> $bias, $norm)]>;

class Activated<dag source> : Pat<source, (WithActivation $norm, $root),
                                  [(HasNoActivation $norm), (IsReadOnce $norm)]>;
def NormClamp : Activated<(QFuse_ClampOp:$root GroupNorm, $_, $_)>;
def NormActivation : Activated<(QFuse_ActivationOp:$root GroupNorm, $_)>;
