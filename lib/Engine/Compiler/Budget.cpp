//===- Budget.cpp - The memory that compiling takes -----------------------===//

#include "Budget.h"

#include "Support/Memory.h"
#include "mlir/IR/BuiltinAttributes.h"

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
