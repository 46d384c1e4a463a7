//===- Options.cpp - The provider's options -------------------------------===//

#include "Options.h"

#include <charconv>
#include <sstream>

using namespace qfuse::provider;

/// The C API numbers each choice by its position.
static int32_t choose(const std::string &key, const std::string &value,
                      const std::vector<std::string> &choices) {
  std::string list;
  for (size_t index = 0; index < choices.size(); ++index) {
    if (choices[index] == value)
      return index;
    list += (index ? ", " : "") + choices[index];
  }
  throw std::invalid_argument("'" + key + "' must be one of " + list +
                              ", not '" + value + "'");
}

static int64_t count(const std::string &key, const std::string &value,
                     int64_t most = INT64_MAX) {
  int64_t number = -1;
  const char *end = value.data() + value.size();
  if (std::from_chars(value.data(), end, number).ptr != end || number < 0 ||
      number > most)
    throw std::invalid_argument("'" + key + "' needs a count from 0 to " +
                                std::to_string(most) + ", not '" + value + "'");
  return number;
}

Options::Options(const std::map<std::string, std::string> &given) {
  for (const auto &[key, value] : given) {
    if (key == "threads") {
      threads = count(key, value, QFUSE_MAX_THREADS);
    } else if (key == "explain") {
      explain = choose(key, value, {"0", "1", "False", "True"}) % 2;
    } else if (key == "require") {
      std::istringstream list(value);
      for (std::string item; std::getline(list >> std::ws, item, ',');) {
        size_t colon = item.find(':');
        required[item.substr(0, colon)] = count(key, item.substr(colon + 1));
      }
    } else if (key == "kernels") {
      kernels = choose(key, value, {"auto", "onednn", "own"});
    } else if (key == "int8") {
      int8 = choose(key, value, {"exact", "saturating"});
    } else if (key == "precision") {
      precision = choose(key, value, {"f32", "bf16", "int8"});
    } else if (key == "disable") {
      disable = value;
    } else if (key == "patterns") {
      patterns = value;
    } else if (key == "cache_dir") {
      cacheDir = value;
    } else if (key == "cache_limit") {
      cacheLimit = count(key, value);
    } else {
      throw std::invalid_argument("there is no option '" + key + "'");
    }
  }
  // Only the compiler can judge these. Later, its error would look like a fault
  // of the model, and leave every node to ONNX Runtime.
  if (!disable.empty() || !patterns.empty() || !cacheDir.empty())
    compile("func.func @main(%x: tensor<f32>) -> tensor<f32> {"
            "  return %x : tensor<f32>"
            "}");
}

Executable Options::compile(const std::string &model) const {
  qfuse_compile_options record = {};
  record.size = sizeof(record);
  record.kernels = kernels;
  record.int8 = int8;
  record.precision = precision;
  record.disable = disable.c_str();
  record.patterns = patterns.c_str();
  record.cache_dir = cacheDir.c_str();
  record.cache_limit = cacheLimit;
  qfuse_executable *executable;
  if (qfuse_compile_bytes(model.data(), model.size(), "qfuse", nullptr, &record,
                          &executable) != QFUSE_OK)
    throw Refusal(qfuse_last_error());
  return {executable, qfuse_executable_destroy};
}
