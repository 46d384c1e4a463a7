//===- UserKernels.cpp - Patterns that call a user's own kernel -----------===//
//
// The decomposition of a user's op is a copy of the ops that it replaces, so it
// has the model's own ranks and constants, and cannot disagree with the model.
//
//===----------------------------------------------------------------------===//

#include "UserKernels.h"

#include "mlir/Analysis/TopologicalSortUtils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/RegionUtils.h"
#include "qfuse/Dialect/QFuse/IR/Custom/CustomOps.h"
#include "qfuse/Dialect/QFuse/Transforms/Guards.h"
#include "qfuse/Dialect/QFuse/Transforms/Natives.h"

using namespace mlir;
using namespace mlir::qfuse;

static constexpr size_t kMostFusedOps = 512;

/// True if `type` states all that `declared` does.
static Verdict hasType(Value value, TypeAttr declared, StringRef what) {
  auto wanted = dyn_cast<TensorType>(declared.getValue());
  RankedTensorType type = getTensorType(value);
  if (wanted && wanted.getElementType() == type.getElementType() &&
      (!wanted.hasRank() || tensor::preservesStaticInformation(wanted, type)))
    return Verdict::accept();
  return Verdict::refuse("{0} is {1}, not {2}", what, type,
                         declared.getValue());
}

/// The position of an input, and its axis, that has `extent`.
static std::optional<std::pair<int64_t, int64_t>>
findAxis(ValueRange inputs, const Extent &extent) {
  for (auto [position, input] : llvm::enumerate(inputs))
    for (int64_t axis : llvm::seq(getRank(input)))
      if (ScopedExtents()->get(Axis{input, axis}) == extent)
        return std::pair(position, axis);
  return std::nullopt;
}

/// The entry of `qfuse.custom`'s `extents` for one axis of `result`, or null.
static Attribute describeExtent(Builder &builder, Value result, int64_t axis,
                                ValueRange inputs) {
  ScopedExtents extents;
  Extent wanted = extents->get(Axis{result, axis});
  if (wanted.getConstant() >= 0)
    return builder.getI64IntegerAttr(*wanted.getConstant());
  if (auto found = findAxis(inputs, wanted))
    return builder.getI64ArrayAttr({found->first, found->second});
  Extent joint = 1;
  SmallVector<int64_t> pairs;
  for (auto [position, input] : llvm::enumerate(inputs)) {
    if (!haveSameRank(input, result))
      continue;
    joint = extents->broadcast(joint, extents->get(Axis{input, axis}));
    pairs.append({static_cast<int64_t>(position), axis});
  }
  return joint == wanted ? builder.getI64ArrayAttr(pairs) : nullptr;
}

/// Copies the ops between `inputs` and `root` into `body`. Gives the value that
/// keeps it from doing so, if there is one.
static Value outline(Operation *root, ValueRange inputs, Block &body) {
  OpBuilder builder(root->getContext());
  builder.setInsertionPointToEnd(&body);
  IRMapping mapping;
  for (Value input : inputs)
    mapping.map(input, body.addArgument(input.getType(), input.getLoc()));

  SetVector<Operation *> ops;
  ops.insert(root);
  for (size_t i = 0; i < ops.size(); ++i) {
    SetVector<Value> needed(llvm::from_range, ops[i]->getOperands());
    getUsedValuesDefinedAbove(ops[i]->getRegions(), needed);
    for (Value value : needed) {
      if (mapping.contains(value))
        continue;
      // An extent may have been read from any tensor that has it.
      if (auto found = value.getType().isIndex()
                           ? findAxis(inputs, ScopedExtents()->get(value))
                           : std::nullopt) {
        mapping.map(value, builder.createOrFold<tensor::DimOp>(
                               value.getLoc(), body.getArgument(found->first),
                               found->second));
        continue;
      }
      Operation *source = value.getDefiningOp();
      if (!source || ops.size() > kMostFusedOps)
        return value;
      ops.insert(source);
    }
  }
  for (Operation *op : topologicalSort(ops))
    builder.clone(*op, mapping);
  CustomReturnOp::create(builder, root->getLoc(),
                         mapping.lookup(root->getResult(0)));
  return nullptr;
}

/// The guards of `guardKernelCalls` have checked the types.
static Value createKernel(PatternRewriter &rewriter, Operation *root,
                          StringRef /*library*/, StringRef name, TypeAttr,
                          ValueRange inputs) {
  auto refuse = [&](const Twine &problem) {
    failUserRewrite(rewriter,
                    "calls the kernel '" + name + "', but " + problem);
    return Value();
  };
  if (root->getNumResults() != 1)
    return refuse("its root has more than one result");
  Value result = root->getResult(0);
  SmallVector<Attribute> extents;
  for (int64_t axis : llvm::seq(getRank(result)))
    if (!extents.emplace_back(describeExtent(rewriter, result, axis, inputs)))
      return refuse("no operand has the extent of the result's axis " +
                    Twine(axis));

  auto body = std::make_unique<Block>();
  if (Value missing = outline(root, inputs, *body))
    return refuse(llvm::formatv("the result also depends on a {0} that is "
                                "not among the operands",
                                missing.getType()));
  OperationState state(root->getLoc(), CustomOp::getOperationName());
  CustomOp::build(rewriter, state, result.getType(), name, inputs,
                  rewriter.getArrayAttr(extents));
  state.regions[0]->push_back(body.release());
  return rewriter.create(state)->getResult(0);
}

void qfuse::addKernelNatives(Natives &natives) {
  natives.constraint("HasType", hasType);
  natives.builder("Kernel", createKernel);
}

template <typename AttrType>
static AttrType getLiteral(Value argument) {
  auto literal = argument.getDefiningOp<pdl::AttributeOp>();
  return literal ? dyn_cast_if_present<AttrType>(literal.getValueAttr())
                 : nullptr;
}

/// f16 is widened for qfuse's own kernels, and f64 never reaches one.
static bool isKernelType(Type type) {
  auto tensor = dyn_cast<TensorType>(type);
  Type element = tensor ? tensor.getElementType() : nullptr;
  return element &&
         (element.isF32() || element.isBF16() || element.isInteger());
}

static LogicalResult guardCall(pdl::ApplyNativeRewriteOp call,
                               pdl::RewriteOp rewrite) {
  ValueRange arguments = call.getArgs();
  auto name = getLiteral<StringAttr>(arguments[2]);
  auto declared = getLiteral<TypeAttr>(arguments[3]);
  auto type = declared ? dyn_cast<FunctionType>(declared.getValue()) : nullptr;
  auto list = arguments[4].getDefiningOp<pdl::RangeOp>();
  if (!getLiteral<StringAttr>(arguments[1]))
    return emitError(call.getLoc(), "a kernel's library is a string");
  if (!name || !CustomOp::isKernelName(name))
    return emitError(call.getLoc(),
                     "a kernel's name is a string of letters, digits and '_'");
  if (!type || type.getNumResults() != 1 ||
      !llvm::all_of(type.getInputs(), isKernelType) ||
      !isKernelType(type.getResult(0)))
    return emitError(call.getLoc())
           << "the kernel " << name
           << " needs a function type with one result, on tensors of f32, bf16 "
              "or integers";
  if (!list || list.getArguments().size() != type.getNumInputs() ||
      !llvm::all_of(list.getArguments().getTypes(),
                    llvm::IsaPred<pdl::ValueType>))
    return emitError(call.getLoc())
           << "the kernel " << name << " needs a list of "
           << type.getNumInputs() << " values as its operands";

  ImplicitLocOpBuilder b(call.getLoc(), rewrite);
  auto isMatched = [&](Value value) {
    return value.getParentRegion() != &rewrite.getBodyRegion();
  };
  auto require = [&](Value value, Type wanted, const Twine &what) {
    // PDLL takes an op's result where the rewrite uses it.
    Operation *source = value.getDefiningOp();
    if (!isMatched(value) && isa<pdl::ResultOp, pdl::ResultsOp>(source) &&
        isMatched(source->getOperand(0)))
      value = b.clone(*source)->getResult(0);
    if (!isMatched(value))
      return false;
    SmallVector<Value> operands = {
        value, pdl::AttributeOp::create(b, TypeAttr::get(wanted)),
        pdl::AttributeOp::create(
            b, b.getStringAttr(what + " of '" + name.getValue() + "'"))};
    pdl::ApplyNativeConstraintOp::create(b, TypeRange(), "HasType", operands);
    return true;
  };
  bool guarded = isMatched(arguments[0]) &&
                 require(pdl::ResultOp::create(b, b.getType<pdl::ValueType>(),
                                               arguments[0], 0),
                         type.getResult(0), "the result");
  for (auto [index, operand] : llvm::enumerate(list.getArguments()))
    guarded &=
        require(operand, type.getInput(index), "operand " + Twine(index));
  if (!guarded)
    return emitError(call.getLoc())
           << "the root and the operands of the kernel " << name
           << " must be what the pattern matched, not what it builds";
  return success();
}

LogicalResult qfuse::guardKernelCalls(pdl::PatternOp pattern) {
  pdl::RewriteOp rewrite = pattern.getRewriter();
  for (auto call : rewrite.getBodyRegion().getOps<pdl::ApplyNativeRewriteOp>())
    if (call.getName() == "Kernel" && failed(guardCall(call, rewrite)))
      return failure();
  return success();
}

std::map<std::string, std::string> qfuse::listKernels(ModuleOp patterns) {
  std::map<std::string, std::string> libraries;
  patterns.walk([&](pdl::ApplyNativeRewriteOp call) {
    if (call.getName() != "Kernel" || call.getArgs().size() < 3)
      return;
    auto library = getLiteral<StringAttr>(call.getArgs()[1]);
    auto name = getLiteral<StringAttr>(call.getArgs()[2]);
    if (library && name)
      libraries.try_emplace(name.str(), library.str());
  });
  return libraries;
}
