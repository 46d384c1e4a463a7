//===- Errors.cpp - Diagnostics as an llvm::Error -------------------------===//

#include "Source.h"
#include "Support/Diagnostics.h"
#include "Support/Memory.h"
#include "mlir/IR/Diagnostics.h"

using namespace mlir;
using namespace mlir::qfuse;
using llvm::createStringError;
using llvm::Error;

/// The start of a message about `location`: empty if that is unknown.
static std::string describePlace(Location location) {
  if (isa<UnknownLoc>(location))
    return "";
  auto file = dyn_cast<FileLineColLoc>(location);
  if (file && file.getLine() == 0)
    return file.getFilename().str() + ": ";
  return describeLocation(location) + ": ";
}

Error mlir::qfuse::captureErrors(MLIRContext *context,
                                 function_ref<LogicalResult()> action) {
  ShortageWatch memory;
  std::string messages;
  bool reportedShortage = false;
  auto append = [&](StringRef lead, Diagnostic &diagnostic) {
    messages += (messages.empty() ? "" : lead.str()) +
                describePlace(diagnostic.getLocation()) + diagnostic.str();
  };
  ScopedDiagnosticHandler handler(context, [&](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() != DiagnosticSeverity::Error)
      return failure();
    // What fails after memory has run out fails for that reason.
    if (std::exchange(reportedShortage, memory.ranOut()))
      return success();
    append("\n", diagnostic);
    for (Diagnostic &note : diagnostic.getNotes())
      append("\n  note: ", note);
    return success();
  });
  LogicalResult outcome = action();
  if (memory.ranOut())
    return createStringError(std::make_error_code(std::errc::not_enough_memory),
                             Twine(messages));
  if (succeeded(outcome))
    return Error::success();
  return createStringError(Twine(messages));
}
