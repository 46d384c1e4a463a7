//===- Weights.h - Reads, checks and packs blocked weights ------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_KERNELS_BLOCKED_WEIGHTS_H
#define QFUSE_RUNTIME_KERNELS_BLOCKED_WEIGHTS_H

#include "Core/Call.h"
#include "Microkernels/Blocked.h"

#include <cstring>

namespace qfuse::rt {

/// The keys bits, block and depth, and what follows from them.
class BlockedFormat {
public:
  explicit BlockedFormat(Spec &spec);

  BlockedLayout layout(bool hasZeroPoints) const;

  /// Of an integer as it is given.
  int64_t bits;

private:
  BlockedLayout common;
};

/// A matrix as a kernel is given it. Its rows are the product's columns. It is
/// read as if it were unsigned: signed integers, and their zero points, are
/// raised by half their range.
class BlockedWeights {
public:
  BlockedWeights(Call &call, const BlockedFormat &format,
                 const qfuse_tensor *data, const qfuse_tensor *scales,
                 const qfuse_tensor *zeroPoints);

  int64_t rows() const { return data.extents[0]; }
  bool isConstant() const {
    return data.constant && scales.constant &&
           (!zeroPoints || zeroPoints.constant);
  }

  /// These give what the packed matrix holds.
  auto wordsOf(int64_t row) const {
    return [this, row, whole = countWholeWords(), flip = signBits(),
            first = data.as<char>() + row * data.strides[0]](int64_t index) {
      if (index >= whole)
        return assembleWord(row, index);
      Word word;
      std::memcpy(&word, first + index * sizeof(Word), sizeof(Word));
      return word ^ flip;
    };
  }
  float scale(int64_t row, int64_t block) const;
  float zeroPoint(int64_t row, int64_t block) const;

  /// Constants are packed once for the model.
  BlockedMatrix pack(Call &call, int64_t panelWidth) const;

  const BlockedLayout layout;

private:
  bool isSigned() const { return data.dtype == QFUSE_I8; }
  float signedOffset() const { return isSigned() ? 1 << (bits - 1) : 0; }
  /// The bits of a packed word that make its integers unsigned, if flipped.
  Word signBits() const;
  /// The words of a row that lie in memory as they are held, but for the signs.
  int64_t countWholeWords() const;
  Word assembleWord(int64_t row, int64_t index) const;
  void packWords(int64_t firstRow, int64_t panelWidth, Word *panel) const;
  template <typename T, typename Convert>
  const void *packParameters(Call &call, const View &source, const char *form,
                             Convert convert) const;
  BlockedParameters packScales(Call &call) const;
  BlockedParameters packZeroPoints(Call &call) const;

  const int64_t bits;
  const View data, scales, zeroPoints;
};

/// An element of scales or zero points.
float readParameter(const BlockedParameters &parameters, int64_t index);

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_KERNELS_BLOCKED_WEIGHTS_H
