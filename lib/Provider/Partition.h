//===- Partition.h - Which nodes qfuse takes --------------------*- C++ -*-===//

#ifndef QFUSE_LIB_PROVIDER_PARTITION_H
#define QFUSE_LIB_PROVIDER_PARTITION_H

#include "Options.h"
#include "Serialize.h"

namespace qfuse::provider {

struct CompiledGroup {
  Group nodes;
  Blueprint blueprint;
  Executable executable;
};

struct Partition {
  /// No path leaves a group and comes back to it.
  std::vector<CompiledGroup> groups;
  /// The other nodes, by the reason for which ONNX Runtime keeps them.
  std::map<std::string, Group> left;
};

/// Compiles as much of `graph` as qfuse can and is likely to speed up. ONNX
/// Runtime cannot take a node back, so nothing is claimed before it compiles.
Partition partition(const Graph &graph, const Options &options);

} // namespace qfuse::provider

#endif // QFUSE_LIB_PROVIDER_PARTITION_H
