//===- Appends.h - Appending to caches, in place if tied --------*- C++ -*-===//

#ifndef QFUSE_LIB_CONVERSION_QFUSETORT_APPENDS_H
#define QFUSE_LIB_CONVERSION_QFUSETORT_APPENDS_H

#include "Views.h"
#include "qfuse/Conversion/QFuseToRT.h"

namespace mlir::func {
class FuncOp;
} // namespace mlir::func

namespace mlir::qfuse {

/// A `qfuse.append`, or a concatenation of two tensors.
struct Append {
  /// Nothing for another op, or for types that the kernel does not take.
  static std::optional<Append> of(Operation *op);

  /// The call of `qfuse_append`.
  KernelCall describe() const;

  /// `starts` is null for a concatenation.
  Value past, update, starts;
  int64_t axis;
  bool truncates = false;
  /// Not null if the tensors may lie in a buffer that is longer than they are.
  Value capacity = {};
};

/// Finds the results of public functions that append to an argument which
/// nothing else reads, and marks them as Dialect/QFuseRT/Utils/Ties.h says.
class AppendPlan {
public:
  explicit AppendPlan(ModuleOp module);

  /// What `op` appends, if it is to call the kernel.
  std::optional<Append> lookUp(Operation *op) const;

  /// True for the operand of a return that is a tied result. It must be given
  /// its buffer, whatever the strides are.
  bool isTied(OpOperand *use) const { return results.contains(use); }

private:
  void tie(func::FuncOp function, SymbolTable &symbols);

  /// The `Append::capacity` of each op whose result is tied.
  DenseMap<Operation *, Value> capacities;
  DenseSet<OpOperand *> results;
};

/// Gives a dense view the strides that it has in the buffer of `append`.
View placeInBuffer(ViewBuilder &b, View view, const Append &append);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_CONVERSION_QFUSETORT_APPENDS_H
