//===- BlockedTable.cpp - The table of microkernels for blocked weights ---===//

#include "Microkernels/Blocked.h"
#include "qfuse-c/BlockedKernels.h"

#include <array>

namespace qfuse::rt {

namespace portable {
extern const BlockedRoutines blockedF32, blockedPairs;
} // namespace portable
namespace avx2 {
extern const BlockedRoutines blockedF32, blockedPairs, blockedVnni;
} // namespace avx2
namespace avx512 {
extern const BlockedRoutines blockedF32, blockedPairs, blockedVnni;
} // namespace avx512

const BlockedMicrokernel *blockedMicrokernelAt(int index) {
  using namespace feature;
  // clang-format off
  static const BlockedMicrokernel table[] = {
#ifdef __x86_64__
    {avx512::blockedVnni,    "blocked_int8_vnni_avx512", Avx512Vnni},
    {avx512::blockedPairs,   "blocked_int8_avx512",      Avx512},
    {avx2::blockedVnni,      "blocked_int8_vnni_avx2",   AvxVnni},
    {avx2::blockedPairs,     "blocked_int8_avx2",        Avx2},
    {avx512::blockedF32,     "blocked_f32_avx512",       Avx512},
    {avx2::blockedF32,       "blocked_f32_avx2",         Avx2},
#endif
    {portable::blockedPairs, "blocked_int8_portable",    0},
    {portable::blockedF32,   "blocked_f32_portable",     0}};
  // clang-format on
  static const auto usable = [] {
    std::array<const BlockedMicrokernel *, std::size(table)> rows = {};
    auto next = rows.begin();
    for (const BlockedMicrokernel &row : table)
      if (cpu().has(row.needs))
        *next++ = &row;
    return rows;
  }();
  return std::size_t(index) < usable.size() ? usable[index] : nullptr;
}

const BlockedMicrokernel &findBlockedMicrokernel(bool rounds) {
  for (int index = 0;; ++index)
    if (auto *row = blockedMicrokernelAt(index); row->rounds == rounds)
      return *row;
}

} // namespace qfuse::rt

const char *qfuse_blocked_microkernel_name(int32_t index) {
  auto *kernel = qfuse::rt::blockedMicrokernelAt(index);
  return kernel ? kernel->name : nullptr;
}
