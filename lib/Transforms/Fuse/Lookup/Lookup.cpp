//===- Lookup.cpp - Guards and builders of quantized_lookup ---------------===//

#include "Transforms/Guards/Quantization.h"

#include "Dialect/QFuse/Folding/Folding.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"
#include "qfuse/Dialect/QFuse/IR/Lookup/LookupOps.h"

using namespace mlir;
using namespace mlir::qfuse;

/// The tensor that `integers` are a known function of, or else themselves.
static Value getSource(Value integers) {
  auto lookup = integers.getDefiningOp<QuantizedLookupOp>();
  return lookup && getConstant(lookup.getTable()) ? lookup.getInput()
                                                  : integers;
}

/// A tensor and itself are left to `quantized_add` and `quantized_mul`.
static bool haveOneSource(Value lhs, Value rhs) {
  return lhs != rhs && getSource(lhs) == getSource(rhs);
}

/// Such a clamp decomposes into a maximum and a minimum, which do not fold.
static bool isFoldable(ActivationAttr function) {
  return function.getKind() != ActivationKind::Clamp ||
         function.getAlpha() <= function.getBeta();
}

static Verdict hasOneGrid(Value step) {
  Parameters parameters(step);
  if (isUniform(parameters.scale) && isUniform(parameters.zero))
    return Verdict::accept();
  return Verdict::refuse("the scale or zero point of {0} is not one constant, "
                         "so no single table holds the results",
                         describe(step.getDefiningOp()));
}

static RankedTensorType getTableType(Value tensor) {
  return RankedTensorType::get(kLookupEntries, getElementTypeOrSelf(tensor));
}

/// Builds `value` as it is where `source` holds each of its values once.
static Value replay(OpBuilder &builder, Value value, Value source) {
  Location loc = value.getLoc();
  if (value == source) {
    auto fill = [](MutableArrayRef<char> bytes) {
      for (auto [index, byte] : llvm::enumerate(bytes))
        byte = static_cast<char>(index);
    };
    return createConstant(builder, loc,
                          makeConstant(getTableType(value), fill));
  }
  if (auto lookup = value.getDefiningOp<QuantizedLookupOp>())
    return createConstant(builder, loc, getConstant(lookup.getTable()));

  Operation *op = value.getDefiningOp();
  SmallVector<Value> operands;
  for (Value operand : op->getOperands()) {
    bool isParameter = !operands.empty() && isa<QuantizeOp, DequantizeOp>(op);
    operands.push_back(isParameter ? createScalar(builder, loc,
                                                  getElementTypeOrSelf(operand),
                                                  *getUniformValue(operand))
                                   : replay(builder, operand, source));
  }
  Operation *copy = builder.clone(*op);
  copy->setOperands(operands);
  copy->getResult(0).setType(getTableType(value));
  auto activation = dyn_cast<ActivationOp>(copy);
  if (!activation)
    return copy->getResult(0);
  Value result = activation.decompose(builder);
  activation.erase();
  return result;
}

/// The table of `root`, over the source of `integers`.
static Value tabulate(PatternRewriter &rewriter, Value root, Value integers) {
  Block scratch;
  OpBuilder builder(root.getContext());
  builder.setInsertionPointToEnd(&scratch);
  replay(builder, root, getSource(integers));
  ElementsAttr table;
  for (Operation &op : scratch) {
    if (op.getNumOperands() == 0)
      continue;
    table = evaluateElementwise(&op);
    builder.setInsertionPoint(&op);
    op.getResult(0).replaceAllUsesWith(
        createConstant(builder, op.getLoc(), table));
  }
  return createConstant(rewriter, root.getLoc(), table);
}

static Value compose(PatternRewriter &rewriter, Value first, Value second) {
  ConstantData inner(getConstant(first)), outer(getConstant(second));
  auto entry = [&](int64_t index) {
    return outer.getDouble(static_cast<uint8_t>(inner.getInteger(index)));
  };
  return createConstant(rewriter, second.getLoc(),
                        makeConstantOfNumbers(getTableType(second), entry));
}

namespace {
#include "Transforms/Fuse/Lookup/Lookup.inc"
} // namespace

namespace mlir::qfuse {
void addLookup(std::vector<Fusion> &fusions) {
  // Attention has taken its roundings by then, and quantized_mul comes later.
  fusions.push_back(
      {"quantized_lookup", Phase::Epilogues, populateWithGenerated});
}
} // namespace mlir::qfuse
