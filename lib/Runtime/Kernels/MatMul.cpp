//===- MatMul.cpp - qfuse_matmul ------------------------------------------===//

#include "Kernels/Gemm.h"
#include "OneDNN/Kernels.h"
#include "Operands/Epilogue.h"
#include "qfuse-c/Kernels.h"

using namespace qfuse::rt;

namespace {
struct MatMulAttributes {
  explicit MatMulAttributes(Spec &spec) : activation(readActivation(spec)) {}
  Activation activation;
};
} // namespace

/// Gives `lhs` and `rhs` the same leading axes, and returns the product's
/// extents.
static Dims broadcastBatches(View &lhs, View &rhs) {
  require(lhs.extents[-1] == rhs.extents[-2],
          "cannot multiply extents {} by {}", lhs.extents, rhs.extents);
  while (lhs.rank() < rhs.rank())
    lhs = lhs.withAxis(0);
  while (rhs.rank() < lhs.rank())
    rhs = rhs.withAxis(0);
  Dims left = lhs.extents, right = rhs.extents;
  for (int axis = 0; axis < lhs.rank() - 2; ++axis)
    left[axis] = right[axis] = left[axis] == 1 ? right[axis] : left[axis];
  lhs = lhs.broadcastTo(left);
  rhs = rhs.broadcastTo(right);
  left[-1] = right[-1];
  return left;
}

/// The distinct matrices of `rhs`. A single one has rank 2, so that it has one
/// packed form whatever the batch is.
static View distinctMatrices(const View &rhs) {
  View distinct = rhs.withoutRepeats();
  distinct.extents[-2] = rhs.extents[-2];
  distinct.extents[-1] = rhs.extents[-1];
  for (int axis = rhs.rank() - 3; axis >= 0; --axis) {
    if (distinct.extents[axis] == 1) {
      distinct.extents.erase(axis);
      distinct.strides.erase(axis);
    }
  }
  // A repeated row or column may have any extent in the next call.
  distinct.constant &= distinct.withoutRepeats().extents == distinct.extents;
  return distinct;
}

static void multiply(Call &call, const View &lhs, const View &rhs,
                     const Epilogue &epilogue) {
  const View &addend = epilogue.addend, &out = epilogue.out;
  View left = stage(call, lhs, Layout::Rows), matrices = distinctMatrices(rhs);
  bool sole = rhs.extents[-2] > 1 && rhs.extents[-1] > 1;
  const float *packed = packMatrices(call, matrices, matrices.rank() - 2, sole);

  // Which packed matrix each position of the batch uses.
  int batchAxes = out.rank() - 2;
  View right = rhs;
  int64_t size = packedSize(rhs.extents[-2], rhs.extents[-1]);
  for (int axis = batchAxes - 1; axis >= 0; --axis) {
    bool varies = rhs.extents[axis] > 1 && rhs.strides[axis];
    right.strides[axis] = varies ? size : 0;
    size *= varies ? rhs.extents[axis] : 1;
  }

  // Products that share a matrix become one with more rows, where they can.
  Gemm gemm;
  auto rowsCollapse = [&](int first) {
    int last = out.rank() - 1;
    return left.collapses(first, last, gemm.leftStride) &&
           out.collapses(first, last, gemm.outStride) &&
           (!addend || addend.collapses(first, last, gemm.addendStride));
  };
  while (batchAxes && !right.strides[batchAxes - 1] &&
         rowsCollapse(batchAxes - 1))
    --batchAxes;
  rowsCollapse(batchAxes);
  gemm.batches = out.extents.product(0, batchAxes);
  gemm.rows = out.extents.product(batchAxes, out.rank() - 1);
  gemm.columns = out.extents[-1];
  gemm.depth = lhs.extents[-1];
  gemm.activation = epilogue.activation;
  gemm.run(call, [&](int64_t batch) -> Gemm::Operands {
    auto at = [&](const View &view) {
      return view ? view.as<float>() + view.offsetOf(batch, batchAxes)
                  : nullptr;
    };
    return {at(left), packed + right.offsetOf(batch, batchAxes), epilogue.bias,
            at(addend), at(out)};
  });
  call.useOwn("gemm");
}

qfuse_status qfuse_matmul(qfuse_context *context, qfuse_plan *plan,
                          const qfuse_tensor *lhs, const qfuse_tensor *rhs,
                          const qfuse_tensor *bias,
                          const qfuse_tensor *residual,
                          const qfuse_tensor *out) {
  return runKernel(context, plan, "matmul", [&](Call &call) {
    View left = call.operand(lhs, "lhs"), right = call.operand(rhs, "rhs");
    for (const View *operand : {&left, &right}) {
      operand->requireFloat();
      operand->requireRank(2);
    }
    Dims extents = broadcastBatches(left, right);
    int64_t depth = left.extents[-1];
    qfuse_dtype arithmetic = onednn::chooseArithmetic(call, left, right);
    bool useOneDNN =
        depth && (call.prefersOneDNN() || arithmetic == QFUSE_BF16);
    withEpilogue(
        call, extents, call.optionalOperand(bias, "bias"),
        call.optionalOperand(residual, "residual"), call.operand(out, "out"),
        call.attributes<MatMulAttributes>().activation,
        useOneDNN ? Layout::Dense : Layout::Rows,
        [&](const Epilogue &epilogue) {
          call.operations = 2.0 * epilogue.out.count() * depth;
          if (!useOneDNN)
            return multiply(call, left, right, epilogue);
          View matrices = distinctMatrices(right);
          onednn::matmul(call, left, matrices.rank() == 2 ? matrices : right,
                         epilogue, arithmetic);
        });
  });
}
