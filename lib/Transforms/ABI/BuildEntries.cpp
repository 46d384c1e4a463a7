//===- BuildEntries.cpp - C entry points for public functions -------------===//

#include "Attributes.h"

#include "Dialect/QFuseRT/Utils/Buffers.h"
#include "Dialect/QFuseRT/Utils/Checks.h"
#include "Dialect/QFuseRT/Utils/Ties.h"
#include "Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::qfuse {
#define GEN_PASS_DEF_BUILDENTRIESPASS
#include "Transforms/ABI/Passes.h.inc"
} // namespace mlir::qfuse

using namespace mlir;
using namespace mlir::qfuse;

namespace {

class EntryBuilder {
public:
  EntryBuilder(RuntimeBuilder &b, EntrySignature &signature)
      : b(b), signature(signature) {}

  /// Takes the body of the function if nothing else calls it. Drops the
  /// signature's ties if the entry cannot keep them.
  LogicalResult build(bool isCalled);

private:
  Value getRecord(unsigned argument, int64_t index) {
    return b.getWord(entry.getArgument(argument), index * kTensorWords);
  }
  Value loadField(Value record, TensorWord word, Type type) {
    return b.load(type, b.getWord(record, word));
  }

  std::string describeInput(size_t index) const;
  SmallVector<OpFoldResult> checkInput(size_t index);
  Value readInput(size_t index, Type type);
  Value allocateOutput(size_t index, ArrayRef<OpFoldResult> sizes);
  void writeOutput(size_t index, Value result, bool owned);
  bool connectTies(Operation *exit);

  RuntimeBuilder &b;
  EntrySignature &signature;
  func::FuncOp entry;
  /// The extent of each named axis.
  llvm::StringMap<OpFoldResult> extents;
  /// The first input of each shape that is stated in full, and its extents.
  DenseMap<std::pair<Type, Attribute>,
           std::pair<size_t, SmallVector<OpFoldResult>>>
      shapes;
};

} // namespace

std::string EntryBuilder::describeInput(size_t index) const {
  StringRef name = signature.inputs[index].name;
  return name.empty() ? "input " + std::to_string(index)
                      : ("input '" + name + "'").str();
}

/// Returns the input's extents.
SmallVector<OpFoldResult> EntryBuilder::checkInput(size_t index) {
  const EntryValue &input = signature.inputs[index];
  std::string name = describeInput(index);
  Checks checks(b, b.getLoc());
  Value record = getRecord(1, index);
  checks.require(
      arith::CmpIOp::create(
          b, arith::CmpIPredicate::eq,
          loadField(record, kTypeWord, b.getI32Type()),
          b.getInteger(getRuntimeType(input.type.getElementType()), 32)),
      name + " has the wrong element type");
  checks.requireEqual(loadField(record, kRankWord, b.getIndexType()),
                      b.getIndexAttr(input.type.getRank()),
                      name + " has the wrong rank");

  Value array = loadField(record, kExtentsWord, b.getPointerType());
  SmallVector<OpFoldResult> sizes;
  for (auto [axis, known, dim] :
       llvm::enumerate(input.type.getShape(), input.dims)) {
    OpFoldResult size = b.load(b.getIndexType(), b.getWord(array, axis));
    std::string subject = "axis " + std::to_string(axis) + " of " + name;
    if (ShapedType::isStatic(known)) {
      checks.requireEqual(size, b.getIndexAttr(known),
                          subject + " has the wrong extent");
      size = b.getIndexAttr(known);
    }
    if (!dim.empty())
      checks.requireEqual(size, extents.insert({dim, size}).first->second,
                          subject + " disagrees with other axes named '" + dim +
                              "'");
    sizes.push_back(size);
  }
  checks.requireNonNegative(checks.multiply(sizes),
                            name + " has negative or too large extents");
  return sizes;
}

/// A decoder has dozens of inputs of one shape. Comparing each with the first
/// takes a sixth of the code that checking it would.
Value EntryBuilder::readInput(size_t index, Type type) {
  const EntryValue &input = signature.inputs[index];
  std::pair<Type, Attribute> key(input.type, b.getStrArrayAttr(input.dims));
  Value record = getRecord(1, index);
  SmallVector<OpFoldResult> sizes;
  if (auto found = shapes.find(key); found != shapes.end()) {
    size_t first = found->second.first;
    sizes = found->second.second;
    Value agree = b.call("qfuse_tensors_agree", b.getI32Type(),
                         {record, getRecord(1, first)});
    Checks(b, b.getLoc())
        .require(arith::CmpIOp::create(b, arith::CmpIPredicate::ne, agree,
                                       b.getInteger(0, 32)),
                 describeInput(index) + " differs in type or shape from " +
                     describeInput(first));
  } else {
    sizes = checkInput(index);
    if (llvm::all_of(llvm::seq(input.type.getRank()), [&](int64_t axis) {
          return !input.type.isDynamicDim(axis) || !input.dims[axis].empty();
        }))
      shapes[key] = {index, sizes};
  }

  Value data = loadField(record, kDataWord, b.getPointerType());
  if (auto memref = dyn_cast<MemRefType>(type))
    return b.makeMemRef(memref, data, sizes);
  return b.load(type, data);
}

Value EntryBuilder::allocateOutput(size_t index, ArrayRef<OpFoldResult> sizes) {
  Value array;
  {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(&entry.front());
    array = b.allocateWords(sizes.size() + 1);
  }
  b.storeWords(sizes, array);
  Type element = signature.outputs[index].type.getElementType();
  Value record = getRecord(2, index);
  SmallVector<Value> arguments = {
      entry.getArgument(0), b.getInteger(getRuntimeType(element), 32),
      b.getInteger(sizes.size(), 64), array, record};
  const EntryTie *tie = llvm::find_if(signature.ties, [&](EntryTie each) {
    return size_t(each.output) == index;
  });
  bool isTied = tie != signature.ties.end();
  if (isTied)
    arguments.push_back(b.getInteger(tie->grows ? tie->axis : -1, 64));
  b.checkRecorded(b.call(isTied ? "qfuse_output_tie" : "qfuse_output_alloc",
                         b.getI32Type(), arguments),
                  /*locate=*/true);
  return loadField(record, kDataWord, b.getPointerType());
}

static Value skipCasts(Value memref) {
  while (auto cast = memref.getDefiningOp<memref::CastOp>())
    memref = cast.getSource();
  return memref;
}

/// The allocation that `memref` is, but for casts of its type; may be null.
static memref::AllocOp findWholeBuffer(Value memref) {
  return skipCasts(memref).getDefiningOp<memref::AllocOp>();
}

/// Where the branches of an `scf.if` yield `memref`, if each allocates it.
static SmallVector<OpOperand *, 2> findBranchBuffers(Value memref) {
  auto choice = skipCasts(memref).getDefiningOp<scf::IfOp>();
  if (!choice)
    return {};
  SmallVector<OpOperand *, 2> uses;
  for (scf::YieldOp yield : {choice.thenYield(), choice.elseYield()}) {
    uses.push_back(&yield->getOpOperand(
        cast<OpResult>(skipCasts(memref)).getResultNumber()));
    memref::AllocOp alloc = findWholeBuffer(uses.back()->get());
    if (!alloc || alloc->getBlock() != yield->getBlock())
      return {};
  }
  return uses;
}

/// Has the body ask the host for the capacity. Returns false, and changes
/// nothing, if passes of another's have left a body that cannot work in place.
bool EntryBuilder::connectTies(Operation *exit) {
  if (!llvm::all_of(signature.ties, [&](EntryTie tie) {
        return findWholeBuffer(exit->getOperand(tie.output));
      }))
    return false;
  const EntryTie *growing =
      llvm::find_if(signature.ties, [](EntryTie tie) { return tie.grows; });
  if (growing == signature.ties.end())
    return true;
  for (auto call : entry.getOps<func::CallOp>()) {
    if (!b.getSymbols().lookup(call.getCallee())->hasAttr(kCapacityAttr) ||
        call.getResultTypes() != TypeRange(b.getIndexType()))
      continue;
    b.moveBefore(call);
    Value capacity = b.call(
        "qfuse_output_capacity", b.getI64Type(),
        {getRecord(2, growing->output), b.getInteger(growing->axis, 64)});
    call.getResult(0).replaceAllUsesWith(
        arith::IndexCastOp::create(b, b.getIndexType(), capacity));
    call.erase();
    return true;
  }
  return false;
}

void EntryBuilder::writeOutput(size_t index, Value result, bool owned) {
  auto type = dyn_cast<MemRefType>(result.getType());
  if (!type)
    return b.store(result, allocateOutput(index, {}));
  if (auto uses = findBranchBuffers(result); owned && !uses.empty()) {
    for (OpOperand *use : uses) {
      b.moveBefore(use->getOwner());
      writeOutput(index, use->get(), owned);
    }
    return;
  }
  memref::AllocOp whole = findWholeBuffer(result);
  SmallVector<OpFoldResult> sizes =
      whole ? whole.getMixedSizes()
            : memref::getMixedSizes(b, b.getLoc(), result);
  auto alloc = getViewedBuffer(result).getDefiningOp<memref::AllocOp>();
  int64_t rank = type.getRank();
  if (!owned || !alloc ||
      alloc.getType().getElementType() != type.getElementType() ||
      (rank == 0 && alloc.getType().getRank() != 0)) {
    Value output = b.makeMemRef(type, allocateOutput(index, sizes), sizes);
    memref::CopyOp::create(b, result, output);
    return;
  }

  // The buffer becomes the output. It may get its final shape only later.
  SmallVector<OpFoldResult> allocated = alloc.getMixedSizes();
  bool isReshaped = allocated != sizes;
  OpBuilder::InsertPoint end = b.saveInsertionPoint();
  b.moveBefore(alloc);
  SmallVector<OpFoldResult> first = allocated;
  if (isReshaped) {
    first.assign(rank, b.getIndexAttr(1));
    first[0] = Checks(b, b.getLoc()).multiply(allocated);
  }
  Value output =
      b.makeMemRef(alloc.getType(), allocateOutput(index, first), allocated);
  b.restoreInsertionPoint(end);
  if (isReshaped) {
    Value record = getRecord(2, index);
    b.storeWords(sizes, loadField(record, kExtentsWord, b.getPointerType()));
    b.storeWords(memref::ExtractStridedMetadataOp::create(b, result)
                     .getConstifiedMixedStrides(),
                 loadField(record, kStridesWord, b.getPointerType()));
  }
  alloc.replaceAllUsesWith(output);
  alloc.erase();
}

LogicalResult EntryBuilder::build(bool isCalled) {
  auto function = b.getSymbols().lookup<func::FuncOp>(signature.name);
  if (b.getSymbols().lookup(signature.getSymbol()))
    return emitError(function.getLoc(), "the name '")
           << signature.getSymbol() << "' is taken";
  b.setLoc(NameLoc::get(function.getNameAttr(), function.getLoc()));
  entry = b.addFunction(signature.getSymbol(),
                        SmallVector<Type>(3, b.getPointerType()));
  entry.setPublic();
  entry->setAttr(kEntryAttr, b.getUnitAttr());
  function.setPrivate();

  SmallVector<Value> inputs;
  for (auto [index, type] : llvm::enumerate(function.getArgumentTypes()))
    inputs.push_back(readInput(index, type));
  Operation *exit;
  bool owned = !isCalled && function.getBody().hasOneBlock() &&
               isa<func::ReturnOp>(function.front().back());
  if (owned) {
    IRRewriter(b).mergeBlocks(&function.front(), &entry.front(), inputs);
    b.getSymbols().erase(function);
    exit = &entry.front().back();
  } else {
    exit = func::ReturnOp::create(
        b, func::CallOp::create(b, function, inputs).getResults());
  }
  if (!owned || !connectTies(exit))
    signature.ties.clear();
  for (OpOperand &result : exit->getOpOperands()) {
    b.moveBefore(exit);
    writeOutput(result.getOperandNumber(), result.get(), owned);
  }
  exit->setOperands({});
  return success();
}

/// Gives a declared function of memrefs a body that calls the C function.
static void adaptImport(RuntimeBuilder &b, func::FuncOp import) {
  std::string name = import.getName().str();
  if (failed(b.getSymbols().rename(import, name + ".adapter")))
    return;
  b.setLoc(import.getLoc());
  b.setInsertionPointToStart(import.addEntryBlock());
  SmallVector<Value> arguments = {b.getRuntimeContext()};
  arguments.append(b.describe(import.getArguments(),
                              SmallVector<bool>(import.getNumArguments())));
  b.checkRecorded(b.call(name, b.getI32Type(), arguments));
  func::ReturnOp::create(b);
}

static bool isImport(func::FuncOp function) {
  return function.isExternal() && function.getNumResults() == 0 &&
         function.getNumArguments() > 0 &&
         llvm::all_of(function.getArgumentTypes(), [](Type type) {
           auto memref = dyn_cast<MemRefType>(type);
           return memref && memref.isStrided() &&
                  getRuntimeType(memref.getElementType());
         });
}

namespace {
struct BuildEntriesPass : qfuse::impl::BuildEntriesPassBase<BuildEntriesPass> {
  void getDependentDialects(DialectRegistry &registry) const override {
    RuntimeBuilder::getDependentDialects(registry);
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    FailureOr<SmallVector<EntrySignature>> entries = getEntries(module);
    if (failed(entries))
      return signalPassFailure();
    if (getStage(module) == Stage::LLVM)
      return;

    DenseSet<StringRef> called;
    module.walk([&](func::CallOp call) { called.insert(call.getCallee()); });
    RuntimeBuilder b(module);
    for (auto function : llvm::to_vector(module.getOps<func::FuncOp>()))
      if (isImport(function))
        adaptImport(b, function);
    for (EntrySignature &signature : *entries)
      if (failed(EntryBuilder(b, signature)
                     .build(called.contains(signature.name))))
        return signalPassFailure();
    recordEntries(module, *entries);
  }
};
} // namespace
