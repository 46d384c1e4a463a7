//===- Profile.cpp - Showing where the time went --------------------------===//

#include "Profile.h"

#include "Support/Diagnostics.h"
#include "Support/Tool.h"
#include "llvm/Support/FormatVariadic.h"

#include <map>

using namespace mlir::qfuse;
using namespace llvm;

namespace {

/// Events that are alike, summed for one run.
struct Row {
  const qfuse_kernel_record *kernel = nullptr;
  double calls = 0, ms = 0, operations = 0, bytes = 0;

  /// In thousands of millions a second.
  double getRate(double amount) const { return ms > 0 ? amount / ms / 1e6 : 0; }
};

} // namespace

static std::vector<Row> group(const ProfileSummary &profile, bool byLocation) {
  std::map<std::tuple<StringRef, StringRef, StringRef, int64_t>, Row> groups;
  for (const qfuse_profile_event &event : profile.events) {
    const qfuse_kernel_record &kernel = *event.kernel;
    Row &row = groups[{kernel.op, kernel.implementation,
                       byLocation ? kernel.location : "", kernel.flags}];
    double share = 1.0 / profile.runs;
    row.kernel = &kernel;
    row.calls += share;
    row.ms += share * event.duration_ns / 1e6;
    row.operations += share * event.operations;
    row.bytes += share * event.bytes;
  }
  std::vector<Row> rows;
  append_range(rows, make_second_range(groups));
  sort(rows, [](const Row &a, const Row &b) { return a.ms > b.ms; });
  return rows;
}

static void printRows(raw_ostream &os, ArrayRef<Row> rows, double totalMs,
                      bool byLocation) {
  static constexpr char kLine[] = "{0,9} {1,6} {2,6} {3,7} {4,7}  {5,-20} {6}";
  auto rate = [](double value) {
    return value > 0 ? formatv("{0:F1}", value).str() : "-";
  };
  os << formatv(kLine, "ms", "share", "calls", "Gop/s", "GB/s", "op",
                byLocation ? "location" : "kernel")
     << '\n';
  for (const Row &row : rows) {
    os << formatv(
        kLine, formatv("{0:F3}", row.ms), formatv("{0:P1}", row.ms / totalMs),
        formatv("{0:F0}", row.calls), rate(row.getRate(row.operations)),
        rate(row.getRate(row.bytes)), row.kernel->op,
        escapeControls(byLocation ? row.kernel->location
                                  : row.kernel->implementation));
    if (row.kernel->flags & QFUSE_KERNEL_REFERENCE)
      os << " [REFERENCE KERNEL]";
    if (row.kernel->flags & QFUSE_KERNEL_REORDERED)
      os << " [REORDER]";
    os << '\n';
  }
}

void ProfileSummary::print(raw_ostream &os) const {
  double runMs = totalMs / runs, outsideMs = runMs;
  std::vector<Row> kernels = group(*this, /*byLocation=*/false);
  for (const Row &row : kernels)
    outsideMs -= row.ms;
  os << formatv("Profile: {0:F3} ms a call over {1} calls, {2:F3} ms of it "
                "outside kernels and loops\n",
                runMs, runs, outsideMs);
  printRows(os, kernels, runMs, /*byLocation=*/false);
  os << "\nSlowest call sites\n";
  printRows(os, ArrayRef(group(*this, /*byLocation=*/true)).take_front(10),
            runMs, /*byLocation=*/true);
}

static json::Value describe(const Row &row) {
  const qfuse_kernel_record &kernel = *row.kernel;
  return json::Object{
      {"op", kernel.op},
      {"location", toUTF8(kernel.location)},
      {"implementation", kernel.implementation},
      {"reference", (kernel.flags & QFUSE_KERNEL_REFERENCE) != 0},
      {"reordered", (kernel.flags & QFUSE_KERNEL_REORDERED) != 0},
      {"calls", std::llround(row.calls)},
      {"ms", row.ms},
      {"operations", std::llround(row.operations)},
      {"gops", row.getRate(row.operations)},
      {"gigabytes_per_second", row.getRate(row.bytes)}};
}

json::Array ProfileSummary::toJSON() const {
  return json::Array(map_range(group(*this, /*byLocation=*/true), describe));
}

void ProfileSummary::writeTrace(raw_ostream &os) const {
  json::Array trace;
  for (const qfuse_profile_event &event : events) {
    Row row{event.kernel, 1, event.duration_ns / 1e6,
            static_cast<double>(event.operations),
            static_cast<double>(event.bytes)};
    trace.push_back(
        json::Object{{"name", event.kernel->op},
                     {"cat", "qfuse"},
                     {"ph", "X"},
                     {"pid", 1},
                     {"tid", 1},
                     {"ts", (event.start_ns - events[0].start_ns) / 1e3},
                     {"dur", event.duration_ns / 1e3},
                     {"args", describe(row)}});
  }
  os << json::Value(json::Object{{"traceEvents", std::move(trace)}}) << '\n';
}
