//===- Table.cpp - The table of product microkernels ----------------------===//

#include "Core/Support.h"
#include "Microkernels/Microkernel.h"

#include <algorithm>
#include <array>

namespace qfuse::rt {

namespace portable {
extern const ProductRoutines f32Product, widenedProduct;
} // namespace portable
namespace avx2 {
extern const ProductRoutines f32Product, widenedProduct, vnniProduct,
    correctedProduct;
} // namespace avx2
namespace avx512 {
extern const ProductRoutines f32Product, widenedProduct, vnniProduct,
    bf16Product, int8TileProduct, bf16TileProduct, splitProduct;
} // namespace avx512

const Microkernel *microkernelAt(int index) {
  using namespace feature;
  constexpr Features tiles = Amx | Avx512Vnni | Avx512BF16;
  // clang-format off
  static const Microkernel table[] = {
#ifdef __x86_64__
    {avx512::f32Product,       "f32_avx512",            Avx512},
    {avx512::splitProduct,     "f32_amx",               tiles},
    {avx2::f32Product,         "f32_avx2",              Avx2},
    {avx512::bf16TileProduct,  "bf16_amx",              tiles},
    {avx512::bf16Product,      "bf16_avx512",           Avx512BF16},
    {avx512::int8TileProduct,  "int8_amx",              tiles},
    {avx512::vnniProduct,      "int8_vnni_avx512",      Avx512Vnni},
    {avx2::vnniProduct,        "int8_vnni_avx2",        AvxVnni},
    {avx2::correctedProduct,   "int8_corrected_avx2",   Avx2},
    {avx512::widenedProduct,   "int8_widened_avx512",   Avx512},
    {avx2::widenedProduct,     "int8_widened_avx2",     Avx2},
#endif
    {portable::f32Product,     "f32_portable",          0},
    {portable::widenedProduct, "int8_widened_portable", 0}};
  // clang-format on
  static const auto usable = [] {
    std::array<const Microkernel *, std::size(table)> rows = {};
    auto next = rows.begin();
    for (const Microkernel &row : table)
      if (cpu().has(row.needs))
        *next++ = &row;
    return rows;
  }();
  return size_t(index) < usable.size() ? usable[index] : nullptr;
}

const Microkernel *findMicrokernel(Operands operands) {
  for (int index = 0;; ++index)
    if (auto *row = microkernelAt(index); !row || row->operands == operands)
      return row;
}

int64_t Microkernel::wordsOf(int64_t depth) const {
  return roundUp(depth, depthMultiple) / wordElements;
}

int64_t Microkernel::packedSize(int64_t depth, int64_t columns) const {
  return checkedProduct({wordsOf(depth), roundUp(columns, panelWidth)});
}

int64_t Microkernel::leftScratchBytes(int64_t rows, int64_t depth) const {
  int64_t words = operands == Operands::Bytes ? 1 : wordsOf(depth);
  return checkedProduct({roundUp(rows, 16), words, sizeof(Word)});
}

int64_t Microkernel::scratchWords(int64_t rows, int64_t taps,
                                  int64_t depth) const {
  if (operands == Operands::CorrectedBytes)
    return rows * 64;
  if (operands != Operands::SplitF32)
    return 0;
  // A flag for each row, and the parts of one panel and of the rows.
  int64_t words = taps * divideUp(depth, splitDepth) * splitParts * tileSide;
  return blockRows + panelWidth * words + rows * (words + tileSide);
}

} // namespace qfuse::rt
