//===- Binary.cpp - qfuse_quantized_binary --------------------------------===//

#include "Kernels/Quantized/Operands.h"
#include "Operands/Epilogue.h"
#include "qfuse-c/Int8Kernels.h"

#include <algorithm>
#include <tuple>

using namespace qfuse::rt;
using namespace qfuse::rt::int8;

namespace {
struct BinaryAttributes {
  explicit BinaryAttributes(Spec &spec)
      : multiplies(Spec::parseChoice(spec.text("kind").value_or(""), "kind",
                                     {"add", "mul"})),
        activation(readActivation(spec)) {}
  bool multiplies;
  Activation activation;
};
} // namespace

/// Orders the axes as they lie in `views[0]`, so that tensors which are
/// transposed alike are read in the order of memory.
static void followMemory(std::array<View, 3> &views) {
  int rank = views[0].rank();
  std::array<int64_t, QFUSE_MAX_RANK> axes;
  for (int axis = 0; axis < rank; ++axis)
    axes[axis] = axis;
  auto key = [&](int64_t axis) {
    return std::tuple(views[0].extents[axis] == 1, views[0].strides[axis],
                      -axis);
  };
  std::sort(axes.begin(), axes.begin() + rank,
            [&](int64_t a, int64_t b) { return key(a) > key(b); });
  Dims order;
  for (int axis = 0; axis < rank; ++axis)
    order.append(axes[axis]);
  for (View &view : views)
    view = view.permuted(order).withAxis(0);
}

/// Whether the axes from `first` on are one run of adjacent elements, or of
/// one.
static bool isRun(const View &view, int first, bool &repeats) {
  int64_t stride = 0;
  bool even = view.collapses(first, view.rank(), stride);
  repeats = stride == 0 || view.extents.product(first, view.rank()) == 1;
  return even && (repeats || stride == 1);
}

static void combine(Call &call, const QuantizedTensor &lhs,
                    const QuantizedTensor &rhs, const QuantizedTensor &out) {
  const auto &attributes = call.attributes<BinaryAttributes>();
  std::array<View, 3> views = {out.view, lhs.view.broadcastTo(out.view.extents),
                               rhs.view.broadcastTo(out.view.extents)};
  if (!out.view.count())
    return;
  followMemory(views);
  StagedResult result(call, views[0], Layout::Rows, out.view.dtype);
  const View &to = result.view;
  View &a = views[1], &b = views[2];
  for (View *view : {&a, &b})
    if (view->strides[-1] != 0)
      *view = stage(call, *view, Layout::Rows, view->dtype);

  BinaryRun prototype = {};
  prototype.lhsQuantization = lhs.quantization;
  prototype.rhsQuantization = rhs.quantization;
  prototype.outQuantization = out.quantization;
  prototype.multiplies = attributes.multiplies;
  prototype.activation = attributes.activation;
  int axes = 0;
  for (bool unused; !isRun(to, axes, unused) ||
                    !isRun(a, axes, prototype.lhsRepeats) ||
                    !isRun(b, axes, prototype.rhsRepeats);)
    ++axes;

  constexpr int64_t pieceLength = 16384;
  int64_t length = to.extents.product(axes, to.rank());
  int64_t pieces = divideUp(length, pieceLength);
  auto runPieces = [&](int64_t begin, int64_t end, int) {
    BinaryRun run = prototype;
    for (int64_t index = begin; index < end; ++index) {
      int64_t row = index / pieces, first = index % pieces * pieceLength;
      auto at = [&](const View &view, bool repeats) {
        return view.as<uint8_t>() + view.offsetOf(row, axes) +
               (repeats ? 0 : first);
      };
      run.lhs = at(a, run.lhsRepeats);
      run.rhs = at(b, run.rhsRepeats);
      run.out = at(to, false);
      run.count = std::min(pieceLength, length - first);
      routines().binary(run);
    }
  };
  parallelRanges(call.threads(), to.extents.product(0, axes) * pieces,
                 2 * std::min(pieceLength, length), runPieces);
  result.commit();
  call.operations = to.count();
  call.choice.arithmetic = "int8";
  call.useOwn(attributes.multiplies ? "quantized_mul" : "quantized_add",
              "8-bit elements are scaled in f32 registers, as if unfused");
}

qfuse_status qfuse_quantized_binary(
    qfuse_context *context, qfuse_plan *plan, const qfuse_tensor *lhs,
    const qfuse_tensor *lhs_scale, const qfuse_tensor *lhs_zero_point,
    const qfuse_tensor *rhs, const qfuse_tensor *rhs_scale,
    const qfuse_tensor *rhs_zero_point, const qfuse_tensor *out_scale,
    const qfuse_tensor *out_zero_point, const qfuse_tensor *out) {
  return runKernel(context, plan, "quantized_binary", [&](Call &call) {
    combine(call, {call, lhs, lhs_scale, lhs_zero_point, "lhs"},
            {call, rhs, rhs_scale, rhs_zero_point, "rhs"},
            {call, out, out_scale, out_zero_point, "out"});
  });
}
