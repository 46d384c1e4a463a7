//===- Model.cpp - Models and their plans ---------------------------------===//

#include "Core/Model.h"
#include "Core/Threads.h"

#include <algorithm>
#include <cstring>

using namespace qfuse::rt;

qfuse_plan::qfuse_plan(std::string_view spec, std::string_view location)
    : spec(spec), op(spec.substr(0, spec.find(' '))),
      pairs(spec.substr(op.size())), location(location) {}

void qfuse_plan::parse(std::shared_ptr<const void> (*make)(Spec &)) {
  Spec reader(pairs);
  std::shared_ptr<const void> attributes = make(reader);
  reader.requireAllRead();
  auto lock = lockState();
  if (!parsedAttributes)
    parsedAttributes = std::move(attributes);
  parsed.store(true, std::memory_order_release);
}

qfuse_model::qfuse_model(const qfuse_model_options &given)
    : options(given), weights(given, counters), primitives(counters) {
  if (!options.threads)
    options.threads = qfuse_default_threads();
  options.weights = nullptr;
  options.weight_count = 0;
}

qfuse_plan &qfuse_model::plan(std::string_view spec,
                              std::string_view location) {
  constexpr std::string_view marker = " at=";
  if (size_t at = spec.find(marker); at != std::string_view::npos) {
    if (location.empty())
      location = spec.substr(at + marker.size());
    spec = spec.substr(0, at);
  }
  std::hash<std::string_view> hashText;
  uint64_t hash = 31 * hashText(spec) + hashText(location);
  auto matches = [&](const qfuse_plan &plan) {
    return plan.spec == spec && plan.location == location;
  };
  if (qfuse_plan *found = plans.find(hash, matches))
    return *found;
  auto lock = lockState();
  if (qfuse_plan *found = plans.find(hash, matches))
    return *found;
  qfuse_plan &made = plans.add(hash, spec, location);
  ++counters[QFUSE_COUNTER_PLANS_CREATED];
  return made;
}

qfuse_model::Record::Record(const qfuse_plan &plan, KernelChoice given,
                            bool listed)
    : choice(std::move(given)), listed(listed),
      record{choice.op ? choice.op : plan.op.c_str(),
             plan.location.c_str(),
             choice.arithmetic.c_str(),
             choice.implementation.c_str(),
             choice.reason.c_str(),
             choice.flags} {}

const qfuse_kernel_record &
qfuse_model::record(qfuse_plan &plan, const KernelChoice &choice, bool listed) {
  auto hash = reinterpret_cast<uintptr_t>(&plan);
  auto matches = [&](const Record &kept) {
    return choice.flags == kept.choice.flags &&
           choice.implementation == kept.choice.implementation &&
           choice.arithmetic == kept.choice.arithmetic &&
           choice.reason == kept.choice.reason;
  };
  if (const Record *found = records.find(hash, matches))
    return found->record;
  auto lock = lockState();
  if (const Record *found = records.find(hash, matches))
    return found->record;
  return records.add(hash, plan, choice, listed).record;
}

std::vector<const qfuse_kernel_record *> qfuse_model::listedRecords() const {
  auto lock = lockState();
  std::vector<const qfuse_kernel_record *> result;
  records.forEach([&](const Record &kept) {
    if (kept.listed)
      result.push_back(&kept.record);
  });
  return result;
}

static bool areValid(const qfuse_model_options &options) {
  auto upTo = [](int32_t value, int32_t highest) {
    return value >= 0 && value <= highest;
  };
  return upTo(options.threads, QFUSE_MAX_THREADS) &&
         upTo(options.kernels, QFUSE_KERNELS_OWN) &&
         upTo(options.int8, QFUSE_INT8_SATURATING) &&
         upTo(options.precision, QFUSE_PRECISION_INT8) &&
         options.weight_count >= 0 &&
         (options.weights || !options.weight_count);
}

qfuse_status qfuse_model_create(const qfuse_model_options *given,
                                qfuse_model **model) {
  if (!model)
    return QFUSE_INVALID_ARGUMENT;
  *model = nullptr;
  qfuse_model_options options = {};
  if (given && given->size < int64_t(sizeof(given->size)))
    return QFUSE_INVALID_ARGUMENT;
  if (given)
    std::memcpy(&options, given,
                std::min<size_t>(given->size, sizeof(options)));
  if (!areValid(options))
    return QFUSE_INVALID_ARGUMENT;
  try {
    *model = new qfuse_model(options);
    return QFUSE_OK;
  } catch (const Error &error) {
    return error.status;
  } catch (const std::exception &) {
    return QFUSE_OUT_OF_MEMORY;
  }
}

void qfuse_model_destroy(qfuse_model *model) { delete model; }

int32_t qfuse_model_threads(const qfuse_model *model) {
  return model ? model->options.threads : 0;
}

int64_t qfuse_model_counter(const qfuse_model *model, int32_t counter) {
  if (!model || counter < 0 || size_t(counter) >= model->counters.size())
    return -1;
  return model->counters[counter];
}

void qfuse_model_visit_kernels(qfuse_model *model,
                               void (*visit)(void *,
                                             const qfuse_kernel_record *),
                               void *user) {
  if (!model || !visit)
    return;
  std::vector<const qfuse_kernel_record *> records;
  try {
    records = model->listedRecords();
  } catch (const std::bad_alloc &) {
    return;
  }
  for (const qfuse_kernel_record *record : records)
    visit(user, record);
}
