//===- ExtentAnalysis.cpp - Which dynamic extents are the same ------------===//

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "qfuse/Dialect/QFuse/Analysis/Extents.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::qfuse;

static bool isIndexLike(Type type) {
  return type.isIndex() || type.isSignlessInteger(64);
}

/// True if computing `value`'s extents may ask for those of its op's operands.
static bool dependsOnOperands(Value value) {
  auto tensor = dyn_cast<RankedTensorType>(value.getType());
  return value.getDefiningOp() &&
         (tensor ? !tensor.hasStaticShape() : isIndexLike(value.getType()));
}

const ExtentAnalysis::Shape &ExtentAnalysis::lookUp(Value value) {
  // Operands go first, from a list: a model can be deeper than the stack.
  SmallVector<std::pair<Value, bool>> pending = {{value, false}};
  DenseSet<Value> entered;
  while (!pending.empty()) {
    auto [next, ready] = pending.pop_back_val();
    if (ready) {
      Shape shape = compute(next);
      cache[next] = std::move(shape);
    } else if (!cache.contains(next) && entered.insert(next).second) {
      pending.emplace_back(next, true);
      if (dependsOnOperands(next))
        for (Value operand : llvm::reverse(next.getDefiningOp()->getOperands()))
          pending.emplace_back(operand, false);
    }
  }
  return cache.find(value)->second;
}

Extent ExtentAnalysis::get(Axis axis) {
  int64_t known = axis.getStaticExtent();
  return ShapedType::isStatic(known) ? Extent(known)
                                     : lookUp(axis.tensor)[axis.index];
}

Extent ExtentAnalysis::get(OpFoldResult index) {
  if (std::optional<int64_t> known = getConstantIntValue(index))
    return *known;
  return lookUp(cast<Value>(index)).front();
}

SmallVector<Extent, 4> ExtentAnalysis::getShape(Value tensor) {
  return lookUp(tensor);
}

ExtentAnalysis::Shape ExtentAnalysis::compute(Value value) {
  Shape shape;
  auto type = dyn_cast<RankedTensorType>(value.getType());
  if (!type) {
    shape.push_back(isIndexLike(value.getType()) ? computeIndex(value)
                                                 : unknown(false));
  } else {
    for (auto [axis, known] : llvm::enumerate(type.getShape()))
      shape.push_back(ShapedType::isStatic(known) ? Extent(known)
                                                  : computeAxis(value, axis));
  }
  for (Extent &extent : shape)
    extent = limitSize(std::move(extent), /*nonNegative=*/type != nullptr);
  return shape;
}

/// The name that `qfuse.dims` gives an axis of a function's argument.
static StringRef getDeclaredName(BlockArgument argument, int64_t axis) {
  auto function =
      dyn_cast_or_null<FunctionOpInterface>(argument.getOwner()->getParentOp());
  if (!function || !argument.getOwner()->isEntryBlock())
    return {};
  auto names = function.getArgAttrOfType<ArrayAttr>(argument.getArgNumber(),
                                                    QFuseDialect::kDimsAttr);
  if (!names || axis >= static_cast<int64_t>(names.size()))
    return {};
  auto name = dyn_cast<StringAttr>(names[axis]);
  return name ? name.getValue() : StringRef();
}

Extent ExtentAnalysis::computeAxis(Value value, int64_t axis) {
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    StringRef name = getDeclaredName(argument, axis);
    return name.empty() ? unknown(true) : named(name, argument.getOwner());
  }
  return TypeSwitch<Operation *, Extent>(value.getDefiningOp())
      .Case([&](ExtentOpInterface op) {
        return apply(op.getExtentRules()[axis]);
      })
      .Case([&](tensor::CastOp op) {
        return isa<RankedTensorType>(op.getSource().getType())
                   ? get(Axis{op.getSource(), axis})
                   : unknown(true);
      })
      .Case([&](tensor::EmptyOp op) { return get(op.getMixedSizes()[axis]); })
      .Case([&](tensor::ExtractSliceOp op) {
        llvm::SmallBitVector dropped = op.getDroppedDims();
        int position = dropped.find_first_unset();
        for (int64_t i = 0; i < axis; ++i)
          position = dropped.find_next_unset(position);
        return get(op.getMixedSizes()[position]);
      })
      .Case([&](tensor::ConcatOp op) {
        if (axis != static_cast<int64_t>(op.getDim()))
          return get(Axis{op.getInputs().front(), axis});
        Extent sum;
        for (Value input : op.getInputs())
          sum = sum + get(Axis{input, axis});
        return sum;
      })
      .Case([&](tensor::PadOp op) {
        Extent source = get(Axis{op.getSource(), axis});
        return source + get(op.getMixedLowPad()[axis]) +
               get(op.getMixedHighPad()[axis]);
      })
      .Case([&](tensor::ExpandShapeOp op) {
        return get(op.getMixedOutputShape()[axis]);
      })
      .Case([&](tensor::CollapseShapeOp op) {
        Extent product = 1;
        SmallVector<ReassociationIndices> groups = op.getReassociationIndices();
        for (int64_t source : groups[axis])
          product = product * get(Axis{op.getSrc(), source});
        return product;
      })
      .Case([&](DestinationStyleOpInterface op) {
        return get(
            Axis{op.getTiedOpOperand(cast<OpResult>(value))->get(), axis});
      })
      .Default([&](Operation *) { return unknown(true); });
}

/// `expr` on the dimensions and then the symbols in `operands`, if it is a
/// polynomial of them.
static std::optional<Extent>
evaluate(AffineExpr expr, ArrayRef<Extent> operands, unsigned dimensions) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return Extent(constant.getValue());
  if (auto dimension = dyn_cast<AffineDimExpr>(expr))
    return operands[dimension.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return operands[dimensions + symbol.getPosition()];
  auto binary = cast<AffineBinaryOpExpr>(expr);
  std::optional<Extent> lhs = evaluate(binary.getLHS(), operands, dimensions);
  std::optional<Extent> rhs = evaluate(binary.getRHS(), operands, dimensions);
  if (!lhs || !rhs || expr.getKind() == AffineExprKind::Mod)
    return std::nullopt;
  if (expr.getKind() == AffineExprKind::Add)
    return *lhs + *rhs;
  return expr.getKind() == AffineExprKind::Mul
             ? *lhs * *rhs
             : ExtentAlgebra::divideExactly(*lhs, *rhs);
}

Extent ExtentAnalysis::computeIndex(Value index) {
  if (std::optional<int64_t> known = getConstantIntValue(index))
    return *known;
  Operation *op = index.getDefiningOp();
  if (auto dim = dyn_cast_or_null<tensor::DimOp>(op)) {
    std::optional<int64_t> axis = dim.getConstantIndex();
    auto type = dyn_cast<RankedTensorType>(dim.getSource().getType());
    return axis && type && *axis >= 0 && *axis < type.getRank()
               ? get(Axis{dim.getSource(), *axis})
               : unknown(true);
  }
  if (!op || !llvm::all_of(op->getOperandTypes(), isIndexLike))
    return unknown(false);
  if (isa<arith::IndexCastOp>(op))
    return get(op->getOperand(0));
  if (auto affine = dyn_cast<affine::AffineApplyOp>(op)) {
    auto operands = llvm::map_to_vector(
        op->getOperands(), [&](Value operand) { return get(operand); });
    AffineMap map = affine.getAffineMap();
    std::optional<Extent> result =
        evaluate(map.getResult(0), operands, map.getNumDims());
    return result ? *result : unknown(false);
  }
  if (op->getNumOperands() != 2)
    return unknown(false);
  Extent lhs = get(op->getOperand(0)), rhs = get(op->getOperand(1));
  bool natural = isNonNegative(lhs) && isNonNegative(rhs);
  if (isa<arith::AddIOp>(op))
    return lhs + rhs;
  if (isa<arith::SubIOp>(op))
    return lhs - rhs;
  if (isa<arith::MulIOp>(op))
    return lhs * rhs;
  if (isa<BroadcastExtentOp>(op))
    return broadcast(lhs, rhs);
  if (isa<arith::MinSIOp>(op) || (natural && isa<arith::MinUIOp>(op)))
    return minimum(lhs, rhs);
  if (isa<arith::MaxSIOp>(op) || (natural && isa<arith::MaxUIOp>(op)))
    return maximum(lhs, rhs);
  if (isa<arith::DivSIOp>(op) ||
      (natural && isa<arith::DivUIOp, arith::FloorDivSIOp>(op)))
    return divide(lhs, rhs);
  if (natural && isa<arith::CeilDivSIOp, arith::CeilDivUIOp>(op))
    return divideExactly(lhs, rhs).value_or(divide(lhs + rhs - 1, rhs));
  if (isa<arith::RemSIOp>(op))
    return remainder(lhs, rhs);
  return unknown(false);
}

Extent ExtentAnalysis::apply(const ExtentRule &rule) {
  if (rule.given)
    return get(rule.given);
  Extent extent = 1;
  for (const Axis &source : rule.sources)
    extent = broadcast(extent, get(source));
  if (!rule.isWindowed())
    return extent;
  return maximum(divide(extent + rule.offset, rule.stride), 0);
}

void ExtentAnalysis::clear() {
  cache.clear();
  forgetSymbols();
}

void ExtentAnalysis::notifyOperationErased(Operation *op) {
  for (Value result : op->getResults())
    cache.erase(result);
}

void ExtentAnalysis::notifyBlockErased(Block *block) {
  for (Value argument : block->getArguments())
    cache.erase(argument);
}
