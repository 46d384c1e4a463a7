//===- UserPatterns.cpp - PDLL and PDL patterns from a file ---------------===//

#include "UserPatterns.h"

#include "Transforms/Fuse/Driver/Paths.h"
#include "mlir/Dialect/PDL/IR/PDLOps.h"
#include "mlir/Parser/Parser.h"
#include "qfuse/Dialect/QFuse/Transforms/Natives.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"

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
  SmallString<128> output, errors;
  std::error_code code =
      llvm::sys::fs::createTemporaryFile("qfuse-patterns", "mlir", output);
  llvm::FileRemover removeOutput(output);
  if (!code)
    code = llvm::sys::fs::createTemporaryFile("qfuse-patterns", "log", errors);
  llvm::FileRemover removeErrors(errors);
  if (code) {
    emitError(loc) << "cannot create a temporary file: " << code.message();
    return nullptr;
  }

  SmallVector<std::string> folders = getIncludeFolders();
  if (StringRef own = llvm::sys::path::parent_path(path); !own.empty())
    folders.push_back(own.str());
  SmallVector<StringRef> arguments = {*tool, "-x=mlir"};
  for (const std::string &folder : folders)
    arguments.append({"-I", folder});
  arguments.append({"--", path});
  if (llvm::sys::ExecuteAndWait(*tool, arguments, std::nullopt,
                                {StringRef(), output.str(), errors.str()}) !=
      0) {
    auto log = llvm::MemoryBuffer::getFile(errors);
    emitError(loc) << "cannot compile the patterns\n"
                   << (log ? (*log)->getBuffer().rtrim() : "");
    return nullptr;
  }
  return parseSourceFile<ModuleOp>(output, loc.getContext());
}

OwningOpRef<ModuleOp> qfuse::readUserPatterns(StringRef path,
                                              MLIRContext *context) {
  Location loc = FileLineColLoc::get(context, path, 0, 0);
  if (!llvm::sys::fs::is_regular_file(path)) {
    emitError(loc) << "cannot read the patterns: no such file";
    return nullptr;
  }
  return path.ends_with(".pdll") ? compilePDLL(path, loc)
                                 : parseSourceFile<ModuleOp>(path, context);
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

static RewritePatternSet asPatternSet(pdl::PatternOp pattern) {
  OwningOpRef<ModuleOp> single = ModuleOp::create(pattern.getLoc());
  single->push_back(pattern->clone());
  return PDLPatternModule(std::move(single));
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
    if (failed(verifyCalls(pattern, shared)))
      return failure();
    StringAttr name = StringAttr::get(
        context, pattern.getSymName().value_or(llvm::sys::path::stem(path)));
    names.push_back(name.str());
    if (llvm::is_contained(disabled, name.getValue()))
      continue;
    explaining.add(name.getValue(), asPatternSet(pattern));
    addRewriteChecks(pattern, name);
    rewriting.add(name.getValue(), asPatternSet(pattern));
  }
  bindRewriteChecks(rewriting.patterns);
  return success();
}
