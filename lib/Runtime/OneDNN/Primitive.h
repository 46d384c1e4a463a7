//===- Primitive.h - Cached oneDNN primitives -------------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_ONEDNN_PRIMITIVE_H
#define QFUSE_RUNTIME_ONEDNN_PRIMITIVE_H

#include "Operands/Epilogue.h"

#include <oneapi/dnnl/dnnl.hpp>

namespace qfuse::rt::onednn {

const dnnl::engine &engine();

dnnl::memory::data_type dataType(qfuse_dtype dtype);

/// Describes a tensor by its extents and strides.
dnnl::memory::desc describe(const View &view);

/// Attributes with a scratchpad from the caller, which lets threads share a
/// primitive.
dnnl::primitive_attr sharedAttributes();

/// Adds an activation to post-ops.
void appendActivation(dnnl::post_ops &ops, const Activation &activation);

/// Names a primitive in the cache: it must hold all that the primitive is made
/// from.
class Key {
public:
  explicit Key(std::string_view kind) : text(kind) {}

  template <typename T>
  Key &operator<<(const T &value) {
    static_assert(std::is_trivially_copyable_v<T>);
    text.append(reinterpret_cast<const char *>(&value), sizeof(T));
    return *this;
  }
  Key &operator<<(const Dims &dims) {
    for (int64_t value : dims)
      *this << value;
    return *this << dims.size();
  }

  std::string text;
};

/// An immutable primitive, of which a call only binds the pointers.
class Primitive {
public:
  /// A DNNL_ARG_* and its data.
  using Argument = std::pair<int, const void *>;
  using Describe = FunctionRef<dnnl::primitive_desc()>;

  /// The model's primitive for `key`, made from `describe` if need be. With
  /// `denseWeights`, packWeights() can take weights that lie so. Null if
  /// `describe` gives an empty descriptor.
  static std::shared_ptr<const Primitive>
  get(Call &call, Key key, Describe describe,
      const View &denseWeights = View());

  /// `weights` in the layout that the primitive wants; see Call::packed().
  const void *packWeights(Call &call, const View &weights) const;

  /// Runs on the call's threads, and fills in its kernel record. Arguments with
  /// null data are left out.
  void execute(Call &call, std::initializer_list<Argument> arguments) const;

private:
  dnnl::primitive_desc descriptor;
  dnnl::primitive primitive;
  dnnl::reorder::primitive_desc reorderDescriptor;
  dnnl::reorder reorder;
  std::string weightLayout;
};

bool isReference(const dnnl::primitive_desc &descriptor);

/// oneDNN's favourite layout of weights changes with the size of the other
/// operand, and each would be packed anew. So this describes a problem with the
/// layout of a `typical` one, unless oneDNN would then be slow.
/// `actual(layout)` may give an empty descriptor.
dnnl::primitive_desc withPinnedWeights(
    const dnnl::primitive_desc &typical, const dnnl::memory::desc &anyLayout,
    FunctionRef<dnnl::primitive_desc(const dnnl::memory::desc &)> actual);

} // namespace qfuse::rt::onednn

#endif // QFUSE_RUNTIME_ONEDNN_PRIMITIVE_H
