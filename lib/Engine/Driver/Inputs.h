//===- Inputs.h - A function's inputs, from the command line ----*- C++ -*-===//

#ifndef QFUSE_LIB_ENGINE_DRIVER_INPUTS_H
#define QFUSE_LIB_ENGINE_DRIVER_INPUTS_H

#include "Engine/Host/Model.h"

namespace mlir::qfuse {

/// The names that the values of `--input` may give a value to.
std::vector<std::string> findInputNames(llvm::ArrayRef<std::string> inputs);

/// Reads the values of `--input`, and makes up those of `--shape`. With no
/// `--input` at all, every input is made up.
llvm::Expected<std::vector<Tensor>>
gatherInputs(const qfuse_function &function, llvm::ArrayRef<std::string> inputs,
             llvm::ArrayRef<std::string> shapes);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_ENGINE_DRIVER_INPUTS_H
