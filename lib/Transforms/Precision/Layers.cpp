//===- Layers.cpp - The ops that the quantizer rewrites -------------------===//

#include "Layers.h"
#include "Grids.h"
#include "Numbers.h"

#include "Support/Diagnostics.h"
#include "Support/Memory.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"
#include "llvm/Support/GlobPattern.h"

using namespace mlir;
using namespace mlir::qfuse;

SmallVector<std::string> Layer::getRangeNames() const {
  const std::string &name = report.name;
  if (isAttention())
    return {name + ":query", name + ":key", name + ":value"};
  return {name + ":input"};
}

int64_t Layer::getGroups() const {
  auto groups = op->getAttrOfType<IntegerAttr>("groups");
  return groups ? groups.getInt() : 1;
}

bool Layer::isGated() const {
  bool isAveraged = false, isMultiplied = false;
  for (Operation *user : op->getUsers()) {
    auto reduce = dyn_cast<ReduceOp>(user);
    if (reduce && reduce.getKind() == ReduceKind::Mean)
      isAveraged = true;
    else if (isa<MulOp>(user))
      isMultiplied = true;
    else if (!isa<tensor::DimOp>(user))
      return false;
  }
  return isConv() && isAveraged && isMultiplied;
}

ElementsAttr Layer::getStoredWeights() const {
  Value weights = getWeights();
  if (auto transpose = weights.getDefiningOp<TransposeOp>())
    weights = transpose.getInput();
  return getConstant(weights);
}

/// Empty for an op that is no layer.
static StringRef getKind(Operation *op, bool forBlocks) {
  if (!isa<MatMulOp, FusedMatMulOp, ConvOp, FusedConvOp>(op) &&
      !(forBlocks ? isa<GatherOp>(op) : isa<AttentionOp>(op)))
    return "";
  Type element = getElementTypeOrSelf(op->getResult(0));
  if (!element.isF32() && !(forBlocks && element.isFloat(16)))
    return "";
  Layer layer{op, {}};
  if (layer.isAttention())
    return "attention";
  ElementsAttr weights = layer.getStoredWeights();
  if (!weights || weights.empty())
    return "";
  RankedTensorType type = getTensorType(layer.getWeights());
  if (auto gather = dyn_cast<GatherOp>(op))
    return type.getRank() == 2 && gather.getAxis() == 0 ? "embedding" : "";
  if (!layer.isConv())
    return type.getRank() == 2 ? "matmul" : "";
  auto groups = op->getAttrOfType<IntegerAttr>("groups");
  return groups && groups.getInt() > 1 && type.getDimSize(1) == 1 ? "depthwise"
                                                                  : "conv";
}

std::vector<Layer> qfuse::findLayers(ModuleOp module, bool forBlocks) {
  std::vector<Layer> layers;
  llvm::StringMap<int> uses;
  module.walk([&](Operation *op) {
    LayerReport report;
    report.kind = getKind(op, forBlocks);
    if (report.kind.empty())
      return;
    // A file's name would keep ranges from moving with the model.
    if (auto named = op->getLoc()->findInstanceOf<NameLoc>())
      report.name = toUTF8(named.getName());
    else
      report.name = report.kind + "_" + std::to_string(layers.size());
    if (int count = ++uses[report.name]; count > 1)
      report.name += "#" + std::to_string(count);
    if (!isa<AttentionOp>(op))
      report.weights = Layer{op, {}}.getStoredWeights().getNumElements();
    layers.push_back({op, std::move(report)});
  });
  return layers;
}

/// Whether `word` names a kind, as qfuse or ONNX spells it.
static bool namesKind(StringRef word, StringRef kind) {
  return word.equals_insensitive(kind) ||
         (kind == "matmul" && word.equals_insensitive("gemm")) ||
         (kind == "depthwise" && word.equals_insensitive("conv"));
}

/// Whether `pattern` matches the layer's name, or that of a node fused into it.
static bool namesLayer(StringRef pattern, const Layer &layer) {
  std::optional<llvm::GlobPattern> glob =
      llvm::expectedToOptional(llvm::GlobPattern::create(pattern));
  auto matches = [&](StringRef name) {
    return name == pattern || (glob && glob->match(name));
  };
  return matches(layer.report.name) ||
         layer.op->getLoc()
             ->walk([&](Location loc) {
               auto named = dyn_cast<NameLoc>(loc);
               return named && matches(named.getName())
                          ? WalkResult::interrupt()
                          : WalkResult::advance();
             })
             .wasInterrupted();
}

static llvm::Error unknownLayer(StringRef pattern, ArrayRef<Layer> layers) {
  std::string message =
      ("cannot exclude '" + pattern + "': no layer has that name").str();
  auto distance = [&](const Layer &layer) {
    return pattern.edit_distance(layer.report.name);
  };
  const Layer *nearest =
      llvm::min_element(layers, [&](const Layer &lhs, const Layer &rhs) {
        return distance(lhs) < distance(rhs);
      });
  if (nearest != layers.end())
    message += " (the nearest is '" + nearest->report.name + "')";
  return llvm::createStringError(
      message +
      ", and the kinds are matmul, conv, depthwise, attention and embedding");
}

llvm::Error qfuse::excludeLayers(MutableArrayRef<Layer> layers,
                                 ArrayRef<std::string> patterns) {
  for (StringRef pattern : patterns) {
    bool known =
        namesKind(pattern, "matmul") || namesKind(pattern, "depthwise") ||
        namesKind(pattern, "attention") || namesKind(pattern, "embedding");
    for (Layer &layer : layers) {
      if (!namesKind(pattern, layer.report.kind) && !namesLayer(pattern, layer))
        continue;
      layer.report.floatReason = "excluded";
      known = true;
    }
    if (!known)
      return unknownLayer(pattern, layers);
  }
  return llvm::Error::success();
}

/// Calls `body(index, output, input channel)` for each weight of a convolution.
template <typename Body>
static void forEachConvWeight(const Layer &layer, Body body) {
  ArrayRef<int64_t> shape = getTensorType(layer.op->getOperand(1)).getShape();
  int64_t taps = llvm::product_of(shape.drop_front(2)), index = 0;
  int64_t outputsPerGroup = shape[0] / layer.getGroups();
  for (int64_t output = 0; output < shape[0]; ++output)
    for (int64_t input = 0; input < shape[1]; ++input)
      for (int64_t tap = 0; tap < taps; ++tap)
        body(index++, output, output / outputsPerGroup * shape[1] + input);
}

static std::vector<float> readWeights(const Layer &layer) {
  ConstantData stored(layer.getStoredWeights());
  std::vector<float> values(stored.size());
  stored.copyTo(values.data());
  return values;
}

/// Inputs have a mean that is not 0, so the errors of an output's weights shift
/// it by the same amount at every pixel.
static void correctBias(Layer &layer, ArrayRef<double> means) {
  QuantizedWeight &weight = layer.weight;
  std::vector<float> exact = readWeights(layer), rounded(exact.size());
  ConstantData(weight.integers).copyTo(rounded.data());
  std::vector<float> scales(weight.scales.getNumElements());
  ConstantData(weight.scales).copyTo(scales.data());
  std::vector<double> shifts(scales.size());
  forEachConvWeight(layer, [&](int64_t index, int64_t output, int64_t input) {
    double factor = weight.factors.empty() ? 1 : weight.factors[input];
    shifts[output] +=
        (exact[index] - rounded[index] * scales[output] / factor) *
        means[input];
  });
  weight.biasCorrection = makeConstant(weight.scales.getShapedType(), shifts);
}

static void quantizeWeight(Layer &layer) {
  QuantizedWeight &weight = layer.weight;
  weight.axis = layer.isConv() ? 0 : 1;
  if (auto transpose = layer.op->getOperand(1).getDefiningOp<TransposeOp>()) {
    weight.permutation = transpose.getPermutationAttr();
    weight.axis = weight.permutation[weight.axis];
  }
  ConstantData stored(layer.getStoredWeights());
  ArrayRef<int64_t> shape = stored.getType().getShape();
  std::vector<float> values = readWeights(layer);
  if (!weight.factors.empty())
    forEachConvWeight(layer, [&](int64_t index, int64_t, int64_t input) {
      values[index] *= weight.factors[input];
    });
  ChannelLayout layout{llvm::product_of(shape.take_front(weight.axis)),
                       shape[weight.axis],
                       llvm::product_of(shape.drop_front(weight.axis + 1))};

  std::vector<float> scales(layout.channels);
  if (!chooseScales(values.data(), layout, scales.data())) {
    layer.report.floatReason = "a weight is not finite";
    return;
  }
  Builder builder(layer.op->getContext());
  weight.scales = DenseElementsAttr::get(
      RankedTensorType::get(layout.channels, builder.getF32Type()),
      ArrayRef(scales));
  weight.integers =
      makeConstant(stored.getType().clone(builder.getI8Type()),
                   [&](MutableArrayRef<char> bytes) {
                     layer.report.weightError =
                         roundWeights(values.data(), layout, scales.data(),
                                      reinterpret_cast<int8_t *>(bytes.data()))
                             .getRelative();
                   });
}

llvm::Error qfuse::quantizeWeights(MutableArrayRef<Layer> layers,
                                   const Ranges *ranges) {
  std::optional<Grids> grids;
  if (ranges)
    grids.emplace(layers, *ranges);
  // Layers that read the same weights share the integers too.
  DenseMap<std::pair<Value, int>, const Layer *> done;
  for (Layer &layer : layers) {
    if (layer.isAttention() || !layer.isQuantized())
      continue;
    std::vector<float> factors;
    if (grids)
      factors = grids->find(layer.op->getOperand(0))->grid.factors;
    if (layer.weight.integers && layer.weight.factors == factors)
      continue;
    // Two copies as floats, and the integers.
    if (llvm::Error error = checkMemory(9 * layer.report.weights))
      return error;
    const Layer *&twin = done[{layer.op->getOperand(1), layer.isConv()}];
    if (twin && factors.empty()) {
      layer.weight = twin->weight;
      layer.report.weightError = twin->report.weightError;
      layer.report.floatReason = twin->report.floatReason;
    } else {
      if (factors.empty())
        twin = &layer;
      layer.weight.factors = std::move(factors);
      quantizeWeight(layer);
    }
    layer.weight.biasCorrection = {};
    if (ranges && layer.isQuantized() && layer.isConv() &&
        !layer.weight.permutation)
      if (auto found = ranges->channels.find(layer.getRangeNames()[0]);
          found != ranges->channels.end())
        correctBias(layer, found->second.mean);
  }
  return llvm::Error::success();
}
