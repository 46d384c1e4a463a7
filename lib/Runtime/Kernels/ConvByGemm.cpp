//===- ConvByGemm.cpp - Convolution as an implicit product ----------------===//

#include "Kernels/ConvAlgorithms.h"
#include "Kernels/WindowProduct.h"

using namespace qfuse::rt;

void qfuse::rt::convolveByGemm(Call &call, const Microkernel &kernel,
                               const Conv &conv, const Epilogue &epilogue,
                               bool sole) {
  const Word *weights =
      packMatrices(call, kernel, conv.weightMatrices(), 1, sole);
  View input = stage(call, conv.input, Layout::Rows, operandTypeOf(kernel));
  const View &addend = epilogue.addend;
  Output output = epilogue.output(addend ? rowStrideOf(addend) : 0,
                                  rowStrideOf(epilogue.out));
  int64_t depth = conv.window.taps() * conv.inChannels();
  Gemm gemm(chooseForSize(kernel, call.attributes<ConvAttributes>().microkernel,
                          epilogue.out.count() / epilogue.out.extents[-1],
                          depth, conv.outChannels()));
  gemm.batches = conv.groups;
  gemm.columns = conv.outChannels();
  int64_t groupBytes = conv.inChannels() * input.elementSize();
  int64_t groupSize = kernel.packedSize(depth, gemm.columns);
  useMicrokernel(call, "gemm", gemm.kernel);
  multiplyWindows(call, gemm, conv, input, 0,
                  [&](const Gemm &described, const char *left) {
                    described.run(call, [&](int64_t group) -> Gemm::Product {
                      return {left ? left + group * groupBytes : nullptr,
                              weights + group * groupSize,
                              output.from(0, group * gemm.columns)};
                    });
                  });
}
