//===- Library.cpp - Opening a library that qfuse-compile made ------------===//

#include "Failure.h"

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include <dlfcn.h>
#include <elf.h>
#include <sys/stat.h>

using namespace qfuse::executable;

/// Gives the file's inode. The dynamic loader crashes on a file that is cut
/// short, so that is refused here: the section headers are a library's end.
static ino_t inspectFile(const std::string &path) {
  auto close = [](std::FILE *file) { std::fclose(file); };
  std::unique_ptr<std::FILE, decltype(close)> file(
      std::fopen(path.c_str(), "rbe"), close);
  struct stat status;
  if (!file || fstat(fileno(file.get()), &status) != 0)
    throw Failure{"cannot read " + path + ": " + std::strerror(errno)};
  Elf64_Ehdr header;
  if (std::fread(&header, sizeof(header), 1, file.get()) != 1 ||
      std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
    throw Failure{path + ": not a shared library"};
  uint64_t size = status.st_size;
  if (header.e_shoff > size ||
      size - header.e_shoff < header.e_shnum * sizeof(Elf64_Shdr))
    throw Failure{path + ": the library is cut short"};
  return status.st_ino;
}

/// dlopen answers a name that it has seen with the library that it loaded then,
/// even if the file has been replaced since. So the inode is spelled into the
/// name, bit by bit, as components that lead nowhere.
static std::string spellUniquely(const std::string &path, ino_t inode) {
  std::string prefix = path[0] == '/' ? "/" : "./";
  for (; inode; inode >>= 1)
    prefix += inode & 1 ? "./" : "/";
  return prefix + path;
}

static void closeLibrary(void *library) { dlclose(library); }

qfuse_status qfuse_executable_open(const char *path, int32_t threads,
                                   qfuse_executable **executable) {
  return reportFailure([&] {
    requireArgument(executable, "executable");
    *executable = nullptr;
    requireArgument(path, "path");
    std::string name = path;
    std::string unique = spellUniquely(name, inspectFile(name));
    std::unique_ptr<void, void (*)(void *)> library(
        dlopen(unique.c_str(), RTLD_NOW | RTLD_LOCAL), closeLibrary);
    if (!library) {
      std::string cause = dlerror();
      if (cause.rfind(unique + ": ", 0) == 0)
        cause.erase(0, unique.size() + 2);
      throw Failure{name + ": " + cause};
    }
    const auto *program = static_cast<const qfuse_program *>(
        dlsym(library.get(), QFUSE_PROGRAM_SYMBOL));
    if (!program)
      throw Failure{name + ": qfuse-compile did not make this library"};
    if (qfuse_status status =
            qfuse_executable_create(program, threads, executable))
      throw Failure{name + ": " + qfuse_last_error(), status};
    qfuse_executable_set_owner(*executable, closeLibrary, library.release());
  });
}
