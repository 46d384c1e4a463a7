//===- Weights.cpp - The table of weights ---------------------------------===//

#include "Dialect/QFuseRT/Utils/Buffers.h"
#include "Dialect/QFuseRT/Utils/RuntimeBuilder.h"
#include "Passes.h"
#include "Support/Memory.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"
#include "qfuse/Pipelines/Entry.h"

namespace mlir::qfuse {
#define GEN_PASS_DEF_EXTRACTWEIGHTSPASS
#include "Transforms/ABI/Passes.h.inc"
} // namespace mlir::qfuse

using namespace mlir;
using namespace mlir::qfuse;

/// `[{value, single_use}...]`, where `single_use` is an optional unit.
static constexpr StringLiteral kWeightsAttr = "qfuse.weights";

/// Up to this size a dense constant is cheaper as part of the code.
static constexpr int64_t kInlineBytes = 128;

/// A repeated value is written out, which a few bytes of input can demand.
static constexpr int64_t kMaxSplatBytes = int64_t{1} << 31;

/// The bytes of `value`, if it stores all its elements as memory holds them.
static std::optional<ArrayRef<char>> getBytes(ElementsAttr value) {
  ArrayRef<char> bytes;
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(value))
    bytes = resource.getData();
  else if (auto dense = dyn_cast<DenseIntOrFPElementsAttr>(value);
           dense && !dense.getElementType().isInteger(1))
    bytes = dense.getRawData();
  if (!getRuntimeType(value.getElementType()) ||
      static_cast<int64_t>(bytes.size()) != countBytes(value.getShapedType()))
    return std::nullopt;
  return bytes;
}

FailureOr<SmallVector<Weight>> qfuse::getWeights(ModuleOp module) {
  SmallVector<Weight> weights;
  auto table = module->getAttrOfType<ArrayAttr>(kWeightsAttr);
  for (Attribute item : table ? table.getValue() : ArrayRef<Attribute>()) {
    auto fields = dyn_cast<DictionaryAttr>(item);
    auto value = fields ? fields.getAs<ElementsAttr>("value") : nullptr;
    std::optional<ArrayRef<char>> bytes =
        value ? getBytes(value) : std::nullopt;
    if (!bytes)
      return emitError(module.getLoc(), "the data of weight ")
             << weights.size() << " is missing or does not match its shape";
    weights.push_back({value, *bytes, fields.contains("single_use")});
  }
  return weights;
}

/// Writes out a repeated value or packed booleans.
static ElementsAttr unpack(DenseIntOrFPElementsAttr value) {
  return makeResource(
      value.getType(), "unpacked", [&](MutableArrayRef<char> bytes) {
        if (value.getElementType().isInteger(1)) {
          llvm::copy(value.getValues<bool>(), bytes.begin());
          return;
        }
        ArrayRef<char> one = value.getRawData();
        for (size_t start = 0; start < bytes.size(); start += one.size())
          llvm::copy(one, bytes.begin() + start);
      });
}

namespace {

class Extractor {
public:
  explicit Extractor(ModuleOp module) : module(module), b(module) {}

  LogicalResult run();

private:
  struct Slot {
    ElementsAttr value;
    int64_t kernelUses = 0, otherUses = 0;
  };

  FailureOr<std::optional<int64_t>> assignSlot(memref::GlobalOp global);
  void readFromTable(memref::GetGlobalOp get, int64_t slot);

  ModuleOp module;
  RuntimeBuilder b;
  ShortageWatch memory;
  SmallVector<Slot> slots;
  /// Constants of different shapes may share their data.
  DenseMap<std::pair<const char *, size_t>, int64_t> slotOfData;
  DenseMap<Block *, Value> tables;
};

} // namespace

FailureOr<std::optional<int64_t>>
Extractor::assignSlot(memref::GlobalOp global) {
  ElementsAttr value = global.getConstantInitValue();
  if (!value || !global.isPrivate() || !getRuntimeType(value.getElementType()))
    return std::optional<int64_t>();
  auto dense = dyn_cast<DenseIntOrFPElementsAttr>(value);
  int64_t size = countBytes(value.getShapedType()).value_or(-1);
  if (dense && !getBytes(value)) {
    if (size < 0 || size > kMaxSplatBytes)
      return emitError(global.getLoc(), "a constant of type ")
             << value.getType() << " is too large";
    if (size > kInlineBytes)
      value = unpack(dense);
    if (memory.ranOut())
      return failure();
  }
  if (dense && size <= kInlineBytes)
    return std::optional<int64_t>();
  std::optional<ArrayRef<char>> bytes = getBytes(value);
  if (!bytes)
    return emitError(global.getLoc(), "the data of a constant of type ")
           << value.getType() << " is missing or does not match its shape";
  auto [found, isNew] =
      slotOfData.try_emplace({bytes->data(), bytes->size()}, slots.size());
  if (isNew)
    slots.push_back({value});
  return std::optional(found->second);
}

static bool readsElements(Operation *op) {
  return isa<memref::LoadOp>(op) ||
         (isa<ViewLikeOpInterface>(op) &&
          llvm::all_of(op->getUsers(), readsElements));
}

void Extractor::readFromTable(memref::GetGlobalOp get, int64_t slot) {
  forEachBufferUse(get, [&](OpOperand &use) {
    auto call = dyn_cast<func::CallOp>(use.getOwner());
    bool isKernel =
        call && b.getSymbols().lookup(call.getCallee())->hasAttr(kKernelAttr);
    ++(isKernel && hasFixedLayout(use.get()) ? slots[slot].kernelUses
                                             : slots[slot].otherUses);
  });

  Block *entry = &get->getParentOfType<FunctionOpInterface>().front();
  Value &table = tables[entry];
  if (!table) {
    b.moveBefore(&entry->front());
    table = b.call("qfuse_weights", b.getPointerType(), b.getRuntimeContext());
  }
  // At each use: addresses that all lived from the start would make register
  // allocation quadratic.
  for (OpOperand &use : llvm::make_early_inc_range(get->getUses())) {
    Operation *user = use.getOwner();
    while (auto structured =
               user->getParentOfType<DestinationStyleOpInterface>())
      user = structured;
    // A loop over single elements is outlined, and takes only buffers along.
    if (readsElements(user))
      while (auto loop = user->getParentOfType<LoopLikeOpInterface>())
        user = loop;
    b.moveBefore(user);
    MemRefType type = get.getType();
    use.set(
        b.makeMemRef(type, b.load(b.getPointerType(), b.getWord(table, slot)),
                     getAsIndexOpFoldResult(b.getContext(), type.getShape())));
  }
  get.erase();
}

LogicalResult Extractor::run() {
  DenseMap<StringRef, int64_t> slotOfGlobal;
  for (auto global :
       llvm::make_early_inc_range(module.getOps<memref::GlobalOp>())) {
    FailureOr<std::optional<int64_t>> slot = assignSlot(global);
    if (failed(slot))
      return failure();
    if (*slot) {
      slotOfGlobal[global.getName()] = **slot;
      b.getSymbols().erase(global);
    }
  }
  SmallVector<memref::GetGlobalOp> gets;
  module.walk([&](memref::GetGlobalOp get) { gets.push_back(get); });
  for (memref::GetGlobalOp get : gets)
    if (slotOfGlobal.contains(get.getName()))
      readFromTable(get, slotOfGlobal.at(get.getName()));

  SmallVector<Attribute> table;
  for (const Slot &slot : slots) {
    NamedAttrList fields;
    fields.set("value", slot.value);
    // The context shares the storage of a dense attribute with all its users.
    if (slot.kernelUses == 1 && slot.otherUses == 0 &&
        isa<DenseResourceElementsAttr>(slot.value))
      fields.set("single_use", b.getUnitAttr());
    table.push_back(fields.getDictionary(b.getContext()));
  }
  if (!table.empty())
    module->setAttr(kWeightsAttr, b.getArrayAttr(table));
  return success();
}

namespace {
struct ExtractWeightsPass
    : qfuse::impl::ExtractWeightsPassBase<ExtractWeightsPass> {
  void getDependentDialects(DialectRegistry &registry) const override {
    RuntimeBuilder::getDependentDialects(registry);
  }

  void runOnOperation() override {
    if (failed(Extractor(getOperation()).run()))
      signalPassFailure();
  }
};
} // namespace
