//===- Grids.h - Which tensors are held as integers -------------*- C++ -*-===//

#ifndef QFUSE_LIB_TRANSFORMS_PRECISION_GRIDS_H
#define QFUSE_LIB_TRANSFORMS_PRECISION_GRIDS_H

#include "Layers.h"

#include "llvm/ADT/EquivalenceClasses.h"

namespace mlir::qfuse {

/// The numbers that a tensor's 256 integers stand for: `range` in even steps,
/// times the factor of each channel if there are `factors`.
struct Grid {
  ValueInterval range;
  std::vector<float> factors = {};
};

/// Chooses the tensors that static quantization holds as integers, and their
/// grids. Those are the inputs of the quantized layers, and the tensors before
/// them as far back as data is only moved, so that the layer which makes a
/// tensor writes its integers and no floats.
class Grids {
public:
  struct Tensor {
    Grid grid;
    /// Whether the grid is sure to cover all elements, and not only those that
    /// a slice or a pool passes on.
    bool isCovered = false;
    /// Whether its integers are those of its op's operands, moved.
    bool isMoved = false;
    /// Whether every reader can do with the integers.
    bool needsNoFloats = false;
    bool feedsAttention = false;
  };

  /// `ranges` has those of every layer that is quantized.
  Grids(ArrayRef<Layer> layers, const Ranges &ranges);

  /// Null for a tensor that is only floats.
  const Tensor *find(Value tensor) const;

  /// The tensors, in the order of the program.
  SmallVector<Value> getTensors() const;

  /// True if `use` is by an op that would dequantize in its own loop.
  bool isArithmetic(OpOperand &use) const;

private:
  Tensor &hold(Value tensor, ValueInterval range);
  void visit(Operation *op, const Ranges &ranges);
  void equalize(Value tensor, const ChannelStatistics &channels);
  const Layer *findQuantized(Operation *op) const;

  DenseMap<Operation *, const Layer *> layersByOp;
  /// The operations, and the results that a convolution's have flowed into with
  /// no other layer between.
  SmallVector<Operation *> ops;
  DenseSet<Value> images;
  DenseMap<Value, Tensor> tensors;
  /// The tensors that have one grid.
  llvm::EquivalenceClasses<void *> groups;
};

} // namespace mlir::qfuse

#endif // QFUSE_LIB_TRANSFORMS_PRECISION_GRIDS_H
