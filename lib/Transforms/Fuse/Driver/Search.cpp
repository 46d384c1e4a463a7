//===- Search.cpp - Misses that no pattern came near ----------------------===//
//
// Three searches follow a value forward from where a fusion would start. Each
// keeps one small trail for a value, and so visits each op once.
//
//===----------------------------------------------------------------------===//

#include "Search.h"

#include "Work.h"

#include "Transforms/Normalize/Matchers.h"
#include "Transforms/Normalize/Normalize.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::qfuse;

/// No fusion spans more ops than this in a row.
static constexpr int kLongestTrail = 32;

/// Calls `visit` on the places of the ops that were fused into one at `loc`.
static void forEachPlace(Location loc, function_ref<void(Location)> visit) {
  if (auto fused = dyn_cast<FusedLoc>(loc))
    llvm::for_each(fused.getLocations(), visit);
  else
    visit(loc);
}

static bool isView(Operation *op) {
  return isa<ReshapeOp, TransposeOp, BroadcastOp, tensor::CastOp>(op);
}

static int64_t countLongAxes(Value tensor) {
  auto type = dyn_cast<RankedTensorType>(tensor.getType());
  return type ? type.getRank() - llvm::count(type.getShape(), 1) : 0;
}

namespace {

/// How a value came from the start of a possible fusion.
template <typename Stage>
struct Trail {
  /// Notes `op` as the first that was not understood, unless there is one.
  void blame(Operation *op, StringRef reason) {
    if (culprit)
      return;
    culprit = op;
    bool isForeign = !isa_and_present<QFuseDialect>(op->getDialect());
    why = isForeign && isa<linalg::LinalgOp>(op)
              ? "was not raised to primitives"
          : isForeign ? "is not a primitive"
                      : reason;
  }

  Stage stage;
  Operation *start;
  Operation *culprit = nullptr;
  StringRef why = {};
  int length = 0;
  /// Whether a pattern has reported a miss on the way.
  bool isExplained = false;
};

template <typename Stage>
class Search {
public:
  /// `sight` says what was found, in words that a start's name follows.
  Search(StringRef fusion, StringRef sight, std::vector<LocatedMiss> &misses)
      : fusion(fusion), sight(sight), misses(misses) {
    for (const LocatedMiss &earlier : misses)
      if (earlier.miss.fusion == fusion)
        forEachPlace(earlier.location,
                     [&](Location place) { explained.insert(place); });
  }

protected:
  /// The trail of `operand`, one step further on at `op`.
  std::optional<Trail<Stage>> follow(Value operand, Operation *op) {
    auto found = trails.find(operand);
    if (found == trails.end() || found->second.length >= kLongestTrail)
      return std::nullopt;
    Trail<Stage> trail = found->second;
    ++trail.length;
    forEachPlace(op->getLoc(), [&](Location place) {
      trail.isExplained |= explained.contains(place);
    });
    return trail;
  }

  /// Of the trails of the operands of `op`, the one that has got furthest.
  std::optional<Trail<Stage>> follow(Operation *op) {
    std::optional<Trail<Stage>> best;
    for (Value operand : op->getOperands())
      if (auto trail = follow(operand, op);
          trail && (!best || trail->stage > best->stage))
        best = trail;
    return best;
  }

  /// Extents and masks carry no data of the fusion.
  void leave(Operation *op, const Trail<Stage> &trail) {
    for (Value result : op->getResults())
      if (isa<TensorType>(result.getType()) &&
          !getElementTypeOrSelf(result).isInteger(1))
        trails.insert_or_assign(result, trail);
  }

  void report(Operation *end, const Trail<Stage> &trail) {
    if (!reported.insert(trail.start).second || trail.isExplained)
      return;
    // A model's own names do not tell what an op became.
    std::string reason =
        llvm::formatv("{0} {1} did not fuse: {2} ({3}) {4}", sight,
                      describeLocation(trail.start->getLoc()),
                      describeLocation(trail.culprit->getLoc()),
                      getName(trail.culprit), trail.why);
    misses.push_back({{fusion.str(), describeLocation(end->getLoc()), reason},
                      end->getLoc()});
  }

  DenseMap<Value, Trail<Stage>> trails;

private:
  static StringRef getName(Operation *op) {
    if (auto map = dyn_cast<MapOp>(op))
      if (Operation *last = map.getBody()->back().getPrevNode())
        op = last;
    return op->getName().getStringRef();
  }

  StringRef fusion, sight;
  std::vector<LocatedMiss> &misses;
  DenseSet<Location> explained;
  DenseSet<Operation *> reported;
};

//===----------------------------------------------------------------------===//
// Two products with an exponential between them
//===----------------------------------------------------------------------===//

enum class Block { Statistic, Scores, Weights };

struct AttentionSearch : Search<Block> {
  explicit AttentionSearch(std::vector<LocatedMiss> &misses)
      : Search("attention",
               "two products with an exponential between them, from", misses) {}

  void visit(Operation *op, const Work &work) {
    std::optional<Trail<Block>> trail = follow(op);
    if (work.isProduct) {
      if (trail && work.exponentiates)
        trail->stage = Block::Weights;
      if (trail && trail->stage == Block::Weights) {
        trail->blame(op, "does not sum the probabilities over their keys");
        report(op, *trail);
      }
      return start(op);
    }
    if (!trail || work.isLayer || isActivation(op, work, trail->stage))
      return;
    check(op, work, *trail);
    if (work.exponentiates)
      trail->stage = Block::Weights;
    // A logarithm leads back from exponentials to scores, as in logsumexp.
    if (work.takesLogarithm && !work.exponentiates)
      trail->stage = Block::Statistic;
    else if (work.reduces && trail->stage == Block::Scores)
      trail->stage = Block::Statistic;
    leave(op, *trail);
  }

private:
  /// A product with constant weights is a dense layer, such as a router.
  void start(Operation *op) {
    bool isSum = isa<ReduceOp>(op);
    OperandRange factors =
        (isSum ? op->getOperand(0).getDefiningOp() : op)->getOperands();
    if (factors.size() < 2 || llvm::any_of(factors.take_front(2), isConstant))
      return;
    Trail<Block> trail{Block::Scores, op};
    if (isSum)
      trail.blame(op, "sums elementwise products; write a matmul");
    if (!isa_and_present<QFuseDialect>(op->getDialect()) ||
        op->hasAttr("activation"))
      trail.blame(op, "applies an activation to the scores");
    leave(op, trail);
  }

  /// ELU joins an exponential with its argument, and a sigmoid inverts one.
  bool isActivation(Operation *op, const Work &work, Block stage) {
    if (stage != Block::Weights)
      return false;
    auto isScores = [&](Value operand) {
      auto found = trails.find(operand);
      return found != trails.end() && found->second.stage == Block::Scores;
    };
    return llvm::any_of(op->getOperands(), isScores) ||
           (isa<DivOp>(op) && isUniform(op->getOperand(0)) &&
            !op->getOperand(1).getDefiningOp<ReduceOp>());
  }

  static void check(Operation *op, const Work &work, Trail<Block> &trail) {
    if (isa<SoftmaxOp, MaskedSoftmaxOp>(op) || isView(op))
      return;
    if (trail.stage == Block::Weights)
      return trail.blame(op, "changes the probabilities before they weigh the "
                             "values");
    auto exp = dyn_cast<ExpOp>(op);
    if (exp && LogSumExp::match(exp))
      trail.blame(
          op,
          "is a softmax through logsumexp, which fuses only in f32, over the "
          "keys, and directly before the product with the values");
    else if (work.exponentiates)
      trail.blame(op, "is not part of a softmax that subtracts each row's "
                      "maximum and divides by its sum");
    else if (!isa<AddOp, SubOp, MulOp, DivOp, NegOp, SelectOp, TanhOp>(op))
      trail.blame(op, "is not a scale, a mask or a soft cap");
  }
};

//===----------------------------------------------------------------------===//
// A division by the root of a sum of squares
//===----------------------------------------------------------------------===//

enum class Norm { Squares, Variance, WithEpsilon, Deviation, Inverse };

struct NormSearch : Search<Norm> {
  explicit NormSearch(std::vector<LocatedMiss> &misses)
      : Search("layer_norm", "a norm's arithmetic, from the squares at",
               misses) {}

  void visit(Operation *op, const Work &work) {
    std::optional<Trail<Norm>> trail = follow(op);
    if (work.squares && (!trail || trail->stage == Norm::Squares))
      trail = Trail<Norm>{Norm::Squares, op};
    if (!trail || work.isLayer || work.isProduct)
      return;
    Norm before = trail->stage;
    if (before == Norm::Squares && work.reduces)
      trail->stage = Norm::Variance;
    if (trail->stage > Norm::Squares && trail->stage < Norm::Deviation &&
        work.takesRoot)
      trail->stage = Norm::Deviation;
    if (trail->stage == Norm::Deviation && work.divides)
      trail->stage = Norm::Inverse;
    if (before == Norm::Variance && isa<AddOp>(op) &&
        isUniform(op->getOperand(1)))
      trail->stage = Norm::WithEpsilon;

    if (before == Norm::Squares || isView(op) || !spreads(op, before)) {
      check(op, *trail, before);
      leave(op, *trail);
    } else if (trail->stage == Norm::Inverse) {
      trail->blame(op, "does not apply the deviation to the tensor that it "
                       "was taken of");
      report(op, *trail);
    }
  }

private:
  /// True if `op` applies the statistic that is at `stage` to a larger tensor.
  bool spreads(Operation *op, Norm stage) {
    return op->getNumResults() > 0 &&
           !isa_and_present<tensor::TensorDialect>(op->getDialect()) &&
           llvm::any_of(op->getOperands(), [&](Value operand) {
             auto broadcast = operand.getDefiningOp<BroadcastOp>();
             auto found = trails.find(operand);
             return found != trails.end() && found->second.stage == stage &&
                    countLongAxes(broadcast ? broadcast.getInput() : operand) <
                        countLongAxes(op->getResult(0));
           });
  }

  static void check(Operation *op, Trail<Norm> &trail, Norm before) {
    if (before != Norm::Squares && isView(op))
      return;
    auto reduce = dyn_cast<ReduceOp>(op);
    auto clamp = dyn_cast<ClampOp>(op);
    switch (before) {
    case Norm::Squares:
      if (reduce ? reduce.getKind() != ReduceKind::Mean
                 : op != trail.start || !isa<MulOp>(op))
        trail.blame(op, "is not the mean of the squares");
      break;
    case Norm::Variance:
      if (trail.stage != Norm::WithEpsilon && !isa<SubOp>(op) &&
          !(clamp && clamp.isRelu()))
        trail.blame(op, "is not the addition of a constant epsilon");
      break;
    case Norm::WithEpsilon:
      if (!isa<SqrtOp, PowOp>(op))
        trail.blame(op, "is not the variance's square root");
      break;
    case Norm::Deviation:
    case Norm::Inverse:
      if (!isa<DivOp>(op) || !isNumber(op->getOperand(0), 1))
        trail.blame(op, "changes the deviation after its root is taken");
      break;
    }
  }
};

//===----------------------------------------------------------------------===//
// A rounding to 8 bits beside a transpose
//===----------------------------------------------------------------------===//

enum class Bytes { Transposed, Rounded, Both };

struct QuantizeSearch : Search<Bytes> {
  explicit QuantizeSearch(std::vector<LocatedMiss> &misses)
      : Search("quantize_transpose",
               "a rounding to 8 bits beside a transpose, from", misses) {}

  void visit(Operation *op, const Work &work) {
    if (op->getNumOperands() == 0 || op->getNumResults() != 1 || work.isLayer ||
        (!work.isElementwise && !work.transposes))
      return;
    std::optional<Trail<Bytes>> trail = follow(op);
    Type type = getElementTypeOrSelf(op->getResult(0));
    if (!trail && work.rounds)
      trail = Trail<Bytes>{Bytes::Rounded, op};
    if (!trail && work.transposes && type.isFloat() &&
        !isConstant(op->getOperand(0)))
      trail = Trail<Bytes>{Bytes::Transposed, op};
    if (!trail)
      return;
    if (trail->stage == Bytes::Rounded ? work.transposes : work.rounds)
      trail->stage = Bytes::Both;

    // What is computed before the rounding costs the fusion little, and would
    // be blamed for every transpose in a quantized model.
    if (isa<QuantizeOp>(op) && trail->stage == Bytes::Both)
      return;
    if (work.rounds && !isa<QuantizeOp>(op) &&
        !getMapped<math::RoundEvenOp>(op->getResult(0)))
      trail->blame(op, "does not round halves to even, as a quantize does");
    else if (!work.rounds && !isa<TransposeOp>(op) &&
             (getElementTypeOrSelf(op->getOperand(0)).isInteger() ||
              !isa<AddOp, CastOp, ClampOp, DivOp, MulOp>(op)))
      trail->blame(op, "is not part of a quantize");

    if (trail->stage == Bytes::Both && type.isInteger(8)) {
      trail->blame(op, "ends steps that are not a quantize and then a "
                       "transpose; the zero point and the bounds must be whole "
                       "constants in the integers' range");
      report(op, *trail);
    } else if (hasOneReader(op->getResult(0))) {
      leave(op, *trail);
    }
  }
};

} // namespace

template <typename SearchType>
static void run(Operation *root, std::vector<LocatedMiss> &misses) {
  SearchType search(misses);
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>))
      search.visit(op, Work(op));
    return isa<FusedOpInterface>(op) ? WalkResult::skip()
                                     : WalkResult::advance();
  });
}

void qfuse::searchForMisses(Operation *root, ArrayRef<std::string> disabled,
                            std::vector<LocatedMiss> &misses) {
  if (!llvm::is_contained(disabled, "attention"))
    run<AttentionSearch>(root, misses);
  if (!llvm::is_contained(disabled, "layer_norm"))
    run<NormSearch>(root, misses);
  if (!llvm::is_contained(disabled, "quantize_transpose"))
    run<QuantizeSearch>(root, misses);
}
