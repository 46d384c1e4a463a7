//===- Appends.cpp - Appending to caches, in place where they are tied ----===//

#include "Appends.h"

#include "Dialect/QFuseRT/Utils/RuntimeBuilder.h"
#include "Dialect/QFuseRT/Utils/Ties.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qfuse-c/Runtime.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/Decoder/DecoderOps.h"

using namespace mlir;
using namespace mlir::qfuse;

std::optional<Append> Append::of(Operation *op) {
  std::optional<Append> found;
  if (auto append = dyn_cast<AppendOp>(op))
    found = Append{append.getPast(), append.getUpdate(), append.getStarts(),
                   append.getAxis(), append.getTruncates()};
  else if (auto concat = dyn_cast<tensor::ConcatOp>(op);
           concat && op->getNumOperands() == 2)
    found = Append{op->getOperand(0), op->getOperand(1), nullptr,
                   int64_t(concat.getDim())};
  if (!found || op->hasAttr(kGenericAttr) ||
      !getRuntimeType(getElementTypeOrSelf(found->past)) ||
      getRank(found->past) > QFUSE_MAX_RANK)
    return std::nullopt;
  return found;
}

KernelCall Append::describe() const {
  KernelCall call;
  call.name = "append";
  for (Value operand : {past, update, starts})
    call.operand(operand);
  call.set("axis", axis);
  call.setFlag("truncates", truncates);
  return call;
}

static bool hasOneReader(Value tensor) {
  return llvm::count_if(tensor.getUsers(), [](Operation *user) {
           return !isa<tensor::DimOp>(user);
         }) == 1;
}

/// The argument that `tensor` is, if nothing else reads that.
static BlockArgument findSoleArgument(Value tensor) {
  while (isa<RankedTensorType>(tensor.getType()) && hasOneReader(tensor)) {
    auto cast = tensor.getDefiningOp<tensor::CastOp>();
    if (!cast)
      return dyn_cast<BlockArgument>(tensor);
    tensor = cast.getSource();
  }
  return nullptr;
}

/// The op that computes `tensor`, but for casts of its type; may be null.
static Operation *findWriter(Value tensor) {
  while (isa<RankedTensorType>(tensor.getType())) {
    auto cast = tensor.getDefiningOp<tensor::CastOp>();
    if (!cast)
      return tensor.getDefiningOp();
    tensor = cast.getSource();
  }
  return nullptr;
}

static Value askForCapacity(func::FuncOp function, SymbolTable &symbols) {
  ImplicitLocOpBuilder b(function.getLoc(), function.getContext());
  auto source = func::FuncOp::create(b, "qfuse_capacity",
                                     b.getFunctionType({}, b.getIndexType()));
  source.setPrivate();
  source.setNoInline(true);
  source->setAttr(kCapacityAttr, b.getUnitAttr());
  symbols.insert(source);
  b.setInsertionPointToStart(source.addEntryBlock());
  func::ReturnOp::create(b, arith::ConstantIndexOp::create(b, 0).getResult());
  b.setInsertionPointToStart(&function.front());
  return func::CallOp::create(b, source, ValueRange()).getResult(0);
}

void AppendPlan::tie(func::FuncOp function, SymbolTable &symbols) {
  Value capacity;
  for (OpOperand &result : function.front().back().getOpOperands()) {
    Operation *writer = findWriter(result.get());
    std::optional<Append> append = writer ? Append::of(writer) : std::nullopt;
    BlockArgument past = append ? findSoleArgument(append->past) : nullptr;
    if (!past || capacities.contains(writer))
      continue;
    bool keepsLength = append->starts && !cast<AppendOp>(writer).getLength();
    bool isDynamic = getTensorType(append->past).isDynamicDim(append->axis) &&
                     getTensorType(past).isDynamicDim(append->axis);
    if (!isDynamic && !append->starts)
      continue;
    // A function's own callers would not know of a capacity.
    if (!capacity && !function.symbolKnownUseEmpty(symbols.getOp()))
      return;
    bool grows = isDynamic && !keepsLength;
    if (grows && !capacity)
      capacity = askForCapacity(function, symbols);
    capacities[writer] = grows ? capacity : nullptr;
    results.insert(&result);
    TieAttribute tie{past.getArgNumber(), append->axis, grows};
    function.setResultAttr(result.getOperandNumber(), TieAttribute::kName,
                           tie.write(function.getContext()));
  }
}

AppendPlan::AppendPlan(ModuleOp module) {
  SymbolTable symbols(module);
  for (auto function : llvm::to_vector(module.getOps<func::FuncOp>()))
    if (function.isPublic() && function.getBody().hasOneBlock() &&
        isa<func::ReturnOp>(function.front().back()))
      tie(function, symbols);
}

std::optional<Append> AppendPlan::lookUp(Operation *op) const {
  if (!isa<AppendOp>(op) && !capacities.contains(op))
    return std::nullopt;
  std::optional<Append> append = Append::of(op);
  if (append)
    append->capacity = capacities.lookup(op);
  return append;
}

View qfuse::placeInBuffer(ViewBuilder &b, View view, const Append &append) {
  if (!append.capacity || append.axis == 0)
    return view;
  Value length = getValueOrCreateConstantIndexOp(b, b.getLoc(),
                                                 view.sizes[append.axis].value);
  Quantity room = b.getQuantity(
      arith::MaxSIOp::create(b, append.capacity, length).getResult());
  for (int64_t axis = append.axis; axis > 0; --axis)
    view.strides[axis - 1] = b.multiply(
        view.strides[axis], axis == append.axis ? room : view.sizes[axis]);
  return view;
}
