//===- Guards.cpp - Matchers and guards that fusions share ----------------===//

#include "qfuse/Dialect/QFuse/Transforms/Guards.h"

#include "SharedGuards.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"
#include "qfuse/Dialect/QFuse/IR/Quantized/QuantizedOps.h"

using namespace mlir;
using namespace mlir::qfuse;

bool qfuse::hasOneReader(Value value) {
  int readers = 0;
  for (Operation *user : value.getUsers())
    if (!isa<tensor::DimOp>(user) && ++readers > 1)
      return false;
  return true;
}

bool qfuse::isConstant(Value value) {
  auto transpose = value.getDefiningOp<TransposeOp>();
  return getConstant(transpose ? transpose.getInput() : value) != nullptr;
}

bool qfuse::isUniform(Value value) {
  return getUniformValue(value).has_value();
}

/// `number` as `value`'s elements would hold it.
static double roundLike(Value value, double number) {
  auto type = dyn_cast<FloatType>(getElementTypeOrSelf(value));
  return type ? FloatAttr::get(type, number).getValueAsDouble() : number;
}

bool qfuse::isNumber(Value value, double number) {
  std::optional<double> found = getUniformValue(value);
  return found && *found == roundLike(value, number);
}

std::optional<int64_t> qfuse::getVectorAxis(Value value) {
  std::optional<int64_t> found;
  for (auto [axis, extent] : llvm::enumerate(getTensorType(value).getShape()))
    if (extent != 1 && std::exchange(found, axis))
      return std::nullopt;
  return found;
}

bool qfuse::isVectorAlong(Value vector, Value tensor, int64_t axis) {
  if (!haveSameRank(vector, tensor))
    return false;
  if (axis < 0)
    axis += getRank(tensor);
  if (axis < 0 || axis >= getRank(tensor))
    return false;
  for (auto [index, extent] : llvm::enumerate(getTensorType(vector).getShape()))
    if (static_cast<int64_t>(index) != axis && extent != 1)
      return false;
  return ScopedExtents()->same(Axis{vector, axis}, Axis{tensor, axis});
}

bool qfuse::haveSameRank(Value lhs, Value rhs) {
  return getRank(lhs) == getRank(rhs) && getRank(lhs) > 0;
}

bool qfuse::isReduction(ReduceOp reduce, ReduceKind kind) {
  return reduce.getKind() == kind && reduce.getAxes().size() == 1;
}

Verdict qfuse::isOnlyUsedBy(Value value, ValueRange users, StringRef what) {
  for (Operation *user : value.getUsers()) {
    if (isa<tensor::DimOp>(user) || llvm::any_of(users, [&](Value expected) {
          return expected.getDefiningOp() == user;
        }))
      continue;
    if (user->hasTrait<OpTrait::ReturnLike>() &&
        isa<FunctionOpInterface>(user->getParentOp()))
      return Verdict::refuse(
          "{0} is also an output of the model; remove that output to fuse",
          what);
    return Verdict::refuse("{0} is also used by {1}; remove that use to fuse",
                           what, describe(user));
  }
  return Verdict::accept();
}

Verdict qfuse::hasKernel(Value value) {
  RankedTensorType type = getTensorType(value);
  if (type.getElementType().isF64())
    return Verdict::refuse("{0} takes the generic path, as no kernel computes "
                           "in f64; convert it to f32 to fuse",
                           type);
  if (llvm::is_contained(type.getShape(), 0))
    return Verdict::refuse("{0} is empty, so there is nothing to fuse", type);
  return Verdict::accept();
}

Verdict qfuse::fitsInto(Value operand, Value tensor, StringRef what) {
  if (getRank(operand) == 0)
    return Verdict::accept();
  if (getRank(operand) != getRank(tensor))
    return Verdict::refuse("{0} raises the rank to {1}", what,
                           getRank(operand));
  ScopedExtents extents;
  for (int64_t axis = 0; axis < getRank(tensor); ++axis) {
    Extent own = extents->get(Axis{tensor, axis});
    Extent other = extents->get(Axis{operand, axis});
    if (extents->broadcast(own, other) != own)
      return Verdict::refuse(
          "{0} has extent {1} on axis {2}, which may enlarge "
          "the extent {3}; declare them equal to fuse",
          what, extents->describe(other), axis, extents->describe(own));
  }
  return Verdict::accept();
}

Verdict qfuse::keepsWindows(Value residual, Value product) {
  return isa<ConvOp, FusedConvOp, QuantizedConvOp>(product.getDefiningOp())
             ? fitsInto(residual, product, "the residual")
             : Verdict::accept();
}

Verdict qfuse::isAbout(Value value, double number, StringRef what) {
  std::optional<double> found = getUniformValue(value);
  if (!found || getRank(value) != 0)
    return Verdict::refuse("{0} is not the constant {1:f6}", what, number);
  if (isNumber(value, number) || std::abs(*found / number - 1) < 2e-6)
    return Verdict::accept();
  return Verdict::refuse("{0} is {1:f6}, not {2:f6}", what, *found, number);
}

Value qfuse::createVector(PatternRewriter &rewriter, Value value) {
  Location loc = value.getLoc();
  std::optional<int64_t> axis = getVectorAxis(value);
  OpFoldResult extent = axis ? tensor::getMixedSize(rewriter, loc, value, *axis)
                             : rewriter.getIndexAttr(1);
  return rewriter.createOrFold<ReshapeOp>(loc, value, ArrayRef(extent));
}

bool qfuse::isSplatRow(Value operand, Value tensor) {
  return getRank(operand) == 0 && getElementTypeOrSelf(operand).isFloat() &&
         isUniform(operand) && getRank(tensor) > 0 &&
         getTensorType(tensor).getShape().back() > 0 && hasOneReader(tensor);
}

Value qfuse::createRowVector(PatternRewriter &rewriter, Value operand,
                             Value tensor) {
  if (getRank(operand) > 0)
    return createVector(rewriter, operand);
  RankedTensorType type = getTensorType(tensor);
  return createConstant(rewriter, operand.getLoc(),
                        makeConstant(type.clone(type.getShape().take_back()),
                                     ArrayRef(*getUniformValue(operand))));
}

ActivationAttr qfuse::getActivation(Operation *op) {
  MLIRContext *context = op->getContext();
  if (auto activation = dyn_cast<ActivationOp>(op))
    return activation.getFunction();
  if (auto clamp = dyn_cast<ClampOp>(op))
    return clamp.isRelu()
               ? ActivationAttr::get(context, ActivationKind::Relu)
               : ActivationAttr::get(context, ActivationKind::Clamp,
                                     clamp.getLow(), clamp.getHigh());
  return ActivationAttr::get(context, isa<TanhOp>(op)
                                          ? ActivationKind::Tanh
                                          : ActivationKind::Sigmoid);
}

Value qfuse::typedLike(Value fresh, Value replaced) {
  fresh.setType(replaced.getType());
  return fresh;
}
