//===- QFuseToRT.cpp - Layers to kernel calls, data movement to views -----===//
//
// One walk in program order. An op that only moves data emits nothing: its
// result is noted as a view, and built only for the op that finally reads it.
//
//===----------------------------------------------------------------------===//

#include "Appends.h"
#include "Concatenations.h"
#include "Extrema.h"
#include "Legalize.h"

#include "Dialect/QFuseRT/Utils/RuntimeBuilder.h"
#include "Support/Memory.h"
#include "Support/Sites.h"
#include "mlir/Analysis/TopologicalSortUtils.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/CallInterfaces.h"
#include "mlir/Transforms/RegionUtils.h"
#include "qfuse-c/Runtime.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/Custom/CustomOps.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::qfuse;

namespace {

class Converter {
public:
  /// Without a table it calls no kernel, not even to copy, and has no plan.
  Converter(Operation *root, const KernelTable *table,
            const AppendPlan *appends)
      : root(root), b(root), table(table), appends(appends) {}

  void run();

private:
  void visitRegions(Operation *op);
  void visit(Operation *op, ConcatPlan &concats);
  void visitUser(Operation *op);

  View getView(Value tensor);
  Value getTensor(Value tensor, bool dense = false);
  void replace(Value tensor, const View &view);
  View copyToDense(const View &view);
  View reshape(Value input, OpResult result);
  std::optional<View> move(Operation *op);

  bool canCopy(Type elementType, size_t rank) const {
    return table && getRuntimeType(elementType) && rank <= QFUSE_MAX_RANK;
  }
  void invoke(const KernelCall &call, ValueRange inputs,
              ArrayRef<View> outputs);
  void copy(const View &from, const View &to);
  View placeResult(OpResult result, const KernelCall &call,
                   ConcatPlan &concats);
  void convertKernel(Operation *op, KernelCall call, ConcatPlan &concats);
  void placeExtrema(ArrayRef<OpResult> extrema, SmallVectorImpl<View> &outputs);
  bool convertExtrema(ReduceOp reduce);
  void convertConcat(tensor::ConcatOp concat, ConcatPlan &concats);
  void convertAppend(OpResult result, const Append &append);

  Operation *root;
  ViewBuilder b;
  const KernelTable *table;
  const AppendPlan *appends;
  DenseMap<Value, View> views;
  /// The ops whose users are given views instead. They go at the end, since
  /// the extent analysis reads them.
  SetVector<Operation *> replaced;
};

} // namespace

//===----------------------------------------------------------------------===//
// Views
//===----------------------------------------------------------------------===//

View Converter::getView(Value tensor) {
  auto found = views.find(tensor);
  return found != views.end() ? found->second : b.getWhole(tensor);
}

Value Converter::getTensor(Value tensor, bool dense) {
  if (!views.contains(tensor))
    return tensor;
  View view = views.at(tensor);
  if (dense && !(b.isDense(view) && view.offset.is(0))) {
    Location user = b.getLoc();
    b.setLoc(tensor.getLoc());
    view = copyToDense(view);
    b.setLoc(user);
  }
  return b.materialize(view);
}

void Converter::replace(Value tensor, const View &view) {
  views[tensor] = view;
  replaced.insert(tensor.getDefiningOp());
}

View Converter::copyToDense(const View &view) {
  Type element = getElementTypeOrSelf(view.storage->tensor);
  View dense = b.allocate(element, view.sizes);
  Value &target = dense.storage->tensor;
  if (canCopy(element, view.sizes.size()))
    copy(view, dense);
  else
    target =
        linalg::CopyOp::create(b, b.materialize(view), target).getResult(0);
  return dense;
}

View Converter::reshape(Value input, OpResult result) {
  View view = getView(input);
  Quantities sizes = b.getResultSizes(result);
  // `--qfuse-insert-checks` covers upstream's ops.
  if (isa<ReshapeOp>(result.getOwner()))
    b.checkReshape(view, sizes);
  if (std::optional<View> reshaped = b.reshape(view, sizes))
    return *reshaped;
  return *b.reshape(copyToDense(view), sizes);
}

std::optional<View> Converter::move(Operation *op) {
  if (op->getNumResults() != 1 || op->getNumOperands() == 0 ||
      !isa<RankedTensorType>(op->getOperand(0).getType()) ||
      !isa<RankedTensorType>(op->getResult(0).getType()))
    return std::nullopt;
  Value input = op->getOperand(0);
  OpResult result = op->getResult(0);
  return TypeSwitch<Operation *, std::optional<View>>(op)
      .Case([&](tensor::CastOp) { return getView(input); })
      .Case([&](TransposeOp transpose) {
        return getView(input).transpose(transpose.getPermutation());
      })
      .Case([&](BroadcastOp) {
        View view = getView(input);
        return b.broadcast(view, b.getResultSizes(result));
      })
      .Case<ReshapeOp, tensor::ExpandShapeOp, tensor::CollapseShapeOp>(
          [&](auto) { return reshape(input, result); })
      .Case([&](tensor::ExtractSliceOp slice) {
        View view = getView(input);
        for (auto [axis, offset, size, step] :
             llvm::enumerate(slice.getMixedOffsets(), slice.getMixedSizes(),
                             slice.getMixedStrides())) {
          Quantities range = {b.getQuantity(offset), b.getQuantity(size),
                              b.getQuantity(step)};
          view = b.slice(view, axis, range[0], range[1], range[2]);
        }
        llvm::SmallBitVector dropped = slice.getDroppedDims();
        for (int axis = dropped.find_last(); axis >= 0;
             axis = dropped.find_prev(axis)) {
          view.sizes.erase(view.sizes.begin() + axis);
          view.strides.erase(view.strides.begin() + axis);
        }
        return view;
      })
      .Default(std::nullopt);
}

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

void Converter::invoke(const KernelCall &call, ValueRange inputs,
                       ArrayRef<View> outputs) {
  Value plan = rt::PlanOp::create(b, b.getType<rt::PlanType>(call.name),
                                  StringRef(call.options).rtrim(' '),
                                  b.getStringAttr(describeSite(b.getLoc())));
  auto targets = llvm::map_to_vector(
      outputs, [](const View &output) { return output.storage->tensor; });
  auto op = rt::InvokeOp::create(b, plan, call.arity, inputs, targets,
                                 b.getLayout(outputs[0]));
  for (auto [output, result] : llvm::zip(outputs, op.getResults()))
    output.storage->tensor = result;
}

void Converter::copy(const View &from, const View &to) {
  KernelCall call;
  call.name = "copy";
  call.operand(b.materialize(from));
  invoke(call, call.inputs, to);
}

/// The only op that reads the elements of `tensor`, or null.
static Operation *getOnlyReader(Value tensor) {
  auto readers = llvm::make_filter_range(
      tensor.getUsers(), [](Operation *op) { return !isa<tensor::DimOp>(op); });
  if (!llvm::hasSingleElement(readers))
    return nullptr;
  auto cast = dyn_cast<tensor::CastOp>(*readers.begin());
  return cast ? getOnlyReader(cast) : *readers.begin();
}

/// Chooses where a kernel writes, so that what follows needs no copy.
View Converter::placeResult(OpResult result, const KernelCall &call,
                            ConcatPlan &concats) {
  Quantities sizes = b.getResultSizes(result);
  Type element = getElementTypeOrSelf(result);
  if (result.getResultNumber() != 0 || isa<CustomOp>(result.getOwner()))
    return b.allocate(element, sizes);

  if (auto [group, piece, end] = concats.getPlace(result); group) {
    auto isInGroup = [&, group = group](Value input) {
      return group->whole && views.contains(input) &&
             views.at(input).storage == group->whole->storage;
    };
    if (llvm::none_of(call.inputs, isInGroup))
      return group->claim(b, piece, sizes);
  }

  // Kernels write whole rows; moving the last axis is left to the copy kernel.
  auto transpose = dyn_cast_or_null<TransposeOp>(getOnlyReader(result));
  if (!transpose || sizes.empty() ||
      transpose.getPermutation().back() != getRank(result) - 1)
    return b.allocate(element, sizes);
  ArrayRef<int64_t> order = transpose.getPermutation();
  return b.allocate(element, Quantities(applyPermutation(sizes, order)))
      .transpose(invertPermutationVector(order));
}

void Converter::placeExtrema(ArrayRef<OpResult> extrema,
                             SmallVectorImpl<View> &outputs) {
  for (OpResult extreme : extrema) {
    outputs.push_back(b.allocate(
        b.getF32Type(), Quantities(getRank(extreme), b.getConstant(1))));
    replace(extreme, outputs.back());
  }
}

bool Converter::convertExtrema(ReduceOp reduce) {
  if (replaced.contains(reduce))
    return true;
  SmallVector<OpResult, 2> extrema =
      findExtrema(reduce.getInput(), reduce->getBlock());
  if (!llvm::is_contained(extrema, reduce->getResult(0)))
    return false;
  KernelCall call;
  call.name = "extrema";
  call.operand(getTensor(reduce.getInput()));
  SmallVector<View, 2> outputs;
  placeExtrema(extrema, outputs);
  invoke(call, call.inputs, outputs);
  return true;
}

void Converter::convertKernel(Operation *op, KernelCall call,
                              ConcatPlan &concats) {
  // A user's kernel need not know of strides.
  SmallVector<Value> inputs =
      llvm::map_to_vector(call.inputs, [&](Value input) {
        return getTensor(input, isa<CustomOp>(op));
      });
  SmallVector<View, 1> outputs;
  for (OpResult result : op->getResults()) {
    outputs.push_back(placeResult(result, call, concats));
    replace(result, outputs.back());
  }
  if (!call.permutation.empty())
    outputs[0] =
        outputs[0].transpose(invertPermutationVector(call.permutation));
  if (auto extrema = findExtrema(op->getResult(0), op->getBlock());
      !extrema.empty() && addExtrema(call))
    placeExtrema(extrema, outputs);
  invoke(call, inputs, outputs);
}

void Converter::convertConcat(tensor::ConcatOp concat, ConcatPlan &concats) {
  auto [group, begin, end] = concats.getRange(concat);
  for (size_t piece = begin; piece < end; ++piece) {
    if (group->written[piece])
      continue;
    View from = getView(group->pieces[piece]);
    View to = group->claim(b, piece, from.sizes);
    if (!from.sizes[group->axis].is(0))
      copy(from, to);
  }
  replace(concat, group->getPart(b, begin, end));
}

void Converter::convertAppend(OpResult result, const Append &append) {
  KernelCall call = append.describe();
  SmallVector<Value> inputs = {
      b.materialize(placeInBuffer(b, getView(append.past), append))};
  for (Value input : llvm::drop_begin(call.inputs))
    inputs.push_back(getTensor(input));
  View whole =
      b.allocate(getElementTypeOrSelf(result), b.getResultSizes(result));
  View present = placeInBuffer(b, whole, append);
  replace(result, present);
  invoke(call, inputs, present);
}

//===----------------------------------------------------------------------===//
// The walk
//===----------------------------------------------------------------------===//

/// Upstream's own ops stay, unless their input is gone or upstream cannot lower
/// them; kernels still see through them.
static bool canStay(Operation *op) {
  if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op))
    return expand.getResultType().getNumDynamicDims() <=
           expand.getSrcType().getNumDynamicDims();
  return isa<tensor::TensorDialect>(op->getDialect());
}

/// True for an image whose pixels a gather reads at a grid of places. A
/// constant is rather a table, of which a call needs few rows.
static bool samplesRows(OpOperand &use, const View &view) {
  auto gather = dyn_cast<GatherOp>(use.getOwner());
  return gather && use.get() == gather.getInput() &&
         int64_t(gather.getAxis()) + 1 < getRank(use.get()) &&
         getRank(gather.getIndices()) > 2 &&
         !matchPattern(view.storage->tensor, m_Constant());
}

void Converter::visitUser(Operation *op) {
  bool dense = op->hasTrait<OpTrait::IsTerminator>() ||
               isa<CallOpInterface, RegionBranchOpInterface>(op);
  auto update = [&](OpOperand *use) {
    Value tensor = use->get();
    if (!replaced.contains(tensor.getDefiningOp()))
      return;
    if (appends && appends->isTied(use))
      return use->set(createTypeCast(
          b, b.getLoc(), views.at(tensor).storage->tensor, tensor.getType()));
    // The copy kernel transposes in tiles, which a generated loop does not.
    bool copyFirst =
        table && views.at(tensor).isLargeTranspose() &&
        (op->hasTrait<Pointwise>() || samplesRows(*use, views.at(tensor)));
    use->set(createTypeCast(b, b.getLoc(),
                            getTensor(tensor, dense || copyFirst),
                            tensor.getType()));
  };
  for (OpOperand &operand : op->getOpOperands())
    update(&operand);
  if (op->hasTrait<OpTrait::IsIsolatedFromAbove>())
    Converter(op, table, appends).run();
  else if (isa<linalg::LinalgOp, tensor::GenerateOp, tensor::PadOp, MapOp>(
               op) ||
           op->hasTrait<OpTrait::IsTerminator>())
    visitUsedValuesDefinedAbove(op->getRegions(), update);
  else
    visitRegions(op);
}

void Converter::visit(Operation *op, ConcatPlan &concats) {
  b.setInsertionPoint(op);
  b.setLoc(op->getLoc());
  if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    auto type = dyn_cast<RankedTensorType>(dim.getSource().getType());
    int64_t axis = dim.getConstantIndex().value_or(-1);
    if (type && axis >= 0 && axis < type.getRank()) {
      Quantity size = views.contains(dim.getSource())
                          ? views.at(dim.getSource()).sizes[axis]
                          : b.getExtent(dim.getSource(), axis);
      dim.replaceAllUsesWith(
          getValueOrCreateConstantIndexOp(b, b.getLoc(), size.value));
      replaced.insert(op);
      return;
    }
  }
  if (std::optional<View> view = move(op)) {
    Value result = op->getResult(0);
    for (auto [size, stated] :
         llvm::zip(view->sizes, getTensorType(result).getShape())) {
      if (ShapedType::isDynamic(stated))
        continue;
      b.requireEqual(size, b.getConstant(stated),
                     "an extent is not the one that its type states");
      size = b.getConstant(stated);
    }
    views[result] = *view;
    if (!canStay(op) || replaced.contains(op->getOperand(0).getDefiningOp()))
      replaced.insert(op);
    return;
  }
  if (std::optional<Append> append =
          appends ? appends->lookUp(op) : std::nullopt)
    return convertAppend(op->getResult(0), *append);
  if (auto concat = dyn_cast<tensor::ConcatOp>(op);
      concat && canCopy(concat.getType().getElementType(), concat.getRank()))
    return convertConcat(concat, concats);
  if (std::optional<KernelCall> call = table ? table->lookUp(op) : std::nullopt)
    return convertKernel(op, std::move(*call), concats);
  if (auto reduce = dyn_cast<ReduceOp>(op);
      reduce && table && convertExtrema(reduce))
    return;
  visitUser(op);
}

void Converter::visitRegions(Operation *op) {
  for (Region &region : op->getRegions()) {
    // Definitions before uses.
    for (Block *block : getBlocksSortedByDominance(region)) {
      ConcatPlan concats(*block);
      b.withScope([&] {
        for (Operation &inner : llvm::make_early_inc_range(*block))
          visit(&inner, concats);
      });
    }
  }
}

void Converter::run() {
  visitRegions(root);
  // Sizes may have been computed from the extents of replaced results, which
  // are such sizes in turn: so go backwards, and erase nothing before the end.
  SetVector<Operation *> dead = replaced;
  for (Operation *op : llvm::reverse(replaced)) {
    for (Operation *user : op->getUsers()) {
      auto dim = dyn_cast<tensor::DimOp>(user);
      if (!dim || !dead.insert(dim))
        continue;
      b.setInsertionPoint(dim);
      dim.replaceAllUsesWith(getValueOrCreateConstantIndexOp(
          b, dim.getLoc(),
          views.at(dim.getSource()).sizes[*dim.getConstantIndex()].value));
    }
  }
  for (Operation *op : dead)
    op->dropAllReferences();
  for (Operation *op : dead)
    op->erase();
}

LogicalResult qfuse::convertToRT(ModuleOp module, const KernelTable *table) {
  ShortageWatch memory;
  if (table)
    legalizeForKernels(module, *table);
  if (memory.ranOut())
    return failure();
  splitLongConcatenations(module);
  std::optional<AppendPlan> appends;
  if (table)
    appends.emplace(module);
  Converter(module, table, appends ? &*appends : nullptr).run();
  makeUnsignedGlobals(module);
  return success();
}
