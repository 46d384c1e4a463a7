//===- Tensor.h - Dense tensors in the host's memory ------------*- C++ -*-===//

#ifndef QFUSE_LIB_ENGINE_HOST_TENSOR_H
#define QFUSE_LIB_ENGINE_HOST_TENSOR_H

#include "qfuse-c/Runtime.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <memory>
#include <string>
#include <vector>

namespace mlir::qfuse {

/// A dense, row-major tensor. Copies share their elements.
class Tensor {
public:
  /// NumPy's limit.
  static constexpr size_t kMaxRank = 64;

  Tensor() = default;
  Tensor(qfuse_dtype type, llvm::ArrayRef<int64_t> shape,
         std::shared_ptr<void> elements);

  /// The size of such a tensor, or an error if it cannot exist.
  static llvm::Expected<int64_t> countBytes(qfuse_dtype type,
                                            llvm::ArrayRef<int64_t> shape);

  /// A tensor of zeros.
  static llvm::Expected<Tensor> allocate(qfuse_dtype type,
                                         llvm::ArrayRef<int64_t> shape);

  /// A dense copy of a view with any strides.
  static llvm::Expected<Tensor> copyFrom(const qfuse_tensor &view);

  qfuse_dtype getType() const { return type; }
  llvm::ArrayRef<int64_t> getShape() const { return shape; }
  int64_t size() const;
  bool isFloat() const;

  char *data() const { return static_cast<char *>(elements.get()); }
  llvm::StringRef getBytes() const;

  /// `T` must be the type of the elements.
  template <typename T>
  llvm::MutableArrayRef<T> getElements() const {
    return {static_cast<T *>(elements.get()), static_cast<size_t>(size())};
  }

  double getDouble(int64_t index) const;
  void setDouble(int64_t index, double value);

  /// For integers and booleans only. A ui64 keeps its bits.
  int64_t getInteger(int64_t index) const;
  void setInteger(int64_t index, int64_t value);

  /// A copy with another floating-point type.
  llvm::Expected<Tensor> convertFloats(qfuse_dtype to) const;

  /// The runtime's record of this tensor, valid while this object lives.
  qfuse_tensor getView() const;

private:
  qfuse_dtype type = QFUSE_F32;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
  std::shared_ptr<void> elements;
};

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

/// Prints `2x2xf32 [[1, 2], [3, 4.5]]`, eliding the middle of a large tensor.
llvm::raw_ostream &operator<<(llvm::raw_ostream &os, const Tensor &tensor);

/// Parses a number, or lists of them nested in square brackets.
llvm::Expected<Tensor> parseTensor(llvm::StringRef text, qfuse_dtype type);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_ENGINE_HOST_TENSOR_H
