//===- Verifier.cpp - Fused ops beside their decompositions ---------------===//

#include "Verifier.h"

#include "Contract.h"
#include "Engine/Host/Npy.h"
#include "Support/Diagnostics.h"
#include "Support/Files.h"
#include "Support/Tool.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"
#include "qfuse/Dialect/QFuse/IR/QFuseDialect.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::qfuse;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;
using llvm::formatv;

static constexpr StringLiteral kProbePrefix = "qfuse_verify_probe_";

/// Generated code passes no state to a probe.
static thread_local Verifier *activeVerifier = nullptr;

Verifier::Verifier(Source source, raw_ostream &os, StringRef folder)
    : source(std::move(source)), os(os), folder(folder) {
  activeVerifier = this;
}

Verifier::~Verifier() { activeVerifier = nullptr; }

/// Adds a function that applies a copy of `op`. An operand is an argument,
/// unless `constants` has a value for it.
static void outline(Operation *op, StringRef name, ModuleOp module,
                    ArrayRef<ElementsAttr> constants = {}) {
  Location loc = op->getLoc();
  auto builder = OpBuilder::atBlockEnd(module.getBody());
  auto function =
      func::FuncOp::create(builder, loc, name, builder.getFunctionType({}, {}));
  Block *body = function.addEntryBlock();
  builder.setInsertionPointToStart(body);
  SmallVector<Value> operands;
  for (auto [index, type] : llvm::enumerate(op->getOperandTypes())) {
    if (!constants.empty() && constants[index])
      operands.push_back(
          arith::ConstantOp::create(builder, loc, constants[index]));
    else
      operands.push_back(body->addArgument(type, loc));
  }
  Operation *copy = builder.clone(*op);
  copy->setOperands(operands);
  func::ReturnOp::create(builder, loc, copy->getResults());
  function.setType(
      builder.getFunctionType(body->getArgumentTypes(), op->getResultTypes()));
}

void Verifier::addProbes() {
  ModuleOp module = source.getModule();
  OpBuilder builder(module.getContext());
  auto indexType = RankedTensorType::get({}, builder.getI64Type());
  DenseMap<Type, func::FuncOp> probes;
  auto getProbe = [&](Type type) {
    func::FuncOp &probe = probes[type];
    if (!probe) {
      probe = func::FuncOp::create(
          module.getLoc(), (kProbePrefix + Twine(probes.size())).str(),
          builder.getFunctionType({indexType, type}, {}));
      probe.setPrivate();
      module.push_back(probe);
    }
    return probe;
  };
  for (auto [position, site] : llvm::enumerate(sites)) {
    Location loc = site.op->getLoc();
    builder.setInsertionPoint(site.op);
    Value index = arith::ConstantOp::create(
        builder, loc,
        DenseElementsAttr::get(indexType, static_cast<int64_t>(position)));
    auto send = [&](Value value) {
      // An entry point takes an index as such a tensor too.
      if (value.getType().isIndex())
        value = tensor::FromElementsOp::create(
            builder, loc, indexType,
            arith::IndexCastOp::create(builder, loc, builder.getI64Type(),
                                       value)
                .getResult());
      func::CallOp::create(builder, loc, getProbe(value.getType()),
                           ValueRange{index, value});
    };
    // Operands go first, since the op may overwrite one that nothing reads
    // later.
    llvm::for_each(site.op->getOperands(), send);
    builder.setInsertionPointAfter(site.op);
    send(site.op->getResult(0));
  }
}

Expected<Model> Verifier::compile(CompileOptions given) {
  options = std::move(given);
  ModuleOp module = source.getModule();
  if (getStage(module) != Stage::Tensors)
    return createStringError("--verify needs a model that is not lowered yet");
  if (Error error = fuse(module, options))
    return error;
  options.fused = true;

  // Layers repeat, so ops that are alike share their reference.
  OwningOpRef<ModuleOp> outlined = ModuleOp::create(module.getLoc());
  DenseMap<std::tuple<OperationName, Attribute, Type>, std::string> names;
  module.walk([&](FusedOpInterface op) {
    Type type = FunctionType::get(op->getContext(), op->getOperandTypes(),
                                  op->getResultTypes());
    std::string &name = names[{op->getName(), op->getAttrDictionary(), type}];
    if (name.empty()) {
      name = "reference" + std::to_string(names.size());
      outline(op, name, *outlined);
    }
    sites.push_back({op, name});
  });
  if (!sites.empty()) {
    CompileOptions plain;
    plain.fused = true;
    plain.threads = options.threads;
    plain.pipeline.kernels = false;
    if (Error error = qfuse::compile(*outlined, plain).moveInto(references))
      return error;
  }

  addProbes();
  options.resolveSymbol = [](StringRef symbol) {
    return symbol.starts_with(kProbePrefix) ? reinterpret_cast<void *>(probe)
                                            : nullptr;
  };
  return qfuse::compile(module, options);
}

qfuse_status Verifier::probe(qfuse_context *context, const qfuse_tensor *site,
                             const qfuse_tensor *value) {
  if (qfuse_status earlier = qfuse_context_status(context))
    return earlier;
  int64_t index;
  std::memcpy(&index, site->data, sizeof(index));
  Error error = activeVerifier->receive(activeVerifier->sites[index], *value);
  if (!error)
    return QFUSE_OK;
  return qfuse_fail(context, QFUSE_INTERNAL_ERROR,
                    toString(std::move(error)).c_str());
}

Error Verifier::receive(const Site &site, const qfuse_tensor &value) {
  Expected<Tensor> copy = Tensor::copyFrom(value);
  if (!copy)
    return copy.takeError();
  if (operands.size() < site.op->getNumOperands()) {
    operands.push_back(*copy);
    constants.push_back(value.flags & QFUSE_TENSOR_CONSTANT);
    return Error::success();
  }
  Error error = check(site, *copy);
  operands.clear();
  constants.clear();
  return error;
}

/// Writes `op` alone with its constants, and its other operands beside it.
/// Gives the arguments of qfuse-run that run it.
static Expected<std::string> writeReproducer(Operation *op,
                                             ArrayRef<Tensor> operands,
                                             ArrayRef<bool> isConstant,
                                             const std::string &folder) {
  if (std::error_code code = llvm::sys::fs::create_directories(folder))
    return withContext(folder, llvm::errorCodeToError(code));
  OutputFiles files;
  std::string path = folder + "/reproducer.mlir", arguments = path;
  SmallVector<ElementsAttr> constants(operands.size());
  int position = 0;
  for (auto [index, operand] : llvm::enumerate(operands)) {
    auto type = dyn_cast<ShapedType>(op->getOperand(index).getType());
    const Tensor &value = operand;
    if (isConstant[index] && type && type.hasStaticShape()) {
      constants[index] = makeConstant(type, [&](MutableArrayRef<char> bytes) {
        llvm::copy(value.getBytes(), bytes.begin());
      });
      continue;
    }
    std::string input = formatv("{0}/input{1}.npy", folder, position);
    arguments += formatv(" --input {0}={1}", position++, input);
    if (Error error = files.write(
            input, [&](raw_ostream &os) { return writeNpy(os, value); }))
      return error;
  }
  OwningOpRef<ModuleOp> module = ModuleOp::create(op->getLoc());
  outline(op, "main", *module, constants);
  if (Error error = files.write(path, [&](raw_ostream &os) {
        module->print(os, OpPrintingFlags().enableDebugInfo());
        return Error::success();
      }))
    return error;
  if (Error error = files.commit())
    return error;
  return arguments;
}

static std::string describeFlags(const CompileOptions &options) {
  std::string flags = " --verify";
  if (options.kernels == QFUSE_KERNELS_ONEDNN)
    flags += " --kernels onednn";
  if (options.kernels == QFUSE_KERNELS_OWN)
    flags += " --kernels own";
  if (options.int8 == QFUSE_INT8_SATURATING)
    flags += " --int8 saturating";
  if (options.precision == QFUSE_PRECISION_BF16)
    flags += " --precision bf16";
  if (options.precision == QFUSE_PRECISION_INT8)
    flags += " --precision int8";
  return flags;
}

Error Verifier::check(const Site &site, const Tensor &result) {
  Expected<const qfuse_function *> function = references.find(site.reference);
  if (!function)
    return function.takeError();
  StringRef name = site.op->getName().getStringRef();
  std::string location = describeLocation(site.op->getLoc());
  std::string subject = formatv("{0} at {1}", name, location);
  Expected<std::vector<Tensor>> outputs = references.run(operands, *function);
  if (!outputs)
    return withContext("the decomposition of " + subject, outputs.takeError());

  const Tensor &wanted = outputs->front();
  std::string fault = "has another shape than its decomposition";
  if (result.getShape() == wanted.getShape()) {
    Deviation deviation =
        measureDeviation(site.op, result, wanted, options.precision);
    auto show = [&](double error) {
      return result.isFloat() ? formatv("{0:e1}", error).str()
                              : formatv("{0:F0} steps", error).str();
    };
    os << formatv("verify: {0}: error {1}, limit {2}\n",
                  escapeControls(subject), show(deviation.error),
                  show(deviation.limit));
    if (deviation.isAllowed()) {
      results.push_back(llvm::json::Object{{"op", name.str()},
                                           {"location", toUTF8(location)},
                                           {"error", deviation.error},
                                           {"limit", deviation.limit}});
      return Error::success();
    }
    fault = formatv("is off by {0}, beyond the limit of {1}: element {2} is "
                    "{3:e6}, and its decomposition gives {4:e6}",
                    show(deviation.error), show(deviation.limit),
                    deviation.worst, result.getDouble(deviation.worst),
                    wanted.getDouble(deviation.worst));
  }
  Expected<std::string> arguments =
      writeReproducer(site.op, operands, constants, folder);
  return createStringError(
      subject + " " + fault + "\n" +
      (arguments ? "reproduce it with: qfuse-run " + *arguments +
                       describeFlags(options)
                 : "no reproducer: " + toString(arguments.takeError())));
}
