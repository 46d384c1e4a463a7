//===- Layers.h - The ops that the quantizer rewrites -----------*- C++ -*-===//

#ifndef QFUSE_LIB_TRANSFORMS_PRECISION_LAYERS_H
#define QFUSE_LIB_TRANSFORMS_PRECISION_LAYERS_H

#include "mlir/IR/BuiltinOps.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"
#include "llvm/Support/Error.h"

#include <map>

namespace mlir::qfuse {

struct ValueInterval {
  double low = 0, high = 0;

  double getWidth() const { return high - low; }
  void include(ValueInterval other) {
    low = std::min(low, other.low);
    high = std::max(high, other.high);
  }
};

/// What calibration saw of each channel of an image. The extremes include 0.
struct ChannelStatistics {
  std::vector<double> low, high, mean;
};

/// The calibrated range of each tensor, by `LAYER:ROLE`.
struct Ranges {
  std::map<std::string, ValueInterval> byName;
  /// For those images of which calibration saw enough pixels.
  std::map<std::string, ChannelStatistics> channels;
  /// The output error of each layer that was measured, by its name.
  std::map<std::string, double> errors;
  /// The tensors of which calibration saw no element.
  std::vector<std::string> unreached;

  /// Errors name the file.
  static llvm::Expected<Ranges> read(StringRef path);
  std::string toJSON() const;
};

struct LayerReport {
  std::string name;
  /// "matmul", "conv", "depthwise", "attention" or "embedding".
  std::string kind;
  /// Why the layer stays in float; empty if it does not.
  std::string floatReason;
  int64_t weights = 0;
  /// Whether its blocked weights are those of another layer.
  bool isShared = false;
  /// The RMS error of the quantized weights, relative to their RMS.
  std::optional<double> weightError;
  /// The same for the output, with this layer alone quantized. It needs
  /// batches.
  std::optional<double> error;
};

/// A weight as symmetric i8 integers, with one scale for each output channel.
struct QuantizedWeight {
  ElementsAttr integers, scales;
  /// The axis of `integers` that the scales lie along.
  int64_t axis = 0;
  /// Takes `integers` to the layer's operand; null if they are it already.
  DenseI64ArrayAttr permutation;
  /// What each input channel's weights were multiplied by; empty for 1.
  std::vector<float> factors;
  /// Added to the bias, this makes up for the mean of the weights' errors. It
  /// may be null.
  ElementsAttr biasCorrection;
};

/// A convolution or matmul with constant weights, attention, or a lookup in a
/// constant table.
struct Layer {
  Operation *op;
  LayerReport report;
  QuantizedWeight weight = {};

  bool isAttention() const { return isa<AttentionOp>(op); }
  bool isConv() const { return isa<ConvOp, FusedConvOp>(op); }
  bool isQuantized() const { return report.floatReason.empty(); }
  bool isTable() const { return isa<GatherOp>(op); }
  int64_t getGroups() const;

  Value getWeights() const { return op->getOperand(isTable() ? 0 : 1); }
  /// The constant behind the weights, which may be transposed; or null.
  ElementsAttr getStoredWeights() const;

  /// True for a convolution whose result is only averaged and multiplied, as
  /// by squeeze-and-excitation. That result has a range too.
  bool isGated() const;
  std::string getOutputName() const { return report.name + ":output"; }

  /// The names of the ranges that it needs: those of its leading operands.
  SmallVector<std::string> getRangeNames() const;
  unsigned getActivationCount() const { return isAttention() ? 3 : 1; }
};

/// The layers of a fused module, in order, under names that are distinct.
/// Those are the products and the attention in f32; or if `forBlocks`, the
/// products and the tables in any float type of up to 32 bits.
std::vector<Layer> findLayers(ModuleOp module, bool forBlocks = false);

/// Keeps in float the layers that `patterns` name. It is an error if one names
/// neither a layer nor a kind.
llvm::Error excludeLayers(MutableArrayRef<Layer> layers,
                          ArrayRef<std::string> patterns);

/// Keeps in float the layers whose shapes make int8 slower on a CPU without
/// VNNI.
void excludeSlowLayers(MutableArrayRef<Layer> layers);

/// Fills `weight` and `report.weightError` of each layer that is quantized.
/// `ranges` is null in dynamic mode. A second call redoes only the weights
/// whose factors have changed.
llvm::Error quantizeWeights(MutableArrayRef<Layer> layers,
                            const Ranges *ranges);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_TRANSFORMS_PRECISION_LAYERS_H
