//===- Loader.cpp - Mapping generated code into this process --------------===//

#include "Program.h"

#include "Support/Memory.h"
#include "llvm/ExecutionEngine/RuntimeDyld.h"
#include "llvm/ExecutionEngine/SectionMemoryManager.h"
#include "llvm/Object/Archive.h"
#include "llvm/Object/ELFObjectFile.h"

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

using Objects =
    std::vector<llvm::object::OwningBinary<llvm::object::ObjectFile>>;

/// The pages of object files, all in one reservation so that 32-bit offsets
/// reach from any of them to any other.
class Pages : public llvm::SectionMemoryManager {
public:
  Pages(const Objects &objects, std::function<void *(StringRef)> resolveSymbol)
      : resolveSymbol(std::move(resolveSymbol)) {
    // The linker's own estimate is for one object, and leaves out the table
    // through which its stubs jump. A stub and its entry are smaller than their
    // relocation in the file.
    uint64_t code = 0, constants = 0, variables = 0, stubs = 0;
    for (const auto &object : objects) {
      stubs += object.getBinary()->getData().size();
      for (llvm::object::ELFSectionRef section :
           object.getBinary()->sections()) {
        bool isWritten = section.getFlags() & llvm::ELF::SHF_WRITE;
        (section.isText() ? code
         : isWritten      ? variables
                          : constants) +=
            section.getSize() + 2 * section.getAlignment().value();
      }
    }
    llvm::Align line(64);
    reserveAllocationSpace(code + stubs, line, constants, line,
                           variables + stubs, line);
  }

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
  Objects objects;
  auto read = [&](const llvm::object::Archive::Child &member) -> llvm::Error {
    Expected<StringRef> bytes = member.getBuffer();
    if (!bytes)
      return bytes.takeError();
    auto aligned = llvm::MemoryBuffer::getMemBufferCopy(*bytes);
    auto file = llvm::object::ObjectFile::createELFObjectFile(*aligned);
    if (file)
      objects.emplace_back(std::move(*file), std::move(aligned));
    return file.takeError();
  };
  llvm::Error fault = llvm::Error::success();
  for (const llvm::object::Archive::Child &member : (*archive)->children(fault))
    if (llvm::Error error = read(member))
      return joinErrors(std::move(error), std::move(fault));
  if (fault)
    return fault;

  auto pages = std::make_shared<Pages>(objects, resolveSymbol);
  llvm::RuntimeDyld linker(*pages, *pages);
  for (const auto &member : objects)
    linker.loadObject(*member.getBinary());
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
