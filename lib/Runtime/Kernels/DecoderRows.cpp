//===- DecoderRows.cpp - Rotary embedding, gates and residual norms -------===//
//
// These kernels work on each row along the last axis by itself.
//
//===----------------------------------------------------------------------===//

#include "Microkernels/Routines.h"
#include "Operands/Epilogue.h"
#include "qfuse-c/DecoderKernels.h"

#include <algorithm>

using namespace qfuse::rt;

/// Calls `body` with the same row of each view. They are f32 with Layout::Rows,
/// and differ at most in their last extent.
template <size_t Count, typename Body>
static void forEachRow(Call &call, const View *const (&views)[Count],
                       Body body) {
  const View &lead = *views[0];
  int axes = lead.rank() - 1;
  // Finding a row takes divisions, so the innermost axis with several is
  // walked.
  int inner = axes - 1;
  while (inner > 0 && lead.extents[inner] == 1)
    --inner;
  int64_t run = axes ? lead.extents[inner] : 1;
  auto visit = [&](int64_t begin, int64_t end, int) {
    std::array<float *, Count> rows = {};
    for (int64_t row = begin, next = begin; row < end; ++row) {
      for (size_t i = 0; i < Count; ++i)
        rows[i] = row == next ? views[i]->template as<float>() +
                                    views[i]->offsetOf(row, axes)
                              : rows[i] + views[i]->strides[inner];
      if (row == next)
        next = (row / run + 1) * run;
      body(rows);
    }
  };
  parallelRanges(call.threads(), lead.extents.product(0, axes),
                 2 * lead.extents[-1], visit);
}

static View floatOperand(Call &call, const qfuse_tensor *tensor,
                         const char *name) {
  View view = call.operand(tensor, name);
  view.requireFloat();
  view.requireRank(1);
  return view;
}

/// Gives an operand the axes of `out` before the last, and Layout::Rows.
static View stageLike(Call &call, const View &operand, const View &out) {
  Dims extents = out.extents;
  extents[-1] = operand.extents[-1];
  return stage(call, operand, Layout::Rows).broadcastTo(extents);
}

namespace {
struct RotaryAttributes {
  explicit RotaryAttributes(Spec &spec)
      : interleaved(spec.flag("interleaved")), perPair(spec.flag("per_pair")) {}
  bool interleaved, perPair;
};

struct GatedAttributes {
  explicit GatedAttributes(Spec &spec) : activation(readActivation(spec)) {}
  Activation activation;
};

struct ResidualNormAttributes {
  explicit ResidualNormAttributes(Spec &spec)
      : epsilon(spec.number("epsilon", 0)) {}
  float epsilon;
};
} // namespace

qfuse_status qfuse_rotary(qfuse_context *context, qfuse_plan *plan,
                          const qfuse_tensor *input, const qfuse_tensor *cosine,
                          const qfuse_tensor *sine, const qfuse_tensor *out) {
  return runKernel(context, plan, "rotary", [&](Call &call) {
    const auto &attributes = call.attributes<RotaryAttributes>();
    View to = floatOperand(call, out, "out");
    View x = stageLike(call, floatOperand(call, input, "input"), to);
    View cosines = stageLike(call, floatOperand(call, cosine, "cosine"), to);
    View sines = stageLike(call, floatOperand(call, sine, "sine"), to);
    to.requireExtents(x.extents);
    sines.requireExtents(cosines.extents);
    int64_t size = x.extents[-1], columns = cosines.extents[-1];
    int64_t pairs = attributes.perPair ? columns : columns / 2;
    require(pairs <= size / 2 && (attributes.perPair || columns % 2 == 0),
            "tables of {} columns do not fit rows of {} elements", columns,
            size);
    if (!to.count())
      return;
    StagedResult result(call, to, Layout::Rows);
    auto rotate = routines().decoder.rotate;
    forEachRow(call, {&x, &cosines, &sines, &result.view}, [&](auto &rows) {
      rotate({rows[0], rows[1], rows[2], rows[3], pairs, attributes.interleaved,
              attributes.perPair});
      std::copy(rows[0] + 2 * pairs, rows[0] + size, rows[3] + 2 * pairs);
    });
    result.commit();
    call.operations = 3.0 * to.count();
    call.useOwn("rotary");
  });
}

qfuse_status qfuse_gated(qfuse_context *context, qfuse_plan *plan,
                         const qfuse_tensor *gate, const qfuse_tensor *up,
                         const qfuse_tensor *out) {
  return runKernel(context, plan, "gated", [&](Call &call) {
    Activation activation = call.attributes<GatedAttributes>().activation;
    View gates = floatOperand(call, gate, "gate");
    View ups = floatOperand(call, up, "up"),
         to = floatOperand(call, out, "out");
    ups.requireExtents(gates.extents);
    to.requireExtents(gates.extents);
    if (!to.count())
      return;
    gates = stage(call, gates, Layout::Rows);
    ups = stage(call, ups, Layout::Rows);
    StagedResult result(call, to, Layout::Rows);
    int64_t length = to.extents[-1];
    forEachRow(call, {&gates, &ups, &result.view}, [&](auto &rows) {
      routines().activate(rows[0], rows[2], length, activation);
      routines().decoder.multiply(rows[2], rows[1], rows[2], length);
    });
    result.commit();
    call.operations = 2.0 * to.count();
    call.useOwn("gated");
  });
}

qfuse_status qfuse_residual_norm(qfuse_context *context, qfuse_plan *plan,
                                 const qfuse_tensor *input,
                                 const qfuse_tensor *residual,
                                 const qfuse_tensor *scale,
                                 const qfuse_tensor *out) {
  return runKernel(context, plan, "residual_norm", [&](Call &call) {
    float epsilon = call.attributes<ResidualNormAttributes>().epsilon;
    View lhs = floatOperand(call, input, "input");
    View rhs = floatOperand(call, residual, "residual");
    View to = floatOperand(call, out, "out");
    rhs.requireExtents(lhs.extents);
    Dims stacked = lhs.extents;
    stacked.insert(0, 2);
    to.requireExtents(stacked);
    int64_t length = to.extents[-1];
    const float *scales =
        stageVector(call, call.optionalOperand(scale, "scale"), length);
    if (!to.count())
      return;
    lhs = stage(call, lhs, Layout::Rows).withAxis(0);
    rhs = stage(call, rhs, Layout::Rows).withAxis(0);
    StagedResult result(call, to, Layout::Rows);
    View sums = result.view.sliced(0, 0, 1),
         norms = result.view.sliced(0, 1, 1);
    forEachRow(call, {&lhs, &rhs, &sums, &norms}, [&](auto &rows) {
      routines().decoder.add(rows[0], rows[1], rows[2], length);
      routines().normalize(rows[2], rows[3], length, scales, nullptr, epsilon,
                           /*rms=*/true);
    });
    result.commit();
    call.operations = 5.0 * lhs.count();
    call.useOwn("residual_norm");
  });
}
