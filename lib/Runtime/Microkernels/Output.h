//===- Output.h - How the sums of a product become its result ---*- C++ -*-===//
//
// Integer kernels see every 8-bit tensor as unsigned. A signed one has its top
// bit flipped, in its values and in its zero point, which leaves their
// differences as they were.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_RUNTIME_MICROKERNELS_OUTPUT_H
#define QFUSE_RUNTIME_MICROKERNELS_OUTPUT_H

#include <cstdint>

namespace qfuse::rt {

enum class ActivationKind {
  None,
  Relu,
  Clamp,
  LeakyRelu,
  Gelu,
  GeluTanh,
  Sigmoid,
  Tanh,
  Silu,
  HardSigmoid,
  HardSwish
};

struct Activation {
  ActivationKind kind = ActivationKind::None;
  float alpha = 0, beta = 0;
};

/// The parameters of a tensor that is quantized as a whole.
struct Quantization {
  float scale = 1;
  /// The zero point, flipped.
  int32_t zero = 0;
  /// 0x80 for a signed tensor, and else 0.
  uint8_t flip = 0;
};

/// Whether quantizing by way of 1 / scale can neither overflow nor underflow.
static inline bool hasUsableReciprocal(float scale) {
  return scale > 0x1p-60F && scale < 0x1p60F;
}

enum class Element { F32, BF16, I32, Byte };

static inline int64_t sizeOf(Element element) {
  return element == Element::Byte ? 1 : element == Element::BF16 ? 2 : 4;
}

/// The epilogue of every product. Each step is left out if its pointer is null.
///
///   on floats:    x = (sum + bias + addend) * rowScales
///   on integers:  x = (sum + offsets + zeroPointTerms) * (scales * rowScales)
///                     + bias + addend
///   and then:     out = quantize(activation(x))
///
/// On integers each float operation is rounded by itself, so that all
/// instruction sets give the same bits, and an I32 result is the sum unscaled.
struct Output {
  /// The outer product of two vectors.
  struct Term {
    const int32_t *rows = nullptr, *columns = nullptr;
  };

  /// The same epilogue, for the part of the result from a row and a column on.
  Output from(int64_t row, int64_t column) const;

  const int32_t *offsets = nullptr;
  /// What zero points for each left row, and right zero points that packing
  /// could not subtract, take from the sums.
  Term leftZeroPointTerm, rightZeroPointTerm;
  const float *scales = nullptr, *rowScales = nullptr, *bias = nullptr;

  const void *addend = nullptr;
  int64_t addendStride = 0;
  Element addendElement = Element::F32;
  Quantization addendQuantization;

  Activation activation;
  /// The three arrays of a result in bytes have a value for each column. If it
  /// `isUniform`, they have `uniformColumns` equal ones, and stay in the cache.
  static constexpr int64_t uniformColumns = 64;
  bool isUniform = false;
  const float *outScales = nullptr;
  /// 1 / outScales; null unless each hasUsableReciprocal().
  const float *outReciprocals = nullptr;
  /// Null if they are all 0.
  const int32_t *outZeros = nullptr;
  /// A promise that x / outScales is below 2^30.
  bool hasSmallQuotients = false;
  uint8_t outFlip = 0;

  void *out = nullptr;
  int64_t outStride = 0;
  Element outElement = Element::F32;

  /// A vector for each row, whose lanes are raised to the row's results that
  /// are not NaN. It needs floats, whole panels, and no activation.
  float *largest = nullptr;
};

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_MICROKERNELS_OUTPUT_H
