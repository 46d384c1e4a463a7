//===- UserPatterns.cpp - PDLL and PDL patterns from a file ---------------===//

#include "UserPatterns.h"

#include "Literals.h"
#include "Transforms/Fuse/Driver/Paths.h"
#include "UserKernels.h"
#include "mlir/Dialect/PDL/IR/PDLOps.h"
#include "mlir/Parser/Parser.h"
#include "qfuse/Dialect/QFuse/Transforms/Natives.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/Regex.h"

#include <dlfcn.h>

using namespace mlir;
using namespace mlir::qfuse;

/// Where `#include "qfuse/..."` is found: beside the installed binary that
/// holds this code, or in the sources that it was built from.
static SmallVector<std::string> getIncludeFolders() {
  SmallVector<std::string> folders;
  Dl_info info;
  SmallString<256> binary;
  if (dladdr(reinterpret_cast<void *>(&getIncludeFolders), &info) &&
      !llvm::sys::fs::real_path(info.dli_fname, binary))
    folders.push_back(binary.str().str());
  folders.push_back(llvm::sys::fs::getMainExecutable(nullptr, nullptr));
  for (std::string &folder : folders)
    folder = (llvm::sys::path::parent_path(folder) + "/../include").str();
  folders.append({QFUSE_SOURCE_INCLUDE_DIR, QFUSE_MLIR_INCLUDE_DIR});
  return folders;
}

/// Copies the PDLL file `path`, and those that it includes from `folder`, with
/// their literals quoted. Each goes to its absolute path under `root`.
static llvm::Error copyQuoted(SmallString<128> path, StringRef folder,
                              StringRef root) {
  llvm::sys::path::remove_dots(path, /*remove_dot_dot=*/true);
  std::string copy = (root + path).str();
  if (llvm::sys::fs::exists(copy))
    return llvm::Error::success();
  auto source = llvm::MemoryBuffer::getFile(path, /*IsText=*/true,
                                            /*RequiresNullTerminator=*/true,
                                            /*IsVolatile=*/true);
  if (!source)
    return llvm::createFileError(path, source.getError());
  StringRef text = (*source)->getBuffer();
  (void)llvm::sys::fs::create_directories(llvm::sys::path::parent_path(copy));
  if (llvm::Error error = llvm::writeToOutput(copy, [&](raw_ostream &os) {
        os << quoteLiterals(text);
        return llvm::Error::success();
      }))
    return error;
  llvm::Regex include(R"re(#include[[:space:]]*"([^"]*\.pdll)")re");
  for (SmallVector<StringRef> parts; include.match(text, &parts);) {
    text = text.drop_front(parts[0].end() - text.begin());
    SmallString<128> other(parts[1]);
    llvm::sys::path::make_absolute(folder, other);
    if (llvm::sys::fs::is_regular_file(other))
      if (llvm::Error error = copyQuoted(other, folder, root))
        return error;
  }
  return llvm::Error::success();
}

/// MLIR installs no PDLL parser as a library, so its tool makes the PDL.
static OwningOpRef<ModuleOp> compilePDLL(StringRef path, Location loc) {
  llvm::ErrorOr<std::string> tool =
      llvm::sys::findProgramByName("mlir-pdll", {QFUSE_MLIR_TOOLS_DIR});
  std::string major = std::to_string(LLVM_VERSION_MAJOR);
  for (const std::string &name : {"mlir-pdll-" + major, {"mlir-pdll"}})
    if (!tool)
      tool = llvm::sys::findProgramByName(name);
  if (!tool) {
    emitError(loc) << "PDLL needs mlir-pdll of MLIR " << major
                   << " on the PATH; install it, "
                      "or pass the patterns as PDL";
    return nullptr;
  }
  SmallString<128> root, source(path);
  if (std::error_code code =
          llvm::sys::fs::createUniqueDirectory("qfuse-patterns", root)) {
    emitError(loc) << "cannot create a temporary folder: " << code.message();
    return nullptr;
  }
  llvm::scope_exit cleanup(
      [&] { (void)llvm::sys::fs::remove_directories(root); });
  (void)llvm::sys::fs::real_path(path, source);
  StringRef own = llvm::sys::path::parent_path(source);
  std::string copies = (root + "/copies").str();
  if (llvm::Error error = copyQuoted(source, own, copies)) {
    emitError(loc) << toString(std::move(error));
    return nullptr;
  }

  SmallVector<std::string> folders = getIncludeFolders();
  folders.append({(copies + own).str(), own.str()});
  SmallVector<StringRef> arguments = {*tool, "-x=mlir"};
  for (const std::string &folder : folders)
    arguments.append({"-I", folder});
  std::string copy = (copies + source).str();
  std::string output = (root + "/output").str(), log = (root + "/log").str();
  arguments.append({"--", copy});
  bool compiled = llvm::sys::ExecuteAndWait(*tool, arguments, std::nullopt,
                                            {StringRef(), output, log}) == 0;
  // Locations must name the user's files, and not the copies.
  auto result = llvm::MemoryBuffer::getFile(compiled ? output : log);
  std::string text =
      result ? llvm::join(llvm::split((*result)->getBuffer(), copies), "") : "";
  if (!compiled) {
    emitError(loc) << "cannot compile the patterns\n"
                   << StringRef(text).rtrim();
    return nullptr;
  }
  return parseSourceString<ModuleOp>(text, loc.getContext(), path);
}

OwningOpRef<ModuleOp> qfuse::readUserPatterns(StringRef path,
                                              MLIRContext *context) {
  Location loc = FileLineColLoc::get(context, path, 0, 0);
  if (!llvm::sys::fs::is_regular_file(path)) {
    emitError(loc) << "cannot read the patterns: no such file";
    return nullptr;
  }
  OwningOpRef<ModuleOp> module = path.ends_with(".pdll")
                                     ? compilePDLL(path, loc)
                                     : parseSourceFile<ModuleOp>(path, context);
  return module && succeeded(parseQuotedLiterals(*module)) ? std::move(module)
                                                           : nullptr;
}

static PDLValue::Kind getKind(Type type) {
  using Kind = PDLValue::Kind;
  if (auto range = dyn_cast<pdl::RangeType>(type))
    return isa<pdl::ValueType>(range.getElementType()) ? Kind::ValueRange
                                                       : Kind::TypeRange;
  if (isa<pdl::AttributeType>(type))
    return Kind::Attribute;
  if (isa<pdl::OperationType>(type))
    return Kind::Operation;
  return isa<pdl::ValueType>(type) ? Kind::Value : Kind::Type;
}

/// PDL crashes on a call to a function that is not there, or that returns
/// something else than the call expects.
static LogicalResult verifyCall(Operation *call, StringRef name, bool known,
                                const Natives &natives) {
  if (!known)
    return emitError(call->getLoc())
           << "'" << name
           << "' is not a function of qfuse's Guards.pdll, and a "
              "pattern that is loaded at run time cannot bring C++";
  const Natives::Signature &signature = natives.signatures.at(name);
  auto fits = [](Type type, const Natives::Parameter &parameter) {
    return getKind(type) == parameter.kind;
  };
  TypeRange given = call->getOperandTypes(), taken = call->getResultTypes();
  if (!std::equal(given.begin(), given.end(), signature.parameters.begin(),
                  signature.parameters.end(), fits) ||
      !std::equal(taken.begin(), taken.end(), signature.results.begin(),
                  signature.results.end(), fits))
    return emitError(call->getLoc())
           << "'" << name
           << "' has other parameters or results in qfuse's Guards.pdll";
  for (auto [index, argument, parameter] :
       llvm::enumerate(call->getOperands(), signature.parameters)) {
    auto constant = argument.getDefiningOp<pdl::AttributeOp>();
    if (constant && constant.getValue() &&
        !parameter.accepts(*constant.getValue()))
      return emitError(call->getLoc())
             << "'" << name << "' cannot take " << *constant.getValue()
             << " as argument " << index;
  }
  return success();
}

static LogicalResult verifyCalls(pdl::PatternOp pattern,
                                 const Natives &shared) {
  WalkResult result = pattern.walk([&](Operation *op) -> WalkResult {
    if (auto call = dyn_cast<pdl::ApplyNativeConstraintOp>(op))
      return verifyCall(op, call.getName(),
                        shared.constraints.contains(call.getName()), shared);
    if (auto call = dyn_cast<pdl::ApplyNativeRewriteOp>(op))
      return verifyCall(op, call.getName(),
                        shared.builders.contains(call.getName()), shared);
    if (auto rewrite = dyn_cast<pdl::RewriteOp>(op);
        rewrite && rewrite.getName())
      return verifyCall(op, *rewrite.getName(), /*known=*/false, shared);
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

/// The matched ops of `pattern` whose two operands may be swapped.
static SmallVector<pdl::OperationOp> getCommutativeOps(pdl::PatternOp pattern) {
  return llvm::filter_to_vector(
      pattern.getBodyRegion().getOps<pdl::OperationOp>(),
      [](pdl::OperationOp op) {
        ValueRange operands = op.getOperandValues();
        return operands.size() == 2 && operands[0] != operands[1] &&
               llvm::all_of(operands.getTypes(),
                            llvm::IsaPred<pdl::ValueType>) &&
               llvm::is_contained({"qfuse.add", "qfuse.and", "qfuse.max",
                                   "qfuse.min", "qfuse.mul", "qfuse.or"},
                                  op.getOpName().value_or(""));
      });
}

/// A copy of `pattern` for each order of its commutative ops' operands.
static RewritePatternSet inEveryOrder(pdl::PatternOp pattern) {
  constexpr size_t kMostSwapped = 8;
  size_t count = std::min(getCommutativeOps(pattern).size(), kMostSwapped);
  OwningOpRef<ModuleOp> all = ModuleOp::create(pattern.getLoc());
  for (unsigned swapped : llvm::seq(1U << count)) {
    pdl::PatternOp copy = pattern.clone();
    for (auto [index, op] : llvm::enumerate(getCommutativeOps(copy))) {
      Value lhs = op.getOperandValues()[0], rhs = op.getOperandValues()[1];
      if (index < count && (swapped >> index & 1))
        op.getOperandValuesMutable().assign({rhs, lhs});
    }
    all->push_back(copy);
  }
  return PDLPatternModule(std::move(all));
}

LogicalResult qfuse::addUserPatterns(PatternSet &rewriting,
                                     PatternSet &explaining, StringRef path,
                                     ArrayRef<std::string> disabled,
                                     std::vector<std::string> &names) {
  MLIRContext *context = rewriting.patterns.getContext();
  Location loc = FileLineColLoc::get(context, path, 0, 0);
  OwningOpRef<ModuleOp> module = readUserPatterns(path, context);
  if (!module)
    return failure();
  if (module->getOps<pdl::PatternOp>().empty())
    return emitError(loc) << "the file holds no pattern";

  // The fusions' own functions rely on the patterns that call them.
  Natives shared;
  addSharedNatives(shared);
  for (pdl::PatternOp pattern : module->getOps<pdl::PatternOp>()) {
    if (failed(verifyCalls(pattern, shared)) ||
        failed(guardKernelCalls(pattern)))
      return failure();
    StringAttr name = StringAttr::get(
        context, pattern.getSymName().value_or(llvm::sys::path::stem(path)));
    names.push_back(name.str());
    if (llvm::is_contained(disabled, name.getValue()))
      continue;
    explaining.add(name.getValue(), inEveryOrder(pattern));
    addRewriteChecks(pattern, name);
    rewriting.add(name.getValue(), inEveryOrder(pattern));
  }
  bindRewriteChecks(rewriting.patterns);
  return success();
}
