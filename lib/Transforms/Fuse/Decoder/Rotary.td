//===- Rotary.td - Rotary position embedding in pieces -----*- tablegen -*-===//
//
// Models write the rotation of pairs (a, b) in two ways:
//
//   by elements:  x * cos + join(-b, a) * sin
//   by pairs:     join(a * cos - b * sin, a * sin + b * cos)
//
// where a and b are the halves of x and `join` concatenates, or they are its
// even and odd elements and `join` interleaves.
//
//===----------------------------------------------------------------------===//

include "mlir/Dialect/Tensor/IR/TensorOps.td"
include "qfuse/Dialect/QFuse/IR/Decoder/DecoderOps.td"
include "qfuse/Dialect/QFuse/Transforms/Guards.td"

def JoinsLastAxis : Matcher<"joinsLastAxis($0)", "concatenates along the last axis">;
def Stacks : Matcher<"stacks($0)", "concatenates along a new last axis">;
def Interleaves : Matcher<"interleaves($0)", "merges a new last axis of two">;

// A spelling is a C++ expression that sorts the factors into a Rotation.
class IsRotation<string spelling>
    : Matcher<spelling # ".has_value()", "multiplies the pairs of one tensor">;
class HasFittingTables<string spelling>
    : Guard<"hasFittingTables(*" # spelling # ")", "has a column for each angle">;
class Rotate<string root, string spelling> : NativeCodeCall<
    "createRotary($_builder, " # root # ", *" # spelling # ")">;

//===----------------------------------------------------------------------===//
// By elements
//===----------------------------------------------------------------------===//

class ByElements<dag source, dag joins, string spelling> : Pat<source,
    (Rotate<"$4", spelling> $straight, $a, $b, $sin, $root),
    [joins, (IsRotation<spelling> $straight, $a, $b, $sin),
     (HasFittingTables<spelling> $straight, $a, $b, $sin),
     (IsOnlyUsedBy<"the product with the cosine"> $straight, $root),
     (IsOnlyUsedBy<"the product with the sine"> $turned, $root),
     (HasKernel $root)]>;

multiclass ByElementsOf<dag join, dag joins, string interleaved> {
  defvar straight = (QFuse_MulOp:$straight $_, $_);
  defvar turned = (QFuse_MulOp:$turned (either join, $sin));
  defvar spelling = "matchElements($0, $1, $2, $3, " # interleaved # ")";
  def : ByElements<(QFuse_AddOp:$root straight, turned), joins, spelling>;
  def : ByElements<(QFuse_AddOp:$root turned, straight), joins, spelling>;
}

defm : ByElementsOf<
    (Tensor_ConcatOp:$join $_, (variadic (QFuse_NegOp $b), $a)),
    (JoinsLastAxis $join), "false">;
defm : ByElementsOf<
    (QFuse_ReshapeOp:$join (Tensor_ConcatOp $_, (variadic
        (QFuse_ReshapeOp (QFuse_NegOp $b), $_, $_), $a)), $_, $_),
    (Interleaves $join), "true">;

//===----------------------------------------------------------------------===//
// By pairs
//===----------------------------------------------------------------------===//

defvar First = (QFuse_SubOp:$first (QFuse_MulOp $_, $_), (QFuse_MulOp $_, $_));
defvar Second = (QFuse_AddOp:$second (QFuse_MulOp $_, $_), (QFuse_MulOp $_, $_));

class ByPairs<dag source, dag joins, string interleaved,
              string spelling = "matchPairs($0, $1, " # interleaved # ")">
    : Pat<source, (Rotate<"$2", spelling> $first, $second, $root),
          [joins, (IsRotation<spelling> $first, $second),
           (HasFittingTables<spelling> $first, $second), (HasKernel $root)]>;

def : ByPairs<(Tensor_ConcatOp:$root $_, (variadic First, Second)),
              (JoinsLastAxis $root), "false">;
// The reshape that merges the pairs may have moved on, past other views.
def : ByPairs<(Tensor_ConcatOp:$root $_, (variadic
                  (QFuse_ReshapeOp First, $_, $_),
                  (QFuse_ReshapeOp Second, $_, $_))),
              (Stacks $root), "true">;

//===----------------------------------------------------------------------===//
// Elements that are not rotated
//===----------------------------------------------------------------------===//

def IsRestOf : Matcher<"isRestOf($0, $1)", "is the remainder of each row">;
def OverWholeRows : NativeCodeCall<"overWholeRows($_builder, $0, $1)">;
def JoinedApart : NativeCodeCall<"joinApart($_builder, $0)">;

// The rotation of the leading elements takes in the others.
def : Pat<
    (Tensor_ConcatOp:$root $_, (variadic
        (QFuse_RotaryOp:$rotary $x, $_, $_, $_, $_), $rest)),
    (OverWholeRows $root, $rotary),
    [(JoinsLastAxis $root), (IsRestOf $rest, $rotary),
     (IsOnlyUsedBy<"the rotated part"> $rotary, $root)]>;

// One concatenation may join both halves and the rest.
def : Pat<
    (Tensor_ConcatOp:$root $_, (variadic First, Second, $_)),
    (JoinedApart $root),
    [(JoinsLastAxis $root),
     (IsRotation<"matchPairs($0, $1, false)"> $first, $second)]>;
