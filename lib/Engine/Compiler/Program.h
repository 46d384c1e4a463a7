//===- Program.h - From the LLVM dialect to machine code --------*- C++ -*-===//

#ifndef QFUSE_LIB_ENGINE_COMPILER_PROGRAM_H
#define QFUSE_LIB_ENGINE_COMPILER_PROGRAM_H

#include "Engine.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"

namespace llvm {
class Module;
} // namespace llvm

namespace mlir::qfuse {

/// The CPU that code is generated for.
struct Target {
  /// The CPU that this process runs on.
  static Target getHost();

  /// Parses `CompileOptions::cpu`.
  static llvm::Expected<Target> parse(StringRef cpu);

  unsigned getVectorLanes() const { return level >= 4 ? 16 : 8; }

  /// As in `qfuse_program::cpu_level`.
  int level = 0;
  /// Whether the code may use everything that this CPU has.
  bool host = false;
};

/// What goes into a `qfuse_program`.
struct Program {
  /// Fuses and lowers `module` in place, and describes the result.
  static llvm::Expected<Program> build(ModuleOp module, Target target,
                                       const CompileOptions &options);

  ModuleOp module;
  Target target;
  CompileOptions options;
  SmallVector<EntrySignature> entries;
  SmallVector<Weight> weights;
  std::string report;

  /// Where the code will find each weight. If `weightSymbol` is set, `data` is
  /// an offset from that symbol.
  std::vector<qfuse_weight> weightTable;
  std::string weightSymbol;

  /// A name to export the program under, beside QFUSE_PROGRAM_SYMBOL.
  std::string alias;
};

/// Leaves `module` with one public function, which has only the chosen results.
llvm::Error selectOutputs(ModuleOp module, const OutputSelection &selection);

/// Adds the `qfuse_program` to `code`, which is `program.module` translated.
llvm::Error addDescriptor(llvm::Module &code, const Program &program);

/// Defines the conversions of 16-bit floats that machine code for `code` may
/// call. Nothing in the IR refers to them, so this comes after optimizing.
llvm::Error addBuiltins(llvm::Module &code);

/// Generates a position-independent object file that exports only the program.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
emitObject(const Program &program);

/// Maps an object file into this process, and gives its program, which keeps
/// the code alive.
llvm::Expected<std::shared_ptr<const qfuse_program>>
loadObject(std::unique_ptr<llvm::MemoryBuffer> object,
           const std::function<void *(StringRef)> &resolveSymbol);

/// Makes a model of the code in `object` and the weights in `table`, in place
/// of those that the code lists. The model keeps `weights` alive. Unless `note`
/// is null, it becomes the report's key "cache".
llvm::Expected<Model> makeModel(std::unique_ptr<llvm::MemoryBuffer> object,
                                std::vector<qfuse_weight> table,
                                std::shared_ptr<void> weights,
                                const CompileOptions &options,
                                llvm::json::Value note);

/// Sees a program and its code, and gives the note for `makeModel`.
using CodeObserver =
    function_ref<llvm::json::Value(const Program &, StringRef object)>;

/// As `compile`, with an observer. The code holds no address of this process.
llvm::Expected<Model> compile(Source source, const CompileOptions &options,
                              CodeObserver observe);

/// The file of the runtime library that this process uses.
std::string getRuntimePath();

/// Lays the weights out one after another, and gives the size of them all.
uint64_t placeWeights(Program &program);

/// Streams the weights into an object file for the machine that `code` is for.
void writeWeights(raw_ostream &os, const Program &program, uint64_t size,
                  StringRef code);

/// Prints the C header of a library whose names start with `prefix`.
void printHeader(raw_ostream &os, const Program &program, StringRef prefix);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_ENGINE_COMPILER_PROGRAM_H
