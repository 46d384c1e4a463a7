//===- Loader.cpp - Mapping generated code into this process --------------===//

#include "Program.h"

#include "Support/Memory.h"
#include "llvm/ExecutionEngine/RuntimeDyld.h"
#include "llvm/ExecutionEngine/SectionMemoryManager.h"
#include "llvm/Object/Archive.h"
#include "llvm/Object/ObjectFile.h"

#include <dlfcn.h>

using namespace mlir::qfuse;
using llvm::Expected;
using llvm::StringRef;

std::string mlir::qfuse::getRuntimePath() {
  Dl_info library;
  // The text is the runtime's own, unlike the address of one of its functions.
  dladdr(qfuse_status_string(QFUSE_OK), &library);
  return library.dli_fname;
}

/// Looks where a library that is linked to the runtime would. The runtime is
/// not in the global scope if, as in Python, it came in through dlopen.
static void *findInProcess(const std::string &symbol) {
  static void *runtime =
      dlopen(getRuntimePath().c_str(), RTLD_NOW | RTLD_NOLOAD);
  void *address = dlsym(RTLD_DEFAULT, symbol.c_str());
  return address ? address : dlsym(runtime, symbol.c_str());
}

namespace {

/// The pages of object files, each in one reservation so that 32-bit offsets
/// reach all of it.
class Pages : public llvm::SectionMemoryManager {
public:
  explicit Pages(std::function<void *(StringRef)> resolveSymbol)
      : SectionMemoryManager(nullptr, /*ReserveAlloc=*/true),
        resolveSymbol(std::move(resolveSymbol)) {}

  uint64_t getSymbolAddress(const std::string &symbol) override {
    void *address = resolveSymbol ? resolveSymbol(symbol) : nullptr;
    if (!address)
      address = findInProcess(symbol);
    if (!address)
      missing = symbol;
    return reinterpret_cast<uint64_t>(address);
  }

  /// No exception passes through generated code.
  void registerEHFrames(uint8_t *, uint64_t, size_t) override {}

  std::function<void *(StringRef)> resolveSymbol;
  std::string missing;
};

} // namespace

Expected<std::shared_ptr<const qfuse_program>>
mlir::qfuse::loadObject(std::unique_ptr<llvm::MemoryBuffer> object,
                        const std::function<void *(StringRef)> &resolveSymbol) {
  if (llvm::Error error = checkMemory(2 * object->getBufferSize()))
    return error;
  auto archive = llvm::object::Archive::create(*object);
  if (!archive)
    return archive.takeError();
  auto pages = std::make_shared<Pages>(resolveSymbol);
  llvm::RuntimeDyld linker(*pages, *pages);
  auto load = [&](const llvm::object::Archive::Child &member) -> llvm::Error {
    Expected<StringRef> bytes = member.getBuffer();
    if (!bytes)
      return bytes.takeError();
    auto aligned = llvm::MemoryBuffer::getMemBufferCopy(*bytes);
    auto file = llvm::object::ObjectFile::createObjectFile(*aligned);
    if (file)
      linker.loadObject(**file);
    return file.takeError();
  };
  llvm::Error fault = llvm::Error::success();
  for (const llvm::object::Archive::Child &member : (*archive)->children(fault))
    if (llvm::Error error = load(member))
      return joinErrors(std::move(error), std::move(fault));
  if (fault)
    return fault;
  if (!linker.hasError())
    linker.resolveRelocations();
  if (!pages->missing.empty())
    return llvm::createStringError("the module calls '" + pages->missing +
                                   "', which nothing defines");
  std::string cause = linker.getErrorString().str();
  if (linker.hasError() || pages->finalizeMemory(&cause))
    return llvm::createStringError("cannot load the generated code: " + cause);
  const auto *program = static_cast<const qfuse_program *>(
      linker.getSymbolLocalAddress(QFUSE_PROGRAM_SYMBOL));
  return std::shared_ptr<const qfuse_program>(pages, program);
}
