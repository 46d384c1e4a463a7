//===- Softmax.cpp - Softmax in its other spellings -----------------------===//

#include "Normalize.h"

using namespace mlir;
using namespace mlir::qfuse;

static bool isWidenedHalf(Value narrow, Value wide, Value result) {
  Type type = getElementTypeOrSelf(narrow);
  return type.isFloat(16) && getElementTypeOrSelf(wide).isF32() &&
         getElementTypeOrSelf(result) == type;
}

namespace {
#include "Transforms/Normalize/Softmax.inc"
} // namespace

void qfuse::populateSoftmaxPatterns(RewritePatternSet &patterns) {
  populateWithGenerated(patterns);
}
