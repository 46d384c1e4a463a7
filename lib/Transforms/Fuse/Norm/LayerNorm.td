//===- LayerNorm.td - Layer and RMS norm in pieces ---------*- tablegen -*-===//
//
// The division by the root mean square starts an RMS norm. Subtracting the mean
// before it makes that a layer norm, and a scale and a bias may follow.
//
//===----------------------------------------------------------------------===//

include "qfuse/Dialect/QFuse/Transforms/Guards.td"

def IsMean : Matcher<"$0.getDefiningOp<ReduceOp>().getKind() == ReduceKind::Mean",
                     "is a mean">;
def IsEpsilon : Matcher<"getRank($0) == 0 && isUniform($0)", "is a scalar constant">;
def IsRms : Matcher<"$0.getDefiningOp<LayerNormOp>().getRms()", "is an RMS norm">;
def HasNoScale : Matcher<"!$0.getDefiningOp<LayerNormOp>().getScale()", "has no scale">;
def HasNoBias : Matcher<"!$0.getDefiningOp<LayerNormOp>().getBias()", "has no bias">;
def IsOverLastAxis : Guard<"isOverLastAxis($0.getDefiningOp<ReduceOp>())",
                           "reduces the last axis alone">;

def RmsNorm : NativeCodeCall<"createRmsNorm($_builder, $_loc, $0, $1, $2)">;
def Centered : NativeCodeCall<"createCentered($_builder, $_loc, $0, $1)">;
class With<string part> : NativeCodeCall<
    "extendNorm($_builder, $0, $1, $2, &LayerNormOp::get" # part # "Mutable)">;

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

def NormScale : Pat<
    (QFuse_MulOp:$root (QFuse_LayerNormOp:$norm $_, $_, $_, $_, $_), $scale),
    (With<"Scale"> $norm, $root, $scale),
    [(HasNoScale $norm), (HasNoBias $norm), (IsRowVector $scale, $norm),
     (IsOnlyUsedBy<"the norm's result"> $norm, $root)]>;

def NormBias : Pat<
    (QFuse_AddOp:$root (QFuse_LayerNormOp:$norm $_, $_, $_, $_, $_), $bias),
    (With<"Bias"> $norm, $root, $bias),
    [(HasNoBias $norm), (IsRowVector $bias, $norm),
     (IsOnlyUsedBy<"the norm's result"> $norm, $root)]>;
