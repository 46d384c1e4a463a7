#include "../Fusions/Fusions.h"

void mlir::qfuse::addQuantizedFusions(std::vector<Fusion> &) {}
void mlir::qfuse::addQuantizedNatives(Natives &) {}
