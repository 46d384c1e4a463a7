//===- Kernels.h - The operands of the runtime's kernels --------*- C++ -*-===//

#ifndef QFUSE_LIB_DIALECT_QFUSERT_IR_KERNELS_H
#define QFUSE_LIB_DIALECT_QFUSERT_IR_KERNELS_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

#include <optional>

namespace mlir::qfuse::rt {

/// One `const qfuse_tensor *` that a kernel reads.
struct KernelInput {
  enum Kind { Required, Optional, Array };

  /// Whether a call may pass `count` tensors for it.
  bool accepts(int64_t count) const {
    return kind == Array || count == 1 || (kind == Optional && count == 0);
  }

  StringRef name;
  Kind kind;
};

/// The parameters of a kernel's C function, after the context and the plan.
struct KernelSignature {
  /// Reads text such as `input, bias?, steps* -> out`, and refers to it.
  explicit KernelSignature(StringRef text);

  StringRef text;
  SmallVector<KernelInput, 16> inputs;
  SmallVector<StringRef, 1> outputs;
};

/// The signature of `qfuse_<name>`. There is none for a kernel that a host
/// supplies, whose calls are taken as they are written.
std::optional<KernelSignature> lookUpKernel(StringRef name);

} // namespace mlir::qfuse::rt

#endif // QFUSE_LIB_DIALECT_QFUSERT_IR_KERNELS_H
