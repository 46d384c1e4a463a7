#include "qfuse/Pipelines/Registration.h"

void mlir::qfuse::registerPipelinePasses() {}
void mlir::qfuse::registerPipelineDialects(DialectRegistry &) {}
