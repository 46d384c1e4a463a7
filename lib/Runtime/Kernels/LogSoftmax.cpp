//===- LogSoftmax.cpp - qfuse_log_softmax ---------------------------------===//

#include "Microkernels/Routines.h"
#include "Operands/Staging.h"
#include "qfuse-c/LayerKernels.h"

using namespace qfuse::rt;

namespace {
struct NoAttributes {
  explicit NoAttributes(Spec &) {}
};
} // namespace

qfuse_status qfuse_log_softmax(qfuse_context *context, qfuse_plan *plan,
                               const qfuse_tensor *input,
                               const qfuse_tensor *out) {
  return runKernel(context, plan, "log_softmax", [&](Call &call) {
    call.attributes<NoAttributes>();
    View from = call.operand(input, "input"), to = call.operand(out, "out");
    from.requireFloat();
    from.requireRank(1);
    to.requireFloat();
    to.requireExtents(from.extents);
    if (!to.count())
      return;

    from = stage(call, from, Layout::Matrix);
    StagedResult result(call, to, Layout::Matrix);
    int64_t length = to.extents[-1];
    int64_t inStride = rowStrideOf(from), outStride = rowStrideOf(result.view);
    parallelRanges(call.threads(), to.count() / length, 4 * length,
                   [&](int64_t begin, int64_t end, int) {
                     for (int64_t row = begin; row < end; ++row)
                       routines().norms.logSoftmax(
                           from.as<float>() + row * inStride,
                           result.view.as<float>() + row * outStride, length);
                   });
    result.commit();
    call.operations = 5.0 * to.count();
    call.useOwn("log_softmax");
  });
}
