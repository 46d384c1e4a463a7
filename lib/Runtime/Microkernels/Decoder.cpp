//===- Decoder.cpp - Chooses the decoders' routines -----------------------===//

#include "Microkernels/Decoder.h"

#include "Core/Cpu.h"

namespace qfuse::rt {

namespace portable {
extern const DecoderRoutines decoderTable;
} // namespace portable
namespace avx2 {
extern const DecoderRoutines decoderTable;
} // namespace avx2
namespace avx512 {
extern const DecoderRoutines decoderTable;
} // namespace avx512

const DecoderRoutines &decoderRoutines() {
#ifdef __x86_64__
  if (cpu().has(feature::Avx512))
    return avx512::decoderTable;
  if (cpu().has(feature::Avx2))
    return avx2::decoderTable;
#endif
  return portable::decoderTable;
}

} // namespace qfuse::rt
