//===- MLIRInput.cpp - What MLIR's parser may be given --------------------===//

#include "MLIRInput.h"

#include "Files.h"
#include "Memory.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/ConvertUTF.h"

using namespace llvm;
using namespace mlir::qfuse;

/// What parsing may take for a byte of ops, or of a list of numbers. A string,
/// such as a weight in hexadecimal, is only copied.
static constexpr uint64_t kBytesPerByte = 48, kBytesPerQuotedByte = 2;

/// Bytecode beyond this size is taken to be weights.
static constexpr uint64_t kLargestBytecodeGraph = 4 << 20;

/// A serialized ModelProto has no mark, but every writer starts it with the
/// tag of `ir_version`.
bool mlir::qfuse::isONNX(StringRef bytes, StringRef name) {
  return !isBytecode({bytes, name}) &&
         (bytes.starts_with("\x08") || name.ends_with_insensitive(".onnx"));
}

bool mlir::qfuse::isStableHLO(StringRef bytes) {
  // Bytecode names its dialects between NULs, and an export holds bytecode.
  static constexpr StringLiteral kMarks[] = {
      "= stablehlo.",
      "= \"stablehlo.",
      "= chlo.",
      "= \"chlo.",
      "= \"vhlo.",
      "StableHLO_v",
      StringLiteral::withInnerNUL("\0stablehlo\0"),
      StringLiteral::withInnerNUL("\0chlo\0")};
  return any_of(kMarks, [&](StringRef mark) { return bytes.contains(mark); });
}

Error mlir::qfuse::refuseStableHLO(StringRef name) {
  // The Python package knows this error by the name of the tool.
  return createStringError(
      name + ": this is StableHLO; convert it with qfuse-import-stablehlo, "
             "or give it to qfuse.compile in Python");
}

namespace {

/// Follows how deeply text nests, without parsing it.
class Survey {
public:
  explicit Survey(StringRef text) : text(text) {}

  /// Gives the memory that parsing may take.
  Expected<uint64_t> run(StringRef name);

private:
  void visit();
  void visitAlias();

  StringRef text;
  size_t at = 0;
  int depth = 0, operators = 0;
  /// The depth at `at` if aliases were written out.
  int expanded = 0;
  StringMap<int> aliases;
  /// The depth of the alias that is being defined.
  int *defining = nullptr;
};

} // namespace

void Survey::visitAlias() {
  StringRef rest = text.substr(at + 1).drop_while(
      [](char c) { return isAlnum(c) || StringRef("_$.-").contains(c); });
  StringRef alias = text.slice(at, text.size() - rest.size());
  at += alias.size() - 1;
  if (depth > 0 || !rest.ltrim().starts_with("=")) {
    expanded += aliases.lookup(alias);
    return;
  }
  defining = &aliases[alias];
  at = text.size() - rest.ltrim().drop_front().ltrim().size() - 1;
}

void Survey::visit() {
  StringRef rest = text.substr(at);
  expanded = depth;
  switch (text[at]) {
  case '"':
    while (++at < text.size() && text[at] != '"' && text[at] != '\n')
      at += text[at] == '\\';
    break;
  case '/':
    if (rest.starts_with("//"))
      at = std::min(text.find_first_of("\r\n", at), text.size()) - 1;
    break;
  case '#':
  case '!':
    visitAlias();
    break;
  case '\n':
    if (depth == 0)
      defining = nullptr;
    break;
  case '(':
  case '[':
  case '{':
  case '<':
    expanded = ++depth;
    break;
  case '>':
  case ')':
  case ']':
  case '}':
    if (depth > 0 && (text[at] != '>' || text[at - 1] != '-'))
      --depth;
    break;
  case ',':
  case ':':
  case '=':
    operators = 0;
    break;
  case '+':
  case '-':
  case '*':
    ++operators;
    break;
  default:
    operators += rest.starts_with("mod") || rest.starts_with("div");
  }
  if (defining)
    *defining = std::max(*defining, expanded);
}

Expected<uint64_t> Survey::run(StringRef name) {
  uint64_t bytes = text.size() * kBytesPerQuotedByte;
  for (; at < text.size(); ++at, bytes += kBytesPerByte) {
    visit();
    auto refuse = [&](StringRef what, int limit) {
      return createStringError(
          name + ":" + Twine(text.take_front(at).count('\n') + 1) + ": " +
          what + " than the limit of " + Twine(limit));
    };
    if (depth > kMaxBracketNesting)
      return refuse("brackets nest deeper", kMaxBracketNesting);
    if (expanded > kMaxAliasNesting)
      return refuse("aliases nest deeper", kMaxAliasNesting);
    if (operators > kMaxAffineOperators)
      return refuse("an expression has more operators", kMaxAffineOperators);
  }
  return bytes;
}

/// Gives UTF-8 with no byte-order mark and a final NUL, as the parser needs.
static Expected<std::unique_ptr<MemoryBuffer>> prepareText(StringRef text,
                                                           StringRef name) {
  std::string converted;
  ArrayRef<char> raw(text.data(), text.size());
  if (hasUTF16ByteOrderMark(raw)) {
    if (Error error = checkMemory(4 * text.size()))
      return withContext(name, std::move(error));
    if (convertUTF16ToUTF8String(raw, converted))
      text = converted;
  }
  text.consume_front("\xef\xbb\xbf");
  if (text.take_front(4096).contains('\0'))
    return isStableHLO(text)
               ? refuseStableHLO(name)
               : createStringError(name +
                                   ": not an ONNX model, MLIR or bytecode");
  Expected<uint64_t> need = Survey(text).run(name);
  if (!need)
    return need.takeError();
  if (Error error = checkMemory(text.size() + *need))
    return withContext(name, std::move(error));
  return MemoryBuffer::getMemBufferCopy(text, name);
}

/// Bytecode's resources point into its buffer, which must be as aligned as
/// they are.
static Expected<std::unique_ptr<MemoryBuffer>>
prepareBytecode(StringRef bytes, StringRef name,
                std::unique_ptr<MemoryBuffer> file) {
  Align page(4096);
  bool isAligned = file && isAddrAligned(page, bytes.data());
  if (Error error =
          checkMemory(bytes.size() * (isAligned ? 1 : 2) +
                      kBytesPerByte * std::min<uint64_t>(
                                          bytes.size(), kLargestBytecodeGraph)))
    return withContext(name, std::move(error));
  if (isAligned)
    return file;
  auto copy =
      WritableMemoryBuffer::getNewUninitMemBuffer(bytes.size(), name, page);
  if (!copy)
    return withContext(name, outOfMemory(bytes.size()));
  llvm::copy(bytes, copy->getBufferStart());
  return copy;
}

Expected<std::unique_ptr<MemoryBuffer>>
mlir::qfuse::prepareMLIR(StringRef bytes, StringRef name,
                         std::unique_ptr<MemoryBuffer> file) {
  return isBytecode({bytes, name})
             ? prepareBytecode(bytes, name, std::move(file))
             : prepareText(bytes, name);
}
