//===- PropagateStatus.cpp - From assertions to a status ------------------===//

#include "Dialect/QFuseRT/Utils/RuntimeBuilder.h"
#include "Support/Sites.h"
#include "mlir/Analysis/CallGraph.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/Matchers.h"
#include "qfuse-c/Runtime.h"
#include "qfuse/Lowering/Passes.h"
#include "llvm/ADT/SCCIterator.h"

namespace mlir::qfuse {
#define GEN_PASS_DEF_PROPAGATESTATUSPASS
#include "qfuse/Lowering/Passes.h.inc"
} // namespace mlir::qfuse

using namespace mlir;
using namespace mlir::qfuse;

namespace {

/// Rewrites one function. Nothing is freed on the way out: the host's reset of
/// the context takes back every temporary.
class FunctionRewriter {
public:
  FunctionRewriter(RuntimeBuilder &b, func::FuncOp function)
      : b(b), function(function), isLoopBody(function->hasAttr(kLoopBodyAttr)) {
  }

  LogicalResult run();

private:
  void changeSignature();
  Block *addBlock();
  Block *getExit();
  void branchAt(Operation *op, Value succeeded, Block *failure);
  void rewriteCall(func::CallOp call);
  void rewriteAssert(cf::AssertOp check);

  RuntimeBuilder &b;
  func::FuncOp function;
  /// A loop body has a fixed signature, and leaves its status in the context.
  bool isLoopBody;
  Value context;
  Block *exit = nullptr;
};

} // namespace

void FunctionRewriter::changeSignature() {
  b.setLoc(function.getLoc());
  b.setInsertionPointToStart(&function.front());
  if (isLoopBody) {
    context = b.load(b.getPointerType(), function.getArgument(0));
    return;
  }
  if (!function->hasAttr(kEntryAttr))
    (void)function.insertArgument(0, b.getPointerType(), {}, b.getLoc());
  (void)function.insertResult(0, b.getI32Type(), {});
  context = function.getArgument(0);
}

Block *FunctionRewriter::addBlock() {
  return b.createBlock(&function.getBody(), function.end());
}

Block *FunctionRewriter::getExit() {
  if (exit)
    return exit;
  OpBuilder::InsertionGuard guard(b);
  exit = addBlock();
  SmallVector<Value> results;
  if (!isLoopBody) {
    results.push_back(b.call("qfuse_context_status", b.getI32Type(), context));
    for (Type type : function.getResultTypes().drop_front())
      results.push_back(ub::PoisonOp::create(b, type));
  }
  func::ReturnOp::create(b, results);
  return exit;
}

void FunctionRewriter::branchAt(Operation *op, Value succeeded,
                                Block *failure) {
  Block *head = op->getBlock();
  Block *tail = head->splitBlock(op);
  op->erase();
  b.setInsertionPointToEnd(head);
  cf::CondBranchOp::create(b, succeeded, tail, failure);
}

void FunctionRewriter::rewriteCall(func::CallOp call) {
  if (call.getCallee() == kDefaultContext) {
    call.getResult(0).replaceAllUsesWith(context);
    return call.erase();
  }
  auto callee = b.getSymbols().lookup<func::FuncOp>(call.getCallee());
  if (callee.isExternal())
    return;
  SmallVector<Value> arguments = {context};
  llvm::append_range(arguments, call.getOperands());
  SmallVector<Type> types = {b.getI32Type()};
  llvm::append_range(types, call.getResultTypes());
  ValueRange results =
      func::CallOp::create(b, call.getCallee(), types, arguments).getResults();
  call.replaceAllUsesWith(results.drop_front());
  Value succeeded = arith::CmpIOp::create(
      b, arith::CmpIPredicate::eq, results[0], b.getInteger(QFUSE_OK, 32));
  branchAt(call, succeeded, getExit());
}

void FunctionRewriter::rewriteAssert(cf::AssertOp check) {
  Value succeeded = check.getArg();
  std::string message = check.getMsg().str();
  bool recorded = check->hasAttr(kRecordedAttr);
  if (matchPattern(succeeded, m_One()))
    return check.erase();
  if (function->hasAttr(kKernelAttr) && function.getNumArguments() > 2 &&
      function.getName().starts_with("qfuse_custom_")) {
    // A user's kernel may return a failure that it has not recorded, and does
    // not know its call site, which is the adapter's argument after the spec.
    Block *failure = addBlock();
    b.call(
        "qfuse_fail", b.getI32Type(),
        {context, b.getInteger(QFUSE_INTERNAL_ERROR, 32),
         b.getString((function.getName().split('.').first + " failed").str())});
    b.call("qfuse_locate_failure", nullptr, {context, function.getArgument(2)});
    cf::BranchOp::create(b, getExit());
    return branchAt(check, succeeded, failure);
  }
  if (function->hasAttr(kKernelAttr) || (recorded && message.empty()))
    return branchAt(check, succeeded, getExit());

  Block *failure = addBlock();
  std::string place = describeSite(check.getLoc());
  if (!StringRef(message).contains(place))
    message = place + ": " + message;
  Value status = b.getInteger(QFUSE_INVALID_ARGUMENT, 32);
  auto compare = succeeded.getDefiningOp<arith::CmpIOp>();
  auto predicate = compare && compare.getLhs().getType().isIndex()
                       ? compare.getPredicate()
                       : arith::CmpIPredicate::ne;
  if (recorded) {
    b.call("qfuse_locate_failure", nullptr, {context, b.getString(message)});
  } else if (predicate == arith::CmpIPredicate::eq ||
             predicate == arith::CmpIPredicate::ult) {
    message += predicate == arith::CmpIPredicate::eq
                   ? " ({0} is not {1})"
                   : " ({0} is not in [0, {1}))";
    b.call("qfuse_fail_with_values", b.getI32Type(),
           {context, status, b.getString(message), b.getI64(compare.getLhs()),
            b.getI64(compare.getRhs())});
  } else {
    b.call("qfuse_fail", b.getI32Type(),
           {context, status, b.getString(message)});
  }
  cf::BranchOp::create(b, getExit());
  branchAt(check, succeeded, failure);
}

LogicalResult FunctionRewriter::run() {
  SmallVector<Operation *> ops;
  function.walk([&](Operation *op) {
    if (isa<cf::AssertOp, func::CallOp, func::ReturnOp>(op))
      ops.push_back(op);
  });
  changeSignature();
  // Backwards, so that each split moves only a few ops.
  for (Operation *op : llvm::reverse(ops)) {
    if (op->getParentOp() != function)
      return op->getParentOp()->emitError("cannot lower the control flow of '")
             << op->getParentOp()->getName() << "'";
    b.moveBefore(op);
    if (auto call = dyn_cast<func::CallOp>(op))
      rewriteCall(call);
    else if (auto check = dyn_cast<cf::AssertOp>(op))
      rewriteAssert(check);
    else if (!isLoopBody)
      op->insertOperands(0, b.getInteger(QFUSE_OK, 32));
  }
  return success();
}

static LogicalResult refuseRecursion(ModuleOp module) {
  const CallGraph graph(module);
  for (auto cycle = llvm::scc_begin(&graph); !cycle.isAtEnd(); ++cycle)
    if (cycle.hasCycle())
      return emitError(cycle->front()->getCallableRegion()->getLoc(),
                       "recursive functions are not supported");
  return success();
}

namespace {
struct PropagateStatusPass
    : qfuse::impl::PropagateStatusPassBase<PropagateStatusPass> {
  void getDependentDialects(DialectRegistry &registry) const override {
    RuntimeBuilder::getDependentDialects(registry);
    registry.insert<ub::UBDialect>();
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (failed(refuseRecursion(module)))
      return signalPassFailure();
    RuntimeBuilder b(module);
    for (auto function : llvm::to_vector(module.getOps<func::FuncOp>()))
      if (!function.isExternal() && failed(FunctionRewriter(b, function).run()))
        return signalPassFailure();
    if (Operation *unused = b.getSymbols().lookup(kDefaultContext))
      unused->erase();
  }
};
} // namespace
