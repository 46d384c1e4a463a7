//===- qfuse-translate.cpp - Imports ONNX models --------------------------===//

#include "Support/Files.h"
#include "Support/Formats.h"
#include "Support/Tool.h"
#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/IR/Diagnostics.h"
#include "qfuse/Import/ONNX.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace mlir;
namespace cl = llvm::cl;

static cl::OptionCategory category("Options");
static cl::opt<std::string> inputPath(cl::Positional, cl::init("-"),
                                      cl::desc("MODEL.onnx"),
                                      cl::cat(category));
static cl::opt<std::string> outputPath("o", cl::init("-"),
                                       cl::value_desc("FILE"),
                                       cl::desc("Where to write the result"),
                                       cl::cat(category));
static cl::opt<bool> importONNX("import-onnx",
                                cl::desc("Import an ONNX model as MLIR"),
                                cl::cat(category));
static cl::opt<bool> listOps("list-onnx-ops",
                             cl::desc("Print the supported ops, in Markdown"),
                             cl::cat(category));
static cl::opt<bool> emitBytecode(
    "emit-bytecode",
    cl::desc("Write bytecode, which is smaller and faster to read"),
    cl::cat(category));
static cl::opt<bool> noLocations("no-locations",
                                 cl::desc("Leave node names out of the text"),
                                 cl::cat(category));
static cl::opt<std::string>
    externalData("external-data", cl::value_desc("DIR"),
                 cl::desc("The folder of external data, if not the model's"),
                 cl::cat(category));
static cl::list<std::string>
    overridden("override-default", cl::value_desc("NAME,..."),
               cl::CommaSeparated,
               cl::desc("Keep these inputs although they have initializers"),
               cl::cat(category));

static int fail(const Twine &message) {
  return qfuse::finishTool(llvm::createStringError(message));
}

static OwningOpRef<ModuleOp> import(MLIRContext &context) {
  qfuse::ONNXImportOptions options;
  options.externalDataFolder = externalData;
  options.overriddenDefaults = overridden;
  // Whoever reads the result gets aligned weights.
  options.mapWeights = false;
  if (inputPath != "-")
    return qfuse::importONNXFile(inputPath, &context, options);
  auto bytes = qfuse::readFile(inputPath);
  if (!bytes) {
    fail(toString(bytes.takeError()));
    return nullptr;
  }
  return qfuse::importONNXBytes((*bytes)->getBuffer(), "<stdin>", &context,
                                options);
}

static llvm::Error write(ModuleOp module, raw_ostream &stream) {
  if (!module) {
    qfuse::printSupportedONNXOps(stream);
  } else if (!emitBytecode && !qfuse::namesBytecode(outputPath)) {
    module.print(stream, OpPrintingFlags().enableDebugInfo(!noLocations));
    stream << "\n";
  } else if (failed(writeBytecodeToFile(module, stream))) {
    return llvm::createStringError("the module has no bytecode form");
  }
  return llvm::Error::success();
}

int main(int argc, char **argv) {
  qfuse::setUpTool();
  if (llvm::Error error = qfuse::parseCommandLine(
          argc, argv, "Imports ONNX models as MLIR\n", category))
    return qfuse::finishTool(std::move(error));
  if (importONNX == listOps)
    return fail("give either --import-onnx or --list-onnx-ops");
  if (llvm::Error error =
          qfuse::checkOutputs({{outputPath, qfuse::Format::MLIR}}, inputPath))
    return qfuse::finishTool(std::move(error));

  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.getDiagEngine().registerHandler(
      [](Diagnostic &diagnostic) { fail(diagnostic.str()); });
  OwningOpRef<ModuleOp> module;
  if (importONNX && !(module = import(context)))
    return 1;

  qfuse::OutputFiles files;
  llvm::Error error = files.write(
      outputPath, [&](raw_ostream &stream) { return write(*module, stream); });
  if (!error)
    error = files.commit();
  return qfuse::finishTool(std::move(error));
}
