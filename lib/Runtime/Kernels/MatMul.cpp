//===- MatMul.cpp - qfuse_matmul ------------------------------------------===//

#include "Kernels/Gemm.h"
#include "OneDNN/Kernels.h"
#include "Operands/Epilogue.h"
#include "qfuse-c/Kernels.h"

using namespace qfuse::rt;

namespace {
struct MatMulAttributes {
  explicit MatMulAttributes(Spec &spec)
      : activation(readActivation(spec)), microkernel(readMicrokernel(spec)) {}
  Activation activation;
  const Microkernel *microkernel;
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

/// See packMatrices() for `sole`.
static void multiply(Call &call, const Microkernel &kernel, const View &lhs,
                     const View &rhs, const Epilogue &epilogue, bool sole) {
  const View &addend = epilogue.addend, &out = epilogue.out;
  View left = stage(call, lhs, Layout::Rows, operandTypeOf(kernel));
  View matrices = distinctMatrices(rhs);
  sole &= rhs.extents[-2] > 1 && rhs.extents[-1] > 1;
  const Word *packed =
      packMatrices(call, kernel, matrices, matrices.rank() - 2, sole);

  // Which packed matrix each position of the batch uses.
  int batchAxes = out.rank() - 2;
  View right = rhs;
  int64_t size = kernel.packedSize(rhs.extents[-2], rhs.extents[-1]);
  for (int axis = batchAxes - 1; axis >= 0; --axis) {
    bool varies = rhs.extents[axis] > 1 && rhs.strides[axis];
    right.strides[axis] = varies ? size : 0;
    size *= varies ? rhs.extents[axis] : 1;
  }

  // Products that share a matrix become one with more rows, where they can.
  int64_t leftStride = 0, addendStride = 0, outStride = 0;
  auto rowsCollapse = [&](int first) {
    int last = out.rank() - 1;
    return left.collapses(first, last, leftStride) &&
           out.collapses(first, last, outStride) &&
           (!addend || addend.collapses(first, last, addendStride));
  };
  while (batchAxes && !right.strides[batchAxes - 1] &&
         rowsCollapse(batchAxes - 1))
    --batchAxes;
  rowsCollapse(batchAxes);
  int64_t rows = out.extents.product(batchAxes, out.rank() - 1);
  Gemm gemm(chooseForSize(kernel,
                          call.attributes<MatMulAttributes>().microkernel, rows,
                          lhs.extents[-1], out.extents[-1]));
  gemm.batches = out.extents.product(0, batchAxes);
  gemm.rows = rows;
  gemm.columns = out.extents[-1];
  gemm.depth = lhs.extents[-1];
  gemm.leftStride = leftStride * left.elementSize();
  const Output output = epilogue.output(addendStride, outStride);
  gemm.run(call, [&](int64_t batch) {
    auto at = [&](const View &view) {
      return view.as<char>() +
             view.offsetOf(batch, batchAxes) * view.elementSize();
    };
    Gemm::Product product = {at(left),
                             packed + right.offsetOf(batch, batchAxes), output};
    product.output.addend = addend ? at(addend) : nullptr;
    product.output.out = at(out);
    return product;
  });
  useMicrokernel(call, "gemm", gemm.kernel);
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
    const auto &attributes = call.attributes<MatMulAttributes>();
    View biases = call.optionalOperand(bias, "bias");
    View addend = call.optionalOperand(residual, "residual");
    View result = call.operand(out, "out");
    auto compute = [&](Layout layout, bool takesBF16,
                       FunctionRef<bool(const Epilogue &)> algorithm) {
      return withEpilogue(
          call, extents, biases, addend, result, attributes.activation, layout,
          takesBF16, [&](const Epilogue &epilogue) {
            call.operations = 2.0 * epilogue.out.count() * depth;
            return algorithm(epilogue);
          });
    };

    bool bf16 = onednn::allowsBF16(call, {&left, &right});
    qfuse_dtype arithmetic = attributes.microkernel
                                 ? 0
                                 : onednn::chooseArithmetic(call, bf16, depth);
    if (arithmetic &&
        compute(Layout::Dense, arithmetic == QFUSE_BF16,
                [&](const Epilogue &epilogue) {
                  View matrices = distinctMatrices(right);
                  return onednn::matmul(call, left,
                                        matrices.rank() == 2 ? matrices : right,
                                        epilogue, arithmetic);
                }))
      return;
    const Microkernel &kernel =
        chooseFloatMicrokernel(call, attributes.microkernel, bf16, depth);
    compute(Layout::Rows, kernel.operands == Operands::BF16,
            [&](const Epilogue &epilogue) {
              // oneDNN may take the next shape.
              multiply(call, kernel, left, right, epilogue,
                       /*sole=*/!arithmetic);
              return true;
            });
  });
}
