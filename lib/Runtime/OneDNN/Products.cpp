//===- Products.cpp - oneDNN's matmul and convolution ---------------------===//

#include "OneDNN/Products.h"

namespace qfuse::rt::onednn {

using dnnl::memory;

Geometry::Geometry(const Window &window) {
  for (int i = 3 - window.rank; i < 3; ++i) {
    const WindowAxis &axis = window.axes[i];
    extents.push_back(axis.window);
    strides.push_back(axis.stride);
    gaps.push_back(axis.dilation - 1);
    low.push_back(axis.low);
    high.push_back(axis.high);
  }
}

memory::desc channelsLast(const Dims &extents, qfuse_dtype dtype) {
  Dims order = {0, extents.size() - 1};
  for (int axis = 1; axis < extents.size() - 1; ++axis)
    order.append(axis);
  return describe(View::dense(nullptr, dtype, extents).permuted(order));
}

static memory::desc anyLayout(const Dims &extents, qfuse_dtype dtype) {
  return {{extents.begin(), extents.end()},
          dataType(dtype),
          memory::format_tag::any};
}

static Key keyOf(const char *kind, const View &weights,
                 const ProductTypes &types) {
  Key key(kind);
  key << weights.extents << weights.strides << weights.dtype << weights.constant
      << types.input << types.weights << types.out << bool(types.bias)
      << types.postOps.size();
  for (const PostOp &op : types.postOps)
    key << op.kind << op.low << op.high;
  return key;
}

/// `layout` describes a tensor whose last extent is that of the columns.
static dnnl::primitive_attr
attributesOf(const ProductTypes &types, const Dims &out,
             memory::desc (*layout)(const Dims &, qfuse_dtype)) {
  using dnnl::algorithm;
  Dims columns(out.size(), 1);
  columns[-1] = out[-1];
  dnnl::post_ops ops;
  for (const PostOp &op : types.postOps) {
    switch (op.kind) {
    case PostOp::Accumulate:
      ops.append_sum();
      break;
    case PostOp::Clamp:
      ops.append_eltwise(algorithm::eltwise_clip, op.low, op.high);
      break;
    case PostOp::Round:
      ops.append_eltwise(algorithm::eltwise_round, 0, 0);
      break;
    case PostOp::Multiply:
      ops.append_binary(algorithm::binary_mul, layout(columns, QFUSE_F32));
      break;
    case PostOp::Add:
      ops.append_binary(algorithm::binary_add, layout(columns, QFUSE_F32));
      break;
    case PostOp::Divide:
      ops.append_binary(algorithm::binary_div, layout(columns, QFUSE_F32));
      break;
    case PostOp::AddTensor:
      ops.append_binary(algorithm::binary_add, layout(out, QFUSE_F32));
      break;
    }
  }
  dnnl::primitive_attr attributes = sharedAttributes();
  attributes.set_post_ops(ops);
  return attributes;
}

/// oneDNN's favourite layout of weights changes with the size of the other
/// operand, and each would be packed anew. So this describes a problem with the
/// layout of a `typical` one, unless oneDNN would then be slow.
static dnnl::primitive_desc withPinnedWeights(
    const dnnl::primitive_desc &typical, const memory::desc &any,
    FunctionRef<dnnl::primitive_desc(const memory::desc &)> actual) {
  if (typical) {
    dnnl::primitive_desc pinned = actual(typical.weights_desc(0));
    if (pinned && !isReference(pinned))
      return pinned;
  }
  return actual(any);
}

std::shared_ptr<const Primitive> getMatMul(Call &call, int64_t rows,
                                           const View &weights,
                                           const ProductTypes &types) {
  auto describeRows = [&](int64_t height, const memory::desc &layout) {
    Dims input = weights.extents, out = input, bias(input.size(), 1);
    input[-1] = input[-2];
    input[-2] = out[-2] = height;
    bias[-1] = out[-1];
    return dnnl::matmul::primitive_desc(
        engine(), dense(input, types.input), layout,
        types.bias ? dense(bias, QFUSE_F32) : memory::desc(),
        dense(out, types.out), attributesOf(types, out, dense),
        /*allow_empty=*/true);
  };
  auto describeProblem = [&]() -> dnnl::primitive_desc {
    if (!weights.constant)
      return describeRows(rows, dense(weights.extents, types.weights));
    constexpr int64_t typicalRows = 128;
    memory::desc any = anyLayout(weights.extents, types.weights);
    return withPinnedWeights(
        describeRows(typicalRows, any), any,
        [&](const memory::desc &layout) { return describeRows(rows, layout); });
  };
  return Primitive::get(call, keyOf("matmul", weights, types) << rows,
                        describeProblem, weights.constant ? weights : View());
}

std::shared_ptr<const Primitive>
getConv(Call &call, const Window &window, const Dims &input, const Dims &out,
        const View &weights, const ProductTypes &types, size_t quota) {
  auto describeImages = [&](const Dims &from, const Dims &to,
                            const memory::desc &layout) {
    Geometry geometry(window);
    return dnnl::convolution_forward::primitive_desc(
        engine(), dnnl::prop_kind::forward_inference,
        dnnl::algorithm::convolution_direct, channelsLast(from, types.input),
        layout, types.bias ? dense({to[-1]}, QFUSE_F32) : memory::desc(),
        channelsLast(to, types.out), geometry.strides, geometry.gaps,
        geometry.low, geometry.high, attributesOf(types, to, channelsLast),
        /*allow_empty=*/true);
  };
  auto describeProblem = [&] {
    constexpr int64_t typicalSide = 28;
    Dims from = input, to = out;
    from[0] = to[0] = 1;
    for (int i = 0; i < window.rank; ++i) {
      const WindowAxis &axis = window.axes[3 - window.rank + i];
      from[1 + i] = (typicalSide - 1) * axis.stride +
                    (axis.window - 1) * axis.dilation + 1;
      to[1 + i] = typicalSide + (axis.low + axis.high) / axis.stride;
    }
    memory::desc any = anyLayout(weights.extents, types.weights);
    return withPinnedWeights(describeImages(from, to, any), any,
                             [&](const memory::desc &layout) {
                               return describeImages(input, out, layout);
                             });
  };
  return Primitive::get(call,
                        keyOf("conv", weights, types) << input << window.axes,
                        describeProblem, weights, quota);
}

void runProduct(Call &call, const Primitive &primitive,
                const ProductTypes &types, const void *input,
                const void *weights, void *out) {
  std::vector<Primitive::Argument> arguments = {{DNNL_ARG_SRC, input},
                                                {DNNL_ARG_WEIGHTS, weights},
                                                {DNNL_ARG_BIAS, types.bias},
                                                {DNNL_ARG_DST, out}};
  for (size_t i = 0; i < types.postOps.size(); ++i)
    arguments.emplace_back(DNNL_ARG_ATTR_MULTIPLE_POST_OP(i) | DNNL_ARG_SRC_1,
                           types.postOps[i].operand);
  primitive.execute(call, arguments);
}

} // namespace qfuse::rt::onednn
