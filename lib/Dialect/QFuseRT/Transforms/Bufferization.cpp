//===- Bufferization.cpp - One-shot bufferization of qfuse_rt -------------===//

#include "Bufferization.h"

#include "Dialect/QFuseRT/Utils/Buffers.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/IR/DstBufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "qfuse/Dialect/QFuseRT/IR/QFuseRTOps.h"

using namespace mlir;
using namespace mlir::bufferization;
using namespace mlir::qfuse::rt;

static int64_t getStaticValue(OpFoldResult value) {
  auto known = dyn_cast<Attribute>(value);
  return known ? cast<IntegerAttr>(known).getInt() : ShapedType::kDynamic;
}

static MemRefType getViewType(Type elementType, const Layout &layout) {
  auto dense = MemRefType::get(
      llvm::map_to_vector(layout.sizes, getStaticValue), elementType);
  int64_t offset = getStaticValue(layout.offset);
  if (!layout.strides && offset == 0)
    return dense;
  SmallVector<int64_t> strides =
      layout.strides ? llvm::map_to_vector(*layout.strides, getStaticValue)
                     : dense.getStridesAndOffset().first;
  return MemRefType::Builder(dense).setLayout(
      StridedLayoutAttr::get(dense.getContext(), offset, strides));
}

/// `base` has the identity layout.
static Value createView(OpBuilder &builder, Location loc, Value base,
                        const Layout &layout) {
  MemRefType type = getViewType(getElementTypeOrSelf(base), layout);
  if (layout.strides)
    return memref::ReinterpretCastOp::create(
        builder, loc, type, base, layout.offset, layout.sizes, *layout.strides);

  SmallVector<OpFoldResult> strides = getAsIndexOpFoldResult(
      builder.getContext(), type.getStridesAndOffset().first);
  for (int64_t axis = type.getRank() - 2; axis >= 0; --axis)
    if (ShapedType::isDynamic(getStaticValue(strides[axis])))
      strides[axis] = builder.createOrFold<arith::MulIOp>(
          loc, getValueOrCreateConstantIndexOp(builder, loc, strides[axis + 1]),
          getValueOrCreateConstantIndexOp(builder, loc,
                                          layout.sizes[axis + 1]));
  return memref::ReinterpretCastOp::create(
      builder, loc, type, base, layout.offset, layout.sizes, strides);
}

static bool isDense(Value buffer) {
  return cast<MemRefType>(buffer.getType()).getLayout().isIdentity();
}

namespace {

struct ViewModel : BufferizableOpInterface::ExternalModel<ViewModel, ViewOp> {
  /// A base that turns out not to be dense is copied.
  bool bufferizesToMemoryRead(Operation *, OpOperand &,
                              const AnalysisState &) const {
    return true;
  }

  bool bufferizesToMemoryWrite(Operation *, OpOperand &,
                               const AnalysisState &) const {
    return false;
  }

  AliasingValueList getAliasingValues(Operation *op, OpOperand &,
                                      const AnalysisState &) const {
    return {{op->getResult(0), BufferRelation::Unknown}};
  }

  bool isWritable(Operation *op, Value, const AnalysisState &) const {
    return !cast<ViewOp>(op).getRepeats();
  }

  FailureOr<BufferLikeType> getBufferType(Operation *op, Value value,
                                          const BufferizationOptions &,
                                          const BufferizationState &,
                                          SmallVector<Value> &) const {
    return cast<BufferLikeType>(
        getViewType(getElementTypeOrSelf(value), cast<ViewOp>(op).getLayout()));
  }

  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &state) const {
    auto view = cast<ViewOp>(op);
    FailureOr<Value> base = getBuffer(rewriter, view.getBase(), options, state);
    if (failed(base))
      return failure();
    if (!isDense(*base))
      base = qfuse::copyToNewBuffer(rewriter, op->getLoc(), *base);
    replaceOpWithBufferizedValues(
        rewriter, op,
        createView(rewriter, op->getLoc(), *base, view.getLayout()));
    return success();
  }
};

struct InvokeModel
    : DstBufferizableOpInterfaceExternalModel<InvokeModel, InvokeOp> {
  bool bufferizesToMemoryRead(Operation *op, OpOperand &operand,
                              const AnalysisState &) const {
    auto invoke = cast<InvokeOp>(op);
    return !invoke.isDpsInit(&operand) ||
           (invoke.getStaticOffsetAttr() &&
            &operand == invoke.getDpsInitOperand(0));
  }

  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &state) const {
    auto invoke = cast<InvokeOp>(op);
    SmallVector<Value> buffers;
    for (Value tensor :
         llvm::concat<Value>(invoke.getInputs(), invoke.getOutputs())) {
      FailureOr<Value> buffer = getBuffer(rewriter, tensor, options, state);
      if (failed(buffer))
        return failure();
      buffers.push_back(*buffer);
    }
    auto inputs = ArrayRef(buffers).take_front(invoke.getInputs().size());
    auto results = ArrayRef(buffers).drop_front(inputs.size());
    SmallVector<Value> outputs(results);
    if (std::optional<Layout> window = invoke.getWindow()) {
      if (!isDense(outputs[0]))
        return op->emitOpError("needs a dense buffer behind its window");
      outputs[0] = createView(rewriter, op->getLoc(), outputs[0], *window);
    }
    InvokeOp::create(rewriter, op->getLoc(), invoke.getPlan(),
                     invoke.getArity(), inputs, outputs);
    replaceOpWithBufferizedValues(rewriter, op, results);
    return success();
  }
};

} // namespace

void qfuse::rt::registerBufferizableOpInterfaceExternalModels(
    DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, QFuseRTDialect *) {
    context->loadDialect<memref::MemRefDialect>();
    ViewOp::attachInterface<ViewModel>(*context);
    InvokeOp::attachInterface<InvokeModel>(*context);
  });
}
