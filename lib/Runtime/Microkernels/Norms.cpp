//===- Norms.cpp - Chooses the loops of group norms for this processor ----===//

#include "Microkernels/Norms.h"
#include "Core/Cpu.h"

namespace qfuse::rt {

namespace portable {
extern const NormRoutines norms;
} // namespace portable
namespace avx2 {
extern const NormRoutines norms;
} // namespace avx2
namespace avx512 {
extern const NormRoutines norms;
} // namespace avx512

const NormRoutines &normRoutines() {
#ifdef __x86_64__
  if (cpu().has(feature::Avx512))
    return avx512::norms;
  if (cpu().has(feature::Avx2))
    return avx2::norms;
#endif
  return portable::norms;
}

} // namespace qfuse::rt
