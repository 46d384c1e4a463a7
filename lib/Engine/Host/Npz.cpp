//===- Npz.cpp - Reading .npz archives ------------------------------------===//

#include "Npy.h"
#include "Support/Files.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/DataExtractor.h"

#include <zlib.h>

using namespace llvm;
using namespace mlir::qfuse;

namespace {

/// A 32-bit field with this value stands for one in the ZIP64 extension.
constexpr uint32_t kInZip64 = 0xffffffff;

/// One entry of the archive's central directory.
struct Member {
  StringRef name;
  bool encrypted;
  uint16_t method;
  uint32_t checksum;
  uint64_t storedSize, size, headerOffset;
};

Error damaged() {
  return createStringError("the .npz archive is damaged or cut short");
}

/// Gives the offset of the central directory and the number of its entries.
Expected<std::pair<uint64_t, uint64_t>> findDirectory(DataExtractor archive) {
  StringRef bytes = archive.getData();
  size_t end = bytes.rfind("PK\5\6");
  if (end == StringRef::npos)
    return damaged();
  DataExtractor::Cursor at(end + 10);
  uint64_t count = archive.getU16(at);
  archive.skip(at, 4);
  uint64_t offset = archive.getU32(at);
  if (end >= 20 && bytes.substr(end - 20).starts_with("PK\6\7")) {
    at.seek(end - 12);
    at.seek(archive.getU64(at));
    archive.skip(at, 32);
    count = archive.getU64(at);
    archive.skip(at, 8);
    offset = archive.getU64(at);
  }
  if (errorToBool(at.takeError()))
    return damaged();
  return std::pair(offset, count);
}

Expected<Member> readMember(DataExtractor archive, uint64_t &offset) {
  Member member;
  DataExtractor::Cursor at(offset);
  bool marked = archive.getBytes(at, 4) == "PK\1\2";
  archive.skip(at, 4);
  member.encrypted = archive.getU16(at) & 1;
  member.method = archive.getU16(at);
  archive.skip(at, 4);
  member.checksum = archive.getU32(at);
  member.storedSize = archive.getU32(at);
  member.size = archive.getU32(at);
  uint16_t nameLength = archive.getU16(at);
  uint16_t extraLength = archive.getU16(at);
  uint16_t commentLength = archive.getU16(at);
  archive.skip(at, 8);
  member.headerOffset = archive.getU32(at);
  member.name = archive.getBytes(at, nameLength);

  uint64_t extraEnd = at.tell() + extraLength;
  while (at && at.tell() + 4 <= extraEnd) {
    uint16_t kind = archive.getU16(at);
    uint16_t length = archive.getU16(at);
    uint64_t next = at.tell() + length;
    if (kind == 1)
      for (uint64_t *field :
           {&member.size, &member.storedSize, &member.headerOffset})
        if (*field == kInZip64)
          *field = archive.getU64(at);
    at.seek(next);
  }
  offset = extraEnd + commentLength;
  if (errorToBool(at.takeError()) || !marked)
    return damaged();
  return member;
}

Expected<Tensor> inflateBytes(StringRef stored, uint64_t size) {
  // No deflate stream expands further, so a larger claim needs no memory.
  if (size / 1032 > stored.size())
    return damaged();
  Expected<Tensor> result =
      Tensor::allocate(QFUSE_U8, static_cast<int64_t>(size));
  if (!result)
    return result;
  z_stream stream = {};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK)
    return createStringError("out of memory");
  llvm::scope_exit cleanup([&] { inflateEnd(&stream); });
  stream.next_in = const_cast<Bytef *>(stored.bytes_begin());
  stream.next_out = reinterpret_cast<Bytef *>(result->data());
  int status = Z_OK;
  while (status == Z_OK) {
    // zlib counts in 32 bits.
    stream.avail_in = std::min<uint64_t>(stored.size() - stream.total_in, ~0u);
    stream.avail_out = std::min<uint64_t>(size - stream.total_out, ~0u);
    status = inflate(&stream, Z_NO_FLUSH);
  }
  if (status != Z_STREAM_END || stream.total_out != size)
    return damaged();
  return result;
}

Expected<Tensor> extract(DataExtractor archive, const Member &member) {
  if (member.encrypted || (member.method != 0 && member.method != Z_DEFLATED))
    return createStringError("only stored and deflated members are supported");
  DataExtractor::Cursor at(member.headerOffset);
  archive.skip(at, 26);
  uint64_t nameLength = archive.getU16(at);
  uint64_t extraLength = archive.getU16(at);
  archive.skip(at, nameLength + extraLength);
  StringRef bytes = archive.getBytes(at, member.storedSize);
  if (errorToBool(at.takeError()))
    return damaged();

  Tensor inflated;
  if (member.method == Z_DEFLATED) {
    if (Error error = inflateBytes(bytes, member.size).moveInto(inflated))
      return error;
    bytes = inflated.getBytes();
  }
  if (crc32_z(0, bytes.bytes_begin(), bytes.size()) != member.checksum)
    return createStringError("the checksum does not match");
  return parseNpy(bytes);
}

} // namespace

Expected<NamedTensors> mlir::qfuse::parseNpz(StringRef bytes) {
  DataExtractor archive(bytes, /*IsLittleEndian=*/true, /*AddressSize=*/8);
  auto directory = findDirectory(archive);
  if (!directory)
    return directory.takeError();
  auto [offset, count] = *directory;
  NamedTensors tensors;
  uint64_t storedBytes = 0;
  for (uint64_t i = 0; i < count; ++i) {
    Expected<Member> member = readMember(archive, offset);
    if (!member)
      return member.takeError();
    // Members that overlap could expand without bound.
    storedBytes += member->storedSize;
    if (storedBytes > bytes.size())
      return damaged();
    Expected<Tensor> tensor = extract(archive, *member);
    if (!tensor)
      return withContext(member->name, tensor.takeError());
    member->name.consume_back(".npy");
    tensors.emplace_back(member->name, *tensor);
  }
  return tensors;
}
