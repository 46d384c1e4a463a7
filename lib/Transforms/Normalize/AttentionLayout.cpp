//===- AttentionLayout.cpp - One layout for a whole attention block -------===//
//
// `einsum` and `vmap` leave views between attention's two products that no
// local rewrite can move: a group axis is merged with the queries, or lies
// before the batch. Here the path between the products is followed axis by
// axis, and built again as [..., queries, keys], with all views outside it.
//
// An *atom* is an axis, not of extent 1, of the tensor on the path that has
// most. Each axis of every tensor on the path is a product of atoms.
//
//===----------------------------------------------------------------------===//

#include "Matchers.h"
#include "Normalize.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "qfuse/Dialect/QFuse/IR/Decompositions.h"

#include <cmath>

using namespace mlir;
using namespace mlir::qfuse;

static constexpr size_t kLongestPath = 48;

using Atoms = SmallVector<int, 4>;
/// The atoms of each axis of a tensor, outermost first.
using Layout = SmallVector<Atoms, 6>;

/// Axes that are not on the path: the one that queries and keys are summed
/// over, the values' last, and a stand-in where there is only one query.
static constexpr int kDepth = -1, kWidth = -2, kOneQuery = -3;

namespace {

class AttentionPath {
public:
  /// `last` may multiply probabilities, as its operand `side`, with values.
  AttentionPath(MatMulOp last, unsigned side) : last(last), side(side) {}

  /// True if it does, and the block needs and allows another layout.
  bool match() { return trace() && !isNormal() && findAtoms() && findRoles(); }

  void rewrite(PatternRewriter &rewriter);

private:
  bool trace();
  bool isNormal() const;
  SelectOp findZeroing() const;
  bool canWiden() const;
  bool findAtoms();
  std::optional<Layout> regroup(const Layout &from, Value to) const;
  std::optional<Layout> getOperandLayout(Value operand, Layout layout,
                                         Value whole) const;
  std::optional<Layout> getFactorLayout(MatMulOp product, unsigned index,
                                        Layout result, Atoms summed) const;
  bool findRoles();

  Value lay(PatternRewriter &rewriter, Value tensor, const Layout &from,
            ArrayRef<int> to);
  Value rebuildOp(PatternRewriter &rewriter, Operation *op,
                  SmallVector<Value> operands);
  Value rebuildStep(PatternRewriter &rewriter, size_t step, Value input);

  MatMulOp first, last;
  unsigned side;
  /// The tensors from the first product's result to the last one's operand.
  SmallVector<Value> path;
  SmallVector<Layout> layouts;
  /// Where on the path the softmax's result is.
  size_t middle = 0;
  std::optional<LogSumExp> logSumExp;
  /// The select that zeroes the probabilities of masked scores, if any.
  SelectOp zeroing;
  /// Whether the whole block is built in f32, without the casts on the path.
  bool widens = false;

  SmallVector<Axis> atoms;
  Value query, key, value;
  Layout queryLayout, keyLayout, valueLayout, resultLayout;
  /// The atoms as the scores will have them; the last two are queries and keys.
  Atoms order;
};

} // namespace

static Atoms flatten(const Layout &layout) {
  Atoms all;
  for (const Atoms &axis : layout)
    all.append(axis);
  return all;
}

static bool isView(Value tensor) {
  return isa_and_present<ReshapeOp, TransposeOp>(tensor.getDefiningOp());
}

/// True if `tensor` comes from a product, or from an exponential or softmax.
static bool leadsToBlock(Value tensor, bool afterSoftmax) {
  if (getRank(tensor) == 0 || !getElementTypeOrSelf(tensor).isFloat())
    return false;
  return afterSoftmax ? findSoftmaxAbove(tensor) != nullptr
                      : followsProduct(tensor);
}

bool AttentionPath::trace() {
  Value tensor = last->getOperand(side), probabilities;
  for (; path.size() < kLongestPath;) {
    Operation *op = tensor.getDefiningOp();
    bool isScores = logSumExp && tensor == logSumExp->input;
    if (!op ||
        (isScores ? !isOnlyUsedBy(tensor, logSumExp->readers, "").isAccepted()
                  : !hasOneReader(tensor)))
      return false;
    path.push_back(tensor);
    if ((first = dyn_cast<MatMulOp>(op)))
      break;
    auto exp = dyn_cast<ExpOp>(op);
    if (!probabilities && exp && (logSumExp = LogSumExp::match(exp))) {
      probabilities = std::exchange(tensor, logSumExp->input);
    } else if (!probabilities && isa<SoftmaxOp>(op)) {
      probabilities = std::exchange(tensor, op->getOperand(0));
    } else if (isa<ReshapeOp, TransposeOp, CastOp>(op)) {
      tensor = op->getOperand(0);
    } else if (op->hasTrait<Pointwise>()) {
      auto main = llvm::find_if(op->getOperands(), [&](Value operand) {
        return leadsToBlock(operand, !probabilities);
      });
      if (main == op->operand_end() ||
          !ScopedExtents()->sameShape(*main, tensor))
        return false;
      tensor = *main;
    } else {
      return false;
    }
  }
  std::reverse(path.begin(), path.end());
  middle = llvm::find(path, probabilities) - path.begin();
  if (!first || !probabilities || !hasKernel(probabilities).isAccepted() ||
      (logSumExp && !getElementTypeOrSelf(probabilities).isF32()))
    return false;
  zeroing = findZeroing();
  widens = canWiden();
  return true;
}

/// True if a factor on a row may as well be applied after this step.
static bool isViewOrFloatCast(Value tensor) {
  return isView(tensor) || (tensor.getDefiningOp<CastOp>() &&
                            getElementTypeOrSelf(tensor).isFloat());
}

/// JAX's `softmax(where=)` selects by one mask before and after the softmax.
/// The second select changes only the rows that are all masked, or all NaN.
SelectOp AttentionPath::findZeroing() const {
  if (logSumExp || middle + 1 == path.size())
    return nullptr;
  auto before = path[middle - 1].getDefiningOp<SelectOp>();
  auto after = path[middle + 1].getDefiningOp<SelectOp>();
  if (!before || !after || before.getCondition() != after.getCondition() ||
      getRank(after.getCondition()) == 0 ||
      !isNumber(before.getOnFalse(), -HUGE_VAL) ||
      !isNumber(after.getOnFalse(), 0) ||
      !llvm::all_of(ArrayRef(path).drop_front(middle + 2), isViewOrFloatCast))
    return nullptr;
  return after;
}

/// JAX takes the softmax of 16-bit floats in f32, and narrows its result. A
/// fused op would round neither the scores nor the probabilities.
bool AttentionPath::canWiden() const {
  if (!getElementTypeOrSelf(path[middle]).isF32() ||
      !getElementTypeOrSelf(path.back()).isFloat(16))
    return false;
  int widenings = 0, narrowings = 0;
  for (size_t step : llvm::seq<size_t>(1, path.size())) {
    Operation *op = path[step].getDefiningOp();
    if (step == middle || isView(path[step]) || op == zeroing)
      continue;
    // A 16-bit sum with a mask rounds the scores away, so it stays.
    if (isa<CastOp>(op))
      ++(step < middle ? widenings : narrowings);
    else if (step > middle || (!getElementTypeOrSelf(path[step]).isF32() &&
                               !isa<DivOp, MulOp, NegOp, SelectOp, TanhOp>(op)))
      return false;
  }
  Type scores = getElementTypeOrSelf(path[0]);
  return narrowings == 1 && widenings == !scores.isF32() &&
         (scores.isF32() || scores == getElementTypeOrSelf(path.back()));
}

bool AttentionPath::isNormal() const {
  return side == 0 && !zeroing && !widens && llvm::none_of(path, isView);
}

/// Gives the atoms of `from`, in their order, to the axes of `to`.
std::optional<Layout> AttentionPath::regroup(const Layout &from,
                                             Value to) const {
  ScopedExtents extents;
  Atoms all = flatten(from);
  ArrayRef<int> left = all;
  Layout layout;
  for (const Extent &wanted : extents->getShape(to)) {
    Atoms &axis = layout.emplace_back();
    Extent product = 1;
    while (product != wanted && !left.empty()) {
      axis.push_back(left.consume_front());
      product = extents->multiply(product, extents->get(atoms[axis.back()]));
    }
    if (product != wanted)
      return std::nullopt;
  }
  return left.empty() ? std::optional(layout) : std::nullopt;
}

bool AttentionPath::findAtoms() {
  ScopedExtents extents;
  auto countAtoms = [&](Value tensor) {
    return getRank(tensor) - llvm::count(extents->getShape(tensor), 1);
  };
  size_t finest = llvm::max_element(path,
                                    [&](Value lhs, Value rhs) {
                                      return countAtoms(lhs) < countAtoms(rhs);
                                    }) -
                  path.begin();
  layouts.resize(path.size());
  for (int64_t axis : llvm::seq(getRank(path[finest]))) {
    layouts[finest].emplace_back();
    if (extents->get(Axis{path[finest], axis}) == 1)
      continue;
    layouts[finest].back().push_back(atoms.size());
    atoms.push_back({path[finest], axis});
  }

  auto spread = [&](size_t from, size_t to) {
    auto transpose = path[std::max(from, to)].getDefiningOp<TransposeOp>();
    if (transpose) {
      SmallVector<int64_t> permutation(transpose.getPermutation());
      layouts[to] = Layout(applyPermutation(
          ArrayRef(layouts[from]),
          from < to ? permutation : invertPermutationVector(permutation)));
      return true;
    }
    std::optional<Layout> layout = regroup(layouts[from], path[to]);
    layouts[to] = layout.value_or(Layout());
    return layout.has_value();
  };
  for (size_t step = finest; step > 0; --step)
    if (!spread(step, step - 1))
      return false;
  for (size_t step = finest + 1; step < path.size(); ++step)
    if (!spread(step - 1, step))
      return false;
  return true;
}

/// The layout of the leading axes of `operand`, which broadcast to those of
/// `whole`. `layout` is the latter's.
std::optional<Layout> AttentionPath::getOperandLayout(Value operand,
                                                      Layout layout,
                                                      Value whole) const {
  ScopedExtents extents;
  for (int64_t axis : llvm::seq<int64_t>(layout.size())) {
    if (extents->get(Axis{operand, axis}) == 1)
      layout[axis].clear();
    else if (!extents->same(Axis{operand, axis}, Axis{whole, axis}))
      return std::nullopt;
  }
  return layout;
}

/// The layout of operand `index` of `product`, from that of its result.
std::optional<Layout> AttentionPath::getFactorLayout(MatMulOp product,
                                                     unsigned index,
                                                     Layout result,
                                                     Atoms summed) const {
  Value factor = product->getOperand(index);
  Atoms columns = result.pop_back_val(), rows = result.pop_back_val();
  result.truncate(getRank(factor) - 2);
  std::optional<Layout> layout = getOperandLayout(factor, result, product);
  if (layout)
    layout->append({index == 0 ? rows : summed, index == 0 ? summed : columns});
  return layout;
}

bool AttentionPath::findRoles() {
  int64_t axis = logSumExp ? logSumExp->axis
                           : path[middle].getDefiningOp<SoftmaxOp>().getAxis();
  Atoms keys = layouts[middle][axis];
  resultLayout = layouts.back();
  Atoms &summed = resultLayout.end()[side == 0 ? -1 : -2];
  if (keys.size() != 1 || summed != keys ||
      getRank(path.back()) != getRank(last))
    return false;
  summed = {kWidth};
  ScopedExtents extents;
  for (int64_t batch : llvm::seq(getRank(last) - 2))
    if (!extents->same(Axis{last, batch}, Axis{path.back(), batch}))
      return false;

  unsigned keySide = llvm::is_contained(layouts[0].back(), keys[0]);
  std::optional<Layout> factors[] = {
      getFactorLayout(first, 1 - keySide, layouts[0], {kDepth}),
      getFactorLayout(first, keySide, layouts[0], {kDepth}),
      getFactorLayout(last, 1 - side, resultLayout, keys)};
  if (llvm::is_contained(factors, std::nullopt) ||
      llvm::is_contained(flatten(*factors[0]), keys[0]) ||
      !llvm::is_contained(flatten(*factors[1]), keys[0]))
    return false;
  query = first->getOperand(1 - keySide);
  key = first->getOperand(keySide);
  value = last->getOperand(1 - side);
  std::tie(queryLayout, keyLayout, valueLayout) =
      std::tie(*factors[0], *factors[1], *factors[2]);

  for (size_t step : llvm::seq<size_t>(1, path.size())) {
    Operation *op = path[step].getDefiningOp();
    if (step != middle && !isView(path[step]))
      for (Value operand : op->getOperands())
        if (getRank(operand) > 0 &&
            !getOperandLayout(operand, layouts[step], path[step]))
          return false;
  }

  // Any atom that keys and values lack can be the rows. The longest is best.
  auto getLength = [&](int atom) {
    return extents->get(atoms[atom]).getConstant().value_or(INT64_MAX);
  };
  int rows = kOneQuery;
  order = flatten(layouts[0]);
  for (int atom : order)
    if (!llvm::is_contained(flatten(keyLayout), atom) &&
        !llvm::is_contained(flatten(valueLayout), atom) &&
        (rows == kOneQuery || getLength(atom) >= getLength(rows)))
      rows = atom;
  llvm::erase_if(order,
                 [&](int atom) { return atom == rows || atom == keys[0]; });
  order.append({rows, keys[0]});
  return true;
}

/// Gives `tensor` one axis for each atom of `to`; of extent 1 if it lacks that.
Value AttentionPath::lay(PatternRewriter &rewriter, Value tensor,
                         const Layout &from, ArrayRef<int> to) {
  Location loc = tensor.getLoc();
  SmallVector<OpFoldResult> split;
  for (auto [axis, parts] : llvm::enumerate(from))
    for (int atom : parts)
      split.push_back(parts.size() == 1
                          ? tensor::getMixedSize(rewriter, loc, tensor, axis)
                          : tensor::getMixedSize(rewriter, loc,
                                                 atoms[atom].tensor,
                                                 atoms[atom].index));
  Atoms own = flatten(from);
  SmallVector<int64_t> permutation;
  SmallVector<OpFoldResult> shape;
  for (int atom : to) {
    size_t axis = llvm::find(own, atom) - own.begin();
    shape.push_back(axis < own.size() ? split[axis] : rewriter.getIndexAttr(1));
    if (axis < own.size())
      permutation.push_back(axis);
  }
  tensor = rewriter.createOrFold<ReshapeOp>(loc, tensor, split);
  tensor = rewriter.createOrFold<TransposeOp>(loc, tensor, permutation);
  return rewriter.createOrFold<ReshapeOp>(loc, tensor, shape);
}

/// Builds `op` in f32 if the block is, and else in its own type.
Value AttentionPath::rebuildOp(PatternRewriter &rewriter, Operation *op,
                               SmallVector<Value> operands) {
  if (!widens)
    return rebuild(rewriter, op, operands);
  Type wide = rewriter.getF32Type();
  if (!getElementTypeOrSelf(op->getResult(0)).isF32())
    for (Value &operand : operands)
      if (getElementTypeOrSelf(operand).isFloat())
        operand = createCast(rewriter, op->getLoc(), operand, wide);
  return rebuild(rewriter, op, operands, [&](Operation *copy) {
    Value result = copy->getResult(0);
    result.setType(getTensorType(result).clone(wide));
  });
}

/// Builds the elementwise op of `path[step]` on `input`, in the new layout.
Value AttentionPath::rebuildStep(PatternRewriter &rewriter, size_t step,
                                 Value input) {
  Operation *op = path[step].getDefiningOp();
  if (isView(path[step]) || op == zeroing || (widens && isa<CastOp>(op)))
    return input;
  SmallVector<Value> operands = op->getOperands();
  for (Value &operand : operands) {
    if (operand == path[step - 1])
      operand = input;
    else if (getRank(operand) > 0)
      operand =
          lay(rewriter, operand,
              *getOperandLayout(operand, layouts[step], path[step]), order);
  }
  return rebuildOp(rewriter, op, operands);
}

void AttentionPath::rewrite(PatternRewriter &rewriter) {
  rewriter.setInsertionPoint(last);
  int rows = order.end()[-2], keys = order.back();
  auto batchAnd = [&](int row, int column) {
    Atoms axes(ArrayRef(order).drop_back(2));
    axes.append({row, column});
    return axes;
  };
  Value queries = lay(rewriter, query, queryLayout, batchAnd(rows, kDepth));
  Value tensor = rebuildOp(
      rewriter, first,
      {queries, lay(rewriter, key, keyLayout, batchAnd(kDepth, keys))});
  for (size_t step : llvm::seq<size_t>(1, middle))
    tensor = rebuildStep(rewriter, step, tensor);

  Location loc = last.getLoc();
  int64_t keyAxis = order.size() - 1;
  Value totals;
  if (zeroing) {
    // A row that is all masked takes the mean of the values, times 0.
    Value mask = zeroing.getCondition();
    mask = lay(rewriter, mask,
               *getOperandLayout(mask, layouts[middle], path[middle]), order);
    totals = ReduceOp::create(rewriter, loc, ReduceKind::Max, mask,
                              ArrayRef(keyAxis));
    tensor = SelectOp::create(
        rewriter, loc, totals, tensor,
        createScalar(rewriter, loc, getElementTypeOrSelf(tensor), 0));
  }
  Location softmax = path[middle].getLoc();
  tensor = logSumExp
               ? buildSoftmaxByLogSumExp(rewriter, softmax, tensor, keyAxis)
               : SoftmaxOp::create(rewriter, softmax, tensor, keyAxis);
  for (size_t step : llvm::seq(middle + 1, path.size()))
    tensor = rebuildStep(rewriter, step, tensor);
  Value values = lay(rewriter, value, valueLayout, batchAnd(keys, kWidth));
  values = createCast(rewriter, loc, values, getElementTypeOrSelf(tensor));
  tensor = MatMulOp::create(rewriter, loc, tensor, values);
  if (totals)
    tensor = MulOp::create(
        rewriter, loc, tensor,
        createCast(rewriter, loc, totals, getElementTypeOrSelf(tensor)));
  tensor = createCast(rewriter, loc, tensor, getElementTypeOrSelf(last));
  Layout layout;
  for (int atom : batchAnd(rows, kWidth))
    layout.push_back(atom == kOneQuery ? Atoms() : Atoms{atom});
  tensor = lay(rewriter, tensor, layout, flatten(resultLayout));

  SmallVector<OpFoldResult> shape =
      tensor::getMixedSizes(rewriter, loc, path.back());
  int64_t fromEnd = side == 0 ? 1 : 2;
  shape.end()[-fromEnd] =
      tensor::getMixedSize(rewriter, loc, value, getRank(value) - fromEnd);
  (void)replaceWith(rewriter, last,
                    ReshapeOp::create(rewriter, loc, tensor, shape));
}

bool qfuse::layOutAttention(Operation *root) {
  PatternRewriter rewriter(root->getContext());
  rewriter.setListener(&FusionScope::getCurrent()->extents);
  bool changed = false;
  root->walk([&](MatMulOp product) {
    for (unsigned side : {0, 1}) {
      if (AttentionPath path(product, side); path.match()) {
        path.rewrite(rewriter);
        changed = true;
        return;
      }
    }
  });
  return changed;
}
