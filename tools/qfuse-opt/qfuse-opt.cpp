//===- qfuse-opt.cpp - mlir-opt with qfuse's dialects and passes ----------===//

#include "Support/Files.h"
#include "Support/Formats.h"
#include "Support/MLIRInput.h"
#include "Support/Tool.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "qfuse/InitAll.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace mlir;

static llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
read(StringRef path) {
  std::unique_ptr<llvm::MemoryBuffer> file;
  std::string problem;
  if (!qfuse::isRegularFile(path))
    file = openInputFile(path, &problem);
  else if (llvm::Error error = qfuse::FileCopy::read(path).moveInto(file))
    return qfuse::withContext("cannot read " + path, std::move(error));
  if (!file)
    return llvm::createStringError(Twine(problem));
  StringRef bytes = file->getBuffer();
  std::string name = file->getBufferIdentifier().str();
  // As for mlir-opt, an empty file is an empty module.
  if (bytes.empty())
    return file;
  if (llvm::Error error = qfuse::checkContents(bytes, name))
    return error;
  if (qfuse::isONNX(bytes, name))
    return llvm::createStringError(
        name + ": this is ONNX; import it with qfuse-translate first");
  return qfuse::prepareMLIR(bytes, name, std::move(file));
}

int main(int argc, char **argv) {
  DialectRegistry registry;
  registerAllDialects(registry);
  registerAllExtensions(registry);
  registerAllPasses();
  qfuse::registerAllDialects(registry);
  qfuse::registerAllPasses();

  llvm::cl::SetVersionPrinter(qfuse::printVersion);
  auto [inputName, outputName] =
      registerAndParseCLIOptions(argc, argv, "qfuse optimizer\n", registry);
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return asMainReturnCode(
        MlirOptMain(argc, argv, inputName, outputName, registry));

  llvm::InitLLVM init(argc, argv);
  qfuse::setUpTool();
  if (llvm::Error error =
          qfuse::checkExtension(outputName, qfuse::Format::MLIR))
    return qfuse::finishTool(std::move(error));
  if (qfuse::namesBytecode(outputName))
    config.emitBytecode(true);
  auto input = read(inputName);
  if (!input)
    return qfuse::finishTool(input.takeError());
  qfuse::OutputFiles files;
  LogicalResult outcome = failure();
  llvm::Error error =
      files.write(outputName, [&](raw_ostream &os) -> llvm::Error {
        outcome = MlirOptMain(
            os,
            llvm::MemoryBuffer::getMemBuffer(**input,
                                             /*RequiresNullTerminator=*/false),
            registry, config);
        if (failed(outcome) && qfuse::isStableHLO((*input)->getBuffer()))
          return qfuse::refuseStableHLO((*input)->getBufferIdentifier());
        return llvm::Error::success();
      });
  if (error)
    return qfuse::finishTool(std::move(error));
  return failed(outcome) ? EXIT_FAILURE : qfuse::finishTool(files.commit());
}
