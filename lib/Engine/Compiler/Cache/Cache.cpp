//===- Cache.cpp - Compiling a model only once ----------------------------===//
//
// Only importing a model tells which external data it needs. So a first key,
// of the settings and the model's own file, leads to a list of those files, and
// their contents extend it to the key of the entry.
//
//===----------------------------------------------------------------------===//

#include "Entry.h"

#include "Support/Diagnostics.h"
#include "Support/Files.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::qfuse;
using namespace mlir::qfuse::cache;
using llvm::Error;
using llvm::Expected;

static void visitFiles(const ModelInput &input, ArrayRef<FileRecord> files) {
  if (input.visitFile)
    llvm::for_each(files, input.visitFile);
}

static Key getListKey(const Fingerprint &model) {
  return llvm::BLAKE3::hash(model.key);
}

/// Extends `model` by the files in `list`, each of which ends in a NUL.
static Expected<Fingerprint> addList(Fingerprint model, const ModelInput &input,
                                     StringRef list) {
  for (StringRef location; !list.empty();) {
    std::tie(location, list) = list.split('\0');
    if (Error error = model.addExternalData(input, location))
      return error;
  }
  return model;
}

namespace {

/// One compile with a cache.
class Request {
public:
  Request(const Folder &folder, const ModelInput &input,
          const CompileOptions &options, const Key &settings)
      : folder(folder), input(input), options(options), settings(settings),
        model{settings} {}

  Expected<Model> run() {
    // Reading the model says better why it cannot be read.
    bool hashed = !errorToBool(model.addModel(input));
    // Only the passes can write these files.
    if (hashed && options.pipeline.graph.empty() &&
        options.pipeline.report.empty())
      if (std::optional<Contents> entry = find())
        return loadEntry(*entry, options);
    if (Error error = checkInterrupt())
      return error;

    Expected<Source> source = input.read(options.overridden);
    if (!source)
      return source.takeError();
    std::vector<FileRecord> files = source->getFiles();
    visitFiles(input, files);
    auto observe = [&](const Program &program, StringRef object) {
      llvm::json::Object note{{"hit", false}};
      if (Error error = store(files, program, object))
        note["error"] =
            toUTF8("cannot keep the model in " + options.cache.folder + ": " +
                   toString(std::move(error)));
      return llvm::json::Value(std::move(note));
    };
    return compile(std::move(*source), options, observe);
  }

private:
  std::optional<Contents> find() const {
    std::optional<Contents> list = folder.read(getListKey(model));
    std::optional<Fingerprint> whole =
        expectedToOptional(addList(model, input, list ? list->getBytes() : ""));
    if (!whole)
      return std::nullopt;
    std::optional<Contents> entry = folder.read(whole->key);
    if (entry)
      visitFiles(input, whole->files);
    return entry;
  }

  Error store(ArrayRef<FileRecord> files, const Program &program,
              StringRef object) const {
    std::string list;
    for (const FileRecord &file : files)
      if (!file.location.empty())
        list += file.location + '\0';
    Expected<Fingerprint> whole = addList(model, input, list);
    if (!whole)
      return whole.takeError();
    Expected<Key> settingsNow = hashSettings(options);
    if (!settingsNow)
      return settingsNow.takeError();
    // The compiler read each file by itself, and must have seen the same.
    auto agree = [](const FileRecord &a, const FileRecord &b) {
      return a.digest == b.digest;
    };
    if (*settingsNow != settings || !llvm::equal(files, whole->files, agree))
      return llvm::createStringError("a file changed while it was compiled");
    if (Error error = storeEntry(folder, whole->key, program, object))
      return error;
    if (list.empty())
      return Error::success();
    return folder.write(getListKey(model), list.size(),
                        [&](raw_ostream &os) { os << list; });
  }

  const Folder &folder;
  const ModelInput &input;
  const CompileOptions &options;
  Key settings;
  /// Of the settings and the model's own file.
  Fingerprint model;
};

} // namespace

Expected<Model> mlir::qfuse::compile(const ModelInput &input,
                                     const CompileOptions &options) {
  if (options.cache.folder.empty()) {
    Expected<Source> source = input.read(options.overridden);
    if (!source)
      return source.takeError();
    visitFiles(input, source->getFiles());
    return compile(std::move(*source), options);
  }
  if (!input.bytes && !isRegularFile(input.name)) {
    // A pipe can be read only once.
    Expected<std::unique_ptr<llvm::MemoryBuffer>> stream = readFile(input.name);
    if (!stream)
      return stream.takeError();
    return compile(ModelInput{(*stream)->getBufferIdentifier(),
                              (*stream)->getBuffer(), "", input.visitFile},
                   options);
  }
  Expected<std::unique_ptr<Folder>> folder = Folder::open(options.cache);
  if (!folder)
    return folder.takeError();
  Expected<Key> settings = hashSettings(options);
  if (!settings)
    return settings.takeError();
  return Request(**folder, input, options, *settings).run();
}
