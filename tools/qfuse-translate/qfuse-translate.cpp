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

namespace {

/// They are not global, since the wheel has all tools in one library.
struct Flags {
  cl::OptionCategory category{"Options"};
  cl::opt<std::string> inputPath{cl::Positional, cl::init("-"),
                                 cl::desc("MODEL.onnx"), cl::cat(category)};
  cl::opt<std::string> outputPath{"o", cl::init("-"), cl::value_desc("FILE"),
                                  cl::desc("Where to write the result"),
                                  cl::cat(category)};
  cl::opt<bool> importONNX{"import-onnx",
                           cl::desc("Import an ONNX model as MLIR"),
                           cl::cat(category)};
  cl::opt<bool> listOps{"list-onnx-ops",
                        cl::desc("Print the supported ops, in Markdown"),
                        cl::cat(category)};
  cl::opt<bool> emitBytecode{
      "emit-bytecode",
      cl::desc("Write bytecode, which is smaller and faster to read"),
      cl::cat(category)};
  cl::opt<bool> noLocations{"no-locations",
                            cl::desc("Leave node names out of the text"),
                            cl::cat(category)};
  cl::opt<std::string> externalData{
      "external-data", cl::value_desc("DIR"),
      cl::desc("The folder of external data, if not the model's"),
      cl::cat(category)};
  cl::list<std::string> overridden{
      "override-default", cl::value_desc("NAME,..."), cl::CommaSeparated,
      cl::desc("Keep these inputs although they have initializers"),
      cl::cat(category)};
};

} // namespace

static int fail(const Twine &message) {
  return qfuse::finishTool(llvm::createStringError(message));
}

static OwningOpRef<ModuleOp> import(MLIRContext &context, const Flags &flags) {
  qfuse::ONNXImportOptions options;
  options.externalDataFolder = flags.externalData;
  options.overriddenDefaults.assign(flags.overridden.begin(),
                                    flags.overridden.end());
  // Whoever reads the result gets aligned weights.
  options.mapWeights = false;
  if (flags.inputPath != "-")
    return qfuse::importONNXFile(flags.inputPath, &context, options);
  auto bytes = qfuse::readFile(flags.inputPath);
  if (!bytes) {
    fail(toString(bytes.takeError()));
    return nullptr;
  }
  return qfuse::importONNXBytes((*bytes)->getBuffer(), "<stdin>", &context,
                                options);
}

static llvm::Error write(ModuleOp module, raw_ostream &stream,
                         const Flags &flags) {
  if (!module) {
    qfuse::printSupportedONNXOps(stream);
  } else if (!flags.emitBytecode && !qfuse::namesBytecode(flags.outputPath)) {
    module.print(stream, OpPrintingFlags().enableDebugInfo(!flags.noLocations));
    stream << "\n";
  } else if (failed(writeBytecodeToFile(module, stream))) {
    return llvm::createStringError("the module has no bytecode form");
  }
  return llvm::Error::success();
}

int main(int argc, char **argv) {
  Flags flags;
  qfuse::setUpTool();
  if (llvm::Error error = qfuse::parseCommandLine(
          argc, argv, "Imports ONNX models as MLIR\n", flags.category))
    return qfuse::finishTool(std::move(error));
  if (flags.importONNX == flags.listOps)
    return fail("give either --import-onnx or --list-onnx-ops");
  if (llvm::Error error = qfuse::checkOutputs(
          {{flags.outputPath, qfuse::Format::MLIR}}, flags.inputPath))
    return qfuse::finishTool(std::move(error));

  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.getDiagEngine().registerHandler(
      [](Diagnostic &diagnostic) { fail(diagnostic.str()); });
  OwningOpRef<ModuleOp> module;
  if (flags.importONNX && !(module = import(context, flags)))
    return 1;

  qfuse::OutputFiles files;
  llvm::Error error = files.write(flags.outputPath, [&](raw_ostream &stream) {
    return write(*module, stream, flags);
  });
  if (!error)
    error = files.commit();
  return qfuse::finishTool(std::move(error));
}
