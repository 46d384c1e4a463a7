//===- Support.cpp - Errors and small utilities ---------------------------===//

#include "Core/Support.h"

namespace qfuse::rt {

void throwError(qfuse_status status, const char *format,
                std::initializer_list<std::string> values) {
  std::string message = format;
  size_t position = 0;
  for (const std::string &value : values) {
    position = message.find("{}", position);
    if (position == std::string::npos)
      break;
    message.replace(position, 2, value);
    position += value.size();
  }
  throw Error{status, std::move(message)};
}

std::string toString(int64_t value) { return std::to_string(value); }

int64_t checkedProduct(std::initializer_list<int64_t> factors) {
  int64_t product = 1;
  for (int64_t factor : factors)
    if (__builtin_mul_overflow(product, factor, &product))
      throwError(QFUSE_OUT_OF_MEMORY, "a size overflows");
  return product;
}

} // namespace qfuse::rt

const char *qfuse_status_string(qfuse_status status) {
  switch (status) {
  case QFUSE_OK:
    return "ok";
  case QFUSE_INVALID_ARGUMENT:
    return "invalid argument";
  case QFUSE_OUT_OF_MEMORY:
    return "out of memory";
  case QFUSE_UNSUPPORTED:
    return "unsupported";
  case QFUSE_INTERNAL_ERROR:
    return "internal error";
  default:
    return "unknown status";
  }
}

int32_t qfuse_abi_version(void) { return QFUSE_ABI_VERSION; }
