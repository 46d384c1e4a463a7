//===- FileCopy.cpp - A private copy of a file ----------------------------===//

#include "FileCopy.h"

#include "FileScan.h"
#include "ScratchFile.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"

using namespace llvm;
using namespace mlir::qfuse;

static thread_local std::vector<FileRecord> *watched = nullptr;

FileWatch::FileWatch(std::vector<FileRecord> &records)
    : outer(std::exchange(watched, &records)) {}

FileWatch::~FileWatch() { watched = outer; }

Expected<std::unique_ptr<FileCopy>> FileCopy::read(StringRef path, FileUse use,
                                                   StringRef location) {
  Expected<int> file = sys::fs::openNativeFileForRead(path);
  if (!file)
    return file.takeError();
  scope_exit closeFile([&] { close(*file); });
  struct stat status;
  if (fstat(*file, &status) != 0)
    return errorCodeToError(errnoAsErrorCode());
  size_t size = status.st_size;

  std::unique_ptr<FileCopy> copy(new FileCopy);
  uint64_t digest = 0;
  if (use == FileUse::Weights)
    if (Error error = copyToDisk(*file, size, digest).moveInto(copy->pages))
      return error;
  if (!copy->pages)
    if (Error error = copyToMemory(*file, size, digest).moveInto(copy->pages))
      return error;
  if (hasChanged(*file, status))
    return fileChanged();

  copy->path = path.str();
  copy->init(copy->pages.get(), copy->pages.get() + size,
             /*RequiresNullTerminator=*/false);
  if (watched)
    watched->push_back({location.str(), digest, copy->pages, size});
  return copy;
}
