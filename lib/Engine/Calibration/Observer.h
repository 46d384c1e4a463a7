//===- Observer.h - Watches tensors while a model runs ----------*- C++ -*-===//

#ifndef QFUSE_LIB_ENGINE_CALIBRATION_OBSERVER_H
#define QFUSE_LIB_ENGINE_CALIBRATION_OBSERVER_H

#include "Quantize.h"

#include "mlir/IR/Builders.h"

namespace mlir::qfuse {

/// Puts the inputs of each batch in the order of the entry's arguments. Refuses
/// NaN, a missing input, and a set with no elements.
llvm::Expected<std::vector<CalibrationBatch>>
orderBatches(ModuleOp module, ArrayRef<CalibrationBatch> batches,
             StringRef entry);

/// Adds calls to a module that hand its tensors to callbacks, each as soon as
/// it is computed, so that no more memory is live than in an ordinary run.
class Observer {
public:
  using Callback = std::function<llvm::Error(ArrayRef<ArrayRef<float>>)>;

  explicit Observer(ModuleOp module) : module(module) {}

  /// Has `callback` see the elements of one or two f32 `tensors`, at the
  /// builder's place.
  void watch(OpBuilder &builder, ValueRange tensors, Callback callback);

  /// Compiles the module, and runs it on the results of `orderBatches`.
  llvm::Error run(ArrayRef<CalibrationBatch> batches, StringRef stage,
                  const QuantizeOptions &options);

private:
  static qfuse_status receive(qfuse_context *context, const qfuse_tensor *index,
                              const qfuse_tensor *first,
                              const qfuse_tensor *second);

  ModuleOp module;
  std::vector<Callback> callbacks;
};

} // namespace mlir::qfuse

#endif // QFUSE_LIB_ENGINE_CALIBRATION_OBSERVER_H
