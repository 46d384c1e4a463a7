//===- TileRegisters.h - The registers and instructions of AMX --*- C++ -*-===//

#ifndef QFUSE_RUNTIME_MICROKERNELS_SIMD_TILEREGISTERS_H
#define QFUSE_RUNTIME_MICROKERNELS_SIMD_TILEREGISTERS_H

#include "Microkernels/Simd/Finish.h"

namespace qfuse::rt::QFUSE_ISA {

/// The eight tile registers, for as long as this object lives. The first four
/// hold sums, the next two left operands, and the last two right ones.
class TileRegisters {
public:
  enum { FirstSums = 0, FirstLeft = 4, FirstRight = 6, Count = 8 };

  /// A product then takes `rows` by `depth` words, and gives tileSide columns.
  TileRegisters(int rows, int depth) {
    for (int tile = 0; tile < Count; ++tile) {
      bool isLeft = tile >= FirstLeft && tile < FirstRight;
      shapes.rows[tile] = tile >= FirstRight ? depth : rows;
      shapes.bytes[tile] = (isLeft ? depth : tileSide) * sizeof(Word);
    }
#ifndef QFUSE_EMULATE
    asm volatile("ldtilecfg %0" ::"m"(shapes));
#endif
  }
  TileRegisters(const TileRegisters &) = delete;

#ifndef QFUSE_EMULATE
  /// Otherwise each switch of threads would have to save them.
  ~TileRegisters() { asm volatile("tilerelease"); }

  template <int Tile>
  QFUSE_INLINE_LAMBDA void zero() {
    asm volatile("tilezero %%tmm%c0" ::"n"(Tile));
  }
  /// The stride is in bytes. What is read `Once` displaces little else from the
  /// level 1 cache.
  template <int Tile, bool Once = false>
  QFUSE_INLINE_LAMBDA void load(const void *from, int64_t stride) {
    if constexpr (Once)
      asm volatile("tileloaddt1 (%0,%1), %%tmm%c2" ::"r"(from), "r"(stride),
                   "n"(Tile)
                   : "memory");
    else
      asm volatile("tileloadd (%0,%1), %%tmm%c2" ::"r"(from), "r"(stride),
                   "n"(Tile)
                   : "memory");
  }
  template <int Tile>
  QFUSE_INLINE_LAMBDA void store(void *to, int64_t stride) {
    asm volatile("tilestored %%tmm%c2, (%0,%1)" ::"r"(to), "r"(stride),
                 "n"(Tile)
                 : "memory");
  }
  /// On integers, the left bytes are unsigned and the right ones signed.
  template <SumType Type, int Sums, int Left, int Right>
  QFUSE_INLINE_LAMBDA void accumulate() {
    if constexpr (Type == SumType::Integer)
      asm volatile("tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0" ::"n"(Sums),
                   "n"(Left), "n"(Right));
    else
      asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" ::"n"(Sums),
                   "n"(Left), "n"(Right));
  }
#else
  template <int Tile>
  void zero() {
    std::memset(words[Tile], 0, sizeof(words[Tile]));
  }
  template <int Tile, bool Once = false>
  void load(const void *from, int64_t stride) {
    for (int r = 0; r < shapes.rows[Tile]; ++r)
      std::memcpy(&words[Tile][r], static_cast<const char *>(from) + r * stride,
                  shapes.bytes[Tile]);
  }
  template <int Tile>
  void store(void *to, int64_t stride) {
    for (int r = 0; r < shapes.rows[Tile]; ++r)
      storeAs(static_cast<char *>(to) + r * stride, words[Tile][r]);
  }
  template <SumType Type, int Sums, int Left, int Right>
  __attribute__((noinline)) void accumulate() {
    for (int r = 0; r < shapes.rows[Sums]; ++r) {
      // The instruction, too, adds up its products before it adds them to this.
      Bits &sum = words[Sums][r];
      Floats products = {};
      for (int k = 0; k < shapes.rows[Right]; ++k)
        products = emulateDotProducts<Type>(
            products, Bits{} + words[Left][r][k], words[Right][k]);
      sum = Type == SumType::Integer ? sum + (Bits)products
                                     : (Bits)((Floats)sum + products);
    }
  }
#endif

private:
  /// The operand of ldtilecfg.
  struct alignas(64) {
    uint8_t palette = 1, reserved[15] = {};
    uint16_t bytes[16] = {};
    uint8_t rows[16] = {};
  } shapes;
#ifdef QFUSE_EMULATE
  Bits words[Count][tileSide];
#endif
};

} // namespace qfuse::rt::QFUSE_ISA

#endif // QFUSE_RUNTIME_MICROKERNELS_SIMD_TILEREGISTERS_H
