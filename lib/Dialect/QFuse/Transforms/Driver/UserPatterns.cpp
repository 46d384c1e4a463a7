//===- UserPatterns.cpp - PDLL and PDL patterns from a file ---------------===//

#include "PatternSets.h"

#include "Driver/Paths.h"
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
  for (StringRef name : {"mlir-pdll-22", "mlir-pdll"})
    if (!tool)
      tool = llvm::sys::findProgramByName(name);
  if (!tool) {
    emitError(loc)
        << "PDLL needs mlir-pdll of MLIR 22 on the PATH; install it, "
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

/// PDL crashes on a call to a function that is not there, or that returns less
/// than the call expects.
static LogicalResult verifyCalls(pdl::PatternOp pattern, Location loc) {
  const Natives &natives = Natives::get();
  WalkResult result =
      pattern.walk([&](Operation *op) -> WalkResult {
        StringRef name;
        bool known = true;
        if (auto call = dyn_cast<pdl::ApplyNativeConstraintOp>(op))
          known = natives.constraints.contains(name = call.getName()) &&
                  call.getNumResults() == 0;
        else if (auto call = dyn_cast<pdl::ApplyNativeRewriteOp>(op))
          known = natives.builders.contains(name = call.getName());
        else if (auto rewrite = dyn_cast<pdl::RewriteOp>(op))
          known = (name = rewrite.getName().value_or("")).empty();
        if (known)
          return WalkResult::advance();
        return emitError(loc)
               << "'" << name
               << "' is not a function of qfuse's Guards.pdll, and a "
                  "pattern that is loaded at run time cannot bring C++";
      });
  return failure(result.wasInterrupted());
}

LogicalResult qfuse::addUserPatterns(PatternSets &sets, StringRef path,
                                     ArrayRef<std::string> disabled,
                                     std::vector<std::string> &names) {
  MLIRContext *context = sets.rewriting.getContext();
  Location loc = FileLineColLoc::get(context, path, 0, 0);
  if (!llvm::sys::fs::is_regular_file(path))
    return emitError(loc) << "cannot read the patterns: no such file";
  OwningOpRef<ModuleOp> module = path.ends_with(".pdll")
                                     ? compilePDLL(path, loc)
                                     : parseSourceFile<ModuleOp>(path, context);
  if (!module)
    return failure();
  if (module->getOps<pdl::PatternOp>().empty())
    return emitError(loc) << "the file holds no pattern";

  for (pdl::PatternOp pattern : module->getOps<pdl::PatternOp>()) {
    if (failed(verifyCalls(pattern, loc)))
      return failure();
    StringAttr name = StringAttr::get(
        context, pattern.getSymName().value_or(llvm::sys::path::stem(path)));
    names.push_back(name.str());
    if (llvm::is_contained(disabled, name.getValue()))
      continue;
    auto builder =
        OpBuilder::atBlockBegin(&pattern.getRewriter().getBodyRegion().front());
    Value argument = pdl::AttributeOp::create(builder, loc, name);
    pdl::ApplyNativeRewriteOp::create(builder, loc, TypeRange(),
                                      "CountApplication", argument);
    sets.add(name.getValue(), [&](RewritePatternSet &patterns) {
      OwningOpRef<ModuleOp> single = ModuleOp::create(loc);
      single->push_back(pattern->clone());
      patterns.add(PDLPatternModule(std::move(single)));
    });
  }
  return success();
}
