//===- Staging.cpp - Copies tensors that a kernel cannot use as is --------===//

#include "Operands/Staging.h"
#include "Operands/Map.h"

namespace qfuse::rt {

bool hasLayout(const View &view, Layout layout) {
  if (layout == Layout::Any || view.rank() == 0)
    return true;
  if (layout == Layout::Dense)
    return view.isDense();
  int64_t stride;
  return view.hasDenseRows() &&
         (layout == Layout::Rows || view.collapses(0, view.rank() - 1, stride));
}

int64_t rowStrideOf(const View &view) {
  int64_t stride;
  view.collapses(0, view.rank() - 1, stride);
  return stride;
}

static void noteCopy(Call &call, const View &view, qfuse_dtype dtype) {
  call.noteReorder();
  if (view.dtype == QFUSE_BF16 && dtype == QFUSE_F32 &&
      call.choice.reason.empty())
    call.choice.reason = "bf16 is widened to f32";
}

View stage(Call &call, const View &view, Layout layout, qfuse_dtype dtype) {
  if (view.dtype == dtype && hasLayout(view, layout))
    return view;
  // What repeats is copied once, where the layout allows that.
  View source = view;
  if (layout <= Layout::Rows)
    source = view.withoutRepeats();
  if (layout == Layout::Rows && view.rank())
    source.extents[-1] = view.extents[-1];
  View staged = call.temporary(dtype, source.extents);
  staged.name = view.name;
  copy(call, source, staged);
  noteCopy(call, view, dtype);
  return staged.broadcastTo(view.extents);
}

const float *stageVector(Call &call, const View &vector, int64_t count) {
  if (!vector)
    return nullptr;
  vector.requireFloat();
  return stage(call, vector.broadcastTo({count}), Layout::Dense).as<float>();
}

StagedResult::StagedResult(Call &call, const View &out, Layout layout,
                           qfuse_dtype dtype)
    : view(out), call(call), out(out) {
  if (out.dtype != dtype || !hasLayout(out, layout))
    view = call.temporary(dtype, out.extents);
}

void StagedResult::commit() {
  if (view.data == out.data)
    return;
  copy(call, view, out);
  noteCopy(call, out, view.dtype);
}

} // namespace qfuse::rt
