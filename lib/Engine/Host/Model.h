//===- Model.h - A model that is ready to run -------------------*- C++ -*-===//

#ifndef QFUSE_LIB_ENGINE_HOST_MODEL_H
#define QFUSE_LIB_ENGINE_HOST_MODEL_H

#include "Tensor.h"
#include "qfuse-c/Executable.h"

namespace mlir::qfuse {

using Profile = std::vector<qfuse_profile_event>;

/// Owns a `qfuse_executable`, whether that was compiled just now or ahead of
/// time. Any number of threads may run it at once.
class Model {
public:
  explicit Model(qfuse_executable *executable = nullptr)
      : executable(executable, qfuse_executable_destroy) {}

  /// Loads a library that `compileLibrary` made.
  static llvm::Expected<Model> open(llvm::StringRef path, int threads = 0);

  /// An empty name stands for `main`, or for the only function.
  llvm::Expected<const qfuse_function *> find(llvm::StringRef name = {}) const;

  /// Appends to `profile`, if given, events that last as long as the model.
  llvm::Expected<std::vector<Tensor>>
  run(llvm::ArrayRef<Tensor> inputs, const qfuse_function *function = nullptr,
      Profile *profile = nullptr) const;

  /// The report, as JSON.
  llvm::Expected<std::string> getReport() const;

  qfuse_executable *get() const { return executable.get(); }
  qfuse_executable *release() { return executable.release(); }

private:
  std::unique_ptr<qfuse_executable, void (*)(qfuse_executable *)> executable;
};

inline llvm::ArrayRef<qfuse_value> getInputs(const qfuse_function &function) {
  return {function.inputs, static_cast<size_t>(function.input_count)};
}

/// The runtime's last error on this thread, unless `status` is QFUSE_OK.
llvm::Error toError(qfuse_status status);

/// An error, with the code `interrupted`, if this thread's host wants its work
/// to end. See `qfuse_set_interrupt_check`.
llvm::Error checkInterrupt();

} // namespace mlir::qfuse

#endif // QFUSE_LIB_ENGINE_HOST_MODEL_H
