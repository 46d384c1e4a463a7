//===- Model.h - Models and their plans -------------------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_CORE_MODEL_H
#define QFUSE_RUNTIME_CORE_MODEL_H

#include "Core/Outputs.h"
#include "Core/ShapeCache.h"
#include "Core/Spec.h"
#include "Core/WeightStore.h"

namespace qfuse::rt {

/// How one call of a kernel ran; see qfuse_kernel_record.
struct KernelChoice {
  std::string arithmetic = "f32", implementation, reason;
  int64_t flags = 0;
  /// If not null, the op that is recorded in place of the plan's.
  const char *op = nullptr;
};

} // namespace qfuse::rt

struct qfuse_plan {
  qfuse_plan(std::string_view spec, std::string_view location);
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

  /// `spec` is `op` and then `pairs`.
  const std::string spec, op, pairs, location;

private:
  void parse(std::shared_ptr<const void> (*make)(qfuse::rt::Spec &));

  std::atomic<bool> parsed{false};
  std::shared_ptr<const void> parsedAttributes;
};

struct qfuse_model {
  explicit qfuse_model(const qfuse_model_options &options);

  /// Without a `location`, the spec may end with one. Neither this nor `record`
  /// takes a lock for what it has seen before.
  qfuse_plan &plan(std::string_view spec, std::string_view location);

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
    Record(const qfuse_plan &plan, qfuse::rt::KernelChoice given, bool listed);
    Record(const Record &) = delete;

    qfuse::rt::KernelChoice choice;
    bool listed;
    qfuse_kernel_record record;
  };

  qfuse::rt::AppendOnlyTable<qfuse_plan> plans;
  /// The address of a record's plan is its hash.
  qfuse::rt::AppendOnlyTable<Record> records;
  qfuse::rt::OutputRecycling recycling;
};

#endif // QFUSE_RUNTIME_CORE_MODEL_H
