//===- BNRelu.td - Batch norm and ReLU ---------------------*- tablegen -*-===//

include "qfuse/Dialect/QFuse/Transforms/Guards.td"

def KeepsNaN : Guard<"keepsNaN($0)", "is a ReLU that keeps NaN">;
def IsInference : Guard<"usesGivenStatistics($0)", "does not measure its input">;
def IsPlainRelu : Guard<"isPlainRelu($0.getDefiningOp<ClampOp>())", "is a ReLU">;
def IsAnyRelu : Matcher<"isPlainRelu($0.getDefiningOp<ClampOp>()).isAccepted()",
                        "is a ReLU">;
def MergesFactors : Guard<"mergesFactors($0, $1)", "has factors whose product fits">;
def Capped : NativeCodeCall<"capLike($_builder, $0, $1)">;

def BatchNormRelu : Pat<
    (QFuse_ClampOp:$relu
        (QFuse_BatchNormOp:$norm $x, $scale, $bias, $mean, $variance, $axis, $epsilon),
        $_, $_),
    (Capped (QFuse_BNReluOp $x, $scale, $bias, $mean, $variance, $axis, $epsilon,
                            (returnType $relu)), $relu),
    [(IsPlainRelu $relu), (IsOnlyUsedBy<"the norm's result"> $norm, $relu),
     (IsInference $norm), (HasKernel $x)]>;

def MissReluThatDropsNaN : Pat<
    (QFuse_SelectOp:$relu
        (QFuse_CompareOp $_, (QFuse_BatchNormOp:$norm $_, $_, $_, $_, $_, $_, $_), $_),
        $kept, $zero),
    (replaceWithValue $kept),
    [(IsSameValue $norm, $kept), (IsNumber<"0"> $zero), (KeepsNaN $relu)]>;

// A norm in pieces: the last of two or more starts a bn_relu that changes
// nothing else, and that takes in the pieces before it.

def IsChannelVector : Matcher<"isChannelVector($0, $1)", "lies along one axis">;
def IsPerChannel : Matcher<"getRank($0) == 0 || $0.getType() == $1.getType()",
                           "is a scalar, or lies as the other vector does">;
def IsOnAxis : Matcher<"isVectorAlong($0, $1, $2.getInt())", "lies along an axis">;
def AxisOf : NativeCodeCall<"$_builder.getI64IntegerAttr(*getVectorAxis($0))">;
class Filled<string number>
    : NativeCodeCall<"createFilled($_builder, $0, " # number # ")">;
def NoEpsilon : NativeCodeCall<"$_builder.getF64FloatAttr(0)">;

class LastPiece<Op piece, Op before, dag scale, dag bias> : Pat<
    (QFuse_ClampOp:$relu (piece:$norm (before:$x $_, $other), $vector), $_, $_),
    (Capped (QFuse_BNReluOp $x, scale, bias, (Filled<"0"> $vector),
                            (Filled<"1"> $vector), (AxisOf $vector), (NoEpsilon),
                            (returnType $relu)), $relu),
    [(IsAnyRelu $relu), (IsChannelVector $vector, $x), (IsPerChannel $other, $vector),
     (IsOnlyUsedBy<"the norm's result"> $norm, $relu), (IsInference $norm),
     (HasKernel $x)]>;

class BiasAfter<Op before>
    : LastPiece<QFuse_AddOp, before, (Filled<"1"> $vector), (AsVector $vector)>;
class ScaleAfter<Op before>
    : LastPiece<QFuse_MulOp, before, (AsVector $vector), (Filled<"0"> $vector)>;

def BiasAfterFactor : BiasAfter<QFuse_MulOp>;
def BiasAfterDivisor : BiasAfter<QFuse_DivOp>;
def ScaleAfterFactor : ScaleAfter<QFuse_MulOp>;
def ScaleAfterDivisor : ScaleAfter<QFuse_DivOp>;
def ScaleAfterMean : ScaleAfter<QFuse_SubOp>;
def ScaleAfterNegatedMean : ScaleAfter<QFuse_AddOp>;

// A bias whose elements are all equal has become a scalar.
def IsSplat : Matcher<"getRank($0) == 0 && isUniform($0)", "is a scalar constant">;
def FilledWith : NativeCodeCall<"createFilled($_builder, $0, *getUniformValue($1))">;

class SplatBiasAfter<Op before> : Pat<
    (QFuse_ClampOp:$relu (QFuse_AddOp:$norm (before:$x $input, $vector), $bias), $_, $_),
    (Capped (QFuse_BNReluOp $x, (Filled<"1"> $vector), (FilledWith $vector, $bias),
                            (Filled<"0"> $vector), (Filled<"1"> $vector),
                            (AxisOf $vector), (NoEpsilon), (returnType $relu)), $relu),
    [(IsAnyRelu $relu), (IsSplat $bias), (IsChannelVector $vector, $input),
     (IsOnlyUsedBy<"the norm's result"> $norm, $relu), (IsInference $norm),
     (HasKernel $x)]>;

def SplatBiasAfterFactor : SplatBiasAfter<QFuse_MulOp>;
def SplatBiasAfterDivisor : SplatBiasAfter<QFuse_DivOp>;

class EarlierPiece<Op piece, dag result, list<dag> guards = []> : Pat<
    (QFuse_BNReluOp:$root (piece:$step $x, $vector), $scale, $bias, $mean,
                          $variance, $axis, $epsilon),
    result,
    !listconcat([(IsNumber<"0"> $mean), (IsOnAxis $vector, $x, $axis),
                 (IsOnlyUsedBy<"a piece of the norm"> $step, $root)], guards)>;

class EarlierScale<Op piece> : EarlierPiece<piece,
    (QFuse_BNReluOp $x, (piece $scale, (AsVector $vector)), $bias, $mean,
                    $variance, $axis, $epsilon),
    [(MergesFactors $step, $scale)]>;

def EarlierFactor : EarlierScale<QFuse_MulOp>;
def EarlierDivisor : EarlierScale<QFuse_DivOp>;
def EarlierMean : EarlierPiece<QFuse_SubOp,
    (QFuse_BNReluOp $x, $scale, $bias, (AsVector $vector), $variance, $axis,
                    $epsilon)>;
def EarlierNegatedMean : EarlierPiece<QFuse_AddOp,
    (QFuse_BNReluOp $x, $scale, $bias, (QFuse_NegOp (AsVector $vector)),
                    $variance, $axis, $epsilon)>;
