//===- Reductions.cpp - Lowers reductions, products and windows -----------===//

#include "Emitter.h"
#include "Scalars.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::qfuse::to_linalg {

static Value getIdentity(Emitter &b, ReduceKind kind, Type type) {
  if (kind == ReduceKind::Max || kind == ReduceKind::Min)
    return extreme(b, type, kind == ReduceKind::Min);
  return number(b, type, kind == ReduceKind::Product);
}

static Value combine(Emitter &b, ReduceKind kind, Value total, Value x,
                     Type type) {
  if (kind == ReduceKind::Max)
    return maximum(b, total, x, type);
  if (kind == ReduceKind::Min)
    return minimum(b, total, x, type);
  if (kind == ReduceKind::Product)
    return multiply(b, total, x);
  // A sum may be taken in any order, which lets its loop vectorize.
  if (isa<FloatType>(type))
    return arith::AddFOp::create(b, total, x, arith::FastMathFlags::reassoc);
  return add(b, total, x);
}

/// Divides the sums in `total` by an index.
static Value average(Emitter &b, Value total, Type sumType, Value count) {
  count = b.createOrFold<arith::IndexCastOp>(b.getI64Type(), count);
  count = convert(b, count, b.getI64Type(), sumType);
  return convert(b, divide(b, total, count, sumType), sumType,
                 b.getResultElementType());
}

Value lower(Emitter &b, ReduceOp op) {
  Value input = op.getInput();
  ReduceKind kind = op.getKind();
  Type type = b.getResultElementType(), wide = getComputeType(type);
  if (kind == ReduceKind::Mean && isa<IntegerType>(type))
    wide = isUnsigned(type) ? b.getIntegerType(64, false) : b.getI64Type();

  SmallVector<OpFoldResult> keptExtents;
  Access total;
  SmallVector<ReassociationIndices> groups(1);
  for (int64_t axis : llvm::seq(getRank(input))) {
    if (!llvm::is_contained(op.getAxes(), axis)) {
      if (!keptExtents.empty())
        groups.emplace_back();
      keptExtents.push_back(b.getResultExtents()[axis]);
      total.subscripts.push_back(b.getAffineDimExpr(axis));
    }
    groups.back().push_back(axis);
  }
  total.tensor = b.fill(keptExtents, wide, getIdentity(b, kind, wide));
  Value result = b.generic(b.whole(input), total, [&](ValueRange x) {
    return combine(b, kind, x[1], convert(b, x[0], type, wide), wide);
  });

  if (!op.getAxes().empty()) {
    ArrayRef<OpFoldResult> extents = b.getResultExtents();
    if (keptExtents.empty())
      groups.clear();
    result = tensor::ExpandShapeOp::create(
        b, RankedTensorType::get(decomposeMixedValues(extents).first, wide),
        result, groups, extents);
  }
  if (kind != ReduceKind::Mean)
    return b.narrow(result);
  Value count = b.asValue(1);
  for (int64_t axis : op.getAxes())
    count = multiply(b, count, b.asValue(b.getExtent(input, axis)));
  return b.pointwise(b.whole(result), [&](ValueRange x) {
    return average(b, x[0], wide, count);
  });
}

/// Sums products into a tensor of zeros.
static Value contract(Emitter &b, const Access &lhs, const Access &rhs,
                      ArrayRef<OpFoldResult> extents,
                      SmallVector<AffineExpr> subscripts) {
  Type wide = getComputeType(b.getResultElementType());
  Access total{b.fill(extents, wide, number(b, wide, 0)),
               std::move(subscripts)};
  return b.generic({lhs, rhs}, total, [&](ValueRange x) {
    Value first = widen(b, x[0]);
    return add(b, x[2], multiply(b, first, widen(b, x[1])));
  });
}

Value lower(Emitter &b, MatMulOp op) {
  int64_t batch = getRank(op.getLhs()) - 2, rhsBatch = getRank(op.getRhs()) - 2;
  if (!b.areProvenEqual({op.getLhs(), batch + 1}, {op.getRhs(), rhsBatch})) {
    OpFoldResult depth = b.getExtent(op.getLhs(), batch + 1);
    b.requireEqual(depth, b.getExtent(op.getRhs(), rhsBatch),
                   "the left operand's columns and the right operand's rows "
                   "differ in number");
  }
  // The columns run innermost: they are contiguous, and independent.
  AffineExpr row = b.getAffineDimExpr(batch);
  AffineExpr depth = b.getAffineDimExpr(batch + 1);
  AffineExpr column = b.getAffineDimExpr(batch + 2);
  Access lhs = b.broadcast(op.getLhs(), 0, batch);
  Access rhs = b.broadcast(op.getRhs(), 0, rhsBatch);
  SmallVector<AffineExpr> subscripts = b.getLoops(batch);
  lhs.subscripts.append({row, depth});
  rhs.subscripts.append({depth, column});
  subscripts.append({row, column});
  return b.narrow(contract(b, lhs, rhs, b.getResultExtents(), subscripts));
}

/// Pads a channels-last input and reads it through a window, all but its
/// channels. The loops are the batch, the positions, then the window's axes.
template <typename OpType>
static Access slide(Emitter &b, OpType op, ArrayRef<int64_t> window,
                    Value padValue) {
  Value input = op.getInput();
  int64_t count = window.size();
  Access access{input, b.getLoops(1)};
  SmallVector<OpFoldResult> low(count + 2, b.getIndexAttr(0)), high = low;
  for (int64_t i : llvm::seq(count)) {
    int64_t before = op.getPadding()[i], after = op.getPadding()[count + i];
    int64_t dilatedWindow = (window[i] - 1) * op.getDilations()[i] + 1;
    if (int64_t least = dilatedWindow - before - after; least > 0) {
      Value extent = b.asValue(b.getExtent(input, i + 1));
      b.require(
          compare(b, Predicate::Ge, extent, b.asValue(least), b.getIndexType()),
          "the window is larger than the padded input along axis " +
              Twine(i + 1));
    }
    low[i + 1] = b.getIndexAttr(before);
    high[i + 1] = b.getIndexAttr(after);
    access.subscripts.push_back(b.getAffineDimExpr(1 + i) * op.getStrides()[i] +
                                b.getAffineDimExpr(1 + count + i) *
                                    op.getDilations()[i]);
  }
  if (llvm::any_of(op.getPadding(), [](int64_t pad) { return pad != 0; }))
    access.tensor = tensor::PadOp::create(
        b, Type(), input, low, high,
        b.withSignedness(padValue, getElementTypeOrSelf(input)));
  return access;
}

Value lower(Emitter &b, ConvOp op) {
  Type type = b.getResultElementType();
  ArrayRef<int64_t> shape = getTensorType(op.getWeights()).getShape();
  ArrayRef<int64_t> window = shape.drop_front(2);
  int64_t count = window.size(), groups = op.getGroups();
  b.requireEqual(
      b.getExtent(op.getInput(), count + 1), b.getIndexAttr(shape[1] * groups),
      "the input does not have " + Twine(shape[1] * groups) + " channels");
  Access input = slide(b, op, window, number(b, type, 0));

  // With the weights as [window..., channels, outputs], the innermost loop runs
  // over contiguous outputs.
  SmallVector<int64_t> order =
      llvm::to_vector(llvm::seq<int64_t>(2, count + 2));
  order.append({1, 0});
  auto moved = llvm::map_to_vector(order, [&](int64_t axis) -> OpFoldResult {
    return b.getIndexAttr(shape[axis]);
  });
  Access weights{linalg::TransposeOp::create(b, op.getWeights(),
                                             b.empty(moved, type), order)
                     ->getResult(0),
                 b.getLoops(count + 1, count + 1)};

  AffineExpr channel = weights.subscripts.back();
  AffineExpr output = b.getAffineDimExpr(2 * count + 2);
  SmallVector<AffineExpr> subscripts = b.getLoops(count + 1);
  SmallVector<OpFoldResult> extents(b.getResultExtents());
  subscripts.push_back(output);
  if (groups == 1) {
    input.subscripts.push_back(channel);
    weights.subscripts.push_back(output);
    return b.narrow(contract(b, input, weights, extents, subscripts));
  }

  AffineExpr group = output, member = b.getAffineDimExpr(2 * count + 3);
  input.subscripts.push_back(group * shape[1] + channel);
  weights.subscripts.push_back(group * (shape[0] / groups) + member);
  subscripts.push_back(member);
  extents.back() = b.getIndexAttr(groups);
  extents.push_back(b.getIndexAttr(shape[0] / groups));
  SmallVector<ReassociationIndices> merge;
  for (int64_t axis : llvm::seq(count + 2))
    merge.push_back({axis});
  merge.back().push_back(count + 2);
  return b.narrow(tensor::CollapseShapeOp::create(
      b, contract(b, input, weights, extents, subscripts), merge));
}

/// How many elements of the current window lie inside the input along spatial
/// axis `i`.
static Value countInside(Emitter &b, PoolOp op, int64_t i, Value extent) {
  Type index = b.getIndexType();
  Value start = multiply(b, linalg::IndexOp::create(b, i + 1),
                         b.asValue(op.getStrides()[i]));
  start = subtract(b, start, b.asValue(op.getPadding()[i]));
  auto countBefore = [&](Value position) {
    int64_t dilation = op.getDilations()[i];
    Value gap = maximum(b, subtract(b, position, start), b.asValue(0), index);
    Value steps = b.createOrFold<arith::DivUIOp>(
        add(b, gap, b.asValue(dilation - 1)), b.asValue(dilation));
    return minimum(b, steps, b.asValue(op.getWindow()[i]), index);
  };
  Value end = countBefore(extent);
  return subtract(b, end, countBefore(b.asValue(0)));
}

Value lower(Emitter &b, PoolOp op) {
  Type type = b.getResultElementType(), wide = getComputeType(type);
  ArrayRef<int64_t> window = op.getWindow();
  int64_t count = window.size();
  ReduceKind kind =
      op.getKind() == PoolKind::Max ? ReduceKind::Max : ReduceKind::Sum;

  Access input = slide(b, op, window, getIdentity(b, kind, type));
  // This operand only gives the window's loops their bounds.
  Access bounds{b.empty(getAsIndexOpFoldResult(b.getContext(), window),
                        getSignless(type)),
                b.getLoops(count, count + 1)};
  Access total{b.fill(b.getResultExtents(), wide, getIdentity(b, kind, wide)),
               b.getLoops(count + 1)};
  AffineExpr channel = b.getAffineDimExpr(2 * count + 1);
  input.subscripts.push_back(channel);
  total.subscripts.push_back(channel);
  Value result = b.generic({input, bounds}, total, [&](ValueRange x) {
    return combine(b, kind, x[2], widen(b, x[0]), wide);
  });
  if (op.getKind() == PoolKind::Max)
    return b.narrow(result);

  auto extents = llvm::map_to_vector(llvm::seq(count), [&](int64_t i) {
    return b.asValue(b.getExtent(op.getInput(), i + 1));
  });
  return b.pointwise(b.whole(result), [&](ValueRange x) {
    Value size = b.asValue(1);
    for (int64_t i : llvm::seq(count)) {
      bool padded = op.getPadding()[i] || op.getPadding()[count + i];
      size = multiply(b, size,
                      padded && op.getKind() == PoolKind::Average
                          ? countInside(b, op, i, extents[i])
                          : b.asValue(window[i]));
    }
    return average(b, x[0], wide, size);
  });
}

} // namespace mlir::qfuse::to_linalg
