//===- Blocked.cpp - Guards and builders of the blocked fusions -----------===//

#include "Blocked.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qfuse-c/BlockedKernels.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"
#include "qfuse/Dialect/QFuse/IR/Decompositions.h"

using namespace mlir;
using namespace mlir::qfuse;

static BlockedWeights weightsOf(Value dequantized) {
  return BlockedWeights::of(dequantized.getDefiningOp<BlockedDequantizeOp>());
}

static BlockedProduct partsOf(Value product) {
  return BlockedProduct::of(product.getDefiningOp<BlockedMatMulOp>());
}

//===----------------------------------------------------------------------===//
// Products and lookups
//===----------------------------------------------------------------------===//

Verdict qfuse::hasKernelBlocks(const BlockedWeights &weights) {
  if (weights.hasKernelBlocks())
    return Verdict::accept();
  return Verdict::refuse("a block has {0} weights; quantize with a multiple "
                         "of {1}",
                         weights.block, QFUSE_BLOCK_MULTIPLE);
}

static Verdict refuseBlocksAcrossSum() {
  return Verdict::refuse("the blocks lie along the outputs; quantize along the "
                         "axis that the product sums over");
}

static Verdict picksRows(Value gathered) {
  if (gathered.getDefiningOp<GatherOp>().getAxis() == 0)
    return Verdict::accept();
  return Verdict::refuse("the lookup picks from within the blocks; quantize "
                         "along the table's other axis");
}

static Value multiply(PatternRewriter &rewriter, Value root, Value lhs,
                      Value dequantized) {
  BlockedProduct product{lhs, {weightsOf(dequantized)}};
  if (auto layer = root.getDefiningOp<FusedMatMulOp>()) {
    product.bias = layer.getBias();
    product.activation = layer.getActivationAttr();
  }
  return typedLike(product.create(rewriter, root.getLoc()), root);
}

static bool keepsMatrix(Value reshaped, Value matrix) {
  return getTensorType(reshaped).getShape().take_back(2) ==
         getTensorType(matrix).getShape();
}

/// w · x is the transpose of xᵀ · wᵀ.
static Value multiplyOnTheLeft(PatternRewriter &rewriter, Value root, Value rhs,
                               Value dequantized) {
  auto turn = [&](Value tensor) -> Value {
    return TransposeOp::create(rewriter, root.getLoc(), tensor,
                               swapLastAxes(getRank(tensor)));
  };
  BlockedProduct product{turn(rhs), {weightsOf(dequantized)}};
  return typedLike(turn(product.create(rewriter, root.getLoc())), root);
}

static Value gather(PatternRewriter &rewriter, Value root, Value indices,
                    Value dequantized) {
  return typedLike(
      weightsOf(dequantized).gather(rewriter, root.getLoc(), indices), root);
}

//===----------------------------------------------------------------------===//
// Epilogues
//===----------------------------------------------------------------------===//

/// A residual must not broadcast a lone column to several.
static bool isResidual(Value other, Value product) {
  return other != product && haveSameRank(other, product) &&
         (partsOf(product).countRows() != 1 ||
          getTensorType(other).getShape().back() == 1);
}

static Value grow(PatternRewriter &rewriter, Value product, Value root,
                  const BlockedProduct &parts) {
  Location loc = rewriter.getFusedLoc({product.getLoc(), root.getLoc()});
  return typedLike(parts.create(rewriter, loc), root);
}

static Value withBias(PatternRewriter &rewriter, Value product, Value root,
                      Value bias) {
  BlockedProduct parts = partsOf(product);
  parts.bias = createVector(rewriter, bias);
  return grow(rewriter, product, root, parts);
}

static Value withResidual(PatternRewriter &rewriter, Value product, Value root,
                          Value residual) {
  BlockedProduct parts = partsOf(product);
  parts.residual = residual;
  return grow(rewriter, product, root, parts);
}

static Value withActivation(PatternRewriter &rewriter, Value product,
                            Value root) {
  BlockedProduct parts = partsOf(product);
  parts.activation = getActivation(root.getDefiningOp());
  return grow(rewriter, product, root, parts);
}

//===----------------------------------------------------------------------===//
// Gates
//===----------------------------------------------------------------------===//

BlockedProduct qfuse::joinProducts(PatternRewriter &rewriter, Location loc,
                                   ArrayRef<BlockedProduct> products) {
  BlockedProduct joined = products.front();
  for (const BlockedProduct &product : products.drop_front())
    joined.weights.append(product.weights);
  if (llvm::none_of(products, std::mem_fn(&BlockedProduct::bias)))
    return joined;
  auto biases = llvm::map_to_vector(products, [&](const BlockedProduct &part) {
    auto type = getTensorType(part.lhs).clone(part.countRows());
    return part.bias ? part.bias
                     : createConstant(rewriter, loc,
                                      makeConstant(type, ArrayRef(0.0)));
  });
  joined.bias = tensor::ConcatOp::create(rewriter, loc, /*dim=*/0, biases);
  return joined;
}

static bool isGateOf(Value gate, Value product) {
  BlockedProduct first = partsOf(gate), second = partsOf(product);
  auto isPlain = [](const BlockedProduct &parts) {
    return parts.weights.size() == 1 && !parts.residual;
  };
  return first.activation && first.lhs == second.lhs && isPlain(first) &&
         isPlain(second);
}

static Verdict canShareKernel(Value gate, Value product) {
  BlockedProduct first = partsOf(gate), second = partsOf(product);
  if (first.countRows() == second.countRows() && haveOneFormat(first, second))
    return Verdict::accept();
  return Verdict::refuse("{0} and {1} differ in size or in how they are "
                         "quantized",
                         describe(gate.getDefiningOp()),
                         describe(product.getDefiningOp()));
}

static Value gated(PatternRewriter &rewriter, Value root, Value gate,
                   Value product) {
  Location loc =
      rewriter.getFusedLoc({gate.getLoc(), product.getLoc(), root.getLoc()});
  BlockedProduct parts =
      joinProducts(rewriter, loc, {partsOf(gate), partsOf(product)});
  parts.gated = true;
  countApplication("blocked_gate");
  return typedLike(parts.create(rewriter, loc), root);
}

namespace {
namespace product {
#include "Transforms/Fuse/Blocked/BlockedMatMul.inc"
} // namespace product
namespace lookup {
#include "Transforms/Fuse/Blocked/BlockedGather.inc"
} // namespace lookup
namespace epilogue {
#include "Transforms/Fuse/Blocked/BlockedEpilogue.inc"
} // namespace epilogue
namespace gate {
#include "Transforms/Fuse/Blocked/BlockedGate.inc"
} // namespace gate
} // namespace

namespace mlir::qfuse {
void addBlocked(std::vector<Fusion> &fusions) {
  Phase early = Phase::QuantizedProducts, late = Phase::Epilogues;
  fusions.push_back({"blocked_matmul", early, product::populateWithGenerated});
  fusions.push_back({"blocked_gather", early, lookup::populateWithGenerated});
  fusions.push_back({"blocked_matmul", late, epilogue::populateWithGenerated});
  fusions.push_back({"blocked_gate", late, gate::populateWithGenerated,
                     /*isCountedByUse=*/true});
}
} // namespace mlir::qfuse
