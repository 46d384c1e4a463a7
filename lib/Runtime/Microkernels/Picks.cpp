//===- Picks.cpp - Chooses the loop of a gather for this processor --------===//

#include "Microkernels/Picks.h"
#include "Core/Cpu.h"

namespace qfuse::rt {

namespace portable {
void pickRows(const PickedRows &);
} // namespace portable
namespace avx2 {
void pickRows(const PickedRows &);
} // namespace avx2
namespace avx512 {
void pickRows(const PickedRows &);
} // namespace avx512

void pickRows(const PickedRows &rows) {
#ifdef __x86_64__
  if (cpu().has(feature::Avx512))
    return avx512::pickRows(rows);
  if (cpu().has(feature::Avx2))
    return avx2::pickRows(rows);
#endif
  portable::pickRows(rows);
}

} // namespace qfuse::rt
