//===- TMTensor.cpp - Reads and raises torch-mlir's attention op ----------===//

#include "Body.h"
#include "qfuse/Conversion/Raising.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"

#include <cmath>

using namespace mlir;
using namespace mlir::qfuse;
using namespace mlir::qfuse::raising;

static constexpr StringLiteral kAttention = "tm_tensor.attention";

/// `attr-dict ins(operands : types) outs(operand : type) -> type`
static ParseResult parseAttention(OpAsmParser &parser, OperationState &state) {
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
  return parser.parseOptionalArrowTypeList(state.types);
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
    if (name != kAttention)
      return std::nullopt;
    return ParseOpHook(parseAttention);
  }
};
} // namespace

/// The operands are the query, key, value, an optional mask and a destination.
static Value raiseAttention(Raiser &b, Operation *op) {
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
  OpFoldResult depth = b.getExtent(query, rank - 1);
  if (auto given = op->getAttrOfType<FloatAttr>("scale"))
    scale = b.scalar(type, given.getValueAsDouble());
  else if (std::optional<int64_t> known = getConstantIntValue(depth))
    scale = b.scalar(type, 1 / std::sqrt(*known));
  else
    scale = b.reciprocal(
        b.make<SqrtOp>(b.convert(b.scalar(b.asValue(depth)), type)));
  Value scores = b.make<MulOp>(
      b.make<MatMulOp>(query, b.moveAxis(inputs[1], rank - 1, rank - 2)),
      scale);
  if (inputs.size() == 3)
    return b.make<MatMulOp>(b.make<SoftmaxOp>(scores, rank - 1), inputs[2]);

  Value mask = raiseRank(b, b.getLoc(), inputs[3], rank);
  scores = getElementTypeOrSelf(mask).isInteger(1)
               ? b.make<SelectOp>(mask, scores, b.scalar(type, -HUGE_VAL))
               : b.make<AddOp>(scores, mask);
  // As in PyTorch, a fully masked row gives zeros.
  Value masked = b.make<ReduceOp>(
      ReduceKind::Min,
      b.make<CompareOp>(Predicate::Eq, scores, b.scalar(type, -HUGE_VAL)),
      ArrayRef(rank - 1));
  Value weights = b.make<SoftmaxOp>(scores, rank - 1);
  return b.make<MatMulOp>(b.make<SelectOp>(masked, b.scalar(type, 0), weights),
                          inputs[2]);
}

void raising::populateTMTensorPatterns(RewritePatternSet &patterns) {
  // Naming the op as the root would make the context remember it as unknown.
  addPattern(patterns, "", [](Raiser &b, Operation *op) {
    return op->getName().getStringRef() == kAttention ? raiseAttention(b, op)
                                                      : Value();
  });
}

void qfuse::registerFrontendDialects(DialectRegistry &registry) {
  registry.insert<arith::ArithDialect, cf::ControlFlowDialect,
                  linalg::LinalgDialect, math::MathDialect, quant::QuantDialect,
                  tensor::TensorDialect, tosa::TosaDialect>();
  if (!registry.getDialectAllocator(TMTensorStandIn::getDialectNamespace()))
    registry.insert<TMTensorStandIn>();
}
