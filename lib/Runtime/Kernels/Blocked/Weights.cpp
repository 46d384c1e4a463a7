//===- Weights.cpp - Reads, checks and packs blocked weights --------------===//

#include "Kernels/Blocked/Weights.h"
#include "Microkernels/Routines.h"
#include "qfuse-c/BlockedKernels.h"

#include <algorithm>
#include <cstring>

using namespace qfuse::rt;

static int64_t heldBitsOf(int64_t bits) {
#define QFUSE_CASE(given, held)                                                \
  if (bits == given)                                                           \
    return held;
  QFUSE_BLOCKED_FORMATS(QFUSE_CASE)
#undef QFUSE_CASE
  throwError(QFUSE_INVALID_ARGUMENT, "there is no format of {} bits",
             {toString(bits)});
}

BlockedFormat::BlockedFormat(Spec &spec) : bits(spec.integer("bits", 0)) {
  int64_t block = spec.integer("block", 0), depth = spec.integer("depth", 0);
  common.bits = heldBitsOf(bits);
  require(block > 0 && depth > 0, "the block and the depth must be positive");
  checkedProduct({depth, 1024});
  if (block >= depth)
    block = roundUp(depth, longestGroup);
  require(block % QFUSE_BLOCK_MULTIPLE == 0,
          "a block of {} is no multiple of {}", block, QFUSE_BLOCK_MULTIPLE);
  common.depth = depth;
  common.groupDepth = block % longestGroup ? longestGroup / 2 : longestGroup;
  common.groups = divideUp(depth, common.groupDepth);
  common.groupsPerBlock = block / common.groupDepth;
  common.blocks = divideUp(depth, block);
  common.words = common.groups * common.groupDepth * common.bits / 32;
  common.commonZeroPoint = 1 << (bits - 1);
}

BlockedLayout BlockedFormat::layout(bool hasZeroPoints) const {
  BlockedLayout made = common;
  if (hasZeroPoints)
    made.commonZeroPoint = 0;
  return made;
}

BlockedWeights::BlockedWeights(Call &call, const BlockedFormat &format,
                               const qfuse_tensor *givenData,
                               const qfuse_tensor *givenScales,
                               const qfuse_tensor *givenZeroPoints)
    : layout(format.layout(givenZeroPoints)), bits(format.bits),
      data(call.operand(givenData, "data")),
      scales(call.operand(givenScales, "scales")),
      zeroPoints(call.optionalOperand(givenZeroPoints, "zero_points")) {
  data.requireType({QFUSE_U8, QFUSE_I8});
  data.requireRank(2, 2);
  require(data.extents[1] >= divideUp(layout.depth * bits, 8),
          "rows of {} bytes cannot hold {} integers of {} bits",
          data.extents[1], layout.depth, bits);
  scales.requireFloat();
  scales.requireExtents({rows(), layout.blocks});
  if (zeroPoints) {
    zeroPoints.requireType({data.dtype, QFUSE_F32, QFUSE_BF16});
    zeroPoints.requireExtents(scales.extents);
  }
}

//===----------------------------------------------------------------------===//
// Reading
//===----------------------------------------------------------------------===//

/// A mapped file's tensors may lie at any address.
template <typename T>
static T readAt(const void *data, int64_t index) {
  T value;
  std::memcpy(&value,
              static_cast<const char *>(data) + index * int64_t(sizeof(T)),
              sizeof(T));
  return value;
}

static Word bitsOf(float value) { return readAt<Word>(&value, 0); }

float qfuse::rt::readParameter(const BlockedParameters &parameters,
                               int64_t index) {
  if (parameters.element == Element::F32)
    return readAt<float>(parameters.data, index);
  if (parameters.element == Element::Byte)
    return readAt<uint8_t>(parameters.data, index);
  Word wide = Word(readAt<uint16_t>(parameters.data, index)) << 16;
  return readAt<float>(&wide, 0);
}

static float readNumber(const View &matrix, int64_t row, int64_t column) {
  int64_t index = row * matrix.strides[0] + column * matrix.strides[1];
  if (matrix.dtype == QFUSE_I8)
    return readAt<int8_t>(matrix.data, index);
  return readParameter({matrix.data, matrix.dtype == QFUSE_F32 ? Element::F32
                                     : matrix.dtype == QFUSE_U8
                                         ? Element::Byte
                                         : Element::BF16},
                       index);
}

Word BlockedWeights::signBits() const {
  return isSigned() ? Word(-1) / ((1u << layout.bits) - 1) << (bits - 1) : 0;
}

int64_t BlockedWeights::countWholeWords() const {
  if (bits != layout.bits || data.strides[1] != 1)
    return 0;
  return std::min<int64_t>(layout.words, data.extents[1] / sizeof(Word));
}

Word BlockedWeights::assembleWord(int64_t row, int64_t index) const {
  const int64_t fields = 32 / layout.bits, bytes = fields * bits / 8;
  Word given = 0;
  for (int64_t i = 0; i < bytes && index * bytes + i < data.extents[1]; ++i)
    given |= Word(data.as<uint8_t>()[row * data.strides[0] +
                                     (index * bytes + i) * data.strides[1]])
             << 8 * i;
  Word held = bits == layout.bits ? given : 0;
  for (int64_t i = 0; bits != layout.bits && i < fields; ++i)
    held |= (given >> i * bits & ((1 << bits) - 1)) << i * layout.bits;
  return held ^ signBits();
}

float BlockedWeights::scale(int64_t row, int64_t block) const {
  return readNumber(scales, row, block);
}

float BlockedWeights::zeroPoint(int64_t row, int64_t block) const {
  return readNumber(zeroPoints, row, block) + signedOffset();
}

//===----------------------------------------------------------------------===//
// Packing
//===----------------------------------------------------------------------===//

void BlockedWeights::packWords(int64_t firstRow, int64_t panelWidth,
                               Word *panel) const {
  const int64_t count = std::min(panelWidth, rows() - firstRow);
  if (count < panelWidth)
    std::fill_n(panel, layout.words * panelWidth, 0);
  // Whole words keep their bytes, so most packing is a transpose.
  const int64_t whole =
      data.strides[0] % int64_t(sizeof(Word)) ? 0 : countWholeWords();
  if (whole) {
    routines().transpose[2](data.as<char>() + firstRow * data.strides[0],
                            data.strides[0] / int64_t(sizeof(Word)), panel,
                            panelWidth, count, whole);
    if (isSigned())
      for (Word flip = signBits(), *at = panel; at < panel + whole * panelWidth;
           ++at)
        *at ^= flip;
  }
  for (int64_t row = 0; row < count; ++row)
    for (int64_t index = whole; index < layout.words; ++index)
      panel[index * panelWidth + row] = assembleWord(firstRow + row, index);
}

/// Calls `body(first row)` for each slab, whose rows have `length` elements.
template <typename Body>
static void forEachSlab(Call &call, int64_t rows, int64_t length, Body body) {
  parallelRanges(call.threads(), divideUp(rows, slabColumns),
                 slabColumns * length, [&](int64_t begin, int64_t end, int) {
                   for (int64_t slab = begin; slab < end; ++slab)
                     body(slab * slabColumns);
                 });
}

/// Calls `body` with a function that reads `matrix` at a row and a column. The
/// one for f32, which nearly all scales are, has no branch.
template <typename Body>
static void withReader(const View &matrix, Body body) {
  if (matrix.dtype != QFUSE_F32)
    return body([&](int64_t row, int64_t column) {
      return readNumber(matrix, row, column);
    });
  body([data = matrix.data, rowStride = matrix.strides[0],
        columnStride = matrix.strides[1]](int64_t row, int64_t column) {
    return readAt<float>(data, row * rowStride + column * columnStride);
  });
}

template <typename T, typename Convert>
const void *BlockedWeights::packParameters(Call &call, const View &source,
                                           const char *form,
                                           Convert convert) const {
  const int64_t blocks = layout.blocks;
  Packing packing = {
      form, checkedProduct({roundUp(rows(), slabColumns), blocks, sizeof(T)}),
      /*sole=*/true, Dims{isSigned() ? bits : 0}};
  return call.packed(source, packing, [&](void *packed) {
    forEachSlab(call, rows(), blocks, [&](int64_t first) {
      T *slab = static_cast<T *>(packed) + first * blocks;
      const int64_t count = std::min<int64_t>(slabColumns, rows() - first);
      if (count < slabColumns)
        std::fill_n(slab, slabColumns * blocks, 0);
      withReader(source, [=](auto read) {
        for (int64_t row = 0; row < count; ++row)
          for (int64_t block = 0; block < blocks; ++block)
            slab[block * slabColumns + row] = convert(read(first + row, block));
      });
    });
  });
}

/// The scales of a model that was trained in bf16 are often bf16 too. Holding
/// them so saves a tenth of the memory that each token reads.
BlockedParameters BlockedWeights::packScales(Call &call) const {
  auto findLowBits = [&](void *found) {
    withReader(scales, [&](auto read) {
      Word low = 0;
      for (int64_t row = 0; row < rows() && !low; ++row)
        for (int64_t block = 0; block < layout.blocks; ++block)
          low |= bitsOf(read(row, block)) << 16;
      *static_cast<Word *>(found) = low;
    });
  };
  if (*static_cast<const Word *>(call.packed(
          scales, {"low bits", sizeof(Word), /*sole=*/false}, findLowBits)))
    return {packParameters<float>(call, scales, "f32 scales",
                                  [](float scale) { return scale; }),
            Element::F32};
  return {
      packParameters<uint16_t>(call, scales, "bf16 scales",
                               [](float scale) { return bitsOf(scale) >> 16; }),
      Element::BF16};
}

BlockedParameters BlockedWeights::packZeroPoints(Call &call) const {
  if (!zeroPoints)
    return {};
  auto raise = [by = signedOffset()](float zeroPoint) {
    return zeroPoint + by;
  };
  // A signed zero point outside the integers' range may not fit a byte.
  if (zeroPoints.isFloat() || (isSigned() && bits < 8))
    return {packParameters<float>(call, zeroPoints, "f32 zeros", raise),
            Element::F32};
  return {packParameters<uint8_t>(call, zeroPoints, "byte zeros", raise),
          Element::Byte};
}

BlockedMatrix BlockedWeights::pack(Call &call, int64_t panelWidth) const {
  const int64_t slabs = divideUp(rows(), slabColumns);
  Packing packing = {
      "blocked",
      checkedProduct({slabs, slabColumns, layout.words, sizeof(Word)}),
      /*sole=*/true, Dims{panelWidth, bits, layout.words}};
  const void *words = call.packed(data, packing, [&](void *packed) {
    forEachSlab(call, rows(), layout.words, [&](int64_t first) {
      int64_t end = std::min(first + slabColumns, rows());
      for (int64_t row = first; row < end; row += panelWidth)
        packWords(row, panelWidth,
                  static_cast<Word *>(packed) +
                      offsetOfColumn(row, slabs, layout.words, panelWidth));
    });
  });
  return {static_cast<const Word *>(words), packScales(call),
          packZeroPoints(call), rows(), slabs};
}
