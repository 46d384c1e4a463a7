//===- Gather.cpp - qfuse_gather ------------------------------------------===//
//
// Resizing, padding and reversing pick the same few neighbours in every row. So
// the indices are studied once, and each row is then a series of shuffles.
//
//===----------------------------------------------------------------------===//

#include "Microkernels/Routines.h"
#include "Operands/Staging.h"
#include "qfuse-c/LayerKernels.h"

#include <algorithm>
#include <cstring>

using namespace qfuse::rt;

namespace {

struct GatherAttributes {
  explicit GatherAttributes(Spec &spec) : axes(spec.integers("axes")) {}
  Dims axes;
};

/// An axis of the result, with strides in elements.
struct Axis {
  int64_t extent = 1, in = 0, out = 0;
  /// If set, where each index lies in the input.
  const int64_t *offsets = nullptr;

  int64_t offsetOf(int64_t index) const {
    return offsets ? offsets[index] : index * in;
  }
};

} // namespace

static const int64_t *readOffsets(Call &call, const View &indices,
                                  const View &in, int axis) {
  int64_t *offsets = call.allocate<int64_t>(indices.extents[0]);
  int64_t extent = in.extents[axis];
  for (int64_t i = 0; i < indices.extents[0]; ++i) {
    int64_t at = i * indices.strides[0];
    int64_t index = indices.dtype == QFUSE_I64 ? indices.as<int64_t>()[at]
                                               : indices.as<int32_t>()[at];
    require(-extent <= index && index < extent,
            "an index is out of range for axis {}", axis);
    offsets[i] = (index < 0 ? index + extent : index) * in.strides[axis];
  }
  return offsets;
}

/// Joins the neighbours that have no indices, and leaves at least two axes.
static std::vector<Axis> mergeAxes(const std::vector<Axis> &axes) {
  std::vector<Axis> merged(2);
  for (Axis axis : axes) {
    const Axis &outer = merged.back();
    if (!axis.offsets && axis.extent == 1)
      continue;
    if (merged.size() > 2 && !axis.offsets && !outer.offsets &&
        outer.in == axis.in * axis.extent &&
        outer.out == axis.out * axis.extent) {
      axis.extent *= outer.extent;
      merged.pop_back();
    }
    merged.push_back(axis);
  }
  return merged;
}

/// The vectors that cover a row. The last overlaps its neighbour.
static std::vector<Pick> planPicks(const Axis &column) {
  int64_t lanes = routines().lanes;
  const int64_t *offsets = column.offsets;
  int64_t end = *std::max_element(offsets, offsets + column.extent) + 1;
  std::vector<Pick> picks(divideUp(column.extent, lanes));
  for (size_t i = 0; i < picks.size(); ++i) {
    Pick &pick = picks[i];
    pick.target = std::min<int64_t>(i * lanes, column.extent - lanes);
    const int64_t *own = offsets + pick.target;
    auto [least, most] = std::minmax_element(own, own + lanes);
    pick.source = *most - *least < lanes ? std::min(*least, end - lanes) : -1;
    for (int64_t lane = 0; lane < lanes; ++lane)
      pick.lanes[lane] = own[lane] - pick.source;
  }
  return picks;
}

template <typename T>
static void gatherAll(Call &call, const std::vector<Axis> &axes, const T *in,
                      T *out, int64_t count) {
  const Axis column = axes.back(), row = axes[axes.size() - 2];
  bool isAdjacent = column.in == 1 && column.out == 1;
  std::vector<Pick> picks;
  if (sizeof(T) == 4 && column.offsets && isAdjacent &&
      column.extent >= routines().lanes)
    picks = planPicks(column);

  constexpr int64_t mostRows = 64;
  auto gatherRows = [&](int64_t next, int64_t end, int) {
    for (int64_t rows; next < end; next += rows) {
      int64_t first = next % row.extent, rest = next / row.extent;
      rows = std::min({mostRows, end - next, row.extent - first});
      const T *from = in;
      T *to = out + first * row.out;
      for (auto axis = axes.rbegin() + 2; axis != axes.rend(); ++axis) {
        from += axis->offsetOf(rest % axis->extent);
        to += rest % axis->extent * axis->out;
        rest /= axis->extent;
      }
      int64_t starts[mostRows];
      for (int64_t r = 0; r < rows; ++r)
        starts[r] = row.offsetOf(first + r);
      if constexpr (sizeof(T) == 4) {
        if (!picks.empty()) {
          routines().pickRows({picks.data(), int64_t(picks.size()), starts,
                               column.offsets, rows, from, to, row.out});
          continue;
        }
      }
      for (int64_t r = 0; r < rows; ++r, to += row.out) {
        if (isAdjacent && !column.offsets)
          std::memcpy(to, from + starts[r], column.extent * sizeof(T));
        else
          for (int64_t c = 0; c < column.extent; ++c)
            to[c * column.out] = from[starts[r] + column.offsetOf(c)];
      }
    }
  };
  parallelRanges(call.threads(), count / column.extent, column.extent,
                 gatherRows);
}

qfuse_status qfuse_gather(qfuse_context *context, qfuse_plan *plan,
                          const qfuse_tensor *input,
                          const qfuse_tensor *indices,
                          const qfuse_tensor *out) {
  return runKernel(context, plan, "gather", [&](Call &call) {
    const Dims &picked = call.attributes<GatherAttributes>().axes;
    View from = call.operand(input, "input"), to = call.operand(out, "out");
    to.requireType({from.dtype});
    require(indices || !picked.size(), "the axes have no indices");
    // The copy transposes in tiles, which pays if much of the input is read.
    if (from.rank() && 4 * to.count() >= from.count())
      from = stage(call, from, Layout::Rows, from.dtype);

    Dims extents = from.extents;
    std::vector<Axis> axes(from.rank());
    for (int64_t axis : picked) {
      require(axis >= 0 && axis < from.rank() && !axes[axis].offsets,
              "input has no further axis {}", axis);
      View vector = call.operand(indices++, "indices");
      vector.requireType({QFUSE_I32, QFUSE_I64});
      vector.requireRank(1, 1);
      extents[axis] = vector.extents[0];
      axes[axis].offsets = readOffsets(call, vector, from, axis);
    }
    to.requireExtents(extents);
    if (!to.count())
      return;
    for (int axis = 0; axis < from.rank(); ++axis)
      axes[axis] = {extents[axis], from.strides[axis], to.strides[axis],
                    axes[axis].offsets};

    auto run = [&](auto element) {
      using T = decltype(element);
      gatherAll(call, mergeAxes(axes), from.as<T>(), to.as<T>(), to.count());
    };
    int64_t size = to.elementSize();
    size == 1   ? run(uint8_t())
    : size == 2 ? run(uint16_t())
    : size == 4 ? run(uint32_t())
                : run(uint64_t());
    call.choice.arithmetic = "none";
    call.useOwn("gather");
  });
}
