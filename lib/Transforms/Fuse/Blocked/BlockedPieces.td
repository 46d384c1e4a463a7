//===- BlockedPieces.td - Blocked weights as arithmetic ----*- tablegen -*-===//
//
// Frontends other than ONNX give a block an axis of its own, dequantize with a
// scale that broadcasts along it, and merge it with the axis before.
//
//===----------------------------------------------------------------------===//

include "qfuse/Dialect/QFuse/Transforms/Guards.td"

// A call on the reshape, the integers, the scale and perhaps the zero point.
class OnPieces<string function, string zero>
    { string call = "Pieces($0, $1, " # zero # ", $2)." # function; }

multiclass Dequantized<dag steps, bit hasZero> {
  defvar Scaled = (QFuse_MulOp steps, $scale);
  defvar Zero = !if(hasZero, "$3", "Value()");
  defvar Operands = !if(hasZero, (ins $root, $integers, $scale, $zero),
                                 (ins $root, $integers, $scale));
  defvar Conditions = [
      !setdagop(Operands, Matcher<OnPieces<"areBlocks()", Zero>.call, "are blocks">),
      !setdagop(Operands, Guard<OnPieces<"haveKernel()", Zero>.call, "have a kernel">)];
  defvar Result = !setdagop(Operands,
      NativeCodeCall<OnPieces<"build($_builder)", Zero>.call>);

  def Plain : Pat<(QFuse_ReshapeOp:$root Scaled, $_, $_), Result, Conditions>;
  def Transposed : Pat<(QFuse_ReshapeOp:$root (QFuse_TransposeOp Scaled, $_), $_, $_),
                       Result, Conditions>;
}

defvar Widened = (QFuse_CastOp:$integers $_);

defm Symmetric : Dequantized<Widened, 0>;
defm FloatZero : Dequantized<(QFuse_SubOp Widened, $zero), 1>;
defm IntegerZero : Dequantized<(QFuse_CastOp (QFuse_SubOp Widened, $zero)), 1>;

// With a row for each block, the arithmetic has become a dequantize by rows.
def HasScaleForEachRow : Matcher<"hasScaleForEachRow($0)", "is a matrix that is scaled along axis 0">;
def RowsAreBlocks : Matcher<OnPieces<"areBlocks()", "$3">.call, "are blocks">;
def RowsHaveKernel : Guard<OnPieces<"haveKernel()", "$3">.call, "have a kernel">;
def FromRows : NativeCodeCall<OnPieces<"build($_builder)", "$3">.call>;

def Rows : Pat<
    (QFuse_ReshapeOp:$root (QFuse_DequantizeOp:$rows $integers, $scale, $zero, $_), $_, $_),
    (FromRows $root, $integers, $scale, $zero),
    [(HasScaleForEachRow $rows), (RowsAreBlocks $root, $integers, $scale, $zero),
     (RowsHaveKernel $root, $integers, $scale, $zero)]>;
