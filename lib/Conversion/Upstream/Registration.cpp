#include "qfuse/Conversion/Upstream.h"

void mlir::qfuse::registerUpstreamConversionPasses() {}
