//===- InitAll.cpp - Registration of everything in qfuse ------------------===//

#include "qfuse/InitAll.h"

#include "Registration.h"
#include "Transforms/Precision/Passes.h"
#include "Transforms/Scheduling/Scheduling.h"
#include "qfuse/Conversion/Raising.h"
#include "qfuse/Conversion/Upstream.h"
#include "qfuse/Dialect/QFuse/IR/QFuseDialect.h"
#include "qfuse/Dialect/QFuse/Transforms/Passes.h"

void mlir::qfuse::registerAllDialects(DialectRegistry &registry) {
  registry.insert<QFuseDialect>();
  registerFrontendDialects(registry);
  registerPipelineDialects(registry);
  registerTilingInterfaceExternalModels(registry);
  registerTransformDialectExtension(registry);
}

void mlir::qfuse::registerAllPasses() {
  registerFusionPasses();
  registerUpstreamConversionPasses();
  registerQuantizationPasses();
  registerPipelinePasses();
}
