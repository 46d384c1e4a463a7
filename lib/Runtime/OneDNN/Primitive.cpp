//===- Primitive.cpp - Cached oneDNN primitives ---------------------------===//

#include "OneDNN/Primitive.h"
#include "OneDNN/ThreadPool.h"

namespace qfuse::rt::onednn {

using dnnl::memory;

const dnnl::engine &engine() {
  // Never destroyed, because other threads may outlive static destructors.
  static const auto *cpu = [] {
    // oneDNN's own cache would keep a thousand primitives that ours let go.
    dnnl::set_primitive_cache_capacity(0);
    return new dnnl::engine(dnnl::engine::kind::cpu, 0);
  }();
  return *cpu;
}

memory::data_type dataType(qfuse_dtype dtype) {
  switch (dtype) {
  case QFUSE_F32:
    return memory::data_type::f32;
  case QFUSE_BF16:
    return memory::data_type::bf16;
  case QFUSE_I8:
    return memory::data_type::s8;
  case QFUSE_U8:
    return memory::data_type::u8;
  case QFUSE_I32:
    return memory::data_type::s32;
  default:
    throwError(QFUSE_UNSUPPORTED, "oneDNN takes no {}", {dtypeName(dtype)});
  }
}

memory::desc describe(const View &view) {
  return {{view.extents.begin(), view.extents.end()},
          dataType(view.dtype),
          memory::dims(view.strides.begin(), view.strides.end())};
}

memory::desc dense(const Dims &extents, qfuse_dtype dtype) {
  return describe(View::dense(nullptr, dtype, extents));
}

dnnl::primitive_attr sharedAttributes() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  // ONEDNN_DEFAULT_FPMATH_MODE would otherwise lower the precision.
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
  return attributes;
}

bool isReference(const dnnl::primitive_desc &descriptor) {
  return std::string_view(descriptor.impl_info_str()).substr(0, 3) == "ref";
}

/// Runs `body`, and gives oneDNN's failures their status.
static void translateErrors(FunctionRef<void()> body) {
  try {
    body();
  } catch (const dnnl::error &error) {
    throwError(error.status == dnnl_out_of_memory ? QFUSE_OUT_OF_MEMORY
                                                  : QFUSE_UNSUPPORTED,
               "oneDNN: {}", {error.what()});
  }
}

std::shared_ptr<const Primitive> Primitive::get(Call &call, Key key,
                                                Describe describeProblem,
                                                const View &plainWeights,
                                                size_t quota) {
  auto make = [&]() -> ShapeCache::Object {
    auto made = std::make_shared<Primitive>();
    dnnl_threadpool_interop_set_max_concurrency(call.threads());
    translateErrors([&] {
      made->descriptor = describeProblem();
      if (!made->descriptor)
        return;
      made->primitive = dnnl::primitive(made->descriptor);
      if (!plainWeights)
        return;
      memory::desc packed = made->descriptor.weights_desc(0);
      made->reorderDescriptor =
          dnnl::reorder::primitive_desc(engine(), describe(plainWeights),
                                        engine(), packed, sharedAttributes());
      made->reorder = dnnl::reorder(made->reorderDescriptor);
      Key layout("onednn");
      layout << packed.get_data_type() << packed.get_size();
      for (const memory::dims &dims :
           {packed.get_strides(), packed.get_inner_blks(),
            packed.get_inner_idxs()})
        for (int64_t value : dims)
          layout << value;
      made->weightLayout = layout.text;
    });
    return made;
  };
  auto found = std::static_pointer_cast<const Primitive>(
      call.primitive(plainWeights.data, quota, key.text, make));
  return found && found->descriptor ? found : nullptr;
}

static void run(Call &call, const dnnl::primitive &primitive,
                const dnnl::primitive_desc_base &descriptor,
                const std::vector<Primitive::Argument> &arguments) {
  translateErrors([&] {
    std::unordered_map<int, memory> bound;
    auto bind = [&](int index, const void *data) {
      bound[index] =
          memory(descriptor.query_md(dnnl::query::exec_arg_md, index), engine(),
                 const_cast<void *>(data));
    };
    for (auto [index, data] : arguments)
      if (data)
        bind(index, data);
    void *scratchpad = nullptr;
    if (size_t bytes = descriptor.scratchpad_desc().get_size())
      bind(DNNL_ARG_SCRATCHPAD, scratchpad = call.allocateBytes(bytes));
    ThreadPool pool(call.threads());
    auto stream = dnnl::threadpool_interop::make_stream(engine(), &pool);
    primitive.execute(stream, bound);
    stream.wait();
    call.release(scratchpad);
  });
}

bool Primitive::isSlow() const { return isReference(descriptor); }

Packing Primitive::weightPacking() const {
  return {weightLayout, int64_t(descriptor.weights_desc(0).get_size()),
          /*sole=*/false};
}

void Primitive::reorderWeights(Call &call, const void *plain,
                               void *packed) const {
  run(call, reorder, reorderDescriptor,
      {{DNNL_ARG_FROM, plain}, {DNNL_ARG_TO, packed}});
}

void Primitive::execute(Call &call,
                        const std::vector<Argument> &arguments) const {
  run(call, primitive, descriptor, arguments);
  call.choice.implementation.assign("onednn:").append(
      descriptor.impl_info_str());
  if (isReference(descriptor))
    call.choice.flags |= QFUSE_KERNEL_REFERENCE;
}

} // namespace qfuse::rt::onednn
