//===- Lookup.td - Functions of one 8-bit tensor -----------*- tablegen -*-===//
//
// Whatever lies between a dequantize and a quantize, and reads no other tensor,
// has only 256 results. A QDQ model writes SiLU as two such steps, a sigmoid and
// a product, which become one table.
//
//===----------------------------------------------------------------------===//

include "qfuse/Dialect/QFuse/IR/Lookup/LookupOps.td"
include "Transforms/Guards/Quantization.td"

def IsComputed : Matcher<"!isConstant($0)", "is not a constant">;
def HasOneGrid : Guard<"hasOneGrid($0)", "has one constant scale and zero point">;
def HaveOneSource : Matcher<"haveOneSource($0, $1)", "are functions of one tensor">;
def IsFoldable : Matcher<"isFoldable($0)", "is no clamp with crossed bounds">;
def HasKnownTable : Matcher<"getConstant($0)", "is a constant">;

def Source : NativeCodeCall<"getSource($0)">;
def Tabulated : NativeCodeCall<"tabulate($_builder, $0, $1)">;
def Composed : NativeCodeCall<"compose($_builder, $0, $1)">;

defvar Dequantized = (QFuse_DequantizeOp:$step $integers, $_, $_, $_);
defvar OtherDequantized = (QFuse_DequantizeOp:$otherStep $others, $_, $_, $_);
defvar IsUsedOnce = (IsOnlyUsedBy<"the float result"> $real, $root);

class Tabulate<dag function, list<dag> matchers = [], list<dag> guards = []> : Pat<
    (QFuse_QuantizeOp:$root function, $_, $_, $_),
    (QFuse_QuantizedLookupOp (Source $integers), (Tabulated $root, $integers)),
    !listconcat([(IsComputed $integers), (IsInt8Step $step), (IsInt8Step $root)],
                matchers, [(HasOneGrid $step), (HasOneGrid $root)], guards)>;

def Rescale : Tabulate<Dequantized>;
def Clamp : Tabulate<(QFuse_ClampOp:$real Dequantized, $_, $_), [], [IsUsedOnce]>;
def Activation : Tabulate<(QFuse_ActivationOp:$real Dequantized, $function),
    [(IsFoldable $function)], [IsUsedOnce]>;
foreach op = [QFuse_SigmoidOp, QFuse_TanhOp, QFuse_ExpOp, QFuse_ErfOp] in
  def Of # op : Tabulate<(op:$real Dequantized), [], [IsUsedOnce]>;
foreach op = [QFuse_AddOp, QFuse_MulOp] in
  def Of # op : Tabulate<(op:$real Dequantized, OtherDequantized),
      [(HaveOneSource $integers, $others), (IsInt8Step $otherStep)],
      [(HasOneGrid $otherStep), IsUsedOnce]>;

def Compose : Pat<
    (QFuse_QuantizedLookupOp (QFuse_QuantizedLookupOp $input, $first), $second),
    (QFuse_QuantizedLookupOp $input, (Composed $first, $second)),
    [(HasKnownTable $first), (HasKnownTable $second)]>;
