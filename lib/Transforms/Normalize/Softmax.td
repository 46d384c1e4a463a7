//===- Softmax.td - Softmax in its other spellings ---------*- tablegen -*-===//

include "qfuse/Dialect/QFuse/Transforms/Guards.td"
include "qfuse/Dialect/QFuse/IR/Layers/LayerOps.td"

def IsRowMaximum : Matcher<"isRowMaximum($0, $1, $2[0])", "is the largest of its row">;
def IsOverAxis : Matcher<"$0[0] == $1.getInt()", "reduces a given axis">;
def IsWidenedHalf : Matcher<"isWidenedHalf($0, $1, $2)",
                            "is a 16-bit float that is computed in f32">;
def HasRankZero : Matcher<"getRank($0) == 0", "has rank 0">;
def OnlyAxis : NativeCodeCall<"$_builder.getI64IntegerAttr($0[0])">;

// Without the subtraction, exp(x) / sum(exp(x)) overflows where a softmax does
// not, so that form stays as it is.
defvar Exponentials = (QFuse_ExpOp:$exp (QFuse_SubOp $x, $max));
defvar Total = (QFuse_ReduceOp:$sum $_, $summed, $sumAxes);

class SoftmaxInPieces<dag source, list<dag> matchers = []>
    : Pat<source, (QFuse_SoftmaxOp $x, (OnlyAxis $sumAxes)),
          !listconcat([(IsSameValue $exp, $summed), (IsReduction<"Sum"> $sum),
                       (IsRowMaximum $max, $x, $sumAxes)], matchers)>;

def SoftmaxByDivision : SoftmaxInPieces<(QFuse_DivOp Exponentials, Total)>;

def SoftmaxByReciprocal : SoftmaxInPieces<
    (QFuse_MulOp (either Exponentials, (QFuse_DivOp $one, Total))),
    [(IsNumber<"1"> $one), (HasRankZero $one)]>;

def IsLogOfSum : Matcher<"getLogSummed($0, $2[0]) == $1",
                         "is the logarithm of a row's exponentials">;

def SoftmaxByLogarithm : Pat<
    (QFuse_ExpOp (QFuse_SubOp
        (QFuse_SubOp:$shifted $x, (QFuse_ReduceOp:$max $_, $x, $axes)), $logarithm)),
    (QFuse_SoftmaxOp $x, (OnlyAxis $axes)),
    [(IsReduction<"Max"> $max), (IsLogOfSum $logarithm, $shifted, $axes)]>;

def SoftmaxOfLogSoftmax : Pat<(QFuse_ExpOp (QFuse_LogSoftmaxOp $x, $axis)),
                              (QFuse_SoftmaxOp $x, $axis)>;

// JAX's softmax(where=) sums only what the mask keeps. The rest is 0 anyway,
// unless all that is kept is NaN.
def SoftmaxWhereKept : Pat<
    (QFuse_SelectOp $mask,
        (QFuse_DivOp
            (QFuse_ExpOp:$exp (QFuse_SubOp (QFuse_SelectOp:$x $mask, $_, $fill), $max)),
            (QFuse_ReduceOp:$sum $_, (QFuse_SelectOp $mask, $summed, $zero), $sumAxes)),
        $other),
    (QFuse_SelectOp $mask, (QFuse_SoftmaxOp $x, (OnlyAxis $sumAxes)), $other),
    [(IsSameValue $exp, $summed), (IsReduction<"Sum"> $sum),
     (IsNumber<"-HUGE_VAL"> $fill), (HasRankZero $zero), (IsNumber<"0"> $zero),
     (IsRowMaximum $max, $x, $sumAxes)]>;

// A softmax subtracts the maximum itself.
def SoftmaxOfCentered : Pat<
    (QFuse_SoftmaxOp (QFuse_SubOp $x, (QFuse_ReduceOp:$max $_, $x, $axes)), $axis),
    (QFuse_SoftmaxOp $x, $axis),
    [(IsReduction<"Max"> $max), (IsOverAxis $axes, $axis)]>;

// A softmax of 16-bit floats is computed in f32 anyway.
def SoftmaxOfWidened : Pat<
    (QFuse_CastOp:$result (QFuse_SoftmaxOp (QFuse_CastOp:$wide $x), $axis)),
    (QFuse_SoftmaxOp $x, $axis),
    [(IsWidenedHalf $x, $wide, $result)]>;
