//===- Call.h - One call of a kernel ----------------------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_CORE_CALL_H
#define QFUSE_RUNTIME_CORE_CALL_H

#include "Core/Context.h"
#include "Core/Threads.h"

namespace qfuse::rt {

/// What a kernel works with. Only its accessors may be used in parallel bodies.
class Call {
public:
  Call(qfuse_context &context, qfuse_plan &plan)
      : context(context), plan(plan) {}
  Call(const Call &) = delete;
  ~Call();

  qfuse_model &model() const { return context.model; }
  const qfuse_model_options &options() const { return context.model.options; }
  int threads() const { return options().threads; }
  bool prefersOneDNN() const {
    return options().kernels == QFUSE_KERNELS_ONEDNN;
  }

  template <typename T>
  const T &attributes() {
    return plan.attributes<T>();
  }

  /// Checks an operand or a result, and counts its bytes for the profile.
  View operand(const qfuse_tensor *tensor, const char *name);
  View optionalOperand(const qfuse_tensor *tensor, const char *name) {
    return tensor ? operand(tensor, name) : View();
  }

  /// Memory that lasts until the kernel returns, aligned to 64 bytes.
  void *allocateBytes(int64_t bytes);
  template <typename T>
  T *allocate(int64_t count) {
    return static_cast<T *>(allocateBytes(checkedProduct({count, sizeof(T)})));
  }
  /// Gives such memory back early. Null is ignored.
  void release(void *block);
  View temporary(qfuse_dtype dtype, const Dims &extents);

  /// `source` in the form that `fill` writes: made once for the model if it is
  /// a constant, else for this call. `fill` must not pack or cache primitives.
  const void *packed(const View &source, const Packing &packing,
                     FunctionRef<void(void *packed)> fill);

  /// The model's primitive for `key`; see ShapeCache::get(). Layers may share a
  /// plan, so those with constant `weights` are told apart by their address.
  ShapeCache::Object primitive(const void *weights, size_t quota,
                               const std::string &key,
                               FunctionRef<ShapeCache::Object()> make);

  /// Names one of our own kernels as the implementation: "qfuse:NAME:ISA".
  void useOwn(std::string_view name, std::string_view reason = "");
  /// Notes that an operand or the result was copied to another layout or type.
  void noteReorder();

  /// Goes into the kernel record, unless `implementation` stays empty.
  KernelChoice choice;
  /// For the profile.
  double operations = 0, bytes = 0;

private:
  qfuse_context &context;
  qfuse_plan &plan;
  std::vector<void *> temporaries;
};

/// Scratch memory for each thread of a call, on cache lines of its own.
template <typename T>
class PerThread {
public:
  PerThread(Call &call, int64_t count)
      : stride(roundUp(count, 64)),
        data(call.allocate<T>(checkedProduct({stride, call.threads()}))) {}
  T *operator[](int thread) const { return data + thread * stride; }

private:
  int64_t stride;
  T *data;
};

/// The body of every exported kernel: checks that `plan` is for `op`, runs
/// `kernel`, records and times it, and turns what it throws into a status.
qfuse_status runKernel(qfuse_context *context, qfuse_plan *plan, const char *op,
                       FunctionRef<void(Call &)> kernel) noexcept;

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_CORE_CALL_H
