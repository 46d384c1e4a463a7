//===- Fusions.cpp - The list of all fusions ------------------------------===//

#include "Fusions.h"

using namespace mlir;
using namespace mlir::qfuse;

ArrayRef<Fusion> qfuse::getFusions() {
  static const std::vector<Fusion> all = [] {
    std::vector<Fusion> fusions;
    addActivationFusions(fusions);
    addAttentionFusions(fusions);
    addEpilogueFusions(fusions);
    addNormFusions(fusions);
    addProjectionFusions(fusions);
    addQuantizedFusions(fusions);
    addTransposeFusions(fusions);
    return fusions;
  }();
  return all;
}
