//===- Spec.cpp - Reads the text that describes a call site ---------------===//

#include "Core/Spec.h"

#include <algorithm>
#include <charconv>

using namespace qfuse::rt;
using std::string_view;

static std::vector<string_view> split(string_view text, char separator) {
  std::vector<string_view> items;
  while (!text.empty()) {
    size_t end = std::min(text.find(separator), text.size());
    if (end)
      items.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return items;
}

template <typename T>
static T parse(string_view text) {
  T value = 0;
  const char *end = text.data() + text.size();
  auto result = std::from_chars(text.data(), end, value);
  require(result.ec == std::errc() && result.ptr == end,
          "'{}' in the spec is not a valid number", text);
  return value;
}

int64_t Spec::parseInteger(string_view text) { return parse<int64_t>(text); }

double Spec::parseNumber(string_view text) { return parse<double>(text); }

int Spec::parseChoice(string_view word, const char *what,
                      std::initializer_list<string_view> choices) {
  const string_view *found = std::find(choices.begin(), choices.end(), word);
  require(found != choices.end(), "unknown {} '{}'", what, word);
  return found - choices.begin();
}

Spec::Spec(string_view pairs) {
  for (string_view pair : split(pairs, ' ')) {
    size_t equals = pair.find('=');
    require(equals != string_view::npos, "'{}' in the spec has no value", pair);
    unread.emplace_back(pair.substr(0, equals), pair.substr(equals + 1));
  }
}

std::optional<string_view> Spec::text(string_view key) {
  auto found = std::find_if(unread.begin(), unread.end(),
                            [&](auto &pair) { return pair.first == key; });
  if (found == unread.end())
    return std::nullopt;
  string_view value = found->second;
  unread.erase(found);
  return value;
}

std::vector<string_view> Spec::list(string_view key) {
  return split(text(key).value_or(""), ',');
}

Dims Spec::integers(string_view key) {
  Dims values;
  for (string_view item : list(key)) {
    require(values.size() < QFUSE_MAX_RANK, "'{}' has too many values", key);
    values.append(parseInteger(item));
  }
  return values;
}

int64_t Spec::integer(string_view key, int64_t fallback) {
  std::optional<string_view> value = text(key);
  return value ? parseInteger(*value) : fallback;
}

double Spec::number(string_view key, double fallback) {
  std::optional<string_view> value = text(key);
  return value ? parseNumber(*value) : fallback;
}

void Spec::requireAllRead() const {
  if (!unread.empty())
    require(false, "unknown or repeated key '{}'", unread.front().first);
}
