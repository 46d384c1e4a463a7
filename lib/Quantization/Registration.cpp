#include "qfuse/Quantization/Passes.h"

void mlir::qfuse::registerQuantizationPasses() {}
