//===- TMTensor.cpp - Reads and raises torch-mlir's own ops ---------------===//

#include "Body.h"
#include "qfuse/Conversion/Raising.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"

#include <cmath>

using namespace mlir;
using namespace mlir::qfuse;
using namespace mlir::qfuse::raising;

static constexpr StringLiteral kAttention = "tm_tensor.attention";
static constexpr StringLiteral kScan = "tm_tensor.scan";

/// `attr-dict ins(operands : types) outs(operands : types) region? -> types`
static ParseResult parseStructured(OpAsmParser &parser, OperationState &state) {
  if (parser.parseOptionalAttrDict(state.attributes))
    return failure();
  for (StringRef keyword : {"ins", "outs"}) {
    SmallVector<OpAsmParser::UnresolvedOperand> operands;
    SmallVector<Type> types;
    SMLoc loc = parser.getCurrentLocation();
    if (parser.parseKeyword(keyword) || parser.parseLParen() ||
        parser.parseOperandList(operands) || parser.parseColonTypeList(types) ||
        parser.parseRParen() ||
        parser.resolveOperands(operands, types, loc, state.operands))
      return failure();
  }
  if (state.name.getStringRef() == kScan &&
      parser.parseRegion(*state.addRegion()))
    return failure();
  return failure(succeeded(parser.parseOptionalArrow()) &&
                 parser.parseTypeList(state.types));
}

static ParseResult parseScan(OpAsmParser &parser, OperationState &state) {
  for (StringRef name : {"dimension", "inclusive"}) {
    Attribute value;
    if (parser.parseKeyword(name) || parser.parseLParen() ||
        parser.parseAttribute(value, name, state.attributes) ||
        parser.parseRParen())
      return failure();
  }
  return parseStructured(parser, state);
}

static ParseResult parseYield(OpAsmParser &parser, OperationState &state) {
  OpAsmParser::UnresolvedOperand operand;
  Type type;
  return failure(parser.parseOperand(operand) || parser.parseColonType(type) ||
                 parser.resolveOperand(operand, type, state.operands));
}

namespace {
/// Lets torch-mlir's output be parsed without linking torch-mlir.
struct TMTensorStandIn : Dialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(TMTensorStandIn)

  explicit TMTensorStandIn(MLIRContext *context)
      : Dialect(getDialectNamespace(), context,
                TypeID::get<TMTensorStandIn>()) {
    allowUnknownOperations();
  }

  static StringRef getDialectNamespace() { return "tm_tensor"; }

  std::optional<ParseOpHook>
  getParseOperationHook(StringRef name) const override {
    if (name == kAttention)
      return ParseOpHook(parseStructured);
    if (name == kScan)
      return ParseOpHook(parseScan);
    if (name == "tm_tensor.yield")
      return ParseOpHook(parseYield);
    return std::nullopt;
  }
};
} // namespace

/// The operands are the query, key, value, an optional mask and a destination.
static Value raiseAttention(TensorBuilder &b, Operation *op) {
  for (NamedAttribute attribute : op->getAttrDictionary())
    if (attribute.getName() != "scale" &&
        attribute.getName() != "operandSegmentSizes")
      return {};
  if (op->getNumOperands() < 4 || op->getNumOperands() > 5 ||
      !llvm::all_of(op->getOperandTypes(), llvm::IsaPred<RankedTensorType>))
    return {};
  auto inputs = llvm::map_to_vector(op->getOperands().drop_back(),
                                    [&](Value input) { return b.read(input); });
  Value query = inputs[0];
  int64_t rank = getRank(query);
  Type type = getElementTypeOrSelf(query);
  if (rank < 2 || getRank(inputs[1]) != rank || getRank(inputs[2]) != rank ||
      !isa<FloatType>(type))
    return {};

  Value scale;
  Index depth = b.extent(query, rank - 1);
  if (auto given = op->getAttrOfType<FloatAttr>("scale"))
    scale = b.scalar(type, given.getValueAsDouble());
  else if (depth.isConstant())
    scale = b.scalar(type, 1 / std::sqrt(depth.getConstant()));
  else
    scale = b.div(1, b.make<SqrtOp>(b.fromIndex(depth, type)));
  Value scores =
      b.mul(b.make<MatMulOp>(query, b.moveAxis(inputs[1], rank - 1, rank - 2)),
            scale);
  if (inputs.size() == 3)
    return b.make<MatMulOp>(b.make<SoftmaxOp>(scores, rank - 1), inputs[2]);

  Value mask = inputs[3];
  scores = getElementTypeOrSelf(mask).isInteger(1)
               ? b.select(mask, scores, -HUGE_VAL)
               : b.add(scores, mask);
  // As in PyTorch, a fully masked row gives zeros.
  return b.make<MatMulOp>(b.maskedSoftmax(scores, rank - 1), inputs[2]);
}

/// The op that combines a scan's two scalars, if its body is just that.
static Operation *getScanCombiner(Operation *scan) {
  if (scan->getNumRegions() != 1 || !scan->getRegion(0).hasOneBlock())
    return nullptr;
  Block &body = scan->getRegion(0).front();
  Operation *combiner =
      body.getOperations().size() == 2 ? &body.front() : nullptr;
  if (!isa_and_present<arith::AddIOp, arith::AddFOp, arith::MulIOp,
                       arith::MulFOp>(combiner) ||
      body.getNumArguments() != 2 ||
      !llvm::is_contained(combiner->getOperands(), body.getArgument(0)) ||
      !llvm::is_contained(combiner->getOperands(), body.getArgument(1)) ||
      !llvm::equal(body.back().getOperands(), combiner->getResults()))
    return nullptr;
  return combiner;
}

/// A running sum or product, as the masks of transformers' decoders have, is a
/// loop over slices. The operands are the input and two destinations.
static SmallVector<Value> raiseScan(TensorBuilder &b, Operation *op) {
  Operation *combiner = getScanCombiner(op);
  auto dimension = op->getAttrOfType<IntegerAttr>("dimension");
  auto inclusive = op->getAttrOfType<BoolAttr>("inclusive");
  if (!combiner || !dimension || !inclusive || !inclusive.getValue() ||
      op->getNumOperands() != 3 || op->getNumResults() != 2 ||
      !op->getResult(1).use_empty() ||
      op->getOperand(0).getType() != op->getResult(0).getType() ||
      combiner->getResult(0).getType() !=
          getElementTypeOrSelf(op->getResult(0)) ||
      combiner->getResult(0).getType().isInteger(1) ||
      dimension.getValue().uge(getRank(op->getOperand(0))))
    return {};
  Value input = b.read(op->getOperand(0));
  // A running total would drift in a narrower float.
  Type type = getElementTypeOrSelf(input);
  if (isa<FloatType>(type))
    input = b.cast(input, b.getF64Type());
  int64_t axis = dimension.getValue().getZExtValue();
  SmallVector<OpFoldResult> sizes = b.toMixed(b.extents(input));
  SmallVector<OpFoldResult> offsets(sizes.size(), b.getIndexAttr(0));
  SmallVector<OpFoldResult> strides(sizes.size(), b.getIndexAttr(1));
  sizes[axis] = b.getIndexAttr(1);
  Value end = b.materialize(b.extent(input, axis)), one = b.materialize(1);
  auto step = [&](OpBuilder &inner, Location loc, Value i, ValueRange totals) {
    TensorBuilder body(loc, TensorBuilder::Task::Rewrite);
    body.restoreInsertionPoint(inner.saveInsertionPoint());
    auto slice = [&](Value tensor, Value at) {
      offsets[axis] = at;
      return body.make<tensor::ExtractSliceOp>(tensor, offsets, sizes, strides);
    };
    Value before = slice(totals[0], body.make<arith::SubIOp>(i, one));
    Value total = raiseElementwise(body, combiner, {before, slice(input, i)});
    total = body.make<tensor::InsertSliceOp>(total, totals[0], offsets, sizes,
                                             strides);
    scf::YieldOp::create(body, total);
  };
  Value totals = scf::ForOp::create(b, one, end, one, input, step).getResult(0);
  return {b.cast(totals, type), nullptr};
}

namespace {
struct RaiseScan : RewritePattern {
  explicit RaiseScan(MLIRContext *context)
      : RewritePattern(MatchAnyOpTypeTag(), /*benefit=*/1, context) {}

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    if (op->getName().getStringRef() != kScan)
      return failure();
    return replaceWith(rewriter, op,
                       [&](TensorBuilder &b) { return raiseScan(b, op); });
  }
};
} // namespace

void raising::populateTMTensorPatterns(RewritePatternSet &patterns) {
  patterns.add<RaiseScan>(patterns.getContext());
  // Naming the op as the root would make the context remember it as unknown.
  addPattern(patterns, "", [](TensorBuilder &b, Operation *op) {
    return op->getName().getStringRef() == kAttention ? raiseAttention(b, op)
                                                      : Value();
  });
}

void qfuse::registerFrontendDialects(DialectRegistry &registry) {
  registry.insert<arith::ArithDialect, cf::ControlFlowDialect,
                  linalg::LinalgDialect, math::MathDialect, quant::QuantDialect,
                  scf::SCFDialect, tensor::TensorDialect, tosa::TosaDialect>();
  if (!registry.getDialectAllocator(TMTensorStandIn::getDialectNamespace()))
    registry.insert<TMTensorStandIn>();
}
