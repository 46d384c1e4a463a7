//===- Pool.cpp - qfuse_pool ----------------------------------------------===//

#include "OneDNN/Kernels.h"
#include "Operands/Staging.h"
#include "Operands/Window.h"
#include "qfuse-c/Kernels.h"

using namespace qfuse::rt;

namespace {
struct PoolAttributes : WindowAttributes {
  explicit PoolAttributes(Spec &spec)
      : WindowAttributes(spec),
        kind(PoolKind(
            Spec::parseChoice(spec.text("kind").value_or(""), "kind of pooling",
                              {"max", "average", "average_with_padding"}))),
        window(spec.integers("window")) {}
  PoolKind kind;
  Dims window;
};
} // namespace

static void pool(Call &call, PoolKind kind, const Window &window,
                 const View &input, const View &out) {
  const Routines &simd = routines();
  qfuse_dtype dtype = kind == PoolKind::Max && input.dtype == out.dtype
                          ? input.dtype
                          : qfuse_dtype(QFUSE_F32);
  auto routine = kind != PoolKind::Max ? simd.averagePool
                 : dtype == QFUSE_I8   ? simd.maxPoolI8
                 : dtype == QFUSE_U8   ? simd.maxPoolU8
                 : dtype == QFUSE_BF16 ? simd.maxPoolBF16
                                       : simd.maxPool;
  WindowRow row = {};
  row.divisor = kind == PoolKind::AverageWithPadding ? window.taps() : 0;
  StagedResult result(call, out, Layout::Rows, dtype);
  forEachWindowRow(call, window, stage(call, input, Layout::Rows, dtype),
                   nullptr, View(), result.view, row, routine);
  result.commit();
  call.useOwn("pool");
  if (!input.isFloat())
    call.choice.arithmetic = "int8";
}

qfuse_status qfuse_pool(qfuse_context *context, qfuse_plan *plan,
                        const qfuse_tensor *input, const qfuse_tensor *out) {
  return runKernel(context, plan, "pool", [&](Call &call) {
    const auto &attributes = call.attributes<PoolAttributes>();
    View from = call.operand(input, "input"), to = call.operand(out, "out");
    if (attributes.kind == PoolKind::Max && !from.isFloat()) {
      from.requireType({QFUSE_F32, QFUSE_BF16, QFUSE_I8, QFUSE_U8});
      to.requireType({from.dtype});
    } else {
      from.requireFloat();
      to.requireFloat();
    }
    Window window(attributes, from, attributes.window);
    to.requireExtents(window.resultExtents(from.extents[0], from.extents[-1]));
    if (!to.count())
      return;
    call.operations = double(to.count()) * window.taps();
    if (!call.prefersOneDNN() || attributes.kind == PoolKind::Max ||
        !onednn::averagePool(call, attributes.kind != PoolKind::Average, window,
                             from, to))
      pool(call, attributes.kind, window, from, to);
  });
}
