//===- QFuseToRT.h - The table from ops to kernels --------------*- C++ -*-===//

#ifndef QFUSE_CONVERSION_QFUSETORT_H
#define QFUSE_CONVERSION_QFUSETORT_H

#include "mlir/IR/BuiltinOps.h"
#include "qfuse/Dialect/QFuse/IR/QFuseDialect.h"

#include <functional>

namespace mlir::qfuse {

/// A unit attribute that keeps an op from getting a kernel.
inline constexpr StringLiteral kGenericAttr = "qfuse.generic";

/// Describes the call `qfuse_<name>(context, plan, operands..., results...)`
/// that computes an op. Views, destinations and the location are not its
/// concern.
struct KernelCall {
  /// Adds the next parameter; a null value passes NULL.
  void operand(Value tensor);

  /// Adds a parameter that points to an array of records.
  void operandArray(ValueRange tensors);

  /// Adds `key=value` to the plan's spec. A flag that is off adds nothing.
  void set(StringRef key, StringRef value);
  void set(StringRef key, ArrayRef<int64_t> values);
  void setNumber(StringRef key, double value);
  void setFlag(StringRef key, bool value);

  /// Adds the keys that several kernels share. `activation` may be null.
  void setActivation(ActivationAttr activation);
  void setSteps(ArrayAttr steps);
  template <typename WindowOp>
  void setWindow(WindowOp op) {
    set("strides", op.getStrides());
    set("dilations", op.getDilations());
    set("padding", op.getPadding());
  }

  std::string name;
  std::string options;
  SmallVector<Value> inputs;
  SmallVector<int64_t> arity;
  /// If not empty, the op's result is the kernel's, transposed by this.
  SmallVector<int64_t> permutation;
  bool takesF64 = false;
};

class KernelTable {
public:
  /// Sets how an `OpType` becomes a call. `describe` changes no IR, and fails
  /// where the kernel cannot serve; a fused op then decomposes. The op must
  /// have the ExtentOpInterface, static results, or reifiable ones.
  template <typename OpType>
  void add(std::function<LogicalResult(OpType, KernelCall &)> describe) {
    entries[TypeID::get<OpType>()] = [describe](Operation *op,
                                                KernelCall &call) {
      return describe(cast<OpType>(op), call);
    };
  }

  /// The call for `op`. There is none if one of the call's tensors is
  /// statically empty, has too high a rank, holds f64 that the kernel does
  /// not take or, without `allowHalf`, f16.
  std::optional<KernelCall> lookUp(Operation *op, bool allowHalf = false) const;

private:
  DenseMap<TypeID, std::function<LogicalResult(Operation *, KernelCall &)>>
      entries;
};

void populateFloatKernels(KernelTable &table);
void populateLayerKernels(KernelTable &table);
void populateQuantizedKernels(KernelTable &table);
void populateBlockedKernels(KernelTable &table);

/// Makes calls of the ops in `table`, and views of those that move data.
/// Without a table it calls no kernel.
LogicalResult convertToRT(ModuleOp module, const KernelTable *table);

} // namespace mlir::qfuse

#endif // QFUSE_CONVERSION_QFUSETORT_H
