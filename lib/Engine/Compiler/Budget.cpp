//===- Budget.cpp - The memory that compiling takes -----------------------===//

#include "Budget.h"

#include "Support/Memory.h"
#include "mlir/Dialect/LLVMIR/LLVMAttrs.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/TargetParser/Triple.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

using namespace mlir;
using namespace mlir::qfuse;

/// The heap's growth for each op that the work starts with: twice or more what
/// transformers, convolutional networks and long chains of loops were seen to
/// take.
static uint64_t getBytesPerOp(Work work) {
  switch (work) {
  case Work::Copy:
  case Work::Print:
    return 1 << 10;
  case Work::Fuse:
    return 4 << 10;
  case Work::LowerToRuntime:
    return 16 << 10;
  case Work::LowerToLLVM:
    return 16 << 10;
  case Work::EmitCode:
    return 5 << 10;
  }
  llvm_unreachable("unknown work");
}

/// What reading `value` takes for a moment.
static uint64_t getScratchBytes(Work work, Attribute value) {
  auto dense = dyn_cast<DenseElementsAttr>(value);
  auto resource = dyn_cast<DenseResourceElementsAttr>(value);
  // The printer holds a whole constant in hexadecimal, and copies that.
  if (work == Work::Print && (dense || resource))
    return 6 * (dense ? dense.getRawData() : resource.getData()).size();
  // Booleans are stored as bits, and read as bytes.
  if (dense && dense.getElementType().isInteger(1))
    return 4 * 8 * dense.getRawData().size();
  return 0;
}

llvm::Error qfuse::withMemoryFor(Work work, ModuleOp module,
                                 function_ref<llvm::Error()> action) {
  uint64_t ops = 0, scratch = 0;
  auto note = [&](Attribute value) {
    scratch = std::max(scratch, getScratchBytes(work, value));
  };
  module.walk([&](Operation *op) {
    // One on vectors may become a call for each lane.
    ops +=
        llvm::any_of(op->getResultTypes(), llvm::IsaPred<VectorType>) ? 8 : 1;
    if (work == Work::Print)
      op->getAttrDictionary().walk(note);
    else if (op->hasTrait<OpTrait::ConstantLike>())
      if (Attribute value = op->getAttr("value"))
        note(value);
  });
  return withMemory(ops * getBytesPerOp(work) + scratch, action);
}

/// Unmaps the read-only pages of the library that holds `address`. They stay in
/// the system's file cache, and come back when they are next used.
static int unmapIfItHolds(dl_phdr_info *library, size_t, void *address) {
  ArrayRef segments(library->dlpi_phdr, library->dlpi_phnum);
  uintptr_t offset = reinterpret_cast<uintptr_t>(address) - library->dlpi_addr;
  if (llvm::none_of(segments, [&](const ElfW(Phdr) & segment) {
        return offset - segment.p_vaddr < segment.p_memsz;
      }))
    return 0;
  uintptr_t page = getpagesize();
  for (const ElfW(Phdr) &segment : segments) {
    uintptr_t start = library->dlpi_addr + segment.p_vaddr;
    uintptr_t begin = llvm::alignTo(start, page);
    uintptr_t end = llvm::alignDown(start + segment.p_filesz, page);
    if (segment.p_type == PT_LOAD && !(segment.p_flags & PF_W) && begin < end)
      madvise(reinterpret_cast<void *>(begin), end - begin, MADV_DONTNEED);
  }
  return 1;
}

void mlir::qfuse::releaseCompilerMemory(uint64_t weightBytes) {
#ifdef __GLIBC__
  malloc_trim(0); // The IR's pages lie between those that live on.
#endif
  // A compile touches some 80 MB of MLIR's and LLVM's code. Mapping that again
  // would be a large share of a small model's compile.
  if (weightBytes < (32 << 20))
    return;
  // These texts are the libraries' own, unlike the addresses of functions.
  for (const char *text :
       {LLVM::linkage::stringifyLinkage(LLVM::Linkage::Private).data(),
        llvm::Triple::getArchTypeName(llvm::Triple::x86).data()})
    dl_iterate_phdr(unmapIfItHolds, const_cast<char *>(text));
}
