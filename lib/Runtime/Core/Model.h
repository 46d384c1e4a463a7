//===- Model.h - Models and their plans -------------------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_CORE_MODEL_H
#define QFUSE_RUNTIME_CORE_MODEL_H

#include "Core/Outputs.h"
#include "Core/ShapeCache.h"
#include "Core/Spec.h"
#include "Core/WeightStore.h"

#include <deque>

namespace qfuse::rt {

/// How one call of a kernel ran; see qfuse_kernel_record.
struct KernelChoice {
  std::string arithmetic = "f32", implementation, reason;
  int64_t flags = 0;
};

} // namespace qfuse::rt

struct qfuse_plan {
  explicit qfuse_plan(std::string_view text);
  qfuse_plan(const qfuse_plan &) = delete;

  /// The attributes, as a `T` made once from a `Spec &`. A plan has one `T`.
  template <typename T>
  const T &attributes() {
    if (!parsed.load(std::memory_order_acquire))
      parse([](qfuse::rt::Spec &spec) -> std::shared_ptr<const void> {
        return std::make_shared<T>(spec);
      });
    return *static_cast<const T *>(parsedAttributes.get());
  }

  const std::string spec;
  std::string op, pairs, location;

private:
  friend struct qfuse_model;
  void parse(std::shared_ptr<const void> (*make)(qfuse::rt::Spec &));

  std::atomic<bool> parsed{false};
  std::shared_ptr<const void> parsedAttributes;
  std::vector<const qfuse_kernel_record *> records;
};

struct qfuse_model {
  explicit qfuse_model(const qfuse_model_options &options);

  qfuse_plan &plan(std::string_view spec);

  /// The lasting record of `choice` at a call site. Only `listed` ones appear
  /// in listedRecords().
  const qfuse_kernel_record &
  record(qfuse_plan &plan, const qfuse::rt::KernelChoice &choice, bool listed);
  std::vector<const qfuse_kernel_record *> listedRecords() const;

  /// With `threads` resolved, and without the weight table.
  qfuse_model_options options;
  qfuse::rt::Counters counters{};
  qfuse::rt::WeightStore weights;
  qfuse::rt::ShapeCache primitives;

private:
  struct Record {
    qfuse::rt::KernelChoice choice;
    bool listed;
    qfuse_kernel_record record;
  };

  std::unordered_map<std::string_view, std::unique_ptr<qfuse_plan>> plans;
  std::deque<Record> records;
  qfuse::rt::OutputRecycling recycling;
};

#endif // QFUSE_RUNTIME_CORE_MODEL_H
