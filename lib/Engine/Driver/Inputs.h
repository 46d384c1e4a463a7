//===- Inputs.h - A function's inputs, from the command line ----*- C++ -*-===//

#ifndef QFUSE_LIB_ENGINE_DRIVER_INPUTS_H
#define QFUSE_LIB_ENGINE_DRIVER_INPUTS_H

#include "Run.h"

namespace mlir::qfuse {

/// The names that the values of `--input` may give a value to.
std::vector<std::string> findInputNames(llvm::ArrayRef<std::string> inputs);

/// Reads the values of `--input`, and makes up those of `--shape`. The rest are
/// made up with `--random-inputs`, or if no input is given and no output saved.
llvm::Expected<std::vector<Tensor>> gatherInputs(const qfuse_function &function,
                                                 const RunOptions &options);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_ENGINE_DRIVER_INPUTS_H
