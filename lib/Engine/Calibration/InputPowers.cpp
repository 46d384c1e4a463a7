//===- InputPowers.cpp - How large each input of a product is -------------===//

#include "InputPowers.h"
#include "Observer.h"

#include "Dialect/QFuseRT/Utils/RuntimeBuilder.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/Decoder/DecoderOps.h"

#include <cmath>
#include <random>

using namespace mlir;
using namespace mlir::qfuse;

static constexpr int64_t kTokens = 128;

llvm::Expected<std::vector<std::vector<double>>>
qfuse::measureInputPowers(ModuleOp module, ArrayRef<Layer> layers,
                          ArrayRef<CalibrationBatch> batches,
                          const QuantizeOptions &options) {
  IRMapping mapping;
  OwningOpRef<ModuleOp> copy = cast<ModuleOp>(module->clone(mapping));
  Observer observer(*copy);
  std::vector<std::vector<double>> powers(layers.size());
  for (auto [layer, sums] : llvm::zip_equal(layers, powers)) {
    if (!layer.isQuantized() || layer.isTable())
      continue;
    OpBuilder builder(mapping.lookup(layer.op));
    Value input = createCast(builder, layer.op->getLoc(),
                             mapping.lookup(layer.op)->getOperand(0),
                             builder.getF32Type());
    size_t depth = getTensorType(layer.getWeights()).getDimSize(0);
    auto add = [&means = sums, depth,
                rows = 0.0](ArrayRef<ArrayRef<float>> values) mutable {
      for (ArrayRef<float> rest = values[0]; rest.size() >= depth;
           rest = rest.drop_front(depth)) {
        ArrayRef<float> row = rest.take_front(depth);
        if (!llvm::all_of(row, [](float x) { return std::isfinite(x); }))
          continue;
        means.resize(depth);
        double share = 1 / ++rows;
        for (size_t column = 0; column < depth; ++column) {
          double value = row[column];
          means[column] += (value * value - means[column]) * share;
        }
      }
      return llvm::Error::success();
    };
    observer.watch(builder, input, add);
  }
  if (llvm::Error error = observer.run(batches, "calibrating", options))
    return error;
  return powers;
}

/// The argument whose elements `indices` are, if any.
static BlockArgument findSource(Value indices) {
  while (Operation *op = indices.getDefiningOp()) {
    if (!isa<CastOp, ReshapeOp, TransposeOp, CastOpInterface>(op))
      return {};
    indices = op->getOperand(0);
  }
  return cast<BlockArgument>(indices);
}

/// The last extent of a cache, which some exports leave dynamic, as what is
/// appended to it has it.
static int64_t findWidth(Value cache) {
  for (Operation *user : cache.getUsers()) {
    SmallVector<Type> types(user->getOperandTypes());
    llvm::append_range(types, user->getResultTypes());
    for (Type type : types)
      if (auto tensor = dyn_cast<RankedTensorType>(type);
          tensor && tensor.getRank() == getRank(cache) &&
          !tensor.isDynamicDim(tensor.getRank() - 1))
        return tensor.getShape().back();
  }
  return 0;
}

/// True for a cache that does not grow, and so needs room for the tokens.
static bool keepsLength(Value cache) {
  return llvm::any_of(cache.getUsers(), [](Operation *user) {
    if (isa<CastOpInterface>(user))
      return keepsLength(user->getResult(0));
    auto append = dyn_cast<AppendOp>(user);
    return append && !append.getLength();
  });
}

/// One sequence. Integers lie along it, and floats along what came before it.
static SmallVector<int64_t> chooseShape(Value input) {
  RankedTensorType type = getTensorType(input);
  SmallVector<int64_t> shape(type.getShape());
  for (auto [axis, extent] : llvm::enumerate(shape)) {
    if (ShapedType::isStatic(extent))
      continue;
    if (axis == 0 && shape.size() > 1)
      extent = 1;
    else if (!type.getElementType().isFloat())
      extent = kTokens;
    else if (axis + 1 == shape.size())
      extent = findWidth(input);
    else
      extent = keepsLength(input) ? kTokens : 0;
  }
  return shape;
}

llvm::Expected<std::optional<CalibrationBatch>>
qfuse::makeTokenBatch(ArrayRef<Layer> layers, StringRef entry) {
  FunctionOpInterface function;
  DenseMap<Value, int64_t> vocabularies;
  for (const Layer &layer : layers) {
    BlockArgument tokens =
        layer.isTable() ? findSource(layer.op->getOperand(1)) : nullptr;
    auto owner =
        tokens ? dyn_cast<FunctionOpInterface>(tokens.getOwner()->getParentOp())
               : nullptr;
    if (!owner || !owner.isPublic() ||
        (!entry.empty() && owner.getName() != entry))
      continue;
    function = owner;
    int64_t rows = getTensorType(layer.getWeights()).getDimSize(0);
    int64_t &fewest = vocabularies.try_emplace(tokens, rows).first->second;
    fewest = std::min(fewest, rows);
  }
  if (!function)
    return std::nullopt;

  CalibrationBatch batch{"the batch of random tokens", {}};
  std::mt19937 random;
  for (Value input : function.getArguments()) {
    auto type = dyn_cast<RankedTensorType>(input.getType());
    if (!type || !getRuntimeType(type.getElementType()))
      return std::nullopt;
    llvm::Expected<Tensor> tensor = Tensor::allocate(
        static_cast<qfuse_dtype>(getRuntimeType(type.getElementType())),
        chooseShape(input));
    if (!tensor)
      return tensor.takeError();
    // A single integer is a flag or an offset, and stays 0.
    int64_t vocabulary = vocabularies.lookup(input), count = tensor->size();
    for (int64_t index = 0; !tensor->isFloat() && index < count; ++index)
      tensor->setInteger(index, vocabulary ? static_cast<int64_t>(random()) %
                                                 vocabulary
                                           : count > 1);
    batch.inputs.emplace_back("", *tensor);
  }
  return batch;
}
