//===- Bytes.cpp - Passes over 8-bit values -------------------------------===//

#include "Microkernels/Simd/Finish.h"
#include "Microkernels/Simd/Table.h"

namespace qfuse::rt::QFUSE_ISA {
namespace {

/// `Plain` promises that no operand repeats, and no activation but a clamp.
template <bool Multiplies, bool Plain>
void combine(const BinaryRun run) {
  const Bounds bounds(run.activation);
  auto reader = [](const uint8_t *bytes, bool repeats,
                   Quantization parameters) {
    // A run may be empty, and then has no first element.
    Floats first = splat(repeats ? dequantize(bytes, 1, parameters)[0] : 0);
    return [=](int64_t at, int64_t count) QFUSE_INLINE_LAMBDA {
      return !Plain && repeats ? first
                               : dequantize(bytes + at, count, parameters);
    };
  };
  auto lhs = reader(run.lhs, run.lhsRepeats, run.lhsQuantization);
  auto rhs = reader(run.rhs, run.rhsRepeats, run.rhsQuantization);
  auto valuesAt = [&](int64_t at, int64_t count) QFUSE_INLINE_LAMBDA {
    Floats x = Multiplies ? lhs(at, count) * rhs(at, count)
                          : lhs(at, count) + rhs(at, count);
    if (!Plain && __builtin_expect(bounds.needsPass, false)) {
      float values[lanes];
      store(values, x);
      activateRows(values, values, 1, lanes, 0, Activation(run.activation));
      x = load(values);
    }
    return bounds.clamps ? clamp(x, splat(bounds.low), splat(bounds.high)) : x;
  };
  storeQuantized(run.out, run.count, run.outQuantization, valuesAt);
}

/// Gives the sums of combine(), from two multiply-adds and no division.
///
/// Each is estimated in steps of the result, with 16 bits of fraction. Its
/// integer part is right unless it lies within the estimate's error of a tie,
/// and the rare group with such a sum is left to combine().
void addByEstimates(const BinaryRun run) {
  using Shorts = int16_t __attribute__((vector_size(lanes * 4)));
  using Halves = uint16_t __attribute__((vector_size(lanes * 4)));
  constexpr int size = 4 * lanes;
  constexpr double one = 0x1p16;
  const Quantization lhs = run.lhsQuantization, rhs = run.rhsQuantization,
                     out = run.outQuantization;
  double left = double(lhs.scale) / out.scale;
  double right = double(rhs.scale) / out.scale;
  double largest = 255 * (left + right) + 256;
  auto isMild = [](float scale) { return scale > 1e-30f && scale < 1e30f; };
  if (run.count < 4 * size || !isMild(lhs.scale) || !isMild(rhs.scale) ||
      !isMild(out.scale) || largest > 4096)
    return combine<false, true>(run);

  // Where a sum is not clamped, the roundings of both ways add up to at most
  // five times 2^-24 of `largest`: four of its products' part, and five of the
  // rest.
  int32_t margin = 5 * 0x1p-24 * largest * one + 2;
  float leftFactor = left * one, rightFactor = right * one;
  Floats offset = splat(
      margin + one * (out.zero + 0.5 - left * lhs.zero - right * rhs.zero));
  auto levelOf = [&](float value) {
    int32_t level = quantize(splat(value), splat(out.scale), Ints{})[0];
    int16_t clamped = level < -out.zero ? 0 : lesser(level + out.zero, 255);
    return Shorts{} + clamped;
  };
  const Bounds bounds(run.activation);
  Shorts low = levelOf(bounds.low), high = levelOf(bounds.high);

  const bool prefetches = cpu().wantsPrefetches;
  constexpr int64_t lead = 1024;
  int64_t doubts = 0, at = 0;
  auto addExactly = [&](int64_t count) {
    BinaryRun part = run;
    part.lhs += at;
    part.rhs += at;
    part.out += at;
    part.count = count;
    combine<false, true>(part);
  };
  // Some ratios of scales make many ties.
  for (; at + size <= run.count && doubts * 8 * size < at + 32 * size;
       at += size) {
    if (prefetches) {
      __builtin_prefetch(
          reinterpret_cast<const void *>(uintptr_t(run.lhs) + at + lead));
      __builtin_prefetch(
          reinterpret_cast<const void *>(uintptr_t(run.rhs) + at + lead));
      __builtin_prefetch(
          reinterpret_cast<const void *>(uintptr_t(run.out) + at + lead), 1);
    }
    // Each byte of a word is read where it lies, which takes no shuffle.
    Bits a = loadAs<Bits>(run.lhs + at) ^ lhs.flip * 0x01010101u;
    Bits b = loadAs<Bits>(run.rhs + at) ^ rhs.flip * 0x01010101u;
    Bits sums[4];
    Halves nearest = ~Halves{};
    QFUSE_UNROLL
    for (int byte = 0; byte < 4; ++byte) {
      auto add = [&](Bits x, float factor, Floats sum) QFUSE_INLINE_LAMBDA {
        x = (byte < 2 ? x : x >> 16) & 0xFF << byte % 2 * 8;
        return fma(toFloats((Ints)x), splat(byte % 2 ? factor / 256 : factor),
                   sum);
      };
      sums[byte] = (Bits) __builtin_convertvector(
          add(a, leftFactor, add(b, rightFactor, offset)), Ints);
      nearest = (Halves)sums[byte] < nearest ? (Halves)sums[byte] : nearest;
    }
    if (__builtin_expect(!allSet(((Ints)nearest & 0xFFFF) > 2 * margin),
                         false)) {
      ++doubts;
      addExactly(size);
      continue;
    }
    auto levels = [&](int byte) QFUSE_INLINE_LAMBDA {
      auto pair = (Shorts)(sums[byte] >> 16 | (sums[byte + 2] & 0xFFFF0000));
      pair = pair < low ? low : pair;
      return (Bits)(pair > high ? high : pair);
    };
    storeAs(run.out + at,
            (levels(0) | levels(1) << 8) ^ out.flip * 0x01010101u);
  }
  addExactly(run.count - at);
}

void binary(const BinaryRun &run) {
  if (run.lhsRepeats || run.rhsRepeats || Bounds(run.activation).needsPass)
    run.multiplies ? combine<true, false>(run) : combine<false, false>(run);
  else
    run.multiplies ? combine<true, true>(run) : addByEstimates(run);
}

void quantizeScaled(const float *in, float factor,
                    const Quantization &parameters, uint8_t *out,
                    int64_t count) {
  storeQuantized(out, count, {parameters.scale, parameters.zero, /*flip=*/0},
                 [=](int64_t at, int64_t some) QFUSE_INLINE_LAMBDA {
                   return load(in + at, some) * factor;
                 });
}

void flipSigns(const uint8_t *in, uint8_t *out, int64_t count) {
  int64_t at = 0;
  for (; at + 4 * lanes <= count; at += 4 * lanes)
    storeAs(out + at, loadAs<Bits>(in + at) ^ 0x80808080);
  for (; at < count; ++at)
    out[at] = in[at] ^ 0x80;
}

void center(const RightMatrix &matrix, int64_t first, int64_t paddedDepth,
            int16_t *centered, int32_t *columnSums) {
  using Bytes = uint8_t __attribute__((vector_size(centeredColumns)));
  using Shorts = int16_t __attribute__((vector_size(centeredColumns * 2)));
  using Words = Word __attribute__((vector_size(centeredColumns * 4)));
  // Columns past the end repeat the last one, and are masked.
  int64_t count = lesser(centeredColumns, matrix.columns - first);
  int64_t offsets[centeredColumns];
  Shorts zeros = {}, live = {};
  for (int64_t lane = 0; lane < centeredColumns; ++lane) {
    int64_t column = first + lesser(lane, count - 1);
    offsets[lane] = column * matrix.columnStride;
    zeros[lane] =
        matrix.zeroPoints[column * matrix.zeroPointStride] ^ matrix.flip;
    live[lane] = lane < count ? -1 : 0;
  }
  bool adjacent = count == centeredColumns && matrix.columnStride == 1;
  Words sums = {};
  for (int64_t depth = 0; depth < matrix.depth; ++depth) {
    const uint8_t *row = static_cast<const uint8_t *>(matrix.data) +
                         (matrix.depthOffsets ? matrix.depthOffsets[depth]
                                              : depth * matrix.depthStride);
    Bytes bytes = {};
    if (adjacent) {
      std::memcpy(&bytes, row + first, sizeof(bytes));
    } else {
      QFUSE_UNROLL
      for (int lane = 0; lane < centeredColumns; ++lane)
        bytes[lane] = row[offsets[lane]];
    }
    Shorts values =
        (__builtin_convertvector(bytes ^ matrix.flip, Shorts) - zeros) & live;
    std::memcpy(centered + depth * centeredColumns, &values, sizeof(values));
    sums += __builtin_convertvector(values, Words);
  }
  std::memset(centered + matrix.depth * centeredColumns, 0,
              (paddedDepth - matrix.depth) * sizeof(Shorts));
  std::memcpy(columnSums, &sums, count * sizeof(Word));
}

void finishIntegers(const Output &output, const Word *sums, int64_t stride,
                    int64_t rows, int64_t columns) {
  finishSums<SumType::Integer>(output, sums, stride, 0, rows, 0, columns);
}

} // namespace

void addByteRoutines(Routines &table) {
  table.flipSigns = flipSigns;
  table.quantizeScaled = quantizeScaled;
  table.binary = binary;
  table.center = center;
  table.finishIntegers = finishIntegers;
}

} // namespace qfuse::rt::QFUSE_ISA
