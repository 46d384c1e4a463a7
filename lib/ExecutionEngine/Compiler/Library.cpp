//===- Library.cpp - Compiling a model to a shared library ----------------===//

#include "Program.h"

#include "qfuse/ExecutionEngine/Files.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/BinaryFormat/ELF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"

using namespace mlir::qfuse;
using namespace llvm;

static constexpr StringLiteral kWeightSymbol = "qfuse_weight_data";
static constexpr uint64_t kWeightAlignment = 64;

template <typename T>
static void writeRecord(raw_ostream &os, const T &record) {
  os.write(reinterpret_cast<const char *>(&record), sizeof(record));
}

/// Lays the weights out one after another, and gives the size of them all.
static uint64_t placeWeights(Program &program) {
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

/// Streams the weights into an object file of their own, for the machine that
/// `code` is for. LLVM's writer would hold several copies of them. The section
/// is a large one, which the linker puts past all that 32-bit offsets reach.
static void writeWeights(raw_ostream &os, const Program &program, uint64_t size,
                         StringRef code) {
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

static Expected<std::string> findLinker() {
  std::optional<std::string> chosen = sys::Process::GetEnv("CC");
  for (StringRef name :
       chosen ? SmallVector<StringRef>{*chosen}
              : SmallVector<StringRef>{"cc", "gcc", "clang", "clang-22"})
    if (ErrorOr<std::string> path = sys::findProgramByName(name))
      return *path;
  return createStringError("linking needs a C compiler, and '" +
                           chosen.value_or("cc") +
                           "' is not on the PATH; install one or set CC");
}

static Error link(StringRef linker, ArrayRef<std::string> objects,
                  StringRef output, StringRef soname, StringRef log) {
  SmallString<128> runtime;
  if (std::error_code code = sys::fs::real_path(getRuntimePath(), runtime))
    return withContext(getRuntimePath(), errorCodeToError(code));
  SmallVector<StringRef> command = {linker, "-shared", "-o", output};
  append_range(command, objects);
  command.append({runtime, "-lm"});
  // The runtime is looked for beside the library first, then where it is now.
  for (StringRef argument : std::initializer_list<StringRef>{
           "--no-undefined", "-soname", soname, "-rpath", "$ORIGIN", "-rpath",
           sys::path::parent_path(runtime)})
    command.append({"-Xlinker", argument});
  std::string cause;
  if (sys::ExecuteAndWait(linker, command, std::nullopt, {"", log, log}, 0, 0,
                          &cause) == 0)
    return Error::success();
  if (ErrorOr<std::unique_ptr<MemoryBuffer>> text = MemoryBuffer::getFile(log))
    cause += (*text)->getBuffer().rtrim();
  return createStringError(linker + " could not link the library: " + cause);
}

/// The C identifier that a library's names start with: `my_net` for
/// `libmy-net.so`.
static std::string getPrefix(StringRef path) {
  StringRef stem = sys::path::stem(path);
  stem.consume_front("lib");
  std::string prefix = stem.str();
  std::replace_if(
      prefix.begin(), prefix.end(), [](char c) { return !isAlnum(c); }, '_');
  bool usable = !prefix.empty() && isAlpha(prefix[0]) &&
                !StringRef(prefix).starts_with("qfuse");
  return usable ? prefix : "model_" + prefix;
}

static Error writeLibrary(Program &program, StringRef linker, StringRef output,
                          StringRef soname) {
  uint64_t weightBytes = placeWeights(program);
  Expected<std::unique_ptr<MemoryBuffer>> object = emitObject(program);
  if (!object)
    return object.takeError();
  StringRef code = (*object)->getBuffer();

  SmallString<128> folder;
  if (std::error_code cause = sys::fs::createUniqueDirectory("qfuse", folder))
    return withContext("cannot make a temporary folder",
                       errorCodeToError(cause));
  scope_exit cleanup([&] { (void)sys::fs::remove_directories(folder); });
  std::string objects[] = {(folder + "/code.o").str(),
                           (folder + "/weights.o").str()};
  OutputFiles files;
  if (Error error = files.write(objects[0], code))
    return error;
  if (Error error = files.write(objects[1], [&](raw_ostream &os) {
        writeWeights(os, program, weightBytes, code);
        return Error::success();
      }))
    return error;
  if (Error error = files.commit())
    return error;
  return link(linker, objects, output, soname, (folder + "/log").str());
}

Error mlir::qfuse::compileLibrary(Source source, StringRef path,
                                  const CompileOptions &options) {
  SmallString<128> headerPath(path);
  sys::path::replace_extension(headerPath, "h");
  if (path == "-" || headerPath == path)
    return createStringError("'" + path + "' cannot be the name of a library");
  Expected<Target> target = Target::parse(options.cpu);
  if (!target)
    return target.takeError();
  Expected<std::string> linker = findLinker();
  if (!linker)
    return linker.takeError();
  OutputFiles files;
  Expected<std::string> library = files.reserve(path);
  if (!library)
    return library.takeError();

  Expected<Program> program =
      Program::build(source.getModule(), *target, options);
  if (!program)
    return program.takeError();
  std::string prefix = getPrefix(path);
  program->alias = prefix + "_program";
  if (Error error =
          writeLibrary(*program, *linker, *library, sys::path::filename(path)))
    return error;
  if (Error error = files.write(headerPath, [&](raw_ostream &os) {
        printHeader(os, *program, prefix);
        return Error::success();
      }))
    return error;
  return files.commit();
}
