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
  Word word(int64_t row, int64_t index) const {
    return matrix
        .words[offsetOfColumn(row, matrix.slabs, layout.words, panelWidth) +
               index * panelWidth];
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

template <int Width, typename Table>
static void dequantizeRow(const Table &table, int64_t row, float *out) {
  const BlockedLayout &layout = table.layout;
  constexpr int64_t fields = 32 / Width;
  const int64_t length = layout.groupsPerBlock * layout.groupDepth;
  for (int64_t block = 0, k = 0; block < layout.blocks; ++block) {
    const float scale = table.scale(row, block);
    const float zeroPoint = layout.commonZeroPoint
                                ? layout.commonZeroPoint
                                : table.zeroPoint(row, block);
    for (int64_t end = std::min(k + length, layout.depth); k < end;
         k += fields) {
      Word word = table.word(row, k / fields);
      for (int64_t i = 0; i < fields && k + i < end; ++i, word >>= Width)
        out[k + i] = (int32_t(word & ((1 << Width) - 1)) - zeroPoint) * scale;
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
