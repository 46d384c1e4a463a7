//===- LoopNest.h - A structured op as loops over pointers ------*- C++ -*-===//

#ifndef QFUSE_LIB_TRANSFORMS_LOOPS_LOOPNEST_H
#define QFUSE_LIB_TRANSFORMS_LOOPS_LOOPNEST_H

#include "Dialect/QFuseRT/Utils/RuntimeBuilder.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::qfuse {

struct Loop {
  OpFoldResult extent;
  /// Whether its iterations write different elements and may run in any order.
  bool parallel = true;
  /// The results of the body's `linalg.index` ops that count this loop.
  SmallVector<Value, 1> counters = {};
};

/// An operand: the element at `pointer + Σ counter[loop] · strides[loop]`.
struct Access {
  Value pointer;
  SmallVector<OpFoldResult> strides;
  /// The body's argument for the element.
  Value element;
  /// What the body stores there; null for an input.
  Value stored;
};

/// The op that folds new values into an output, if their order may change.
Operation *getCombiner(const Access &output);

/// The last loop is the *row*, which is vectorized. Before it come the parallel
/// loops and then the others. The body has signless types and uses no memref.
struct LoopNest {
  SmallVector<Loop> loops;
  SmallVector<Access> accesses;
  Block *body;
  /// Whether the body itself writes memory, so that its order must be kept.
  bool hasStores;

  /// The number of loops before the row that are parallel.
  size_t countOuterParallel() const;

  /// The most elements of a parallel row that go in one task, given the
  /// extents of the loops.
  Value getBlockLength(RuntimeBuilder &b, ValueRange extents) const;

  /// Its limit where there are serial loops: the outputs stay in the cache.
  static constexpr int64_t kLongestReducedBlock = 1024;
};

/// Builds the pointers and strides of `op` before it, and rewrites its body in
/// place. Changes nothing and returns nothing for an op that cannot be
/// outlined.
std::optional<LoopNest> buildLoopNest(RuntimeBuilder &b, linalg::LinalgOp op);

/// Whether the ops of `body` can move to a loop's function: they call nothing,
/// and use buffers only to load and store elements.
bool canOutline(Region &body);

/// Makes a nest of `body`, which `canOutline` and belongs to `op`, in the same
/// way. It has one task, or one for each iteration of `outer`.
LoopNest buildLoopNest(RuntimeBuilder &b, Operation *op, Block &body,
                       std::optional<Loop> outer);

/// One pass along the row, within a loop body.
struct Row {
  const LoopNest &nest;
  /// Maps the values that the nest's body captures, and the outer counters.
  IRMapping &values;
  /// For each access, where its row starts and its stride along the row.
  SmallVector<Value> pointers;
  SmallVector<OpFoldResult> strides;
  Value begin, end;
};

/// Emits `row`, as vectors of `lanes` elements where its ops allow it.
void emitRow(RuntimeBuilder &b, const Row &row, unsigned lanes);

/// Fills `function`, a `qfuse_loop_body`, with the tasks of `nest`: one for
/// each point of the outer parallel loops and each block of a parallel row.
/// Returns the words of its closure that follow the context.
SmallVector<OpFoldResult> emitLoopBody(RuntimeBuilder &b, const LoopNest &nest,
                                       Block &function, unsigned lanes);

/// The blocks of `length` in a row of `extent` elements.
Value countBlocks(RuntimeBuilder &b, Value extent, Value length);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_TRANSFORMS_LOOPS_LOOPNEST_H
