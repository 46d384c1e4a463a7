//===- Outputs.h - The memory of results ------------------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_CORE_OUTPUTS_H
#define QFUSE_RUNTIME_CORE_OUTPUTS_H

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

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_CORE_OUTPUTS_H
