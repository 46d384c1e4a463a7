//===- QFuseRTOps.cpp - The qfuse_rt dialect and its ops ------------------===//

#include "qfuse/Dialect/QFuseRT/IR/QFuseRTOps.h"

#include "Dialect/QFuse/IR/Bytecode.h"
#include "Dialect/QFuse/IR/Inlining.h"
#include "Kernels.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/Interfaces/ViewLikeInterface.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::qfuse;
using namespace mlir::qfuse::rt;

//===----------------------------------------------------------------------===//
// Layouts
//===----------------------------------------------------------------------===//

using Unresolved = SmallVectorImpl<OpAsmParser::UnresolvedOperand>;

static ParseResult parseLayout(OpAsmParser &parser, Unresolved &offset,
                               Unresolved &sizes, Unresolved &strides,
                               DenseI64ArrayAttr &staticOffset,
                               DenseI64ArrayAttr &staticSizes,
                               DenseI64ArrayAttr &staticStrides,
                               bool optional = false) {
  if (optional ? parser.parseOptionalKeyword("offset")
               : parser.parseKeyword("offset"))
    return success(optional);
  if (parseDynamicIndexList(parser, offset, staticOffset) ||
      parser.parseKeyword("sizes") ||
      parseDynamicIndexList(parser, sizes, staticSizes))
    return failure();
  if (succeeded(parser.parseOptionalKeyword("dense")))
    return success();
  return failure(parser.parseKeyword("strides") ||
                 parseDynamicIndexList(parser, strides, staticStrides));
}

static void printLayout(OpAsmPrinter &printer, Operation *op,
                        OperandRange offset, OperandRange sizes,
                        OperandRange strides, DenseI64ArrayAttr staticOffset,
                        DenseI64ArrayAttr staticSizes,
                        DenseI64ArrayAttr staticStrides) {
  printer << "offset ";
  printDynamicIndexList(printer, op, offset, staticOffset);
  printer << " sizes ";
  printDynamicIndexList(printer, op, sizes, staticSizes);
  printer << (staticStrides ? " strides " : " dense");
  if (staticStrides)
    printDynamicIndexList(printer, op, strides, staticStrides);
}

template <typename... Parts>
static ParseResult parseWindow(OpAsmParser &parser, Parts &...parts) {
  return parseLayout(parser, parts..., /*optional=*/true);
}

template <typename... Parts>
static void printWindow(OpAsmPrinter &printer, InvokeOp op, Parts... parts) {
  if (!op.getStaticOffsetAttr())
    return;
  printer << ' ';
  printLayout(printer, op, parts...);
}

namespace {
/// A list of mixed values, as an op stores it.
struct SplitList {
  SplitList() = default;
  SplitList(Builder &builder, ArrayRef<OpFoldResult> mixed) {
    SmallVector<int64_t> list;
    dispatchIndexOpFoldResults(mixed, values, list);
    known = builder.getDenseI64ArrayAttr(list);
  }

  SmallVector<Value> values;
  DenseI64ArrayAttr known;
};

struct SplitLayout {
  SplitLayout() = default;
  SplitLayout(Builder &builder, const Layout &layout)
      : offset(builder, layout.offset), sizes(builder, layout.sizes) {
    if (layout.strides)
      strides = SplitList(builder, *layout.strides);
  }

  SplitList offset, sizes, strides;
};
} // namespace

template <typename OpType>
static Layout readLayout(OpType op) {
  auto mix = [&](DenseI64ArrayAttr known, ValueRange values) {
    return getMixedValues(known, values, op.getContext());
  };
  Layout layout{mix(op.getStaticOffsetAttr(), op.getOffset())[0],
                mix(op.getStaticSizesAttr(), op.getSizes()), std::nullopt};
  if (op.getStaticStridesAttr())
    layout.strides = mix(op.getStaticStridesAttr(), op.getStrides());
  return layout;
}

template <typename OpType>
static LogicalResult verifyLayout(OpType op) {
  DenseI64ArrayAttr sizes = op.getStaticSizesAttr();
  DenseI64ArrayAttr strides = op.getStaticStridesAttr();
  if (!op.getStaticOffsetAttr() || !sizes)
    return op.emitOpError("needs both an offset and sizes");
  if (llvm::any_of(sizes.asArrayRef(), [](int64_t size) {
        return size < 0 && ShapedType::isStatic(size);
      }))
    return op.emitOpError("has a negative size");
  auto verify = [&](StringRef name, int64_t count, ArrayRef<int64_t> known,
                    ValueRange values) {
    return failed(
        verifyListOfOperandsOrIntegers(op, name, count, known, values));
  };
  return failure(
      verify("offset", 1, op.getStaticOffsetAttr(), op.getOffset()) ||
      verify("size", sizes.size(), sizes, op.getSizes()) ||
      verify("stride", strides ? sizes.size() : 0,
             strides ? strides.asArrayRef() : ArrayRef<int64_t>(),
             op.getStrides()));
}

//===----------------------------------------------------------------------===//
// The dialect
//===----------------------------------------------------------------------===//

#include "qfuse/Dialect/QFuseRT/IR/QFuseRTDialect.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "qfuse/Dialect/QFuseRT/IR/QFuseRTTypes.cpp.inc"

#define GET_OP_CLASSES
#include "qfuse/Dialect/QFuseRT/IR/QFuseRTOps.cpp.inc"

QFUSE_DEFINE_BYTECODE(
    InvokeOp,
    "arity operandSegmentSizes:6 static_offset? static_sizes? static_strides?")
QFUSE_DEFINE_BYTECODE(PlanOp, "options")
QFUSE_DEFINE_BYTECODE(
    ViewOp,
    "operandSegmentSizes:4 repeats? static_offset static_sizes static_strides?")

void QFuseRTDialect::initialize() {
  addTypes<PlanType>();
  addOperations<PlanOp, ViewOp, InvokeOp>();
  addInterfaces<AlwaysInline, BytecodeVersion<kVersion>>();
}

LogicalResult PlanType::verify(function_ref<InFlightDiagnostic()> emitError,
                               StringRef kernel) {
  if (kernel.empty() || !llvm::all_of(kernel, [](char letter) {
        return llvm::isAlnum(letter) || letter == '_';
      }))
    return emitError() << "'" << kernel << "' is not the name of a kernel";
  return success();
}

//===----------------------------------------------------------------------===//
// ViewOp
//===----------------------------------------------------------------------===//

void ViewOp::build(OpBuilder &builder, OperationState &state, Value base,
                   const Layout &layout, bool repeats) {
  auto [offset, sizes, strides] = SplitLayout(builder, layout);
  build(builder, state,
        RankedTensorType::get(sizes.known, getElementTypeOrSelf(base)), base,
        offset.values, sizes.values, strides.values, offset.known, sizes.known,
        strides.known, repeats);
}

Layout ViewOp::getLayout() { return readLayout(*this); }

ExtentRules ViewOp::getExtentRules() {
  ExtentRules rules;
  for (OpFoldResult size : getLayout().sizes)
    rules.push_back({{}, size});
  return rules;
}

LogicalResult ViewOp::reifyResultShapes(OpBuilder &,
                                        ReifiedRankedShapedTypeDims &shapes) {
  shapes.push_back(getLayout().sizes);
  return success();
}

LogicalResult ViewOp::verify() {
  if (failed(verifyLayout(*this)))
    return failure();
  if (getType().getShape() != getStaticSizes())
    return emitOpError("has a result whose shape differs from its sizes");
  for (auto [size, stride] : llvm::zip(
           getStaticSizes(), getStaticStrides().value_or(ArrayRef<int64_t>())))
    if (stride == 0 && size != 1 && !getRepeats())
      return emitOpError("has a stride of 0, so it must say 'repeats'");
  return success();
}

//===----------------------------------------------------------------------===//
// InvokeOp
//===----------------------------------------------------------------------===//

void InvokeOp::build(OpBuilder &builder, OperationState &state, Value plan,
                     ArrayRef<int64_t> arity, ValueRange inputs,
                     ValueRange outputs, const std::optional<Layout> &window) {
  auto [offset, sizes, strides] =
      window ? SplitLayout(builder, *window) : SplitLayout();
  auto types = llvm::to_vector(
      llvm::make_filter_range(outputs.getTypes(), llvm::IsaPred<TensorType>));
  build(builder, state, types, plan, inputs, outputs, offset.values,
        sizes.values, strides.values, builder.getDenseI64ArrayAttr(arity),
        offset.known, sizes.known, strides.known);
}

std::optional<Layout> InvokeOp::getWindow() {
  if (!getStaticOffsetAttr())
    return std::nullopt;
  return readLayout(*this);
}

void InvokeOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  for (OpOperand &operand : (*this)->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    if (isDpsInit(&operand))
      effects.emplace_back(MemoryEffects::Write::get(), &operand);
    else
      effects.emplace_back(MemoryEffects::Read::get(), &operand);
  }
}

LogicalResult InvokeOp::reifyResultShapes(OpBuilder &builder,
                                          ReifiedRankedShapedTypeDims &shapes) {
  for (Value output : getOutputs())
    shapes.push_back(tensor::getMixedSizes(builder, getLoc(), output));
  return success();
}

static LogicalResult verifyOperands(InvokeOp op) {
  StringRef name = op.getPlan().getType().getKernel();
  std::optional<KernelSignature> kernel = lookUpKernel(name);
  if (!kernel)
    return success();
  auto refuse = [&](const Twine &fault) {
    return op.emitOpError(fault)
           << ", but the kernel is " << name << "(" << kernel->text << ")";
  };
  if (op.getArity().size() != kernel->inputs.size())
    return refuse("has an arity of length " + Twine(op.getArity().size()));
  for (auto [input, count] : llvm::zip_equal(kernel->inputs, op.getArity()))
    if (!input.accepts(count))
      return refuse("passes " + Twine(count) + " tensors as '" + input.name +
                    "'");
  if (op.getOutputs().size() != kernel->outputs.size())
    return refuse("has " + Twine(op.getOutputs().size()) + " outputs");
  return success();
}

LogicalResult InvokeOp::verify() {
  if (getOutputs().empty())
    return emitOpError("needs an output");
  if (!hasPureTensorSemantics() && !hasPureBufferSemantics())
    return emitOpError("mixes tensors and buffers");
  int64_t left = getInputs().size();
  for (int64_t count : getArity())
    left = count < 0 || count > left ? -1 : left - count;
  if (left != 0)
    return emitOpError("has an arity that does not add up to its ")
           << getInputs().size() << " inputs";
  if (failed(verifyOperands(*this)))
    return failure();
  if (!getStaticOffsetAttr() && !getStaticSizesAttr() &&
      !getStaticStridesAttr())
    return success();
  if (hasPureBufferSemantics())
    return emitOpError("takes a window only on tensors");
  return verifyLayout(*this);
}
