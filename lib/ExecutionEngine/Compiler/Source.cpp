//===- Source.cpp - Reading a model as IR ---------------------------------===//

#include "qfuse/ExecutionEngine/Source.h"

#include "mlir/Parser/Parser.h"
#include "qfuse/Dialect/QFuse/Transforms/Report.h"
#include "qfuse/ExecutionEngine/Files.h"
#include "qfuse/Import/ONNX.h"
#include "qfuse/InitAll.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace mlir::qfuse;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;
using llvm::MemoryBuffer;

/// The start of a message about `location`: empty if that is unknown.
static std::string describePlace(Location location) {
  if (isa<UnknownLoc>(location))
    return "";
  auto file = dyn_cast<FileLineColLoc>(location);
  if (file && file.getLine() == 0)
    return file.getFilename().str() + ": ";
  return describeLocation(location) + ": ";
}

Error mlir::qfuse::captureErrors(MLIRContext *context,
                                 function_ref<LogicalResult()> action) {
  std::string messages;
  auto append = [&](StringRef lead, Diagnostic &diagnostic) {
    messages += (messages.empty() ? "" : lead.str()) +
                describePlace(diagnostic.getLocation()) + diagnostic.str();
  };
  ScopedDiagnosticHandler handler(context, [&](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() != DiagnosticSeverity::Error)
      return failure();
    append("\n", diagnostic);
    for (Diagnostic &note : diagnostic.getNotes())
      append("\n  note: ", note);
    return success();
  });
  if (succeeded(action()))
    return Error::success();
  return createStringError(Twine(messages));
}

static bool isBytecode(StringRef bytes) { return bytes.starts_with("ML\xefR"); }

/// A serialized ModelProto has no mark, but every writer starts it with the
/// tag of `ir_version`.
static bool isONNX(StringRef bytes, StringRef name) {
  return !isBytecode(bytes) &&
         (bytes.starts_with("\x08") || name.ends_with_insensitive(".onnx"));
}

/// MLIR's parser recurses on brackets, so deep ones would overflow the stack.
static Error checkNesting(StringRef text, StringRef name) {
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    switch (text[i]) {
    case '"':
      while (++i < text.size() && text[i] != '"' && text[i] != '\n')
        i += text[i] == '\\';
      break;
    case '/':
      if (text.substr(i).starts_with("//"))
        i = std::min(text.find_first_of("\r\n", i), text.size());
      break;
    case '(':
    case '[':
    case '{':
    case '<':
      if (++depth > Source::kMaxNesting)
        return createStringError(name + ":" +
                                 Twine(text.take_front(i).count('\n') + 1) +
                                 ": brackets nest deeper than the limit of " +
                                 Twine(Source::kMaxNesting));
      break;
    case '>':
    case ')':
    case ']':
    case '}':
      if (depth > 0 && (text[i] != '>' || text[i - 1] != '-'))
        --depth;
      break;
    }
  }
  return Error::success();
}

/// Gives UTF-8 with no byte-order mark and a final NUL, as the parser needs.
static Expected<std::unique_ptr<MemoryBuffer>> prepareText(StringRef text,
                                                           StringRef name) {
  std::string converted;
  ArrayRef<char> raw(text.data(), text.size());
  if (llvm::hasUTF16ByteOrderMark(raw) &&
      llvm::convertUTF16ToUTF8String(raw, converted))
    text = converted;
  text.consume_front("\xef\xbb\xbf");
  if (text.take_front(4096).contains('\0'))
    return createStringError(name + ": not an ONNX model, MLIR or bytecode");
  if (Error error = checkNesting(text, name))
    return error;
  return MemoryBuffer::getMemBufferCopy(text, name);
}

/// Bytecode's resources point into its buffer, which must be as aligned as
/// they are. `file`, if given, holds `bytes`.
static Expected<std::unique_ptr<MemoryBuffer>>
prepareBytecode(StringRef bytes, StringRef name,
                std::unique_ptr<MemoryBuffer> file) {
  llvm::Align page(4096);
  if (file && llvm::isAddrAligned(page, bytes.data()))
    return file;
  auto copy = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(bytes.size(),
                                                                name, page);
  if (!copy)
    return createStringError(name + ": out of memory");
  llvm::copy(bytes, copy->getBufferStart());
  return copy;
}

/// Keeps the module that `read` gives, or else its errors, which name the file.
static Error readInto(OwningOpRef<ModuleOp> &module, MLIRContext *context,
                      StringRef name,
                      function_ref<OwningOpRef<ModuleOp>()> read) {
  Error error = captureErrors(context, [&] {
    module = read();
    return success(static_cast<bool>(module));
  });
  if (!error)
    return error;
  std::string message = toString(std::move(error));
  if (!StringRef(message).contains(name))
    message = name.str() + ": " + message;
  return createStringError(Twine(message));
}

static Error parseMLIR(OwningOpRef<ModuleOp> &module, MLIRContext *context,
                       StringRef bytes, StringRef name,
                       std::unique_ptr<MemoryBuffer> file = nullptr) {
  Expected<std::unique_ptr<MemoryBuffer>> buffer =
      isBytecode(bytes) ? prepareBytecode(bytes, name, std::move(file))
                        : prepareText(bytes, name);
  if (!buffer)
    return buffer.takeError();
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(std::move(*buffer), SMLoc());
  return readInto(module, context, name, [&] {
    return parseSourceFile<ModuleOp>(sources, ParserConfig(context));
  });
}

Source::Source() {
  DialectRegistry registry;
  registerAllDialects(registry);
  // Without a thread pool, compiling also works in a forked child.
  context =
      std::make_unique<MLIRContext>(registry, MLIRContext::Threading::DISABLED);
  // The raiser knows some ops of dialects that are not linked in.
  context->allowUnregisteredDialects();
  context->printOpOnDiagnostic(false);
}

void Source::release() {
  module = nullptr;
  context.reset();
}

Expected<Source> Source::load(StringRef path,
                              ArrayRef<std::string> overridden) {
  Expected<std::unique_ptr<MemoryBuffer>> file = readFile(path);
  if (!file)
    return file.takeError();
  StringRef bytes = (*file)->getBuffer();
  if (!isRegularFile(path))
    return parse(bytes, (*file)->getBufferIdentifier(), {}, overridden);
  Source source;
  MLIRContext *context = source.context.get();
  ONNXImportOptions options;
  options.overriddenDefaults = overridden;
  auto import = [&] { return importONNXFile(path, context, options); };
  if (Error error = isONNX(bytes, path)
                        ? readInto(source.module, context, path, import)
                        : parseMLIR(source.module, context, bytes, path,
                                    std::move(*file)))
    return error;
  return source;
}

Expected<Source> Source::parse(StringRef bytes, StringRef name,
                               StringRef dataFolder,
                               ArrayRef<std::string> overridden) {
  if (Error error = checkContents(bytes, name))
    return error;
  Source source;
  MLIRContext *context = source.context.get();
  ONNXImportOptions options;
  options.externalDataFolder = dataFolder.str();
  options.overriddenDefaults = overridden;
  auto import = [&] { return importONNXBytes(bytes, name, context, options); };
  if (Error error = isONNX(bytes, name)
                        ? readInto(source.module, context, name, import)
                        : parseMLIR(source.module, context, bytes, name))
    return error;
  return source;
}
