//===- Verifier.h - Fused ops beside their decompositions -------*- C++ -*-===//

#ifndef QFUSE_LIB_ENGINE_DRIVER_VERIFIER_H
#define QFUSE_LIB_ENGINE_DRIVER_VERIFIER_H

#include "Engine/Compiler/Engine.h"
#include "llvm/Support/JSON.h"

namespace mlir::qfuse {

/// Makes a model hand each fused op's operands and result to the host, which
/// runs the op's decomposition on them, as generated loops with no kernel, and
/// compares. One verifier serves one thread.
class Verifier {
public:
  /// Prints a line for each op to `os`. A reproducer goes into `folder`.
  Verifier(Source source, raw_ostream &os, StringRef folder);
  ~Verifier();

  /// Gives the model, whose calls fail at the first op that is out of bounds.
  /// The verifier must outlive them.
  llvm::Expected<Model> compile(CompileOptions options);

  /// The error of each op that has run.
  const llvm::json::Array &getResults() const { return results; }

private:
  /// A fused op, and the function of `references` that computes it.
  struct Site {
    Operation *op;
    std::string reference;
  };

  void addProbes();
  static qfuse_status probe(qfuse_context *context, const qfuse_tensor *site,
                            const qfuse_tensor *value);
  llvm::Error receive(const Site &site, const qfuse_tensor &value);
  llvm::Error check(const Site &site, const Tensor &result);

  Source source;
  raw_ostream &os;
  std::string folder;
  CompileOptions options;
  std::vector<Site> sites;
  Model references;
  llvm::json::Array results;

  /// The operands of the op that is running, and which of them are constants.
  std::vector<Tensor> operands;
  SmallVector<bool> constants;
};

} // namespace mlir::qfuse

#endif // QFUSE_LIB_ENGINE_DRIVER_VERIFIER_H
