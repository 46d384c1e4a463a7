//===- Support.h - Errors and small utilities -------------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_CORE_SUPPORT_H
#define QFUSE_RUNTIME_CORE_SUPPORT_H

#include "qfuse-c/Runtime.h"

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace qfuse::rt {

/// Thrown inside the runtime, and turned into a status at its boundary.
struct Error {
  qfuse_status status;
  std::string message;
};

/// Throws an Error in which each `{}` of `format` is the next of `values`.
[[noreturn]] void throwError(qfuse_status status, const char *format,
                             std::initializer_list<std::string> values = {});

inline std::string toString(std::string_view text) { return std::string(text); }
std::string toString(int64_t value);

/// Fails with QFUSE_INVALID_ARGUMENT unless `condition` holds.
template <typename... Values>
void require(bool condition, const char *format, const Values &...values) {
  if (!condition)
    throwError(QFUSE_INVALID_ARGUMENT, format, {toString(values)...});
}

/// The product of sizes; fails with QFUSE_OUT_OF_MEMORY if it overflows.
int64_t checkedProduct(std::initializer_list<int64_t> factors);

constexpr int64_t divideUp(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}
constexpr int64_t roundUp(int64_t value, int64_t multiple) {
  return divideUp(value, multiple) * multiple;
}

/// Where part `index` starts when `total` is cut into nearly equal `parts`.
constexpr int64_t partStart(int64_t total, int64_t parts, int64_t index) {
  int64_t larger = total % parts;
  return total / parts * index + (index < larger ? index : larger);
}

/// A reference to a callable that outlives it.
template <typename Signature>
class FunctionRef;
template <typename Result, typename... Arguments>
class FunctionRef<Result(Arguments...)> {
public:
  template <typename Callable>
  FunctionRef(const Callable &callable)
      : callable(&callable),
        invoke([](const void *erased, Arguments... arguments) -> Result {
          return (*static_cast<const Callable *>(erased))(
              std::forward<Arguments>(arguments)...);
        }) {}

  Result operator()(Arguments... arguments) const {
    return invoke(callable, std::forward<Arguments>(arguments)...);
  }

private:
  const void *callable;
  Result (*invoke)(const void *, Arguments...);
};

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_CORE_SUPPORT_H
