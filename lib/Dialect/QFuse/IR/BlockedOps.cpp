//===- BlockedOps.cpp - Shapes and meaning of the blocked ops -------------===//

#include "qfuse/Dialect/QFuse/IR/Blocked/BlockedOps.h"

#include "Bytecode.h"
#include "OpGroups.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qfuse-c/BlockedKernels.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"
#include "qfuse/Dialect/QFuse/IR/Decompositions.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"
#include "qfuse/Dialect/QFuse/IR/Verifiers.h"

using namespace mlir;
using namespace mlir::qfuse;

#define GET_OP_CLASSES
#include "qfuse/Dialect/QFuse/IR/Blocked/BlockedOps.cpp.inc"

void qfuse::registerBlockedOps(Dialect &dialect) {
  registerOps<
#define GET_OP_LIST
#include "qfuse/Dialect/QFuse/IR/Blocked/BlockedOps.cpp.inc"
      >(dialect);
}

QFUSE_DEFINE_BYTECODE(BlockedDequantizeOp, "")
QFUSE_DEFINE_BYTECODE(BlockedGatherOp, "")
QFUSE_DEFINE_BYTECODE(BlockedMatMulOp, "")

//===----------------------------------------------------------------------===//
// Packed integers
//===----------------------------------------------------------------------===//

bool qfuse::isBlockedWidth(int64_t bits) {
#define QFUSE_GIVEN_BITS(given, held) given,
  return llvm::is_contained({QFUSE_BLOCKED_FORMATS(QFUSE_GIVEN_BITS)}, bits);
#undef QFUSE_GIVEN_BITS
}

ElementsAttr
qfuse::packFields(MLIRContext *context, int64_t rows, int64_t depth,
                  int64_t bits, bool isSigned,
                  function_ref<int64_t(int64_t, int64_t)> integer) {
  int64_t width = llvm::divideCeil(depth * bits, 8), mask = (1 << bits) - 1;
  auto type = RankedTensorType::get(
      {rows, width}, IntegerType::get(context, 8,
                                      isSigned ? IntegerType::Signless
                                               : IntegerType::Unsigned));
  return makeConstant(type, [&](MutableArrayRef<char> bytes) {
    llvm::fill(bytes, 0);
    // The source is often transposed, and a short run of it stays in the cache.
    constexpr int64_t kRun = 64;
    for (int64_t first = 0; first < depth; first += kRun)
      for (int64_t row = 0; row < rows; ++row)
        for (int64_t k = first; k < std::min(first + kRun, depth); ++k)
          bytes[row * width + k * bits / 8] |= (integer(row, k) & mask)
                                               << (k * bits % 8);
  });
}

static Value reshape(OpBuilder &builder, Location loc, Value input,
                     ArrayRef<int64_t> shape) {
  return ReshapeOp::create(builder, loc, input,
                           getAsIndexOpFoldResult(builder.getContext(), shape));
}

static Value sliceLastAxis(OpBuilder &builder, Location loc, Value input,
                           int64_t first, int64_t count) {
  if (getTensorType(input).getShape().back() == count)
    return input;
  int64_t rank = getRank(input);
  SmallVector<OpFoldResult> offsets(rank, builder.getIndexAttr(0));
  SmallVector<OpFoldResult> steps(rank, builder.getIndexAttr(1));
  SmallVector<OpFoldResult> sizes = tensor::getMixedSizes(builder, loc, input);
  offsets.back() = builder.getIndexAttr(first);
  sizes.back() = builder.getIndexAttr(count);
  return tensor::ExtractSliceOp::create(builder, loc, input, offsets, sizes,
                                        steps);
}

Value qfuse::unpackFields(OpBuilder &builder, Location loc, Value data,
                          int64_t bits, int64_t count) {
  if (bits == 8)
    return sliceLastAxis(builder, loc, data, 0, count);
  RankedTensorType type = getTensorType(data);
  int64_t rows = type.getDimSize(0), width = type.getDimSize(1);
  int64_t perByte = 8 / bits;
  // Each integer goes to the top of its byte, and down again with its sign.
  Value lifts = createConstant(
      builder, loc,
      makeConstantOfNumbers(
          RankedTensorType::get({1, 1, perByte}, builder.getI8Type()),
          [&](int64_t index) { return 8 - bits * (index + 1); }));
  auto extract = [&](OpBuilder &body, Location, ValueRange scalars) -> Value {
    Value top = arith::ShLIOp::create(body, loc, scalars[0], scalars[1]);
    Value drop = arith::ConstantIntOp::create(body, loc, 8 - bits, 8);
    if (type.getElementType().isUnsignedInteger())
      return arith::ShRUIOp::create(body, loc, top, drop);
    return arith::ShRSIOp::create(body, loc, top, drop);
  };
  Value bytes = reshape(builder, loc, data, {rows, width, 1});
  Value fields = MapOp::create(builder, loc, ValueRange{bytes, lifts},
                               type.getElementType(), extract);
  return sliceLastAxis(builder, loc,
                       reshape(builder, loc, fields, {rows, width * perByte}),
                       0, count);
}

//===----------------------------------------------------------------------===//
// One matrix
//===----------------------------------------------------------------------===//

int64_t BlockedWeights::countRows() const {
  return getTensorType(data).getDimSize(0);
}

bool BlockedWeights::hasFormatOf(const BlockedWeights &other) const {
  return bits == other.bits && block == other.block && depth == other.depth &&
         !zeroPoints == !other.zeroPoints;
}

bool BlockedWeights::hasKernelBlocks() const {
  return block % QFUSE_BLOCK_MULTIPLE == 0 || block >= depth;
}

Value BlockedWeights::dequantize(OpBuilder &builder, Location loc) const {
  return BlockedDequantizeOp::create(builder, loc, data, scales, zeroPoints,
                                     bits, block, depth);
}

Value BlockedWeights::gather(OpBuilder &builder, Location loc,
                             Value indices) const {
  return BlockedGatherOp::create(builder, loc, indices, data, scales,
                                 zeroPoints, bits, block, depth);
}

static LogicalResult verifyWeights(Operation *op,
                                   const BlockedWeights &weights) {
  auto [data, scales, zeroPoints, bits, block, depth] = weights;
  if (!isBlockedWidth(bits))
    return op->emitOpError() << "has no format of " << bits << " bits";
  if (block < 1 || depth < 1)
    return op->emitOpError() << "needs a block and a depth of 1 or more";
  int64_t width = llvm::divideCeil(depth, 8 / bits);
  if (getRank(data) != 2 || getTensorType(data).getDimSize(1) < width)
    return op->emitOpError()
           << "needs data of rank 2, with " << width << " bytes in each row";
  int64_t shape[] = {weights.countRows(),
                     int64_t(llvm::divideCeil(depth, block))};
  for (Value parameter : {scales, zeroPoints})
    if (parameter && getTensorType(parameter).getShape() != ArrayRef(shape))
      return op->emitOpError() << "needs scales and zero points of shape "
                               << shape[0] << "x" << shape[1];
  if (zeroPoints &&
      getElementTypeOrSelf(zeroPoints) != getElementTypeOrSelf(data) &&
      getElementTypeOrSelf(zeroPoints) != getElementTypeOrSelf(scales))
    return op->emitOpError()
           << "needs zero points of the type of the data or of the scales";
  return success();
}

static ExtentRule staticRule(MLIRContext *context, int64_t extent) {
  return {{}, Builder(context).getIndexAttr(extent)};
}

/// Types are inferred before the verifier has seen the ranks.
static int64_t countRowsOf(Value data) {
  return getRank(data) ? getTensorType(data).getDimSize(0) : 0;
}

ExtentRules BlockedDequantizeOp::inferExtents(Adaptor adaptor) {
  MLIRContext *context = adaptor.getData().getContext();
  return {staticRule(context, countRowsOf(adaptor.getData())),
          staticRule(context, adaptor.getDepth())};
}

LogicalResult BlockedDequantizeOp::verify() {
  return verifyWeights(*this, BlockedWeights::of(*this));
}

Value BlockedDequantizeOp::decompose(OpBuilder &builder) {
  Location loc = getLoc();
  Type stored = getElementTypeOrSelf(getScales());
  Type real = stored.isF64() ? stored : builder.getF32Type();
  Value blocks = createConstant(
      builder, loc,
      makeConstantOfNumbers(
          RankedTensorType::get(getDepth(), builder.getI32Type()),
          [block = getBlock()](int64_t k) { return k / block; }));
  auto spread = [&](Value parameter) -> Value {
    return GatherOp::create(builder, loc,
                            createCast(builder, loc, parameter, real), blocks,
                            /*axis=*/1);
  };
  Value steps = createCast(
      builder, loc,
      unpackFields(builder, loc, getData(), getBits(), getDepth()), real);
  if (getZeroPoints())
    steps = SubOp::create(builder, loc, steps, spread(getZeroPoints()));
  else if (getElementTypeOrSelf(getData()).isUnsignedInteger())
    steps =
        SubOp::create(builder, loc, steps,
                      createScalar(builder, loc, real, 1 << (getBits() - 1)));
  return createCast(builder, loc,
                    MulOp::create(builder, loc, steps, spread(getScales())),
                    stored);
}

ExtentRules BlockedGatherOp::inferExtents(Adaptor adaptor) {
  ExtentRules rules = broadcastRules(adaptor.getIndices());
  rules.push_back(
      staticRule(adaptor.getData().getContext(), adaptor.getDepth()));
  return rules;
}

LogicalResult BlockedGatherOp::verify() {
  return verifyWeights(*this, BlockedWeights::of(*this));
}

Value BlockedGatherOp::decompose(OpBuilder &builder) {
  Value table = BlockedWeights::of(*this).dequantize(builder, getLoc());
  return GatherOp::create(builder, getLoc(), table, getIndices(), /*axis=*/0);
}

//===----------------------------------------------------------------------===//
// The product
//===----------------------------------------------------------------------===//

BlockedProduct BlockedProduct::of(BlockedMatMulOp op) {
  BlockedProduct product{op.getLhs(),
                         {},
                         op.getBias(),
                         op.getResidual(),
                         op.getActivationAttr(),
                         op.getGated(),
                         op.getInt8()};
  for (auto [index, data] : llvm::enumerate(op.getData()))
    product.weights.push_back(
        {data, op.getScales()[index],
         op.getZeroPoints().empty() ? Value() : op.getZeroPoints()[index],
         op.getBits(), op.getBlock(), op.getDepth()});
  return product;
}

int64_t BlockedProduct::countRows() const {
  return llvm::sum_of(
      llvm::map_range(weights, std::mem_fn(&BlockedWeights::countRows)));
}

BlockedMatMulOp BlockedProduct::create(OpBuilder &builder, Location loc) const {
  SmallVector<Value> data, scales, zeroPoints;
  for (const BlockedWeights &matrix : weights) {
    data.push_back(matrix.data);
    scales.push_back(matrix.scales);
    if (matrix.zeroPoints)
      zeroPoints.push_back(matrix.zeroPoints);
  }
  const BlockedWeights &first = weights.front();
  return BlockedMatMulOp::create(builder, loc, lhs, data, scales, zeroPoints,
                                 bias, residual, first.bits, first.block,
                                 first.depth, activation, gated, int8);
}

ExtentRules BlockedMatMulOp::inferExtents(Adaptor adaptor) {
  ExtentRules rules = broadcastRules(adaptor.getLhs());
  broadcastWith(rules, adaptor.getResidual());
  int64_t rows = llvm::sum_of(llvm::map_range(adaptor.getData(), countRowsOf));
  if (!rules.empty())
    rules.back() = staticRule(adaptor.getLhs().getContext(),
                              adaptor.getGated() ? rows / 2 : rows);
  return rules;
}

LogicalResult BlockedMatMulOp::verify() {
  size_t count = getData().size();
  if (!count || getScales().size() != count ||
      (!getZeroPoints().empty() && getZeroPoints().size() != count))
    return emitOpError() << "needs scales for each of one or more matrices, "
                            "and zero points for all or for none";
  BlockedProduct product = BlockedProduct::of(*this);
  for (const BlockedWeights &matrix : product.weights)
    if (failed(verifyWeights(*this, matrix)))
      return failure();
  for (Value operand : getOperands())
    if (Type type = getElementTypeOrSelf(operand);
        type.isFloat() && type != getElementTypeOrSelf(getLhs()))
      return emitOpError() << "needs floats of one type";

  ArrayRef<int64_t> shape = getLhs().getType().getShape();
  if (shape.size() < 2 ||
      failed(verifyCompatibleDims({shape.back(), getDepth()})))
    return emitOpError() << "needs a left operand of rank 2 or more, with "
                         << getDepth() << " columns";
  int64_t rows = product.countRows();
  if (getGated() && (count != 2 || product.residual ||
                     product.weights[0].countRows() * 2 != rows))
    return emitOpError()
           << "needs two matrices of one size and no residual to be gated";
  if (product.residual) {
    ArrayRef<int64_t> added = getTensorType(product.residual).getShape();
    if (added.size() != shape.size() ||
        !llvm::is_contained({ShapedType::kDynamic, int64_t(1), rows},
                            added.back()))
      return emitOpError() << "needs a residual of rank " << shape.size()
                           << " that broadcasts to " << rows << " columns";
  }
  return verifyVector(*this, "bias", product.bias, rows);
}

Value BlockedMatMulOp::decompose(OpBuilder &builder) {
  Location loc = getLoc();
  BlockedProduct product = BlockedProduct::of(*this);
  SmallVector<Value> parts;
  for (const BlockedWeights &matrix : product.weights) {
    Value rhs = TransposeOp::create(
        builder, loc, matrix.dequantize(builder, loc), swapLastAxes(2));
    parts.push_back(MatMulOp::create(builder, loc, product.lhs, rhs));
  }
  if (!product.gated) {
    Value whole = parts.size() == 1
                      ? parts.front()
                      : tensor::ConcatOp::create(
                            builder, loc, getRank(product.lhs) - 1, parts);
    return buildEpilogue(builder, loc, whole, product.bias, product.residual,
                         product.activation);
  }
  int64_t half = product.countRows() / 2;
  auto finish = [&](int64_t index, ActivationAttr activation) {
    Value bias = product.bias ? sliceLastAxis(builder, loc, product.bias,
                                              index * half, half)
                              : Value();
    return buildEpilogue(builder, loc, parts[index], bias, {}, activation);
  };
  Value gate = finish(0, product.activation);
  return MulOp::create(builder, loc, gate, finish(1, {}));
}
