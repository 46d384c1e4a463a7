//===- Softmax.cpp - qfuse_softmax ----------------------------------------===//

#include "Kernels/Scores.h"
#include "Microkernels/Routines.h"
#include "Operands/Staging.h"
#include "qfuse-c/Kernels.h"

#include <algorithm>
#include <cstring>

using namespace qfuse::rt;

namespace {
struct SoftmaxAttributes : ScoreAttributes {
  explicit SoftmaxAttributes(Spec &spec)
      : ScoreAttributes(spec), axis(spec.integer("axis", 0)) {}
  int64_t axis;
};
} // namespace

/// Both views are [..., queries, keys] and have Layout::Rows. Without
/// `scores` there are no steps and no rules for NaN.
static void softmaxRows(Call &call, const Scores *scores, const View &input,
                        const View &out) {
  constexpr int64_t mostRows = 16, blockElements = 4096;
  int axes = out.rank() - 2;
  int64_t queries = out.extents[-2], keys = out.extents[-1];
  int64_t height = std::clamp<int64_t>(blockElements / keys, 1, mostRows);
  int64_t blocks = divideUp(queries, height), stride = out.strides[-2];
  auto runBlocks = [&](int64_t begin, int64_t end, int) {
    for (int64_t block = begin; block < end; ++block) {
      int64_t matrix = block / blocks, first = block % blocks * height;
      int64_t rows = std::min(height, queries - first);
      const float *from = input.as<float>() + input.offsetOf(matrix, axes);
      float *to = out.as<float>() + out.offsetOf(matrix, axes) + first * stride;
      for (int64_t r = 0; r < rows; ++r) {
        const float *row = from + (first + r) * input.strides[-2];
        if (scores)
          std::memmove(to + r * stride, row, keys * sizeof(float));
        else
          routines().norms.softmax(row, to + r * stride, keys);
      }
      if (!scores)
        continue;
      Exponentials results[mostRows];
      scores->exponentiate(matrix, first, rows, to, stride, results,
                           {0, keys, keys, 0});
      for (int64_t r = 0; r < rows; ++r)
        scores->normalize(to + r * stride, results[r]);
    }
  };
  parallelRanges(call.threads(), out.extents.product(0, axes) * blocks,
                 4 * std::min(height, queries) * keys, runBlocks);
}

qfuse_status qfuse_softmax(qfuse_context *context, qfuse_plan *plan,
                           const qfuse_tensor *input, const qfuse_tensor *steps,
                           const qfuse_tensor *out) {
  return runKernel(context, plan, "softmax", [&](Call &call) {
    const auto &attributes = call.attributes<SoftmaxAttributes>();
    View from = call.operand(input, "input"), to = call.operand(out, "out");
    from.requireFloat();
    to.requireFloat();
    from = from.broadcastTo(to.extents);
    require(attributes.axis >= 0 && attributes.axis < to.rank(),
            "input has no axis {}", attributes.axis);
    Dims order;
    for (int axis = 0; axis < to.rank(); ++axis)
      if (axis != attributes.axis)
        order.append(axis);
    order.append(attributes.axis);
    Scores scores(call, attributes, steps, to.extents, order);
    if (!to.count())
      return;

    auto asMatrices = [&](const View &view) {
      return view.rank() == 1 ? view.withAxis(0) : view.permuted(order);
    };
    StagedResult result(call, asMatrices(to), Layout::Rows);
    bool isPlain = attributes.steps.empty() && !attributes.nanToZero &&
                   !attributes.maskedToZero && !attributes.byLogSumExp;
    softmaxRows(call, isPlain ? nullptr : &scores,
                stage(call, asMatrices(from), Layout::Rows), result.view);
    result.commit();
    call.operations = 5.0 * to.count();
    call.useOwn("softmax", call.prefersOneDNN()
                               ? "oneDNN's softmax takes no masks or NaN rules"
                               : "");
  });
}
