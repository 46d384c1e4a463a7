//===- QuantizedProduct.td - Products of 8-bit operands ----*- tablegen -*-===//
//
// Frontends spell an integer product in two ways: as a float product of
// dequantized operands, or as an i32 product of widened ones, whose result is
// then converted and scaled.
//
//===----------------------------------------------------------------------===//

include "mlir/Dialect/Arith/IR/ArithOps.td"
include "Transforms/Guards/Quantization.td"

#ifdef CONV
class Primitive<dag lhs, dag rhs> {
  dag op = (QFuse_ConvOp:$root lhs, rhs, $_, $_, $_, $_);
}
#else
class Primitive<dag lhs, dag rhs> { dag op = (QFuse_MatMulOp:$root lhs, rhs); }
#endif

def IsI32 : Matcher<"getElementTypeOrSelf($0).isSignlessInteger(32)", "is i32">;
def IsF32 : Matcher<"getElementTypeOrSelf($0).isF32()", "is f32">;
def HasRowParameters : Guard<"hasRowParameters($0, $1)", "is constant along the sum">;
def HasColumnParameters
    : Guard<"hasColumnParameters($0, $1)", "is constant along the sum">;
def CannotOverflow : Guard<"cannotOverflow($0)", "has sums that fit i32">;
def IsRowZeroPoint : Guard<"isRowZeroPoint($0, $1, $2)", "is an 8-bit zero point">;
def IsColumnZeroPoint
    : Guard<"isColumnZeroPoint($0, $1, $2)", "is an 8-bit zero point">;

def Rows : NativeCodeCall<"asRows($_builder, $0, $1)">;
def Columns : NativeCodeCall<"asColumns($_builder, $0)">;
def NarrowRows : NativeCodeCall<"narrowRows($_builder, $0, $1)">;
def NarrowColumns : NativeCodeCall<"asColumns($_builder, narrow($_builder, $0, $1))">;
def Zero : NativeCodeCall<"createScalar($_builder, $_loc, getElementTypeOrSelf($0), 0)">;
def Sums : NativeCodeCall<"buildProduct($_builder, $0, {$1, $2, $3, $4})">;
def ScaledSums
    : NativeCodeCall<"buildProduct($_builder, $0, {$1, $2, $3, $4, $5, $6})">;

def OfDequantized : Pat<
    Primitive<(QFuse_DequantizeOp:$left $lhs, $lhsScale, $lhsZero, $_),
              (QFuse_DequantizeOp:$right $rhs, $rhsScale, $rhsZero, $_)>.op,
    (ScaledSums $root, $lhs, (Rows $lhsZero, $left), $rhs, (Columns $rhsZero),
                (Rows $lhsScale, $left), (Columns $rhsScale)),
    [(TakesInt8 $left), (TakesInt8 $right), (HasRowParameters $left, $root),
     (HasColumnParameters $right, $root), (CannotOverflow $root)]>;

def Same : NativeCodeCall<"$0">;
def FitsEightBits : Matcher<"fitsEightBits($0)", "is 8-bit integers less a zero point">;
def ConstantIntegers : NativeCodeCall<"getConstantIntegers($_builder, $0)">;
def ConstantZero : NativeCodeCall<"getConstantZero($_builder, $0)">;

// A spelling of an i32 operand, its integers and zero point, and what it must pass.
class Widened<dag matched, dag narrow, dag zeroPoint, dag matcher,
              list<dag> checks = []> {
  dag source = matched;
  dag integers = narrow;
  dag zero = zeroPoint;
  dag isBytes = matcher;
  list<dag> guards = checks;
}
def BareLhs : Widened<(QFuse_CastOp $lhs), (Same $lhs), (Zero $lhs), (HoldsBytes $lhs)>;
def BareRhs : Widened<(QFuse_CastOp $rhs), (Same $rhs), (Zero $rhs), (HoldsBytes $rhs)>;
def CenteredLhs : Widened<(QFuse_SubOp (QFuse_CastOp $lhs), $lhsZero), (Same $lhs),
    (NarrowRows $lhsZero, $lhs), (HoldsBytes $lhs),
    [(IsRowZeroPoint $lhsZero, $lhs, $root)]>;
def CenteredRhs : Widened<(QFuse_SubOp (QFuse_CastOp $rhs), $rhsZero), (Same $rhs),
    (NarrowColumns $rhsZero, $rhs), (HoldsBytes $rhs),
    [(IsColumnZeroPoint $rhsZero, $rhs, $root)]>;
// A frontend may have widened a constant already.
def FoldedLhs : Widened<(Arith_ConstantOp:$lhs $_), (ConstantIntegers $lhs),
    (ConstantZero $lhs), (FitsEightBits $lhs)>;
def FoldedRhs : Widened<(Arith_ConstantOp:$rhs $_), (ConstantIntegers $rhs),
    (ConstantZero $rhs), (FitsEightBits $rhs)>;

foreach left = [BareLhs, CenteredLhs, FoldedLhs] in
  foreach right = [BareRhs, CenteredRhs, FoldedRhs] in
    def Of # left # right : Pat<Primitive<left.source, right.source>.op,
        (Sums $root, left.integers, left.zero, right.integers, right.zero),
        !listconcat([(IsI32 $root), left.isBytes, right.isBytes], left.guards,
                    right.guards)>;

// From the sums to real numbers.

def TakesScale : Matcher<"takesScales($0, $1)", "is a row or column scale">;
def TakesScales : Matcher<"takesScales($0, {$1, $2})", "are row and column scales">;
def IsVector : Matcher<"getRank($0) == 1", "has rank 1">;
def IsScalar : Matcher<"getRank($0) == 0", "has rank 0">;
def IsUnscaled : Matcher<"isUnscaled($0)", "has scales of 1">;
def IsAlongColumns : Matcher<"Parameters($0).isPerTensorOrAlong(getRank($0) - 1)",
                             "has one scale for each column at most">;

def WithIntegerBias : NativeCodeCall<"withIntegerBias($_builder, $0, $1, $2)">;
def AsFloat : NativeCodeCall<"withScales($_builder, $0, $1, {})">;
def WithScale : NativeCodeCall<"withScales($_builder, $0, $1, $2)">;
def WithScales : NativeCodeCall<"withScales($_builder, $0, $1, {$2, $3})">;

def IntegerBias : Absorb<(QFuse_AddOp:$root Quantized, $bias),
    (WithIntegerBias $product, $root, $bias), "IntegerBias",
    [(IsRowVector $bias, $product)]>;

def ToFloat : Absorb<(QFuse_CastOp:$root Quantized), (AsFloat $product, $root),
    "ToFloat", [(IsF32 $root)]>;

def Dequantized : Absorb<(QFuse_DequantizeOp:$root Quantized, $scale, $zero, $_),
    (WithScale $product, $root, $scale), "ToFloat",
    [(IsF32 $root), (IsNumber<"0"> $zero), (IsAlongColumns $root)]>;

multiclass ScaledBy<dag scale, dag result, list<dag> matchers> {
  def OnTheRight : Absorb<(QFuse_MulOp:$root Quantized, scale), result, "Scale",
                          matchers, [], 1>;
  def OnTheLeft : Absorb<(QFuse_MulOp:$root scale, Quantized), result, "Scale",
                         matchers, [], 1>;
}

def ScaleOnTheRight : Absorb<(QFuse_MulOp:$root Quantized, $scale),
    (WithScale $product, $root, $scale), "Scale", [(TakesScale $product, $scale)]>;
def ScaleOnTheLeft : Absorb<(QFuse_MulOp:$root $scale, Quantized),
    (WithScale $product, $root, $scale), "Scale", [(TakesScale $product, $scale)]>;

// A product of two scales is left to the kernel, which saves a loop.
defm TwoScales : ScaledBy<(QFuse_MulOp $first, $second),
    (WithScales $product, $root, $first, $second),
    [(TakesScales $product, $first, $second)]>;

defm TwoScalesOfLowerRank : ScaledBy<
    (QFuse_ReshapeOp:$raised (QFuse_MulOp $vector, $scalar), $_, $_),
    (WithScales $product, $root, $vector, $scalar),
    [(IsUnscaled $product), (IsRowVector $raised, $product), (IsVector $vector),
     (IsScalar $scalar)]>;
