//===- Primitive.h - Cached oneDNN primitives -------------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_ONEDNN_PRIMITIVE_H
#define QFUSE_RUNTIME_ONEDNN_PRIMITIVE_H

#include "Operands/Staging.h"

#include <oneapi/dnnl/dnnl.hpp>

namespace qfuse::rt::onednn {

const dnnl::engine &engine();

dnnl::memory::data_type dataType(qfuse_dtype dtype);

/// Describes a tensor by its extents and strides.
dnnl::memory::desc describe(const View &view);
dnnl::memory::desc dense(const Dims &extents, qfuse_dtype dtype);

/// Attributes with a scratchpad from the caller, which lets threads share a
/// primitive.
dnnl::primitive_attr sharedAttributes();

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
  /// `plainWeights`, reorderWeights() can take weights of that type and layout.
  /// Null if `describe` gives an empty descriptor. Call::primitive() gets
  /// `quota`, and the address of `plainWeights`.
  static std::shared_ptr<const Primitive> get(Call &call, Key key,
                                              Describe describe,
                                              const View &plainWeights = View(),
                                              size_t quota = 0);

  /// The form of weights that the primitive wants.
  Packing weightPacking() const;
  void reorderWeights(Call &call, const void *plain, void *packed) const;

  /// The name of oneDNN's implementation, such as "brg_matmul:avx2".
  std::string_view name() const { return descriptor.impl_info_str(); }

  /// Whether it is oneDNN's plain loop, which is far slower than ours.
  bool isSlow() const;

  /// Runs on the call's threads, and fills in its kernel record. Arguments with
  /// null data are left out.
  void execute(Call &call, const std::vector<Argument> &arguments) const;

private:
  dnnl::primitive_desc descriptor;
  dnnl::primitive primitive;
  dnnl::reorder::primitive_desc reorderDescriptor;
  dnnl::reorder reorder;
  std::string weightLayout;
};

bool isReference(const dnnl::primitive_desc &descriptor);

} // namespace qfuse::rt::onednn

#endif // QFUSE_RUNTIME_ONEDNN_PRIMITIVE_H
