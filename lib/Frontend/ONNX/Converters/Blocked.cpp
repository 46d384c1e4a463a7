//===- Blocked.cpp - Tensors that are quantized in blocks -----------------===//
//
// Where ONNX Runtime's ContribOperators.md leaves room, its CPU kernels decide.
//
//===----------------------------------------------------------------------===//

#include "Blocked.h"

#include "Frontend/ONNX/Converters/Layers.h"
#include "qfuse/Dialect/QFuse/IR/Blocked/BlockedOps.h"

namespace mlir::qfuse::onnx_import {

/// The constant that `value` is, or is a reshape of; else null.
static ElementsAttr getStored(Value value) {
  while (auto reshape = value.getDefiningOp<ReshapeOp>())
    value = reshape.getInput();
  return getConstant(value);
}

/// Gives each of the first `count` integers in a row of `bytes` its own byte.
static Value unpack(TensorBuilder &b, Value bytes, int64_t bits,
                    int64_t count) {
  ElementsAttr stored = getStored(bytes);
  if (!stored || bits == 8)
    return unpackFields(b, b.getLoc(), bytes, bits, count);
  RankedTensorType type = getTensorType(bytes);
  int64_t length = type.getDimSize(1) * 8 / bits;
  FieldReader fields(stored, bits);
  return b.constant(makeConstant(
      type.clone({type.getDimSize(0), count}), [&](MutableArrayRef<char> to) {
        for (auto [index, element] : llvm::enumerate(to))
          element = fields[index / count * length + index % count];
      }));
}

/// The kernels are faster without zero points, whose default is the middle.
static void dropDefaultZeroPoints(BlockedWeights &weights) {
  bool isSigned = !getElementTypeOrSelf(weights.data).isUnsignedInteger();
  Value zeroPoints = weights.zeroPoints;
  if (auto transpose =
          zeroPoints ? zeroPoints.getDefiningOp<TransposeOp>() : nullptr)
    zeroPoints = transpose.getInput();
  if (zeroPoints &&
      getUniformValue(zeroPoints) == (isSigned ? 0 : 1 << (weights.bits - 1)))
    weights.zeroPoints = nullptr;
}

/// Null after a failure.
static Value asMatrix(TensorBuilder &b, Value tensor, int64_t rows,
                      int64_t columns, const Twine &name) {
  if (!b.require(equal(product(b.extents(tensor)), rows * columns),
                 name + " must have " + Twine(rows) + " x " + Twine(columns) +
                     " elements"))
    return nullptr;
  return b.reshape(tensor, {rows, columns});
}

static std::optional<int64_t> readBits(TensorBuilder &b, Node &n) {
  int64_t bits = n.integer("bits", 4);
  if (!b.require(isBlockedWidth(bits), "bits must be 2, 4 or 8"))
    return std::nullopt;
  return bits;
}

static bool holdsUnsignedBytes(Value tensor) {
  return getElementTypeOrSelf(tensor).isUnsignedInteger(8);
}

//===----------------------------------------------------------------------===//
// DequantizeLinear
//===----------------------------------------------------------------------===//

Value spreadOverBlocks(TensorBuilder &b, Value parameter, Value x, int64_t axis,
                       int64_t block) {
  Index extent = b.extent(x, axis);
  b.require(equal(b.extent(parameter, axis), divideUp(extent, block)),
            "there must be one scale and zero point for each block");
  return b.gather(parameter, b.div(b.iota(extent), block), axis);
}

Value dequantizePacked(TensorBuilder &b, Value x, Value scale, Value zeroPoint,
                       int64_t axis, int64_t block) {
  RankedTensorType type = getTensorType(x);
  int64_t bits = type.getElementTypeBitWidth();
  ElementsAttr stored = bits == 4   ? getPackedBytes(x)
                        : bits == 8 ? getConstant(x)
                                    : nullptr;
  if (!stored || stored.empty() || type.getRank() != 2)
    return nullptr;
  int64_t depth = type.getDimSize(axis), rows = type.getDimSize(1 - axis);
  SmallVector<int64_t> blocks(type.getShape());
  blocks[axis] = llvm::divideCeil(depth, block);
  for (Value parameter : {scale, zeroPoint})
    if (parameter && getTensorType(parameter).getShape() != ArrayRef(blocks))
      return nullptr;

  bool isSigned = !type.getElementType().isUnsignedInteger();
  if (axis == 1 && depth * bits % 8 == 0) {
    stored = reshapeConstant(stored, {rows, depth * bits / 8});
  } else {
    FieldReader fields(stored, bits);
    stored =
        packFields(b.getContext(), rows, depth, bits, isSigned,
                   [&](int64_t row, int64_t k) {
                     return fields[axis ? row * depth + k : k * rows + row];
                   });
  }
  auto turn = [&](Value matrix) { return b.moveAxis(matrix, axis, 1); };
  Value zeroPoints =
      zeroPoint ? turn(asBytes(b, zeroPoint))
                : b.constant(makeConstant(
                      stored.getShapedType().clone({rows, blocks[axis]}),
                      ArrayRef(0.0)));
  BlockedWeights weights{
      b.constant(stored), turn(scale), zeroPoints, bits, block, depth};
  dropDefaultZeroPoints(weights);
  return turn(weights.dequantize(b, b.getLoc()));
}

//===----------------------------------------------------------------------===//
// MatMulNBits
//===----------------------------------------------------------------------===//

static std::optional<BlockedWeights>
readWeights(TensorBuilder &b, Node &n, int64_t rows, BlockedWeights format) {
  int64_t blocks = llvm::divideCeil(format.depth, format.block);
  format.data =
      asMatrix(b, n[1], rows, blocks * format.block * format.bits / 8, "B");
  format.scales = asMatrix(b, n[2], rows, blocks, "the scales");
  if (n[3] && holdsUnsignedBytes(n[3])) {
    if (Value packed =
            asMatrix(b, n[3], rows, llvm::divideCeil(blocks * format.bits, 8),
                     "the packed zero points"))
      format.zeroPoints = unpack(b, packed, format.bits, blocks);
  } else if (n[3] &&
             b.require(
                 getElementTypeOrSelf(n[3]) == getElementTypeOrSelf(n[2]),
                 "the zero points must be uint8, or of the scales' type")) {
    format.zeroPoints = asMatrix(b, n[3], rows, blocks, "the zero points");
  }
  if (b.hasFailed())
    return std::nullopt;
  dropDefaultZeroPoints(format);
  return format;
}

/// `groups` names the block of each index along the depth. If sorting by it
/// gives whole blocks, as GPTQ's does, this sorts `lhs` and the weights so.
static bool sortByGroups(TensorBuilder &b, Value groups, Value &lhs,
                         BlockedWeights &weights) {
  ElementsAttr given = getStored(groups), stored = getStored(weights.data);
  if (!given)
    return false;
  ConstantData blockOf(given);
  SmallVector<int64_t> order = axisRange(0, weights.depth);
  llvm::sort(order, [&](int64_t first, int64_t second) {
    return std::pair(blockOf.getInteger(first), first) <
           std::pair(blockOf.getInteger(second), second);
  });
  for (auto [position, k] : llvm::enumerate(order))
    if (blockOf.getInteger(k) != int64_t(position) / weights.block)
      return false;
  if (llvm::is_sorted(order))
    return true;
  if (!stored)
    return false;

  FieldReader fields(stored, weights.bits);
  int64_t length = getTensorType(weights.data).getDimSize(1) * 8 / weights.bits;
  weights.data = b.constant(packFields(
      b.getContext(), weights.countRows(), weights.depth, weights.bits,
      /*isSigned=*/false,
      [&](int64_t row, int64_t k) { return fields[row * length + order[k]]; }));
  Value picks = b.constant(makeConstantOfNumbers(
      RankedTensorType::get(weights.depth, b.getI32Type()),
      [&](int64_t k) { return order[k]; }));
  lhs = b.gather(lhs, picks, getRank(lhs) - 1);
  return true;
}

/// For any other `groups`, each weight becomes a block of its own.
static void spreadByGroups(TensorBuilder &b, Value groups,
                           BlockedWeights &weights) {
  // A negative index must not count from the end.
  groups = b.select(b.compare(Predicate::Lt, groups, 0),
                    getTensorType(weights.scales).getDimSize(1), groups);
  for (Value *parameter : {&weights.scales, &weights.zeroPoints})
    if (*parameter)
      *parameter = b.gather(*parameter, groups, 1);
  weights.block = 1;
}

static Value convertMatMulNBits(TensorBuilder &b, Node &n) {
  int64_t rows = n.count("N"), depth = n.count("K");
  int64_t block = n.count("block_size"), level = n.integer("accuracy_level", 0);
  std::optional<int64_t> bits = readBits(b, n);
  b.require(level >= 0 && level <= 4,
            "accuracy_level must lie between 0 and 4");
  b.require(block >= 16 && llvm::isPowerOf2_64(block),
            "block_size must be a power of two, and 16 or more");
  b.require(!n.integer("weight_prepacked", 0),
            "its weights were packed for a GPU; export the model for a CPU");
  b.require(holdsUnsignedBytes(n[1]), "B must hold uint8");
  b.require(equal(b.extents(n[0]).back(), depth), "A must have K columns");
  Value bias = n[5], groups = n[4];
  if (bias && b.require(equal(b.extent(bias, 0), rows),
                        "the bias must have N elements"))
    bias = b.reshape(bias, {rows});
  if (groups && b.require(atMost(depth, b.extent(groups, 0)),
                          "g_idx must have K elements"))
    groups = b.reshape(b.slice(groups, 0, 0, depth), {depth});
  if (b.hasFailed())
    return nullptr;

  // Empty weights stand for a projection that is left out.
  if (llvm::is_contained(getTensorType(n[1]).getShape(), 0)) {
    (void)n.getInputs();
    Indices extents = b.extents(n[0]);
    extents.back() = rows;
    return b.broadcast(bias ? bias : b.scalarLike(n[0], 0), extents);
  }
  std::optional<BlockedWeights> weights =
      readWeights(b, n, rows, {{}, {}, {}, *bits, block, depth});
  if (!weights)
    return nullptr;
  Value lhs = b.raiseRank(n[0], 2);
  if (groups && !sortByGroups(b, n[4], lhs, *weights))
    spreadByGroups(b, groups, *weights);
  BlockedProduct parts{lhs, {*weights}, bias};
  parts.int8 = level == 4;
  Value result = parts.create(b, b.getLoc());
  return getRank(n[0]) == 1 ? b.flatten(result) : result;
}

//===----------------------------------------------------------------------===//
// GatherBlockQuantized
//===----------------------------------------------------------------------===//

/// The floats of a table of uint8, whose integers are packed along its last
/// axis as those of MatMulNBits are.
static Value dequantizeBytes(TensorBuilder &b, Node &n, int64_t bits,
                             int64_t block) {
  RankedTensorType type = getTensorType(n[0]);
  if (!b.require(type.hasStaticShape() && type.getNumElements() > 0,
                 "a table of uint8 must have a static shape, and not be empty"))
    return nullptr;
  int64_t width = type.getShape().back(), rows = type.getNumElements() / width;
  int64_t depth = width * 8 / bits, blocks = llvm::divideCeil(depth, block);
  BlockedWeights weights{b.reshape(n[0], {rows, width}),
                         asMatrix(b, n[2], rows, blocks, "the scales"),
                         nullptr,
                         bits,
                         block,
                         depth};
  if (n[3])
    if (Value packed =
            asMatrix(b, n[3], rows, llvm::divideCeil(blocks * bits, 8),
                     "the packed zero points"))
      weights.zeroPoints = unpack(b, packed, bits, blocks);
  if (b.hasFailed())
    return nullptr;
  dropDefaultZeroPoints(weights);
  Indices extents = b.extents(n[0]);
  extents.back() = depth;
  return b.reshape(weights.dequantize(b, b.getLoc()), extents);
}

static Value dequantizeFourBits(TensorBuilder &b, Node &n, int64_t axis,
                                int64_t block) {
  if (Value packed = dequantizePacked(b, n[0], n[2], n[3], axis, block))
    return packed;
  Value x = asBytes(b, n[0]);
  Value parameters[] = {n[2], asBytes(b, n[3])};
  for (Value &parameter : parameters) {
    if (!parameter)
      continue;
    for (int64_t other = 0; other < getRank(x); ++other)
      if (other != axis)
        b.require(equal(b.extent(parameter, other), b.extent(x, other)),
                  "there must be one scale and zero point for each block");
    parameter = spreadOverBlocks(b, parameter, x, axis, block);
  }
  return dequantize(b, x, parameters[0], parameters[1], axis);
}

static Value convertGatherBlockQuantized(TensorBuilder &b, Node &n) {
  int64_t rank = getRank(n[0]), block = n.count("block_size", 128);
  std::optional<int64_t> bits = readBits(b, n),
                         picked = n.axis("gather_axis", 0, rank),
                         blocked = n.axis("quantize_axis", 1, rank);
  if (!bits || !picked || !blocked ||
      !b.require(getRank(n[2]) == rank && (!n[3] || getRank(n[3]) == rank),
                 "the scales and zero points must have the rank of the data"))
    return nullptr;
  Value table;
  if (holdsFourBits(n[0]) && *bits == 4)
    table = dequantizeFourBits(b, n, *blocked, block);
  else if (holdsUnsignedBytes(n[0]) && *blocked == rank - 1)
    table = dequantizeBytes(b, n, *bits, block);
  else
    b.fail("the data must be int4 or uint4 with 4 bits, or uint8 that is "
           "quantized along its last axis");
  if (!table)
    return nullptr;

  // Unlike in Gather, an index outside the table gives zeros.
  Value indices = b.cast(n[1], b.getI64Type());
  Index extent = b.extent(table, *picked);
  Value isInside =
      b.apply<AndOp>(b.compare(Predicate::Ge, indices, b.fromIndex(0 - extent)),
                     b.compare(Predicate::Lt, indices, b.fromIndex(extent)));
  Value rows = b.gather(table, b.select(isInside, indices, 0), *picked);
  Indices spaced = b.extents(indices);
  spaced.append(rank - 1 - *picked, 1);
  return b.select(b.reshape(isInside, spaced), rows, 0);
}

ArrayRef<Converter> getBlockedConverters() {
  static const Converter table[] = {
      {"com.microsoft.GatherBlockQuantized", "Q1 i f Q?",
       convertGatherBlockQuantized, "integer data"},
      {"com.microsoft.MatMulNBits", "F1 q F n? i=1? F=1?", convertMatMulNBits,
       "no weight_prepacked"},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
