//===- Key.cpp - What a compiled model depends on -------------------------===//

#include "Key.h"

#include "Engine/Compiler/KernelLibraries.h"
#include "Support/FileScan.h"
#include "Support/MLIRInput.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"
#include "llvm/TargetParser/Host.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace mlir;
using namespace mlir::qfuse;
using namespace mlir::qfuse::cache;
using llvm::Error;
using llvm::Expected;

namespace {

/// Every item goes in with its length, so no two lists hash alike.
struct Hasher : llvm::BLAKE3 {
  void add(int64_t number) { update(std::to_string(number) + ";"); }
  void add(StringRef text) {
    add(text.size());
    update(text);
  }
  template <typename Item>
  void add(const std::vector<Item> &items) {
    add(items.size());
    for (const Item &item : items)
      add(item);
  }
  template <typename... Items>
  void addAll(const Items &...items) {
    (add(items), ...);
  }
};

} // namespace

/// The patterns as PDL, which holds whatever their file includes.
static Expected<std::string> printPatterns(StringRef path) {
  std::string text;
  if (path.empty())
    return text;
  llvm::raw_string_ostream os(text);
  if (Error error =
          inspectPatterns(path, [&](ModuleOp patterns) { patterns.print(os); }))
    return error;
  // A pattern that has no name takes the file's.
  return text + llvm::sys::path::stem(path).str();
}

Expected<Key> cache::hashSettings(const CompileOptions &options) {
  // These bindings name every field, so a new one does not compile until it is
  // hashed here or is known to leave the compiled model as it is.
  const auto &[pipeline, overridden, summary, fused, kernels, int8, precision,
               threads, cpu, resolveSymbol, outputs, cache] = options;
  const auto &[disable, require, report, patterns, graph, callsKernels,
               vectorLanes] = pipeline;
  const auto &[overriddenNames, allowUnknown, rankFailures] = overridden;
  Expected<std::string> pdl = printPatterns(patterns);
  if (!pdl)
    return pdl.takeError();

  std::vector<std::string> features;
  for (auto &[name, present] : llvm::sys::getHostCPUFeatures())
    if (present)
      features.push_back(name.str());
  llvm::sort(features);

  Hasher hasher;
  hasher.addAll(getBuild(), LLVM_VERSION_STRING, llvm::sys::getHostCPUName(),
                features);
  hasher.addAll(disable, require, *pdl, callsKernels, overriddenNames,
                allowUnknown && !overriddenNames.empty(), fused, kernels, int8,
                precision, outputs.entry, outputs.positions,
                outputs.lastPosition, rankFailures);
  return hasher.final();
}

/// Shows `visit` the contents of a regular file, and gives their digest.
static Expected<uint64_t> scanPath(const Twine &path,
                                   function_ref<bool(StringRef)> visit) {
  int file = open(path.str().c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (file < 0)
    return llvm::errorCodeToError(llvm::errnoAsErrorCode());
  llvm::scope_exit closeFile([&] { close(file); });
  struct stat status;
  if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode))
    return llvm::createStringError(path + " is not a regular file");
  Expected<uint64_t> digest = scanFile(file, status.st_size, visit);
  if (digest)
    if (Error error = checkInterrupt())
      return error;
  return digest;
}

Error Fingerprint::addModel(const ModelInput &input) {
  Hasher contents;
  std::optional<bool> onnx;
  auto add = [&](StringRef chunk) {
    if (!onnx)
      onnx = isONNX(chunk, input.name);
    contents.update(chunk);
    return !qfuse_is_interrupted();
  };
  uint64_t &digest = files.emplace_back().digest;
  if (input.bytes) {
    add(*input.bytes);
    digest = getDigest(*input.bytes);
  } else if (Error error = scanPath(input.name, add).moveInto(digest)) {
    return error;
  }
  // The messages of a model in MLIR give places in its file, by name.
  Hasher hasher;
  hasher.addAll(llvm::toStringRef(key), llvm::toStringRef(contents.final()),
                onnx.value_or(false) ? "" : input.name);
  key = hasher.final();
  return Error::success();
}

Error Fingerprint::addExternalData(const ModelInput &input,
                                   StringRef location) {
  namespace path = llvm::sys::path;
  if (input.bytes && input.dataFolder.empty())
    return llvm::createStringError("the external data has no folder");
  SmallString<128> relative(location),
      joined(input.bytes ? input.dataFolder : path::parent_path(input.name));
  path::remove_dots(relative, /*remove_dot_dot=*/true);
  path::append(joined, relative);

  Hasher hasher;
  hasher.addAll(llvm::toStringRef(key), location);
  FileRecord &file = files.emplace_back();
  file.location = location.str();
  auto add = [&](StringRef chunk) {
    hasher.update(chunk);
    return !qfuse_is_interrupted();
  };
  Error error = scanPath(joined, add).moveInto(file.digest);
  key = hasher.final();
  return error;
}
