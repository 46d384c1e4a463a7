//===- Loops.cpp - The inner loops of constant folding --------------------===//

#include "Loops.h"

#include <algorithm>
#include <cstring>

using namespace mlir;

/// Copies a matrix in strips, so that a transposing copy stays in the cache.
template <int64_t Width>
static void copyMatrix(char *to, const int64_t *toStrides, const char *from,
                       const int64_t *fromStrides, const int64_t *shape) {
  constexpr int64_t kStrip = 16;
  for (int64_t start = 0; start < shape[1]; start += kStrip) {
    int64_t end = std::min(start + kStrip, shape[1]);
    for (int64_t i = 0; i < shape[0]; ++i)
      for (int64_t j = start; j < end; ++j)
        std::memcpy(to + (i * toStrides[0] + j * toStrides[1]) * Width,
                    from + (i * fromStrides[0] + j * fromStrides[1]) * Width,
                    Width);
  }
}

void qfuse::copyStrided(char *to, const int64_t *toStrides, const char *from,
                        const int64_t *fromStrides, const int64_t *shape,
                        int64_t rank, int64_t width) {
  if (std::count(shape, shape + rank, 0) > 0)
    return;
  if (rank == 0 || (rank == 1 && *toStrides == 1 && *fromStrides == 1)) {
    std::memcpy(to, from, (rank == 0 ? 1 : *shape) * width);
  } else if (rank == 2 && fromStrides[1] != 1) {
    auto *copy = width == 1   ? copyMatrix<1>
                 : width == 2 ? copyMatrix<2>
                 : width == 4 ? copyMatrix<4>
                              : copyMatrix<8>;
    copy(to, toStrides, from, fromStrides, shape);
  } else {
    for (int64_t i = 0; i < *shape; ++i)
      copyStrided(to + i * *toStrides * width, toStrides + 1,
                  from + i * *fromStrides * width, fromStrides + 1, shape + 1,
                  rank - 1, width);
  }
}

void qfuse::scaleFloats(char *to, const char *from, const double *factors,
                        int64_t outer, int64_t count, int64_t inner) {
  auto scale = [&](int64_t index, double factor) {
    float value = 0;
    std::memcpy(&value, from + index * sizeof(float), sizeof(float));
    value = static_cast<float>(value * factor);
    std::memcpy(to + index * sizeof(float), &value, sizeof(float));
  };
  for (int64_t i = 0; i < outer; ++i)
    for (int64_t j = 0; j < count; ++j)
      for (int64_t k = 0; k < inner; ++k)
        scale((i * count + j) * inner + k, factors[j]);
}

void qfuse::lookUpHalves(float *to, const char *from, const float *table,
                         int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    uint16_t bits = 0;
    std::memcpy(&bits, from + i * sizeof(bits), sizeof(bits));
    to[i] = table[bits];
  }
}

void qfuse::narrowToBF16(char *to, const char *from, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    uint32_t bits = 0;
    std::memcpy(&bits, from + i * sizeof(bits), sizeof(bits));
    bool isNaN = (bits & 0x7FFFFFFF) > 0x7F800000;
    auto half = static_cast<uint16_t>(
        (isNaN ? bits | 0x400000 : bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
    std::memcpy(to + i * sizeof(half), &half, sizeof(half));
  }
}
