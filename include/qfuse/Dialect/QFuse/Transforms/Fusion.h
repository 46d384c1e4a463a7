//===- Fusion.h - What a fusion is made of ----------------------*- C++ -*-===//
//
// A fusion is a name and some DRR or PDLL patterns. A pattern states the ops,
// and calls C++ for three things:
//  - matchers, which return bool: if one fails, this is not the fusion at all;
//  - guards, which return a Verdict: if one refuses, that is a near miss, and
//    its reason goes to the report;
//  - builders, which make attributes and small operands.
//
// A pattern whose name starts with the word `Miss` never rewrites. It is there
// to explain a shape that looks like the fusion and is not.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_DIALECT_QFUSE_TRANSFORMS_FUSION_H
#define QFUSE_DIALECT_QFUSE_TRANSFORMS_FUSION_H

#include "qfuse/Dialect/QFuse/Analysis/Extents.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::qfuse {

/// The phases of `--qfuse-fuse`. Each runs to a fixed point, together with the
/// normalization patterns, before the next starts.
enum class Phase {
  QuantizedProducts,
  /// Activations and norms that arrive in pieces.
  Pieces,
  /// `qfuse.masked_softmax` grows around the softmax of an attention block.
  Scores,
  Attention,
  Epilogues,
  QuantizedEpilogues,
  /// Short chains that no epilogue took, and merged projections.
  Chains,
};

class Natives;

struct Fusion {
  /// What `disable=`, `require=` and the report call it. Entries may share one.
  StringRef name;
  Phase phase;
  void (*populate)(RewritePatternSet &patterns);
  /// True if it leaves no op of its name, and calls `countApplication`.
  bool isCountedByUse = false;
  /// Adds the C++ functions that its PDLL patterns call, if it has its own.
  void (*addNatives)(Natives &natives) = nullptr;
};

/// All of qfuse's fusions.
ArrayRef<Fusion> getFusions();

/// Adds the patterns of one phase, but for the fusions named in `disabled`.
void populateFusionPatterns(RewritePatternSet &patterns, Phase phase,
                            ArrayRef<std::string> disabled = {});

/// A guard's answer.
class Verdict {
public:
  static Verdict accept() { return {}; }

  /// `format` is for `llvm::formatv`. Say what was seen, and what to change.
  template <typename... Args>
  static Verdict refuse(const char *format, Args &&...args) {
    Verdict verdict;
    verdict.reason = llvm::formatv(format, std::forward<Args>(args)...).str();
    return verdict;
  }

  bool isAccepted() const { return reason.empty(); }
  const std::string &getReason() const { return reason; }

private:
  std::string reason;
};

/// What the patterns of one run share. While it lives, it is its thread's
/// current scope. Patterns also work without one, more slowly.
class FusionScope {
public:
  FusionScope();
  ~FusionScope();
  FusionScope(const FusionScope &) = delete;
  FusionScope &operator=(const FusionScope &) = delete;

  static FusionScope *getCurrent();

  /// Whoever rewrites in the scope makes this the listener.
  ExtentAnalysis extents;
  std::map<std::string, int64_t> applications;

  /// Whether a guard has refused since this was last cleared.
  bool refused = false;

  /// The first op that cannot run with the extents that its operands turned out
  /// to have. The pass reports it when it ends.
  struct Contradiction {
    Location location;
    std::string fault;
  };
  std::optional<Contradiction> contradiction;

  /// Set while misses are explained: the fusion that is being tried, and the
  /// reasons that its guards gave.
  struct Attempt {
    StringRef fusion;
    SmallVector<std::string> reasons;
  };
  std::optional<Attempt> attempt;

private:
  FusionScope *outer;
};

/// The current scope's analysis, or a fresh one.
class ScopedExtents {
public:
  ExtentAnalysis *operator->() {
    FusionScope *scope = FusionScope::getCurrent();
    return scope ? &scope->extents : &own;
  }

private:
  ExtentAnalysis own;
};

/// Returns whether `verdict` accepts, and records its reason if misses are
/// being explained. Patterns call every guard through this.
bool passes(const Verdict &verdict);

/// Counts one application of a fusion that leaves no op of its own.
void countApplication(StringRef fusion);

/// An op as a reason names it: `Add_7`, or `qfuse.add at model.mlir:3:8`.
std::string describe(Operation *op);

} // namespace mlir::qfuse

#endif // QFUSE_DIALECT_QFUSE_TRANSFORMS_FUSION_H
