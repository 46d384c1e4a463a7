//===- Entry.cpp - The stage and the signatures of a module ---------------===//

#include "Attributes.h"

#include "Dialect/QFuseRT/Utils/Ties.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "qfuse-c/Runtime.h"
#include "qfuse/Dialect/QFuse/IR/QFuseDialect.h"

using namespace mlir;
using namespace mlir::qfuse;

/// The QFUSE_ABI_VERSION that the code was made for, which also versions the
/// layout of `qfuse.entries` and `qfuse.weights`.
static constexpr StringLiteral kVersionAttr = "qfuse.abi_version";

/// `[{name, inputs = [VALUE...], outputs = [VALUE...]}...]`, where a VALUE is
/// `{type, qfuse.name, qfuse.dims}`, and a tied output also has `qfuse.tie`.
static constexpr StringLiteral kEntriesAttr = "qfuse.entries";

Stage qfuse::getStage(ModuleOp module) {
  if (module->hasAttr(kEntriesAttr))
    return Stage::LLVM;
  return module->hasAttr(kBufferizedAttr) ? Stage::Runtime : Stage::Tensors;
}

static std::optional<EntryValue> readValue(Type type, DictionaryAttr fields) {
  auto shaped = dyn_cast<ShapedType>(type);
  auto memref = dyn_cast<MemRefType>(type);
  if (shaped && !isa<RankedTensorType>(type) &&
      !(memref && memref.getLayout().isIdentity()))
    return std::nullopt;
  Type element = getElementTypeOrSelf(type);
  if (element.isIndex())
    element = IntegerType::get(type.getContext(), 64);
  if (!getRuntimeType(element))
    return std::nullopt;

  EntryValue value;
  value.type = RankedTensorType::get(
      shaped ? shaped.getShape() : ArrayRef<int64_t>(), element);
  value.dims.resize(value.type.getRank());
  if (!fields)
    return value;
  if (auto name = fields.getAs<StringAttr>(QFuseDialect::kNameAttr))
    value.name = name;
  if (auto dims = fields.getAs<ArrayAttr>(QFuseDialect::kDimsAttr))
    for (auto [dim, attribute] : llvm::zip(value.dims, dims))
      if (auto name = dyn_cast<StringAttr>(attribute))
        dim = name;
  return value;
}

/// Reads the ties from the attributes of each output, which may be null.
/// Returns false if one does not fit the signature.
static bool readTies(ArrayAttr outputs, EntrySignature &entry) {
  if (!outputs)
    return true;
  DenseSet<int64_t> taken;
  for (auto [output, fields] :
       llvm::enumerate(outputs.getAsRange<DictionaryAttr>())) {
    Attribute stated = fields.get(TieAttribute::kName);
    if (!stated)
      continue;
    std::optional<TieAttribute> tie = TieAttribute::read(stated);
    if (!tie || uint64_t(tie->input) >= entry.inputs.size() ||
        !taken.insert(tie->input).second)
      return false;
    RankedTensorType from = entry.inputs[tie->input].type;
    RankedTensorType to = entry.outputs[output].type;
    if (from.getElementType() != to.getElementType() ||
        from.getRank() != to.getRank() || tie->axis < 0 ||
        tie->axis >= from.getRank())
      return false;
    entry.ties.push_back({tie->input, int64_t(output), tie->axis, tie->grows});
  }
  return true;
}

static FailureOr<EntrySignature> readFunction(func::FuncOp function) {
  EntrySignature entry{function.getName(), {}, {}};
  for (bool isInput : {true, false}) {
    for (auto [index, type] :
         llvm::enumerate(isInput ? function.getArgumentTypes()
                                 : function.getResultTypes())) {
      std::optional<EntryValue> value =
          readValue(type, isInput ? function.getArgAttrDict(index)
                                  : function.getResultAttrDict(index));
      if (!value)
        return emitError(function.getLoc())
               << (isInput ? "argument " : "result ") << index << " of '"
               << entry.name << "' has type " << type
               << ", which an entry point cannot pass";
      (isInput ? entry.inputs : entry.outputs).push_back(*value);
    }
  }
  if (!readTies(function.getAllResultAttrs(), entry))
    return emitError(function.getLoc(), "the ties of '")
           << entry.name << "' do not fit its signature";
  return entry;
}

static bool readValues(ArrayAttr list, SmallVector<EntryValue> &values) {
  return list && llvm::all_of(list, [&](Attribute item) {
           auto fields = dyn_cast<DictionaryAttr>(item);
           auto type = fields ? fields.getAs<TypeAttr>("type") : nullptr;
           std::optional<EntryValue> value =
               type ? readValue(type.getValue(), fields) : std::nullopt;
           if (value)
             values.push_back(*value);
           return value.has_value();
         });
}

static FailureOr<SmallVector<EntrySignature>> readRecord(ModuleOp module) {
  auto damaged = [&] {
    return emitError(module.getLoc(), "the record of entry points is damaged");
  };
  auto version = module->getAttrOfType<IntegerAttr>(kVersionAttr);
  auto list = module->getAttrOfType<ArrayAttr>(kEntriesAttr);
  if (version && version.getValue().ugt(QFUSE_ABI_VERSION))
    return emitError(module.getLoc(), "the module was lowered for ABI version ")
           << version.getValue().getLimitedValue() << "; this release has "
           << QFUSE_ABI_VERSION;
  if (!version || !list)
    return damaged();
  SmallVector<EntrySignature> entries(list.size());
  for (auto [entry, item] : llvm::zip(entries, list)) {
    auto fields = dyn_cast<DictionaryAttr>(item);
    auto name = fields ? fields.getAs<StringAttr>("name") : nullptr;
    if (!name || !readValues(fields.getAs<ArrayAttr>("inputs"), entry.inputs) ||
        !readValues(fields.getAs<ArrayAttr>("outputs"), entry.outputs) ||
        !readTies(fields.getAs<ArrayAttr>("outputs"), entry))
      return damaged();
    entry.name = name;
  }
  return entries;
}

FailureOr<SmallVector<EntrySignature>> qfuse::getEntries(ModuleOp module) {
  if (getStage(module) == Stage::LLVM)
    return readRecord(module);
  SmallVector<EntrySignature> entries;
  for (auto function : module.getOps<func::FuncOp>()) {
    if (!function.isPublic() || function.isExternal())
      continue;
    FailureOr<EntrySignature> entry = readFunction(function);
    if (failed(entry))
      return failure();
    entries.push_back(*entry);
  }
  return entries;
}

void qfuse::recordEntries(ModuleOp module, ArrayRef<EntrySignature> entries) {
  Builder b(module);
  auto writeValues = [&](ArrayRef<EntryValue> values, ArrayRef<EntryTie> ties) {
    SmallVector<Attribute> list;
    for (const EntryValue &value : values)
      list.push_back(b.getDictionaryAttr(
          {{"type", TypeAttr::get(value.type)},
           {QFuseDialect::kNameAttr, b.getStringAttr(value.name)},
           {QFuseDialect::kDimsAttr, b.getStrArrayAttr(value.dims)}}));
    for (auto [input, output, axis, grows] : ties) {
      NamedAttrList fields(cast<DictionaryAttr>(list[output]));
      fields.set(TieAttribute::kName,
                 TieAttribute{input, axis, grows}.write(b.getContext()));
      list[output] = fields.getDictionary(b.getContext());
    }
    return b.getArrayAttr(list);
  };
  SmallVector<Attribute> list;
  for (const EntrySignature &entry : entries)
    list.push_back(b.getDictionaryAttr(
        {{"name", b.getStringAttr(entry.name)},
         {"inputs", writeValues(entry.inputs, {})},
         {"outputs", writeValues(entry.outputs, entry.ties)}}));
  module->setAttr(kEntriesAttr, b.getArrayAttr(list));
  module->setAttr(kVersionAttr, b.getI64IntegerAttr(QFUSE_ABI_VERSION));
  module->removeAttr(kBufferizedAttr);
}
