//===- KernelLibraries.cpp - Where a user's own kernels are ---------------===//

#include "KernelLibraries.h"

#include "Transforms/Fuse/Driver/UserKernels.h"
#include "Transforms/Fuse/Driver/UserPatterns.h"
#include "mlir/Dialect/PDL/IR/PDL.h"
#include "qfuse/InitAll.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <dlfcn.h>

using namespace mlir;
using namespace mlir::qfuse;
using llvm::Error;
using llvm::Expected;

static constexpr StringLiteral kPrefix = "qfuse_custom_";

Error qfuse::inspectPatterns(StringRef path,
                             function_ref<void(ModuleOp)> inspect) {
  DialectRegistry registry;
  registerAllDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.loadDialect<pdl::PDLDialect>();
  context.allowUnregisteredDialects();
  return captureErrors(&context, [&] {
    OwningOpRef<ModuleOp> patterns = readUserPatterns(path, &context);
    if (patterns)
      inspect(*patterns);
    return success(static_cast<bool>(patterns));
  });
}

Expected<std::map<std::string, std::string>>
qfuse::findKernelLibraries(StringRef object, const CompileOptions &options) {
  std::map<std::string, std::string> declared, found;
  StringRef path = options.pipeline.patterns;
  if (path.empty() || !object.contains(kPrefix))
    return found;
  // The code may come from the cache, so no pass need have read the patterns.
  if (Error error = inspectPatterns(
          path, [&](ModuleOp patterns) { declared = listKernels(patterns); }))
    return error;

  SmallString<128> folder(llvm::sys::path::parent_path(path));
  (void)llvm::sys::fs::make_absolute(folder);
  for (const auto &[name, library] : declared) {
    std::string symbol = (kPrefix + name).str();
    if (!object.contains(symbol + '\0'))
      continue;
    SmallString<128> file(library);
    llvm::sys::path::make_absolute(folder, file);
    if (!llvm::sys::fs::is_regular_file(file))
      return llvm::createStringError("the library of the kernel '" + name +
                                     "' is missing: " + file);
    found[symbol] = file.str().str();
  }
  return found;
}

Expected<std::function<void *(StringRef)>>
qfuse::openKernelLibraries(StringRef object, const CompileOptions &options) {
  auto libraries = findKernelLibraries(object, options);
  if (!libraries)
    return libraries.takeError();
  // Each address keeps its library loaded.
  llvm::StringMap<std::shared_ptr<void>> kernels;
  for (const auto &[symbol, path] : *libraries) {
    void *library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!library)
      return llvm::createStringError(Twine("cannot load a kernel: ") +
                                     dlerror());
    std::shared_ptr<void> handle(library, dlclose);
    void *address = dlsym(library, symbol.c_str());
    if (!address)
      return llvm::createStringError(path + " does not export '" + symbol +
                                     "'");
    kernels[symbol] = std::shared_ptr<void>(handle, address);
  }
  return [kernels, others = options.resolveSymbol](StringRef symbol) {
    void *address = kernels.lookup(symbol).get();
    return address || !others ? address : others(symbol);
  };
}
