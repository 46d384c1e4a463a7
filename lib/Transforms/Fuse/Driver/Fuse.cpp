//===- Fuse.cpp - The fusion pass -----------------------------------------===//

#include "Phases.h"
#include "Search.h"
#include "Support/Convergence.h"
#include "Support/Files.h"
#include "Support/Memory.h"
#include "Transforms/Normalize/Normalize.h"
#include "UserPatterns.h"
#include "mlir/Dialect/PDL/IR/PDL.h"
#include "mlir/Dialect/PDLInterp/IR/PDLInterp.h"
#include "mlir/IR/Remarks.h"
#include "mlir/IR/Verifier.h"
#include "qfuse/Dialect/QFuse/IR/Custom/CustomOps.h"
#include "qfuse/Dialect/QFuse/Transforms/Passes.h"

#include <set>

namespace mlir::qfuse {
#define GEN_PASS_DEF_FUSEPASS
#include "qfuse/Dialect/QFuse/Transforms/Passes.h.inc"
} // namespace mlir::qfuse

using namespace mlir;
using namespace mlir::qfuse;

void qfuse::populateNormalizationsBeside(RewritePatternSet &patterns,
                                         Phase phase) {
  // The quantized products move views up, against the layout patterns.
  if (phase != Phase::QuantizedProducts)
    populateLayoutPatterns(patterns);
  if (phase > Phase::QuantizedEpilogues)
    populateFoldingPatterns(patterns, /*includeQuantized=*/true);
  populateLocalPatterns(patterns);
}

/// Undoes the first step towards attention where no other followed.
static LogicalResult unwrapSoftmax(MaskedSoftmaxOp op,
                                   PatternRewriter &rewriter) {
  if (!op.getSteps().empty() || op.getNanToZero() || op.getMaskedToZero() ||
      op.getByLogsumexp())
    return failure();
  return replaceWith(
      rewriter, op,
      SoftmaxOp::create(rewriter, op.getLoc(), op.getInput(), op.getAxis()));
}

/// Counts the fused ops that the module holds, and the GELUs and norms inside
/// other ones.
static void countFusedOps(ModuleOp module, FusionReport &report) {
  module.walk([&](FusedOpInterface op) {
    ++report.fused[op.getFusionName().str()];
    auto activation = op->getAttrOfType<ActivationAttr>("activation");
    if (activation && (activation.getKind() == ActivationKind::Gelu ||
                       activation.getKind() == ActivationKind::GeluTanh))
      ++report.fused["gelu"];
    if (op->getName().getStringRef() == "qfuse.residual_norm")
      ++report.fused["layer_norm"];
  });
}

static LogicalResult writeFile(StringRef path, Location loc,
                               function_ref<void(raw_ostream &)> write) {
  OutputFiles files;
  llvm::Error error = files.write(path, [&](raw_ostream &os) {
    write(os);
    return llvm::Error::success();
  });
  if (error || (error = files.commit()))
    return emitError(loc) << toString(std::move(error));
  return success();
}

namespace {

class Fuse : public qfuse::impl::FusePassBase<Fuse> {
public:
  using Base::Base;
  LogicalResult initialize(MLIRContext *context) override;
  void runOnOperation() override {
    if (failed(run(getOperation())))
      signalPassFailure();
  }

private:
  struct Stage {
    Phase phase;
    FrozenRewritePatternSet patterns;
    DenseSet<OperationName> missRoots;
  };
  struct UserStage {
    FrozenRewritePatternSet rewriting, explaining, normalization;
  };

  void explain(ModuleOp module, const Stage &stage,
               std::vector<LocatedMiss> &misses);
  LogicalResult checkNames(MLIRContext *context);
  LogicalResult run(ModuleOp module);
  LogicalResult publish(ModuleOp module, const FusionReport &outcome,
                        ArrayRef<LocatedMiss> misses);

  std::vector<std::string> disabled;
  /// The fusions that leave no op of their name, the user's among them.
  std::vector<std::string> countedByUse;
  FrozenRewritePatternSet cleanUp;
  std::optional<UserStage> userStage;
  SmallVector<Stage> stages;
};

} // namespace

LogicalResult Fuse::checkNames(MLIRContext *context) {
  std::set<std::string> known(countedByUse.begin(), countedByUse.end());
  for (const Fusion &fusion : getFusions())
    known.insert(fusion.name.str());
  SmallVector<StringRef> used(disable.begin(), disable.end());
  llvm::erase(used, "all");
  for (StringRef requirement : require)
    used.push_back(requirement.split(':').first);
  for (StringRef name : used)
    if (!known.count(name.str()))
      return emitError(UnknownLoc::get(context))
             << "there is no fusion '" << name << "'; the fusions are "
             << llvm::join(known, ", ");
  return success();
}

LogicalResult Fuse::initialize(MLIRContext *context) {
  disabled.assign(disable.begin(), disable.end());
  countedByUse.clear();
  stages.clear();
  for (const Fusion &fusion : getFusions()) {
    if (llvm::is_contained(disable, "all"))
      disabled.push_back(fusion.name.str());
    if (fusion.isCountedByUse)
      countedByUse.push_back(fusion.name.str());
  }

  if (!patterns.empty()) {
    PatternSet rewriting(context, Form::Rewriting),
        explaining(context, Form::Explaining);
    for (const std::string &path : patterns)
      if (failed(addUserPatterns(rewriting, explaining, path, disabled,
                                 countedByUse)))
        return failure();
    RewritePatternSet local(context);
    populateLocalPatterns(local);
    if (!llvm::is_contained(disable, "all"))
      userStage = {std::move(rewriting.patterns),
                   std::move(explaining.patterns), std::move(local)};
  }
  if (failed(checkNames(context)))
    return failure();

  for (Phase phase : llvm::make_second_range(kPhases)) {
    PatternSet set(context, Form::Rewriting);
    set.addPhase(phase, disabled);
    populateNormalizationsBeside(set.patterns, phase);
    stages.push_back(
        {phase, std::move(set.patterns), std::move(set.missRoots)});
  }

  // A frontend may bring fused ops, and one fusion may make another's op. The
  // decomposition of a user's op stays in primitives.
  RewritePatternSet set(context);
  populateNormalizationPatterns(set);
  populateDecompositionPatterns(set, [names = disabled](Operation *op) {
    return op->getParentOfType<CustomOp>() ||
           llvm::is_contained(names,
                              cast<FusedOpInterface>(op).getFusionName());
  });
  set.add(unwrapSoftmax);
  cleanUp = std::move(set);
  return success();
}

/// Building the explaining patterns costs as much as the stage does, and most
/// models need none. So this waits until there is something to explain.
void Fuse::explain(ModuleOp module, const Stage &stage,
                   std::vector<LocatedMiss> &misses) {
  auto findRoot = [&](Operation *op) {
    return WalkResult(failure(stage.missRoots.contains(op->getName())));
  };
  if (!FusionScope::getCurrent()->refused &&
      (stage.missRoots.empty() || !module.walk(findRoot).wasInterrupted()))
    return;
  PatternSet set(&getContext(), Form::Explaining);
  set.addPhase(stage.phase, disabled);
  findMisses(module, std::move(set.patterns), misses);
}

LogicalResult Fuse::run(ModuleOp module) {
  FusionScope scope;
  ShortageWatch memory;
  std::vector<LocatedMiss> misses;

  if (failed(checkConvergence(normalize(module, cleanUp), module,
                              "normalization")))
    return failure();
  if (userStage) {
    if (failed(applyUserPatterns(module, userStage->rewriting,
                                 userStage->normalization)))
      return failure();
    findMisses(module, userStage->explaining, misses);
  }
  for (const Stage &stage : stages) {
    if (memory.ranOut() || failed(reportContradiction()))
      return failure();
    LogicalResult settled = rewriteToFixedPoint(module, stage.patterns);
    if (failed(checkConvergence(settled, module, "fusion")))
      return failure();
    if (succeeded(settled))
      explain(module, stage, misses);
  }
  if (failed(checkConvergence(rewriteToFixedPoint(module, cleanUp), module,
                              "normalization")) ||
      memory.ranOut() || failed(reportContradiction()))
    return failure();
  searchForMisses(module, disabled, misses);

  FusionReport outcome;
  outcome.fused = std::move(scope.applications);
  for (const auto &[name, count] : FusionReport::read(module).fused)
    if (llvm::is_contained(countedByUse, name))
      outcome.fused[name] += count;
  countFusedOps(module, outcome);
  for (const LocatedMiss &located : misses)
    outcome.missed.push_back(located.miss);
  return publish(module, outcome, misses);
}

LogicalResult Fuse::publish(ModuleOp module, const FusionReport &outcome,
                            ArrayRef<LocatedMiss> misses) {
  outcome.write(module);
  auto named = [](StringRef fusion) {
    return remark::RemarkOpts::name(fusion).category("qfuse");
  };
  module.walk([&](FusedOpInterface op) {
    remark::passed(op.getLoc(), named(op.getFusionName()));
  });
  for (const LocatedMiss &located : misses)
    remark::missed(located.location, named(located.miss.fusion))
        << remark::reason("{0}", located.miss.reason);
  if (summary)
    outcome.printSummary(llvm::errs());

  Location loc = module.getLoc();
  if (!report.empty() && failed(writeFile(report, loc, [&](raw_ostream &os) {
        os << llvm::formatv("{0:2}\n", llvm::json::Value(outcome.toJSON()));
      })))
    return failure();
  if (!graph.empty() && failed(writeFile(graph, loc, [&](raw_ostream &os) {
        drawGraph(module, misses, os);
      })))
    return failure();
  return outcome.require(require, loc);
}
