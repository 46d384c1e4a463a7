//===- InitAll.cpp - Registration of everything in qfuse ------------------===//

#include "qfuse/InitAll.h"

#include "qfuse/Conversion/Raising.h"
#include "qfuse/Conversion/Upstream.h"
#include "qfuse/Dialect/QFuse/IR/QFuseDialect.h"
#include "qfuse/Dialect/QFuse/Transforms/Passes.h"
#include "qfuse/Pipelines/Registration.h"
#include "qfuse/Quantization/Passes.h"

void mlir::qfuse::registerAllDialects(DialectRegistry &registry) {
  registry.insert<QFuseDialect>();
  registerFrontendDialects(registry);
  registerPipelineDialects(registry);
}

void mlir::qfuse::registerAllPasses() {
  registerFusionPasses();
  registerUpstreamConversionPasses();
  registerQuantizationPasses();
  registerPipelinePasses();
}
