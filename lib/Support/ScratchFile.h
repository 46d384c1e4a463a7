//===- ScratchFile.h - Where private copies of files go ---------*- C++ -*-===//
//
// The runtime uses this too, so it needs nothing of LLVM's.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_LIB_SUPPORT_SCRATCHFILE_H
#define QFUSE_LIB_SUPPORT_SCRATCHFILE_H

#include <cstdint>
#include <cstdlib>

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>

namespace mlir::qfuse {

/// Whether the process may write a file of `size`. Trying would end it.
inline bool mayWriteFileOf(uint64_t size) {
  rlimit limit;
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && size <= limit.rlim_cur;
}

/// Opens a file with no name in $TMPDIR or /var/tmp, with room for `size`
/// bytes. Its pages, unlike memory's, can be dropped and read again. Gives -1
/// if memory serves better: the size is small, or the folder is read-only, is
/// nearly full or is itself in memory.
inline int openScratchFile(uint64_t size, bool executable) {
  if (size < (1 << 20) || !mayWriteFileOf(size))
    return -1;
  const char *folder = std::getenv("TMPDIR");
  int file = open(folder && *folder ? folder : "/var/tmp",
                  O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, S_IRWXU);
  if (file < 0)
    return -1;
  struct statfs system;
  if (fstatfs(file, &system) == 0 && system.f_type != TMPFS_MAGIC &&
      system.f_bavail * system.f_bsize / 2 > size &&
      !(executable && (system.f_flags & ST_NOEXEC))) {
    // This only makes writing quicker, so it may fail.
    (void)fallocate(file, 0, 0, size);
    return file;
  }
  close(file);
  return -1;
}

/// Whether `file` has been written to since it had the status `before`.
inline bool hasChanged(int file, const struct stat &before) {
  struct stat now;
  return fstat(file, &now) != 0 || now.st_size != before.st_size ||
         now.st_mtim.tv_sec != before.st_mtim.tv_sec ||
         now.st_mtim.tv_nsec != before.st_mtim.tv_nsec;
}

} // namespace mlir::qfuse

#endif // QFUSE_LIB_SUPPORT_SCRATCHFILE_H
