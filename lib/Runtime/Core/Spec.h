//===- Spec.h - Reads the text that describes a call site -------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_CORE_SPEC_H
#define QFUSE_RUNTIME_CORE_SPEC_H

#include "Core/View.h"

#include <optional>
#include <vector>

namespace qfuse::rt {

/// The `key=value` pairs of a spec. Reading a key consumes it, so that unknown
/// keys can be refused. It refers to the text that it was made from.
class Spec {
public:
  explicit Spec(std::string_view pairs);

  std::optional<std::string_view> text(std::string_view key);
  /// The comma-separated items; none if the key is absent.
  std::vector<std::string_view> list(std::string_view key);
  Dims integers(std::string_view key);
  int64_t integer(std::string_view key, int64_t fallback);
  double number(std::string_view key, double fallback);
  bool flag(std::string_view key) { return integer(key, 0) != 0; }

  void requireAllRead() const;

  static int64_t parseInteger(std::string_view text);
  static double parseNumber(std::string_view text);
  /// The position of `word` among `choices`; `what` names it in the error.
  static int parseChoice(std::string_view word, const char *what,
                         std::initializer_list<std::string_view> choices);

private:
  std::vector<std::pair<std::string_view, std::string_view>> unread;
};

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_CORE_SPEC_H
