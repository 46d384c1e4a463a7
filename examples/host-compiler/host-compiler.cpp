//===- host-compiler.cpp - A little compiler that embeds qfuse ------------===//
//
// Compiles a file to the LLVM dialect. qfuse fuses what it knows and lowers its
// own ops; the host lowers its op, bufferizes, and does the rest.
//
//===----------------------------------------------------------------------===//

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "qfuse/InitAll.h"
#include "qfuse/Lowering/Passes.h"
#include "qfuse/Pipelines/Pipelines.h"
#include "llvm/Support/SourceMgr.h"

#include "HostDialect.h.inc"
#define GET_OP_CLASSES
#include "HostOps.h.inc"

#include "HostDialect.cpp.inc"
#define GET_OP_CLASSES
#include "HostOps.cpp.inc"

using namespace mlir;

void host::HostDialect::initialize() { addOperations<DoubleOp>(); }

namespace {
struct LowerHost : PassWrapper<LowerHost, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LowerHost)

  void runOnOperation() override {
    getOperation().walk([](host::DoubleOp op) {
      OpBuilder builder(op);
      Value sum = arith::AddFOp::create(builder, op.getLoc(), op.getInput(),
                                        op.getInput());
      op.replaceAllUsesWith(sum);
      op.erase();
    });
  }
};
} // namespace

static LogicalResult buildPipeline(PassManager &pm) {
  qfuse::buildFusionPipeline(pm);
  qfuse::buildToTensorCallsPipeline(pm);

  pm.addPass(std::make_unique<LowerHost>());
  if (failed(
          parsePassPipeline("convert-elementwise-to-linalg,"
                            "one-shot-bufferize{bufferize-function-boundaries"
                            " allow-return-allocs-from-loops}",
                            pm)))
    return failure();

  pm.addPass(qfuse::createRTToFuncPass());

  return parsePassPipeline(
      "buffer-deallocation-pipeline,convert-bufferization-to-memref,"
      "convert-linalg-to-loops,expand-strided-metadata,lower-affine,"
      "convert-scf-to-cf,finalize-memref-to-llvm,convert-to-llvm,reconcile-"
      "unrealized-casts",
      pm);
}

int main(int argc, char **argv) {
  if (argc != 2) {
    llvm::errs() << "usage: host-compiler FILE.mlir\n";
    return 1;
  }
  DialectRegistry registry;
  registerAllDialects(registry);
  registerAllExtensions(registry);
  registerAllPasses();
  registry.insert<host::HostDialect>();
  qfuse::registerAllDialects(registry);

  MLIRContext context(registry);
  llvm::SourceMgr sources;
  SourceMgrDiagnosticHandler diagnostics(sources, &context);
  OwningOpRef<ModuleOp> module =
      parseSourceFile<ModuleOp>(argv[1], sources, &context);
  PassManager pm = PassManager::on<ModuleOp>(&context);
  if (!module || failed(buildPipeline(pm)) || failed(pm.run(*module)))
    return 1;
  module->print(llvm::outs());
  return 0;
}
