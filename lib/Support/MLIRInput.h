//===- MLIRInput.h - What MLIR's parser may be given ------------*- C++ -*-===//

#ifndef QFUSE_LIB_SUPPORT_MLIRINPUT_H
#define QFUSE_LIB_SUPPORT_MLIRINPUT_H

#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir {
class Block;
} // namespace mlir

namespace mlir::qfuse {

/// MLIR's parser and printer recurse, so text beyond these limits would
/// overflow the stack.
constexpr int kMaxBracketNesting = 256;
constexpr int kMaxAliasNesting = 2048;
constexpr int kMaxAffineOperators = 1024;

/// True if `bytes`, the contents of a file called `name`, are meant as ONNX.
bool isONNX(llvm::StringRef bytes, llvm::StringRef name);

/// True if `bytes`, which MLIR has failed to read, seem to be StableHLO: text,
/// bytecode, a portable artifact or a serialized result of `jax.export`.
bool isStableHLO(llvm::StringRef bytes);

/// The error for such a file, which says what to do with it.
llvm::Error refuseStableHLO(llvm::StringRef name);

/// Gives MLIR text or bytecode as the parser needs it. Refuses text beyond the
/// limits, and what there is no memory to parse. `file`, if given, holds
/// `bytes`, and may be what is returned.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
prepareMLIR(llvm::StringRef bytes, llvm::StringRef name,
            std::unique_ptr<llvm::MemoryBuffer> file = nullptr);

/// Applies the limits to what was read from bytecode, before it is verified. If
/// it is beyond them, `top` is emptied.
llvm::Error refuseDeepNesting(Block &top);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_SUPPORT_MLIRINPUT_H
