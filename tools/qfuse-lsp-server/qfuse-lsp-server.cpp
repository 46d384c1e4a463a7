//===- qfuse-lsp-server.cpp - mlir-lsp-server with qfuse's dialects -------===//

#include "Support/Tool.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"
#include "qfuse/InitAll.h"
#include "llvm/Support/CommandLine.h"

using namespace mlir;

int main(int argc, char **argv) {
  DialectRegistry registry;
  registerAllDialects(registry);
  registerAllExtensions(registry);
  qfuse::registerAllDialects(registry);
  llvm::cl::SetVersionPrinter(qfuse::printVersion);
  return failed(MlirLspServerMain(argc, argv, registry));
}
