//===- Outputs.h - The memory of results ------------------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_CORE_OUTPUTS_H
#define QFUSE_RUNTIME_CORE_OUTPUTS_H

#include <cstdint>

namespace qfuse::rt {

/// While a model exists, outputs that were freed lately are kept
/// for the next calls, since fresh pages cost more than most kernels do. A
/// model holds one of these; destroying any gives those outputs back to the
/// system.
struct OutputRecycling {
  OutputRecycling();
  OutputRecycling(const OutputRecycling &) = delete;
  ~OutputRecycling();
};

/// Notes a call that made `bytes` of outputs. The kept ones go back to the
/// system if they have long been far more than calls make.
void ageSpareOutputs(int64_t bytes) noexcept;

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_CORE_OUTPUTS_H
