//===- Entry.cpp - A compiled model in the cache --------------------------===//
//
// An entry holds a header, the table of weights, the object file, the summary
// of fusions and then each weight. Only the build that wrote it ever reads it.
//
//===----------------------------------------------------------------------===//

#include "Entry.h"

#include "Transforms/Fuse/Driver/Report.h"

using namespace mlir;
using namespace mlir::qfuse;
using llvm::Error;
using llvm::Expected;

static constexpr llvm::Align kWeightAlignment = llvm::Align::Constant<64>();

namespace {

struct Header {
  uint64_t weightCount, objectSize, summarySize;
};

struct WeightRecord {
  uint64_t offset;
  int64_t size, release;
};

} // namespace

template <typename Record>
static void writeRecords(raw_ostream &os, ArrayRef<Record> records) {
  os.write(reinterpret_cast<const char *>(records.data()),
           records.size() * sizeof(Record));
}

Error cache::storeEntry(const Folder &folder, const Key &key,
                        const Program &program, StringRef object) {
  std::string summary;
  llvm::raw_string_ostream summaryStream(summary);
  FusionReport::read(program.module).printSummary(summaryStream);
  Header header{program.weights.size(), object.size(), summary.size()};

  uint64_t size = sizeof(header) + header.weightCount * sizeof(WeightRecord) +
                  object.size() + summary.size();
  std::vector<WeightRecord> records;
  for (const Weight &weight : program.weights) {
    records.push_back(
        {llvm::alignTo(size, kWeightAlignment), int64_t(weight.bytes.size()),
         weight.singleUse ? QFUSE_WEIGHT_DISPOSABLE : QFUSE_WEIGHT_KEEP});
    size = records.back().offset + weight.bytes.size();
  }
  return folder.write(key, size, [&](raw_ostream &os) {
    writeRecords<Header>(os, header);
    writeRecords<WeightRecord>(os, records);
    os << object << summary;
    for (auto [weight, record] : llvm::zip(program.weights, records)) {
      os.write_zeros(record.offset - os.tell());
      os.write(weight.bytes.data(), weight.bytes.size());
    }
  });
}

Expected<Model> cache::loadEntry(const Contents &contents,
                                 const CompileOptions &options) {
  const char *start = contents.pages.get();
  const auto *header = reinterpret_cast<const Header *>(start);
  ArrayRef records(reinterpret_cast<const WeightRecord *>(header + 1),
                   header->weightCount);
  StringRef object(reinterpret_cast<const char *>(records.end()),
                   header->objectSize);
  std::vector<qfuse_weight> table;
  for (const WeightRecord &record : records)
    table.push_back({start + record.offset, record.size, record.release});
  Expected<Model> model = makeModel(
      llvm::MemoryBuffer::getMemBuffer(object, "",
                                       /*RequiresNullTerminator=*/false),
      std::move(table), contents.pages, options,
      llvm::json::Object{{"hit", true}});
  if (model && options.summary)
    *options.summary << StringRef(object.end(), header->summarySize);
  return model;
}
