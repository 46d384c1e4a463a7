//===- BlockedLayers.cpp - Layers whose weights become blocked ------------===//

#include "BlockedLayers.h"

#include "Support/Memory.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qfuse/Dialect/QFuse/IR/Blocked/BlockedOps.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"
#include "qfuse/Dialect/QFuse/IR/Decoder/DecoderOps.h"
#include "qfuse/Dialect/QFuse/IR/Decompositions.h"
#include "llvm/Support/xxhash.h"

#include <cmath>

using namespace mlir;
using namespace mlir::qfuse;

/// True if `rows` are the factors of another tensor, as the sines and cosines
/// of a rotary embedding are.
static bool multipliesTensor(Value rows) {
  SetVector<Value> views;
  views.insert(rows);
  for (size_t next = 0; next < views.size(); ++next) {
    for (Operation *user : views[next].getUsers()) {
      if (isa<RotaryOp>(user) ||
          (isa<MulOp>(user) && user->getOperand(0) != user->getOperand(1) &&
           llvm::none_of(user->getOperands(), getConstant) &&
           llvm::all_of(user->getOperands(), [](Value factor) {
             return getRank(factor) &&
                    getTensorType(factor).getShape().back() != 1;
           })))
        return true;
      if (isa<ReshapeOp, TransposeOp, BroadcastOp, CastOp, NegOp,
              tensor::CastOp, tensor::ConcatOp, tensor::ExtractSliceOp>(user))
        views.insert(user->getResult(0));
    }
  }
  return false;
}

void qfuse::excludeUnblockedLayers(MutableArrayRef<Layer> layers) {
  int64_t largestTable = 0;
  for (Layer &layer : layers) {
    if (layer.isTable() && multipliesTensor(layer.op->getResult(0)))
      layer.report.floatReason = "its rows are factors, not embeddings";
    else if (layer.isTable())
      largestTable = std::max(largestTable, layer.report.weights);
    else if (layer.isConv())
      layer.report.floatReason = "convolutions have no blocked weights";
  }
  // A table of positions or of token types adds its error to every token.
  for (Layer &layer : layers)
    if (layer.isTable() && layer.isQuantized() &&
        layer.report.weights < largestTable / 10)
      layer.report.floatReason = "it is small beside the largest table";
}

namespace {

/// A layer's weights, with a row for each output or for each token.
struct Matrix {
  int64_t rows, depth;
  std::vector<float> weights;
};

struct BlockedMatrix {
  ElementsAttr data, scales, zeroPoints;
  SquaredError error, weightedError;
};

} // namespace

static Matrix readMatrix(const Layer &layer) {
  ConstantData stored(layer.getStoredWeights());
  ArrayRef<int64_t> shape = stored.getType().getShape();
  std::vector<float> values(stored.size());
  stored.copyTo(values.data());
  Value weights = layer.getWeights();
  auto transpose = weights.getDefiningOp<TransposeOp>();
  bool isSwapped = transpose && transpose.getPermutation()[0] == 1;
  if (isSwapped != layer.isTable())
    return {shape[0], shape[1], std::move(values)};
  Matrix matrix{shape[1], shape[0], std::vector<float>(values.size())};
  transposeFloats(values.data(), shape[0], shape[1], matrix.weights.data());
  return matrix;
}

/// A weight's error reaches the output times its input. A few columns of a
/// language model's activations are tens of times the rest, whatever the text.
static std::vector<float> getImportance(ArrayRef<double> powers,
                                        int64_t depth) {
  std::vector<float> importance(depth, 1);
  if (powers.empty())
    return importance;
  std::vector<double> sorted(powers);
  llvm::sort(sorted);
  // The floor is for columns that happened to be quiet.
  double floor = std::max(sorted[sorted.size() / 2] / 4, sorted.back() * 1e-9);
  if (floor > 0)
    for (auto [share, power] : llvm::zip_equal(importance, powers))
      share = static_cast<float>((power + floor) / (sorted.back() + floor));
  return importance;
}

static BlockedMatrix store(MLIRContext *context, const RoundedMatrix &matrix,
                           int64_t rows) {
  auto constant = [&](Type element, const auto &elements) {
    int64_t columns = static_cast<int64_t>(elements.size()) / rows;
    return makeConstant(RankedTensorType::get({rows, columns}, element),
                        [&](MutableArrayRef<char> to) {
                          std::memcpy(to.data(), elements.data(), to.size());
                        });
  };
  Type byte = IntegerType::get(context, 8, IntegerType::Unsigned);
  return {constant(byte, matrix.data),
          constant(Float32Type::get(context), matrix.scales),
          constant(byte, matrix.zeroPoints), matrix.error,
          matrix.weightedError};
}

/// It computes in f32, whatever the layer's type.
static Value buildLayer(const Layer &layer, const BlockedMatrix &matrix,
                        int64_t depth, const BlockOptions &options) {
  OpBuilder builder(layer.op);
  Location loc = layer.op->getLoc();
  BlockedWeights weights{createConstant(builder, loc, matrix.data),
                         createConstant(builder, loc, matrix.scales),
                         createConstant(builder, loc, matrix.zeroPoints),
                         options.format.bits,
                         options.format.block,
                         depth};
  auto widen = [&](Value tensor) {
    return tensor ? createCast(builder, loc, tensor, builder.getF32Type())
                  : tensor;
  };
  Value result;
  if (auto gather = dyn_cast<GatherOp>(layer.op)) {
    result = weights.gather(builder, loc, gather.getIndices());
  } else {
    BlockedProduct product{widen(layer.op->getOperand(0)), {weights}};
    product.int8 = options.int8Activations;
    result = product.create(builder, loc);
  }
  if (auto fused = dyn_cast<FusedMatMulOp>(layer.op)) {
    Value bias = widen(fused.getBias()), residual = widen(fused.getResidual());
    result = buildEpilogue(builder, loc, result, bias, residual,
                           fused.getActivationAttr());
  }
  Type type = layer.op->getResult(0).getType();
  result = createCast(builder, loc, result, getElementTypeOrSelf(type));
  return createTypeCast(builder, loc, result, type);
}

llvm::Expected<SmallVector<std::pair<Operation *, Value>>>
qfuse::buildBlockedLayers(MutableArrayRef<Layer> layers,
                          ArrayRef<std::vector<double>> inputPowers,
                          const BlockOptions &options, unsigned threads,
                          function_ref<llvm::Error(size_t done)> proceed) {
  // A table that is also the last layer's matrix is rounded for the latter.
  SmallVector<size_t> order;
  for (bool isTable : {false, true})
    for (auto [index, layer] : llvm::enumerate(layers))
      if (layer.isTable() == isTable)
        order.push_back(index);
  // Exporters often store tied weights twice, so they are known by content.
  std::map<std::tuple<int64_t, uint64_t, uint64_t>, BlockedMatrix> known;
  SmallVector<std::pair<Operation *, Value>> replacements;
  ShortageWatch memory;
  for (auto [done, index] : llvm::enumerate(order)) {
    Layer &layer = layers[index];
    if (llvm::Error error = proceed(done))
      return error;
    if (!layer.isQuantized())
      continue;
    // Two copies as floats, and two as integers.
    if (llvm::Error error = checkMemory(11 * layer.report.weights))
      return error;
    Matrix matrix = readMatrix(layer);
    llvm::XXH128_hash_t hash = llvm::xxh3_128bits(
        {reinterpret_cast<const uint8_t *>(matrix.weights.data()),
         matrix.weights.size() * sizeof(float)});
    BlockedMatrix &blocked = known[{matrix.depth, hash.low64, hash.high64}];
    layer.report.isShared = static_cast<bool>(blocked.data);
    if (!blocked.data)
      blocked =
          store(layer.op->getContext(),
                roundInBlocks(matrix.weights,
                              getImportance(inputPowers[index], matrix.depth),
                              options.format, threads),
                matrix.rows);
    if (memory.ranOut())
      return llvm::createStringError("out of memory while rounding weights");
    if (!std::isfinite(blocked.error.signal)) {
      layer.report.floatReason = "a weight is not finite";
      continue;
    }
    layer.report.weightError = blocked.error.getRelative();
    if (!inputPowers[index].empty())
      layer.report.error = blocked.weightedError.getRelative();
    replacements.push_back(
        {layer.op, buildLayer(layer, blocked, matrix.depth, options)});
  }
  if (llvm::Error error = proceed(layers.size()))
    return error;
  return replacements;
}
