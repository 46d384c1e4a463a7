//===- Layers.cpp - The ops that the quantizer rewrites -------------------===//

#include "Layers.h"
#include "Numbers.h"

#include "Support/Diagnostics.h"
#include "Support/Memory.h"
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

/// The constant behind a product's weights, which may be transposed.
static ElementsAttr getStoredWeights(Operation *product) {
  Value weights = product->getOperand(1);
  if (auto transpose = weights.getDefiningOp<TransposeOp>())
    weights = transpose.getInput();
  return getConstant(weights);
}

static bool isConv(Operation *op) { return isa<ConvOp, FusedConvOp>(op); }

/// Empty for an op that is no layer.
static StringRef getKind(Operation *op) {
  if (!isa<AttentionOp, MatMulOp, FusedMatMulOp, ConvOp, FusedConvOp>(op) ||
      !getElementTypeOrSelf(op->getResult(0)).isF32())
    return "";
  if (isa<AttentionOp>(op))
    return "attention";
  ElementsAttr weights = getStoredWeights(op);
  if (!weights || weights.empty())
    return "";
  RankedTensorType type = getTensorType(op->getOperand(1));
  if (!isConv(op))
    return type.getRank() == 2 ? "matmul" : "";
  auto groups = op->getAttrOfType<IntegerAttr>("groups");
  return groups && groups.getInt() > 1 && type.getDimSize(1) == 1 ? "depthwise"
                                                                  : "conv";
}

std::vector<Layer> qfuse::findLayers(ModuleOp module) {
  std::vector<Layer> layers;
  llvm::StringMap<int> uses;
  module.walk([&](Operation *op) {
    LayerReport report;
    report.kind = getKind(op);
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
      report.weights = getStoredWeights(op).getNumElements();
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
      message + ", and the kinds are matmul, conv, depthwise and attention");
}

llvm::Error qfuse::excludeLayers(MutableArrayRef<Layer> layers,
                                 ArrayRef<std::string> patterns) {
  for (StringRef pattern : patterns) {
    bool known = namesKind(pattern, "matmul") ||
                 namesKind(pattern, "depthwise") ||
                 namesKind(pattern, "attention");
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

static void quantizeWeight(Layer &layer) {
  QuantizedWeight &weight = layer.weight;
  weight.axis = isConv(layer.op) ? 0 : 1;
  if (auto transpose = layer.op->getOperand(1).getDefiningOp<TransposeOp>()) {
    weight.permutation = transpose.getPermutationAttr();
    weight.axis = weight.permutation[weight.axis];
  }
  ConstantData stored(getStoredWeights(layer.op));
  ArrayRef<int64_t> shape = stored.getType().getShape();
  std::vector<float> values(stored.size());
  stored.copyTo(values.data());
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

llvm::Error qfuse::quantizeWeights(MutableArrayRef<Layer> layers) {
  // Layers that read the same weights share the integers too.
  DenseMap<std::pair<Value, int>, const Layer *> done;
  for (Layer &layer : layers) {
    if (layer.isAttention() || !layer.isQuantized())
      continue;
    auto [it, fresh] =
        done.insert({{layer.op->getOperand(1), isConv(layer.op)}, &layer});
    if (fresh) {
      // A copy as floats, and the integers.
      if (llvm::Error error = checkMemory(5 * layer.report.weights))
        return error;
      quantizeWeight(layer);
      continue;
    }
    layer.weight = it->second->weight;
    layer.report.weightError = it->second->report.weightError;
    layer.report.floatReason = it->second->report.floatReason;
  }
  return llvm::Error::success();
}
