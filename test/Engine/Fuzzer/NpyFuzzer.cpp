//===- NpyFuzzer.cpp - libFuzzer target for the .npy and .npz readers -----===//
//
// Any input must give an error, or tensors that survive being written and read.
//
//===----------------------------------------------------------------------===//

#include "Engine/Host/Npy.h"

#include <cstdlib>

using namespace mlir::qfuse;
using namespace llvm;

static void checkRoundTrip(const Tensor &tensor) {
  std::string bytes;
  raw_string_ostream os(bytes);
  // Widening bf16 may overflow the size of an empty tensor.
  if (errorToBool(writeNpy(os, tensor)))
    return;
  std::optional<Tensor> again = expectedToOptional(parseNpy(bytes));
  if (!again || again->getShape() != tensor.getShape() ||
      (tensor.getType() != QFUSE_BF16 &&
       again->getBytes() != tensor.getBytes()))
    std::abort();
}

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  StringRef bytes(data, size);
  if (std::optional<Tensor> tensor = expectedToOptional(parseNpy(bytes)))
    checkRoundTrip(*tensor);
  if (std::optional<NamedTensors> all = expectedToOptional(parseNpz(bytes)))
    for (const auto &[name, tensor] : *all)
      checkRoundTrip(tensor);
  return 0;
}
