//===- Transposes.td - Quantization next to a transpose ----*- tablegen -*-===//

include "qfuse/Dialect/QFuse/Transforms/Guards.td"

def IsComputed : Matcher<"!isConstant($0)", "is not a constant">;
def IsEightBit : Guard<"isEightBit($0)", "is s8 or u8">;

// Axis `$0` of a transpose's result, as an axis of its input.
def InputAxis : NativeCodeCall<"getInputAxis($_builder, $0, $1)">;

class Pair<dag source, dag result, string intermediate> : Pat<source, result,
    [(IsComputed $x), (IsOnlyUsedBy<intermediate> $between, $root),
     (IsEightBit $zero), (HasKernel $scale), (HasKernel $x)]>;

multiclass BothOrders<Op step, Op fused, string stepped> {
  def First : Pair<
      (QFuse_TransposeOp:$root (step:$between $x, $scale, $zero, $axis), $order),
      (fused $x, $scale, $zero, $axis, $order), stepped>;
  def Second : Pair<
      (step:$root (QFuse_TransposeOp:$between $x, $order), $scale, $zero, $axis),
      (fused $x, $scale, $zero, (InputAxis $axis, $order), $order),
      "the transposed tensor">;
}

#ifdef QUANTIZE
defm Quantize : BothOrders<QFuse_QuantizeOp, QFuse_QuantizeTransposeOp,
                           "the quantized tensor">;

def IsPerTensor : Matcher<"getRank($0) == 0", "is one number">;
def ReshapedLike : NativeCodeCall<"ReshapeOp::create($_builder, $_loc, $0, "
    "$1.getDefiningOp<ReshapeOp>().getMixedExtents())">;

// Heads may be split between the two.
def QuantizeAndSplit : Pat<
    (QFuse_TransposeOp:$root
        (QFuse_ReshapeOp:$split (QFuse_QuantizeOp:$between $x, $scale, $zero, $axis), $_, $_),
        $order),
    (QFuse_QuantizeTransposeOp (ReshapedLike $x, $split), $scale, $zero, $axis, $order),
    [(IsComputed $x), (IsPerTensor $scale), (IsPerTensor $zero),
     (IsOnlyUsedBy<"the quantized tensor"> $between, $split),
     (IsOnlyUsedBy<"the quantized tensor"> $split, $root),
     (IsEightBit $zero), (HasKernel $scale), (HasKernel $x)]>;
#else
defm Dequantize : BothOrders<QFuse_DequantizeOp, QFuse_TransposeDequantizeOp,
                             "the dequantized tensor">;
#endif
