// A host on MLIR's C API parses qfuse's ops and runs its passes.

#include "qfuse-c/Registration.h"
#include "mlir-c/Pass.h"

#include <stdio.h>

static void print(MlirStringRef text, void *stream) {
  fwrite(text.data, 1, text.length, stream);
}

int main(int argc, char **argv) {
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  qfuse_register_dialects(registry);
  qfuse_register_passes();
  qfuse_register_passes();
  MlirContext context = mlirContextCreateWithRegistry(registry, false);
  print(mlirDialectHandleGetNamespace(mlirGetDialectHandle__qfuse__()), stdout);
  puts("");

  MlirModule module = mlirModuleCreateParseFromFile(
      context, mlirStringRefCreateFromCString(argv[argc - 1]));
  MlirPassManager passes = mlirPassManagerCreate(context);
  MlirStringRef pipeline =
      mlirStringRefCreateFromCString("builtin.module(qfuse-fuse)");
  if (mlirModuleIsNull(module) ||
      mlirLogicalResultIsFailure(mlirParsePassPipeline(
          mlirPassManagerGetAsOpPassManager(passes), pipeline, print, stderr)))
    return 1;
  MlirOperation op = mlirModuleGetOperation(module);
  if (mlirLogicalResultIsFailure(mlirPassManagerRunOnOp(passes, op)))
    return 1;
  mlirOperationPrint(op, print, stdout);
}
