//===- Diagnostics.cpp - Places and faults, as text -----------------------===//

#include "Diagnostics.h"

#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Operation.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Threading.h"

using namespace mlir;

std::string qfuse::describeLocation(Location loc) {
  if (auto name = loc->findInstanceOf<NameLoc>())
    return name.getName().str();
  if (auto file = loc->findInstanceOf<FileLineColLoc>())
    return llvm::formatv("{0}:{1}:{2}", file.getFilename().getValue(),
                         file.getLine(), file.getColumn());
  return "an unknown place";
}

std::string qfuse::toUTF8(StringRef text) {
  return llvm::json::isUTF8(text) ? text.str() : llvm::json::fixUTF8(text);
}

std::optional<std::string> qfuse::findFault(Operation *op, bool withRegions) {
  std::string fault;
  // Other threads share the handlers, and their diagnostics must get through.
  uint64_t thread = llvm::get_threadid();
  ScopedDiagnosticHandler handler(op->getContext(), [&](Diagnostic &found) {
    if (llvm::get_threadid() != thread)
      return failure();
    if (fault.empty())
      fault = found.str();
    return success();
  });
  if (succeeded(op->getName().verifyInvariants(op)) &&
      (!withRegions || succeeded(op->getName().verifyRegionInvariants(op))))
    return std::nullopt;
  return fault;
}
