//===- Guards.td - Matchers and guards for DRR patterns ----*- tablegen -*-===//
//
// List a pattern's matchers before its guards: the first constraint that fails
// ends the match, and only a guard's failure is reported. See Guards.h.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_GUARDS_TD
#define QFUSE_GUARDS_TD

include "mlir/IR/PatternBase.td"
include "qfuse/Dialect/QFuse/IR/QFuseOps.td"

class Matcher<string call, string summary> : Constraint<CPred<call>, summary>;
class Guard<string call, string summary>
    : Constraint<CPred<"passes(" # call # ")">, summary>;

def IsSameValue : Matcher<"$0 == $1", "are one value">;
def IsConstant : Matcher<"isConstant($0)", "is a constant">;
def IsUniform : Matcher<"isUniform($0)", "is one constant throughout">;
class IsNumber<string number>
    : Matcher<"isNumber($0, " # number # ")", "is a given constant">;
def IsRowVector : Matcher<"isVectorAlong($0, $1, -1)", "lies along the last axis">;
def HaveSameRank : Matcher<"haveSameRank($0, $1)", "have one rank">;
def IsRelu : Matcher<"$0.getDefiningOp<ClampOp>().isRelu()", "is a ReLU">;
class IsReduction<string kind>
    : Matcher<"isReduction($0.getDefiningOp<ReduceOp>(), ReduceKind::" # kind # ")",
              "is a given reduction of one axis">;

class IsOnlyUsedBy<string what>
    : Guard<"isOnlyUsedBy($0, $1, \"" # what # "\")", "has no other user">;
def HasKernel : Guard<"hasKernel($0)", "has a type that a kernel takes">;
class FitsInto<string what>
    : Guard<"fitsInto($0, $1, \"" # what # "\")", "does not enlarge the result">;
class IsAbout<string number, string what>
    : Guard<"isAbout($0, " # number # ", \"" # what # "\")", "is a given constant">;

def AsVector : NativeCodeCall<"createVector($_builder, $0)">;

#endif // QFUSE_GUARDS_TD
