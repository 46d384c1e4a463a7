//===- Extrema.cpp - qfuse_extrema ----------------------------------------===//

#include "Kernels/Extrema.h"
#include "Microkernels/Routines.h"
#include "Operands/Staging.h"
#include "qfuse-c/Kernels.h"

#include <algorithm>
#include <cmath>

using namespace qfuse::rt;

Extrema::Extrema(Call &call, const qfuse_tensor *leastTensor,
                 const qfuse_tensor *greatestTensor)
    : call(call), least(call.operand(leastTensor, "least")),
      greatest(call.operand(greatestTensor, "greatest")) {
  for (const View *view : {&least, &greatest}) {
    view->requireType({QFUSE_F32});
    require(view->count() == 1, "{} needs one element, but is {}", view->name,
            view->extents);
  }
  for (int thread = 0; thread < call.threads(); ++thread)
    *parts[thread] = {{INFINITY, -INFINITY}, 0};
}

void Extrema::include(const float *values, int64_t rows, int64_t columns,
                      int64_t stride, int thread) const {
  routines().widenBounds(values, rows, columns, stride, parts[thread]->bounds);
  parts[thread]->count += rows * columns;
}

void Extrema::commit(const View &whole) const {
  whole.requireType({QFUSE_F32});
  int64_t included = 0;
  for (int thread = 0; thread < call.threads(); ++thread)
    included += parts[thread]->count;
  if (included < whole.count()) {
    View distinct = stage(call, whole.withoutRepeats(), Layout::Dense);
    parallelRanges(call.threads(), distinct.count(), 1,
                   [&](int64_t begin, int64_t end, int thread) {
                     include(distinct.as<float>() + begin, 1, end - begin, 0,
                             thread);
                   });
  }
  float low = INFINITY, high = -INFINITY;
  for (int thread = 0; thread < call.threads() && !std::isnan(low); ++thread) {
    // These give their first operand if it is NaN.
    low = std::min(parts[thread]->bounds[0], low);
    high = std::max(parts[thread]->bounds[1], high);
  }
  *least.as<float>() = low;
  *greatest.as<float>() = high;
}

qfuse_status qfuse_extrema(qfuse_context *context, qfuse_plan *plan,
                           const qfuse_tensor *input, const qfuse_tensor *least,
                           const qfuse_tensor *greatest) {
  return runKernel(context, plan, "extrema", [&](Call &call) {
    View from = call.operand(input, "input");
    Extrema(call, least, greatest).commit(from);
    call.operations = 2.0 * from.count();
    call.useOwn("extrema");
  });
}
