//===- Gelu.td - GELU in pieces ----------------------------*- tablegen -*-===//
//
// x · ½ · (1 + gate(argument)), or x · ½ · erfc(-argument), however the product
// is bracketed or multiplied out.
//
//===----------------------------------------------------------------------===//

include "qfuse/Dialect/QFuse/Transforms/Guards.td"

def IsPolynomialOf : Matcher<"isPolynomialOf($0, $1)", "is a polynomial of x">;
class IsArgumentOf<string kind>
    : Guard<"isGeluArgument($0, $1, ActivationKind::" # kind # ")",
            "is the polynomial of x that this GELU has">;
class Function<string kind> : NativeCodeCall<
    "ActivationAttr::get($_builder.getContext(), ActivationKind::" # kind # ")">;

class GeluForm<dag source, string kind, list<dag> guards, list<dag> matchers = []>
    : Pat<source, (QFuse_ActivationOp $x, (Function<kind>)),
          !listconcat(matchers,
                      [(IsPolynomialOf $argument, $x), (IsArgumentOf<kind> $argument, $x)],
                      guards,
                      [(IsAbout<"0.5", "the constant factor"> $half), (HasKernel $x)])>;

class IsOffset<string number> : IsAbout<number, "the constant that is added to the gate">;

// `twice` is twice the share of x that passes.
multiclass Bracketings<dag twice, string kind, list<dag> guards, list<dag> matchers = []> {
  defvar halved = (QFuse_MulOp $x, $half);
  def HalfLast
      : GeluForm<(QFuse_MulOp (QFuse_MulOp twice, $x), $half), kind, guards, matchers>;
  def HalfOnInput : GeluForm<(QFuse_MulOp twice, halved), kind, guards, matchers>;
  def HalfOnInputFirst : GeluForm<(QFuse_MulOp halved, twice), kind, guards, matchers>;
  def HalfOnGate
      : GeluForm<(QFuse_MulOp (QFuse_MulOp twice, $half), $x), kind, guards, matchers>;
}

multiclass Gelu<Op gate, string kind> {
  defm "" : Bracketings<(QFuse_AddOp (gate $argument), $one), kind, [(IsOffset<"1"> $one)]>;
  def HalfInside : GeluForm<
      (QFuse_MulOp (QFuse_AddOp (QFuse_MulOp (gate $argument), $half), $one), $x),
      kind, [(IsOffset<"0.5"> $one)]>;
  def HalvedSum : GeluForm<
      (QFuse_MulOp (QFuse_AddOp (QFuse_MulOp (gate $argument), $x), $x), $half), kind, []>;
  defvar product =
      (QFuse_MulOp (either (gate $argument), (QFuse_MulOp:$halved $x, $half)));
  def SumOfHalves : GeluForm<(QFuse_AddOp product, $other), kind, [],
                             [(IsSameValue $halved, $other)]>;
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

// 2 - erfc is 1 + erf.
defm Complement : Bracketings<(QFuse_SubOp $two, Erfc), "Gelu", [(IsOffset<"2"> $two)],
                              [(IsErfc $gate)]>;
def ComplementHalfInside : GeluForm<
    (QFuse_MulOp (QFuse_SubOp $one, (QFuse_MulOp Erfc, $half)), $x), "Gelu",
    [(IsOffset<"1"> $one)], [(IsErfc $gate)]>;

// The normal distribution's function, as SciPy and JAX write it: by erf near 0,
// and by the erfc of the argument's size elsewhere.
def IsSizeOf : Matcher<"getMapped<math::AbsFOp>($0) == $1", "is the absolute value">;
def IsErfcOf : Matcher<"getMapped<math::ErfcOp>($0) == $1", "is the erfc of">;
def IsScalar : Matcher<"getRank($0) == 0", "has rank 0">;
def IsGreater : Matcher<"$0.getValue() == Predicate::Gt", "is greater than">;

defvar NormalCdf = (QFuse_SelectOp (QFuse_CompareOp $_, $size, $bound),
    (QFuse_AddOp (QFuse_ErfOp $argument), $one),
    (QFuse_SelectOp (QFuse_CompareOp $order, $argument, $zero),
                    (QFuse_SubOp $two, $tail), $tail));
def TimesNormalCdf : GeluForm<
    (QFuse_MulOp (QFuse_MulOp NormalCdf, $half), $x), "Gelu",
    [(IsOffset<"1"> $one), (IsOffset<"2"> $two)],
    [(IsSizeOf $size, $argument), (IsErfcOf $tail, $size), (IsScalar $bound),
     (IsGreater $order), (IsScalar $zero), (IsNumber<"0"> $zero)]>;
