//===- Entry.h - What a lowered module offers to its host -------*- C++ -*-===//
//
// After `--qfuse-pipeline`, each public function F is the C function
//
//   qfuse_status qfuse_entry_F(qfuse_context *context,
//                              const qfuse_tensor *inputs,
//                              qfuse_tensor *outputs);
//
// with one record for each argument and each result. A scalar is a tensor of
// rank 0, `index` is i64, and a boolean is one byte.
//
// Inputs are dense and row-major, and are never written; their `strides` and
// `flags` are not read. The entry checks their types, ranks and extents.
// Outputs come from `qfuse_output_alloc` and overlap nothing. The host resets
// the context and zeroes `outputs` before the call, and frees every output
// after it, whatever the status. qfuse-c/Cache.h says how a host has the tied
// outputs written in place instead.
//
// The code reads its weights through `qfuse_weights`, so the context's model
// must have been given the table that `getWeights` describes.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_PIPELINES_ENTRY_H
#define QFUSE_PIPELINES_ENTRY_H

#include "mlir/IR/BuiltinOps.h"

#include <string>

namespace mlir::qfuse {

/// How far a module has been lowered.
enum class Stage { Tensors, Runtime, LLVM };

Stage getStage(ModuleOp module);

/// An argument or a result of an entry point.
struct EntryValue {
  /// Its `qfuse.name`, or empty.
  StringRef name;
  /// A scalar has rank 0. Elements are floats or integers, never `index`.
  RankedTensorType type;
  /// One name for each axis; empty where the axis has none.
  SmallVector<StringRef> dims;
};

/// As `qfuse_tie`.
struct EntryTie {
  int64_t input, output, axis;
  bool grows;
};

struct EntrySignature {
  /// The function's name in the source.
  StringRef name;
  SmallVector<EntryValue> inputs;
  SmallVector<EntryValue> outputs;
  /// In order of output. Lowering finds them, so `Stage::Tensors` has none.
  SmallVector<EntryTie, 0> ties = {};

  std::string getSymbol() const { return ("qfuse_entry_" + name).str(); }
};

/// The entry points of a module at any stage, in order. Emits an error if one
/// has a type that the ABI lacks, or if the module's record of them is damaged
/// or from a newer release. Strings live as long as the MLIR context.
FailureOr<SmallVector<EntrySignature>> getEntries(ModuleOp module);

struct Weight {
  /// The attribute that owns `bytes`.
  ElementsAttr value;
  /// All elements, dense and row-major. They need no alignment.
  ArrayRef<char> bytes;
  /// True if nothing reads the bytes but one operand of one kernel call site.
  bool singleUse = false;
};

/// The weight table of a module at `Stage::LLVM`, in order. Nothing is copied.
/// Emits an error if the table is damaged or a resource has no data.
FailureOr<SmallVector<Weight>> getWeights(ModuleOp module);

} // namespace mlir::qfuse

#endif // QFUSE_PIPELINES_ENTRY_H
