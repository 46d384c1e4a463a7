//===- RuntimeBuilder.h - Builds uses of the runtime's C ABI ----*- C++ -*-===//

#ifndef QFUSE_LIB_DIALECT_QFUSERT_UTILS_RUNTIMEBUILDER_H
#define QFUSE_LIB_DIALECT_QFUSERT_UTILS_RUNTIMEBUILDER_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/SymbolTable.h"

namespace mlir::func {
class FuncOp;
} // namespace mlir::func

namespace mlir::qfuse {

/// The `qfuse_dtype` of an element type, or 0 if there is none.
int32_t getRuntimeType(Type elementType);

/// Marks a function that only describes its buffers to a kernel and calls it.
inline constexpr StringLiteral kKernelAttr = "qfuse.kernel";
/// Marks a `qfuse_loop_body`. The first word of its closure is the context.
inline constexpr StringLiteral kLoopBodyAttr = "qfuse.loop_body";
/// Marks an entry point. Its first argument is the context.
inline constexpr StringLiteral kEntryAttr = "qfuse.entry";
/// Marks a `cf.assert` on a failure that the runtime has recorded already. Its
/// message is the location to add, or empty.
inline constexpr StringLiteral kRecordedAttr = "qfuse.recorded";

/// The function whose calls stand for the context, until
/// `--qfuse-propagate-status` passes the caller's own instead.
inline constexpr StringLiteral kDefaultContext = "qfuse_default_context";

/// The 8-byte words of a `qfuse_tensor`. The type shares its word with the
/// flags, which are the upper half.
enum TensorWord {
  kDataWord,
  kTypeWord,
  kRankWord,
  kExtentsWord,
  kStridesWord,
  kTensorWords
};

/// Builds raw memory accesses and calls to the runtime, and adds the
/// declarations and strings that they need to the module. It moves `index`
/// values to and from memory as i64.
class RuntimeBuilder : public ImplicitLocOpBuilder {
public:
  explicit RuntimeBuilder(ModuleOp module);

  /// Adds the dialects that a pass needs to use this class.
  static void getDependentDialects(DialectRegistry &registry);

  /// Builds before `op`, with its location.
  void moveBefore(Operation *op);

  /// Adds a private function with an empty entry block to the module's end,
  /// under `name` or a variation of it, and builds in that block.
  func::FuncOp addFunction(const Twine &name, TypeRange arguments,
                           TypeRange results = {});

  SymbolTable &getSymbols() { return symbols; }

  Type getPointerType();
  Value getNull();
  Value getIndex(int64_t value);
  Value getInteger(int64_t value, unsigned width);
  Value getI64(OpFoldResult index);

  /// A pointer to a constant, terminated copy of `text`. `kind` goes into the
  /// name of a new global.
  Value getString(StringRef text, StringRef kind = "text");

  Value getRuntimeContext();

  /// Calls the C function `name`. `result` may be null.
  Value call(StringRef name, Type result, ValueRange arguments);

  /// Stops the function if `status`, or a pointer, shows a failure that the
  /// runtime has recorded. With `locate`, the message gains the location.
  void checkRecorded(Value status, bool locate = false);

  /// Stack space, made at the insertion point.
  Value allocateWords(int64_t count);

  Value advance(Value pointer, Type elementType, OpFoldResult elements);
  Value getWord(Value pointer, int64_t word);
  Value load(Type type, Value pointer);
  void store(Value value, Value pointer);

  /// The address of the element of `memref` whose indices are all 0.
  Value getAddress(Value memref);

  /// The start of the allocation that `memref` is a view of.
  Value getAllocation(Value memref);

  /// A dense memref at `pointer`, with one of `sizes` for each axis.
  Value makeMemRef(MemRefType type, Value pointer,
                   ArrayRef<OpFoldResult> sizes);

  /// Builds an array of `qfuse_tensor`s on the stack, and returns a pointer to
  /// each. `constant` has one flag for each memref.
  SmallVector<Value> describe(ValueRange memrefs, ArrayRef<bool> constant);

  /// Stores `values` in consecutive words.
  void storeWords(ArrayRef<OpFoldResult> values, Value pointer);

private:
  ModuleOp module;
  SymbolTable symbols;
  llvm::StringMap<StringAttr> strings;
};

} // namespace mlir::qfuse

#endif // QFUSE_LIB_DIALECT_QFUSERT_UTILS_RUNTIMEBUILDER_H
