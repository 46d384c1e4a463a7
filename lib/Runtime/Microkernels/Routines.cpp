//===- Routines.cpp - Chooses the routines for this processor -------------===//

#include "Microkernels/Routines.h"

namespace qfuse::rt {

namespace portable {
void fillRoutines(Routines &table);
} // namespace portable
namespace avx2 {
void fillRoutines(Routines &table);
} // namespace avx2
namespace avx512 {
void fillRoutines(Routines &table);
} // namespace avx512

static Routines chooseRoutines() {
  Routines table = {};
#ifdef __x86_64__
  if (cpu().has(feature::Avx512))
    avx512::fillRoutines(table);
  else if (cpu().has(feature::Avx2))
    avx2::fillRoutines(table);
  else
#endif
    portable::fillRoutines(table);
  return table;
}

const Routines &routines() {
  static const Routines table = chooseRoutines();
  return table;
}

} // namespace qfuse::rt
