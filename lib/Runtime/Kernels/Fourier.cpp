//===- Fourier.cpp - qfuse_dft --------------------------------------------===//
//
// KISS FFT does the transforms. It is fast for lengths whose prime factors are
// 2, 3 and 5, and quadratic in any other factor. So other lengths become a
// convolution of such a length, which is Bluestein's algorithm.
//
//===----------------------------------------------------------------------===//

#include "Core/Interrupt.h"
#include "Operands/Staging.h"
#include "qfuse-c/LayerKernels.h"

#include <algorithm>
#include <cmath>
#include <kissfft.hh>

using namespace qfuse::rt;

using Complex = std::complex<double>;

static bool isSmooth(int64_t length) {
  if (length < 2)
    return false;
  for (int64_t factor : {2, 3, 5})
    while (length % factor == 0)
      length /= factor;
  return length == 1;
}

static int64_t smoothAtLeast(int64_t length) {
  int64_t best = INT64_MAX;
  for (int64_t odd : {1, 3, 5, 9, 15, 25}) {
    while (odd < std::max<int64_t>(length, 2))
      odd *= 2;
    best = std::min(best, odd);
  }
  return best;
}

namespace {

struct FourierAttributes {
  explicit FourierAttributes(Spec &spec)
      : inverse(spec.flag("inverse")), real(spec.flag("real")) {}
  bool inverse, real;
};

/// The unscaled transform of one length, which threads may share.
class Transform {
public:
  Transform(int64_t length, bool inverse, bool takesReal);

  /// The elements that both arguments of `run` need room for.
  int64_t room() const { return std::max(length, size); }
  /// Whether the signal is given as adjacent doubles, and not as pairs.
  bool packsReals() const { return isHalved; }
  /// Overwrites `signal`.
  void run(Complex *signal, Complex *spectrum) const;

private:
  const int64_t length;
  const bool isHalved;
  const int64_t size;
  const kissfft<double> fft;
  /// For Bluestein's algorithm: the chirp, and the spectrum of its conjugate.
  std::vector<Complex> chirp, filter;
};

} // namespace

Transform::Transform(int64_t length, bool inverse, bool takesReal)
    : length(length), isHalved(takesReal && !inverse && length % 2 == 0 &&
                               isSmooth(length / 2)),
      size(isHalved           ? length / 2
           : isSmooth(length) ? length
                              : smoothAtLeast(2 * length - 1)),
      fft(size, inverse) {
  if (size <= length)
    return;
  std::vector<Complex> conjugate(size);
  for (int64_t i = 0; i < length; ++i) {
    double angle = M_PI * double(i * i % (2 * length)) / double(length);
    chirp.push_back(std::polar(1.0, inverse ? angle : -angle));
    conjugate[i] = conjugate[(size - i) % size] =
        std::conj(chirp[i]) / double(size);
  }
  filter.resize(size);
  fft.transform(conjugate.data(), filter.data());
}

void Transform::run(Complex *signal, Complex *spectrum) const {
  if (isHalved) {
    fft.transform_real(reinterpret_cast<double *>(signal), spectrum);
    spectrum[size] = spectrum[0].imag();
    spectrum[0].imag(0);
    for (int64_t i = 1; i < size; ++i)
      spectrum[length - i] = std::conj(spectrum[i]);
    return;
  }
  if (chirp.empty())
    return fft.transform(signal, spectrum);
  for (int64_t i = 0; i < size; ++i)
    signal[i] = i < length ? signal[i] * chirp[i] : 0;
  fft.transform(signal, spectrum);
  // Between two conjugations, the same transform is its own inverse.
  for (int64_t i = 0; i < size; ++i)
    signal[i] = std::conj(spectrum[i] * filter[i]);
  fft.transform(signal, spectrum);
  for (int64_t i = 0; i < length; ++i)
    spectrum[i] = std::conj(spectrum[i]) * chirp[i];
}

/// Both views are [outer, inner, n, parts], with elements of type T.
template <typename T>
static void transformAll(Call &call, const FourierAttributes &attributes,
                         int64_t length, const View &in, const View &out) {
  bool hasImaginary = in.extents[3] == 2;
  const Transform transform(length, attributes.inverse,
                            !hasImaginary && !attributes.real);
  PerThread<Complex> scratch(call, 2 * transform.room());
  int64_t given =
      attributes.real ? std::min(in.extents[2], length / 2 + 1) : in.extents[2];
  double factor = attributes.inverse ? 1 / double(length) : 1;

  auto runSignals = [&](int64_t begin, int64_t end, int thread) {
    Complex *signal = scratch[thread], *spectrum = signal + transform.room();
    for (int64_t index = begin; index < end; ++index) {
      checkInterrupt();
      const T *from = in.as<T>() + in.offsetOf(index, 2);
      for (int64_t i = 0; i < given; ++i, from += in.strides[2]) {
        if (transform.packsReals())
          reinterpret_cast<double *>(signal)[i] = *from;
        else
          signal[i] = Complex(*from, hasImaginary ? from[in.strides[3]] : 0);
      }
      for (int64_t i = given; i < length; ++i)
        signal[i] = length - i < given ? std::conj(signal[length - i]) : 0;
      transform.run(signal, spectrum);
      T *to = out.as<T>() + out.offsetOf(index, 2);
      for (int64_t i = 0; i < out.extents[2]; ++i, to += out.strides[2]) {
        *to = spectrum[i].real() * factor;
        if (!attributes.real)
          to[out.strides[3]] = spectrum[i].imag() * factor;
      }
    }
  };
  parallelRanges(call.threads(), out.extents.product(0, 2), 16 * length,
                 runSignals);
}

qfuse_status qfuse_dft(qfuse_context *context, qfuse_plan *plan,
                       const qfuse_tensor *input, const qfuse_tensor *out) {
  return runKernel(context, plan, "dft", [&](Call &call) {
    const auto &attributes = call.attributes<FourierAttributes>();
    View from = call.operand(input, "input"), to = call.operand(out, "out");
    qfuse_dtype dtype = from.dtype == QFUSE_F64 ? QFUSE_F64 : QFUSE_F32;
    for (const View *view : {&from, &to}) {
      view->requireRank(4, 4);
      dtype == QFUSE_F64 ? view->requireType({dtype}) : view->requireFloat();
    }
    require(from.extents[3] == 1 || from.extents[3] == 2,
            "input has {} parts, and not 1 or 2", from.extents[3]);
    to.requireExtents({from.extents[0], to.extents[1], from.extents[2],
                       attributes.real ? 1 : 2});
    int64_t length = (attributes.real ? to : from).extents[1];
    // The chirp squares a position.
    require(length <= int64_t(1) << 31, "the length {} is above 2^31", length);
    require(to.extents[1] <= length, "a signal of length {} has no {} bins",
            length, to.extents[1]);
    if (!to.count())
      return;

    const Dims order = {0, 2, 1, 3};
    from = stage(call, from, Layout::Any, dtype).permuted(order);
    StagedResult result(call, to, Layout::Any, dtype);
    (dtype == QFUSE_F64 ? transformAll<double>
                        : transformAll<float>)(call, attributes, length, from,
                                               result.view.permuted(order));
    result.commit();
    call.operations =
        5.0 * from.extents.product(0, 2) * length * std::log2(length);
    call.choice.implementation = "kissfft";
    call.choice.arithmetic = "f64";
  });
}
