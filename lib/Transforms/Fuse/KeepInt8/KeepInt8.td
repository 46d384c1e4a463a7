//===- KeepInt8.td - Moving data while it has 8 bits -------*- tablegen -*-===//
//
// An op that only selects or rearranges elements gives the same result on integers
// as on the numbers that they stand for. So a dequantize sinks through such ops
// to the op that takes integers, and a quantize rises to the product that makes
// them.
//
//===----------------------------------------------------------------------===//

include "mlir/Dialect/Tensor/IR/TensorOps.td"
include "Transforms/Guards/Quantization.td"

class Transposed<dag input> { dag op = (QFuse_TransposeOp:$view input, $_); }
class Reshaped<dag input> { dag op = (QFuse_ReshapeOp:$view input, $_, $_); }
class Repeated<dag input> { dag op = (QFuse_BroadcastOp:$view input, $_, $_); }
class Sliced<dag input> {
  dag op = (Tensor_ExtractSliceOp:$view input, $_, $_, $_, $_, $_, $_);
}
class Gathered<dag input> { dag op = (QFuse_GatherOp:$view input, $_, $_); }
class Pooled<dag input> { dag op = (QFuse_PoolOp:$view $_, input, $_, $_, $_, $_); }

def MovesData : Matcher<"movesData($0.getDefiningOp())", "only moves elements">;
def Commutes : Guard<"commutes($0, $1)", "gives the same result on integers">;
def View : NativeCodeCall<"viewOf($_builder, $0, $1)">;

#ifdef SINKING

def FeedsIntegers : Matcher<"feedsIntegers($0)", "leads to an op that takes integers">;
def KeepsAxis : Guard<"keepsAxis($0, $1)", "keeps the axis of the scales">;
def MovedAxis : NativeCodeCall<"$_builder.getI64IntegerAttr(*getMovedAxis($0, $1))">;

defvar Dequantized = (QFuse_DequantizeOp:$step $integers, $scale, $zero, $_);
class Sink<dag source> : Pat<source,
    (QFuse_DequantizeOp (View $view, $integers), $scale, $zero, (MovedAxis $view, $step)),
    [(MovesData $view), (IsInt8Step $step), (FeedsIntegers $view),
     (Commutes $view, $step), (KeepsAxis $view, $step)]>;
def SinkThroughTranspose : Sink<Transposed<Dequantized>.op>;
def SinkThroughReshape : Sink<Reshaped<Dequantized>.op>;
def SinkThroughBroadcast : Sink<Repeated<Dequantized>.op>;
def SinkThroughSlice : Sink<Sliced<Dequantized>.op>;
def SinkThroughGather : Sink<Gathered<Dequantized>.op>;
def SinkThroughPool : Sink<Pooled<Dequantized>.op>;

def MergesAxis : Matcher<"getMergedAxis($0, $1).has_value()", "merges the axis of the scales">;
def MergedAxis : NativeCodeCall<"$_builder.getI64IntegerAttr(getMergedAxis($0, $1)->axis)">;
def RepeatedAlong : NativeCodeCall<"repeatAlong($_builder, $0, $1, $2)">;

// A transposed convolution's weights become a matrix, with a column for each tap
// of each output.
def SinkThroughMerge : Pat<Reshaped<Dequantized>.op,
    (QFuse_DequantizeOp (View $view, $integers), (RepeatedAlong $view, $step, $scale),
                        (RepeatedAlong $view, $step, $zero), (MergedAxis $view, $step)),
    [(IsInt8Step $step), (FeedsIntegers $view), (MergesAxis $view, $step)]>;

// The same for the operands of a product in i32.

def IsI32 : Matcher<"getElementTypeOrSelf($0).isSignlessInteger(32)", "is i32">;
def MovesAlong : Matcher<"getRank($1) == 0 || isa<TransposeOp>($0.getDefiningOp())",
                         "can move the zero point too">;
def ViewUnlessScalar : NativeCodeCall<"getRank($1) ? viewOf($_builder, $0, $1) : $1">;
def Widened : NativeCodeCall<"createCast($_builder, $_loc, $0, $_builder.getI32Type())">;

defvar Bare = (QFuse_CastOp $integers);
defvar Centered = (QFuse_SubOp Bare, $zero);
multiclass SinkWidening<dag bare, dag centered> {
  def Cast : Pat<bare, (QFuse_CastOp (View $view, $integers)),
      [(IsI32 $view), (HoldsBytes $integers), (FeedsIntegers $view)]>;
  def Sub : Pat<centered,
      (QFuse_SubOp (Widened (View $view, $integers)), (ViewUnlessScalar $view, $zero)),
      [(IsI32 $view), (HoldsBytes $integers), (MovesAlong $view, $zero),
       (FeedsIntegers $view)]>;
}
defm Transpose : SinkWidening<Transposed<Bare>.op, Transposed<Centered>.op>;
defm Reshape : SinkWidening<Reshaped<Bare>.op, Reshaped<Centered>.op>;

def HaveSameParameters : Matcher<"Parameters($0) == Parameters($1)", "have one scale and zero point">;
def RoundTrips : Guard<"roundTrips($0)", "has a scale that loses no integer">;
def Kept : NativeCodeCall<"keep($_builder, $0, $1)">;

def CancelRoundTrip : Pat<(QFuse_QuantizeOp:$root Dequantized, $_, $_, $_),
    (Kept $integers, $root),
    [(IsInt8Step $step), (HaveSameParameters $step, $root), (RoundTrips $step)]>;

def AllDequantized : Matcher<"allDequantized($0)", "are all dequantized">;
def QuantizedPieces : NativeCodeCall<"quantizePieces($_builder, $0, $1)">;

def QuantizeEachPiece : Pat<
    (QFuse_QuantizeOp:$root (Tensor_ConcatOp:$whole $_, $pieces), $_, $_, $_),
    (QuantizedPieces $whole, $root),
    [(IsInt8Step $root), (IsPerTensor $root), (AllDequantized $pieces),
     (IsOnlyUsedBy<"the concatenation"> $whole, $root)]>;

def IsFinite : Matcher<"hasModerateScale($0)", "is never NaN">;
def IsScalar : Matcher<"getRank($0) == 0", "has rank 0">;
def Same : NativeCodeCall<"createTypeCast($_builder, $_loc, $0, $1.getType())">;

// Exporters guard a softmax against NaN, which its integers cannot stand for.
def DropNaNGuard : Pat<
    (QFuse_SelectOp:$root (QFuse_IsNaNOp Dequantized), $fill, $kept),
    (Same $step, $root),
    [(IsSameValue $step, $kept), (IsInt8Step $step), (IsFinite $step), (IsScalar $fill)]>;

#else

def ComesFromProduct : Matcher<"comesFromProduct($0)", "views a product alone">;
def PoolsNoNaN : Guard<"poolsNoNaN($0)", "has no NaN to keep">;
def Requantized : NativeCodeCall<"quantizeLike($_builder, $0, $1)">;
def Risen : NativeCodeCall<"keep($_builder, viewOf($_builder, $0, $1), $2)">;

class Rise<dag view> : Pat<(QFuse_QuantizeOp:$root view, $_, $_, $_),
    (Risen $view, (Requantized $root, $input), $root),
    [(IsInt8Step $root), (IsPerTensor $root), (ComesFromProduct $view),
     (Commutes $view, $root), (PoolsNoNaN $view)]>;
def RiseThroughTranspose : Rise<(QFuse_TransposeOp:$view $input, $_)>;
def RiseThroughReshape : Rise<(QFuse_ReshapeOp:$view $input, $_, $_)>;
def RiseThroughGather : Rise<(QFuse_GatherOp:$view $input, $_, $_)>;
def RiseThroughPool : Rise<(QFuse_PoolOp:$view $_, $input, $_, $_, $_, $_)>;

def HasModerateScale : Matcher<"hasModerateScale($0)", "is finite">;
def IsComputed : Matcher<"!isConstant($0)", "is not a constant">;
def AveragesOneScale : Guard<"averagesOneScale($0, $1)", "has one scale in each mean">;
def MeanOfIntegers : NativeCodeCall<"averageIntegers($_builder, $0, $1)">;

// The mean's loop then reads bytes, where a dequantize would write floats for it.
def Average : Pat<
    (QFuse_ReduceOp:$root $_, (QFuse_DequantizeOp:$step $integers, $_, $_, $_), $_),
    (MeanOfIntegers $root, $step),
    [(Matcher<"$0.getDefiningOp<ReduceOp>().getKind() == ReduceKind::Mean",
              "is a mean"> $root),
     (IsComputed $integers), (IsInt8Step $step), (HasModerateScale $step),
     (AveragesOneScale $root, $step)]>;

def AllSlicesQuantized : Matcher<"!getQuantizedSlices($0).empty()", "are quantized">;
def QuantizedByColumns : NativeCodeCall<"quantizeSlices($_builder, $0, $1)">;

// A packed projection is quantized as a whole, each column as its slice is.
def RiseThroughSlices : Pat<
    (QFuse_QuantizeOp:$root Sliced<Quantized>.op, $_, $_, $_),
    (QuantizedByColumns $product, $root), [(AllSlicesQuantized $product)]>;

def RequantizedAttention : NativeCodeCall<"requantizeAttention($_builder, $0, $1)">;

def RequantizeAttention : Pat<
    (QFuse_QuantizeOp:$root
        (QFuse_QuantizedAttentionOp:$attention $_, $_, $_, $_, $_, $_, $_, $_, $_,
            $_, $_, $_, $_, $_, $_, $_, $_, $_, $_, $_, $_), $_, $_, $_),
    (RequantizedAttention $attention, $root),
    [(IsInt8Step $root), (IsPerTensor $root),
     (IsOnlyUsedBy<"attention's result"> $attention, $root)]>;

#endif
