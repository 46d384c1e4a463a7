//===- Elementwise.cpp - Activations, batch norm and conversions ----------===//

#include "Simd/Math.h"
#include "Simd/Table.h"

namespace qfuse::rt::QFUSE_ISA {

void activateRows(const float *in, float *out, int64_t rows, int64_t columns,
                  int64_t stride, const Activation &activation) {
  withActivation(activation, [=](auto function) {
    for (int64_t r = 0; r < rows; ++r)
      forEachVector(columns, [=](int64_t c, int64_t count) QFUSE_INLINE_LAMBDA {
        store(out + r * stride + c, function(load(in + r * stride + c, count)),
              count);
      });
  });
}

namespace {

QFUSE_INLINE Floats read(const float *from, int64_t count) {
  return load(from, count);
}

template <typename T>
QFUSE_INLINE Ints read(const T *from, int64_t count) {
  if (count == lanes)
    return widen<T>(from);
  T part[lanes] = {};
  std::memcpy(part, from, count * sizeof(T));
  return widen<T>(part);
}

QFUSE_INLINE void write(float *to, Floats value, int64_t count) {
  store(to, value, count);
}

/// Keeps the low bits of each lane.
template <typename T>
QFUSE_INLINE void write(T *to, Ints value, int64_t count) {
  typedef T Narrow __attribute__((vector_size(lanes * sizeof(T))));
  Narrow narrow = __builtin_convertvector(value, Narrow);
  std::memcpy(to, &narrow, count * sizeof(T));
}

/// Applies `function(x, parameters)` to a block.
template <typename In, typename Out, int Parameters, typename Function>
QFUSE_INLINE void map(const MapBlock &given, Function function) {
  const MapBlock block = given;
  for (int64_t r = 0; r < block.rows; ++r) {
    const In *in = static_cast<const In *>(block.in) + r * block.inStride;
    Out *out = static_cast<Out *>(block.out) + r * block.outStride;
    int64_t first = r * block.parameterStride;
    Floats p[3];
    if (Parameters && block.perColumn) {
      forEachVector(block.columns,
                    [&](int64_t c, int64_t count) QFUSE_INLINE_LAMBDA {
                      for (int i = 0; i < Parameters; ++i)
                        p[i] = load(block.parameters[i] + first + c, count);
                      write(out + c, function(read(in + c, count), p), count);
                    });
      continue;
    }
    for (int i = 0; i < Parameters; ++i)
      p[i] = splat(block.parameters[i][first]);
    forEachVector(block.columns,
                  [&](int64_t c, int64_t count) QFUSE_INLINE_LAMBDA {
                    write(out + c, function(read(in + c, count), p), count);
                  });
  }
}

void batchNorm(const MapBlock &block) {
  Floats low = splat(Bounds(block.activation).low);
  map<float, float, 3>(block, [=](Floats x, const Floats *p) {
    return max(low, fma(x - p[0], p[1], p[2]));
  });
}

template <int Lowest>
void quantize(const MapBlock &block) {
  map<float, uint8_t, 2>(block, [](Floats x, const Floats *p) {
    // Saturating first keeps the quotient within the range that rounds.
    Floats low = float(Lowest) - p[1];
    Floats quotient = min(max(x / p[0], low), low + 255);
    return (Ints)((quotient + roundingBias) + p[1]);
  });
}

template <typename In>
void dequantize(const MapBlock &block) {
  map<In, float, 2>(block, [](Ints x, const Floats *p) {
    return (__builtin_convertvector(x, Floats) - p[1]) * p[0];
  });
}

void narrowToBF16(const MapBlock &block) {
  map<float, uint16_t, 0>(block, [](Floats x, const Floats *) {
    Bits bits = (Bits)x, nearestEven = bits + 0x7FFF + (bits >> 16 & 1);
    Ints isNaN = (Ints)abs(x) > 0x7F800000;
    return (Ints)((isNaN ? bits | 0x400000 : nearestEven) >> 16);
  });
}

void widenFromBF16(const MapBlock &block) {
  map<uint16_t, float, 0>(
      block, [](Ints x, const Floats *) { return (Floats)((Bits)x << 16); });
}

void activate(const float *in, float *out, int64_t count,
              const Activation &activation) {
  activateRows(in, out, 1, count, 0, activation);
}

void activateBlock(const MapBlock &block) {
  for (int64_t r = 0; r < block.rows; ++r)
    activate(static_cast<const float *>(block.in) + r * block.inStride,
             static_cast<float *>(block.out) + r * block.outStride,
             block.columns, block.activation);
}

} // namespace

void addElementwiseRoutines(Routines &table) {
  table.activate = activate;
  table.activateBlock = activateBlock;
  table.batchNorm = batchNorm;
  table.quantizeI8 = quantize<-128>;
  table.quantizeU8 = quantize<0>;
  table.dequantizeI8 = dequantize<int8_t>;
  table.dequantizeU8 = dequantize<uint8_t>;
  table.narrowToBF16 = narrowToBF16;
  table.widenFromBF16 = widenFromBF16;
}

} // namespace qfuse::rt::QFUSE_ISA
