//===- Gather.cpp - qfuse_blocked_gather ----------------------------------===//

#include "Kernels/Blocked/Weights.h"
#include "Operands/Staging.h"
#include "qfuse-c/BlockedKernels.h"

#include <algorithm>
#include <cstring>

using namespace qfuse::rt;

namespace {

struct GatherAttributes {
  explicit GatherAttributes(Spec &spec)
      : format(spec), tied(spec.flag("tied")) {}
  BlockedFormat format;
  bool tied;
};

/// Reads a packed matrix as BlockedWeights reads its original.
struct PackedTable {
  auto wordsOf(int64_t row) const {
    const Word *first = matrix.words + offsetOfColumn(row, matrix.slabs,
                                                      layout.words, panelWidth);
    return [first, stride = panelWidth](int64_t index) {
      return first[index * stride];
    };
  }
  float read(const BlockedParameters &from, int64_t row, int64_t block) const {
    return readParameter(from, offsetOfParameter(row, layout.blocks) +
                                   block * slabColumns);
  }
  float scale(int64_t row, int64_t block) const {
    return read(matrix.scales, row, block);
  }
  float zeroPoint(int64_t row, int64_t block) const {
    return read(matrix.zeroPoints, row, block);
  }

  BlockedLayout layout;
  BlockedMatrix matrix;
  int64_t panelWidth;
};

} // namespace

using Floats4 = float __attribute__((vector_size(16)));
using Ints4 = int32_t __attribute__((vector_size(16)));

/// Writes the `32 / Width` floats of a word.
template <int Width>
static void dequantizeWord(Word word, float zeroPoint, float scale,
                           float *out) {
  // A mask leaves each integer in its place, and a power of two brings it down.
  constexpr int32_t mask = (1 << Width) - 1, step = 1 << Width;
  constexpr Ints4 masks = {mask, mask * step, mask, mask * step};
  constexpr Floats4 units = {1, 1.0f / step, 1, 1.0f / step};
  for (int first = 0; first < 32 / Width; first += 4) {
    int32_t low = word >> first * Width, high = word >> (first + 2) * Width;
    Floats4 integers =
        __builtin_convertvector(Ints4{low, low, high, high} & masks, Floats4) *
        units;
    Floats4 values = (integers - zeroPoint) * scale;
    std::memcpy(out + first, &values, sizeof(values));
  }
}

template <int Width, typename Table>
static void dequantizeRow(const Table &table, int64_t row, float *out) {
  const BlockedLayout layout = table.layout;
  constexpr int64_t fields = 32 / Width;
  const int64_t length = layout.groupsPerBlock * layout.groupDepth;
  const auto wordAt = table.wordsOf(row);
  for (int64_t block = 0, index = 0; block < layout.blocks; ++block) {
    const float scale = table.scale(row, block);
    const float zeroPoint = layout.commonZeroPoint
                                ? layout.commonZeroPoint
                                : table.zeroPoint(row, block);
    const int64_t end = std::min((block + 1) * length, layout.depth);
    for (; index < end / fields; ++index)
      dequantizeWord<Width>(wordAt(index), zeroPoint, scale,
                            out + index * fields);
    if (end % fields) {
      float last[fields];
      dequantizeWord<Width>(wordAt(index), zeroPoint, scale, last);
      std::copy_n(last, end % fields, out + index * fields);
    }
  }
}

static int64_t readIndex(const View &indices, int64_t position) {
  const char *at =
      indices.as<char>() +
      indices.offsetOf(position, indices.rank()) * indices.elementSize();
  int32_t narrow;
  int64_t wide;
  if (indices.dtype == QFUSE_I32)
    return std::memcpy(&narrow, at, sizeof(narrow)), narrow;
  return std::memcpy(&wide, at, sizeof(wide)), wide;
}

template <typename Table>
static void gatherRows(Call &call, const Table &table, int64_t rows,
                       const View &indices, const View &out) {
  auto *dequantize = table.layout.bits == 4 ? dequantizeRow<4, Table>
                                            : dequantizeRow<8, Table>;
  parallelRanges(
      call.threads(), indices.count(), table.layout.depth,
      [&](int64_t begin, int64_t end, int) {
        for (int64_t position = begin; position < end; ++position) {
          int64_t index = readIndex(indices, position);
          require(index >= -rows && index < rows,
                  "the index {} is out of range for {} rows", index, rows);
          dequantize(table, index < 0 ? index + rows : index,
                     out.as<float>() + out.offsetOf(position, indices.rank()));
        }
      });
}

qfuse_status qfuse_blocked_gather(qfuse_context *context, qfuse_plan *plan,
                                  const qfuse_tensor *indices,
                                  const qfuse_tensor *data,
                                  const qfuse_tensor *scales,
                                  const qfuse_tensor *zero_points,
                                  const qfuse_tensor *out) {
  return runKernel(context, plan, "blocked_gather", [&](Call &call) {
    const auto &attributes = call.attributes<GatherAttributes>();
    BlockedWeights table(call, attributes.format, data, scales, zero_points);
    // Of the table, only the rows that are asked for are read.
    call.bytes = 0;
    View picks = call.operand(indices, "indices");
    View result = call.operand(out, "out");
    picks.requireType({QFUSE_I32, QFUSE_I64});
    result.requireFloat();
    Dims extents = picks.extents;
    extents.append(table.layout.depth);
    result.requireExtents(extents);
    if (!result.count())
      return;

    StagedResult staged(call, result, Layout::Rows);
    if (attributes.tied && table.isConstant()) {
      int64_t panelWidth = findBlockedMicrokernel(/*rounds=*/false).panelWidth;
      PackedTable packed = {table.layout, table.pack(call, panelWidth),
                            panelWidth};
      gatherRows(call, packed, table.rows(), picks, staged.view);
    } else {
      gatherRows(call, table, table.rows(), picks, staged.view);
    }
    staged.commit();
    call.useOwn("blocked_gather");
  });
}
