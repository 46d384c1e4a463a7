//===- Globals.cpp - Weights that ml_program holds ------------------------===//

#include "Globals.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"

using namespace mlir;
using namespace mlir::ml_program;

static LogicalResult replaceLoad(Operation *load, GlobalOp global) {
  auto value = dyn_cast_if_present<TypedAttr>(global.getValueAttr());
  if (!value || isa<ExternAttr>(value))
    return emitError(load->getLoc())
           << "the global '" << global.getSymName()
           << "' has no value in the module; give it one, or make it an "
              "argument";
  OpBuilder builder(load);
  Operation *constant =
      value.getType() != global.getType()
          ? nullptr
          : builder.getContext()
                ->getLoadedDialect<qfuse::QFuseDialect>()
                ->materializeConstant(builder, value, value.getType(),
                                      load->getLoc());
  if (!constant)
    return emitError(global.getLoc())
           << "the value of the global '" << global.getSymName()
           << "' is not a constant of its type, " << global.getType();
  load->replaceAllUsesWith(constant);
  load->erase();
  return success();
}

LogicalResult qfuse::inlineGlobals(ModuleOp module) {
  auto globals = llvm::to_vector(module.getOps<GlobalOp>());
  if (globals.empty())
    return success();
  SymbolTableCollection symbols;
  SymbolUserMap users(symbols, module);
  for (GlobalOp global : globals) {
    for (Operation *user : users.getUsers(global)) {
      if (!isa<GlobalLoadOp, GlobalLoadConstOp>(user))
        return emitError(user->getLoc())
               << "'" << user->getName() << "' may change the global '"
               << global.getSymName()
               << "', but a model keeps no state between calls; pass the state "
                  "as an argument and a result";
      if (failed(replaceLoad(user, global)))
        return failure();
    }
    global.erase();
  }
  return success();
}
