//===- MatMul.cpp - qfuse_blocked_matmul ----------------------------------===//

#include "Kernels/Blocked/Weights.h"
#include "Operands/Epilogue.h"
#include "qfuse-c/BlockedKernels.h"

#include <algorithm>

using namespace qfuse::rt;

static const BlockedMicrokernel *readBlockedMicrokernel(Spec &spec) {
  std::optional<std::string_view> name = spec.text("microkernel");
  if (!name)
    return nullptr;
  for (int index = 0; auto *kernel = blockedMicrokernelAt(index); ++index)
    if (*name == kernel->name)
      return kernel;
  throwError(QFUSE_UNSUPPORTED, "this processor has no microkernel '{}'",
             {toString(*name)});
}

namespace {

struct MatMulAttributes {
  explicit MatMulAttributes(Spec &spec)
      : format(spec), activation(readActivation(spec)),
        microkernel(readBlockedMicrokernel(spec)),
        matrices(spec.integer("matrices", 1)), gated(spec.flag("gated")),
        int8(spec.flag("int8")) {
    require(gated ? matrices == 2 : matrices > 0,
            "there must be two matrices with a gate, and else at least one");
  }
  BlockedFormat format;
  Activation activation;
  const BlockedMicrokernel *microkernel;
  int64_t matrices;
  bool gated, int8;
};

/// The product of all rows with all matrices.
class Product {
public:
  Product(Call &call, const BlockedMicrokernel &kernel,
          const BlockedLayout &layout,
          const std::vector<BlockedMatrix> &matrices, bool gated)
      : call(call), kernel(kernel), layout(layout), matrices(matrices),
        gated(gated), rowBytes(layout.groups * kernel.leftBytes) {}

  void run(const View &lhs, const Output &output);

private:
  void prepareLeft(const View &lhs);
  int64_t chooseChunkRows() const;
  int64_t chooseTaskSlabs(int64_t slabs) const;
  void computeSlabs(int64_t firstRow, int64_t count, int64_t begin, int64_t end,
                    const Output &output, float *sums) const;

  Call &call;
  const BlockedMicrokernel &kernel;
  const BlockedLayout &layout;
  const std::vector<BlockedMatrix> &matrices;
  const bool gated;
  const int64_t rowBytes;
  int64_t rows = 0;
  char *left = nullptr;
};

} // namespace

void Product::prepareLeft(const View &lhs) {
  left = call.allocate<char>(checkedProduct({rows, rowBytes}));
  auto prepareStrips = [&](int64_t begin, int64_t end, int) {
    for (int64_t first = begin * stripRows; first < end * stripRows;
         first += stripRows) {
      int64_t height = std::min<int64_t>(stripRows, rows - first);
      for (int64_t r = 0; r < height; ++r)
        kernel.prepareLeft(
            layout, lhs.as<float>() + lhs.offsetOf(first + r, lhs.rank() - 1),
            left + first * rowBytes + r * kernel.leftBytes,
            height * kernel.leftBytes);
    }
  };
  parallelRanges(call.threads(), divideUp(rows, stripRows),
                 stripRows * layout.depth, prepareStrips);
}

/// The rows that pass over each panel of weights once it is decoded. They
/// should stay in the second-level cache, but be enough to pay for the
/// decoding.
int64_t Product::chooseChunkRows() const {
  constexpr int64_t fewest = 96, most = 192;
  int64_t fitting = std::clamp(cpu().level2 / 2 / rowBytes, fewest, most);
  int64_t chunks = std::max<int64_t>((rows + fitting / 2) / fitting, 1);
  return chunks == 1 ? rows : roundUp(divideUp(rows, chunks), stripRows);
}

/// Few rows wait for memory, which is fastest on long runs of one matrix.
int64_t Product::chooseTaskSlabs(int64_t slabs) const {
  constexpr int64_t tasksPerThread = 4, most = 16;
  if (rows >= stripRows)
    return 1;
  // A task should also take much longer than handing it over does.
  constexpr int64_t fewestProducts = 1 << 16;
  int64_t share =
      std::max(slabs / (call.threads() * tasksPerThread),
               fewestProducts / (rows * slabColumns * layout.depth));
  return std::clamp<int64_t>(share, 1, most);
}

/// The slabs are numbered through all matrices, or through the first if gated.
void Product::computeSlabs(int64_t firstRow, int64_t count, int64_t begin,
                           int64_t end, const Output &output,
                           float *sums) const {
  auto multiply = [&](const BlockedMatrix &matrix, int64_t slab, float *to) {
    int64_t first = slab * slabColumns;
    int64_t columns = std::min<int64_t>(slabColumns, matrix.columns - first);
    kernel.multiply({layout, matrix, first, columns, count,
                     left + firstRow * rowBytes, to});
    return columns;
  };
  auto factorsOf = [&](int64_t slab) {
    return gated ? sums + (slab - begin + 1) * count * slabColumns : nullptr;
  };
  for (int64_t slab = begin; gated && slab < end; ++slab)
    multiply(matrices[1], slab, factorsOf(slab));

  const BlockedMatrix *matrix = matrices.data();
  int64_t slabsBefore = 0, columnsBefore = 0;
  for (int64_t slab = begin; slab < end; ++slab) {
    for (; slab >= slabsBefore + matrix->slabs; ++matrix) {
      slabsBefore += matrix->slabs;
      columnsBefore += matrix->columns;
    }
    int64_t columns = multiply(*matrix, slab - slabsBefore, sums);
    Output part = output.from(firstRow, columnsBefore +
                                            (slab - slabsBefore) * slabColumns);
    kernel.finish(part, sums, factorsOf(slab),
                  gated && part.bias ? part.bias + matrix->columns : nullptr,
                  count, columns);
  }
}

void Product::run(const View &lhs, const Output &output) {
  rows = lhs.extents.product(0, lhs.rank() - 1);
  prepareLeft(lhs);

  int64_t slabs = 0;
  for (const BlockedMatrix &matrix : matrices)
    slabs += matrix.slabs;
  slabs /= gated ? 2 : 1;
  const int64_t chunkRows = chooseChunkRows(),
                taskSlabs = chooseTaskSlabs(slabs);
  const int64_t parts = divideUp(slabs, taskSlabs);
  PerThread<float> sums(call,
                        (gated ? 1 + taskSlabs : 1) * chunkRows * slabColumns);
  parallelFor(call.threads(), divideUp(rows, chunkRows) * parts,
              [&](int64_t task, int thread) {
                int64_t first = task / parts * chunkRows, part = task % parts;
                computeSlabs(first, std::min(chunkRows, rows - first),
                             partStart(slabs, parts, part),
                             partStart(slabs, parts, part + 1), output,
                             sums[thread]);
              });
}

qfuse_status
qfuse_blocked_matmul(qfuse_context *context, qfuse_plan *plan,
                     const qfuse_tensor *lhs, const qfuse_tensor *data,
                     const qfuse_tensor *scales,
                     const qfuse_tensor *zero_points, const qfuse_tensor *bias,
                     const qfuse_tensor *residual, const qfuse_tensor *out) {
  return runKernel(context, plan, "blocked_matmul", [&](Call &call) {
    const auto &attributes = call.attributes<MatMulAttributes>();
    const BlockedMicrokernel &kernel =
        attributes.microkernel
            ? *attributes.microkernel
            : findBlockedMicrokernel(attributes.int8 ||
                                     call.options().precision ==
                                         QFUSE_PRECISION_INT8);
    const BlockedLayout layout = attributes.format.layout(zero_points);
    View left = call.operand(lhs, "lhs");
    left.requireFloat();
    left.requireRank(2);
    require(left.extents[-1] == layout.depth,
            "cannot multiply extents {} by weights of depth {}", left.extents,
            layout.depth);

    std::vector<BlockedMatrix> matrices;
    matrices.reserve(attributes.matrices);
    int64_t columns = 0;
    for (int64_t i = 0; i < attributes.matrices; ++i) {
      BlockedWeights weights(call, attributes.format, data + i, scales + i,
                             zero_points ? zero_points + i : nullptr);
      matrices.push_back(weights.pack(call, kernel.panelWidth));
      columns += weights.rows();
    }
    require(!attributes.gated ||
                (!residual && matrices[0].columns == matrices[1].columns),
            "a gate needs two matrices of one size, and no residual");
    const float *biases =
        stageVector(call, call.optionalOperand(bias, "bias"), columns);

    Dims extents = left.extents;
    extents[-1] = attributes.gated ? columns / 2 : columns;
    View result = call.operand(out, "out");
    require(!attributes.gated || result.extents == extents,
            "out has extents {}, but the product has {}", result.extents,
            extents);
    auto compute = [&](const Epilogue &epilogue) {
      Output output =
          epilogue.output(epilogue.addend ? rowStrideOf(epilogue.addend) : 0,
                          rowStrideOf(epilogue.out));
      output.bias = biases;
      Product(call, kernel, layout, matrices, attributes.gated)
          .run(stage(call, left, Layout::Rows), output);
      call.operations = 2.0 * left.count() * columns;
      call.choice.implementation.assign("qfuse:").append(kernel.name);
      call.choice.arithmetic = kernel.rounds ? "int8" : "f32";
      return true;
    };
    withEpilogue(call, extents, View(),
                 call.optionalOperand(residual, "residual"), result,
                 attributes.activation, Layout::Matrix, /*takesBF16=*/false,
                 compute);
  });
}
