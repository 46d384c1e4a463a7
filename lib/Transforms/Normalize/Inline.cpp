//===- Inline.cpp - Bringing callees' primitives to their callers ---------===//
//
// Upstream's inliner would also canonicalize, which drops roundings, and has no
// bound on how far a module grows.
//
//===----------------------------------------------------------------------===//

#include "Normalize.h"

#include "mlir/Analysis/CallGraph.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/SCCIterator.h"

using namespace mlir;
using namespace mlir::qfuse;

/// How many ops may be copied beyond the module's own number. A few functions
/// that each call the next twice would otherwise fill the machine.
static constexpr int64_t kMostGrowth = 50'000;

/// The ops in `function`, if it is worth inlining and may be inlined.
static std::optional<int64_t> countOpsToCopy(func::FuncOp function) {
  if (!function.isPrivate() || function.getNoInline() ||
      !function.getBody().hasOneBlock() ||
      !isa<func::ReturnOp>(function.front().back()))
    return std::nullopt;
  int64_t count = 0;
  bool holdsPrimitives = false, onlyForwards = true;
  function.getBody().walk([&](Operation *op) {
    ++count;
    holdsPrimitives |= isa_and_present<QFuseDialect>(op->getDialect());
    onlyForwards &=
        op->hasTrait<OpTrait::ConstantLike>() || isa<func::ReturnOp>(op);
  });
  bool givesTensors =
      llvm::any_of(function.getResultTypes(), llvm::IsaPred<TensorType>);
  if (holdsPrimitives || (onlyForwards && givesTensors))
    return count;
  return std::nullopt;
}

static void inlineCall(func::CallOp call, Block &body) {
  IRMapping mapping;
  mapping.map(body.getArguments(), call.getOperands());
  OpBuilder builder(call);
  for (Operation &op : body.without_terminator())
    builder.clone(op, mapping);
  for (auto [result, returned] :
       llvm::zip_equal(call.getResults(), body.back().getOperands()))
    result.replaceAllUsesWith(mapping.lookup(returned));
  call.erase();
}

void qfuse::inlinePrivateFunctions(Operation *root) {
  int64_t budget = kMostGrowth;
  bool calls = false;
  root->walk([&](Operation *op) {
    ++budget;
    calls |= isa<func::CallOp>(op);
  });
  if (!calls || !isa<ModuleOp>(root))
    return;

  SymbolTableCollection symbols;
  DenseMap<Operation *, int64_t> sizes;
  SetVector<Operation *> inlined;
  const CallGraph graph(root);
  // Callees come before their callers.
  for (auto cycle = llvm::scc_begin(&graph); !cycle.isAtEnd(); ++cycle) {
    for (const CallGraphNode *node : *cycle) {
      auto function = dyn_cast_if_present<func::FuncOp>(
          node->isExternal() ? nullptr
                             : node->getCallableRegion()->getParentOp());
      if (!function)
        continue;
      function.walk([&](func::CallOp call) {
        auto callee = symbols.lookupNearestSymbolFrom<func::FuncOp>(
            call, call.getCalleeAttr());
        auto size = sizes.find(callee);
        if (size == sizes.end() || size->second > budget || call.getNoInline())
          return;
        budget -= size->second;
        inlined.insert(callee);
        inlineCall(call, callee.front());
      });
      if (std::optional<int64_t> size = countOpsToCopy(function);
          size && !cycle.hasCycle())
        sizes[function] = *size;
    }
  }

  SymbolUserMap users(symbols, root);
  for (Operation *function : inlined)
    if (users.useEmpty(function))
      function->erase();
}
