//===- Import.cpp - From a model to a module ------------------------------===//

#include "Scope.h"

#include "FourBits.h"
#include "Support/Files.h"
#include "Support/Memory.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Iterators.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace mlir::qfuse;
using namespace mlir::qfuse::onnx_import;

/// Each node checks the memory for its ops. This is for the tables of all
/// nodes, which grow in large steps.
static constexpr uint64_t kTableBytesPerNode = 1 << 10;

/// How often nodes may be imported in all, drafts of subgraphs included.
static constexpr int64_t kImportsPerNode = 32, kSpareImports = 20'000;

/// An input or an output has a byte for each integer of four bits. Null after a
/// failure.
static Type getPassedElement(ModelState &state, int64_t dataType) {
  MLIRContext *context = state.b.getContext();
  Type fourBits = getFourBitType(context, dataType);
  return fourBits ? getByteType(fourBits)
                  : state.take(getElementType(context, dataType));
}

/// Null after a failure.
static RankedTensorType getInputType(ModelState &state,
                                     const onnx::TypeProto &type) {
  TensorBuilder &b = state.b;
  if (!b.require(type.has_tensor_type(), "only tensors are supported"))
    return nullptr;
  Type elementType = getPassedElement(state, type.tensor_type().elem_type());
  std::optional<SmallVector<int64_t>> shape = getShape(type);
  if (!elementType ||
      !b.require(shape.has_value(), "its rank is unknown; give it a shape, "
                                    "whose extents may be symbolic") ||
      !b.require(shape->size() <= kMaxRank,
                 "its rank is above the limit of " + Twine(kMaxRank)) ||
      !b.require(isWithinLimits(*shape), "it has more than 2^40 elements"))
    return nullptr;
  return RankedTensorType::get(*shape, elementType);
}

/// Adds the graph's inputs to the current block, and returns their attributes.
static SmallVector<DictionaryAttr> importInputs(ModelState &state,
                                                Scope &scope) {
  TensorBuilder &b = state.b;
  const onnx::GraphProto &graph = state.file.model.graph();
  llvm::StringSet<> defaulted;
  for (const onnx::TensorProto &tensor : graph.initializer())
    defaulted.insert(tensor.name());
  for (const std::string &name : state.file.options.overriddenDefaults)
    defaulted.erase(name);

  llvm::StringMap<Index> namedExtents;
  SmallVector<DictionaryAttr> attributes;
  for (const onnx::ValueInfoProto &input : graph.input()) {
    if (defaulted.contains(input.name()))
      continue;
    b.subject = "input '" + input.name() + "'";
    RankedTensorType type = getInputType(state, input.type());
    if (!type)
      break;
    StringAttr name = b.getStringAttr(input.name());
    Value argument = b.getBlock()->addArgument(type, NameLoc::get(name));

    SmallVector<StringRef> dims;
    for (auto [axis, dim] :
         llvm::enumerate(input.type().tensor_type().shape().dim())) {
      // Some exporters write these for an extent that has no name.
      bool isNamed = !llvm::is_contained<StringRef>({"", "?", "None", "-1"},
                                                    dim.dim_param());
      dims.push_back(isNamed ? StringRef(dim.dim_param()) : "");
      Index extent = b.extent(argument, axis);
      if (isNamed)
        b.setExtent(
            argument, axis,
            namedExtents.try_emplace(dims.back(), extent).first->second);
    }
    bool hasFourBits = static_cast<bool>(
        getFourBitType(b.getContext(), input.type().tensor_type().elem_type()));
    scope.define(input.name(),
                 hasFourBits ? asFourBits(b, argument) : argument);
    NamedAttrList list;
    list.set(QFuseDialect::kNameAttr, name);
    if (!llvm::all_of(dims, std::mem_fn(&StringRef::empty)))
      list.set(QFuseDialect::kDimsAttr, b.getStrArrayAttr(dims));
    attributes.push_back(list.getDictionary(b.getContext()));
  }
  b.subject.clear();
  return attributes;
}

/// Ends the current block with `results`, and returns their attributes.
static SmallVector<DictionaryAttr> importOutputs(ModelState &state,
                                                 ValueRange results) {
  TensorBuilder &b = state.b;
  b.require(!results.empty(), "the graph has no output");
  SmallVector<DictionaryAttr> attributes;
  for (auto [output, result] :
       llvm::zip(state.file.model.graph().output(), results)) {
    b.subject = "output '" + output.name() + "'";
    if (int32_t declared = output.type().tensor_type().elem_type()) {
      Type type = getPassedElement(state, declared);
      if (type && type != getElementTypeOrSelf(result))
        b.fail(llvm::formatv("it is declared to hold {0}, but is a {1}", type,
                             result.getType()));
    }
    attributes.push_back(b.getDictionaryAttr(b.getNamedAttr(
        QFuseDialect::kNameAttr, b.getStringAttr(output.name()))));
  }
  func::ReturnOp::create(b, results);
  return attributes;
}

static void importFunction(ModelState &state) {
  TensorBuilder &b = state.b;
  auto function = func::FuncOp::create(b, "main", b.getFunctionType({}, {}));
  Block *body = function.addEntryBlock();
  b.setInsertionPointToEnd(body);

  Scope scope(state, getDefaultOpset(state.file.model.opset_import()));
  SmallVector<DictionaryAttr> inputs = importInputs(state, scope);
  if (b.hasFailed())
    return;
  std::optional<SmallVector<Value>> results =
      scope.importGraph(state.file.model.graph());
  if (!results)
    return;
  for (Value &result : *results)
    result = asBytes(b, result);
  SmallVector<DictionaryAttr> outputs = importOutputs(state, *results);
  function.setType(b.getFunctionType(body->getArgumentTypes(),
                                     ValueRange(*results).getTypes()));
  function.setAllArgAttrs(inputs);
  function.setAllResultAttrs(outputs);

  // Most of what computed shapes has no user left.
  function.walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (op != function && isOpTriviallyDead(op))
      op->erase();
  });
}

static OwningOpRef<ModuleOp> refuse(MLIRContext *context, llvm::Error error) {
  emitError(UnknownLoc::get(context), toString(std::move(error)));
  return nullptr;
}

static OwningOpRef<ModuleOp> refuse(MLIRContext *context, StringRef name,
                                    const Twine &message) {
  emitError(UnknownLoc::get(context)) << name << ": " << message;
  return nullptr;
}

static llvm::Error checkOverrides(const ModelFile &file) {
  if (file.options.allowUnknownOverrides)
    return llvm::Error::success();
  for (const std::string &name : file.options.overriddenDefaults)
    if (llvm::none_of(file.model.graph().input(),
                      [&](const auto &input) { return input.name() == name; }))
      return llvm::createStringError("the model has no input '" + name +
                                     "' to override");
  return llvm::Error::success();
}

static OwningOpRef<ModuleOp> importModel(ModelFile &file, StringRef name,
                                         MLIRContext *context) {
  ShortageWatch memory;
  if (llvm::Error error = file.parse())
    return refuse(context, name, toString(std::move(error)));
  if (llvm::Error error = checkOverrides(file))
    return refuse(context, name, toString(std::move(error)));
  context
      ->loadDialect<QFuseDialect, arith::ArithDialect, cf::ControlFlowDialect,
                    func::FuncDialect, linalg::LinalgDialect, math::MathDialect,
                    scf::SCFDialect, tensor::TensorDialect>();
  Location loc = NameLoc::get(StringAttr::get(context, "main"));

  OwningOpRef<ModuleOp> module = ModuleOp::create(loc);
  ModelState state(file, loc);
  state.b.setInsertionPointToEnd(module->getBody());
  int64_t nodes = surveyModel(state);
  if (state.b.hasFailed())
    return refuse(context, name, state.b.getFailure());
  state.nodesLeft = kSpareImports + nodes * kImportsPerNode;
  if (llvm::Error error = withMemory(nodes * kTableBytesPerNode, [&] {
        importFunction(state);
        return llvm::Error::success();
      }))
    return refuse(context, name, toString(std::move(error)));
  if (state.b.hasFailed())
    return refuse(context, name, state.b.getFailure());
  return memory.ranOut() ? nullptr : std::move(module);
}

static std::string getFolder(StringRef path) {
  StringRef folder = llvm::sys::path::parent_path(path);
  return folder.empty() ? "." : folder.str();
}

OwningOpRef<ModuleOp> qfuse::importONNXFile(StringRef path,
                                            MLIRContext *context,
                                            const ONNXImportOptions &options) {
  auto contents = readFile(path);
  if (!contents)
    return refuse(context, contents.takeError());
  SmallVector<std::string> folders = {options.externalDataFolder};
  if (options.externalDataFolder.empty()) {
    // Model hubs keep a model and its data as links into one store.
    folders = {getFolder(path)};
    if (SmallString<128> real; !llvm::sys::fs::real_path(path, real))
      folders.push_back(getFolder(real));
  }
  ModelFile file(std::move(*contents), folders, options);
  return importModel(file, path, context);
}

OwningOpRef<ModuleOp> qfuse::importONNXBytes(StringRef bytes, StringRef name,
                                             MLIRContext *context,
                                             const ONNXImportOptions &options) {
  if (llvm::Error error = checkContents(bytes, name))
    return refuse(context, std::move(error));
  SmallVector<std::string> folders;
  if (!options.externalDataFolder.empty())
    folders.push_back(options.externalDataFolder);
  ModelFile file(llvm::MemoryBuffer::getMemBuffer(
                     bytes, name, /*RequiresNullTerminator=*/false),
                 folders, options);
  return importModel(file, name, context);
}
