//===- BlockedLayers.h - Layers whose weights become blocked ----*- C++ -*-===//

#ifndef QFUSE_LIB_TRANSFORMS_PRECISION_BLOCKEDLAYERS_H
#define QFUSE_LIB_TRANSFORMS_PRECISION_BLOCKEDLAYERS_H

#include "BlockSearch.h"
#include "Layers.h"

namespace mlir::qfuse {

struct BlockOptions {
  BlockFormat format;
  /// Whether the products may round their inputs to 8 bits.
  bool int8Activations = false;
};

/// Keeps in float the convolutions, and the tables that are not worth rounding.
void excludeUnblockedLayers(MutableArrayRef<Layer> layers);

/// Builds each quantized layer's result from blocked weights, beside the float
/// one, and fills in its errors. Equal matrices become one.
///
/// `inputPowers` has an entry for each layer: the mean square of each column of
/// its input, or nothing if that is unknown.
llvm::Expected<SmallVector<std::pair<Operation *, Value>>>
buildBlockedLayers(MutableArrayRef<Layer> layers,
                   ArrayRef<std::vector<double>> inputPowers,
                   const BlockOptions &options, unsigned threads,
                   function_ref<llvm::Error(size_t done)> proceed);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_TRANSFORMS_PRECISION_BLOCKEDLAYERS_H
