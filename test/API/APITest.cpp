//===- APITest.cpp - The C++ functions that the manual promises -----------===//
//
// Each test calls them as a host compiler would, through public headers alone
// and outside qfuse's own passes.
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "qfuse/Conversion/QFuseToLinalg.h"
#include "qfuse/Conversion/QFuseToRT.h"
#include "qfuse/Conversion/Raising.h"
#include "qfuse/Conversion/Upstream.h"
#include "qfuse/Dialect/QFuse/Transforms/Guards.h"
#include "qfuse/Dialect/QFuse/Transforms/Passes.h"
#include "qfuse/Import/ONNX.h"
#include "qfuse/InitAll.h"
#include "qfuse/Lowering/Passes.h"
#include "qfuse/Pipelines/Entry.h"
#include "qfuse/Pipelines/Pipelines.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"

#include <gtest/gtest.h>

using namespace mlir;
using namespace mlir::qfuse;

static constexpr StringLiteral kAttention = R"(
  !t = tensor<?x?xf32>
  func.func @main(%q: !t {qfuse.name = "q"}, %k: !t, %v: !t) -> !t {
    %0 = qfuse.transpose %k [1, 0] : (!t) -> !t
    %1 = qfuse.matmul %q, %0 : (!t, !t) -> !t
    %2 = qfuse.softmax %1 axis 1 : (!t) -> !t
    %3 = qfuse.matmul %2, %v : (!t, !t) -> !t
    return %3 : !t
  })";

static constexpr StringLiteral kLinalg = R"(
  !t = tensor<2x2xf32>
  func.func @main(%x: !t, %y: !t) -> !t {
    %zeros = arith.constant dense<0.0> : !t
    %0 = linalg.matmul ins(%x, %y : !t, !t) outs(%zeros : !t) -> !t
    %1 = math.tanh %0 : !t
    return %1 : !t
  })";

/// A ModelProto of opset 13, in which y = Tanh(x) on two floats.
static constexpr auto kONNX = StringLiteral::withInnerNUL(
    "\x08\x08\x42\x02\x10\x0d\x3a\x30"
    "\x0a\x0c\x0a\x01x\x12\x01y\x22\x04Tanh"
    "\x5a\x0f\x0a\x01x\x12\x0a\x0a\x08\x08\x01\x12\x04\x0a\x02\x08\x02"
    "\x62\x0f\x0a\x01y\x12\x0a\x0a\x08\x08\x01\x12\x04\x0a\x02\x08\x02");

namespace {

class API : public testing::Test {
protected:
  API() {
    DialectRegistry registry;
    qfuse::registerAllDialects(registry);
    context.appendDialectRegistry(registry);
    context.loadAllAvailableDialects();
  }

  void parse(StringRef text) {
    module = parseSourceString<ModuleOp>(text, &context);
    if (!module)
      llvm::report_fatal_error("the test's own IR does not parse");
  }

  /// The number of ops whose name, or whose dialect's, is `name`.
  int count(StringRef name) {
    int found = 0;
    module->walk([&](Operation *op) {
      found += op->getName().getStringRef() == name ||
               op->getName().getDialectNamespace() == name;
    });
    return found;
  }

  void rewrite(function_ref<void(RewritePatternSet &)> populate) {
    RewritePatternSet patterns(&context);
    populate(patterns);
    EXPECT_TRUE(succeeded(applyPatternsGreedily(*module, std::move(patterns))));
    EXPECT_TRUE(succeeded(verify(*module)));
  }

  void fuseInPhases(ArrayRef<std::string> disabled = {}) {
    for (Phase phase : {Phase::Scores, Phase::Attention, Phase::Epilogues})
      rewrite([&](RewritePatternSet &patterns) {
        populateNormalizationPatterns(patterns);
        populateFusionPatterns(patterns, phase, disabled);
      });
  }

  void run(std::unique_ptr<Pass> pass) {
    PassManager passes(&context);
    passes.addPass(std::move(pass));
    EXPECT_TRUE(succeeded(passes.run(*module)));
  }

  void run(void (*build)(OpPassManager &, const PipelineOptions &),
           const PipelineOptions &options = {}) {
    PassManager passes(&context);
    build(passes, options);
    EXPECT_TRUE(succeeded(passes.run(*module)));
  }

  void run(StringRef pipeline) {
    PassManager passes(&context);
    ASSERT_TRUE(succeeded(parsePassPipeline(pipeline, passes)));
    EXPECT_TRUE(succeeded(passes.run(*module)));
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  OwningOpRef<ModuleOp> module;
};

class Guards : public API {
protected:
  Guards() {
    parse(R"(
      !t = tensor<2x3xf32>
      func.func @main(%x: !t, %row: tensor<1x3xf32>, %f64: tensor<3xf64>) {
        %half = arith.constant dense<0.5> : tensor<f32>
        %pi = arith.constant dense<3.14159> : tensor<f32>
        %list = arith.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
        %relu = qfuse.clamp %x : (!t) -> !t
        %sum = qfuse.add %relu, %x : (!t, !t) -> !t
        %mean = qfuse.reduce mean %sum axes [0] : (!t) -> tensor<1x3xf32>
        return
      })");
    Block &body = (*module->getOps<func::FuncOp>().begin()).front();
    SmallVector<Value> values(body.getArguments());
    for (Operation &op : body)
      llvm::append_range(values, op.getResults());
    for (auto [name, value] : llvm::zip_equal(
             std::array{&x, &row, &f64, &half, &pi, &list, &relu, &sum, &mean},
             values))
      *name = value;
  }

  Value x, row, f64, half, pi, list, relu, sum, mean;
};

} // namespace

TEST_F(API, RegisterAllPasses) {
  qfuse::registerAllPasses();
  parse(kAttention);
  run("qfuse-fuse");
  EXPECT_EQ(count("qfuse.attention"), 1);
}

TEST_F(API, ImportONNXBytes) {
  module = importONNXBytes(kONNX, "model", &context);
  ASSERT_TRUE(module);
  EXPECT_EQ(count("qfuse.tanh"), 1);

  std::string error;
  ScopedDiagnosticHandler handler(
      &context, [&](Diagnostic &diagnostic) { error = diagnostic.str(); });
  EXPECT_FALSE(importONNXBytes("", "model", &context));
  EXPECT_EQ(error, "model: the file is empty");
  ONNXImportOptions options;
  options.overriddenDefaults = {"z"};
  EXPECT_FALSE(importONNXBytes(kONNX, "model", &context, options));
  EXPECT_EQ(error, "model: the model has no input 'z' to override");
}

TEST_F(API, ImportONNXFile) {
  int file;
  SmallString<128> path;
  ASSERT_FALSE(llvm::sys::fs::createTemporaryFile("api", "onnx", file, path));
  llvm::FileRemover remover(path);
  llvm::raw_fd_ostream(file, /*shouldClose=*/true) << kONNX;
  module = importONNXFile(path, &context);
  ASSERT_TRUE(module);
  EXPECT_EQ(count("qfuse.tanh"), 1);
}

TEST_F(API, CreateRaisePassAndLowerToLinalg) {
  parse(kLinalg);
  run(createRaisePass());
  EXPECT_EQ(count("qfuse"), 2);
  EXPECT_EQ(count("linalg"), 0);
  EXPECT_TRUE(succeeded(lowerToLinalg(*module)) && succeeded(verify(*module)));
  EXPECT_EQ(count("qfuse"), 0);
  EXPECT_EQ(count("math.tanh"), 1);
}

TEST_F(API, PopulateLinalgToQFusePatterns) {
  parse(kLinalg);
  rewrite(populateLinalgToQFusePatterns);
  EXPECT_EQ(count("qfuse.matmul"), 1);
  EXPECT_EQ(count("qfuse.tanh"), 1);
  EXPECT_EQ(count("linalg"), 0);
}

TEST_F(API, PopulateTosaToQFusePatterns) {
  parse(R"(
    func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
      %0 = tosa.sigmoid %x : (tensor<?xf32>) -> tensor<?xf32>
      return %0 : tensor<?xf32>
    })");
  rewrite(populateTosaToQFusePatterns);
  EXPECT_EQ(count("qfuse.sigmoid"), 1);
  EXPECT_EQ(count("tosa"), 0);
}

TEST_F(API, PopulateQuantToQFusePatterns) {
  parse(R"(
    !q = tensor<4x!quant.uniform<i8:f32, 0.5>>
    func.func @main(%x: tensor<4xf32>, %y: !q) -> (!q, tensor<4xf32>) {
      %0 = quant.qcast %x : tensor<4xf32> to !q
      %1 = quant.dcast %y : !q to tensor<4xf32>
      return %0, %1 : !q, tensor<4xf32>
    })");
  rewrite(populateQuantToQFusePatterns);
  EXPECT_EQ(count("qfuse.quantize"), 1);
  EXPECT_EQ(count("qfuse.dequantize"), 1);
}

TEST_F(API, PopulateNormalizationPatterns) {
  parse(R"(
    !t = tensor<?xf32>
    func.func @main(%x: !t) -> !t {
      %one = arith.constant dense<1.0> : tensor<f32>
      %0 = qfuse.neg %x : (!t) -> !t
      %1 = qfuse.exp %0 : (!t) -> !t
      %2 = qfuse.add %one, %1 : (tensor<f32>, !t) -> !t
      %3 = qfuse.div %one, %2 : (tensor<f32>, !t) -> !t
      return %3 : !t
    })");
  rewrite(populateNormalizationPatterns);
  EXPECT_EQ(count("qfuse.sigmoid"), 1);
  EXPECT_EQ(count("qfuse"), 1);
}

TEST_F(API, PopulateFusionPatternsFromPDLL) {
  parse(kAttention);
  fuseInPhases({"attention"});
  EXPECT_EQ(count("qfuse.attention"), 0);
  fuseInPhases();
  EXPECT_EQ(count("qfuse.attention"), 1);
  EXPECT_EQ(count("qfuse.matmul"), 0);
}

TEST_F(API, PopulateFusionPatternsFromDRR) {
  parse(kLinalg);
  run(createRaisePass());
  fuseInPhases({"matmul_epilogue"});
  EXPECT_EQ(count("qfuse.tanh"), 1);
  fuseInPhases();
  EXPECT_EQ(count("qfuse.fused_matmul"), 1);
  EXPECT_EQ(count("qfuse.tanh"), 0);
}

TEST_F(API, CreateFusePassAndPopulateDecompositionPatterns) {
  parse(kAttention);
  run(createFusePass());
  rewrite([](RewritePatternSet &patterns) {
    populateDecompositionPatterns(patterns, [](Operation *) { return false; });
  });
  EXPECT_EQ(count("qfuse.attention"), 1);
  rewrite([](RewritePatternSet &patterns) {
    populateDecompositionPatterns(patterns);
  });
  EXPECT_EQ(count("qfuse.attention"), 0);
  EXPECT_EQ(count("qfuse.matmul"), 2);
}

TEST_F(API, PipelinesOneByOne) {
  parse(kLinalg);
  run(buildFusionPipeline);
  EXPECT_EQ(count("qfuse.fused_matmul"), 1);
  EXPECT_EQ(getStage(*module), Stage::Tensors);
  run(buildToRuntimePipeline);
  EXPECT_EQ(count("qfuse") + count("qfuse_rt"), 0);
  EXPECT_EQ(getStage(*module), Stage::Runtime);
  run(buildToLLVMPipeline);
  EXPECT_TRUE(module->lookupSymbol("qfuse_entry_main"));
  EXPECT_EQ(getStage(*module), Stage::LLVM);
}

TEST_F(API, BuildToTensorCallsPipelineAndCreateRTToFuncPass) {
  parse(kAttention);
  run(buildFusionPipeline);
  run(buildToTensorCallsPipeline);
  EXPECT_EQ(count("qfuse"), 0);
  EXPECT_GT(count("qfuse_rt"), 0);
  bufferization::OneShotBufferizePassOptions options;
  options.bufferizeFunctionBoundaries = true;
  run(bufferization::createOneShotBufferizePass(options));
  run(createRTToFuncPass());
  EXPECT_EQ(count("qfuse_rt"), 0);
  EXPECT_TRUE(module->lookupSymbol("qfuse_attention"));
}

TEST_F(API, BuildPipelineTakesOptions) {
  parse(kAttention);
  run(buildPipeline);
  EXPECT_TRUE(module->lookupSymbol("qfuse_attention"));
  PipelineOptions options;
  options.disable = {"attention"};
  parse(kAttention);
  run(buildPipeline, options);
  EXPECT_FALSE(module->lookupSymbol("qfuse_attention"));
  EXPECT_TRUE(module->lookupSymbol("qfuse_matmul"));
}

TEST_F(API, GetEntriesAndGetWeights) {
  parse(R"(
    !t = tensor<?x64xf32>
    func.func @layer(%x: !t {qfuse.name = "x"}) -> !t {
      %w = arith.constant dense_resource<w> : tensor<64x64xf32>
      %0 = qfuse.matmul %x, %w : (!t, tensor<64x64xf32>) -> !t
      return %0 : !t
    }
    {-# dialect_resources: {builtin: {w: "0x04000000)" +
        std::string(2 * sizeof(float[64][64]), '3') + "\"}} #-}");
  run(buildPipeline);
  SmallVector<EntrySignature> entries =
      getEntries(*module).value_or(SmallVector<EntrySignature>());
  ASSERT_EQ(entries.size(), 1u);
  EXPECT_EQ(entries[0].getSymbol(), "qfuse_entry_layer");
  ASSERT_EQ(entries[0].inputs.size(), 1u);
  EXPECT_EQ(entries[0].inputs[0].name.str(), "x");
  EXPECT_EQ(entries[0].inputs[0].type.getDimSize(1), 64);
  SmallVector<Weight> weights =
      getWeights(*module).value_or(SmallVector<Weight>());
  ASSERT_EQ(weights.size(), 1u);
  EXPECT_EQ(weights[0].bytes.vec(),
            std::vector<char>(sizeof(float[64][64]), 0x33));
}

TEST_F(API, KernelTableGivesAnOpAHostsKernel) {
  parse(R"(
    !t = tensor<4x4xf32>
    func.func @main(%x: !t) -> !t {
      %0 = qfuse.matmul %x, %x : (!t, !t) -> !t
      %1 = qfuse.tanh %0 : (!t) -> !t
      return %1 : !t
    })");
  KernelTable table;
  populateFloatKernels(table);
  populateQuantizedKernels(table);
  table.add<TanhOp>([](TanhOp op, KernelCall &call) {
    call.name = "host_tanh";
    call.operand(op->getOperand(0));
    call.setFlag("fast", true);
    return success();
  });
  ASSERT_TRUE(succeeded(convertToRT(*module, &table)));
  EXPECT_TRUE(succeeded(verify(*module)));
  EXPECT_EQ(count("qfuse_rt.invoke"), 2);
  std::string text;
  llvm::raw_string_ostream(text) << *module;
  EXPECT_NE(text.find("plan<\"host_tanh\">"), text.npos);
  EXPECT_NE(text.find("fast=1"), text.npos);
}

TEST_F(Guards, Matchers) {
  EXPECT_TRUE(hasOneReader(relu) && !hasOneReader(x));
  EXPECT_TRUE(isConstant(list) && !isConstant(x));
  EXPECT_TRUE(isUniform(half) && !isUniform(list));
  EXPECT_TRUE(isNumber(half, 0.5) && !isNumber(pi, llvm::numbers::pi));
  EXPECT_TRUE(getVectorAxis(row) == 1 && !getVectorAxis(x));
  EXPECT_TRUE(isVectorAlong(row, x, -1) && !isVectorAlong(row, x, 0));
  EXPECT_TRUE(haveSameRank(x, row) && !haveSameRank(x, list));
  auto reduce = mean.getDefiningOp<ReduceOp>();
  EXPECT_TRUE(isReduction(reduce, ReduceKind::Mean));
  EXPECT_FALSE(isReduction(reduce, ReduceKind::Sum));
}

TEST_F(Guards, Verdicts) {
  EXPECT_TRUE(isOnlyUsedBy(relu, sum, "it").isAccepted());
  EXPECT_EQ(isOnlyUsedBy(x, relu, "the input").getReason().find("the input"),
            0u);
  EXPECT_TRUE(passes(hasKernel(x)) && !passes(hasKernel(f64)));
  EXPECT_TRUE(passes(fitsInto(row, x, "it")));
  EXPECT_FALSE(passes(fitsInto(x, row, "it")));
  EXPECT_TRUE(passes(isAbout(pi, llvm::numbers::pi, "it")));
  EXPECT_FALSE(passes(isAbout(pi, 3.14, "it")));
}

TEST_F(Guards, Builders) {
  EXPECT_EQ(getActivation(relu.getDefiningOp()).getKind(),
            ActivationKind::Relu);
  PatternRewriter rewriter(&context);
  rewriter.setInsertionPointAfterValue(mean);
  Value vector = createVector(rewriter, row);
  EXPECT_TRUE(vector.getType() == list.getType());
  EXPECT_TRUE(typedLike(vector, row).getType() == row.getType());
}
