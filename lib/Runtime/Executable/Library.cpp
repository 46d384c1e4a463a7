//===- Library.cpp - Opening a library that qfuse-compile made ------------===//

#include "../../Support/ScratchFile.h"
#include "Failure.h"

#include <atomic>
#include <cerrno>
#include <cstring>
#include <memory>

#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

using namespace qfuse::executable;

namespace {

struct Descriptor {
  explicit Descriptor(int number = -1) : number(number) {}
  Descriptor(const Descriptor &) = delete;
  ~Descriptor() { reset(-1); }

  void reset(int next) {
    if (number >= 0)
      close(number);
    number = next;
  }

  int number;
};

/// The dynamic loader maps a library's file, and the process would crash if
/// that were overwritten. So it is given a copy that has no name.
struct Library {
  ~Library() {
    if (handle)
      dlclose(handle);
  }

  /// It stays open for debuggers and the Python package to read.
  Descriptor copy;
  void *handle = nullptr;
};

} // namespace

/// The dynamic loader crashes on a file that is cut short, so that is refused
/// here: the section headers are a library's end.
static void checkHeader(int file, uint64_t size, const std::string &path) {
  Elf64_Ehdr header;
  if (pread(file, &header, sizeof(header), 0) != sizeof(header) ||
      std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
    throw Failure{path + ": not a shared library"};
  if (header.e_shoff > size ||
      size - header.e_shoff < header.e_shnum * sizeof(Elf64_Shdr))
    throw Failure{path + ": the library is cut short"};
}

static bool transfer(int from, int to, off_t size) {
  off_t offset = 0;
  while (to >= 0 && offset < size)
    if (sendfile(to, from, &offset, size - offset) <= 0)
      return false;
  return offset == size;
}

static void copyLibrary(const std::string &path, Descriptor &copy) {
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status;
  if (file.number < 0 || fstat(file.number, &status) != 0)
    throw Failure{"cannot read " + path + ": " + std::strerror(errno)};
  checkHeader(file.number, status.st_size, path);

  int cause = mlir::qfuse::mayWriteFileOf(status.st_size) ? 0 : EFBIG;
  copy.reset(mlir::qfuse::openScratchFile(status.st_size, /*executable=*/true));
  if (!cause && !transfer(file.number, copy.number, status.st_size)) {
    copy.reset(memfd_create("qfuse-library", MFD_CLOEXEC));
    if (!transfer(file.number, copy.number, status.st_size))
      cause = errno ? errno : EIO;
  }
  if (mlir::qfuse::hasChanged(file.number, status))
    throw Failure{path + ": the file changed while it was being read"};
  if (cause)
    throw Failure{"cannot copy " + path + ": " + std::strerror(cause)};
}

/// dlopen answers a name that it has seen with the library that it loaded then,
/// which may outlive its descriptor. So a serial number is spelled into the
/// name, bit by bit, as components that lead nowhere. The process is named
/// because to a debugger /proc/self is another.
static std::string getPath(const Descriptor &file) {
  char process[32] = "";
  if (readlink("/proc/self", process, sizeof(process) - 1) < 0)
    throw Failure{"loading a library needs /proc", QFUSE_UNSUPPORTED};
  static std::atomic<uint64_t> loads = 0;
  std::string path = "/proc/" + std::string(process) + "/fd/";
  for (uint64_t serial = ++loads; serial; serial >>= 1)
    path += serial & 1 ? "./" : "/";
  return path + std::to_string(file.number);
}

qfuse_status qfuse_executable_open(const char *path, int32_t threads,
                                   qfuse_executable **executable) {
  return reportFailure([&] {
    requireArgument(executable, "executable");
    *executable = nullptr;
    requireArgument(path, "path");
    std::string name = path;
    auto library = std::make_unique<Library>();
    copyLibrary(name, library->copy);
    std::string copy = getPath(library->copy);
    library->handle = dlopen(copy.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!library->handle) {
      std::string cause = dlerror();
      if (cause.rfind(copy + ": ", 0) == 0)
        cause.erase(0, copy.size() + 2);
      throw Failure{name + ": " + cause};
    }
    const auto *program = static_cast<const qfuse_program *>(
        dlsym(library->handle, QFUSE_PROGRAM_SYMBOL));
    if (!program)
      throw Failure{name + ": qfuse-compile did not make this library"};
    if (qfuse_status status =
            qfuse_executable_create(program, threads, executable))
      throw Failure{name + ": " + qfuse_last_error(), status};
    qfuse_executable_set_owner(
        *executable,
        [](void *library) { delete static_cast<Library *>(library); },
        library.release());
  });
}
