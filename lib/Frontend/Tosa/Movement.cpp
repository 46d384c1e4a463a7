//===- Movement.cpp - Raises the TOSA ops that move data ------------------===//

#include "Tosa.h"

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

static Value raiseReshape(TensorBuilder &b, tosa::ReshapeOp op) {
  SmallVector<int64_t> shape;
  if (!readShape(op.getShape(), getRank(op), -1, shape))
    return {};
  Value input = b.read(op.getInput1());
  auto extents = llvm::to_vector_of<Index>(shape);
  if (auto *inferred = llvm::find(shape, -1); inferred != shape.end()) {
    int64_t others = -llvm::product_of(shape);
    if (others <= 0 || llvm::count(shape, -1) > 1)
      return {};
    extents[inferred - shape.begin()] = product(b.extents(input)) / others;
  }
  return b.reshape(input, extents);
}

static Value raiseTranspose(TensorBuilder &b, tosa::TransposeOp op) {
  return b.transpose(b.read(op.getInput1()),
                     SmallVector<int64_t>(op.getPerms()));
}

static Value raiseTile(TensorBuilder &b, tosa::TileOp op) {
  SmallVector<int64_t> multiples;
  if (!readShape(op.getMultiples(), getRank(op), 1, multiples))
    return {};
  return b.tile(b.read(op.getInput1()), llvm::to_vector_of<Index>(multiples));
}

/// With more than one table, each row of indices has its own.
static Value raiseGather(TensorBuilder &b, tosa::GatherOp op) {
  Value tables = b.read(op.getValues());
  if (getTensorType(tables).getDimSize(0) != 1)
    return {};
  Value table = b.mergeAxes(tables, 0, 2);
  return b.gather(table, b.read(op.getIndices()), 0);
}

static Value raiseSlice(TensorBuilder &b, tosa::SliceOp op) {
  SmallVector<int64_t> starts, sizes;
  if (!readShape(op.getStart(), getRank(op), 0, starts) ||
      !readShape(op.getSize(), getRank(op), -1, sizes))
    return {};
  Value input = b.read(op.getInput1());
  auto counts = llvm::to_vector_of<Index>(sizes);
  for (auto [axis, count] : llvm::enumerate(counts))
    if (count.is(-1))
      count = b.extent(input, axis) - starts[axis];
  return b.make<tensor::ExtractSliceOp>(
      input, b.toMixed(llvm::to_vector_of<Index>(starts)), b.sizes(counts),
      b.toMixed(Indices(counts.size(), 1)));
}

static Value raisePad(TensorBuilder &b, tosa::PadOp op) {
  SmallVector<int64_t> pairs;
  if (!readShape(op.getPadding(), 2 * getRank(op), 0, pairs))
    return {};
  Indices sides[2];
  for (auto [i, pad] : llvm::enumerate(pairs))
    sides[i % 2].push_back(pad);
  Value border = b.createOrFold<tensor::ExtractOp>(
      b.asSignless(b.read(op.getPadConst())), b.materialize(0));
  Value padded = b.pad(b.asSignless(b.read(op.getInput1())), sides[0], sides[1],
                       b.scalar(border));
  return b.cast(padded, getResultElement(op));
}

static Value raiseConcat(TensorBuilder &b, tosa::ConcatOp op) {
  auto pieces = llvm::map_to_vector(op.getInput1(),
                                    [&](Value piece) { return b.read(piece); });
  return b.make<tensor::ConcatOp>(op.getAxis(), pieces);
}

void populateTosaMovementPatterns(RewritePatternSet &patterns) {
  addPattern<tosa::IdentityOp>(patterns, [](TensorBuilder &b, auto op) {
    return b.read(op.getInput1());
  });
  addPattern<tosa::ReshapeOp>(patterns, raiseReshape);
  addPattern<tosa::TransposeOp>(patterns, raiseTranspose);
  addPattern<tosa::TileOp>(patterns, raiseTile);
  addPattern<tosa::GatherOp>(patterns, raiseGather);
  addPattern<tosa::SliceOp>(patterns, raiseSlice);
  addPattern<tosa::PadOp>(patterns, raisePad);
  addPattern<tosa::ConcatOp>(patterns, raiseConcat);
}

} // namespace mlir::qfuse::raising
