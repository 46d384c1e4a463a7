//===- RTToFunc.cpp - Bufferized qfuse_rt ops to calls --------------------===//

#include "Dialect/QFuseRT/IR/Kernels.h"
#include "Dialect/QFuseRT/Utils/Buffers.h"
#include "Dialect/QFuseRT/Utils/RuntimeBuilder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "qfuse-c/Runtime.h"
#include "qfuse/Dialect/QFuseRT/IR/QFuseRTOps.h"
#include "qfuse/Lowering/Passes.h"

namespace mlir::qfuse {
#define GEN_PASS_DEF_RTTOFUNCPASS
#include "qfuse/Lowering/Passes.h.inc"
} // namespace mlir::qfuse

using namespace mlir;
using namespace mlir::qfuse;

namespace {

class CallBuilder {
public:
  CallBuilder(ModuleOp module, bool assertStatus, bool eraseShapes)
      : b(module), assertStatus(assertStatus), eraseShapes(eraseShapes) {}

  LogicalResult convert(rt::InvokeOp op);

private:
  bool isConstant(Value memref);
  func::FuncOp buildAdapter(rt::InvokeOp op, TypeRange types,
                            ArrayRef<bool> constant);

  RuntimeBuilder b;
  bool assertStatus;
  bool eraseShapes;
  DenseMap<Attribute, func::FuncOp> adapters;
  llvm::StringMap<int64_t> adapterCounts;
};

} // namespace

/// Exact types read best, but each set of them needs its own adapter. Beyond
/// this many sets, operands are cast to types that tell only their rank.
static constexpr size_t kMaxExactSignatures = 16;

static MemRefType getErasedType(Value memref) {
  auto type = cast<MemRefType>(memref.getType());
  SmallVector<int64_t> unknown(type.getRank(), ShapedType::kDynamic);
  MemRefType::Builder erased = MemRefType::Builder(type).setShape(unknown);
  if (!type.getLayout().isIdentity())
    erased.setLayout(StridedLayoutAttr::get(type.getContext(),
                                            ShapedType::kDynamic, unknown));
  return erased;
}

bool CallBuilder::isConstant(Value memref) {
  auto get = getViewedBuffer(memref).getDefiningOp<memref::GetGlobalOp>();
  auto global =
      get ? b.getSymbols().lookup<memref::GlobalOp>(get.getName()) : nullptr;
  return global && global.getConstant() && hasFixedLayout(memref);
}

/// Labels the adapter's arguments for its reader, as the kernel declares them.
static void nameArguments(func::FuncOp adapter, rt::InvokeOp op) {
  SmallVector<StringRef> names = {"spec", "location"};
  if (auto kernel = rt::lookUpKernel(op.getPlan().getType().getKernel())) {
    for (auto [input, count] : llvm::zip_equal(kernel->inputs, op.getArity()))
      names.append(count, input.name);
    names.append(kernel->outputs);
  }
  for (auto [index, name] : llvm::enumerate(names))
    adapter.setArgAttr(index, QFuseDialect::kNameAttr,
                       StringAttr::get(op.getContext(), name));
}

func::FuncOp CallBuilder::buildAdapter(rt::InvokeOp op, TypeRange types,
                                       ArrayRef<bool> constant) {
  OpBuilder::InsertionGuard guard(b);
  std::string kernel = ("qfuse_" + op.getPlan().getType().getKernel()).str();
  func::FuncOp adapter =
      b.addFunction(kernel + "." + Twine(adapterCounts[kernel]++), types);
  adapter->setAttr(kKernelAttr, b.getUnitAttr());
  nameArguments(adapter, op);

  Value context = b.getRuntimeContext();
  Value plan =
      b.call("qfuse_plan_get_at", b.getPointerType(),
             {context, adapter.getArgument(0), adapter.getArgument(1)});
  SmallVector<Value> arguments = {context, plan};
  SmallVector<Value> records =
      b.describe(adapter.getArguments().drop_front(2), constant);
  SmallVector<int64_t> arity(op.getArity());
  arity.append(op.getOutputs().size(), 1);
  int64_t next = 0;
  for (int64_t count : arity) {
    arguments.push_back(count ? records[next] : b.getNull());
    next += count;
  }
  Value status = b.call(kernel, b.getI32Type(), arguments);
  if (assertStatus)
    cf::AssertOp::create(b,
                         arith::CmpIOp::create(b, arith::CmpIPredicate::eq,
                                               status,
                                               b.getInteger(QFUSE_OK, 32)),
                         kernel + " failed; see qfuse_context_message");
  func::ReturnOp::create(b);
  return adapter;
}

LogicalResult CallBuilder::convert(rt::InvokeOp op) {
  auto plan = op.getPlan().getDefiningOp<rt::PlanOp>();
  if (!op.hasPureBufferSemantics())
    return op.emitOpError("must be bufferized first");
  if (!plan)
    return op.emitOpError("must take its plan straight from a qfuse_rt.plan");

  b.moveBefore(op);
  std::string spec =
      (plan.getType().getKernel() + " " + plan.getOptions()).str();
  SmallVector<Value> arguments = {
      b.getString(StringRef(spec).rtrim(' '), "spec"),
      b.getString(plan.getSite().value_or(""), "location")};
  SmallVector<bool> constant;
  for (Value buffer : llvm::concat<Value>(op.getInputs(), op.getOutputs())) {
    if (!getRuntimeType(getElementTypeOrSelf(buffer)))
      return op.emitOpError("has an operand of type ")
             << buffer.getType() << ", which the runtime lacks";
    arguments.push_back(eraseShapes ? b.createOrFold<memref::CastOp>(
                                          getErasedType(buffer), buffer)
                                    : buffer);
    constant.push_back(isConstant(buffer));
  }
  TypeRange types(ValueRange{arguments});
  func::FuncOp &adapter = adapters[b.getArrayAttr(
      {TypeAttr::get(b.getFunctionType(types, plan.getType())),
       op.getArityAttr(), b.getDenseBoolArrayAttr(constant)})];
  if (!adapter)
    adapter = buildAdapter(op, types, constant);
  func::CallOp::create(b, adapter, arguments);
  op.erase();
  return success();
}

static LogicalResult convertRTToFunc(ModuleOp module, bool assertStatus) {
  SmallVector<rt::InvokeOp> ops;
  DenseSet<Type> signatures;
  module.walk([&](rt::InvokeOp op) {
    ops.push_back(op);
    signatures.insert(TupleType::get(op.getContext(), op->getOperandTypes()));
  });
  CallBuilder calls(module, assertStatus,
                    signatures.size() > kMaxExactSignatures);
  for (rt::InvokeOp op : ops)
    if (failed(calls.convert(op)))
      return failure();
  module.walk([](rt::PlanOp plan) {
    if (plan->use_empty())
      plan.erase();
  });
  return success();
}

namespace {
struct RTToFuncPass : qfuse::impl::RTToFuncPassBase<RTToFuncPass> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    RuntimeBuilder::getDependentDialects(registry);
  }

  void runOnOperation() override {
    if (failed(convertRTToFunc(getOperation(), assertStatus)))
      signalPassFailure();
  }
};
} // namespace
