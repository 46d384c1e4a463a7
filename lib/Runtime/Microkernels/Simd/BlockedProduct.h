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
//   /// Adds a step's products to a row's two sums, or starts them.
//   static void accumulate(Bits *sums, Bits left, const Bits *weights,
//                          bool starts);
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
  static void multiply(const BlockedSlab &slab) {
    std::memset(slab.sums, 0, slab.rows * slabColumns * sizeof(float));
    if (slab.layout.bits == 4)
      multiplySlab<4>(slab);
    else
      multiplySlab<8>(slab);
  }

private:
  /// Reads the groups of some adjacent panels from the packed matrix.
  template <int Width>
  class PackedReader {
  public:
    PackedReader(const BlockedSlab &slab, int64_t column, int64_t columns,
                 int64_t firstGroup)
        : scaleSource(slab.matrix.scales), zeroSource(slab.matrix.zeroPoints),
          group(wordsOf(slab, column, firstGroup)),
          groupWords(groupWordsOf(slab.layout)),
          panelStride(slab.matrix.slabs * slab.layout.words * width),
          columns(columns), groupsPerBlock(slab.layout.groupsPerBlock),
          untilBlock(groupsPerBlock - firstGroup % groupsPerBlock),
          block(
              offsetOfParameter(slab.firstColumn + column, slab.layout.blocks) +
              firstGroup / groupsPerBlock * slabColumns),
          commonZeroPoint(slab.layout.commonZeroPoint) {}

    static constexpr int passes = Width == 8 && Arithmetic::splitsBytes ? 2 : 1;

    QFUSE_INLINE_LAMBDA Bits weights(int step, int v, Floats zeroPoints) const {
      constexpr int perWord = 32 / Width / Arithmetic::stepDepth;
      return Arithmetic::template decode<Width>(
          loadAs<Bits>(words + step / perWord * width + v * lanes),
          step % perWord, pass, zeroPoints);
    }
    QFUSE_INLINE_LAMBDA Floats scales(int v) const {
      const int64_t at = block + column + v * lanes;
      Floats values =
          scaleSource.element == Element::BF16
              ? fromBF16(
                    widen(static_cast<const uint16_t *>(scaleSource.data) + at))
              : load(static_cast<const float *>(scaleSource.data) + at);
      return pass ? values * 16 : values;
    }
    QFUSE_INLINE_LAMBDA Floats zeroPoints(int v) const {
      const int64_t at = block + column + v * lanes;
      if (!zeroSource.data)
        return splat(commonZeroPoint);
      return zeroSource.element == Element::Byte
                 ? toFloats(widen(
                       static_cast<const uint8_t *>(zeroSource.data) + at))
                 : load(static_cast<const float *>(zeroSource.data) + at);
    }

    /// Calls `body(column)` for each pass over the group in each panel, and
    /// moves on to the next group.
    template <typename Body>
    QFUSE_INLINE_LAMBDA void takeGroup(Body body) {
      words = group;
      column = 0;
      QFUSE_NO_UNROLL
      do {
        if (prefetches)
          prefetchAhead();
        pass = 0;
        body(column);
        if constexpr (passes == 2) {
          pass = 1;
          body(column);
        }
        words += panelStride;
      } while ((column += width) < columns);
      group += groupWords;
      if (!--untilBlock) {
        untilBlock = groupsPerBlock;
        block += slabColumns;
      }
    }

  private:
    QFUSE_INLINE_LAMBDA void prefetchAhead() const {
      constexpr int lead = 2048, bytes = Width * width * longestGroup / 8;
      QFUSE_UNROLL
      for (int at = lead; at < lead + bytes; at += 64)
        __builtin_prefetch(
            reinterpret_cast<const void *>(uintptr_t(words) + at));
    }

    const BlockedParameters scaleSource, zeroSource;
    const Word *group, *words = nullptr;
    const int64_t groupWords, panelStride, columns, groupsPerBlock;
    int64_t untilBlock, block, column = 0;
    const float commonZeroPoint;
    const bool prefetches = cpu().wantsPrefetches;
    int pass = 0;
  };

  /// Reads what `decode` wrote, and prefetches a share of the next panel.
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
      __builtin_prefetch(reinterpret_cast<const void *>(ahead), 0, 2);
      ahead += aheadStep;
      const Decoded *end = next + passes;
      QFUSE_NO_UNROLL
      do {
        body(0);
      } while (++next != end);
    }

    const Decoded *next;
    int64_t passes;
    uintptr_t ahead;
    int64_t aheadStep;
  };

  /// The words of one group of a panel.
  static int64_t groupWordsOf(const BlockedLayout &layout) {
    return layout.groupDepth * layout.bits / 32 * width;
  }

  static const Word *wordsOf(const BlockedSlab &slab, int64_t column,
                             int64_t group) {
    return slab.matrix.words + group * groupWordsOf(slab.layout) +
           offsetOfColumn(slab.firstColumn + column, slab.matrix.slabs,
                          slab.layout.words, width);
  }

  /// Adds the products of `groups` groups of `Rows` rows to their sums. The
  /// rows lie in a strip of `height`.
  template <int Rows, typename Reader>
  __attribute__((noinline)) static void
  multiplyTile(const BlockedSlab &slab, const Reader &start, int64_t groups,
               const Left *left, int64_t height, float *sums) {
    Reader reader = start;
    const bool isLong = slab.layout.groupDepth == longestGroup;
    const bool hasZeroPoints = slab.matrix.zeroPoints.data;
    auto multiplyGroup = [&](int64_t column) QFUSE_INLINE_LAMBDA {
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
            auto *words = reinterpret_cast<const Word *>(left + r);
            Arithmetic::accumulate(partial[r],
                                   Bits{} + loadAs<Word>(words + step), weights,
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
        float *to = sums + column;
        QFUSE_UNROLL
        for (int r = 0; r < Rows; ++r, to += slabColumns) {
          Floats totals[vectors];
          QFUSE_UNROLL
          for (int v = 0; v < vectors; ++v)
            totals[v] =
                Arithmetic::total(partial[r][v], left[r],
                                  ownZeroPoints ? zeroPoints + v : nullptr);
          QFUSE_UNROLL
          for (int v = 0; v < vectors; ++v)
            store(to + v * lanes,
                  fma(totals[v], scales[v], load(to + v * lanes)));
        }
      };

      // Floats have their zero points subtracted first, and integers last.
      constexpr bool subtractsFirst = Arithmetic::stepDepth == 1;
      if constexpr (subtractsFirst)
        readZeroPoints();
      takeSteps(0);
      if (__builtin_expect(isLong, true))
        takeSteps(steps / 2);
      if (subtractsFirst || __builtin_expect(!hasZeroPoints, true))
        return addTotals(false);
      readZeroPoints();
      addTotals(true);
    };
    QFUSE_NO_UNROLL
    for (; groups; --groups, left += height)
      reader.takeGroup(multiplyGroup);
  }

  template <int Width>
  QFUSE_INLINE void decode(PackedReader<Width> &reader, int64_t groups,
                           bool isLong, Decoded *to) {
    auto decodeGroup = [&](int64_t) QFUSE_INLINE_LAMBDA {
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
    for (; groups; --groups)
      reader.takeGroup(decodeGroup);
  }

  /// The strips share the work of taking the weights apart. The depth is cut so
  /// that a panel's part stays in the first-level cache, and the rows' part in
  /// the second while the slab's panels take their turns.
  template <int Width>
  static void multiplyStrips(const BlockedSlab &slab, int64_t strips) {
    const BlockedLayout &layout = slab.layout;
    constexpr int64_t room = (20 << 10) / sizeof(Decoded);
    constexpr int64_t passes = PackedReader<Width>::passes;
    Decoded buffer[room];
    const int64_t parts = (layout.groups - 1) / (room / passes) + 1;
    const int64_t partGroups = (layout.groups - 1) / parts + 1;
    const int64_t aheadStep =
        lesser(groupWordsOf(layout) * int64_t(sizeof(Word)) / strips + 1, 64);
    for (int64_t first = 0; first < layout.groups; first += partGroups) {
      const int64_t groups = lesser(partGroups, layout.groups - first);
      for (int64_t column = 0; column < slab.columns; column += width) {
        PackedReader<Width> packed(slab, column, width, first);
        decode(packed, groups, layout.groupDepth == longestGroup, buffer);
        const Word *next =
            column + width < slab.columns ? wordsOf(slab, column + width, first)
            : first + groups < layout.groups ? wordsOf(slab, 0, first + groups)
                                             : wordsOf(slab, slabColumns, 0);
        DecodedReader decoded = {buffer, passes, uintptr_t(next), aheadStep};
        for (int64_t strip = 0; strip < strips; ++strip) {
          multiplyTile<stripRows>(
              slab, decoded, groups,
              reinterpret_cast<const Left *>(slab.left) +
                  (strip * layout.groups + first) * stripRows,
              stripRows, slab.sums + strip * stripRows * slabColumns + column);
          decoded.ahead += aheadStep * groups;
        }
      }
    }
  }

  template <int Width>
  static void multiplySlab(const BlockedSlab &slab) {
    // Nibbles are so quick to take apart that only many rows gain by sharing
    // it.
    constexpr int fewestStrips = Arithmetic::stepDepth == 1 ? 1 : 4;
    const int64_t strips =
        slab.rows < fewestStrips * stripRows ? 0 : slab.rows / stripRows;
    if (strips)
      multiplyStrips<Width>(slab, strips);

    using Reader = PackedReader<Width>;
    const Reader packed(slab, 0, slab.columns, /*firstGroup=*/0);
    const int64_t groups = slab.layout.groups;
    for (int64_t row = strips * stripRows; row < slab.rows;
         row += stripRows / 2) {
      const int64_t inStrip = row % stripRows, first = row - inStrip;
      auto *tile = slab.rows - row == 1   ? multiplyTile<1, Reader>
                   : slab.rows - row == 2 ? multiplyTile<2, Reader>
                                          : multiplyTile<stripRows / 2, Reader>;
      tile(slab, packed, groups,
           reinterpret_cast<const Left *>(slab.left) + first * groups + inStrip,
           lesser(stripRows, slab.rows - first), slab.sums + row * slabColumns);
    }
  }
};

} // namespace qfuse::rt::QFUSE_ISA

#endif // QFUSE_RUNTIME_MICROKERNELS_SIMD_BLOCKEDPRODUCT_H
