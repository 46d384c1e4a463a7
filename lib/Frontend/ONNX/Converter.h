//===- Converter.h - The table of converters, and their view of a node ----===//

#ifndef QFUSE_LIB_FRONTEND_ONNX_CONVERTER_H
#define QFUSE_LIB_FRONTEND_ONNX_CONVERTER_H

#include "Frontend/Builder/TensorBuilder.h"
#include "Frontend/ONNX/Limits.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/StringSet.h"

namespace onnx {
class AttributeProto;
class GraphProto;
class NodeProto;
} // namespace onnx

namespace mlir::qfuse::onnx_import {

class Scope;

/// One node, with its inputs imported. Reading an attribute of the wrong kind,
/// or a missing one that has no default, makes the builder fail.
///
/// The node notes what its converter reads. An attribute or an input that is
/// neither read nor ignored by name is an error, since it may change the
/// result.
class Node {
public:
  Node(Scope &scope, const onnx::NodeProto &proto, int64_t opset);

  /// An input; null if it is left out.
  Value operator[](size_t index) const {
    if (index >= inputs.size())
      return nullptr;
    readInputs.insert(index);
    return inputs[index];
  }

  /// All inputs, for an op that takes any number.
  ArrayRef<Value> getInputs() const {
    readInputs.insert_range(llvm::seq(inputs.size()));
    return inputs;
  }

  /// Accepts attributes that the specification gives no effect on this node.
  void ignore(ArrayRef<StringRef> names) { readAttributes.insert_range(names); }

  /// True if the model takes this output.
  bool wants(size_t index) const;

  /// Sets an output other than the first, which a converter returns.
  void set(size_t index, Value result) {
    if (index < results.size())
      results[index] = result;
  }

  bool has(StringRef name) const { return attributes.contains(name); }
  int64_t integer(StringRef name, std::optional<int64_t> fallback = {}) const;
  double number(StringRef name, float fallback) const;
  StringRef text(StringRef name, StringRef fallback) const;
  SmallVector<int64_t> integers(StringRef name,
                                ArrayRef<int64_t> fallback = {}) const;
  SmallVector<double> numbers(StringRef name) const;
  SmallVector<StringRef> texts(StringRef name) const;

  /// An integer attribute from 1 to `kMaxWindow`; 1 on failure.
  int64_t count(StringRef name, std::optional<int64_t> fallback = {}) const;

  /// These return null on failure.
  ElementsAttr tensor(StringRef name) const;
  Type elementType(StringRef name, Type fallback = nullptr) const;

  /// An attribute that is an axis of a tensor of `rank`, made non-negative.
  std::optional<int64_t> axis(StringRef name, std::optional<int64_t> fallback,
                              int64_t rank) const;

  /// Integers that older opsets give as an attribute and newer ones as an
  /// input. Nothing if there is neither, or on failure.
  std::optional<Indices> list(StringRef name, size_t input) const;

  /// The shape that the model declares for the first output, if any.
  std::optional<SmallVector<int64_t>> declaredShape() const;

  /// Null on failure.
  const onnx::GraphProto *graph(StringRef name) const;

  /// Imports a graph attribute at the insertion point, and returns its outputs.
  std::optional<SmallVector<Value>>
  importGraph(StringRef name, ArrayRef<Value> arguments = {}) const;

  /// Builds a node whose results' ranks depend on the model's inputs. It has a
  /// variant for each of `cases`, which continue the words "this call", and a
  /// call needs the variant `needed`. `build` gives the results of one.
  ///
  /// Takes the variant that the import's options ask for, or else the one that
  /// best suits the declared types and the next nodes, and makes calls fail
  /// that need another. Returns the first result. That is also null if the
  /// node is only being tried for an earlier one, and its ranks are open.
  Value buildVariant(Index needed, ArrayRef<std::string> cases,
                     function_ref<SmallVector<Value>(size_t)> build);

  /// Whether to build for extents of 0 that change this node's shape. That
  /// hides which extents are equal, so only a variant does, for the calls in
  /// which `matters` holds.
  bool isExactAboutZeros(Index matters);

  const int64_t opset;
  SmallVector<Value> results;

private:
  friend class Scope;

  /// Makes the builder fail if an attribute or an input has not been read.
  void requireAllRead() const;

  const onnx::AttributeProto *find(StringRef name, int kind,
                                   bool isRequired = false) const;

  Scope &scope;
  const onnx::NodeProto &proto;
  SmallVector<Value> inputs;
  llvm::StringMap<const onnx::AttributeProto *> attributes;
  mutable llvm::SmallDenseSet<size_t> readInputs;
  mutable llvm::StringSet<> readAttributes;
};

/// One row of the table of ops.
struct Converter {
  /// The op's type, after "domain." for another domain than the default one.
  const char *name;

  /// The inputs, which are checked before `convert` runs. Each is a letter for
  /// its element type, then optionally a digit for its least rank or `=` and a
  /// digit for its rank, then `?` if it may be left out, then `*` if it
  /// repeats. The letters are `t` for any type, `n` for numbers, `f` for
  /// floats, `q` for integers, `i` for i32 and i64, `b` for booleans, `s` for
  /// a sequence, and `a` for a tensor or a sequence. Inputs that share a
  /// capital letter have one type.
  const char *inputs;

  /// Returns the first output, or null after making the builder fail. If what
  /// it builds on 16-bit floats rounds more than once, it is called again with
  /// wider inputs, and its results are rounded to the types of the first call.
  Value (*convert)(TensorBuilder &, Node &);

  /// What is not supported, for the generated page.
  const char *limits = "";

  /// The first opset of the default domain whose meaning `convert` has.
  int64_t since = 1;
};

/// The rows of each file in Converters/.
ArrayRef<Converter> getActivationConverters();
ArrayRef<Converter> getAttentionConverters();
ArrayRef<Converter> getControlFlowConverters();
ArrayRef<Converter> getConvolutionConverters();
ArrayRef<Converter> getCumulativeConverters();
ArrayRef<Converter> getDetectionConverters();
ArrayRef<Converter> getEinsumConverters();
ArrayRef<Converter> getElementwiseConverters();
ArrayRef<Converter> getGeneratorsConverters();
ArrayRef<Converter> getGridSampleConverters();
ArrayRef<Converter> getIndexingConverters();
ArrayRef<Converter> getLegacyConverters();
ArrayRef<Converter> getMatMulConverters();
ArrayRef<Converter> getNormalizationConverters();
ArrayRef<Converter> getOverlapAddConverters();
ArrayRef<Converter> getPoolingConverters();
ArrayRef<Converter> getQuantizationConverters();
ArrayRef<Converter> getRandomConverters();
ArrayRef<Converter> getRecurrentConverters();
ArrayRef<Converter> getReductionConverters();
ArrayRef<Converter> getReshapingConverters();
ArrayRef<Converter> getResizeConverters();
ArrayRef<Converter> getScatterConverters();
ArrayRef<Converter> getSelectionConverters();
ArrayRef<Converter> getSequenceConverters();
ArrayRef<Converter> getSignalConverters();
ArrayRef<Converter> getSlicingConverters();
ArrayRef<Converter> getSoftmaxConverters();

/// Null if the op is not supported.
const Converter *findConverter(StringRef name);

/// Makes the builder fail unless the inputs fit `converter.inputs`.
void checkInputs(TensorBuilder &b, const Converter &converter,
                 ArrayRef<Value> inputs);

} // namespace mlir::qfuse::onnx_import

#endif // QFUSE_LIB_FRONTEND_ONNX_CONVERTER_H
