//===- LayerOps.cpp - Shapes of group norms, recurrences and spectra ------===//

#include "qfuse/Dialect/QFuse/IR/Layers/LayerOps.h"

#include "Bytecode.h"
#include "OpGroups.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/Verifiers.h"

using namespace mlir;
using namespace mlir::qfuse;

#include "qfuse/Dialect/QFuse/IR/Layers/LayerEnums.cpp.inc"

#define GET_OP_CLASSES
#include "qfuse/Dialect/QFuse/IR/Layers/LayerOps.cpp.inc"

void qfuse::registerLayerOps(Dialect &dialect) {
  // The decompositions need these.
  dialect.getContext()->loadDialect<math::MathDialect, scf::SCFDialect>();
  registerOps<
#define GET_OP_LIST
#include "qfuse/Dialect/QFuse/IR/Layers/LayerOps.cpp.inc"
      >(dialect);
}

QFUSE_DEFINE_BYTECODE(DFTOp, "")
QFUSE_DEFINE_BYTECODE(GroupNormOp, "")
QFUSE_DEFINE_BYTECODE(LogSoftmaxOp, "")
QFUSE_DEFINE_BYTECODE(RecurrentOp, "")

ExtentRules GroupNormOp::inferExtents(Adaptor adaptor) {
  return broadcastRules(adaptor.getInput());
}

LogicalResult GroupNormOp::verify() {
  if (failed(verifyAxis(*this, getInput(), getAxis())))
    return failure();
  if (getAxis() == 0)
    return emitOpError() << "cannot have its channels on axis 0";
  ArrayRef<int64_t> shape = getInput().getType().getShape();
  int64_t whole[] = {shape[0], shape[getAxis()]};
  if (getGroups() && ShapedType::isStatic(whole[1]) && whole[1] % getGroups())
    return emitOpError() << "cannot divide " << whole[1] << " channels into "
                         << getGroups() << " groups";
  for (Value parameter : getOperands().drop_front())
    for (auto [extent, wanted] :
         llvm::zip(getTensorType(parameter).getShape(), whole))
      if (extent != 1 && failed(verifyCompatibleDims({extent, wanted})))
        return emitOpError() << "needs a scale and a bias of the shape "
                                "[samples, channels], but got "
                             << parameter.getType();
  return success();
}

ExtentRules LogSoftmaxOp::inferExtents(Adaptor adaptor) {
  return broadcastRules(adaptor.getInput());
}

LogicalResult LogSoftmaxOp::verify() {
  return verifyAxis(*this, getInput(), getAxis());
}

ExtentRules RecurrentOp::inferExtents(Adaptor adaptor) {
  Value input = adaptor.getInput(), weights = adaptor.getWeights();
  ExtentRule rows = {{{input, 0}}};
  rows.offset = adaptor.getCell() == CellKind::Lstm ? 2 : 1;
  return {rows, ExtentRule{{{input, 1}}}, ExtentRule{{{weights, 0}}},
          ExtentRule{{{weights, 2}}}};
}

LogicalResult RecurrentOp::verify() {
  CellKind cell = getCell();
  size_t functions = cell == CellKind::Rnn ? 1 : cell == CellKind::Lstm ? 3 : 2;
  if (getFunctions().size() != functions)
    return emitOpError() << "needs " << functions << " functions";
  if (getBias() && cell != CellKind::GruResetAfter)
    return emitOpError() << "takes a bias only as gru_reset_after";
  if (getMemory() && cell != CellKind::Lstm)
    return emitOpError() << "takes a memory only as lstm";

  RankedTensorType input = getInput().getType();
  int64_t ways = countDirections(), batch = input.getDimSize(1);
  int64_t units = getWeights().getType().getDimSize(2);
  auto times = [&](int64_t factor) {
    return ShapedType::isDynamic(units) ? units
                                        : int64_t(uint64_t(units) * factor);
  };
  auto fits = [&](Value operand, StringRef name, ArrayRef<int64_t> shape) {
    if (!operand)
      return true;
    Type element = operand == getLengths() ? getElementTypeOrSelf(operand)
                                           : input.getElementType();
    if (getElementTypeOrSelf(operand) == element &&
        succeeded(
            verifyCompatibleShape(getTensorType(operand).getShape(), shape)))
      return true;
    emitOpError() << "has " << name << " of type " << operand.getType()
                  << ", which does not fit its other operands";
    return false;
  };
  return success(
      fits(getWeights(), "weights", {ways, times(countGates()), units}) &&
      fits(getInput(), "an input",
           {ShapedType::kDynamic, batch, times(ways * countGates())}) &&
      fits(getBias(), "a bias", {ways, units}) &&
      fits(getHidden(), "a hidden state", {ways, batch, units}) &&
      fits(getMemory(), "a memory", {ways, batch, units}) &&
      fits(getLengths(), "lengths", batch));
}

ExtentRules DFTOp::inferExtents(Adaptor adaptor) {
  Value input = adaptor.getInput();
  SmallVector<OpFoldResult> extent = {adaptor.getExtent()};
  (void)foldDynamicIndexList(extent, /*onlyNonNegative=*/true);
  OpFoldResult parts =
      getAsIndexOpFoldResult(input.getContext(), adaptor.getReal() ? 1 : 2);
  return {ExtentRule{{{input, 0}}}, ExtentRule{{}, extent[0]},
          ExtentRule{{{input, 2}}}, ExtentRule{{}, parts}};
}

LogicalResult DFTOp::verify() {
  int64_t parts = getInput().getType().getDimSize(3);
  if (parts != 1 && parts != 2 && ShapedType::isStatic(parts))
    return emitOpError() << "needs 1 or 2 parts on its input's last axis";
  return success();
}
