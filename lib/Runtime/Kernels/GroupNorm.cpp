//===- GroupNorm.cpp - qfuse_group_norm -----------------------------------===//
//
// Blocks that fit the cache are measured in f32, and their statistics merged in
// f64. So memory is read once for the statistics, and a large mean does not
// cancel the variance. The blocks do not depend on the thread count.
//
//===----------------------------------------------------------------------===//

#include "Microkernels/Routines.h"
#include "Operands/Epilogue.h"
#include "qfuse-c/LayerKernels.h"

#include <algorithm>
#include <cmath>

using namespace qfuse::rt;

namespace {

struct GroupNormAttributes {
  explicit GroupNormAttributes(Spec &spec)
      : axis(spec.integer("axis", 1)), groups(spec.integer("groups", 0)),
        epsilon(spec.number("epsilon", 0)), activation(readActivation(spec)) {}
  int64_t axis, groups;
  float epsilon;
  Activation activation;
};

/// `squares` is the sum of the squared deviations from the mean.
struct Moments {
  double count = 0, mean = 0, squares = 0;

  static Moments of(int64_t count, Deviations<float> block) {
    double shift = double(block.sum) / count;
    return {double(count), block.center + shift,
            std::max(block.squares - shift * block.sum, 0.0)};
  }

  /// Chan's formula for the union of two samples.
  void add(const Moments &other) {
    double share = other.count / (count + other.count);
    double distance = other.mean - mean;
    squares += other.squares + distance * distance * count * share;
    mean += distance * share;
    count += other.count;
  }
};

/// The operands, with the channels on axis 1 or on the last.
struct Norm {
  Call &call;
  const GroupNormAttributes &attributes;
  View in, out, scale, bias;
  int64_t samples, channels, positions, groupSize;

  Standardization<float> parameters(const Moments &group, int64_t sample,
                                    int64_t channel) const {
    auto at = [&](const View &view) {
      return view
          .as<float>()[sample * view.strides[0] + channel * view.strides[1]];
    };
    double variance = group.squares / group.count;
    return {float(group.mean),
            float(1 / std::sqrt(variance + attributes.epsilon)),
            scale ? at(scale) : 1, bias ? at(bias) : -0.0f};
  }

  void runChannelsFirst() const;
  Moments *measureChannelsLast(int64_t parts) const;
  void runChannelsLast() const;
};

} // namespace

void Norm::runChannelsFirst() const {
  constexpr int64_t blockLength = 4096;
  const NormRoutines &loops = routines().norms;
  int64_t length = groupSize * positions;
  auto runGroups = [&](int64_t begin, int64_t end, int) {
    for (int64_t group = begin; group < end; ++group) {
      const float *from = in.as<float>() + group * length;
      float *to = out.as<float>() + group * length;
      Moments moments;
      for (int64_t first = 0; first < length; first += blockLength) {
        int64_t count = std::min(blockLength, length - first);
        moments.add(Moments::of(count, loops.measureRun(from + first, count)));
      }
      for (int64_t i = 0; i < groupSize; ++i) {
        int64_t row = group * groupSize + i;
        loops.standardizeRun(
            from + i * positions, to + i * positions, positions,
            parameters(moments, row / channels, row % channels),
            attributes.activation);
      }
    }
  };
  parallelRanges(call.threads(), samples * channels / groupSize, 2 * length,
                 runGroups);
}

/// The moments of each channel in each of `parts` runs of each sample's rows.
Moments *Norm::measureChannelsLast(int64_t parts) const {
  int64_t padded = roundUp(channels, 16), stride = rowStrideOf(in);
  int64_t height = std::clamp<int64_t>(32768 / channels, 32, 256);
  auto *all =
      call.allocate<Moments>(checkedProduct({samples, parts, channels}));
  PerThread<float> scratch(call, 3 * padded);
  auto measure = [&](int64_t begin, int64_t end, int thread) {
    Deviations<float *> block = {scratch[thread], scratch[thread] + padded,
                                 scratch[thread] + 2 * padded};
    for (int64_t task = begin; task < end; ++task) {
      Moments *moments = all + task * channels;
      std::fill_n(moments, channels, Moments());
      const float *from = in.as<float>() + task / parts * positions * stride;
      int64_t last = partStart(positions, parts, task % parts + 1);
      for (int64_t row = partStart(positions, parts, task % parts); row < last;
           row += height) {
        int64_t rows = std::min(height, last - row);
        routines().norms.measureColumns(from + row * stride, stride, rows,
                                        channels, block);
        for (int64_t c = 0; c < channels; ++c)
          moments[c].add(Moments::of(
              rows, {block.center[c], block.sum[c], block.squares[c]}));
      }
    }
  };
  parallelRanges(call.threads(), samples * parts, positions / parts * channels,
                 measure);
  return all;
}

void Norm::runChannelsLast() const {
  int64_t parts = 1, padded = roundUp(channels, 16);
  while (parts < 32 && positions / parts >= 128)
    parts *= 2;
  const Moments *all = measureChannelsLast(parts);

  int64_t size = checkedProduct({samples, 4, padded});
  float *table = call.allocate<float>(size);
  std::fill_n(table, size, 0);
  auto vectorsOf = [&](int64_t sample) {
    float *first = table + sample * 4 * padded;
    return Standardization<float *>{first, first + padded, first + 2 * padded,
                                    first + 3 * padded};
  };
  for (int64_t sample = 0; sample < samples; ++sample) {
    Standardization<float *> vectors = vectorsOf(sample);
    for (int64_t first = 0; first < channels; first += groupSize) {
      Moments group;
      for (int64_t part = 0; part < parts; ++part)
        for (int64_t c = first; c < first + groupSize; ++c)
          group.add(all[(sample * parts + part) * channels + c]);
      for (int64_t c = first; c < first + groupSize; ++c) {
        Standardization<float> one = parameters(group, sample, c);
        vectors.mean[c] = one.mean;
        vectors.factor[c] = one.factor;
        vectors.scale[c] = one.scale;
        vectors.bias[c] = one.bias;
      }
    }
  }

  int64_t inStride = rowStrideOf(in), outStride = rowStrideOf(out);
  auto standardize = [&](int64_t row, int64_t end, int) {
    while (row < end) {
      int64_t rows = std::min(end - row, positions - row % positions);
      routines().norms.standardizeColumns(
          in.as<float>() + row * inStride, inStride,
          out.as<float>() + row * outStride, outStride, rows, channels,
          vectorsOf(row / positions), attributes.activation);
      row += rows;
    }
  };
  parallelRanges(call.threads(), samples * positions, channels, standardize);
}

qfuse_status qfuse_group_norm(qfuse_context *context, qfuse_plan *plan,
                              const qfuse_tensor *input,
                              const qfuse_tensor *scale,
                              const qfuse_tensor *bias,
                              const qfuse_tensor *out) {
  return runKernel(context, plan, "group_norm", [&](Call &call) {
    const auto &attributes = call.attributes<GroupNormAttributes>();
    View from = call.operand(input, "input"), to = call.operand(out, "out");
    from.requireFloat();
    to.requireFloat();
    to.requireExtents(from.extents);
    int64_t axis = attributes.axis, groups = attributes.groups;
    require(axis > 0 && axis < from.rank(), "input has no axis {} of channels",
            axis);
    int64_t samples = from.extents[0], channels = from.extents[axis];
    require(!groups || (groups > 0 && channels % groups == 0),
            "cannot divide {} channels into {} groups", channels, groups);
    auto parameter = [&](const qfuse_tensor *tensor, const char *name) {
      View view = call.optionalOperand(tensor, name);
      if (!view)
        return view;
      view.requireFloat();
      return stage(call, view.broadcastTo({samples, channels}), Layout::Any);
    };
    View scales = parameter(scale, "scale"), biases = parameter(bias, "bias");
    if (!to.count())
      return;

    // Fewer channels than this would leave most of each vector empty.
    constexpr int64_t fewestColumns = 4;
    bool channelsLast = from.strides[axis] == 1 && channels >= fewestColumns;
    Dims order;
    for (int other = 0; other < from.rank(); ++other)
      if (other != axis)
        order.append(other);
    order.insert(channelsLast ? order.size() : 1, axis);
    Layout layout = channelsLast ? Layout::Matrix : Layout::Dense;
    StagedResult result(call, to.permuted(order), layout);
    Norm norm = {call,
                 attributes,
                 stage(call, from.permuted(order), layout),
                 result.view,
                 scales,
                 biases,
                 samples,
                 channels,
                 to.count() / samples / channels,
                 groups ? channels / groups : 1};
    channelsLast ? norm.runChannelsLast() : norm.runChannelsFirst();
    result.commit();
    call.operations = 8.0 * to.count();
    call.useOwn("group_norm");
  });
}
