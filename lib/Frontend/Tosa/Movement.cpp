//===- Movement.cpp - Raises the TOSA ops that move data ------------------===//

#include "Tosa.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::qfuse::raising {

/// Reads a constant `!tosa.shape` of `count` numbers, none below `least`.
static bool readShape(Value shape, size_t count, int64_t least,
                      SmallVector<int64_t> &values) {
  auto constant = shape.getDefiningOp<tosa::ConstShapeOp>();
  if (!constant)
    return false;
  for (const APInt &value : constant.getValues().getValues<APInt>())
    values.push_back(value.getSExtValue());
  return values.size() == count &&
         llvm::all_of(values, [&](int64_t value) { return value >= least; });
}

static Value raiseReshape(Raiser &b, tosa::ReshapeOp op) {
  SmallVector<int64_t> shape;
  if (!readShape(op.getShape(), getRank(op), -1, shape))
    return {};
  Value input = b.read(op.getInput1());
  SmallVector<OpFoldResult> extents =
      getAsIndexOpFoldResult(b.getContext(), shape);
  if (auto *inferred = llvm::find(shape, -1); inferred != shape.end()) {
    int64_t others = -llvm::product_of(shape);
    if (others <= 0 || llvm::count(shape, -1) > 1)
      return {};
    OpFoldResult size = b.getIndexAttr(1);
    for (OpFoldResult extent : b.getExtents(input))
      size = b.multiply(size, extent);
    Value total = b.asValue(size);
    extents[inferred - shape.begin()] = b.createOrFold<arith::DivSIOp>(
        total, b.asValue(b.getIndexAttr(others)));
  }
  return b.reshape(input, extents);
}

static Value raiseTranspose(Raiser &b, tosa::TransposeOp op) {
  return b.transpose(b.read(op.getInput1()),
                     SmallVector<int64_t>(op.getPerms()));
}

static Value raiseTile(Raiser &b, tosa::TileOp op) {
  SmallVector<int64_t> multiples;
  if (!readShape(op.getMultiples(), getRank(op), 1, multiples))
    return {};
  Value input = b.read(op.getInput1());
  SmallVector<OpFoldResult> split, repeated, merged;
  for (auto [multiple, extent] : llvm::zip(multiples, b.getExtents(input))) {
    OpFoldResult times = b.getIndexAttr(multiple);
    if (multiple != 1) {
      split.push_back(b.getIndexAttr(1));
      repeated.push_back(times);
    }
    if (multiple == 1 || !isOneInteger(extent)) {
      split.push_back(extent);
      repeated.push_back(extent);
    }
    merged.push_back(b.multiply(extent, times));
  }
  return b.reshape(b.broadcast(b.reshape(input, split), repeated), merged);
}

/// With more than one table, each row of indices has its own.
static Value raiseGather(Raiser &b, tosa::GatherOp op) {
  Value tables = b.read(op.getValues());
  if (getTensorType(tables).getDimSize(0) != 1)
    return {};
  Value table = b.mergeAxes(tables, 0, 2);
  return b.make<GatherOp>(table, b.read(op.getIndices()), 0);
}

static Value raiseSlice(Raiser &b, tosa::SliceOp op) {
  SmallVector<int64_t> starts, sizes;
  if (!readShape(op.getStart(), getRank(op), 0, starts) ||
      !readShape(op.getSize(), getRank(op), -1, sizes))
    return {};
  Value input = b.read(op.getInput1());
  auto offsets = getAsIndexOpFoldResult(b.getContext(), starts);
  auto extents = getAsIndexOpFoldResult(b.getContext(), sizes);
  for (auto [axis, size] : llvm::enumerate(sizes)) {
    if (size != -1)
      continue;
    Value end = b.asValue(b.getExtent(input, axis));
    extents[axis] = getAsOpFoldResult(
        b.createOrFold<arith::SubIOp>(end, b.asValue(offsets[axis])));
  }
  SmallVector<OpFoldResult> strides(sizes.size(), b.getIndexAttr(1));
  return b.make<tensor::ExtractSliceOp>(input, offsets, extents, strides);
}

static Value raisePad(Raiser &b, tosa::PadOp op) {
  SmallVector<int64_t> pairs;
  if (!readShape(op.getPadding(), 2 * getRank(op), 0, pairs))
    return {};
  SmallVector<OpFoldResult> sides[2];
  for (auto [i, pad] : llvm::enumerate(pairs))
    sides[i % 2].push_back(b.getIndexAttr(pad));
  Value border = b.createOrFold<tensor::ExtractOp>(
      b.asSignless(b.read(op.getPadConst())), b.asValue(b.getIndexAttr(0)));
  Value padded = b.make<tensor::PadOp>(
      Type(), b.asSignless(b.read(op.getInput1())), sides[0], sides[1], border);
  return b.convert(padded, getResultElement(op));
}

static Value raiseConcat(Raiser &b, tosa::ConcatOp op) {
  auto pieces = llvm::map_to_vector(op.getInput1(),
                                    [&](Value piece) { return b.read(piece); });
  return b.make<tensor::ConcatOp>(op.getAxis(), pieces);
}

void populateTosaMovementPatterns(RewritePatternSet &patterns) {
  addPattern<tosa::IdentityOp>(
      patterns, [](Raiser &b, auto op) { return b.read(op.getInput1()); });
  addPattern<tosa::ReshapeOp>(patterns, raiseReshape);
  addPattern<tosa::TransposeOp>(patterns, raiseTranspose);
  addPattern<tosa::TileOp>(patterns, raiseTile);
  addPattern<tosa::GatherOp>(patterns, raiseGather);
  addPattern<tosa::SliceOp>(patterns, raiseSlice);
  addPattern<tosa::PadOp>(patterns, raisePad);
  addPattern<tosa::ConcatOp>(patterns, raiseConcat);
}

} // namespace mlir::qfuse::raising
