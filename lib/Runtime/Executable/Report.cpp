//===- Report.cpp - An executable's report, as JSON -----------------------===//

#include "Failure.h"

#include <nlohmann/json.hpp>

#include <string_view>

using namespace qfuse::executable;
using JSON = nlohmann::ordered_json;

static JSON describeKernel(const qfuse_kernel_record &kernel) {
  return {{"op", kernel.op},
          {"location", kernel.location},
          {"arithmetic", kernel.arithmetic},
          {"implementation", kernel.implementation},
          {"reason", kernel.reason},
          {"reference", (kernel.flags & QFUSE_KERNEL_REFERENCE) != 0},
          {"reordered", (kernel.flags & QFUSE_KERNEL_REORDERED) != 0}};
}

static JSON describeKernels(qfuse_model *model) {
  struct List {
    JSON kernels = JSON::array();
    qfuse_status status = QFUSE_OK;
  } list;
  auto append = [](void *user, const qfuse_kernel_record *kernel) {
    List &list = *static_cast<List *>(user);
    // Generated loops are in the profile, but are no kernels of the runtime.
    if (list.status == QFUSE_OK && std::string_view(kernel->op) != "loop")
      list.status = reportFailure(
          [&] { list.kernels.push_back(describeKernel(*kernel)); });
  };
  qfuse_model_visit_kernels(model, append, &list);
  requireSuccess(list.status);
  return std::move(list.kernels);
}

static JSON describeCounters(const qfuse_model *model) {
  static constexpr std::pair<const char *, int32_t> counters[] = {
      {"plans_created", QFUSE_COUNTER_PLANS_CREATED},
      {"primitives_created", QFUSE_COUNTER_PRIMITIVES_CREATED},
      {"primitives_cached", QFUSE_COUNTER_PRIMITIVES_CACHED},
      {"weights_packed", QFUSE_COUNTER_WEIGHTS_PACKED},
      {"packed_bytes", QFUSE_COUNTER_PACKED_BYTES},
      {"released_bytes", QFUSE_COUNTER_RELEASED_BYTES},
      {"allocations", QFUSE_COUNTER_ALLOCATIONS},
      {"temporary_bytes", QFUSE_COUNTER_TEMPORARY_BYTES},
      {"reorders", QFUSE_COUNTER_REORDERS}};
  JSON values;
  for (auto [name, counter] : counters)
    values[name] = qfuse_model_counter(model, counter);
  return values;
}

qfuse_status qfuse_executable_report(const qfuse_executable *executable,
                                     qfuse_writer write, void *user) {
  return reportFailure([&] {
    requireArgument(executable, "executable");
    requireArgument(reinterpret_cast<const void *>(write), "write");
    qfuse_model *model = qfuse_executable_model(executable);
    JSON report = JSON::parse(qfuse_executable_program(executable)->report,
                              /*cb=*/nullptr, /*allow_exceptions=*/false);
    if (!report.is_object())
      throw Failure{"the program's report is not a JSON object"};
    report["kernels"] = describeKernels(model);
    report["counters"] = describeCounters(model);
    report["threads"] = qfuse_model_threads(model);
    report["isa"] = qfuse_isa();
    // A model's names need not be UTF-8, and JSON must be.
    std::string text =
        report.dump(/*indent=*/-1, /*indent_char=*/' ', /*ensure_ascii=*/false,
                    JSON::error_handler_t::replace);
    write(user, text.data(), text.size());
  });
}
