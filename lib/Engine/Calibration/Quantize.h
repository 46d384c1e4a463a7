//===- Quantize.h - Quantizing a float model --------------------*- C++ -*-===//

#ifndef QFUSE_LIB_ENGINE_CALIBRATION_QUANTIZE_H
#define QFUSE_LIB_ENGINE_CALIBRATION_QUANTIZE_H

#include "Engine/Host/Tensor.h"
#include "Transforms/Precision/BlockedLayers.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/JSON.h"

namespace mlir::qfuse {

struct CalibrationBatch {
  /// What errors call it, such as its file.
  std::string name;
  /// By the input's name, or by its position as `0` or `arr_0`.
  NamedTensors inputs;
};

/// Reads the .npz and .npy files of a folder in order of name, or one such
/// file.
llvm::Expected<std::vector<CalibrationBatch>> readBatches(StringRef path);

struct QuantizeOptions {
  enum class Mode { Static, Dynamic, Weights };
  enum class Method { MinMax, Percentile, Entropy };
  enum class Target { Host, Avx2, Vnni };

  Mode mode = Mode::Static;
  Method method = Method::MinMax;
  /// The share of values, in percent, that Method::Percentile keeps at each
  /// end.
  double percentile = 99.999;
  /// Layers to leave in float: names, shell patterns of names, or kinds.
  std::vector<std::string> exclude;
  /// The CPU whose speed decides which layers stay in float.
  Target target = Target::Host;
  /// A layer whose measured output error is larger stays in float.
  double maxError = 0.1;
  /// For Mode::Weights.
  BlockOptions blocks;
  /// Used in place of calibration. Batches then only measure the errors.
  std::optional<Ranges> ranges;
  /// The function that the batches are for; empty for the default one.
  std::string entry;
  int32_t threads = 0;
  /// Called before the first batch or layer of a stage, and after each.
  std::function<void(StringRef stage, size_t done, size_t total)> progress;
};

struct QuantizeReport {
  /// In the model's order.
  std::vector<LayerReport> layers;
  /// Of all layers, excluded or not. Empty in dynamic mode.
  Ranges ranges;
  /// In weights mode, the inputs that said which weights matter most.
  std::string weightedBy;

  llvm::json::Object toJSON() const;
  /// Prints a table with the largest error first.
  void print(raw_ostream &os) const;
};

/// Rewrites `module`, which is on tensors, so that its convolutions, weight
/// matmuls and, in static mode, attention compute on 8-bit integers; or so
/// that its matmuls and tables have blocked weights. After a
/// failure the module is of no further use.
llvm::Expected<QuantizeReport> quantize(ModuleOp module,
                                        ArrayRef<CalibrationBatch> batches,
                                        const QuantizeOptions &options = {});

} // namespace mlir::qfuse

#endif // QFUSE_LIB_ENGINE_CALIBRATION_QUANTIZE_H
