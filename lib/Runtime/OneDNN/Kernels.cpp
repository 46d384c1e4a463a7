//===- Kernels.cpp - The float kernels that oneDNN serves -----------------===//

#include "OneDNN/Kernels.h"
#include "OneDNN/Primitive.h"
#include "OneDNN/ThreadPool.h"
#include "Operands/Map.h"

namespace qfuse::rt::onednn {

using dnnl::memory;
static constexpr auto inference = dnnl::prop_kind::forward_inference;

qfuse_dtype chooseArithmetic(Call &call, const View &lhs, const View &rhs) {
  if (call.options().precision != QFUSE_PRECISION_BF16 &&
      (lhs.dtype != QFUSE_BF16 || rhs.dtype != QFUSE_BF16))
    return QFUSE_F32;
  constexpr unsigned needed = dnnl_cpu_isa_avx512_core_bf16;
  if ((dnnl_get_effective_cpu_isa() & needed) == needed)
    return QFUSE_BF16;
  call.choice.reason = "this processor has no bf16 instructions";
  return QFUSE_F32;
}

/// A residual becomes a sum post-op, which adds to what `out` holds.
static dnnl::primitive_attr attributesOf(const Epilogue &epilogue) {
  dnnl::post_ops ops;
  if (epilogue.addend)
    ops.append_sum();
  appendActivation(ops, epilogue.activation);
  dnnl::primitive_attr attributes = sharedAttributes();
  attributes.set_post_ops(ops);
  return attributes;
}

static Key keyOf(const char *kind, const Epilogue &epilogue,
                 qfuse_dtype arithmetic) {
  return Key(kind) << epilogue.out.extents << bool(epilogue.bias)
                   << bool(epilogue.addend) << epilogue.activation
                   << arithmetic;
}

static void runProduct(Call &call, const Primitive &primitive,
                       const View &input, const void *weights,
                       const Epilogue &epilogue, qfuse_dtype arithmetic) {
  if (epilogue.addend && epilogue.addend.data != epilogue.out.data)
    copy(call, epilogue.addend, epilogue.out);
  primitive.execute(
      call, {{DNNL_ARG_SRC, stage(call, input, Layout::Dense, arithmetic).data},
             {DNNL_ARG_WEIGHTS, weights},
             {DNNL_ARG_BIAS, epilogue.bias},
             {DNNL_ARG_DST, epilogue.out.data}});
  call.choice.arithmetic = dtypeName(arithmetic);
}

static memory::desc dense(const Dims &extents, qfuse_dtype dtype = QFUSE_F32) {
  return describe(View::dense(nullptr, dtype, extents));
}

static memory::desc anyLayout(const Dims &extents, qfuse_dtype dtype) {
  return {{extents.begin(), extents.end()},
          dataType(dtype),
          memory::format_tag::any};
}

void matmul(Call &call, const View &lhs, const View &rhs,
            const Epilogue &epilogue, qfuse_dtype arithmetic) {
  int64_t depth = rhs.extents[-2], columns = rhs.extents[-1];
  int64_t batches = rhs.extents.product(0, rhs.rank() - 2);
  int64_t rows = epilogue.out.count() / columns / batches;
  auto shape = [&](int64_t count, int64_t height, int64_t width) {
    return rhs.rank() == 2 ? Dims{height, width} : Dims{count, height, width};
  };
  Dims weights = shape(batches, depth, columns);
  auto describeRows = [&](int64_t height, const memory::desc &layout) {
    return dnnl::matmul::primitive_desc(
        engine(), dense(shape(batches, height, depth), arithmetic), layout,
        epilogue.bias ? dense(shape(1, 1, columns)) : memory::desc(),
        dense(shape(batches, height, columns)), attributesOf(epilogue),
        /*allow_empty=*/true);
  };
  bool packs = rhs.constant && rhs.rank() == 2;
  auto describeProblem = [&]() -> dnnl::primitive_desc {
    if (!packs)
      return describeRows(rows, dense(weights, arithmetic));
    constexpr int64_t typicalRows = 128;
    memory::desc any = anyLayout(weights, arithmetic);
    return withPinnedWeights(
        describeRows(typicalRows, any), any,
        [&](const memory::desc &layout) { return describeRows(rows, layout); });
  };
  auto primitive = Primitive::get(
      call, keyOf("matmul", epilogue, arithmetic) << weights << packs,
      describeProblem,
      packs ? View::dense(nullptr, QFUSE_F32, weights) : View());
  if (!primitive)
    throwError(QFUSE_UNSUPPORTED, "oneDNN has no such product");
  runProduct(call, *primitive, lhs,
             packs ? primitive->packWeights(call, rhs)
                   : stage(call, rhs, Layout::Dense, arithmetic).data,
             epilogue, arithmetic);
}

namespace {
/// A window in oneDNN's terms.
struct Geometry {
  explicit Geometry(const Window &window) {
    for (int i = 3 - window.rank; i < 3; ++i) {
      const WindowAxis &axis = window.axes[i];
      extents.push_back(axis.window);
      strides.push_back(axis.stride);
      gaps.push_back(axis.dilation - 1);
      low.push_back(axis.low);
      high.push_back(axis.high);
    }
  }
  memory::dims extents, strides, gaps, low, high;
};
} // namespace

/// Describes a dense channels-last tensor, whose channels oneDNN lists second.
static memory::desc channelsLast(const Dims &extents,
                                 qfuse_dtype dtype = QFUSE_F32) {
  Dims order = {0, extents.size() - 1};
  for (int axis = 1; axis < extents.size() - 1; ++axis)
    order.append(axis);
  return describe(View::dense(nullptr, dtype, extents).permuted(order));
}

bool conv(Call &call, const Conv &conv, const Epilogue &epilogue,
          qfuse_dtype arithmetic) {
  Dims weights = conv.weights.extents;
  int64_t outputs = weights[0];
  if (conv.groups > 1) {
    weights[0] = conv.outChannels();
    weights.insert(0, conv.groups);
  }
  auto describeImages = [&](const Dims &input, const Dims &out,
                            const memory::desc &layout) {
    Geometry geometry(conv.window);
    return dnnl::convolution_forward::primitive_desc(
        engine(), inference, dnnl::algorithm::convolution_direct,
        channelsLast(input, arithmetic), layout,
        epilogue.bias ? dense({outputs}) : memory::desc(), channelsLast(out),
        geometry.strides, geometry.gaps, geometry.low, geometry.high,
        attributesOf(epilogue), /*allow_empty=*/true);
  };
  auto describeProblem = [&] {
    constexpr int64_t typicalSide = 28;
    Dims input = conv.input.extents, out = epilogue.out.extents;
    input[0] = out[0] = 1;
    for (int i = 0; i < conv.window.rank; ++i) {
      const WindowAxis &axis = conv.window.axes[3 - conv.window.rank + i];
      input[1 + i] = (typicalSide - 1) * axis.stride +
                     (axis.window - 1) * axis.dilation + 1;
      out[1 + i] = typicalSide + (axis.low + axis.high) / axis.stride;
    }
    memory::desc any = anyLayout(weights, arithmetic);
    return withPinnedWeights(
        describeImages(input, out, any), any, [&](const memory::desc &layout) {
          return describeImages(conv.input.extents, epilogue.out.extents,
                                layout);
        });
  };
  auto primitive =
      Primitive::get(call,
                     keyOf("conv", epilogue, arithmetic)
                         << conv.input.extents << weights << conv.window.axes,
                     describeProblem, View::dense(nullptr, QFUSE_F32, weights));
  if (!primitive) {
    call.choice.reason = "oneDNN has no such convolution";
    return false;
  }
  runProduct(call, *primitive, conv.input,
             primitive->packWeights(call, conv.weights), epilogue, arithmetic);
  return true;
}

bool pool(Call &call, PoolKind kind, const Window &window, const View &input,
          const View &out) {
  // oneDNN has rules of its own for a window that lies wholly in the padding.
  for (const WindowAxis &axis : window.axes) {
    if (!axis.input || std::max(axis.low, axis.high) >= axis.window ||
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
        kind == PoolKind::Max       ? algorithm::pooling_max
        : kind == PoolKind::Average ? algorithm::pooling_avg_exclude_padding
                                    : algorithm::pooling_avg_include_padding,
        channelsLast(input.extents), channelsLast(out.extents),
        geometry.strides, geometry.extents, geometry.gaps, geometry.low,
        geometry.high, sharedAttributes(), /*allow_empty=*/true);
  };
  auto primitive =
      Primitive::get(call, Key("pool") << kind << input.extents << window.axes,
                     describeProblem);
  if (!primitive)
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
        engine(), inference, dense(extents), dense(extents), epsilon, flags,
        sharedAttributes());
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
