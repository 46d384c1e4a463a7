//===- Product.h - The algorithms of an integer product ---------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_KERNELS_QUANTIZED_PRODUCT_H
#define QFUSE_RUNTIME_KERNELS_QUANTIZED_PRODUCT_H

#include "Kernels/Gemm.h"
#include "Kernels/Quantized/Results.h"
#include "Kernels/Quantized/Weights.h"
#include "Operands/Window.h"

namespace qfuse::rt::int8 {

/// The fastest microkernel that needs no proof about its weights.
const Microkernel &findGeneralMicrokernel();

/// Whether oneDNN should have the first try at a product. Says why, or why not,
/// in the kernel record.
bool suitsOneDNN(Call &call, const Microkernel *asked, Weights &weights);

/// Chooses a microkernel, unless one was `asked` for, and packs for it.
std::pair<const Microkernel &, Panels>
packForGemm(Call &call, const Microkernel *asked, Weights &weights);

/// Runs `gemm`, whose rows and left operand are described already. The left
/// operands of its matrices lie `leftStep` bytes apart, from `left` on.
void multiply(Call &call, Gemm gemm, const uint8_t *left, int64_t leftStep,
              const Weights &weights, const Panels &panels,
              const Results &results);

/// A convolution's input, which has Layout::Rows, and its zero point.
struct Image {
  View view;
  uint8_t zeroPoint;
};

/// `weights` is one matrix [taps][channels].
void convolveDepthwise(Call &call, const Microkernel *asked,
                       const Window &window, const Image &input,
                       Weights &weights, const Results &results);

/// Winograd's algorithm. It does nothing and returns false where the window or
/// the image does not suit it, or the weights do not prove it exact.
bool convolveByWinograd(Call &call, const Window &window, const Image &input,
                        Weights &weights, const Results &results);

/// Whether oneDNN's 8-bit sums are exact on this processor, by trying them.
bool probeOneDNN(Call &call);

// These two do nothing and return false where oneDNN has no fast and exact
// primitive. `left` has Layout::Matrix.
bool multiplyWithOneDNN(Call &call, const View &left, Weights &weights,
                        const Results &results);
bool convolveWithOneDNN(Call &call, const Window &window, const Image &input,
                        Weights &weights, const Results &results);

} // namespace qfuse::rt::int8

#endif // QFUSE_RUNTIME_KERNELS_QUANTIZED_PRODUCT_H
