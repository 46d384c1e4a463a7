//===- UserRewriter.cpp - Rewrites that are not trusted -------------------===//
//
// PDL's interpreter and the greedy driver assume that a rewrite is right, and
// crash if it is not. Here each step is checked before the next relies on it,
// and nothing is erased until the whole rewrite has proved valid.
//
//===----------------------------------------------------------------------===//

#include "UserKernels.h"
#include "UserPatterns.h"

#include "Support/Convergence.h"
#include "Support/Diagnostics.h"
#include "Transforms/Normalize/Normalize.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Rewrite/PatternApplicator.h"
#include "qfuse/Dialect/QFuse/IR/Custom/CustomOps.h"

#include <deque>

using namespace mlir;
using namespace mlir::qfuse;

static constexpr StringLiteral kBegin = "qfuse.begin";
static constexpr StringLiteral kExpectValues = "qfuse.expect_values";
static constexpr StringLiteral kExpectInferable = "qfuse.expect_inferable";
static constexpr StringLiteral kExpectBuilt = "qfuse.expect_built";

namespace {

class CheckedRewriter : public PatternRewriter, public RewriterBase::Listener {
public:
  explicit CheckedRewriter(MLIRContext *context) : PatternRewriter(context) {
    setListener(this);
  }

  /// Applies `patterns` throughout `module`, and says whether any applied.
  FailureOr<bool> sweep(ModuleOp module,
                        const FrozenRewritePatternSet &patterns);

  /// Ends the current rewrite, which `problem` says has gone wrong.
  LogicalResult fail(const Twine &problem) {
    if (!fault)
      fault = problem.str();
    return failure();
  }

  LogicalResult check(Operation *op) {
    if (std::optional<std::string> found = findFault(op))
      return fail("makes invalid IR: " + *found);
    return success();
  }

  using PatternRewriter::replaceOp;
  void replaceOp(Operation *op, ValueRange values) override {
    if (values.size() != op->getNumResults()) {
      (void)fail("replaces " + Twine(op->getNumResults()) + " results by " +
                 Twine(values.size()) + " values");
      return;
    }
    replaceAllUsesWith(op->getResults(), values);
    eraseOp(op);
  }
  /// The rest of the rewrite may still name the op.
  void eraseOp(Operation *op) override { doomed.insert(op); }
  bool canRecoverFromRewriteFailure() const override { return true; }

  StringRef patternName;
  Operation *built = nullptr;

private:
  void notifyOperationInserted(Operation *op, InsertPoint) override {
    changed.insert(built = op);
  }
  void notifyOperationModified(Operation *op) override { changed.insert(op); }
  void notifyOperationErased(Operation *op) override {
    pending.erase(op);
    FusionScope::getCurrent()->extents.notifyOperationErased(op);
  }

  LogicalResult finishRewrite();
  void enqueue(Operation *op) {
    if (pending.insert(op).second)
      queue.push_back(op);
  }

  std::optional<std::string> fault;
  SetVector<Operation *> changed, doomed;
  /// The queue may also hold ops that are gone.
  std::deque<Operation *> queue;
  DenseSet<Operation *> pending;
};

} // namespace

LogicalResult CheckedRewriter::finishRewrite() {
  for (Operation *op : doomed) {
    StringRef name = op->getName().getStringRef();
    if (op->getNumResults() == 0 &&
        (op->getNumRegions() || op->mightHaveTrait<OpTrait::IsTerminator>()))
      return fail("erases a '" + name + "'");
    for (Operation *user : op->getUsers())
      if (!doomed.contains(user))
        return fail("erases a '" + name + "' that is still used");
  }
  DominanceInfo dominance;
  for (Operation *op : changed) {
    if (doomed.contains(op))
      continue;
    for (Value operand : op->getOperands())
      if (!dominance.properlyDominates(operand, op))
        return fail("uses a value before it is defined");
    if (failed(check(op)))
      return failure();
    enqueue(op);
  }
  changed.clear();

  // What only these read is dead now, and must not count as a user.
  SetVector<Operation *> dead = std::exchange(doomed, {});
  for (size_t i = 0; i < dead.size(); ++i) {
    SmallVector<Value> operands = dead[i]->getOperands();
    dead[i]->dropAllReferences();
    for (Value operand : operands)
      if (Operation *source = operand.getDefiningOp();
          source && isOpTriviallyDead(source))
        dead.insert(source);
  }
  // An op inside another goes with that.
  SmallVector<Operation *> outermost =
      llvm::filter_to_vector(dead, [&](Operation *op) {
        while ((op = op->getParentOp()))
          if (dead.contains(op))
            return false;
        return true;
      });
  for (Operation *op : outermost) {
    op->walk([&](Operation *inner) { notifyOperationErased(inner); });
    op->erase();
  }
  return success();
}

FailureOr<bool>
CheckedRewriter::sweep(ModuleOp module,
                       const FrozenRewritePatternSet &patterns) {
  PatternApplicator applicator(patterns);
  applicator.applyDefaultCostModel();
  module.getBody()->walk<WalkOrder::PreOrder>(
      [&](Operation *op) { enqueue(op); });
  int64_t applied = 0, most = getMostRewrites(module);
  for (; !queue.empty(); queue.pop_front()) {
    Operation *op = queue.front();
    // A user's op holds the very ops that its pattern matches.
    if (!pending.erase(op) || op->getParentOfType<CustomOp>())
      continue;
    Location loc = op->getLoc();
    auto refuse = [&](const Pattern &) {
      (void)fail("gives a function of Guards.pdll a value that it cannot take");
    };
    bool matched = succeeded(applicator.matchAndRewrite(
        op, *this, [&](const Pattern &) { return !fault; }, refuse));
    if (fault || failed(finishRewrite()))
      return emitError(loc) << "the pattern '" << patternName << "' " << *fault;
    if (matched && ++applied > most)
      return emitError(loc) << "the given patterns rewrite without end";
  }
  return applied > 0;
}

LogicalResult
qfuse::applyUserPatterns(ModuleOp module,
                         const FrozenRewritePatternSet &patterns,
                         const FrozenRewritePatternSet &normalization) {
  for (int round = 0; round < kMostRounds; ++round) {
    FailureOr<bool> applied =
        CheckedRewriter(module.getContext()).sweep(module, patterns);
    if (failed(applied) || !*applied)
      return applied;
    if (failed(verify(module)))
      return emitError(module.getLoc()) << "the given patterns made invalid IR";
    if (failed(checkConvergence(rewriteToFixedPoint(module, normalization),
                                module, "normalization")))
      return failure();
  }
  return emitError(module.getLoc()) << "the given patterns rewrite without end";
}

//===----------------------------------------------------------------------===//
// The checks within a rewrite
//===----------------------------------------------------------------------===//

void qfuse::failUserRewrite(PatternRewriter &rewriter, const Twine &problem) {
  (void)static_cast<CheckedRewriter &>(rewriter).fail(problem);
}

static LogicalResult begin(CheckedRewriter &rewriter,
                           ArrayRef<PDLValue> values) {
  rewriter.patternName = cast<StringAttr>(values[0].cast<Attribute>());
  countApplication(rewriter.patternName);
  return success();
}

static LogicalResult expectValues(CheckedRewriter &rewriter,
                                  ArrayRef<PDLValue> values) {
  rewriter.built = nullptr;
  if (llvm::any_of(values, [](PDLValue value) { return !value; }))
    return rewriter.fail("names a result that its op does not have");
  return success();
}

/// qfuse's ops infer their type only from operands that their verifier would
/// accept. `values` are the op's name, its attributes' names, those attributes
/// and its operands.
static LogicalResult expectInferable(CheckedRewriter &rewriter,
                                     ArrayRef<PDLValue> values) {
  OperationState state(
      rewriter.getUnknownLoc(),
      cast<StringAttr>(values.consume_front().cast<Attribute>()));
  for (Attribute name :
       cast<ArrayAttr>(values.consume_front().cast<Attribute>()))
    state.addAttribute(cast<StringAttr>(name),
                       values.consume_front().cast<Attribute>());
  for (PDLValue value : values)
    state.addOperands(value.isa<Value>() ? ValueRange(value.cast<Value>())
                                         : value.cast<ValueRange>());

  // The verifier needs a result, so try those that the op may have.
  SetVector<Type> elements;
  int64_t rank = 0;
  for (Value operand : state.operands) {
    if (auto type = dyn_cast<RankedTensorType>(operand.getType())) {
      elements.insert(type.getElementType());
      rank = std::max(rank, type.getRank());
    }
  }
  elements.insert_range(ArrayRef<Type>{
      rewriter.getF32Type(), rewriter.getI32Type(), rewriter.getI1Type()});
  state.addTypes(elements[0]);
  OwningOpRef<Operation *> trial = Operation::create(state);
  std::optional<std::string> first;
  for (int64_t axes : {rank, int64_t{1}}) {
    for (Type element : elements) {
      trial.get()->getResult(0).setType(RankedTensorType::get(
          SmallVector<int64_t>(axes, ShapedType::kDynamic), element));
      std::optional<std::string> fault =
          findFault(trial.get(), /*withRegions=*/false);
      if (!fault)
        return success();
      first = first.value_or(*fault);
    }
  }
  return rewriter.fail("makes invalid IR: " + *first);
}

static LogicalResult expectBuilt(CheckedRewriter &rewriter,
                                 ArrayRef<PDLValue>) {
  if (!rewriter.built)
    return rewriter.fail(
        "builds an op whose type does not follow from its operands");
  OperationName name = rewriter.built->getName();
  if (!name.isRegistered() && name.getDialect())
    return rewriter.fail("builds '" + name.getStringRef() +
                         "', which is not an op");
  return rewriter.check(rewriter.built);
}

void qfuse::bindRewriteChecks(RewritePatternSet &patterns) {
  auto bind = [&](StringRef name, auto *function) {
    patterns.getPDLPatterns().registerRewriteFunction(
        name, PDLRewriteFunction([function](PatternRewriter &rewriter,
                                            PDLResultList &,
                                            ArrayRef<PDLValue> values) {
          return function(static_cast<CheckedRewriter &>(rewriter), values);
        }));
  };
  bind(kBegin, begin);
  bind(kExpectValues, expectValues);
  bind(kExpectInferable, expectInferable);
  bind(kExpectBuilt, expectBuilt);
}

void qfuse::addRewriteChecks(pdl::PatternOp pattern, StringAttr name) {
  Block &body = pattern.getRewriter().getBodyRegion().front();
  auto steps = llvm::to_vector(llvm::make_pointer_range(body));
  auto b = ImplicitLocOpBuilder::atBlockBegin(pattern.getLoc(), &body);
  auto constant = [&](Attribute value) -> Value {
    return pdl::AttributeOp::create(b, value);
  };
  auto call = [&](StringRef function, ValueRange arguments) {
    pdl::ApplyNativeRewriteOp::create(b, TypeRange(), function, arguments);
  };
  call(kBegin, constant(name));
  for (Operation *step : steps) {
    if (!isa<pdl::OperationOp, pdl::RangeOp, pdl::ReplaceOp>(step))
      continue;
    b.setInsertionPoint(step);
    call(kExpectValues,
         llvm::filter_to_vector(step->getOperands(), [](Value operand) {
           return isa<pdl::ValueType>(
               pdl::getRangeElementTypeOrSelf(operand.getType()));
         }));
    auto op = dyn_cast<pdl::OperationOp>(step);
    if (!op)
      continue;
    if (op.getOpName()->starts_with("qfuse.") && op.hasTypeInference()) {
      SmallVector<Value> arguments = {constant(op.getOpNameAttr()),
                                      constant(op.getAttributeValueNames())};
      llvm::append_range(arguments, op.getAttributeValues());
      llvm::append_range(arguments, op.getOperandValues());
      call(kExpectInferable, arguments);
    }
    b.setInsertionPointAfter(step);
    call(kExpectBuilt, {});
  }
}
