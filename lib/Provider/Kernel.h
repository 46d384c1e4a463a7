//===- Kernel.h - A compiled group, as ONNX Runtime runs it -----*- C++ -*-===//

#ifndef QFUSE_LIB_PROVIDER_KERNEL_H
#define QFUSE_LIB_PROVIDER_KERNEL_H

#include "Options.h"
#include "Serialize.h"

#include <atomic>
#include <mutex>

namespace qfuse::provider {

/// Turns what `action` throws into a status, for ONNX Runtime's C ABI.
template <typename Action>
OrtStatus *toStatus(Action action) noexcept {
  try {
    action();
    return nullptr;
  } catch (const Ort::Exception &error) {
    return Ort::GetApi().CreateStatus(error.GetOrtErrorCode(), error.what());
  } catch (const std::exception &error) {
    return Ort::GetApi().CreateStatus(ORT_FAIL, error.what());
  }
}

/// How many threads a session's kernels plan for. Its pool decides how many
/// really work.
class ThreadCount {
public:
  explicit ThreadCount(int32_t chosen) : threads(chosen) {}

  int32_t get(const Ort::KernelContext &context);

  /// The session's runs that have started and not ended.
  std::atomic<int> runs = 0;

private:
  std::once_flag counted;
  int32_t threads;
};

class Kernel : public OrtNodeComputeInfo {
public:
  /// `node` is the one that has replaced the group. If the blueprint has
  /// guesses, the constants must be among its inputs.
  Kernel(Blueprint blueprint, Executable compiled, Ort::ConstNode node,
         const Options &options, ThreadCount &threads);

private:
  /// The code for some shapes of the inputs.
  struct Variant {
    /// The first has the code and the weights. The second, which runs, is made
    /// of those in the first call, when the thread count can be known.
    Executable compiled, executable = nullptr;
  };

  qfuse_executable *prepare(const Ort::KernelContext &context,
                            const std::vector<Shape> &shapes);
  void run(Ort::KernelContext context);

  Blueprint blueprint;
  const Options &options;
  ThreadCount &threads;
  std::mutex preparing;
  /// By the shapes that they were compiled for.
  std::map<std::vector<Shape>, Variant> variants;
  /// Where the node has each input, constant and output of the compiled model.
  std::vector<size_t> inputPositions, constantPositions, outputPositions;
};

} // namespace qfuse::provider

#endif // QFUSE_LIB_PROVIDER_KERNEL_H
