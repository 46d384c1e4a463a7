//===- Options.h - The provider's options -----------------------*- C++ -*-===//

#ifndef QFUSE_LIB_PROVIDER_OPTIONS_H
#define QFUSE_LIB_PROVIDER_OPTIONS_H

#include "qfuse-c/Compiler.h"

#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace qfuse::provider {

using Executable = std::shared_ptr<qfuse_executable>;

/// qfuse cannot compile a model.
struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Options {
public:
  /// Throws if an option is unknown or has a value that qfuse does not take.
  explicit Options(const std::map<std::string, std::string> &given);

  /// Throws a `Refusal` if it cannot.
  Executable compile(const std::string &model) const;

  /// 0 for as many as the session's pool has.
  int32_t threads = 0;
  bool explain = false;
  /// How often each fusion must apply in the whole session.
  std::map<std::string, int64_t> required;

private:
  int32_t kernels = 0, int8 = 0, precision = 0;
  std::string disable, patterns, cacheDir;
  int64_t cacheLimit = 0;
};

} // namespace qfuse::provider

#endif // QFUSE_LIB_PROVIDER_OPTIONS_H
