//===- Files.cpp - Reading files, and writing them whole ------------------===//

#include "qfuse/ExecutionEngine/Files.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"

using namespace llvm;
using namespace mlir::qfuse;

Error mlir::qfuse::withContext(const Twine &context, Error error) {
  if (!error)
    return error;
  return createStringError(context + ": " + toString(std::move(error)));
}

bool mlir::qfuse::isRegularFile(StringRef path) {
  return path != "-" && sys::fs::is_regular_file(path);
}

Error mlir::qfuse::checkContents(StringRef bytes, StringRef name) {
  if (bytes.empty())
    return createStringError(name + ": the file is empty");
  if (bytes.starts_with("version https://git-lfs."))
    return createStringError(
        name + ": the file is a Git LFS pointer; fetch it with 'git lfs pull'");
  return Error::success();
}

Expected<std::unique_ptr<MemoryBuffer>> mlir::qfuse::readFile(StringRef path) {
  ErrorOr<std::unique_ptr<MemoryBuffer>> file =
      MemoryBuffer::getFileOrSTDIN(path, /*IsText=*/false,
                                   /*RequiresNullTerminator=*/false);
  if (!file)
    return createStringError("cannot read " + path + ": " +
                             file.getError().message());
  if (Error error =
          checkContents((*file)->getBuffer(), (*file)->getBufferIdentifier()))
    return error;
  return std::move(*file);
}

static Error cannotWrite(const Twine &path, std::error_code code) {
  return createStringError("cannot write " + path + ": " + code.message());
}

OutputFiles::~OutputFiles() {
  for (const Pending &file : pending)
    (void)sys::fs::remove(file.temporary);
}

Expected<std::string> OutputFiles::reserve(const Twine &path) {
  if (sys::fs::is_directory(path))
    return cannotWrite(path, std::make_error_code(std::errc::is_a_directory));
  // Not createUniqueFile, which would replace any '%' in the path itself.
  for (unsigned attempt = 0;; ++attempt) {
    std::string temporary = (path + ".partial" + Twine(attempt)).str();
    std::error_code code;
    raw_fd_ostream created(temporary, code, sys::fs::CD_CreateNew);
    if (code == std::errc::file_exists)
      continue;
    if (code)
      return cannotWrite(path, code);
    pending.push_back({temporary, path.str()});
    return temporary;
  }
}

Error OutputFiles::write(const Twine &path,
                         function_ref<Error(raw_ostream &)> fill) {
  std::string target = path.str();
  if (target != "-" && !sys::fs::is_symlink_file(path)) {
    bool special = false;
    (void)sys::fs::is_other(path, special);
    if (!special)
      if (Error error = reserve(path).moveInto(target))
        return error;
  }
  std::error_code code;
  raw_fd_ostream os(target, code);
  if (code)
    return cannotWrite(path, code);
  Error error = fill(os);
  os.flush();
  code = os.error();
  os.clear_error();
  if (error || !code)
    return error;
  return cannotWrite(path, code);
}

Error OutputFiles::write(const Twine &path, StringRef text) {
  return write(path, [&](raw_ostream &os) {
    os << text;
    return Error::success();
  });
}

Error OutputFiles::commit() {
  for (const Pending &file : pending)
    if (std::error_code code = sys::fs::rename(file.temporary, file.path))
      return cannotWrite(file.path, code);
  pending.clear();
  return Error::success();
}
