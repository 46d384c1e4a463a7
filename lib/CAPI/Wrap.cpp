//===- Wrap.cpp - Between the C API's types and the compiler's ------------===//

#include "Wrap.h"

using llvm::Error;

qfuse_status mlir::qfuse::toStatus(Error error) {
  if (!error)
    return QFUSE_OK;
  return qfuse_set_last_error(QFUSE_INVALID_ARGUMENT,
                              toString(std::move(error)).c_str());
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
