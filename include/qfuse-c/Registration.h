//===- Registration.h - qfuse in a host on MLIR's C API -----------*- C -*-===//
//
// Part of libQFuseCAPI.so. The host must use the same shared MLIR library.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_C_REGISTRATION_H
#define QFUSE_C_REGISTRATION_H

#include "mlir-c/IR.h"

#ifdef __cplusplus
extern "C" {
#endif

MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(QFuse, qfuse);

/// Adds qfuse's dialects, and the upstream dialects and interfaces that its
/// pipelines need.
MLIR_CAPI_EXPORTED void qfuse_register_dialects(MlirDialectRegistry registry);

/// Registers qfuse's passes and pipelines for mlirParsePassPipeline. Calls
/// after the first do nothing.
MLIR_CAPI_EXPORTED void qfuse_register_passes(void);

#ifdef __cplusplus
}
#endif

#endif // QFUSE_C_REGISTRATION_H
