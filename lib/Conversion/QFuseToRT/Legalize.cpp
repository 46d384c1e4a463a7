//===- Legalize.cpp - Brings ops to forms that have kernels ---------------===//

#include "Legalize.h"

#include "Appends.h"
#include "Dialect/QFuseRT/Utils/Buffers.h"
#include "Support/ExcessPrecision.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"

using namespace mlir;
using namespace mlir::qfuse;

static bool isHalf(Value tensor) {
  return getElementTypeOrSelf(tensor).isF16();
}

static RankedTensorType getWideType(Value tensor) {
  return getTensorType(tensor).clone(Float32Type::get(tensor.getContext()));
}

namespace {

class Widener {
public:
  void widen(OpBuilder &builder, Operation *op) {
    Operation *wide = op->clone();
    for (OpOperand &operand : wide->getOpOperands()) {
      if (!isHalf(operand.get()))
        continue;
      Value weights = widenWeights(operand.get());
      operand.set(weights ? weights
                          : createCast(builder, op->getLoc(), operand.get(),
                                       builder.getF32Type()));
    }
    builder.insert(wide);
    for (auto [narrow, result] :
         llvm::zip(op->getResults(), wide->getResults())) {
      if (isHalf(result))
        result.setType(getWideType(result));
      narrow.replaceAllUsesWith(createCast(builder, op->getLoc(), result,
                                           getElementTypeOrSelf(narrow)));
    }
  }

private:
  /// Converts a constant, or a view of one, now: so it is packed only once.
  Value widenWeights(Value tensor) {
    if (Value known = widened.lookup(tensor))
      return known;
    Operation *op = tensor.getDefiningOp();
    Value wide;
    if (ElementsAttr constant = getConstant(tensor)) {
      OpBuilder builder(op);
      auto fill = [&](MutableArrayRef<char> bytes) {
        ConstantData(constant).copyTo(reinterpret_cast<float *>(bytes.data()));
      };
      wide = createConstant(builder, op->getLoc(),
                            makeConstant(getWideType(tensor), fill));
    } else if (isa_and_nonnull<TransposeOp, ReshapeOp, BroadcastOp>(op)) {
      if (Value input = widenWeights(op->getOperand(0))) {
        wide = OpBuilder(op).clone(*op)->getResult(0);
        wide.getDefiningOp()->setOperand(0, input);
        wide.setType(getWideType(tensor));
      }
    }
    return widened[tensor] = wide;
  }

  DenseMap<Value, Value> widened;
};

} // namespace

static bool isCast(Operation *op, Type from, Type to) {
  auto cast = dyn_cast_or_null<CastOp>(op);
  return cast && getElementTypeOrSelf(cast.getInput()) == from &&
         getElementTypeOrSelf(cast.getResult()) == to;
}

/// Joins the casts around a product to it. Its types then differ, which only
/// its call can stand.
static void keepExcessPrecision(Operation *op,
                                SmallVectorImpl<Operation *> &casts) {
  Type wide = Float32Type::get(op->getContext());
  Type narrow = BFloat16Type::get(op->getContext());
  for (OpOperand &added : op->getOpOperands().drop_front(2)) {
    if (Operation *cast = added.get().getDefiningOp();
        isCast(cast, wide, narrow)) {
      added.set(cast->getOperand(0));
      casts.push_back(cast);
    }
  }
  Value result = op->getResult(0);
  auto readers = llvm::filter_to_vector(result.getUsers(), [](Operation *user) {
    return !isa<tensor::DimOp>(user);
  });
  if (!llvm::all_of(
          readers, [&](Operation *user) { return isCast(user, narrow, wide); }))
    return;
  result.setType(getWideType(result));
  for (Operation *cast : readers) {
    cast->getResult(0).replaceAllUsesWith(result);
    casts.push_back(cast);
  }
}

static void keepExcessPrecision(ModuleOp module, const KernelTable &table) {
  SmallVector<Operation *> casts;
  module.walk([&](Operation *op) {
    if (isa<MatMulOp, FusedMatMulOp, ConvOp, FusedConvOp>(op) &&
        op->hasAttr(kExcessPrecisionAttr) && table.lookUp(op))
      keepExcessPrecision(op, casts);
  });
  for (Operation *cast : SetVector<Operation *>(llvm::from_range, casts))
    if (cast->use_empty())
      cast->erase();
}

void qfuse::legalizeForKernels(ModuleOp module, const KernelTable &table) {
  Widener widener;
  for (bool changed = true; std::exchange(changed, false);) {
    module.walk([&](Operation *op) {
      if (op->hasAttr(kGenericAttr) || table.lookUp(op) || Append::of(op))
        return;
      OpBuilder builder(op);
      if (!op->hasTrait<Pointwise>() && table.lookUp(op, /*allowHalf=*/true)) {
        widener.widen(builder, op);
      } else if (auto fused = dyn_cast<FusedOpInterface>(op)) {
        Value result = op->getResult(0);
        result.replaceAllUsesWith(createTypeCast(
            builder, op->getLoc(), fused.decompose(builder), result.getType()));
        changed = true;
      } else {
        return;
      }
      op->erase();
    });
  }
  keepExcessPrecision(module, table);
}

void qfuse::makeUnsignedGlobals(ModuleOp module) {
  SymbolTable symbols(module);
  module.walk([&](ConstantOp constant) {
    Value tensor;
    for (OpOperand &use : llvm::make_early_inc_range(constant->getUses())) {
      // Loops take a splat as a scalar.
      if (isa<SplatElementsAttr>(constant.getValue()) &&
          isa_and_nonnull<QFuseDialect>(use.getOwner()->getDialect()))
        continue;
      if (!tensor) {
        OpBuilder builder(constant);
        tensor = readGlobal(
            builder, constant.getLoc(),
            addConstantGlobal(symbols, constant.getLoc(), constant.getValue()));
      }
      use.set(tensor);
    }
    if (constant->use_empty())
      constant.erase();
  });
}
