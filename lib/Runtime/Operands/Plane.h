//===- Plane.h - Moves and prefetches strided matrices ----------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_OPERANDS_PLANE_H
#define QFUSE_RUNTIME_OPERANDS_PLANE_H

#include <cstdint>
#include <utility>

namespace qfuse::rt {

/// A matrix within an operand or a buffer, with strides in elements.
struct Plane {
  char *data;
  int64_t rowStride, columnStride;
};

/// Copies a matrix whose elements have `size` bytes.
void move(Plane from, Plane to, int64_t rows, int64_t columns, int64_t size);

/// Asks for the cache lines of a matrix, a few at a time and in the order of
/// memory. The hardware does not foresee a tile's short, distant runs.
class Prefetcher {
public:
  Prefetcher(const Plane &plane, int64_t rows, int64_t columns, int64_t size) {
    bool byRows = plane.columnStride == 1;
    run = plane.data;
    stride = (byRows ? plane.rowStride : plane.columnStride) * size;
    length = (byRows ? columns : rows) * size;
    runs = byRows || plane.rowStride == 1 ? (byRows ? rows : columns) : 0;
    if (!length)
      runs = 0;
    if (stride == length)
      length *= std::exchange(runs, runs > 0);
  }

  void fetch(int64_t bytes) {
    for (; bytes > 0 && runs; bytes -= 64) {
      __builtin_prefetch(run + offset, 0, 2);
      if ((offset += 64) >= length) {
        offset = 0;
        run += --runs ? stride : 0;
      }
    }
  }

private:
  const char *run;
  int64_t stride, length, runs, offset = 0;
};

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_OPERANDS_PLANE_H
