//===- Outputs.cpp - Compiling only some outputs --------------------------===//

#include "Program.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Iterators.h"

using namespace mlir;
using namespace mlir::qfuse;
using llvm::createStringError;
using llvm::Error;

static void keepResults(func::FuncOp function, ArrayRef<unsigned> positions) {
  SmallVector<Type> types;
  SmallVector<DictionaryAttr> attributes;
  for (unsigned position : positions) {
    types.push_back(function.getResultTypes()[position]);
    attributes.push_back(DictionaryAttr::get(
        function.getContext(), function.getResultAttrs(position)));
  }
  function.setFunctionType(FunctionType::get(
      function.getContext(), function.getArgumentTypes(), types));
  function.setAllResultAttrs(attributes);
  for (auto end : function.getOps<func::ReturnOp>())
    end->setOperands(llvm::map_to_vector(positions, [&](unsigned position) {
      return end.getOperand(position);
    }));
  function.walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (op != function && isOpTriviallyDead(op))
      op->erase();
  });
}

Error mlir::qfuse::selectOutputs(ModuleOp module,
                                 const OutputSelection &selection) {
  if (getStage(module) != Stage::Tensors)
    return createStringError(
        "the module is lowered already, so 'outputs' cannot apply");
  auto entries = llvm::filter_to_vector(
      module.getOps<func::FuncOp>(),
      [](func::FuncOp function) { return function.isPublic(); });
  StringRef name = selection.entry;
  if (name.empty())
    name = entries.size() == 1 ? entries[0].getName() : "main";
  SymbolTable symbols(module);
  auto chosen = symbols.lookup<func::FuncOp>(name);
  if (!llvm::is_contained(entries, chosen))
    return createStringError("the model has no function '" + name + "'");
  for (unsigned position : selection.positions)
    if (position >= chosen.getNumResults())
      return createStringError("the model has no output " + Twine(position));

  for (func::FuncOp other : entries)
    if (other != chosen)
      other.setPrivate();
  // The function's callers still need all of its results.
  if (!SymbolTable::symbolKnownUseEmpty(chosen, module)) {
    func::FuncOp whole = chosen.clone();
    whole.setPrivate();
    if (failed(SymbolTable::replaceAllSymbolUses(chosen, symbols.insert(whole),
                                                 module)))
      return createStringError("cannot find the callers of '" + name + "'");
  }
  keepResults(chosen, selection.positions);
  return Error::success();
}
