//===- Source.cpp - Reading a model as IR ---------------------------------===//

#include "Source.h"

#include "Engine/Host/Tensor.h"
#include "Support/Files.h"
#include "Support/MLIRInput.h"
#include "Support/Memory.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"
#include "qfuse/Import/ONNX.h"
#include "qfuse/InitAll.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace mlir::qfuse;
using llvm::Error;
using llvm::Expected;
using llvm::MemoryBuffer;

static_assert(Source::kMaxNesting == kMaxBracketNesting);

/// Far above what a model needs at any stage.
static constexpr int64_t kMaxRank = Tensor::kMaxRank, kMaxOps = 10'000'000;

static LogicalResult checkType(Type type, Location loc) {
  auto shaped = dyn_cast<ShapedType>(type);
  if (!shaped || !shaped.hasRank())
    return success();
  if (shaped.getRank() > kMaxRank)
    return emitError(loc) << "rank " << shaped.getRank()
                          << " is above the limit of " << kMaxRank;
  int64_t bytes = 8;
  for (int64_t extent : shaped.getShape())
    if (extent > 0 && llvm::MulOverflow(bytes, extent, bytes))
      return emitError(loc) << "the size of " << type << " overflows";
  return success();
}

static LogicalResult checkOp(Operation *op) {
  // In the generic form these parse, but nothing could lower them.
  if (llvm::is_contained({"chlo", "stablehlo", "vhlo"},
                         op->getName().getDialectNamespace()))
    return emitError(op->getLoc()) << "cannot read '" << op->getName() << "'";
  SmallVector<Value> values(op->getResults());
  for (Region &region : op->getRegions())
    for (Block &block : region)
      llvm::append_range(values, block.getArguments());
  for (Value value : values)
    if (failed(checkType(value.getType(), value.getLoc())))
      return failure();
  // One with no data at all was left out on purpose, and can still be fused.
  auto resource = op->getAttrOfType<DenseResourceElementsAttr>("value");
  if (resource && !resource.getData().empty() &&
      resource.getElementType().isIntOrFloat() &&
      static_cast<int64_t>(resource.getData().size()) !=
          countBytes(resource.getType()))
    return emitError(op->getLoc())
           << "the data of a constant of type " << resource.getType()
           << " does not match its shape";
  return success();
}

static LogicalResult checkLimits(ModuleOp module) {
  int64_t ops = 0;
  WalkResult result = module.walk([&](Operation *op) -> WalkResult {
    if (++ops > kMaxOps)
      return emitError(module.getLoc())
             << "the module has more than " << kMaxOps << " ops";
    return checkOp(op);
  });
  return failure(result.wasInterrupted());
}

/// A resource holds a byte for each boolean, just as NumPy had it, and
/// generated code relies on 0 or 1.
static void normalizeBooleans(ModuleOp module) {
  module.walk([](Operation *op) {
    auto resource = op->getAttrOfType<DenseResourceElementsAttr>("value");
    if (!resource || !resource.getElementType().isInteger(1))
      return;
    ArrayRef<char> bytes = resource.getData();
    if (llvm::all_of(bytes, [](uint8_t byte) { return byte <= 1; }))
      return;
    op->setAttr("value",
                makeConstant(resource.getType(), [&](MutableArrayRef<char> to) {
                  llvm::transform(bytes, to.begin(),
                                  [](char byte) { return byte != 0; });
                }));
  });
}

/// Keeps the module that `read` gives, or else its errors, which name the file.
static Error readInto(OwningOpRef<ModuleOp> &module, MLIRContext *context,
                      StringRef name,
                      function_ref<OwningOpRef<ModuleOp>()> read) {
  Error error = captureErrors(context, [&] {
    module = read();
    return success(static_cast<bool>(module));
  });
  if (!error)
    return error;
  if (StringRef(toStringWithoutConsuming(error)).contains(name))
    return error;
  return withContext(name, std::move(error));
}

/// Text has been surveyed before it is parsed, which bytecode cannot be.
static OwningOpRef<ModuleOp>
readBytecode(const std::shared_ptr<llvm::SourceMgr> &sources,
             MLIRContext *context) {
  Block top;
  LocationAttr loc;
  ParserConfig config(context, /*verifyAfterParse=*/false);
  if (failed(parseSourceFile(sources, &top, config, &loc)))
    return nullptr;
  if (Error error = refuseDeepNesting(top)) {
    emitError(loc) << toString(std::move(error));
    return nullptr;
  }
  auto module =
      mlir::detail::constructContainerOpForParserIfNecessary<ModuleOp>(
          &top, context, loc);
  return module && succeeded(verify(*module)) ? std::move(module) : nullptr;
}

static Error parseMLIR(OwningOpRef<ModuleOp> &module, MLIRContext *context,
                       StringRef bytes, StringRef name,
                       std::unique_ptr<MemoryBuffer> file = nullptr) {
  Expected<std::unique_ptr<MemoryBuffer>> buffer =
      prepareMLIR(bytes, name, std::move(file));
  if (!buffer)
    return buffer.takeError();
  bool isText = !isBytecode((*buffer)->getMemBufferRef());
  StringRef contents = (*buffer)->getBuffer();
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(std::move(*buffer), SMLoc());
  Error error = readInto(module, context, name, [&] {
    auto parsed =
        isText ? parseSourceFile<ModuleOp>(sources, ParserConfig(context))
               : readBytecode(sources, context);
    if (!parsed || failed(checkLimits(*parsed)))
      return OwningOpRef<ModuleOp>();
    normalizeBooleans(*parsed);
    return parsed;
  });
  if (!error || !isStableHLO(contents))
    return error;
  consumeError(std::move(error));
  return refuseStableHLO(name);
}

Source::Source() {
  DialectRegistry registry;
  registerAllDialects(registry);
  // Without a thread pool, compiling also works in a forked child.
  context =
      std::make_unique<MLIRContext>(registry, MLIRContext::Threading::DISABLED);
  // The raiser knows some ops of dialects that are not linked in.
  context->allowUnregisteredDialects();
  context->printOpOnDiagnostic(false);
}

void Source::release() {
  module = nullptr;
  context.reset();
}

static ONNXImportOptions getImportOptions(const Overrides &overridden) {
  ONNXImportOptions options;
  options.overriddenDefaults = overridden.names;
  options.allowUnknownOverrides = overridden.allowUnknown;
  options.rankFailures = overridden.rankFailures;
  return options;
}

static Error refuseOtherRanks(StringRef name) {
  return llvm::createStringError(name + " is not ONNX, so its ranks are fixed");
}

/// Looks only at how a regular file starts. If that fails, so will reading it.
static bool holdsONNX(StringRef path) {
  auto start = MemoryBuffer::getFileSlice(path, /*MapSize=*/4, /*Offset=*/0,
                                          /*IsVolatile=*/true);
  return start && isONNX((*start)->getBuffer(), path);
}

Expected<Source> Source::load(StringRef path, const Overrides &overridden) {
  if (!isRegularFile(path)) {
    Expected<std::unique_ptr<MemoryBuffer>> stream = readFile(path);
    if (!stream)
      return stream.takeError();
    return parse((*stream)->getBuffer(), (*stream)->getBufferIdentifier(), {},
                 overridden);
  }
  if (Error error = checkMemory(0))
    return withContext(path, std::move(error));
  Source source;
  FileWatch watch(source.files);
  MLIRContext *context = source.context.get();
  if (holdsONNX(path)) {
    ONNXImportOptions options = getImportOptions(overridden);
    auto import = [&] { return importONNXFile(path, context, options); };
    if (Error error = readInto(source.module, context, path, import))
      return error;
    return source;
  }
  if (!overridden.rankFailures.empty())
    return refuseOtherRanks(path);
  Expected<std::unique_ptr<MemoryBuffer>> file = readFile(path);
  if (!file)
    return file.takeError();
  StringRef bytes = (*file)->getBuffer();
  if (Error error =
          parseMLIR(source.module, context, bytes, path, std::move(*file)))
    return error;
  return source;
}

Expected<Source> Source::parse(StringRef bytes, StringRef name,
                               StringRef dataFolder,
                               const Overrides &overridden) {
  if (Error error = checkContents(bytes, name))
    return error;
  if (Error error = checkMemory(0))
    return withContext(name, std::move(error));
  if (!overridden.rankFailures.empty() && !isONNX(bytes, name))
    return refuseOtherRanks(name);
  Source source;
  source.files.emplace_back().digest = getDigest(bytes);
  FileWatch watch(source.files);
  MLIRContext *context = source.context.get();
  ONNXImportOptions options = getImportOptions(overridden);
  options.externalDataFolder = dataFolder.str();
  auto import = [&] { return importONNXBytes(bytes, name, context, options); };
  if (Error error = isONNX(bytes, name)
                        ? readInto(source.module, context, name, import)
                        : parseMLIR(source.module, context, bytes, name))
    return error;
  return source;
}
