//===- Model.cpp - Models and their plans ---------------------------------===//

#include "Core/Model.h"
#include "Core/Threads.h"

#include <algorithm>
#include <cstring>

using namespace qfuse::rt;

qfuse_plan::qfuse_plan(std::string_view text) : spec(text) {
  constexpr std::string_view marker = " at=";
  if (size_t at = text.find(marker); at != std::string_view::npos) {
    location = text.substr(at + marker.size());
    text = text.substr(0, at);
  }
  op = text.substr(0, text.find(' '));
  pairs = text.substr(op.size());
}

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

qfuse_plan &qfuse_model::plan(std::string_view spec) {
  auto lock = lockState();
  auto found = plans.find(spec);
  if (found != plans.end())
    return *found->second;
  auto made = std::make_unique<qfuse_plan>(spec);
  qfuse_plan &plan = *made;
  plans.emplace(plan.spec, std::move(made));
  ++counters[QFUSE_COUNTER_PLANS_CREATED];
  return plan;
}

const qfuse_kernel_record &
qfuse_model::record(qfuse_plan &plan, const KernelChoice &choice, bool listed) {
  auto lock = lockState();
  for (const qfuse_kernel_record *record : plan.records)
    if (choice.flags == record->flags &&
        choice.implementation == record->implementation &&
        choice.arithmetic == record->arithmetic &&
        choice.reason == record->reason)
      return *record;
  plan.records.reserve(plan.records.size() + 1);
  Record &kept = records.emplace_back(Record{choice, listed, {}});
  kept.record = {plan.op.c_str(),
                 plan.location.c_str(),
                 kept.choice.arithmetic.c_str(),
                 kept.choice.implementation.c_str(),
                 kept.choice.reason.c_str(),
                 choice.flags};
  plan.records.push_back(&kept.record);
  return kept.record;
}

std::vector<const qfuse_kernel_record *> qfuse_model::listedRecords() const {
  auto lock = lockState();
  std::vector<const qfuse_kernel_record *> result;
  for (const Record &kept : records)
    if (kept.listed)
      result.push_back(&kept.record);
  return result;
}

static bool areValid(const qfuse_model_options &options) {
  auto upTo = [](int32_t value, int32_t highest) {
    return value >= 0 && value <= highest;
  };
  return upTo(options.threads, QFUSE_MAX_THREADS) &&
         upTo(options.kernels, QFUSE_KERNELS_OWN) &&
         upTo(options.int8, QFUSE_INT8_SATURATING) &&
         upTo(options.precision, QFUSE_PRECISION_BF16) &&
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
