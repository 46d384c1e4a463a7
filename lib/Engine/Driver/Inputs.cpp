//===- Inputs.cpp - A function's inputs, from the command line ------------===//

#include "Inputs.h"

#include "Engine/Host/Npy.h"
#include "Support/Files.h"
#include "Support/Tool.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FileSystem.h"

#include <random>

using namespace mlir::qfuse;
using namespace llvm;

/// Floats are normal, and 8-bit integers take their whole range. Wider integers
/// are usually indices, and are 0 or 1 so that they fit any table; by the
/// exporters' conventions, a mask keeps everything and there is one token type.
static void fillRandomly(Tensor &tensor, StringRef name, std::mt19937 &random) {
  std::normal_distribution<float> normal;
  bool isMask = name.contains_insensitive("mask");
  bool isTokenType = name.contains_insensitive("type");
  bool isByte = tensor.getType() == QFUSE_I8 || tensor.getType() == QFUSE_U8;
  for (int64_t i = 0, count = tensor.size(); i < count; ++i) {
    if (tensor.isFloat())
      tensor.setDouble(i, normal(random));
    else if (isMask || isTokenType)
      tensor.setInteger(i, isMask);
    else
      tensor.setInteger(i, random() % (isByte ? 256 : 2));
  }
}

namespace {

class InputGatherer {
public:
  explicit InputGatherer(const qfuse_function &function)
      : wanted(getInputs(function)), values(wanted.size()),
        shapes(wanted.size()) {}

  Error addInput(StringRef flag) {
    std::optional<size_t> index = takeName(flag);
    if (index && isList(flag)) {
      Expected<Tensor> value = parseTensor(flag, wanted[*index].dtype);
      return value ? set(*index, *value)
                   : withContext(describe(*index), value.takeError());
    }
    if (!index && flag.contains('=') && !sys::fs::exists(flag))
      return unknownInput(flag.split('=').first);
    Expected<NamedTensors> file = readTensors(flag);
    if (!file)
      return index ? withContext(describe(*index), file.takeError())
                   : file.takeError();
    return index ? setFromFile(*index, *file, flag) : setAll(*file);
  }

  Error addShape(StringRef flag) {
    std::optional<size_t> index = takeName(flag);
    if (!index)
      return unknownInput(flag.split('=').first);
    SmallVector<int64_t> &shape = shapes[*index].emplace();
    for (StringRef extent : split(flag, 'x'))
      if (!flag.empty() && extent.getAsInteger(10, shape.emplace_back()))
        return createStringError(describe(*index) + ": '" + flag +
                                 "' is not a shape such as 1x128");
    return Error::success();
  }

  Expected<std::vector<Tensor>> finish(const RunOptions &options) {
    // Saved outputs would pass for the results of real inputs.
    bool saves = !options.outputDir.empty();
    bool makeUpAll = options.randomInputs || (options.inputs.empty() && !saves);
    for (auto [input, value, shape] : zip(wanted, values, shapes))
      if (value || shape)
        learnDims(input, value ? value->getShape() : *shape);
    std::mt19937 random;
    std::vector<Tensor> tensors;
    for (auto [index, input, value, shape] :
         enumerate(wanted, values, shapes)) {
      if (value && shape && value->getShape() != ArrayRef(*shape))
        return createStringError(describe(index) +
                                 " has another shape than --shape gives it");
      if (!value && !shape && !makeUpAll)
        return createStringError(describe(index) +
                                 " is missing; give it with --input, or make "
                                 "it random with --shape or --random-inputs");
      if (!value) {
        if (saves)
          errs() << "note: " << escapeControls(describe(index))
                 << " is random\n";
        if (Error error = Tensor::allocate(input.dtype,
                                           shape ? *shape : guessShape(index))
                              .moveInto(value))
          return withContext(describe(index), std::move(error));
        fillRandomly(*value, input.name, random);
      }
      tensors.push_back(*value);
    }
    return tensors;
  }

private:
  static bool isList(StringRef text) {
    double number;
    return (text.starts_with("[") || !text.getAsDouble(number) ||
            text == "true" || text == "false") &&
           text != "-" && !sys::fs::exists(text);
  }

  std::string getName(size_t index) const {
    StringRef name = wanted[index].name;
    return name.empty() ? std::to_string(index) : ("'" + name + "'").str();
  }

  std::string describe(size_t index) const { return "input " + getName(index); }

  Error unknownInput(StringRef name) const {
    std::string known = wanted.empty() ? "it takes none" : "it takes ";
    for (size_t index = 0; index < wanted.size(); ++index)
      known += (index ? ", " : "") + getName(index);
    return createStringError("the model has no input '" + name + "'; " + known);
  }

  /// A name wins over the position that it may look like.
  std::optional<size_t> find(StringRef name) const {
    for (auto [index, input] : enumerate(wanted))
      if (!name.empty() && name == input.name)
        return index;
    size_t index;
    if (!name.getAsInteger(10, index) && index < wanted.size())
      return index;
    return std::nullopt;
  }

  /// Takes `NAME=` off `flag`. Both the name and the rest may hold a '='.
  std::optional<size_t> takeName(StringRef &flag) const {
    for (size_t at = flag.rfind('='); at != StringRef::npos;
         at = flag.rfind('=', at)) {
      if (std::optional<size_t> index = find(flag.take_front(at))) {
        flag = flag.drop_front(at + 1);
        return index;
      }
    }
    return std::nullopt;
  }

  Error set(size_t index, const Tensor &value) {
    if (values[index])
      return createStringError(describe(index) + " is given twice");
    // NumPy has no bf16, so f32 stands for it.
    if (wanted[index].dtype == QFUSE_BF16 && value.getType() == QFUSE_F32)
      return value.convertFloats(QFUSE_BF16).moveInto(values[index]);
    values[index] = value;
    return Error::success();
  }

  Error setFromFile(size_t index, const NamedTensors &file, StringRef path) {
    for (const auto &[name, value] : file)
      if (file.size() == 1 || findMember(name) == index)
        return set(index, value);
    return createStringError(path + " has no array for " + describe(index));
  }

  /// `numpy.savez` calls its positional arguments arr_0, arr_1 and so on.
  std::optional<size_t> findMember(StringRef name) const {
    if (name.empty() && wanted.size() == 1)
      return 0;
    std::optional<size_t> index = find(name);
    return !index && name.consume_front("arr_") ? find(name) : index;
  }

  Error setAll(const NamedTensors &file) {
    for (const auto &[name, value] : file) {
      std::optional<size_t> index = findMember(name);
      if (!index && name.empty())
        return createStringError("say which input the .npy file is for, as in "
                                 "--input NAME=FILE.npy");
      if (!index)
        return unknownInput(name);
      if (Error error = set(*index, value))
        return error;
    }
    return Error::success();
  }

  void learnDims(const qfuse_value &input, ArrayRef<int64_t> shape) {
    for (auto [dim, extent] : zip(ArrayRef(input.dims, input.rank), shape))
      if (*dim)
        dims.try_emplace(dim, extent);
  }

  SmallVector<int64_t> guessShape(size_t index) const {
    const qfuse_value &input = wanted[index];
    SmallVector<int64_t> shape(input.extents, input.extents + input.rank);
    bool guessed = false;
    for (auto [axis, extent] : enumerate(shape)) {
      if (extent >= 0)
        continue;
      auto known = dims.find(input.dims[axis]);
      guessed |= known == dims.end();
      extent = known == dims.end() ? 1 : known->second;
    }
    if (guessed)
      errs() << "note: " << escapeControls(describe(index))
             << " gets 1 for a dynamic extent; choose another with --shape\n";
    return shape;
  }

  ArrayRef<qfuse_value> wanted;
  std::vector<std::optional<Tensor>> values;
  std::vector<std::optional<SmallVector<int64_t>>> shapes;
  StringMap<int64_t> dims;
};

} // namespace

Expected<std::vector<Tensor>>
mlir::qfuse::gatherInputs(const qfuse_function &function,
                          const RunOptions &options) {
  InputGatherer gatherer(function);
  for (StringRef flag : options.inputs)
    if (Error error = gatherer.addInput(flag))
      return error;
  for (StringRef flag : options.shapes)
    if (Error error = gatherer.addShape(flag))
      return error;
  return gatherer.finish(options);
}

std::vector<std::string>
mlir::qfuse::findInputNames(ArrayRef<std::string> inputs) {
  std::vector<std::string> names;
  for (StringRef flag : inputs) {
    for (size_t at = flag.find('='); at != StringRef::npos;
         at = flag.find('=', at + 1))
      names.push_back(flag.take_front(at).str());
    // A file that cannot be read is reported when its values are needed.
    if (isRegularFile(flag))
      if (std::optional<NamedTensors> file =
              expectedToOptional(readTensors(flag)))
        append_range(names, make_first_range(*file));
  }
  return names;
}
