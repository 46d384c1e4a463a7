//===- Speed.cpp - Layers that are faster in f32 --------------------------===//
//
// Without VNNI, an 8-bit product saves a third to a half of the time of its
// multiplications, but rearranges its input and scales its result, which f32
// need not. These rules name the shapes at which that costs more than it saves.
// They follow the kernels' choices in Runtime/Kernels/Quantized.
//
//===----------------------------------------------------------------------===//

#include "Layers.h"

#include "qfuse/Dialect/QFuse/IR/Builders.h"

using namespace mlir;
using namespace mlir::qfuse;

/// A layer with fewer multiplications takes some microseconds in either type.
static constexpr double kNegligibleWork = 1 << 18;

/// What is assumed of an image whose extents are dynamic.
static constexpr int64_t kTypicalSide = 64;

static constexpr int64_t kShortestSum = 64, kFewestOutputs = 32;

/// The extents of a layer's result between its batch and its channels.
static SmallVector<int64_t> getImageExtents(const Layer &layer) {
  return llvm::map_to_vector(
      getTensorType(layer.op->getResult(0)).getShape().drop_front().drop_back(),
      [](int64_t extent) {
        return ShapedType::isDynamic(extent) ? kTypicalSide : extent;
      });
}

static bool hasWinogradOnlyInF32(const Layer &layer, ArrayRef<int64_t> shape) {
  auto isOne = [&](StringRef name) {
    return llvm::all_of(
        layer.op->getAttrOfType<DenseI64ArrayAttr>(name).asArrayRef(),
        [](int64_t step) { return step == 1; });
  };
  if (shape.size() != 4 || shape[2] != 3 || shape[3] != 3 ||
      layer.getGroups() != 1 || !isOne("strides") || !isOne("dilations"))
    return false;
  // On small images, f32 has only tiles of 2x2, which int8's plain product
  // keeps up with.
  int64_t channels = std::min(shape[0], shape[1]);
  return channels >= 16 && channels < 32 && shape[0] % 8 == 0 &&
         shape[1] % 8 == 0;
}

/// Empty unless `layer` is faster in f32.
static std::string explainSlowness(const Layer &layer) {
  ArrayRef<int64_t> shape = getTensorType(layer.op->getOperand(1)).getShape();
  int64_t outputs = layer.isConv() ? shape[0] : shape[1];
  int64_t depth = layer.report.weights / outputs;
  auto work = static_cast<double>(layer.report.weights);
  for (int64_t extent : getImageExtents(layer))
    work *= static_cast<double>(extent);
  if (work < kNegligibleWork)
    return "";
  if (layer.report.kind == "depthwise")
    return "a depthwise window has no sum over channels";
  if (depth < kShortestSum)
    return "its sums have only " + std::to_string(depth) + " terms";
  if (int64_t sharers = outputs / layer.getGroups(); sharers < kFewestOutputs)
    return "each input serves only " + std::to_string(sharers) + " outputs";
  if (layer.isConv() && hasWinogradOnlyInF32(layer, shape))
    return "with " + std::to_string(shape[1]) +
           " channels only f32 has Winograd's algorithm";
  return "";
}

void qfuse::excludeSlowLayers(MutableArrayRef<Layer> layers) {
  for (Layer &layer : layers)
    if (layer.isQuantized() && !layer.isAttention())
      if (std::string reason = explainSlowness(layer); !reason.empty())
        layer.report.floatReason = "slower in int8 without VNNI: " + reason;
}
