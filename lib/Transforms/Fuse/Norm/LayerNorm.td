//===- LayerNorm.td - Layer and RMS norm in pieces ---------*- tablegen -*-===//
//
// The division by the root mean square starts an RMS norm. Subtracting the mean
// before it makes that a layer norm, and a scale and a bias may follow. A
// variance of E[x²] - E[x]² rounds differently, and so has an op of its own.
//
//===----------------------------------------------------------------------===//

include "qfuse/Dialect/QFuse/Transforms/Guards.td"
include "qfuse/Dialect/QFuse/IR/Moments/MomentOps.td"

def IsMean : Matcher<"$0.getDefiningOp<ReduceOp>().getKind() == ReduceKind::Mean",
                     "is a mean">;
def IsEpsilon : Matcher<"getRank($0) == 0 && isUniform($0)", "is a scalar constant">;
def IsRms : Matcher<"$0.getDefiningOp<LayerNormOp>().getRms()", "is an RMS norm">;
class Lacks<string norm, string part>
    : Matcher<"!$0.getDefiningOp<" # norm # ">().get" # part # "()",
              "has no such operand yet">;
def IsRowOrSplat : Matcher<"isVectorAlong($0, $1, -1) || isSplatRow($0, $1)",
                           "lies along the last axis, or is one constant">;
def IsOverLastAxis : Guard<"isOverLastAxis($0.getDefiningOp<ReduceOp>())",
                           "reduces the last axis alone">;

def RmsNorm : NativeCodeCall<"createRmsNorm($_builder, $_loc, $0, $1, $2)">;
def Centered : NativeCodeCall<"createCentered($_builder, $_loc, $0, $1)">;
def MomentNorm : NativeCodeCall<"createMomentNorm($_builder, $_loc, $0, $1, $2, $3)">;
class With<string norm, string part> : NativeCodeCall<
    "extendNorm($_builder, $0, $1, $2, &" # norm # "::get" # part # "Mutable)">;

defvar Deviation = (QFuse_SqrtOp (QFuse_AddOp
    (QFuse_ReduceOp:$mean $_, (QFuse_MulOp $x, $x), $_), $epsilon));

class Normalized<dag source, list<dag> matchers = []>
    : Pat<source, (RmsNorm $root, $x, $epsilon),
          !listconcat(matchers, [(IsMean $mean), (IsEpsilon $epsilon),
                                 (IsOverLastAxis $mean), (HasKernel $x)])>;

def NormByDivision : Normalized<(QFuse_DivOp:$root $x, Deviation)>;
def NormByReciprocal : Normalized<
    (QFuse_MulOp:$root (either $x, (QFuse_DivOp $one, Deviation))),
    [(IsEpsilon $one), (IsNumber<"1"> $one)]>;
def NormByPower : Normalized<
    (QFuse_MulOp:$root (either $x, (QFuse_PowOp (QFuse_AddOp
        (QFuse_ReduceOp:$mean $_, (QFuse_MulOp $x, $x), $_), $epsilon), $power))),
    [(IsEpsilon $power), (IsNumber<"-0.5"> $power)]>;

def NormOfCentered : Pat<
    (QFuse_LayerNormOp:$norm (QFuse_SubOp $x, (QFuse_ReduceOp:$mean $_, $x, $_)),
                             $_, $_, $_, $_),
    (Centered $norm, $x),
    [(IsRms $norm), (IsMean $mean), (IsOverLastAxis $mean)]>;

defvar Moments = (QFuse_SubOp
    (QFuse_ReduceOp:$squares $_, (QFuse_MulOp $x, $x), $_), (QFuse_MulOp $mean, $mean));
defvar Deviations = (QFuse_SubOp $x, (QFuse_ReduceOp:$center $_, $x, $_));

class ByMoments<dag source, list<dag> matchers> : Pat<
    source, (MomentNorm $root, $x, $epsilon, $sum),
    !listconcat(matchers, [(IsSameValue $mean, $center), (IsMean $center),
                           (IsMean $squares), (IsEpsilon $epsilon),
                           (IsOverLastAxis $center), (IsOverLastAxis $squares),
                           (HasKernel $x)])>;

multiclass NormByMoments<dag variance, list<dag> matchers = []> {
  defvar sum = (QFuse_AddOp:$sum variance, $epsilon);
  def Division : ByMoments<(QFuse_DivOp:$root Deviations, (QFuse_SqrtOp sum)), matchers>;
  def Reciprocal : ByMoments<
      (QFuse_MulOp:$root Deviations, (QFuse_DivOp $one, (QFuse_SqrtOp sum))),
      !listconcat(matchers, [(IsEpsilon $one), (IsNumber<"1"> $one)])>;
  def Power : ByMoments<
      (QFuse_MulOp:$root Deviations, (QFuse_PowOp sum, $power)),
      !listconcat(matchers, [(IsEpsilon $power), (IsNumber<"-0.5"> $power)])>;
}

defm Moments : NormByMoments<Moments>;
defm ClampedMoments
    : NormByMoments<(QFuse_ClampOp:$clamp Moments, $_, $_), [(IsRelu $clamp)]>;

multiclass Affine<Op norm, string name> {
  def Scale : Pat<
      (QFuse_MulOp:$root (norm:$normed $_, $_, $_, $_, $_), $scale),
      (With<name, "Scale"> $normed, $root, $scale),
      [(Lacks<name, "Scale"> $normed), (Lacks<name, "Bias"> $normed),
       (IsRowOrSplat $scale, $normed),
       (IsOnlyUsedBy<"the norm's result"> $normed, $root)]>;
  def Bias : Pat<
      (QFuse_AddOp:$root (norm:$normed $_, $_, $_, $_, $_), $bias),
      (With<name, "Bias"> $normed, $root, $bias),
      [(Lacks<name, "Bias"> $normed), (IsRowOrSplat $bias, $normed),
       (IsOnlyUsedBy<"the norm's result"> $normed, $root)]>;
}

defm Norm : Affine<QFuse_LayerNormOp, "LayerNormOp">;
defm MomentNorm : Affine<QFuse_MomentNormOp, "MomentNormOp">;
