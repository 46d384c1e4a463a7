//===- Files.cpp - Reading files, and writing them whole ------------------===//

#include "Files.h"

#include "Memory.h"
#include "Tool.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/SmallVectorMemoryBuffer.h"

using namespace llvm;
using namespace mlir::qfuse;

static constexpr uint64_t kLongestStream = uint64_t{1} << 32;

Error mlir::qfuse::withContext(const Twine &context, Error error) {
  if (!error)
    return error;
  std::string message;
  std::error_code code;
  handleAllErrors(std::move(error), [&](const ErrorInfoBase &cause) {
    message += (message.empty() ? "" : "\n") + cause.message();
    code = cause.convertToErrorCode();
  });
  return createStringError(code, context + ": " + message);
}

bool mlir::qfuse::isRegularFile(StringRef path) {
  return path != "-" && sys::fs::is_regular_file(path);
}

Error mlir::qfuse::checkFetched(StringRef bytes, const Twine &subject) {
  if (!bytes.starts_with("version https://git-lfs."))
    return Error::success();
  return createStringError(
      subject + " is a Git LFS pointer; fetch it with 'git lfs pull'");
}

Error mlir::qfuse::checkContents(StringRef bytes, StringRef name) {
  if (bytes.empty())
    return createStringError(name + ": the file is empty");
  return checkFetched(bytes, name + ": the file");
}

/// Reads a pipe or a device, whose length is not known and may have no end.
static Expected<std::unique_ptr<MemoryBuffer>> readStream(StringRef path) {
  bool standard = path == "-";
  Expected<sys::fs::file_t> stream = standard
                                         ? sys::fs::getStdinHandle()
                                         : sys::fs::openNativeFileForRead(path);
  if (!stream)
    return stream.takeError();
  scope_exit close([&] {
    if (!standard)
      (void)sys::fs::closeFile(*stream);
  });
  SmallVector<char, 0> bytes;
  for (size_t count = 1; count > 0;) {
    size_t size = bytes.size();
    if (size >= kLongestStream)
      return createStringError(
          "a stream may hold less than 4 GiB; give a file");
    if (size == bytes.capacity()) {
      size_t capacity = 2 * size + (1 << 16);
      if (Error error = checkMemory(capacity))
        return error;
      bytes.reserve(capacity);
    }
    bytes.resize_for_overwrite(bytes.capacity());
    if (Error error = sys::fs::readNativeFile(
                          *stream, MutableArrayRef(bytes).drop_front(size))
                          .moveInto(count))
      return error;
    bytes.truncate(size + count);
  }
  return std::make_unique<SmallVectorMemoryBuffer>(
      std::move(bytes), standard ? "<stdin>" : path,
      /*RequiresNullTerminator=*/false);
}

Expected<std::unique_ptr<MemoryBuffer>> mlir::qfuse::readFile(StringRef path,
                                                              FileUse use) {
  auto read = [&]() -> Expected<std::unique_ptr<MemoryBuffer>> {
    if (isRegularFile(path))
      return FileCopy::read(path, use);
    return readStream(path);
  };
  Expected<std::unique_ptr<MemoryBuffer>> file = read();
  if (!file)
    return withContext("cannot read " + path, file.takeError());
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
    removeIfInterrupted(temporary);
    pending.push_back({temporary, path.str()});
    return temporary;
  }
}

Error OutputFiles::write(const Twine &path,
                         function_ref<Error(raw_ostream &)> fill) {
  std::string target = path.str();
  // /dev/stdout may lead to a regular file, which others still hold open.
  bool special = target == "-" || StringRef(target).starts_with("/dev/std") ||
                 StringRef(target).starts_with("/dev/fd/") ||
                 StringRef(target).starts_with("/proc/");
  if (!special)
    (void)sys::fs::is_other(path, special);
  if (!special) {
    // A link stays one, and what it leads to is replaced.
    SmallString<128> real;
    if (!sys::fs::is_symlink_file(path) || sys::fs::real_path(path, real))
      real = target;
    if (Error error = reserve(real).moveInto(target))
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
