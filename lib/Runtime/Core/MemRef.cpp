//===- MemRef.cpp - From MLIR's memrefs to tensor records -----------------===//

#include "qfuse-c/Runtime.h"

namespace {
/// The start of MLIR's descriptor. The extents follow it, and then the strides.
struct Descriptor {
  void *allocated;
  char *aligned;
  int64_t offset;
};
} // namespace

static bool isRowMajor(int64_t rank, const int64_t *extents,
                       const int64_t *strides) {
  bool matches = true;
  uint64_t inner = 1;
  for (int64_t axis = rank - 1; axis >= 0; --axis) {
    if (extents[axis] == 0)
      return true;
    matches &= extents[axis] == 1 || uint64_t(strides[axis]) == inner;
    inner *= extents[axis];
  }
  return matches;
}

static qfuse_tensor describe(qfuse_dtype dtype, uint32_t flags, int64_t rank,
                             const Descriptor *memref) {
  const auto *extents = reinterpret_cast<const int64_t *>(memref + 1);
  const int64_t *strides = extents + rank;
  // An empty input may have no address to add the offset to.
  char *data = memref->aligned;
  if (data)
    data += memref->offset * qfuse_dtype_size(dtype);
  return {data,    dtype,
          flags,   rank,
          extents, isRowMajor(rank, extents, strides) ? nullptr : strides};
}

#define QFUSE_DEFINE_DESCRIBE(type, dtype)                                     \
  qfuse_tensor *qfuse_describe_##type(qfuse_tensor *record, uint32_t flags,    \
                                      int64_t rank, const void *descriptor) {  \
    *record = describe(dtype, flags, rank,                                     \
                       static_cast<const Descriptor *>(descriptor));           \
    return record + 1;                                                         \
  }
QFUSE_MEMREF_TYPES(QFUSE_DEFINE_DESCRIBE)
