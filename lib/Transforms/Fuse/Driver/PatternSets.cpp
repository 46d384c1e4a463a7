//===- PatternSets.cpp - Fusions as patterns to apply or explain ----------===//
//
// A DRR pattern checks its guards last, so at a fixed point it explains itself.
// PDL interleaves constraints with the structure. There, the explaining form
// has its guards moved into the rewrite, in place of what that did.
//
//===----------------------------------------------------------------------===//

#include "PatternSets.h"

#include "Support/Diagnostics.h"
#include "mlir/Dialect/PDL/IR/PDLOps.h"
#include "mlir/Dialect/PDLInterp/IR/PDLInterp.h"
#include "mlir/Rewrite/PatternApplicator.h"
#include "qfuse/Dialect/QFuse/IR/Custom/CustomOps.h"
#include "qfuse/Dialect/QFuse/Transforms/Natives.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::qfuse;

static constexpr StringLiteral kAttemptCall = "qfuse.attempt";
static constexpr StringLiteral kGuardPrefix = "qfuse.explain.";

static bool onlyExplains(StringRef name) {
  return name.consume_front("Miss") && !name.empty() &&
         !llvm::isLower(name.front());
}

/// Makes `pattern` only record what its guards say; false if it has none.
static bool makeExplaining(pdl::PatternOp pattern, StringRef fusion) {
  auto guards = llvm::filter_to_vector(
      pattern.getBodyRegion().getOps<pdl::ApplyNativeConstraintOp>(),
      [](pdl::ApplyNativeConstraintOp call) {
        return Natives::get().guards.contains(call.getName()) &&
               !call.getIsNegated();
      });
  pdl::RewriteOp rewrite = pattern.getRewriter();
  if (guards.empty() || rewrite.getBodyRegion().empty())
    return false;
  Block &body = rewrite.getBodyRegion().front();
  body.clear();
  OpBuilder builder = OpBuilder::atBlockEnd(&body);
  Location loc = pattern.getLoc();
  Value name =
      pdl::AttributeOp::create(builder, loc, builder.getStringAttr(fusion));
  pdl::ApplyNativeRewriteOp::create(builder, loc, TypeRange(), kAttemptCall,
                                    name);
  for (pdl::ApplyNativeConstraintOp guard : guards) {
    pdl::ApplyNativeRewriteOp::create(builder, loc, TypeRange(),
                                      (kGuardPrefix + guard.getName()).str(),
                                      guard.getArgs());
    guard.erase();
  }
  // What only the old rewrite used must still be bound.
  for (Operation &op :
       llvm::make_early_inc_range(llvm::reverse(*pattern.getBody(0))))
    if (op.use_empty() &&
        isa<pdl::AttributeOp, pdl::TypeOp, pdl::ResultOp, pdl::ResultsOp>(op))
      op.erase();
  return true;
}

static void bindExplainingNatives(RewritePatternSet &patterns) {
  const Natives &natives = Natives::get();
  natives.bind(patterns);
  PDLPatternModule &module = patterns.getPDLPatterns();
  module.registerRewriteFunction(
      kAttemptCall, PDLRewriteFunction([](PatternRewriter &, PDLResultList &,
                                          ArrayRef<PDLValue> values) {
        FusionScope::getCurrent()->attempt->fusion =
            cast<StringAttr>(values[0].cast<Attribute>()).getValue();
        return success();
      }));
  for (StringRef name : natives.guards.keys())
    module.registerRewriteFunction(
        (kGuardPrefix + name).str(),
        PDLRewriteFunction([guard = natives.constraints.lookup(name)](
                               PatternRewriter &rewriter,
                               PDLResultList &results,
                               ArrayRef<PDLValue> values) {
          (void)guard(rewriter, results, values);
          return success();
        }));
}

/// Moves the PDL patterns of `module` that `keep` accepts into `patterns`.
static void addPDL(RewritePatternSet &patterns, OwningOpRef<ModuleOp> module,
                   function_ref<bool(pdl::PatternOp)> keep) {
  for (pdl::PatternOp pattern :
       llvm::make_early_inc_range(module->getOps<pdl::PatternOp>())) {
    if (keep(pattern))
      pattern.removeSymNameAttr();
    else
      pattern.erase();
  }
  if (!module->getBody()->empty())
    patterns.add(PDLPatternModule(std::move(module)));
}

void PatternSet::add(StringRef fusion, RewritePatternSet made) {
  MLIRContext *context = patterns.getContext();
  if (ModuleOp module = made.getPDLPatterns().getModule()) {
    OwningOpRef<ModuleOp> taken = ModuleOp::create(module.getLoc());
    taken->getBodyRegion().takeBody(module.getBodyRegion());
    addPDL(patterns, std::move(taken), [&](pdl::PatternOp pattern) {
      if (form == Form::Explaining)
        return makeExplaining(pattern, fusion);
      if (!onlyExplains(pattern.getSymName().value_or("")))
        return true;
      for (auto op : pattern.getBodyRegion().getOps<pdl::OperationOp>())
        if (std::optional<StringRef> name = op.getOpName())
          missRoots.insert(OperationName(*name, context));
      return false;
    });
    if (form == Form::Explaining)
      bindExplainingNatives(patterns);
    else
      Natives::get().bind(patterns);
  }
  for (std::unique_ptr<RewritePattern> &pattern : made.getNativePatterns()) {
    if (form == Form::Rewriting && onlyExplains(pattern->getDebugName())) {
      missRoots.insert(*pattern->getRootKind());
      continue;
    }
    if (form == Form::Explaining)
      pattern->addDebugLabels(fusion);
    patterns.getNativePatterns().push_back(std::move(pattern));
  }
}

void PatternSet::addPhase(Phase phase, ArrayRef<std::string> disabled) {
  for (const Fusion &fusion : getFusions()) {
    if (fusion.phase != phase || llvm::is_contained(disabled, fusion.name))
      continue;
    RewritePatternSet made(patterns.getContext());
    fusion.populate(made);
    add(fusion.name, std::move(made));
  }
}

void qfuse::populateFusionPatterns(RewritePatternSet &patterns, Phase phase,
                                   ArrayRef<std::string> disabled) {
  // The PDLL patterns are parsed here, and a host need not know of PDL.
  patterns.getContext()
      ->loadDialect<pdl::PDLDialect, pdl_interp::PDLInterpDialect>();
  PatternSet set(patterns.getContext(), Form::Rewriting);
  set.addPhase(phase, disabled);
  for (auto &pattern : set.patterns.getNativePatterns())
    patterns.getNativePatterns().push_back(std::move(pattern));
  patterns.add(std::move(set.patterns.getPDLPatterns()));
}

void qfuse::findMisses(Operation *root,
                       const FrozenRewritePatternSet &explaining,
                       std::vector<LocatedMiss> &misses) {
  FusionScope &scope = *FusionScope::getCurrent();
  PatternApplicator applicator(explaining);
  applicator.applyDefaultCostModel();
  PatternRewriter rewriter(root->getContext());
  rewriter.setListener(&scope.extents);

  // A place is reported once for a fusion, by the first phase that misses it.
  DenseSet<std::pair<Attribute, Location>> reported;
  auto keyOf = [&](StringRef fusion, Location loc) {
    return std::pair<Attribute, Location>(rewriter.getStringAttr(fusion), loc);
  };
  for (const LocatedMiss &earlier : misses)
    reported.insert(keyOf(earlier.miss.fusion, earlier.location));

  root->walk([&](Operation *op) {
    if (op->getParentOfType<CustomOp>())
      return;
    Location loc = op->getLoc();
    // Of one fusion's patterns, that with the fewest objections is the nearest.
    std::map<StringRef, SmallVector<std::string>> nearest;
    auto finish = [&](const Pattern &pattern) {
      FusionScope::Attempt attempt =
          *std::exchange(scope.attempt, FusionScope::Attempt());
      if (attempt.reasons.empty())
        return;
      auto &best = nearest[pattern.getDebugLabels().empty()
                               ? attempt.fusion
                               : pattern.getDebugLabels().back()];
      if (best.empty() || attempt.reasons.size() < best.size())
        best = attempt.reasons;
    };
    scope.attempt = FusionScope::Attempt();
    (void)applicator.matchAndRewrite(
        op, rewriter,
        [&](const Pattern &) {
          scope.attempt->reasons.clear();
          return true;
        },
        finish,
        // An explaining PDL pattern "succeeds"; failing it tries the next one.
        [](const Pattern &pattern) {
          return success(!pattern.getDebugLabels().empty());
        });
    for (const auto &[fusion, reasons] : nearest)
      if (isa<UnknownLoc>(loc) || reported.insert(keyOf(fusion, loc)).second)
        misses.push_back({{fusion.str(), describeLocation(loc),
                           llvm::join(reasons, "; also, ")},
                          loc});
  });
  scope.attempt.reset();
}
