//===- Kernels.cpp - The operands of the runtime's kernels ----------------===//

#include "Kernels.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::qfuse::rt;

/// `?` marks an optional operand, and `*` an array of any length. The test
/// kernels.test holds the prototypes in include/qfuse-c/ to these names.
static constexpr std::pair<StringLiteral, StringLiteral> kKernels[] = {
    {"activation", "input -> out"},
    {"append", "past, update, starts? -> out"},
    {"attention", "query, key, value, steps* -> out"},
    {"batch_norm", "input, scale, bias, mean, variance -> out"},
    {"blocked_gather", "indices, data, scales, zero_points? -> out"},
    {"blocked_matmul",
     "lhs, data*, scales*, zero_points*, bias?, residual? -> out"},
    {"cached_attention",
     "query, key, value, offsets, lengths, bias?, sinks? -> out"},
    {"conv", "input, weights, bias?, residual? -> out"},
    {"copy", "input -> out"},
    {"dequantize", "input, scale, zero_point? -> out"},
    {"dft", "input -> out"},
    {"extrema", "input -> least, greatest"},
    {"gated", "gate, up -> out"},
    {"gather", "input, indices* -> out"},
    {"group_norm", "input, scale?, bias? -> out"},
    {"layer_norm", "input, scale?, bias? -> out"},
    {"layer_norm_with_extrema", "input, scale?, bias? -> out, least, greatest"},
    {"log_softmax", "input -> out"},
    {"matmul", "lhs, rhs, bias?, residual? -> out"},
    {"pool", "input -> out"},
    {"quantize", "input, scale, zero_point? -> out"},
    {"quantized_attention",
     "query, query_scale, query_zero_point, key, key_scale, key_zero_point, "
     "value, value_scale, value_zero_point, steps*, roundings*, "
     "probability_scale, probability_zero_point, out_scale?, out_zero_point? "
     "-> out"},
    {"quantized_binary",
     "lhs, lhs_scale, lhs_zero_point, rhs, rhs_scale, rhs_zero_point, "
     "out_scale, out_zero_point -> out"},
    {"quantized_conv",
     "input, input_zero_point, weights, weight_zero_point, input_scale?, "
     "weight_scale?, bias?, residual?, residual_scale?, residual_zero_point?, "
     "out_scale?, out_zero_point? -> out"},
    {"quantized_lookup", "input, table -> out"},
    {"quantized_matmul",
     "lhs, lhs_zero_point, rhs, rhs_zero_point, lhs_scale?, rhs_scale?, bias?, "
     "residual?, residual_scale?, residual_zero_point?, out_scale?, "
     "out_zero_point? -> out"},
    {"quantized_matmul_with_extrema",
     "lhs, lhs_zero_point, rhs, rhs_zero_point, lhs_scale?, rhs_scale?, bias?, "
     "residual?, residual_scale?, residual_zero_point?, out_scale?, "
     "out_zero_point? -> out, least, greatest"},
    {"recurrent", "input, weights, bias?, hidden?, memory?, lengths? -> out"},
    {"relative_attention",
     "query, key, value, relative_key, relative_value, steps* -> out"},
    {"residual_norm", "input, residual, scale? -> out"},
    {"rotary", "input, cosine, sine -> out"},
    {"softmax", "input, steps* -> out"},
};

KernelSignature::KernelSignature(StringRef text) : text(text) {
  auto [read, written] = text.split(" -> ");
  for (StringRef name : llvm::split(read, ", ")) {
    KernelInput::Kind kind = KernelInput::Required;
    if (name.consume_back("?"))
      kind = KernelInput::Optional;
    else if (name.consume_back("*"))
      kind = KernelInput::Array;
    inputs.push_back({name, kind});
  }
  written.split(outputs, ", ");
}

std::optional<KernelSignature> qfuse::rt::lookUpKernel(StringRef name) {
  for (auto [kernel, signature] : kKernels)
    if (kernel == name)
      return KernelSignature(signature);
  return std::nullopt;
}
