//===- BlockedPieces.cpp - Blocked weights as arithmetic ------------------===//

#include "Blocked.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"
#include "qfuse/Dialect/QFuse/IR/Decompositions.h"

using namespace mlir;
using namespace mlir::qfuse;

/// The 8-bit tensor whose values `tensor` has, behind casts; else null.
static Value getBytes(Value tensor) {
  bool hasBeenUnsigned = false;
  while (!getElementTypeOrSelf(tensor).isInteger(8)) {
    Type type = getElementTypeOrSelf(tensor);
    auto cast = tensor.getDefiningOp<CastOp>();
    if (!cast || type.isInteger(1))
      return nullptr;
    hasBeenUnsigned |= type.isUnsignedInteger();
    tensor = cast.getInput();
  }
  bool isKept =
      !hasBeenUnsigned || getElementTypeOrSelf(tensor).isUnsignedInteger();
  return isKept ? tensor : nullptr;
}

static bool hasScaleForEachRow(Value matrix) {
  auto dequantize = matrix.getDefiningOp<DequantizeOp>();
  return getRank(matrix) == 2 && getRank(dequantize.getScale()) == 1 &&
         dequantize.getAxis() == 0 &&
         getElementTypeOrSelf(dequantize.getInput()).isInteger(8);
}

static bool isWeightsOfProduct(OpOperand &use) {
  return isa<MatMulOp>(use.getOwner()) && use.getOperandNumber() == 1;
}

namespace {

/// `(integers - zero) * scale` with an axis for the weights of a block, and its
/// reshape to a matrix.
class Pieces {
public:
  Pieces(Value root, Value integers, Value zero, Value scale)
      : root(root), integers(integers), bytes(getBytes(integers)), zero(zero),
        scale(scale) {}

  bool areBlocks();
  Verdict haveKernel();
  Value build(PatternRewriter &rewriter);

private:
  bool findAxes();
  bool isForEachBlock(Value parameter) const;
  bool hasOnlyBlockedUsers() const;
  int64_t extent(int axis) const { return shape[order[axis]]; }
  Value asMatrix(PatternRewriter &rewriter, Value tensor, int64_t length) const;
  ElementsAttr packNibbles() const;

  Value root, integers, bytes, zero, scale;
  /// That of `bytes`. If that has a row for each block, its rows are split.
  SmallVector<int64_t, 3> shape;
  /// The axes of `shape` that run over rows, over blocks and within a block.
  SmallVector<int64_t, 3> order;
  /// Whether the matrix has its blocks along axis 0.
  bool isTransposed = false;
};

} // namespace

bool Pieces::isForEachBlock(Value parameter) const {
  int64_t within = getRank(bytes) == 2 ? 1 : order[2];
  return !parameter || getRank(parameter) == 0 ||
         (getTensorType(parameter).hasStaticShape() &&
          (getRank(parameter) == 1 ||
           getTensorType(parameter).getDimSize(within) == 1));
}

bool Pieces::findAxes() {
  Value blocks = root.getDefiningOp()->getOperand(0);
  if (!bytes || getRank(root) != 2 || !getTensorType(bytes).hasStaticShape())
    return false;
  shape.assign(getTensorType(bytes).getShape());
  ArrayRef<int64_t> from = getTensorType(blocks).getShape();
  ArrayRef<int64_t> to = getTensorType(root).getShape();
  if (shape.size() == 2) {
    if (blocks.getDefiningOp<TransposeOp>() || from != ArrayRef(shape) ||
        to[0] < 1 || shape[0] % to[0])
      return false;
    shape = {to[0], shape[0] / to[0], shape[1]};
    order = {0, 1, 2};
    return to[1] == shape[1] * shape[2];
  }
  if (shape.size() != 3)
    return false;
  SmallVector<int64_t> axes = {0, 1, 2};
  if (auto transpose = blocks.getDefiningOp<TransposeOp>())
    axes = llvm::to_vector(transpose.getPermutation());
  if (ArrayRef<int64_t>(applyPermutation(ArrayRef(shape), axes)) != from)
    return false;
  isTransposed = to != ArrayRef<int64_t>{from[0], from[1] * from[2]};
  if (isTransposed && to != ArrayRef<int64_t>{from[0] * from[1], from[2]})
    return false;
  order = {axes[0], axes[1], axes[2]};
  if (isTransposed)
    order = {axes[2], axes[0], axes[1]};
  return true;
}

/// For any other user, constants are better dequantized ahead of time.
bool Pieces::hasOnlyBlockedUsers() const {
  return llvm::all_of(root.getUses(), [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (isTransposed)
      return isWeightsOfProduct(use);
    if (auto gather = dyn_cast<GatherOp>(user))
      return gather.getAxis() == 0;
    return isa<TransposeOp>(user) &&
           llvm::all_of(user->getUses(), isWeightsOfProduct);
  });
}

bool Pieces::areBlocks() {
  if (!getElementTypeOrSelf(root).isFloat() || !findAxes() ||
      !isForEachBlock(scale) || !isForEachBlock(zero) || !hasOnlyBlockedUsers())
    return false;
  Type type = getElementTypeOrSelf(integers);
  if (!zero || type == getElementTypeOrSelf(root) ||
      root.getDefiningOp()->getOperand(0).getDefiningOp<DequantizeOp>())
    return true;
  // A difference of integers must not wrap.
  return type.isSignlessInteger() && type.getIntOrFloatBitWidth() > 8 &&
         (getBytes(zero) ||
          std::abs(getUniformValue(zero).value_or(HUGE_VAL)) <= 256);
}

Verdict Pieces::haveKernel() {
  findAxes();
  Verdict verdict = hasKernel(root);
  return verdict.isAccepted()
             ? hasKernelBlocks(
                   {{}, {}, {}, 8, extent(2), extent(1) * extent(2)})
             : verdict;
}

/// `tensor` as rows, with `length` elements for each block.
Value Pieces::asMatrix(PatternRewriter &rewriter, Value tensor,
                       int64_t length) const {
  Location loc = root.getLoc();
  auto sizes = [&](ArrayRef<int64_t> extents) {
    return getAsIndexOpFoldResult(rewriter.getContext(), extents);
  };
  if (getRank(tensor) == 1)
    tensor = rewriter.createOrFold<ReshapeOp>(
        loc, tensor, sizes({getTensorType(tensor).getDimSize(0), 1}));
  if (getRank(tensor) == 3)
    tensor = rewriter.createOrFold<TransposeOp>(loc, tensor, order);
  tensor = rewriter.createOrFold<BroadcastOp>(
      loc, tensor,
      getRank(bytes) == 2 ? sizes({extent(0) * extent(1), length})
                          : sizes({extent(0), extent(1), length}));
  return rewriter.createOrFold<ReshapeOp>(
      loc, tensor, sizes({extent(0), extent(1) * length}));
}

/// The integers in four bits each, if they are a constant that fits; else null.
ElementsAttr Pieces::packNibbles() const {
  // Linalg has only signless integers, which a cast then reads as unsigned.
  auto cast = bytes.getDefiningOp<CastOp>();
  ElementsAttr constant = getConstant(cast ? cast.getInput() : bytes);
  if (!constant || !constant.getElementType().isInteger(8))
    return nullptr;
  ConstantData data(constant);
  ArrayRef<char> stored = data.getBytes();
  bool isSigned = !getElementTypeOrSelf(bytes).isUnsignedInteger();
  if (llvm::any_of(
          stored, [&](char byte) { return uint8_t(byte + 8 * isSigned) > 15; }))
    return nullptr;
  SmallVector<int64_t> strides =
      applyPermutation(computeSuffixProduct(shape), order);
  int64_t block = extent(2);
  return packFields(
      bytes.getContext(), extent(0), extent(1) * block, 4, isSigned,
      [&](int64_t row, int64_t k) {
        return stored[data.isSplat()
                          ? 0
                          : row * strides[0] + k / block * strides[1] +
                                k % block * strides[2]];
      });
}

Value Pieces::build(PatternRewriter &rewriter) {
  findAxes();
  Location loc = root.getLoc();
  ElementsAttr nibbles = packNibbles();
  BlockedWeights weights{nibbles ? createConstant(rewriter, loc, nibbles)
                                 : asMatrix(rewriter, bytes, extent(2)),
                         asMatrix(rewriter, scale, 1),
                         nullptr,
                         nibbles ? 4 : 8,
                         extent(2),
                         extent(1) * extent(2)};

  Type byte = getElementTypeOrSelf(bytes);
  Value given = zero ? zero : createScalar(rewriter, loc, byte, 0);
  if (getUniformValue(given) !=
      (byte.isUnsignedInteger() ? 1 << (weights.bits - 1) : 0)) {
    Value narrow = getBytes(given);
    weights.zeroPoints = asMatrix(
        rewriter,
        narrow && getElementTypeOrSelf(narrow) == byte
            ? narrow
            : createCast(rewriter, loc, given, getElementTypeOrSelf(root)),
        1);
  }
  Value matrix = weights.dequantize(rewriter, loc);
  if (isTransposed)
    return TransposeOp::create(rewriter, loc, matrix, swapLastAxes(2));
  return matrix;
}

namespace {
#include "Transforms/Fuse/Blocked/BlockedPieces.inc"
} // namespace

namespace mlir::qfuse {
void addBlockedPieces(std::vector<Fusion> &fusions) {
  fusions.push_back(
      {"blocked_dequantize", Phase::QuantizedProducts, populateWithGenerated});
}
} // namespace mlir::qfuse
