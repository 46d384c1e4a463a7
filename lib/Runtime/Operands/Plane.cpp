//===- Plane.cpp - Moves strided matrices ---------------------------------===//

#include "Operands/Plane.h"
#include "Microkernels/Routines.h"

#include <algorithm>
#include <array>
#include <cstring>

using namespace qfuse::rt;

template <typename T>
static void moveEach(Plane from, Plane to, int64_t rows, int64_t columns) {
  constexpr int64_t size = sizeof(T);
  if (from.columnStride == 0 && to.columnStride == 1) {
    for (int64_t r = 0; r < rows; ++r) {
      T value;
      std::memcpy(&value, from.data + r * from.rowStride * size, size);
      std::fill_n(reinterpret_cast<T *>(to.data) + r * to.rowStride, columns,
                  value);
    }
    return;
  }
  for (int64_t r = 0; r < rows; ++r)
    for (int64_t c = 0; c < columns; ++c)
      std::memcpy(to.data + (r * to.rowStride + c * to.columnStride) * size,
                  from.data +
                      (r * from.rowStride + c * from.columnStride) * size,
                  size);
}

void qfuse::rt::move(Plane from, Plane to, int64_t rows, int64_t columns,
                     int64_t size) {
  int sizeIndex = __builtin_ctz(size);
  TransposeRoutine transpose = routines().transpose[sizeIndex];
  if (from.columnStride == 1 && to.columnStride == 1) {
    for (int64_t r = 0; r < rows; ++r)
      std::memmove(to.data + r * to.rowStride * size,
                   from.data + r * from.rowStride * size, columns * size);
  } else if (from.columnStride == 1 && to.rowStride == 1) {
    transpose(from.data, from.rowStride, to.data, to.columnStride, rows,
              columns);
  } else if (from.rowStride == 1 && to.columnStride == 1) {
    transpose(from.data, from.columnStride, to.data, to.rowStride,
              /*rows=*/columns, /*columns=*/rows);
  } else {
    constexpr std::array movers = {moveEach<uint8_t>, moveEach<uint16_t>,
                                   moveEach<uint32_t>, moveEach<uint64_t>};
    movers[sizeIndex](from, to, rows, columns);
  }
}
