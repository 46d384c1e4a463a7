//===- Transpose.cpp - Transposes blocks of elements ----------------------===//

#include "Microkernels/Simd/Table.h"
#include "Microkernels/Simd/Vector.h"

#include <utility>

namespace qfuse::rt::QFUSE_ISA {
namespace {

/// Within each 16 bytes, alternates the elements of `a` and `b` from position
/// `From` on.
template <int Side, int From, typename Row, size_t... I>
QFUSE_INLINE Row zip(Row a, Row b, std::index_sequence<I...>) {
  return __builtin_shufflevector(
      a, b, (I / Side * Side + From + I % Side / 2 + I % 2 * sizeof...(I))...);
}

template <typename Half, size_t... I>
QFUSE_INLINE auto join(Half low, Half high, std::index_sequence<I...>) {
  return __builtin_shufflevector(low, high, I...);
}

/// Transposes `Squares` squares, one below the other, whose side is 16 bytes.
/// It takes one perfect shuffle for each bit of an index.
template <typename T, int Squares>
QFUSE_INLINE void transposeSquares(const T *in, int64_t inStride, T *out,
                                   int64_t outStride) {
  constexpr int side = 16 / sizeof(T);
  constexpr std::make_index_sequence<side * Squares> all;
  typedef T Half __attribute__((vector_size(16)));
  typedef T Row __attribute__((vector_size(16 * Squares)));
  Row rows[side], mixed[side];
  QFUSE_UNROLL
  for (int r = 0; r < side; ++r)
    rows[r] =
        join(loadAs<Half>(in + r * inStride),
             loadAs<Half>(in + (r + (Squares - 1) * side) * inStride), all);
  QFUSE_UNROLL
  for (int round = 0; round < __builtin_ctz(side); ++round) {
    QFUSE_UNROLL
    for (int r = 0; r < side / 2; ++r) {
      mixed[2 * r] = zip<side, 0>(rows[r], rows[r + side / 2], all);
      mixed[2 * r + 1] = zip<side, side / 2>(rows[r], rows[r + side / 2], all);
    }
    QFUSE_UNROLL
    for (int r = 0; r < side; ++r)
      rows[r] = mixed[r];
  }
  QFUSE_UNROLL
  for (int r = 0; r < side; ++r)
    storeAs(out + r * outStride, rows[r]);
}

/// Returns false if the block is smaller than the squares.
template <typename T, int Squares>
QFUSE_INLINE bool transposeBySquares(const T *in, int64_t inStride, T *out,
                                     int64_t outStride, int64_t rows,
                                     int64_t columns) {
  constexpr int width = 16 / sizeof(T), height = Squares * width;
  if (rows < height || columns < width)
    return false;
  // The last squares overlap their neighbours rather than the edge.
  // A band's lines stay in the first cache until all their columns are read.
  constexpr int64_t band = 64;
  for (int64_t first = 0; first < rows; first += band)
    for (int64_t column = 0; column < columns; column += width)
      for (int64_t row = first; row < lesser(first + band, rows);
           row += height) {
        int64_t r = lesser(row, rows - height),
                c = lesser(column, columns - width);
        transposeSquares<T, Squares>(in + r * inStride + c, inStride,
                                     out + c * outStride + r, outStride);
      }
  return true;
}

// With a constant number of planes, such as an image's three, compilers turn
// these two into shuffles.
template <typename T, int Planes>
void interleave(const T *__restrict in, int64_t stride, T *__restrict out,
                int64_t count) {
  for (int64_t i = 0; i < count; ++i)
    for (int p = 0; p < Planes; ++p)
      storeAs(out + i * Planes + p, loadAs<T>(in + p * stride + i));
}

template <typename T, int Planes>
void deinterleave(const T *__restrict in, T *__restrict out, int64_t stride,
                  int64_t count) {
  for (int64_t i = 0; i < count; ++i)
    for (int p = 0; p < Planes; ++p)
      storeAs(out + p * stride + i, loadAs<T>(in + i * Planes + p));
}

/// Handles blocks with `Planes` adjacent rows or columns, or fewer.
template <typename T, int Planes>
QFUSE_INLINE bool transposePlanes(const T *in, int64_t inStride, T *out,
                                  int64_t outStride, int64_t rows,
                                  int64_t columns) {
  if constexpr (Planes < 2) {
    return false;
  } else {
    if (rows == Planes && outStride == Planes)
      interleave<T, Planes>(in, inStride, out, columns);
    else if (columns == Planes && inStride == Planes)
      deinterleave<T, Planes>(in, out, outStride, rows);
    else
      return transposePlanes<T, Planes - 1>(in, inStride, out, outStride, rows,
                                            columns);
    return true;
  }
}

template <typename T>
void transpose(const void *from, int64_t inStride, void *to, int64_t outStride,
               int64_t rows, int64_t columns) {
  auto *in = static_cast<const T *>(from);
  auto *out = static_cast<T *>(to);
  if constexpr (lanes > 4)
    if (transposeBySquares<T, 2>(in, inStride, out, outStride, rows, columns))
      return;
  if (transposeBySquares<T, 1>(in, inStride, out, outStride, rows, columns))
    return;
  constexpr int planes = sizeof(T) == 1 ? 4 : sizeof(T) == 4 ? 3 : 0;
  if (transposePlanes<T, planes>(in, inStride, out, outStride, rows, columns))
    return;
  for (int64_t c = 0; c < columns; ++c) {
    QFUSE_NO_UNROLL
    for (int64_t r = 0; r < rows; ++r)
      storeAs(out + c * outStride + r, loadAs<T>(in + r * inStride + c));
  }
}

/// Moves `Size` bytes at a time, or fewer if the rows are shorter. The last
/// move of a row overlaps the one before.
template <int Size = sizeof(Floats)>
void copyRows(const char *in, int64_t inStride, char *out, int64_t outStride,
              int64_t rows, int64_t bytes) {
  if constexpr (Size > 1)
    if (bytes < Size)
      return copyRows<Size / 2>(in, inStride, out, outStride, rows, bytes);
  const int64_t last = bytes - Size;
  QFUSE_NO_UNROLL
  for (; bytes && rows > 0; --rows, in += inStride, out += outStride) {
    QFUSE_NO_UNROLL
    for (int64_t at = 0; at < last; at += Size) {
      conceal(at);
      std::memcpy(out + at, in + at, Size);
    }
    std::memcpy(out + last, in + last, Size);
  }
}

void streamRows(const char *in, int64_t inStride, char *out, int64_t outStride,
                int64_t rows, int64_t bytes) {
  for (int64_t r = 0; r < rows; ++r, in += inStride, out += outStride)
    for (int64_t i = 0; i < bytes; i += sizeof(Floats))
      stream(reinterpret_cast<float *>(out + i), loadAs<Floats>(in + i));
}

} // namespace

void transposeBytes(const void *in, int64_t inStride, void *out,
                    int64_t outStride, int64_t rows, int64_t columns) {
  transpose<uint8_t>(in, inStride, out, outStride, rows, columns);
}

void transposeWords(const void *in, int64_t inStride, void *out,
                    int64_t outStride, int64_t rows, int64_t columns) {
  transpose<uint32_t>(in, inStride, out, outStride, rows, columns);
}

void addTransposeRoutines(Routines &table) {
  table.copyRows = copyRows;
  table.streamRows = streamRows;
  table.transpose[0] = transpose<uint8_t>;
  table.transpose[1] = transpose<uint16_t>;
  table.transpose[2] = transpose<uint32_t>;
  table.transpose[3] = transpose<uint64_t>;
}

} // namespace qfuse::rt::QFUSE_ISA
