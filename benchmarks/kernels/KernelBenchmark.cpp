//===- KernelBenchmark.cpp - Times the runtime's kernels alone ------------===//
//
// Usage: qfuse-kernel-benchmark [--threads N] [--onednn | --own] [--ms TIME]
// [WORD]...
//
// Runs the cases whose names hold any WORD. Arithmetic is given as a share of
// the measured peak, and passes over memory as a share of a plain copy.
//
//===----------------------------------------------------------------------===//

#include "qfuse-c/BlockedKernels.h"
#include "qfuse-c/Int8Kernels.h"
#include "qfuse-c/Kernels.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <string>
#include <vector>

namespace {

using Shape = std::vector<int64_t>;

qfuse_context *context;
std::vector<std::string> words;
double budgetMs = 300, f32Peak, int8Peak;

/// A tensor in the context's arena, as a compiled model's temporaries are.
struct Tensor {
  explicit Tensor(Shape shape, qfuse_dtype dtype = QFUSE_F32)
      : extents(shape), strides(shape), dtype(dtype) {
    for (size_t axis = shape.size(); axis--; count *= shape[axis])
      strides[axis] = count;
    data = qfuse_alloc(context, bytes());
    if (!data)
      std::exit(1);
    std::memset(data, 1, bytes());
    uint32_t state = count;
    for (int64_t i = 0; dtype == QFUSE_F32 && i < count; ++i)
      static_cast<float *>(data)[i] =
          (state = state * 1664525 + 1) / 4.3e9f + 0.01f;
    // Signed bytes are spread as trained weights are, about a bell.
    for (int64_t i = 0; dtype == QFUSE_I8 && i < count; ++i) {
      int sum = 0;
      for (int term = 0; term < 4; ++term)
        sum += (state = state * 1664525 + 1) >> 26;
      static_cast<int8_t *>(data)[i] = sum - 126;
    }
  }

  Tensor permuted(const Shape &order) const {
    Tensor view = *this;
    for (size_t axis = 0; axis < order.size(); ++axis) {
      view.extents[axis] = extents[order[axis]];
      view.strides[axis] = strides[order[axis]];
    }
    return view;
  }
  int64_t bytes() const { return count * qfuse_dtype_size(dtype); }
  operator const qfuse_tensor *() const {
    record = {data,           dtype,         flags, int64_t(extents.size()),
              extents.data(), strides.data()};
    return &record;
  }

  Shape extents, strides;
  qfuse_dtype dtype;
  uint32_t flags = 0;
  int64_t count = 1;
  void *data;
  mutable qfuse_tensor record = {};
};

/// Copies of a weight, used in turn so that each comes from memory, as the
/// weights of a whole model do.
class Weights {
public:
  explicit Weights(const Shape &shape, qfuse_dtype dtype = QFUSE_F32,
                   int64_t most = 64) {
    constexpr int64_t total = 64 << 20;
    do
      copies.emplace_back(shape, dtype).flags = QFUSE_TENSOR_CONSTANT;
    while (count() < std::min(most, total / copies[0].bytes()));
  }
  int64_t count() const { return copies.size(); }
  const Tensor &next() { return copies[turn++ % copies.size()]; }

private:
  std::vector<Tensor> copies;
  size_t turn = 0;
};

qfuse_model_options options = {sizeof(options), 0, 0, 0, 0, nullptr, 0};

/// Whether the case is wanted; if so it gets a fresh model.
bool begin(const std::string &name) {
  auto named = [&](const std::string &word) {
    return name.find(word) != name.npos;
  };
  if (!words.empty() && std::none_of(words.begin(), words.end(), named))
    return false;
  qfuse_model *model = qfuse_context_model(context);
  qfuse_context_destroy(context);
  qfuse_model_destroy(model);
  if (qfuse_model_create(&options, &model) ||
      qfuse_context_create(model, &context))
    std::exit(1);
  std::printf("%-46s", name.c_str());
  return true;
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

double medianMs(const std::function<qfuse_status()> &call, int64_t warmUps = 1,
                double budget = budgetMs) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> times;
  for (double spent = 0; spent < budget || times.size() < 3;) {
    Clock::time_point start = Clock::now();
    if (call() != QFUSE_OK) {
      std::fprintf(stderr, "error: %s\n", qfuse_context_message(context));
      std::exit(1);
    }
    std::chrono::duration<double, std::milli> time = Clock::now() - start;
    if (warmUps-- <= 0)
      spent += times.emplace_back(time.count());
  }
  return median(times);
}

void reportArithmetic(double multiplyAdds, double ms, double peak = f32Peak) {
  double rate = 2 * multiplyAdds / ms / 1e6;
  std::printf("%9.3f ms %7.1f Gop/s %4.0f%% of peak\n", ms, rate,
              100 * rate / peak);
}

/// Compares with memcpy, on the same threads, of as many bytes read and
/// written.
void reportMemory(int64_t bytes, const std::function<qfuse_status()> &call) {
  constexpr int64_t page = 4096;
  Tensor from({bytes / 2}, QFUSE_U8), to({bytes / 2}, QFUSE_U8);
  void *sides[] = {from.data, to.data};
  auto copyPages = [](void *closure, int64_t begin, int64_t end) {
    auto sides = static_cast<char **>(closure);
    std::memcpy(sides[1] + begin * page, sides[0] + begin * page,
                (end - begin) * page);
  };
  auto copy = [&] {
    return qfuse_parallel_for(context, bytes / 2 / page, page, copyPages,
                              sides);
  };
  // In turns, since the speed of shared memory drifts.
  constexpr int turns = 5;
  std::vector<double> times, shares;
  for (int turn = 0; turn < turns; ++turn) {
    times.push_back(medianMs(call, 1, budgetMs / turns));
    shares.push_back(medianMs(copy, 1, budgetMs / turns) / times.back());
  }
  std::printf("%9.3f ms %7.1f GB/s  %4.0f%% of a copy\n", median(times),
              bytes / median(times) / 1e6, 100 * median(shares));
}

qfuse_plan *plan(const std::string &spec) {
  return qfuse_plan_get(context, spec.c_str());
}

std::string join(const Shape &values, const char *separator = "x") {
  std::string text;
  for (int64_t value : values)
    text += (text.empty() ? "" : separator) + std::to_string(value);
  return text;
}

void matmul(int64_t rows, int64_t depth, int64_t columns,
            const std::string &activation = "none") {
  if (!begin("matmul " + join({rows, depth, columns}) + " " + activation))
    return;
  Tensor lhs({rows, depth}), bias({columns}), out({rows, columns});
  Weights rhs({depth, columns});
  qfuse_plan *site = plan("matmul activation=" + activation);
  auto call = [&] {
    return qfuse_matmul(context, site, lhs, rhs.next(), bias, nullptr, out);
  };
  reportArithmetic(out.count * depth, medianMs(call, rhs.count()));
}

std::string nameConv(int64_t side, int64_t inputs, int64_t outputs,
                     int64_t window, int64_t stride, int64_t groups) {
  return (groups > 1 ? "grouped " : "conv ") + join({window, window}) + "/" +
         join({stride}) + " " + join({side, side, inputs}) + " to " +
         join({outputs});
}

std::string windowKeys(int64_t window, int64_t stride, int64_t groups) {
  return " strides=" + join({stride, stride}, ",") +
         " padding=" + join(Shape(4, window / 2), ",") +
         " groups=" + join({groups});
}

void conv(int64_t side, int64_t inputs, int64_t outputs, int64_t window,
          int64_t stride = 1, int64_t groups = 1) {
  if (!begin(nameConv(side, inputs, outputs, window, stride, groups)))
    return;
  Tensor input({1, side, side, inputs}), bias({outputs});
  Tensor out({1, side / stride, side / stride, outputs});
  Weights weights({outputs, inputs / groups, window, window});
  qfuse_plan *site =
      plan("conv activation=relu" + windowKeys(window, stride, groups));
  auto call = [&] {
    return qfuse_conv(context, site, input, weights.next(), bias, nullptr, out);
  };
  int64_t depth = window * window * inputs / groups;
  reportArithmetic(out.count * depth, medianMs(call, weights.count()));
}

/// Calls an 8-bit kernel as a statically quantized layer does, from u8 to u8.
template <typename Kernel>
double timeQuantized(Kernel kernel, const std::string &spec,
                     const Tensor &input, Weights &weights, const Tensor &out) {
  Shape columns = {out.extents.back()};
  Tensor zero({1}, QFUSE_U8), weightZero({1}, QFUSE_I8),
      bias(columns, QFUSE_I32);
  Tensor scale({1}), scales(columns);
  std::memset(bias.data, 0, bias.bytes());
  *static_cast<uint8_t *>(zero.data) = *static_cast<int8_t *>(weightZero.data) =
      0;
  weightZero.flags = QFUSE_TENSOR_CONSTANT;
  qfuse_plan *site = plan(spec);
  return medianMs(
      [&] {
        return kernel(context, site, input, zero, weights.next(), weightZero,
                      scale, scales, bias, nullptr, nullptr, nullptr, scale,
                      zero, out);
      },
      weights.count());
}

double timeQuantizedMatMul(int64_t rows, int64_t depth, int64_t columns,
                           const std::string &keys) {
  Weights weights({depth, columns}, QFUSE_I8);
  return timeQuantized(qfuse_quantized_matmul, "quantized_matmul" + keys,
                       Tensor({rows, depth}, QFUSE_U8), weights,
                       Tensor({rows, columns}, QFUSE_U8));
}

void quantizedMatMul(int64_t rows, int64_t depth, int64_t columns) {
  if (begin("int8 matmul " + join({rows, depth, columns})))
    reportArithmetic(rows * depth * columns,
                     timeQuantizedMatMul(rows, depth, columns, ""), int8Peak);
}

void quantizedConv(int64_t side, int64_t inputs, int64_t outputs,
                   int64_t window, int64_t stride = 1, int64_t groups = 1) {
  if (!begin("int8 " + nameConv(side, inputs, outputs, window, stride, groups)))
    return;
  Weights weights({outputs, inputs / groups, window, window}, QFUSE_I8);
  Tensor out({1, side / stride, side / stride, outputs}, QFUSE_U8);
  int64_t depth = window * window * inputs / groups;
  reportArithmetic(
      out.count * depth,
      timeQuantized(qfuse_quantized_conv,
                    "quantized_conv" + windowKeys(window, stride, groups),
                    Tensor({1, side, side, inputs}, QFUSE_U8), weights, out),
      int8Peak);
}

/// Times one row of the table against the peak of its own instructions.
void microkernel(const std::string &name) {
  constexpr int64_t rows = 128, depth = 768, columns = 3072;
  if (!begin("microkernel " + name))
    return;
  std::string key = " microkernel=" + name;
  double ms;
  if (name.find("int8") == 0) {
    ms = timeQuantizedMatMul(rows, depth, columns, key);
  } else {
    qfuse_dtype dtype = name.find("bf16") == 0 ? QFUSE_BF16 : QFUSE_F32;
    Tensor lhs({rows, depth}, dtype), out({rows, columns}, dtype);
    Weights rhs({depth, columns});
    qfuse_plan *site = plan("matmul" + key);
    ms = medianMs(
        [&] {
          return qfuse_matmul(context, site, lhs, rhs.next(), nullptr, nullptr,
                              out);
        },
        rhs.count());
  }
  reportArithmetic(rows * depth * columns, ms,
                   qfuse_measure_peak_of(name.c_str(), options.threads));
}

/// Blocks of 32 with bf16 scales. One row is bound by memory, so it is given in
/// bytes of weights. More are compared with the f32 peak, which int8 exceeds.
void blockedMatMul(const std::string &name, int64_t rows, int64_t depth,
                   int64_t columns, int64_t bits, const std::string &keys) {
  if (!begin(name + " " + join({bits}) + "-bit " +
             join({rows, depth, columns})))
    return;
  constexpr int64_t block = 32;
  Tensor lhs({rows, depth}), out({rows, columns});
  Weights data({columns, depth * bits / 8}, QFUSE_I8, /*most=*/512);
  Weights scales({columns, depth / block}, QFUSE_BF16, data.count());
  for (int64_t copy = 0; copy < scales.count(); ++copy)
    std::memset(scales.next().data, 0x3C, columns * depth / block * 2);
  qfuse_plan *site =
      plan("blocked_matmul bits=" + join({bits}) + " block=" + join({block}) +
           " depth=" + join({depth}) + keys);
  double ms = medianMs(
      [&] {
        return qfuse_blocked_matmul(context, site, lhs, data.next(),
                                    scales.next(), nullptr, nullptr, nullptr,
                                    out);
      },
      data.count());
  if (rows > 1)
    return reportArithmetic(rows * depth * columns, ms);
  int64_t bytes = qfuse_model_counter(qfuse_context_model(context),
                                      QFUSE_COUNTER_PACKED_BYTES);
  std::printf("%9.4f ms %7.1f GB/s\n", ms,
              double(bytes) / data.count() / ms / 1e6);
}

void runBlockedCases() {
  for (int index = 0; const char *name = qfuse_blocked_microkernel_name(index);
       ++index)
    for (int64_t bits : {4, 8})
      for (int64_t rows : {1, 4, 128})
        blockedMatMul(std::string("microkernel ") + name, rows, 2048, 2048,
                      bits, std::string(" microkernel=") + name);
  for (int64_t rows : {1, 8, 128, 2048})
    for (Shape size : {Shape{576, 576}, {576, 3072}, {1536, 576}, {8192, 2048}})
      if (rows * size[0] * size[1] < int64_t(1) << 32)
        blockedMatMul("blocked matmul", rows, size[0], size[1], 4, " int8=1");
  blockedMatMul("blocked matmul", 1, 576, 49152, 4, " int8=1");
}

void attention(int64_t length, int64_t size, bool causal) {
  constexpr int64_t heads = 12;
  if (!begin("attention " + join({heads, length, size}) +
             (causal ? " causal" : " full")))
    return;
  auto split = [&] {
    return Tensor({length, heads, size}).permuted({1, 0, 2});
  };
  Tensor query = split(), key = split(), value = split(), out = split();
  Tensor scale({1}), mask({length}), offset({1}, QFUSE_I64);
  *static_cast<int64_t *>(offset.data) = 0;
  qfuse_tensor steps[] = {*scale, causal ? *offset : *mask};
  qfuse_plan *site = plan(causal ? "attention steps=scale,causal:-inf"
                                 : "attention steps=scale,add");
  reportArithmetic(2 * out.count * length, medianMs([&] {
                     return qfuse_attention(context, site, query, key, value,
                                            steps, out);
                   }));
}

void batchNorm(const Shape &shape, int64_t axis) {
  if (!begin("bn_relu " + join(shape) + " axis " + join({axis})))
    return;
  Tensor input(shape), out(shape), vector({shape[axis]});
  qfuse_plan *site = plan("batch_norm relu=1 axis=" + join({axis}));
  reportMemory(2 * out.bytes(), [&] {
    return qfuse_batch_norm(context, site, input, vector, vector, vector,
                            vector, out);
  });
}

void transpose(const std::string &op, const Shape &shape, const Shape &order) {
  if (!begin(op + " " + join(shape) + " by " + join(order, ",")))
    return;
  bool quantizes = op == "quantize";
  Tensor input =
      Tensor(shape, quantizes ? QFUSE_F32 : QFUSE_U8).permuted(order);
  Tensor out(input.extents, quantizes ? QFUSE_U8 : QFUSE_F32);
  Tensor scale({1}), zero({1}, QFUSE_U8);
  auto kernel = quantizes ? qfuse_quantize : qfuse_dequantize;
  qfuse_plan *site = plan(op);
  reportMemory(input.bytes() + out.bytes(),
               [&] { return kernel(context, site, input, scale, zero, out); });
}

void runQuantizedCases() {
  for (int64_t rows : {1, 16, 128, 512})
    for (int64_t width : {384, 768}) {
      quantizedMatMul(rows, width, 4 * width);
      quantizedMatMul(rows, 4 * width, width);
    }
  quantizedConv(224, 3, 64, 7, 2);
  for (int64_t side = 56, width = 64; side >= 7; side /= 2, width *= 2) {
    quantizedConv(side, width, width, 3);
    quantizedConv(side, width, 4 * width, 1);
    quantizedConv(side, 4 * width, width, 1);
  }
  quantizedConv(112, 16, 96, 1);
  quantizedConv(56, 24, 144, 1);
  quantizedConv(112, 96, 96, 3, 2, 96);
  quantizedConv(56, 144, 144, 3, 1, 144);
  quantizedConv(14, 576, 576, 3, 1, 576);
}

void runCases() {
  for (int index = 0; const char *name = qfuse_microkernel_name(index); ++index)
    microkernel(name);
  runQuantizedCases();
  runBlockedCases();
  for (int64_t rows : {1, 5, 16, 128, 512})
    for (int64_t width : {384, 768}) {
      matmul(rows, width, 3 * width);
      matmul(rows, width, width);
      matmul(rows, width, 4 * width, "gelu");
      matmul(rows, 4 * width, width);
    }
  conv(224, 3, 64, 7, 2);
  for (int64_t side = 56, width = 64; side >= 7; side /= 2, width *= 2) {
    conv(side, width, width, 3);
    conv(side, 128, 32, 3);
    conv(side, width, 4 * width, 1);
    conv(side, 4 * width, width, 1);
  }
  conv(28, 256, 256, 3, 2);
  conv(112, 96, 96, 3, 2, 96);
  conv(56, 144, 144, 3, 1, 144);
  conv(14, 576, 576, 3, 1, 576);
  for (int64_t width : {2, 4, 8, 16})
    conv(28, 32 * width, 32 * width, 3, 1, 32);
  attention(128, 32, false);
  attention(512, 32, false);
  attention(384, 64, false);
  attention(2048, 64, false);
  attention(2048, 64, true);
  for (int64_t axis = 0; axis < 4; ++axis)
    batchNorm({32, 3, 224, 224}, axis);
  batchNorm({32, 56, 56, 256}, 3);
  for (const char *op : {"quantize", "dequantize"}) {
    transpose(op, {32, 3, 224, 224}, {0, 2, 3, 1});
    transpose(op, {32, 224, 224, 3}, {0, 3, 1, 2});
    transpose(op, {128, 3, 224, 224}, {0, 2, 3, 1});
    transpose(op, {128, 224, 224, 3}, {0, 3, 1, 2});
    transpose(op, {32, 16, 224, 224}, {0, 2, 3, 1});
    transpose(op, {32, 64, 112, 112}, {0, 2, 3, 1});
    transpose(op, {32, 256, 56, 56}, {0, 2, 3, 1});
    transpose(op, {32, 56, 56, 256}, {0, 3, 1, 2});
    transpose(op, {32, 384, 12, 64}, {0, 2, 1, 3});
    transpose(op, {4096, 4096}, {1, 0});
    transpose(op, {5000, 3000}, {1, 0});
  }
}

} // namespace

int main(int argc, char **argv) {
  for (int i = 1; i < argc; ++i) {
    std::string argument = argv[i];
    if (argument == "--onednn") {
      options.kernels = QFUSE_KERNELS_ONEDNN;
    } else if (argument == "--own") {
      options.kernels = QFUSE_KERNELS_OWN;
    } else if (argument == "--threads" && i + 1 < argc) {
      options.threads = std::atoi(argv[++i]);
    } else if (argument == "--ms" && i + 1 < argc) {
      budgetMs = std::atof(argv[++i]);
    } else if (argument[0] != '-') {
      words.push_back(argument);
    } else {
      std::printf(
          "usage: %s [--threads N] [--onednn | --own] [--ms TIME] [WORD]...\n",
          argv[0]);
      return argument != "--help";
    }
  }
  f32Peak = qfuse_measure_peak_of("f32", options.threads);
  int8Peak = qfuse_measure_peak_of("int8", options.threads);
  std::printf("%s, peak %.1f Gop/s in f32 and %.1f in int8\n", qfuse_isa(),
              f32Peak, int8Peak);
  runCases();
}
