//===- InsertChecks.cpp - Bounds checks for upstream's ops ----------------===//
//
// This runs before anything folds, since upstream's folders assume what is
// checked here. Upstream's own run-time verification prints each op into its
// message, branches, and overflows on large extents.
//
//===----------------------------------------------------------------------===//

#include "Dialect/QFuseRT/Utils/Checks.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qfuse/Dialect/QFuse/IR/QFuseDialect.h"
#include "qfuse/Lowering/Passes.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::qfuse {
#define GEN_PASS_DEF_INSERTCHECKSPASS
#include "qfuse/Lowering/Passes.h.inc"
} // namespace mlir::qfuse

using namespace mlir;
using namespace mlir::qfuse;

namespace {

class OpChecker {
public:
  explicit OpChecker(Operation *op)
      : op(op), b(op->getLoc(), op), checks(b, op->getLoc()) {}

  void run();

private:
  using Shape = SmallVector<OpFoldResult>;

  Shape getShape(Value shaped);
  Value get(OpFoldResult value) {
    return getValueOrCreateConstantIndexOp(b, b.getLoc(), value);
  }
  Value add(OpFoldResult lhs, OpFoldResult rhs) {
    return b.createOrFold<arith::AddIOp>(get(lhs), get(rhs));
  }

  void checkCast(Value source, ShapedType type);
  void checkSameShape(const Shape &lhs, const Shape &rhs, int64_t except = -1);
  void checkElement(Value shaped, ValueRange indices);
  void checkSlice(Value whole, OffsetSizeAndStrideOpInterface slice);
  void checkInsertion(Value part, Value whole,
                      OffsetSizeAndStrideOpInterface slice);
  template <typename ExpandOp>
  void checkExpansion(ExpandOp expand);
  void checkReshape(tensor::ReshapeOp reshape);
  void checkPad(tensor::PadOp pad);
  void checkStructured(linalg::LinalgOp structured);

  Operation *op;
  ImplicitLocOpBuilder b;
  Checks checks;
};

} // namespace

OpChecker::Shape OpChecker::getShape(Value shaped) {
  Shape shape;
  if (auto type = dyn_cast<ShapedType>(shaped.getType());
      type && type.hasRank())
    for (int64_t axis = 0; axis < type.getRank(); ++axis)
      shape.push_back(linalg::createFoldedDimOp(b, b.getLoc(), shaped, axis));
  return shape;
}

void OpChecker::checkCast(Value source, ShapedType type) {
  if (!type.hasRank())
    return;
  Shape shape = getShape(source);
  if (isa<UnrankedTensorType>(source.getType())) {
    checks.requireEqual(tensor::RankOp::create(b, source).getResult(),
                        b.getIndexAttr(type.getRank()),
                        "a rank is not the one that a cast states");
    for (int64_t axis = 0; axis < type.getRank(); ++axis)
      shape.push_back(tensor::DimOp::create(b, source, axis).getResult());
  }
  for (auto [actual, stated] : llvm::zip(shape, type.getShape()))
    if (ShapedType::isStatic(stated))
      checks.requireEqual(actual, b.getIndexAttr(stated),
                          "an extent is not the one that a cast states");
}

void OpChecker::checkSameShape(const Shape &lhs, const Shape &rhs,
                               int64_t except) {
  for (auto [axis, left, right] : llvm::enumerate(lhs, rhs))
    if (static_cast<int64_t>(axis) != except)
      checks.requireEqual(left, right,
                          "extents disagree on axis " + Twine(axis));
}

void OpChecker::checkElement(Value shaped, ValueRange indices) {
  for (auto [index, extent] : llvm::zip(indices, getShape(shaped)))
    checks.requireIndex(index, extent, "an index is out of bounds");
}

void OpChecker::checkSlice(Value whole, OffsetSizeAndStrideOpInterface slice) {
  for (auto [offset, size, stride, extent] :
       llvm::zip(slice.getMixedOffsets(), slice.getMixedSizes(),
                 slice.getMixedStrides(), getShape(whole)))
    checks.requireSlice(offset, size, stride, extent,
                        "a slice is out of bounds");
}

void OpChecker::checkInsertion(Value part, Value whole,
                               OffsetSizeAndStrideOpInterface slice) {
  checkSlice(whole, slice);
  // Axes that the part lacks are static, so the dynamic ones pair up.
  auto sizes = slice.getSizes().begin();
  auto type = cast<ShapedType>(part.getType());
  for (auto [axis, extent] : llvm::enumerate(getShape(part)))
    if (type.isDynamicDim(axis) && sizes != slice.getSizes().end())
      checks.requireEqual(extent, *sizes++,
                          "a tensor does not fit the slice that it goes to");
}

template <typename ExpandOp>
void OpChecker::checkExpansion(ExpandOp expand) {
  Shape from = getShape(expand.getSrc()), to = expand.getMixedOutputShape();
  for (auto [extent, group] : llvm::zip(from, expand.getReassociationIndices()))
    if (ArrayRef parts = ArrayRef(to).slice(group[0], group.size());
        parts.size() > 1 || parts[0] != extent)
      checks.requireEqual(checks.multiply(parts), extent,
                          "a reshape changes the number of elements");
}

void OpChecker::checkReshape(tensor::ReshapeOp reshape) {
  auto type = dyn_cast<RankedTensorType>(reshape.getType());
  if (!type)
    return;
  Shape to;
  for (auto [axis, known] : llvm::enumerate(type.getShape())) {
    if (ShapedType::isStatic(known)) {
      to.push_back(b.getIndexAttr(known));
      continue;
    }
    Value extent = b.createOrFold<tensor::ExtractOp>(reshape.getShape(),
                                                     get(b.getIndexAttr(axis)));
    to.push_back(getValueOrCreateCastToIndexLike(b, b.getLoc(),
                                                 b.getIndexType(), extent));
  }
  checks.requireSameCount(getShape(reshape.getSource()), to);
}

void OpChecker::checkPad(tensor::PadOp pad) {
  for (auto [low, high, extent, known] :
       llvm::zip(pad.getMixedLowPad(), pad.getMixedHighPad(),
                 getShape(pad.getSource()), pad.getType().getShape())) {
    Value partial = add(low, extent), total = add(partial, high);
    for (OpFoldResult term : Shape{low, high, partial, total})
      checks.requireNonNegative(term, "a pad is negative or too large");
    if (ShapedType::isStatic(known))
      checks.requireEqual(
          total, b.getIndexAttr(known),
          "a padded extent is not the one that its type states");
  }
}

void OpChecker::checkStructured(linalg::LinalgOp structured) {
  if (!structured.hasDynamicShape())
    return;
  Shape loops(structured.getNumLoops());
  SmallVector<std::pair<AffineExpr, OpFoldResult>> compound;
  for (OpOperand &operand : op->getOpOperands()) {
    for (auto [subscript, extent] :
         llvm::zip(structured.getMatchingIndexingMap(&operand).getResults(),
                   getShape(operand.get()))) {
      auto loop = dyn_cast<AffineDimExpr>(subscript);
      if (!loop)
        compound.emplace_back(subscript, extent);
      else if (OpFoldResult &known = loops[loop.getPosition()])
        checks.requireEqual(known, extent, "the operands' extents disagree");
      else
        known = extent;
    }
  }
  if (compound.empty())
    return;

  // A subscript is extreme where each loop is at the end that its sign picks.
  Value zero = get(b.getIndexAttr(0));
  Value empty = arith::ConstantIntOp::create(b, 0, 1);
  for (OpFoldResult extent : loops)
    empty = b.createOrFold<arith::OrIOp>(
        empty, b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::eq,
                                             get(extent), zero));
  for (auto [subscript, extent] : compound) {
    auto evaluate = [&, subscript = subscript](const Shape &point) {
      return affine::makeComposedFoldedAffineApply(
          b, b.getLoc(), AffineMap::get(loops.size(), 0, subscript), point);
    };
    Shape origin(loops.size(), b.getIndexAttr(0)), low = origin, high = origin;
    for (auto [loop, count] : llvm::enumerate(loops)) {
      Shape step = origin;
      step[loop] = b.getIndexAttr(1);
      bool falls = getConstantIntValue(evaluate(step)) <
                   getConstantIntValue(evaluate(origin));
      (falls ? low : high)[loop] = add(count, b.getIndexAttr(-1));
    }
    for (const Shape &point : {low, high}) {
      Value inside = b.createOrFold<arith::CmpIOp>(
          arith::CmpIPredicate::ult, get(evaluate(point)), get(extent));
      checks.require(b.createOrFold<arith::OrIOp>(empty, inside),
                     "an operand is too small for its subscripts");
    }
  }
}

void OpChecker::run() {
  TypeSwitch<Operation *>(op)
      .Case<tensor::CastOp, memref::CastOp>(
          [&](auto cast) { checkCast(cast.getSource(), cast.getType()); })
      .Case([&](tensor::ExtractOp extract) {
        checkElement(extract.getTensor(), extract.getIndices());
      })
      .Case([&](tensor::InsertOp insert) {
        checkElement(insert.getDest(), insert.getIndices());
      })
      .Case<memref::LoadOp, memref::StoreOp>([&](auto access) {
        checkElement(access.getMemRef(), access.getIndices());
      })
      .Case<tensor::DimOp, memref::DimOp>([&](auto dim) {
        if (auto type = cast<ShapedType>(dim.getSource().getType());
            type.hasRank())
          checks.requireIndex(dim.getIndex(), b.getIndexAttr(type.getRank()),
                              "an axis is out of bounds");
      })
      .Case<tensor::ExtractSliceOp, memref::SubViewOp>(
          [&](auto slice) { checkSlice(slice.getSource(), slice); })
      .Case([&](tensor::InsertSliceOp insert) {
        checkInsertion(insert.getSource(), insert.getDest(), insert);
      })
      .Case([&](tensor::ParallelInsertSliceOp insert) {
        b.setInsertionPoint(op->getParentOp());
        checkInsertion(insert.getSource(), insert.getDest(), insert);
      })
      .Case<tensor::ExpandShapeOp, memref::ExpandShapeOp>(
          [&](auto expand) { checkExpansion(expand); })
      .Case([&](tensor::ReshapeOp reshape) { checkReshape(reshape); })
      .Case([&](tensor::PadOp pad) { checkPad(pad); })
      .Case<tensor::EmptyOp, tensor::SplatOp, tensor::GenerateOp>(
          [&](auto fresh) {
            // The dynamic extents come last.
            for (Value extent : op->getOperands().take_back(
                     fresh.getType().getNumDynamicDims()))
              if (!extent.getDefiningOp<tensor::DimOp>())
                checks.requireNonNegative(extent, "an extent is negative");
          })
      .Case([&](tensor::ConcatOp concat) {
        int64_t axis = concat.getDim();
        Shape first = getShape(concat.getInputs()[0]), whole = first;
        for (Value input : concat.getInputs().drop_front()) {
          Shape shape = getShape(input);
          checkSameShape(first, shape, axis);
          whole[axis] = add(whole[axis], shape[axis]);
          checks.requireNonNegative(whole[axis], "a concatenation is too long");
        }
        for (auto [actual, stated] :
             llvm::zip(whole, concat.getType().getShape()))
          if (ShapedType::isStatic(stated))
            checks.requireEqual(actual, b.getIndexAttr(stated),
                                "a concatenation does not fill its type");
      })
      .Case([&](memref::CopyOp copy) {
        checkSameShape(getShape(copy.getSource()), getShape(copy.getTarget()));
      })
      .Case([&](linalg::LinalgOp structured) { checkStructured(structured); });
}

/// The entry point checks these for its own arguments, but not for a call's.
static void checkNamedAxes(func::CallOp call, func::FuncOp callee) {
  OpBuilder b(call);
  DenseMap<Attribute, OpFoldResult> extents;
  for (auto [index, operand] : llvm::enumerate(call.getOperands())) {
    auto type = dyn_cast<RankedTensorType>(operand.getType());
    auto names =
        callee.getArgAttrOfType<ArrayAttr>(index, QFuseDialect::kDimsAttr);
    if (!type || !names)
      continue;
    for (auto [name, extent] :
         llvm::zip(names, tensor::getMixedSizes(b, call.getLoc(), operand)))
      if (auto text = dyn_cast<StringAttr>(name); text && !text.empty())
        Checks(b, call.getLoc())
            .requireEqual(extent, extents.insert({name, extent}).first->second,
                          "the axes named '" + text.getValue() + "' disagree");
  }
}

namespace {
struct InsertChecksPass : qfuse::impl::InsertChecksPassBase<InsertChecksPass> {
  void runOnOperation() override {
    SmallVector<Operation *> ops;
    getOperation().walk([&](Operation *op) {
      if (isa_and_nonnull<linalg::LinalgDialect, memref::MemRefDialect,
                          tensor::TensorDialect>(op->getDialect()))
        ops.push_back(op);
    });
    for (Operation *op : ops)
      OpChecker(op).run();
    SymbolTable symbols(getOperation());
    getOperation().walk([&](func::CallOp call) {
      if (auto callee = symbols.lookup<func::FuncOp>(call.getCallee()))
        checkNamedAxes(call, callee);
    });
  }
};
} // namespace
