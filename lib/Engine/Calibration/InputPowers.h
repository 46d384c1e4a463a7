//===- InputPowers.h - How large each input of a product is -----*- C++ -*-===//

#ifndef QFUSE_LIB_ENGINE_CALIBRATION_INPUTPOWERS_H
#define QFUSE_LIB_ENGINE_CALIBRATION_INPUTPOWERS_H

#include "Quantize.h"

namespace mlir::qfuse {

/// For each layer, the mean square of each column of its input over `batches`.
/// It is empty unless the layer is a matmul that saw finite inputs.
llvm::Expected<std::vector<std::vector<double>>>
measureInputPowers(ModuleOp module, ArrayRef<Layer> layers,
                   ArrayRef<CalibrationBatch> batches,
                   const QuantizeOptions &options);

/// Makes up a batch for a model that reads tokens: random ones, with masks that
/// keep them all, and an empty cache. Nothing if no input indexes a table.
llvm::Expected<std::optional<CalibrationBatch>>
makeTokenBatch(ArrayRef<Layer> layers, StringRef entry);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_ENGINE_CALIBRATION_INPUTPOWERS_H
