//===- Library.cpp - Compiling a model to a shared library ----------------===//

#include "Program.h"

#include "KernelLibraries.h"
#include "Support/Files.h"
#include "Support/Tool.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/StringSaver.h"

using namespace mlir::qfuse;
using namespace llvm;

static Expected<std::string> findLinker() {
  std::optional<std::string> chosen = sys::Process::GetEnv("CC");
  std::string clang = "clang-" + utostr(LLVM_VERSION_MAJOR);
  for (StringRef name :
       chosen ? SmallVector<StringRef>{*chosen}
              : SmallVector<StringRef>{"cc", "gcc", "clang", clang})
    if (ErrorOr<std::string> path = sys::findProgramByName(name))
      return *path;
  return createStringError("linking needs a C compiler, and '" +
                           chosen.value_or("cc") +
                           "' is not on the PATH; install one or set CC");
}

static Error link(StringRef linker, ArrayRef<std::string> objects,
                  ArrayRef<std::string> kernels, StringRef output,
                  StringRef soname, StringRef log) {
  SmallString<128> runtime;
  if (std::error_code code = sys::fs::real_path(getRuntimePath(), runtime))
    return withContext(getRuntimePath(), errorCodeToError(code));
  BumpPtrAllocator allocator;
  StringSaver strings(allocator);
  SmallVector<StringRef> command = {linker, "-shared", "-o", output};
  append_range(command, objects);
  command.append({runtime, "-lm"});
  // The runtime is looked for beside the library first, then where it is now.
  for (StringRef argument : std::initializer_list<StringRef>{
           "--no-undefined", "-soname", soname, "-rpath", "$ORIGIN", "-rpath",
           sys::path::parent_path(runtime)})
    command.append({"-Xlinker", argument});
  // By its name alone, a user's library too is found beside the model first.
  for (StringRef library : kernels) {
    StringRef folder = sys::path::parent_path(library);
    command.append({"-L", folder, "-Xlinker", "-rpath", "-Xlinker", folder});
    command.push_back(strings.save("-l:" + sys::path::filename(library)));
  }
  std::string cause;
  if (sys::ExecuteAndWait(linker, command, std::nullopt, {"", log, log}, 0, 0,
                          &cause) == 0)
    return Error::success();
  if (ErrorOr<std::unique_ptr<MemoryBuffer>> text = MemoryBuffer::getFile(log))
    cause += (*text)->getBuffer().rtrim();
  return createStringError(linker + " could not link the library: " + cause);
}

/// The C identifier that a library's names start with: `my_net` for
/// `libmy-net.so`.
static std::string getPrefix(StringRef path) {
  StringRef stem = sys::path::stem(path);
  stem.consume_front("lib");
  std::string prefix = stem.str();
  std::replace_if(
      prefix.begin(), prefix.end(), [](char c) { return !isAlnum(c); }, '_');
  bool usable = !prefix.empty() && isAlpha(prefix[0]) &&
                !StringRef(prefix).starts_with("qfuse");
  return usable ? prefix : "model_" + prefix;
}

static Error writeLibrary(Program &program, StringRef linker, StringRef output,
                          StringRef soname) {
  uint64_t weightBytes = placeWeights(program);
  Expected<std::unique_ptr<MemoryBuffer>> object = emitObject(program);
  if (!object)
    return object.takeError();
  StringRef code = (*object)->getBuffer();
  auto kernels = findKernelLibraries(code, program.options);
  if (!kernels)
    return kernels.takeError();

  SmallString<128> folder;
  if (std::error_code cause = sys::fs::createUniqueDirectory("qfuse", folder))
    return withContext("cannot make a temporary folder",
                       errorCodeToError(cause));
  scope_exit cleanup([&] { (void)sys::fs::remove_directories(folder); });
  std::string objects[] = {(folder + "/code.o").str(),
                           (folder + "/weights.o").str()};
  llvm::for_each(objects, removeIfInterrupted);
  OutputFiles files;
  if (Error error = files.write(objects[0], code))
    return error;
  if (Error error = files.write(objects[1], [&](raw_ostream &os) {
        writeWeights(os, program, weightBytes, code);
        return Error::success();
      }))
    return error;
  if (Error error = files.commit())
    return error;
  return link(linker, objects, to_vector(make_second_range(*kernels)), output,
              soname, (folder + "/log").str());
}

Error mlir::qfuse::compileLibrary(Source source, StringRef path,
                                  const CompileOptions &options) {
  SmallString<128> headerPath(path);
  sys::path::replace_extension(headerPath, "h");
  if (path == "-" || headerPath == path)
    return createStringError("'" + path + "' cannot be the name of a library");
  Expected<Target> target = Target::parse(options.cpu);
  if (!target)
    return target.takeError();
  Expected<std::string> linker = findLinker();
  if (!linker)
    return linker.takeError();
  OutputFiles files;
  Expected<std::string> library = files.reserve(path);
  if (!library)
    return library.takeError();

  Expected<Program> program =
      Program::build(source.getModule(), *target, options);
  if (!program)
    return program.takeError();
  std::string prefix = getPrefix(path);
  program->alias = prefix + "_program";
  if (Error error =
          writeLibrary(*program, *linker, *library, sys::path::filename(path)))
    return error;
  if (Error error = files.write(headerPath, [&](raw_ostream &os) {
        printHeader(os, *program, prefix);
        return Error::success();
      }))
    return error;
  return files.commit();
}
