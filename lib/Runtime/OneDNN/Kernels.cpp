//===- Kernels.cpp - The float kernels that oneDNN serves -----------------===//

#include "OneDNN/Kernels.h"
#include "OneDNN/Products.h"
#include "OneDNN/ThreadPool.h"
#include "Operands/Map.h"

#include <cmath>

namespace qfuse::rt::onednn {

static constexpr auto inference = dnnl::prop_kind::forward_inference;

static bool hasBF16() {
  constexpr unsigned needed = dnnl_cpu_isa_avx512_core_bf16;
  return (dnnl_get_effective_cpu_isa() & needed) == needed;
}

bool allowsBF16(Call &call, std::initializer_list<const View *> operands) {
  if (call.options().precision != QFUSE_PRECISION_BF16)
    for (const View *operand : operands)
      if (operand->dtype != QFUSE_BF16)
        return false;
  if (findMicrokernel(Operands::BF16) || hasBF16())
    return true;
  call.choice.reason = "this processor has no bf16 instructions";
  return false;
}

qfuse_dtype chooseArithmetic(Call &call, bool bf16, int64_t depth,
                             bool oursIsSlow) {
  if (!depth || call.options().kernels == QFUSE_KERNELS_OWN)
    return 0;
  if (bf16 && hasBF16()) {
    bool oursWins = findMicrokernel(Operands::BF16) && !oursIsSlow;
    return oursWins && !call.prefersOneDNN() ? 0 : QFUSE_BF16;
  }
  if (!call.prefersOneDNN() && !oursIsSlow)
    return 0;
  if (depth > longestSum) {
    call.choice.reason = "oneDNN's sum of so many terms would drift";
    return 0;
  }
  return QFUSE_F32;
}

/// Applies an activation to a dense result. It is no post-op, because most of
/// those turn NaN into a number, or an infinity into NaN.
static void activate(Call &call, const View &out,
                     const Activation &activation) {
  constexpr int64_t piece = 2048;
  const Routines &simd = routines();
  int64_t count = out.count();
  auto activatePieces = [&](int64_t begin, int64_t end, int) {
    for (int64_t at = begin * piece; at < end * piece; at += piece) {
      int64_t length = std::min(piece, count - at);
      if (out.dtype == QFUSE_F32) {
        float *values = out.as<float>() + at;
        simd.activate(values, values, length, activation);
        continue;
      }
      float values[piece];
      MapBlock block = {};
      block.rows = 1;
      block.columns = length;
      block.in = out.as<uint16_t>() + at;
      block.out = values;
      simd.widenFromBF16(block);
      simd.activate(values, values, length, activation);
      block.in = values;
      block.out = out.as<uint16_t>() + at;
      simd.narrowToBF16(block);
    }
  };
  if (activation.kind != ActivationKind::None)
    parallelRanges(call.threads(), divideUp(count, piece), piece,
                   activatePieces);
}

static ProductTypes typesOf(const Epilogue &epilogue, qfuse_dtype arithmetic) {
  ProductTypes types = {arithmetic, arithmetic, epilogue.out.dtype,
                        epilogue.bias};
  if (epilogue.addend)
    types.postOps.push_back({PostOp::Accumulate});
  return types;
}

namespace {
struct PackedWeights {
  const void *data;
  bool areFinite;
};
} // namespace

static PackedWeights pack(Call &call, const Primitive &primitive,
                          const View &weights) {
  Packing packing = primitive.weightPacking();
  int64_t flagAt = packing.bytes++;
  const void *data = call.packed(weights, packing, [&](void *packed) {
    View plain = stage(call, weights, Layout::Dense);
    primitive.reorderWeights(call, plain.data, packed);
    static_cast<bool *>(packed)[flagAt] = std::isfinite(
        routines().largestMagnitude(plain.as<float>(), plain.count()));
  });
  return {data, static_cast<const bool *>(data)[flagAt]};
}

static void multiply(Call &call, const Primitive &primitive,
                     const ProductTypes &types, const View &input,
                     const void *weights, const Epilogue &epilogue) {
  if (epilogue.addend && epilogue.addend.data != epilogue.out.data)
    copy(call, epilogue.addend, epilogue.out);
  runProduct(call, primitive, types,
             stage(call, input, Layout::Dense, types.input).data, weights,
             epilogue.out.data);
  activate(call, epilogue.out, epilogue.activation);
  call.choice.arithmetic = dtypeName(types.input);
}

bool matmul(Call &call, const View &lhs, const View &rhs,
            const Epilogue &epilogue, qfuse_dtype arithmetic) {
  int64_t depth = rhs.extents[-2], columns = rhs.extents[-1];
  int64_t batches = rhs.extents.product(0, rhs.rank() - 2);
  View weights = View::dense(rhs.constant ? rhs.data : nullptr, QFUSE_F32,
                             rhs.rank() == 2 ? Dims{depth, columns}
                                             : Dims{batches, depth, columns});
  weights.constant = rhs.constant && rhs.rank() == 2;
  ProductTypes types = typesOf(epilogue, arithmetic);
  auto primitive =
      getMatMul(call, epilogue.out.count() / columns / batches, weights, types);
  if (!primitive || primitive->isSlow()) {
    call.choice.reason = "oneDNN has no fast kernel for this product";
    return false;
  }
  multiply(call, *primitive, types, lhs,
           weights.constant ? pack(call, *primitive, rhs).data
                            : stage(call, rhs, Layout::Dense, arithmetic).data,
           epilogue);
  return true;
}

bool conv(Call &call, const Conv &conv, const Epilogue &epilogue,
          qfuse_dtype arithmetic) {
  // Its SSE4.1 kernel adds the old result with an instruction that faults
  // unless each pixel's channels are aligned.
  constexpr unsigned avx2 = dnnl_cpu_isa_avx2;
  if (epilogue.addend && conv.isDepthwise() &&
      (dnnl_get_effective_cpu_isa() & avx2) != avx2) {
    call.choice.reason = "oneDNN's depthwise kernel needs AVX2 for a residual";
    return false;
  }
  Dims weights = conv.weights.extents;
  if (conv.groups > 1) {
    weights[0] = conv.outChannels();
    weights.insert(0, conv.groups);
  }
  ProductTypes types = typesOf(epilogue, arithmetic);
  auto primitive =
      getConv(call, conv.window, conv.input.extents, epilogue.out.extents,
              View::dense(conv.weights.constant ? conv.weights.data : nullptr,
                          QFUSE_F32, weights),
              types);
  if (!primitive || primitive->isSlow()) {
    call.choice.reason = "oneDNN has no fast kernel for this convolution";
    return false;
  }
  PackedWeights packed = pack(call, *primitive, conv.weights);
  if (!packed.areFinite) {
    call.choice.reason = "oneDNN skips padding, which a weight that is not "
                         "finite turns into NaN";
    return false;
  }
  multiply(call, *primitive, types, conv.input, packed.data, epilogue);
  return true;
}

bool averagePool(Call &call, bool countsPadding, const Window &window,
                 const View &input, const View &out) {
  // oneDNN has rules of its own for a window that lies wholly in the padding.
  for (const WindowAxis &axis : window.axes) {
    if (!axis.input || window.taps() > longestSum ||
        std::max(axis.low, axis.high) >= axis.window ||
        (axis.dilation > 1 && (axis.low || axis.high))) {
      call.choice.reason = "oneDNN has no such pooling";
      return false;
    }
  }
  auto describeProblem = [&]() -> dnnl::primitive_desc {
    using dnnl::algorithm;
    Geometry geometry(window);
    return dnnl::pooling_forward::primitive_desc(
        engine(), inference,
        countsPadding ? algorithm::pooling_avg_include_padding
                      : algorithm::pooling_avg_exclude_padding,
        channelsLast(input.extents, QFUSE_F32),
        channelsLast(out.extents, QFUSE_F32), geometry.strides,
        geometry.extents, geometry.gaps, geometry.low, geometry.high,
        sharedAttributes(), /*allow_empty=*/true);
  };
  auto primitive = Primitive::get(
      call, Key("pool") << countsPadding << input.extents << window.axes,
      describeProblem);
  if (!primitive || primitive->isSlow())
    return false;
  StagedResult result(call, out, Layout::Dense);
  primitive->execute(call,
                     {{DNNL_ARG_SRC, stage(call, input, Layout::Dense).data},
                      {DNNL_ARG_DST, result.view.data}});
  result.commit();
  return true;
}

void layerNorm(Call &call, const View &input, const float *scale,
               const float *bias, float epsilon, const View &out) {
  using Flags = dnnl::normalization_flags;
  Dims extents = {input.count() / input.extents[-1], input.extents[-1]};
  Flags flags = (scale ? Flags::use_scale : Flags::none) |
                (bias ? Flags::use_shift : Flags::none);
  auto describeProblem = [&]() -> dnnl::primitive_desc {
    return dnnl::layer_normalization_forward::primitive_desc(
        engine(), inference, dense(extents, QFUSE_F32),
        dense(extents, QFUSE_F32), epsilon, flags, sharedAttributes());
  };
  Primitive::get(call, Key("layer_norm") << extents << flags << epsilon,
                 describeProblem)
      ->execute(call, {{DNNL_ARG_SRC, input.data},
                       {DNNL_ARG_SCALE, scale},
                       {DNNL_ARG_SHIFT, bias},
                       {DNNL_ARG_DST, out.data}});
}

void gemm(int64_t rows, int64_t columns, int64_t depth, const float *left,
          int64_t leftStride, const float *right, int64_t rightStride,
          bool transposed, float *out, int64_t outStride) {
  if (!columns)
    return;
  ThreadPool serial(1);
  // The stride of a single row means nothing, but is checked all the same.
  dnnl_status_t status = dnnl_threadpool_interop_sgemm(
      'N', transposed ? 'T' : 'N', rows, columns, depth, 1, left,
      std::max(leftStride, depth), right,
      std::max(rightStride, transposed ? depth : columns), 0, out,
      std::max(outStride, columns), &serial);
  if (status != dnnl_success)
    throwError(status == dnnl_out_of_memory ? QFUSE_OUT_OF_MEMORY
                                            : QFUSE_INTERNAL_ERROR,
               "oneDNN's sgemm failed");
}

} // namespace qfuse::rt::onednn
