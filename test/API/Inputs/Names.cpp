//===- Names.cpp - What the manual of 0.1.0 lists for each target ---------===//
//
// CMakeLists.txt makes each function the entry of a program that links one
// target. The programs are never run.
//
//===----------------------------------------------------------------------===//

#include "qfuse-c/Compiler.h"
#include "qfuse-c/Registration.h"
#include "qfuse/Conversion/QFuseToLinalg.h"
#include "qfuse/Conversion/Raising.h"
#include "qfuse/Conversion/Upstream.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"
#include "qfuse/Dialect/QFuse/Transforms/Guards.h"
#include "qfuse/Dialect/QFuse/Transforms/Passes.h"
#include "qfuse/Import/ONNX.h"
#include "qfuse/InitAll.h"
#include "qfuse/Lowering/Passes.h"
#include "qfuse/Pipelines/Entry.h"
#include "qfuse/Pipelines/Pipelines.h"

using namespace mlir;
using namespace mlir::qfuse;

extern "C" {

void useInitAll(DialectRegistry &registry) {
  registerAllDialects(registry);
  registerAllPasses();
}

void useDialect(MLIRContext &context, AttentionOp op) {
  context.loadDialect<QFuseDialect>();
  (void)op.verifyInvariants();
}

void useImportONNX(MLIRContext *context) {
  importONNXFile("model.onnx", context);
  importONNXBytes("", "model", context);
}

void useUpstreamConversions(RewritePatternSet &patterns, Operation *root) {
  createRaisePass();
  populateLinalgToQFusePatterns(patterns);
  populateTosaToQFusePatterns(patterns);
  populateQuantToQFusePatterns(patterns);
  (void)lowerToLinalg(root);
}

void useTransforms(RewritePatternSet &patterns, Value value) {
  createFusePass();
  populateNormalizationPatterns(patterns);
  populateFusionPatterns(patterns, Phase::Pieces);
  populateDecompositionPatterns(patterns);
  passes(hasKernel(value));
}

void usePipelines(OpPassManager &pm, ModuleOp module) {
  buildFusionPipeline(pm);
  buildToTensorCallsPipeline(pm);
  buildToRuntimePipeline(pm);
  buildToLLVMPipeline(pm);
  buildPipeline(pm);
  createRTToFuncPass();
  (void)getEntries(module);
  (void)getWeights(module);
}

void useRuntime(qfuse_executable **executable) {
  qfuse_executable_open("model.so", 1, executable);
}

void useCAPI(qfuse_executable **executable) {
  qfuse_register_passes();
  qfuse_compile("model.onnx", nullptr, executable);
}

} // extern "C"
