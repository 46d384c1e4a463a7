//===- ExtentAnalysis.cpp - Which dynamic extents are the same ------------===//

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "qfuse/Dialect/QFuse/Analysis/Extents.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"
#include "llvm/ADT/TypeSwitch.h"

#include <set>

using namespace mlir;
using namespace mlir::qfuse;

/// A polynomial beyond these sizes becomes a symbol, which bounds the cost.
static constexpr size_t kMostTerms = 16;
static constexpr size_t kHighestDegree = 16;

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
    if (extent.getTerms().size() > kMostTerms ||
        llvm::any_of(extent.getTerms(), [](const auto &term) {
          return term.first.size() > kHighestDegree;
        }))
      extent = unknown(type != nullptr);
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
    return name.empty()
               ? unknown(true)
               : intern({Kind::Named, {}, name.str()}, argument.getOwner());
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
  return expr.getKind() == AffineExprKind::Mul ? *lhs * *rhs
                                               : lhs->divideExactly(*rhs);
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
    return extremum(Kind::Min, lhs, rhs);
  if (isa<arith::MaxSIOp>(op) || (natural && isa<arith::MaxUIOp>(op)))
    return extremum(Kind::Max, lhs, rhs);
  if (isa<arith::DivSIOp>(op) ||
      (natural && isa<arith::DivUIOp, arith::FloorDivSIOp>(op)))
    return divide(lhs, rhs);
  if (natural && isa<arith::CeilDivSIOp, arith::CeilDivUIOp>(op))
    return lhs.divideExactly(rhs).value_or(divide(lhs + rhs - 1, rhs));
  if (isa<arith::RemSIOp>(op))
    return lhs.divideExactly(rhs)
               ? Extent(0)
               : intern({Kind::Remainder, {lhs, rhs}, {}, natural});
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
  return extremum(Kind::Max, divide(extent + rule.offset, rule.stride), 0);
}

Extent ExtentAnalysis::broadcast(const Extent &lhs, const Extent &rhs) {
  if (lhs == rhs)
    return lhs;
  if (std::optional<int64_t> known = lhs.getConstant())
    return *known == 1 ? rhs : lhs;
  if (std::optional<int64_t> known = rhs.getConstant())
    return *known == 1 ? lhs : rhs;
  // Broadcasting is a join: only the set of extents that took part matters.
  std::set<Extent> members;
  for (const Extent &extent : {lhs, rhs}) {
    std::optional<unsigned> id = extent.getSymbol();
    if (id && symbols[*id].kind == Kind::Broadcast)
      members.insert(symbols[*id].arguments.begin(),
                     symbols[*id].arguments.end());
    else
      members.insert(extent);
  }
  // min(x, c) with c > 1 broadcasts with x only where it equals x.
  for (auto member = members.begin(); member != members.end();) {
    std::optional<unsigned> id = member->getSymbol();
    bool isCapped = false;
    if (id && symbols[*id].kind == Kind::Min) {
      const std::vector<Extent> &pair = symbols[*id].arguments;
      for (int cap : {0, 1})
        isCapped |= pair[cap].getConstant() > 1 && members.count(pair[1 - cap]);
    }
    member = isCapped ? members.erase(member) : std::next(member);
  }
  if (members.size() == 1)
    return *members.begin();
  if (members.size() > kMostTerms)
    return unknown(true);
  return intern({Kind::Broadcast, {members.begin(), members.end()}});
}

Extent ExtentAnalysis::divide(const Extent &lhs, const Extent &rhs) {
  if (std::optional<Extent> quotient = lhs.divideExactly(rhs))
    return *quotient;
  std::optional<int64_t> above = lhs.getConstant(), below = rhs.getConstant();
  if (above && below > 0)
    return *above / *below;
  return intern(
      {Kind::Divide, {lhs, rhs}, {}, isNonNegative(lhs) && isNonNegative(rhs)});
}

Extent ExtentAnalysis::extremum(Kind kind, const Extent &lhs,
                                const Extent &rhs) {
  bool isMax = kind == Kind::Max;
  if (isNonNegative(lhs - rhs))
    return isMax ? lhs : rhs;
  if (isNonNegative(rhs - lhs))
    return isMax ? rhs : lhs;
  for (const auto &[outer, other] :
       {std::pair(lhs, rhs), std::pair(rhs, lhs)}) {
    std::optional<unsigned> id = outer.getSymbol();
    if (id && symbols[*id].kind == kind &&
        llvm::is_contained(symbols[*id].arguments, other))
      return outer;
  }
  bool nonNegative = isMax ? isNonNegative(lhs) || isNonNegative(rhs)
                           : isNonNegative(lhs) && isNonNegative(rhs);
  return intern(
      {kind, {std::min(lhs, rhs), std::max(lhs, rhs)}, {}, nonNegative});
}

bool ExtentAnalysis::isNonNegative(const Extent &extent) const {
  return llvm::all_of(extent.getTerms(), [&](const auto &term) {
    return term.second > 0 && llvm::all_of(term.first, [&](unsigned id) {
             return symbols[id].nonNegative;
           });
  });
}

Extent ExtentAnalysis::unknown(bool nonNegative) {
  symbols.push_back({Kind::Unknown, {}, {}, nonNegative});
  return Extent::symbol(symbols.size() - 1);
}

Extent ExtentAnalysis::intern(Symbol symbol, const void *scope) {
  auto [entry, isNew] = interned.try_emplace(
      {symbol.kind, symbol.arguments, symbol.name, scope}, symbols.size());
  if (isNew)
    symbols.push_back(std::move(symbol));
  return Extent::symbol(entry->second);
}

std::string ExtentAnalysis::describe(const Extent &extent) const {
  static constexpr StringLiteral functions[] = {
      "", "", "broadcast", "div", "rem", "min", "max"};
  auto describeSymbol = [&](unsigned id) -> std::string {
    const Symbol &symbol = symbols[id];
    if (symbol.arguments.empty())
      return symbol.name.empty() ? "s" + std::to_string(id) : symbol.name;
    SmallVector<std::string> arguments;
    for (const Extent &argument : symbol.arguments)
      arguments.push_back(describe(argument));
    return functions[static_cast<int>(symbol.kind)].str() + "(" +
           llvm::join(arguments, ", ") + ")";
  };
  SmallVector<std::string> terms;
  for (const auto &[ids, coefficient] : extent.getTerms()) {
    auto factors = llvm::map_to_vector(ids, describeSymbol);
    if (coefficient != 1 || ids.empty())
      factors.push_back(std::to_string(coefficient));
    terms.push_back(llvm::join(factors, "*"));
  }
  return terms.empty() ? "0" : llvm::join(terms, " + ");
}

void ExtentAnalysis::clear() {
  cache.clear();
  symbols.clear();
  interned.clear();
}

void ExtentAnalysis::notifyOperationErased(Operation *op) {
  for (Value result : op->getResults())
    cache.erase(result);
}

void ExtentAnalysis::notifyBlockErased(Block *block) {
  for (Value argument : block->getArguments())
    cache.erase(argument);
}
