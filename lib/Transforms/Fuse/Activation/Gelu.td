//===- Gelu.td - GELU in pieces ----------------------------*- tablegen -*-===//
//
// x · ½ · (1 + gate(argument)), or x · ½ · erfc(-argument), however the product
// is bracketed.
//
//===----------------------------------------------------------------------===//

include "qfuse/Dialect/QFuse/Transforms/Guards.td"

def IsPolynomialOf : Matcher<"isPolynomialOf($0, $1)", "is a polynomial of x">;
class IsArgumentOf<string kind>
    : Guard<"isGeluArgument($0, $1, ActivationKind::" # kind # ")",
            "is the polynomial of x that this GELU has">;
class Function<string kind> : NativeCodeCall<
    "ActivationAttr::get($_builder.getContext(), ActivationKind::" # kind # ")">;

class GeluForm<dag source, string kind, string offset> : Pat<
    source, (QFuse_ActivationOp $x, (Function<kind>)),
    [(IsPolynomialOf $argument, $x), (IsArgumentOf<kind> $argument, $x),
     (IsAbout<offset, "the constant that is added to the gate"> $one),
     (IsAbout<"0.5", "the constant factor"> $half), (HasKernel $x)]>;

multiclass Gelu<Op gate, string kind> {
  defvar sum = (QFuse_AddOp (gate $argument), $one);
  def HalfLast : GeluForm<(QFuse_MulOp (QFuse_MulOp sum, $x), $half), kind, "1">;
  def HalfOnInput
      : GeluForm<(QFuse_MulOp sum, (QFuse_MulOp $x, $half)), kind, "1">;
  def HalfOnInputFirst
      : GeluForm<(QFuse_MulOp (QFuse_MulOp $x, $half), sum), kind, "1">;
  def HalfOnGate : GeluForm<(QFuse_MulOp (QFuse_MulOp sum, $half), $x), kind, "1">;
  def HalfInside : GeluForm<
      (QFuse_MulOp (QFuse_AddOp (QFuse_MulOp (gate $argument), $half), $one), $x),
      kind, "0.5">;
}

defm ErfGelu : Gelu<QFuse_ErfOp, "Gelu">;
defm TanhGelu : Gelu<QFuse_TanhOp, "GeluTanh">;

def IsErfc : Matcher<"static_cast<bool>(getMapped<math::ErfcOp>($0))", "is erfc">;
def IsNegatedArgumentOf
    : Guard<"isGeluArgument($0, $1, ActivationKind::Gelu, /*sign=*/-1)",
            "is the negation of GELU's polynomial of x">;

class ErfcForm<dag source> : Pat<
    source, (QFuse_ActivationOp $x, (Function<"Gelu">)),
    [(IsErfc $gate), (IsPolynomialOf $argument, $x),
     (IsNegatedArgumentOf $argument, $x),
     (IsAbout<"0.5", "the constant factor"> $half), (HasKernel $x)]>;

defvar Erfc = (QFuse_MapOp:$gate (variadic $argument));
def ErfcHalfLast : ErfcForm<(QFuse_MulOp (QFuse_MulOp Erfc, $x), $half)>;
def ErfcHalfOnInput : ErfcForm<(QFuse_MulOp Erfc, (QFuse_MulOp $x, $half))>;
def ErfcHalfOnInputFirst : ErfcForm<(QFuse_MulOp (QFuse_MulOp $x, $half), Erfc)>;
def ErfcHalfOnGate : ErfcForm<(QFuse_MulOp (QFuse_MulOp Erfc, $half), $x)>;
