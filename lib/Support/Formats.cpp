//===- Formats.cpp - What an output's name promises -----------------------===//

#include "Formats.h"

#include "Files.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace mlir::qfuse;

namespace {
struct Naming {
  StringRef contents;
  /// The usual one comes first.
  StringRef extensions;
};
} // namespace

/// In the order of `Format`.
static constexpr Naming kOwn[] = {{"MLIR", ".mlir .mlirbc"},
                                  {"a shared library", ".so"},
                                  {"JSON", ".json"},
                                  {"Graphviz text", ".dot .gv"}};

/// Other models, code, arrays, tables, pictures and archives.
static constexpr StringRef kForeign =
    ".onnx .onnxtxt .ort .pb .pbtxt .pt .pt2 .pth .ckpt .safetensors .gguf "
    ".tflite .keras .h5 .vmfb .pkl .pickle "
    ".a .o .s .ll .bc .c .cpp .h .py .dll .dylib .exe .wasm "
    ".npy .npz .csv .xml .yaml .yml .html .svg .png .jpg .pdf "
    ".zip .tar .gz .xz .zst";

Error mlir::qfuse::checkExtension(StringRef path, Format format) {
  std::string extension = sys::path::extension(path).lower();
  auto isIn = [&](StringRef list) {
    return is_contained(split(list, ' '), extension);
  };
  const Naming &own = kOwn[static_cast<int>(format)];
  bool known = isIn(kForeign) || any_of(kOwn, [&](const Naming &naming) {
                 return isIn(naming.extensions);
               });
  if (!known || isIn(own.extensions))
    return Error::success();
  return createStringError("cannot write " + path + ": it would hold " +
                           own.contents + ", which is not what " + extension +
                           " stands for; end the name in " +
                           join(split(own.extensions, ' '), " or "));
}

Error mlir::qfuse::checkOutputs(ArrayRef<std::pair<StringRef, Format>> outputs,
                                StringRef model) {
  for (auto [path, format] : outputs) {
    if (isRegularFile(model) && sys::fs::equivalent(model, path))
      return createStringError("the result would replace its model, " + model);
    if (Error error = checkExtension(path, format))
      return error;
  }
  return Error::success();
}
