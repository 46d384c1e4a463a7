//===- BlockedProduct.h - The inner loops for blocked weights ---*- C++ -*-===//
//
// They are written once, for an Arithmetic that has:
//
//   /// A group of the left operand, which starts with one word for each step.
//   using Left;
//   /// The depth that one step multiplies.
//   static constexpr int stepDepth;
//   /// Whether 8-bit weights take two passes, one for each half of their bits.
//   static constexpr bool splitsBytes;
//   /// The weights of step `step` of a word's `32 / Width / stepDepth`.
//   template <int Width>
//   static Bits decode(Bits words, int step, int pass, Floats zeroPoints);
//   /// Adds a step's products to `sum`, or starts it with them.
//   static void accumulate(Bits &sum, Bits left, Bits weights, bool starts);
//   /// The sum of a group, in units of the weights' scale. `zeroPoints` is
//   null
//   /// for the layout's common one.
//   static Floats total(Bits sum, const Left &, const Floats *zeroPoints);
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_RUNTIME_MICROKERNELS_SIMD_BLOCKEDPRODUCT_H
#define QFUSE_RUNTIME_MICROKERNELS_SIMD_BLOCKEDPRODUCT_H

#include "Microkernels/Blocked.h"
#include "Microkernels/Simd/Vector.h"

namespace qfuse::rt::QFUSE_ISA {

constexpr int blockedVectors = 2, blockedPanelWidth = blockedVectors * lanes;

/// A group that was rounded to 8 bits.
struct RoundedGroup {
  /// For 4-bit weights, the even ones of each eight come before the odd ones,
  /// as a word's low and high nibbles do.
  int8_t values[longestGroup];
  /// NaN if the group was not finite.
  float scale;
  /// What the group adds to a sum for the common zero point, or else for each
  /// unit of a block's own.
  float correction;
};

/// `prepareLeft` for RoundedGroups. `share` multiplies their corrections.
void roundRow(const BlockedLayout &layout, const float *row, char *groups,
              int64_t stride, float share);

void finishBlocked(const Output &output, float *sums, const float *factors,
                   const float *factorBias, int64_t rows, int64_t columns);

/// What the Arithmetics on RoundedGroups share.
struct RoundedArithmetic {
  using Left = RoundedGroup;
  static constexpr int stepDepth = 4;

  QFUSE_INLINE Bits nibbles(Bits words, int high) {
    return (high ? words >> 4 : words) & 0x0F0F0F0F;
  }

  QFUSE_INLINE Floats scaled(Ints sum, const Left &left,
                             const Floats *zeroPoints) {
    Floats correction = splat(left.correction);
    return fma(toFloats(sum), splat(left.scale),
               zeroPoints ? correction * *zeroPoints : correction);
  }
};

template <typename Arithmetic>
class BlockedProduct {
  using Left = typename Arithmetic::Left;
  static constexpr int vectors = blockedVectors, width = blockedPanelWidth;
  static constexpr int steps = longestGroup / Arithmetic::stepDepth;

  /// One pass over a group of a panel, ready to be multiplied.
  struct Decoded {
    Bits weights[steps][vectors];
    Floats scales[vectors], zeroPoints[vectors];
  };

public:
  static constexpr int64_t scratchBytes =
      sizeof(Decoded) * (Arithmetic::splitsBytes ? 2 : 1);

  static void multiply(const BlockedSlab &slab) {
    std::memset(slab.sums, 0, slab.rows * slabColumns * sizeof(float));
    for (int64_t column = 0; column < slab.columns; column += width) {
      if (slab.layout.bits == 4)
        multiplyPanel<4>(slab, column);
      else
        multiplyPanel<8>(slab, column);
    }
  }

private:
  /// Reads the groups of a panel from the packed matrix.
  template <int Width>
  class PackedReader {
  public:
    PackedReader(const BlockedSlab &slab, int64_t column)
        : scaleSource(slab.matrix.scales), zeroSource(slab.matrix.zeroPoints),
          words(slab.matrix.words +
                (slab.firstColumn + column) * slab.layout.words),
          groupWords(slab.layout.groupDepth * Width / 32 * width),
          groupsPerBlock(slab.layout.groupsPerBlock),
          untilBlock(groupsPerBlock),
          parameter((slab.firstColumn + column) * slab.layout.blocks),
          commonZeroPoint(slab.layout.commonZeroPoint) {}

    static constexpr int passes = Width == 8 && Arithmetic::splitsBytes ? 2 : 1;

    QFUSE_INLINE_LAMBDA Bits weights(int step, int v, Floats zeroPoints) const {
      constexpr int perWord = 32 / Width / Arithmetic::stepDepth;
      return Arithmetic::template decode<Width>(
          loadAs<Bits>(words + step / perWord * width + v * lanes),
          step % perWord, pass, zeroPoints);
    }
    QFUSE_INLINE_LAMBDA Floats scales(int v) const {
      const int64_t at = parameter + v * lanes;
      Floats values =
          scaleSource.element == Element::BF16
              ? fromBF16(
                    widen(static_cast<const uint16_t *>(scaleSource.data) + at))
              : load(static_cast<const float *>(scaleSource.data) + at);
      return pass ? values * 16 : values;
    }
    QFUSE_INLINE_LAMBDA Floats zeroPoints(int v) const {
      const int64_t at = parameter + v * lanes;
      if (!zeroSource.data)
        return splat(commonZeroPoint);
      return zeroSource.element == Element::Byte
                 ? toFloats(widen(
                       static_cast<const uint8_t *>(zeroSource.data) + at))
                 : load(static_cast<const float *>(zeroSource.data) + at);
    }

    /// Calls `body` for each pass over the group, and moves on to the next.
    template <typename Body>
    QFUSE_INLINE_LAMBDA void takeGroup(Body body) {
      QFUSE_UNROLL
      for (int line = 0; line < Width * width / 16; ++line)
        __builtin_prefetch(words + prefetchWords + 16 * line);
      pass = 0;
      body();
      if constexpr (passes == 2) {
        pass = 1;
        body();
      }
      words += groupWords;
      if (!--untilBlock) {
        untilBlock = groupsPerBlock;
        parameter += width;
      }
    }

  private:
    static constexpr int prefetchWords = 512;

    const BlockedParameters scaleSource, zeroSource;
    const Word *words;
    const int64_t groupWords, groupsPerBlock;
    int64_t untilBlock, parameter;
    const float commonZeroPoint;
    int pass = 0;
  };

  /// Reads what `decodePanel` wrote, and prefetches a share of the next panel.
  struct DecodedReader {
    QFUSE_INLINE_LAMBDA Bits weights(int step, int v, Floats) const {
      return next->weights[step][v];
    }
    QFUSE_INLINE_LAMBDA Floats scales(int v) const { return next->scales[v]; }
    QFUSE_INLINE_LAMBDA Floats zeroPoints(int v) const {
      return next->zeroPoints[v];
    }

    template <typename Body>
    QFUSE_INLINE_LAMBDA void takeGroup(Body body) {
      __builtin_prefetch(ahead, 0, 2);
      ahead += aheadStep;
      const Decoded *end = next + passes;
      QFUSE_NO_UNROLL
      do {
        body();
      } while (++next != end);
    }

    const Decoded *next;
    int64_t passes;
    const char *ahead;
    int64_t aheadStep;
  };

  /// Adds the products of `Rows` rows and a panel to their sums. The rows lie
  /// in a strip of `height`.
  template <int Rows, typename Reader>
  __attribute__((noinline)) static void
  multiplyTile(const BlockedSlab &slab, const Reader &start, const Left *left,
               int64_t height, float *sums) {
    Reader reader = start;
    const bool isLong = slab.layout.groupDepth == longestGroup;
    const bool hasZeroPoints = slab.matrix.zeroPoints.data;
    auto multiplyGroup = [&]() QFUSE_INLINE_LAMBDA {
      Bits partial[Rows][vectors];
      Floats zeroPoints[vectors] = {};
      auto readZeroPoints = [&]() QFUSE_INLINE_LAMBDA {
        QFUSE_UNROLL
        for (int v = 0; v < vectors; ++v)
          zeroPoints[v] = reader.zeroPoints(v);
      };
      auto takeSteps = [&](int first) QFUSE_INLINE_LAMBDA {
        QFUSE_UNROLL
        for (int step = first; step < first + steps / 2; ++step) {
          Bits weights[vectors];
          QFUSE_UNROLL
          for (int v = 0; v < vectors; ++v)
            weights[v] = reader.weights(step, v, zeroPoints[v]);
          QFUSE_UNROLL
          for (int r = 0; r < Rows; ++r) {
            Bits word =
                Bits{} +
                loadAs<Word>(reinterpret_cast<const Word *>(left + r) + step);
            QFUSE_UNROLL
            for (int v = 0; v < vectors; ++v)
              Arithmetic::accumulate(partial[r][v], word, weights[v],
                                     step == 0);
          }
        }
      };
      auto addTotals = [&](bool ownZeroPoints) QFUSE_INLINE_LAMBDA {
        Floats scales[vectors];
        QFUSE_UNROLL
        for (int v = 0; v < vectors; ++v)
          scales[v] = reader.scales(v);
        // The partial sums need the registers, so these must stay in memory.
        conceal(sums);
        QFUSE_UNROLL
        for (int r = 0; r < Rows; ++r) {
          QFUSE_UNROLL
          for (int v = 0; v < vectors; ++v) {
            float *at = sums + r * slabColumns + v * lanes;
            Floats total =
                Arithmetic::total(partial[r][v], left[r],
                                  ownZeroPoints ? zeroPoints + v : nullptr);
            store(at, fma(total, scales[v], load(at)));
          }
        }
      };

      // Floats have their zero points subtracted first, and integers last.
      constexpr bool subtractsFirst = Arithmetic::stepDepth == 1;
      if constexpr (subtractsFirst)
        readZeroPoints();
      takeSteps(0);
      if (__builtin_expect(isLong, true))
        takeSteps(steps / 2);
      if (subtractsFirst || !hasZeroPoints)
        return addTotals(false);
      readZeroPoints();
      addTotals(true);
    };
    QFUSE_NO_UNROLL
    for (int64_t group = slab.layout.groups; group; --group, left += height)
      reader.takeGroup(multiplyGroup);
  }

  template <int Width>
  static void decodePanel(const BlockedSlab &slab, PackedReader<Width> reader) {
    auto *to = reinterpret_cast<Decoded *>(slab.scratch);
    const bool isLong = slab.layout.groupDepth == longestGroup;
    auto decodeGroup = [&]() QFUSE_INLINE_LAMBDA {
      QFUSE_UNROLL
      for (int v = 0; v < vectors; ++v) {
        Floats zeroPoints = to->zeroPoints[v] = reader.zeroPoints(v);
        to->scales[v] = reader.scales(v);
        QFUSE_UNROLL
        for (int step = 0; step < steps; ++step)
          if (isLong || step < steps / 2)
            to->weights[step][v] = reader.weights(step, v, zeroPoints);
      }
      ++to;
    };
    QFUSE_NO_UNROLL
    for (int64_t group = slab.layout.groups; group; --group)
      reader.takeGroup(decodeGroup);
  }

  template <int Width>
  static void multiplyPanel(const BlockedSlab &slab, int64_t column) {
    const BlockedLayout &layout = slab.layout;
    const PackedReader<Width> packed(slab, column);
    auto *left = reinterpret_cast<const Left *>(slab.left);
    float *sums = slab.sums + column;
    int64_t rows = slab.rows;

    // Many rows share the work of taking the weights apart.
    if (int64_t strips = rows / stripRows) {
      decodePanel(slab, packed);
      const Word *nextPanel =
          slab.matrix.words +
          (slab.firstColumn + column + width) * layout.words;
      int64_t groupBytes = layout.groupDepth * Width / 8 * width;
      DecodedReader decoded = {reinterpret_cast<const Decoded *>(slab.scratch),
                               packed.passes,
                               reinterpret_cast<const char *>(nextPanel),
                               lesser(groupBytes / strips + 1, 64)};
      for (; rows >= stripRows; rows -= stripRows) {
        multiplyTile<stripRows>(slab, decoded, left, stripRows, sums);
        decoded.ahead += decoded.aheadStep * layout.groups;
        left += stripRows * layout.groups;
        sums += stripRows * slabColumns;
      }
    }
    for (int64_t row = 0; row < rows; row += 3) {
      auto *tile = rows - row == 1   ? multiplyTile<1, PackedReader<Width>>
                   : rows - row == 2 ? multiplyTile<2, PackedReader<Width>>
                                     : multiplyTile<3, PackedReader<Width>>;
      tile(slab, packed, left + row, rows, sums + row * slabColumns);
    }
  }
};

} // namespace qfuse::rt::QFUSE_ISA

#endif // QFUSE_RUNTIME_MICROKERNELS_SIMD_BLOCKEDPRODUCT_H
