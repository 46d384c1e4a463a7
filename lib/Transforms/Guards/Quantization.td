//===- Quantization.td - Matchers and guards on quantization -*- tablegen -*-===//
//
// Quantization.h describes each function.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_LIB_TRANSFORMS_GUARDS_QUANTIZATION_TD
#define QFUSE_LIB_TRANSFORMS_GUARDS_QUANTIZATION_TD

include "qfuse/Dialect/QFuse/IR/Quantized/QuantizedOps.td"
include "qfuse/Dialect/QFuse/Transforms/Guards.td"

def HoldsBytes : Matcher<"holdsBytes($0)", "is s8 or u8">;
def IsInt8Step : Matcher<"isInt8Step($0).isAccepted()", "is between f32 and 8 bits">;
def IsPerTensor : Matcher<"Parameters($0).isPerTensor()", "has one scale">;
def TakesInt8 : Guard<"isInt8Step($0)", "is between f32 and 8 bits">;

// The op that the product patterns of this run of TableGen grow.
#ifdef CONV
defvar Quantized = (QFuse_QuantizedConvOp:$product
    $_, $_, $_, $_, $_, $_, $_, $_, $_, $_, $_, $_, $_, $_, $_, $_, $_);
#else
defvar Quantized = (QFuse_QuantizedMatMulOp:$product
    $_, $_, $_, $_, $_, $_, $_, $_, $_, $_, $_, $_, $_);
#endif

// A pattern in which `$product` takes in its only user, `$root`. `stage` is what
// the user does; the product must not have got that far yet.
class Absorb<dag source, dag result, string stage, list<dag> matchers = [],
             list<dag> guards = [], int benefit = 0>
    : Pat<source, result,
          !listconcat([(Matcher<"canTake($0, EpilogueStage::" # stage # ")",
                                "has room for the step"> $product)], matchers,
                      [(IsOnlyUsedBy<"the product"> $product, $root)], guards),
          [], (addBenefit benefit)>;

#endif // QFUSE_LIB_TRANSFORMS_GUARDS_QUANTIZATION_TD
