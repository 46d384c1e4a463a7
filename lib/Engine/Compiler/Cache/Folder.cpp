//===- Folder.cpp - The cache's files -------------------------------------===//

#include "Folder.h"

#include "Support/FileScan.h"
#include "Support/Files.h"
#include "Support/ScratchFile.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

#include <dirent.h>
#include <random>
#include <sys/file.h>

using namespace mlir::qfuse;
using namespace mlir::qfuse::cache;
using namespace llvm;

static constexpr uint64_t kDefaultLimit = uint64_t{8} << 30;
static constexpr StringLiteral kWhole = ".qfuse", kPartial = ".qfuse-partial";
static constexpr int kReading = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;

static Error getSystemError() { return errorCodeToError(errnoAsErrorCode()); }

static bool isPrivate(const struct stat &status) {
  return (status.st_uid == geteuid() || status.st_uid == 0) &&
         !(status.st_mode & (S_IWGRP | S_IWOTH));
}

static std::string getName(const Key &key, const Twine &suffix = kWhole) {
  return (toHex(key, /*LowerCase=*/true) + suffix).str();
}

/// The last bytes of a file whose others have this digest.
static uint64_t getSeal(const Key &key, uint64_t digest) {
  return getDigest(toStringRef(key)) ^ digest;
}

Expected<std::unique_ptr<Folder>> Folder::open(const CacheOptions &options) {
  auto refuse = [&](Error error) {
    return withContext("cannot use " + options.folder + " as a cache",
                       std::move(error));
  };
  // No shell has seen a provider's option, a C string or `--cache-dir=~/x`.
  SmallString<128> path;
  sys::fs::expand_tilde(options.folder, path);
  if (std::error_code code = sys::fs::create_directories(
          path, /*IgnoreExisting=*/true, sys::fs::owner_all))
    return refuse(errorCodeToError(code));
  int descriptor = ::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0)
    return refuse(getSystemError());
  std::unique_ptr<Folder> folder(
      new Folder(descriptor, options.limit ? options.limit : kDefaultLimit));
  struct stat status;
  if (fstat(descriptor, &status) != 0 || !isPrivate(status))
    return refuse(createStringError(
        "other users can write to it, and a cache holds code that this process "
        "would run; choose a folder of your own, or run 'chmod go-w' on it"));
  return folder;
}

Folder::~Folder() { close(descriptor); }

std::optional<Contents> Folder::read(const Key &key) const {
  int file = openat(descriptor, getName(key).c_str(), kReading);
  if (file < 0)
    return std::nullopt;
  scope_exit closeFile([&] { close(file); });
  struct stat status;
  uint64_t digest = 0, seal = 0;
  if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) ||
      !isPrivate(status) || status.st_size < off_t{sizeof(seal)})
    return std::nullopt;
  // A mapping would crash the process if the file were cut short later.
  size_t size = status.st_size - sizeof(seal);
  std::optional<std::shared_ptr<char>> pages =
      expectedToOptional(copyToMemory(file, size, digest));
  if (!pages || pread(file, &seal, sizeof(seal), size) != sizeof(seal) ||
      seal != getSeal(key, digest))
    return std::nullopt;
  // The time of a file is that of its last use.
  futimens(file, nullptr);
  return Contents{*pages, size};
}

/// A writer holds a lock on its file for as long as its process lives.
static bool isBeingWritten(int folder, const char *name) {
  int file = openat(folder, name, kReading);
  if (file < 0)
    return false;
  bool held = flock(file, LOCK_SH | LOCK_NB) != 0 &&
              errnoAsErrorCode() == std::errc::operation_would_block;
  close(file);
  return held;
}

void Folder::shrinkTo(uint64_t bytes) const {
  DIR *listing =
      fdopendir(openat(descriptor, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!listing)
    return;
  scope_exit closeListing([&] { closedir(listing); });
  std::vector<std::tuple<time_t, long, std::string, uint64_t>> files;
  uint64_t total = 0;
  while (const dirent *item = readdir(listing)) {
    // The folder may hold other files too, which are left alone.
    StringRef name = item->d_name;
    struct stat status;
    if (name.take_while(isHexDigit).size() != 2 * sizeof(Key) ||
        fstatat(descriptor, item->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
      continue;
    if (name.ends_with(kPartial) && !isBeingWritten(descriptor, item->d_name))
      unlinkat(descriptor, item->d_name, 0);
    if (!name.ends_with(kWhole))
      continue;
    files.emplace_back(status.st_mtim.tv_sec, status.st_mtim.tv_nsec, name,
                       status.st_size);
    total += status.st_size;
  }
  llvm::sort(files);
  for (const auto &[seconds, nanoseconds, name, size] : files) {
    if (total <= bytes)
      break;
    unlinkat(descriptor, name.c_str(), 0);
    total -= size;
  }
}

static Error writeSealed(int file, const Key &key, uint64_t size,
                         function_ref<void(raw_ostream &)> fill) {
  raw_fd_ostream os(file, /*shouldClose=*/false);
  os.SetBufferSize(1 << 16);
  auto finish = [&] {
    os.flush();
    std::error_code code = os.error();
    os.clear_error();
    return errorCodeToError(code);
  };
  fill(os);
  if (Error error = finish())
    return error;
  Expected<uint64_t> digest = scanFile(file, size);
  if (!digest)
    return digest.takeError();
  uint64_t seal = getSeal(key, *digest);
  os.write(reinterpret_cast<const char *>(&seal), sizeof(seal));
  return finish();
}

Error Folder::write(const Key &key, uint64_t size,
                    function_ref<void(raw_ostream &)> fill) const {
  uint64_t room = size + sizeof(uint64_t);
  if (room > limit)
    return createStringError("it needs " + Twine(room) +
                             " bytes, and the limit is " + Twine(limit));
  if (!mayWriteFileOf(room))
    return errorCodeToError(std::make_error_code(std::errc::file_too_large));
  std::string name = getName(key);
  unlinkat(descriptor, name.c_str(), 0);
  shrinkTo(limit - room);

  std::string draft =
      getName(key, "." + Twine(std::random_device()()) + kPartial);
  int file = openat(descriptor, draft.c_str(),
                    O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (file < 0)
    return getSystemError();
  scope_exit cleanUp([&] {
    unlinkat(descriptor, draft.c_str(), 0);
    close(file);
  });
  flock(file, LOCK_EX);
  // A disk that lacks the room is then not filled up first.
  if (fallocate(file, 0, 0, room) != 0 &&
      errnoAsErrorCode() == std::errc::no_space_on_device)
    return getSystemError();
  if (Error error = writeSealed(file, key, size, fill))
    return error;
  if (renameat(descriptor, draft.c_str(), descriptor, name.c_str()) != 0)
    return getSystemError();
  // Other writers may have taken the same room.
  shrinkTo(limit);
  return Error::success();
}
