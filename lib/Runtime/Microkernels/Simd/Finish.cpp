//===- Finish.cpp - The epilogue, on sums in memory -----------------------===//

#include "Microkernels/Simd/Finish.h"

namespace qfuse::rt::QFUSE_ISA {

template <SumType Type, int Rows, int Vectors>
QFUSE_INLINE void finishTile(const Output &output, const Bounds &bounds,
                             const Word *sums, int64_t stride, int64_t row,
                             int64_t column, int64_t count = lanes) {
  Sums<Rows, Vectors> tile;
  tile.reload(sums, stride);
  Finisher<Type, Rows, Vectors>(tile, output, row, column, count).run(bounds);
}

template <SumType Type, int Rows>
static void finishRows(const Output &output, const Word *sums, int64_t stride,
                       int64_t row, int64_t rows, int64_t column,
                       int64_t columns) {
  const Bounds bounds(output.activation);
  // Only integers come here in bulk; floats do at the edges of a matrix.
  constexpr int vectors = Type == SumType::Integer ? 4 : 1;
  for (int64_t end = row + rows; row < end;
       row += Rows, sums += Rows * stride) {
    int64_t c = 0;
    for (; c + vectors * lanes <= columns; c += vectors * lanes)
      finishTile<Type, Rows, vectors>(output, bounds, sums + c, stride, row,
                                      column + c);
    for (; vectors > 1 && c + lanes <= columns; c += lanes)
      finishTile<Type, Rows, 1>(output, bounds, sums + c, stride, row,
                                column + c);
    if (c < columns)
      finishTile<Type, Rows, 1>(output, bounds, sums + c, stride, row,
                                column + c, columns - c);
  }
}

template <SumType Type>
void finishSums(const Output &output, const Word *sums, int64_t stride,
                int64_t row, int64_t rows, int64_t column, int64_t columns) {
  int64_t most = rows - rows % 3;
  finishRows<Type, 3>(output, sums, stride, row, most, column, columns);
  finishRows<Type, 1>(output, sums + most * stride, stride, row + most,
                      rows - most, column, columns);
}

template void finishSums<SumType::F32>(const Output &, const Word *, int64_t,
                                       int64_t, int64_t, int64_t, int64_t);
template void finishSums<SumType::Integer>(const Output &, const Word *,
                                           int64_t, int64_t, int64_t, int64_t,
                                           int64_t);
#if QFUSE_LANES == 16
template void finishSums<SumType::BF16>(const Output &, const Word *, int64_t,
                                        int64_t, int64_t, int64_t, int64_t);
#endif

} // namespace qfuse::rt::QFUSE_ISA
