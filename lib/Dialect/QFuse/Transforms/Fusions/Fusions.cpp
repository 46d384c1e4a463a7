//===- Fusions.cpp - The list of all fusions ------------------------------===//

#include "Fusions.h"

using namespace mlir;
using namespace mlir::qfuse;

ArrayRef<Fusion> qfuse::getFusions() {
  static const std::vector<Fusion> all = [] {
    std::vector<Fusion> fusions;
#define QFUSE_FUSION_FILE(NAME) add##NAME(fusions);
#include "FusionFiles.inc"
    return fusions;
  }();
  return all;
}
