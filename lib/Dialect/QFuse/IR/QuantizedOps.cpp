#include "qfuse/Dialect/QFuse/IR/QFuseDialect.h"

void mlir::qfuse::QFuseDialect::registerQuantizedOps() {}
