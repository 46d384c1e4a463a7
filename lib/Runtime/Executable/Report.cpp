//===- Report.cpp - An executable's report, as JSON -----------------------===//

#include "Failure.h"

#include <cstdio>
#include <string_view>

using namespace qfuse::executable;

/// The length of the well-formed UTF-8 character that opens `text`, or 0.
static size_t measureCharacter(std::string_view text) {
  unsigned char first = text[0];
  if (first < 0x80)
    return 1;
  size_t length = first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : 2;
  if (first < 0xc2 || first > 0xf4 || text.size() < length)
    return 0;
  uint32_t code = first & (0xff >> (length + 1));
  for (size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xc0) != 0x80)
      return 0;
    code = code << 6 | (text[i] & 0x3f);
  }
  uint32_t least = length == 4 ? 0x10000 : length == 3 ? 0x800 : 0x80;
  bool surrogate = code >= 0xd800 && code < 0xe000;
  return code < least || code > 0x10ffff || surrogate ? 0 : length;
}

static std::string quote(std::string_view text) {
  std::string json = "\"";
  while (!text.empty()) {
    size_t length = measureCharacter(text);
    unsigned char first = text[0];
    if (length == 0 || first < 0x20 || first == '"' || first == '\\') {
      char escape[7];
      std::snprintf(escape, sizeof(escape), "\\u%04x", length ? first : 0xfffd);
      json += escape;
    } else {
      json += text.substr(0, length);
    }
    text.remove_prefix(length ? length : 1);
  }
  return json + '"';
}

static std::string describeKernel(const qfuse_kernel_record &kernel) {
  auto flag = [&](int64_t bit) {
    return kernel.flags & bit ? "true" : "false";
  };
  return "{\"op\":" + quote(kernel.op) +
         ",\"location\":" + quote(kernel.location) +
         ",\"arithmetic\":" + quote(kernel.arithmetic) +
         ",\"implementation\":" + quote(kernel.implementation) +
         ",\"reason\":" + quote(kernel.reason) +
         ",\"reference\":" + flag(QFUSE_KERNEL_REFERENCE) +
         ",\"reordered\":" + flag(QFUSE_KERNEL_REORDERED) + "}";
}

static std::string describeKernels(qfuse_model *model) {
  struct List {
    std::string json;
    qfuse_status status = QFUSE_OK;
  } list;
  auto append = [](void *user, const qfuse_kernel_record *kernel) {
    List &list = *static_cast<List *>(user);
    // Generated loops are in the profile, but are no kernels of the runtime.
    if (list.status == QFUSE_OK && std::string_view(kernel->op) != "loop")
      list.status = reportFailure([&] {
        list.json += (list.json.empty() ? "" : ",") + describeKernel(*kernel);
      });
  };
  qfuse_model_visit_kernels(model, append, &list);
  requireSuccess(list.status);
  return "[" + list.json + "]";
}

static std::string describeCounters(const qfuse_model *model) {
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
  std::string json;
  for (auto [name, counter] : counters)
    json += (json.empty() ? "{" : ",") + quote(name) + ":" +
            std::to_string(qfuse_model_counter(model, counter));
  return json + "}";
}

qfuse_status qfuse_executable_report(const qfuse_executable *executable,
                                     qfuse_writer write, void *user) {
  return reportFailure([&] {
    requireArgument(executable, "executable");
    requireArgument(reinterpret_cast<const void *>(write), "write");
    qfuse_model *model = qfuse_executable_model(executable);
    // The compiler's object has keys of its own; ours go before its last brace.
    std::string_view known = qfuse_executable_program(executable)->report;
    std::string json =
        std::string(known.substr(0, known.rfind('}'))) +
        ",\"kernels\":" + describeKernels(model) +
        ",\"counters\":" + describeCounters(model) +
        ",\"threads\":" + std::to_string(qfuse_model_threads(model)) +
        ",\"isa\":" + quote(qfuse_isa()) + "}";
    write(user, json.data(), json.size());
  });
}
