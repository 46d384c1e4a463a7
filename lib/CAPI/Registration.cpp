//===- Registration.cpp - qfuse in a host on MLIR's C API -----------------===//

#include "qfuse-c/Registration.h"

#include "mlir/CAPI/Registration.h"
#include "qfuse/Dialect/QFuse/IR/QFuseDialect.h"
#include "qfuse/InitAll.h"

#include <mutex>

MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(QFuse, qfuse, mlir::qfuse::QFuseDialect)

void qfuse_register_dialects(MlirDialectRegistry registry) {
  mlir::qfuse::registerAllDialects(*unwrap(registry));
}

void qfuse_register_passes() {
  static std::once_flag once;
  std::call_once(once, mlir::qfuse::registerAllPasses);
}
