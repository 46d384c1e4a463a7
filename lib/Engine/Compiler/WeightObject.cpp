//===- WeightObject.cpp - A library's weights, as an object file ----------===//
//
// LLVM's writer would hold several copies of the weights. The section is a
// large one, which the linker puts past all that 32-bit offsets reach.
//
//===----------------------------------------------------------------------===//

#include "Program.h"

#include "llvm/BinaryFormat/ELF.h"
#include "llvm/Support/MathExtras.h"

#include <cstring>

using namespace mlir::qfuse;
using namespace llvm;

static constexpr StringLiteral kWeightSymbol = "qfuse_weight_data";
static constexpr uint64_t kWeightAlignment = 64;

template <typename T>
static void writeRecord(raw_ostream &os, const T &record) {
  os.write(reinterpret_cast<const char *>(&record), sizeof(record));
}

uint64_t mlir::qfuse::placeWeights(Program &program) {
  uint64_t offset = 0;
  program.weightSymbol = kWeightSymbol;
  for (const Weight &weight : program.weights) {
    program.weightTable.push_back({reinterpret_cast<void *>(offset),
                                   static_cast<int64_t>(weight.bytes.size()),
                                   QFUSE_WEIGHT_MAPPED});
    offset += alignTo(weight.bytes.size(), kWeightAlignment);
  }
  return offset;
}

void mlir::qfuse::writeWeights(raw_ostream &os, const Program &program,
                               uint64_t size, StringRef code) {
  using namespace ELF;
  std::string names(1, '\0');
  auto addName = [&](StringRef name) {
    Elf64_Word offset = names.size();
    names += name.str() + '\0';
    return offset;
  };
  enum : Elf64_Half { Data = 1, Symbols, Names, Stack, SectionCount };
  Elf64_Sym symbols[2] = {{},
                          {addName(kWeightSymbol), STB_GLOBAL << 4 | STT_OBJECT,
                           STV_HIDDEN, Data, 0, size}};
  Elf64_Ehdr header;
  std::memcpy(&header, code.data(), sizeof(header));
  header.e_shoff = sizeof(header) + size;
  header.e_shnum = SectionCount;
  header.e_shstrndx = Names;

  Elf64_Shdr sections[SectionCount] = {};
  auto describe = [&](int index, StringRef name, Elf64_Word type,
                      uint64_t offset, uint64_t bytes) {
    sections[index] = {addName(name), type, 0, 0, offset, bytes, 0, 0, 1, 0};
  };
  uint64_t tables = header.e_shoff + sizeof(sections);
  describe(Data, ".lrodata", SHT_PROGBITS, sizeof(header), size);
  describe(Symbols, ".symtab", SHT_SYMTAB, tables, sizeof(symbols));
  describe(Stack, ".note.GNU-stack", SHT_PROGBITS, tables, 0);
  describe(Names, ".strtab", SHT_STRTAB, tables + sizeof(symbols), 0);
  sections[Names].sh_size = names.size();
  sections[Data].sh_flags =
      SHF_ALLOC | (header.e_machine == EM_X86_64 ? SHF_X86_64_LARGE : 0);
  sections[Data].sh_addralign = kWeightAlignment;
  sections[Symbols].sh_link = Names;
  sections[Symbols].sh_info = 1;
  sections[Symbols].sh_entsize = sizeof(Elf64_Sym);

  writeRecord(os, header);
  for (const Weight &weight : program.weights) {
    os.write(weight.bytes.data(), weight.bytes.size());
    os.write_zeros(-weight.bytes.size() % kWeightAlignment);
  }
  writeRecord(os, sections);
  writeRecord(os, symbols);
  os << names;
}
