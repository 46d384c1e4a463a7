//===- ProductVnni.cpp - The vpdpbusd and tdpbusd microkernels ------------===//

#include "Microkernels/Simd/Depthwise.h"
#include "Microkernels/Simd/Packing.h"
#include "Microkernels/Simd/Product.h"
#include "Microkernels/Simd/TileProduct.h"

namespace qfuse::rt::QFUSE_ISA {
namespace {

struct Vnni {
  static constexpr SumType sumType = SumType::Integer;
  static constexpr int wordElements = 4;

  /// The bytes of `left` are unsigned, and those of `right` signed.
  QFUSE_INLINE void accumulate(Floats &sum, Bits left, Bits right) {
#if defined(QFUSE_EMULATE)
    sum = emulateDotProducts<sumType>(sum, left, right);
#elif QFUSE_LANES == 16
    asm volatile("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(left), "v"(right));
#else
    asm volatile("%{vex%} vpdpbusd %2, %1, %0"
                 : "+x"(sum)
                 : "x"(left), "x"(right));
#endif
  }
};

void sumRows(LeftRows &left, int64_t rows, int64_t depth, void *scratch) {
  auto *sums = static_cast<int32_t *>(scratch);
  for (int64_t r = 0; r < rows; ++r) {
    const uint8_t *row =
        static_cast<const uint8_t *>(left.data) + r * left.stride;
    Floats partial = {};
    int64_t k = 0;
    for (; k + 4 * lanes <= depth; k += 4 * lanes)
      Vnni::accumulate(partial, loadAs<Bits>(row + k), Bits{} + 0x01010101);
    Word sum = 0;
    for (int lane = 0; lane < lanes; ++lane)
      sum += ((Bits)partial)[lane];
    for (; k < depth; ++k)
      sum += row[k];
    sums[r] = sum;
  }
  left.sums = sums;
}

#if QFUSE_LANES == 16
/// Moving sums out of the tiles takes as long as a few vector products do. Both
/// ways give the same sums.
void multiplyOnTiles(const Block &block) {
  constexpr int64_t fewRows = 3, fewWords = 8;
  if (!block.pieces && (block.rows <= fewRows || block.depth <= fewWords))
    return Product<Vnni>::multiply(block);
  TileProduct<SumType::Integer>::multiply(block);
}
#endif

} // namespace

extern const ProductRoutines vnniProduct = {Operands::Bytes,
                                            panelWidth,
                                            Vnni::wordElements,
                                            Vnni::wordElements,
                                            packBytes<Vnni::wordElements>,
                                            sumRows,
                                            Product<Vnni>::multiply,
                                            Depthwise<Vnni>::convolve,
                                            Product<Vnni>::spin};

#if QFUSE_LANES == 16
extern const ProductRoutines int8TileProduct = {
    Operands::Bytes,
    panelWidth,
    Vnni::wordElements,
    Vnni::wordElements,
    packBytes<Vnni::wordElements>,
    sumRows,
    multiplyOnTiles,
    Depthwise<Vnni>::convolve,
    TileProduct<SumType::Integer>::spin,
    /*usesTiles=*/true};
#endif

} // namespace qfuse::rt::QFUSE_ISA
