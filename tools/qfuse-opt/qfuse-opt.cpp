//===- qfuse-opt.cpp - mlir-opt with qfuse's dialects and passes ----------===//

#include "mlir/IR/DialectRegistry.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "qfuse/InitAll.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/ToolOutputFile.h"

using namespace mlir;

/// Drops a byte-order mark, and aligns the data as weights in bytecode need.
/// Upstream does neither for a pipe or a small file.
static std::unique_ptr<llvm::MemoryBuffer>
prepare(std::unique_ptr<llvm::MemoryBuffer> input) {
  const llvm::Align alignment(64);
  StringRef data = input->getBuffer();
  data.consume_front("\xEF\xBB\xBF");
  if (llvm::isAddrAligned(alignment, data.data()) &&
      data.size() == input->getBufferSize())
    return input;
  auto copy = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(
      data.size(), input->getBufferIdentifier(), alignment);
  llvm::copy(data, copy->getBufferStart());
  return copy;
}

int main(int argc, char **argv) {
  DialectRegistry registry;
  registerAllDialects(registry);
  registerAllExtensions(registry);
  registerAllPasses();
  qfuse::registerAllDialects(registry);
  qfuse::registerAllPasses();

  auto [inputName, outputName] =
      registerAndParseCLIOptions(argc, argv, "qfuse optimizer\n", registry);
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return asMainReturnCode(
        MlirOptMain(argc, argv, inputName, outputName, registry));

  llvm::InitLLVM init(argc, argv);
  std::string problem;
  auto input = openInputFile(inputName, &problem);
  auto output = input ? openOutputFile(outputName, &problem) : nullptr;
  if (!output) {
    llvm::errs() << "error: " << problem << "\n";
    return EXIT_FAILURE;
  }
  if (failed(MlirOptMain(output->os(), prepare(std::move(input)), registry,
                         config)))
    return EXIT_FAILURE;
  output->keep();
  return EXIT_SUCCESS;
}
