//===- Wrap.cpp - Between the C API's types and the compiler's ------------===//

#include "Wrap.h"

#include "llvm/ADT/StringExtras.h"

using llvm::Error;

qfuse_status mlir::qfuse::toStatus(Error error) {
  if (!error)
    return QFUSE_OK;
  std::string message = toStringWithoutConsuming(error);
  qfuse_status status = QFUSE_INVALID_ARGUMENT;
  handleAllErrors(std::move(error), [&](const llvm::ErrorInfoBase &cause) {
    if (cause.convertToErrorCode() == std::errc::not_enough_memory)
      status = QFUSE_OUT_OF_MEMORY;
    else if (cause.convertToErrorCode() == std::errc::interrupted)
      status = QFUSE_INTERRUPTED;
  });
  return qfuse_set_last_error(status, message.c_str());
}

Error mlir::qfuse::requirePointers(
    std::initializer_list<const void *> pointers) {
  if (llvm::is_contained(pointers, nullptr))
    return llvm::createStringError("a required argument is NULL");
  return Error::success();
}

qfuse_status mlir::qfuse::withSource(qfuse_source *source,
                                     function_ref<Error()> action) {
  if (Error error = requirePointers({source}))
    return toStatus(std::move(error));
  if (source->spent)
    return toStatus(
        llvm::createStringError("the source has been compiled or has failed, "
                                "and can only be destroyed"));
  qfuse_status status = toStatus(action());
  source->spent |= status != QFUSE_OK;
  return status;
}

std::vector<std::string> mlir::qfuse::splitList(const char *list) {
  std::vector<std::string> items;
  for (StringRef item : llvm::split(list, ','))
    if (!item.trim().empty())
      items.push_back(item.trim().str());
  return items;
}
