//===- Append.cpp - qfuse_append ------------------------------------------===//

#include "Operands/Map.h"
#include "qfuse-c/DecoderKernels.h"

#include <algorithm>

using namespace qfuse::rt;

namespace {

struct AppendAttributes {
  explicit AppendAttributes(Spec &spec)
      : axis(spec.integer("axis", 0)), truncates(spec.flag("truncates")) {}
  int64_t axis;
  bool truncates;
};

/// Writes the sequences that share a start.
struct Appender {
  /// Gives the positions [first, end) of `out` those of `past` before `kept`,
  /// and zeros from there on.
  void carry(int64_t first, int64_t end, int64_t kept) const;
  void write(int64_t start, bool truncates) const;

  Call &call;
  View past, update, out;
  int axis;
  bool inPlace;
};

} // namespace

void Appender::carry(int64_t first, int64_t end, int64_t kept) const {
  kept = std::clamp(kept, first, end);
  if (first < kept && !inPlace)
    copy(call, past.sliced(axis, first, kept - first),
         out.sliced(axis, first, kept - first));
  int64_t zero = 0;
  if (kept < end)
    copy(call, View::dense(&zero, out.dtype, {}),
         out.sliced(axis, kept, end - kept));
}

void Appender::write(int64_t start, bool truncates) const {
  int64_t count = update.extents[axis], length = out.extents[axis];
  require(start >= 0 && start <= length - count,
          "{} positions from position {} on do not fit a cache of length {}",
          count, start, length);
  if (!out.count())
    return;
  carry(0, start, past.extents[axis]);
  if (count)
    copy(call, update, out.sliced(axis, start, count));
  carry(start + count, length, truncates && !inPlace ? 0 : past.extents[axis]);
}

static bool sharesBuffer(const View &past, const View &out) {
  bool same = past.data == out.data;
  for (int axis = 0; axis < out.rank(); ++axis)
    same &= past.strides[axis] == out.strides[axis] ||
            std::min(past.extents[axis], out.extents[axis]) <= 1;
  return same;
}

qfuse_status qfuse_append(qfuse_context *context, qfuse_plan *plan,
                          const qfuse_tensor *past, const qfuse_tensor *update,
                          const qfuse_tensor *starts, const qfuse_tensor *out) {
  return runKernel(context, plan, "append", [&](Call &call) {
    const auto &attributes = call.attributes<AppendAttributes>();
    // What stays in place is no traffic for the profile to count.
    View from = View::of(past, "past"), to = View::of(out, "out");
    View added = call.operand(update, "update");
    require(attributes.axis >= 0 && attributes.axis < to.rank(),
            "out {} has no axis {}", to.extents, attributes.axis);
    int axis = attributes.axis;
    for (const View *view : {&from, &added}) {
      view->requireType({to.dtype});
      view->requireRank(to.rank(), to.rank());
      Dims extents = to.extents;
      extents[axis] = view->extents[axis];
      view->requireExtents(extents);
    }
    bool inPlace = sharesBuffer(from, to);
    call.bytes += inPlace ? added.bytes() : from.bytes() + to.bytes();
    call.useOwn(inPlace ? "append_in_place" : "append");
    call.choice.arithmetic = "none";

    View places = call.optionalOperand(starts, "starts");
    if (places) {
      places.requireType({QFUSE_I64});
      places.requireRank(1, 1);
    }
    if (!places || places.count() == 1)
      return Appender{call, from, added, to, axis, inPlace}.write(
          places ? *places.as<int64_t>() : from.extents[axis],
          attributes.truncates);
    require(axis > 0, "starts along the first axis need another to append to");
    places.requireExtents({to.extents[0]});
    for (int64_t b = 0; b < to.extents[0]; ++b)
      Appender{call,
               from.sliced(0, b, 1),
               added.sliced(0, b, 1),
               to.sliced(0, b, 1),
               axis,
               inPlace}
          .write(places.as<int64_t>()[b * places.strides[0]],
                 attributes.truncates);
  });
}
