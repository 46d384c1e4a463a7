//===- OneDNN.cpp - Integer products on oneDNN ----------------------------===//
//
// oneDNN multiplies u8 by weights that have their zero points taken out. Its
// own zero points and scales round differently from the specification, so the
// epilogue is spelled as post-ops, one for each operation of ours. Where that
// would not give the same bits, oneDNN writes the sums and our epilogue
// follows.
//
//===----------------------------------------------------------------------===//

#include "Kernels/Quantized/Product.h"
#include "OneDNN/Products.h"

#include <algorithm>
#include <cmath>

namespace qfuse::rt::int8 {

using onednn::PostOp;
using onednn::Primitive;
using onednn::ProductTypes;

/// What oneDNN's reorder reads: dense [depth][columns], in any shape.
static View plainWeights(void *address, const Dims &extents) {
  View view = View::dense(address, QFUSE_I8, extents);
  view.constant = true;
  return view;
}

static const ProductTypes &sumsOnly() {
  static const auto *types = new ProductTypes{QFUSE_U8, QFUSE_I8, QFUSE_I32};
  return *types;
}

/// Multiplies the extremes, every pair of which overflows 16 bits.
static bool sumsExtremes(Call &call, int64_t rows) {
  constexpr int64_t side = 64;
  auto primitive = onednn::getMatMul(
      call, rows, plainWeights(nullptr, {side, side}), sumsOnly());
  // A reference kernel is exact on any processor, and tells nothing.
  if (!primitive || primitive->isSlow())
    return false;
  auto weightOf = [](int64_t index) { return index % 2 ? -128 : 127; };
  auto *weights = call.allocate<int8_t>(side * side);
  for (int64_t index = 0; index < side * side; ++index)
    weights[index] = weightOf(index);
  void *packed = call.allocateBytes(primitive->weightPacking().bytes);
  primitive->reorderWeights(call, weights, packed);
  auto *sums = call.allocate<int32_t>(rows * side);
  onednn::runProduct(call, *primitive, sumsOnly(),
                     allocateFilled<uint8_t>(call, rows * side, 255), packed,
                     sums);
  for (int64_t index = 0; index < rows * side; ++index)
    if (sums[index] != 255 * weightOf(index) * side)
      return false;
  return true;
}

bool probeOneDNN(Call &call) {
  enum Outcome { Unknown, Exact, Inexact };
  // Threads that race here find the same.
  static std::atomic<Outcome> outcome{Unknown};
  if (outcome == Unknown) {
    KernelChoice before = call.choice;
    outcome = sumsExtremes(call, 32) && sumsExtremes(call, 1) ? Exact : Inexact;
    call.choice = before;
  }
  return outcome == Exact;
}

/// Whether a primitive is fast and exact. Even on a processor with VNNI, oneDNN
/// falls back to older instruction sets for some shapes.
static bool isUsable(const Call &call, const Primitive *primitive,
                     const WeightFacts &facts) {
  if (!primitive || primitive->isSlow())
    return false;
  std::string_view isa = primitive->name();
  isa.remove_prefix(isa.rfind(':') + 1);
  return facts.cannotSaturate || call.options().int8 == QFUSE_INT8_SATURATING ||
         (isa != "sse41" && isa != "avx2" && isa != "avx512_core");
}

/// The epilogue as post-ops, if those give the same bits. They turn NaN into a
/// number, so one must not be able to arise before a clamp or a rounding.
static std::optional<ProductTypes> fuseEpilogue(Call &call,
                                                const Output &output,
                                                int64_t columns,
                                                const WeightFacts &facts) {
  ActivationKind kind = output.activation.kind;
  bool clamps = kind == ActivationKind::Relu || kind == ActivationKind::Clamp;
  bool quantizes = output.outElement == Element::Byte;
  // A sum and its offset are added as floats, which must hold both exactly.
  constexpr int64_t exactInF32 = 1 << 24;
  if (!output.scales || output.rowScales || output.leftZeroPointTerm.rows ||
      facts.largestSum > exactInF32 || output.outStride != columns ||
      (!clamps && kind != ActivationKind::None))
    return std::nullopt;
  if (output.addend &&
      (clamps || quantizes || output.addendElement != Element::F32 ||
       output.addendStride != columns))
    return std::nullopt;

  auto *offsets = call.allocate<float>(columns);
  bool moderate = true;
  for (int64_t column = 0; column < columns; ++column) {
    offsets[column] = output.offsets[column];
    moderate &= std::abs(offsets[column]) < exactInF32;
  }
  constexpr float largestScale = 1e25f;
  const Routines &simd = routines();
  if (!moderate ||
      !(simd.largestMagnitude(output.scales, columns) < largestScale) ||
      (output.bias &&
       !std::isfinite(simd.largestMagnitude(output.bias, columns))))
    return std::nullopt;

  ProductTypes types = {QFUSE_U8,
                        QFUSE_I8,
                        QFUSE_F32,
                        offsets,
                        {{PostOp::Multiply, output.scales}}};
  if (output.bias)
    types.postOps.push_back({PostOp::Add, output.bias});
  if (output.addend)
    types.postOps.push_back(
        {PostOp::AddTensor, static_cast<const float *>(output.addend)});
  auto [_, low, high] = output.activation;
  if (kind == ActivationKind::Relu)
    types.postOps.push_back({PostOp::Clamp, nullptr, 0, INFINITY});
  else if (clamps && low <= high)
    types.postOps.push_back({PostOp::Clamp, nullptr, low, high});
  else if (clamps)
    return std::nullopt;
  if (!quantizes)
    return types;

  types.out = output.outFlip ? QFUSE_I8 : QFUSE_U8;
  auto *scales = call.allocate<float>(columns);
  auto *zeros = call.allocate<float>(columns);
  bool shifts = false;
  for (int64_t column = 0; column < columns; ++column) {
    int64_t at = output.isUniform ? 0 : column;
    scales[column] = output.outScales[at];
    moderate &= std::isnormal(scales[column]);
    zeros[column] =
        (output.outZeros ? output.outZeros[at] : 0) - output.outFlip;
    shifts |= zeros[column] != 0;
  }
  if (!moderate)
    return std::nullopt;
  // Storing a byte rounds and saturates by itself, but the zero point is added
  // after rounding.
  types.postOps.push_back({PostOp::Divide, scales});
  if (shifts)
    types.postOps.insert(types.postOps.end(),
                         {{PostOp::Round}, {PostOp::Add, zeros}});
  return types;
}

static const void *pack(Call &call, const Primitive &primitive,
                        Weights &weights) {
  return weights.packed(primitive.weightPacking(), [&](void *packed) {
    int64_t columns = weights.columns;
    auto *plain =
        call.allocate<int8_t>(checkedProduct({weights.depth, columns}));
    weights.forEachCentered(nullptr, [&](int64_t part, int16_t *centered, int) {
      int64_t first = part * centeredColumns;
      for (int64_t row = 0; row < weights.depth; ++row)
        std::copy_n(centered + row * centeredColumns,
                    std::min(centeredColumns, columns - first),
                    plain + row * columns + first);
    });
    primitive.reorderWeights(call, plain, packed);
  });
}

/// Our epilogue, on dense sums that have room for a vector past their end.
static void finish(Call &call, const Output &output, const Word *sums,
                   int64_t rows, int64_t columns) {
  parallelRanges(
      call.threads(), rows, 2 * columns, [&](int64_t begin, int64_t end, int) {
        routines().finishIntegers(output.from(begin, 0), sums + begin * columns,
                                  columns, end - begin, columns);
      });
}

static Word *allocateSums(Call &call, int64_t rows, int64_t columns) {
  return call.allocate<Word>(checkedProduct({rows, columns}) +
                             routines().lanes);
}

/// The rows of the primitive for the next of `remaining` rows. There are few
/// heights, so that a new length needs no new primitive and no more memory.
static int64_t chooseHeight(int64_t remaining, int64_t tallest) {
  constexpr int64_t usual = 128;
  if (remaining >= usual)
    return remaining >= tallest ? tallest : usual;
  return remaining == 1 ? 1 : roundUp(remaining, remaining > 8 ? 16 : 4);
}

/// Without VNNI, oneDNN's only fast product is a pointwise convolution.
static std::shared_ptr<const Primitive> getProduct(Call &call, int64_t rows,
                                                   const Weights &weights,
                                                   const ProductTypes &types) {
  int64_t depth = weights.depth, columns = weights.columns;
  if (probeOneDNN(call))
    return onednn::getMatMul(
        call, rows, plainWeights(weights.address(), {depth, columns}), types);
  Spec none("");
  View input = View::dense(nullptr, QFUSE_U8, {1, rows, depth});
  return onednn::getConv(
      call, Window(WindowAttributes(none), input, {1}), input.extents,
      {1, rows, columns},
      plainWeights(weights.address(), {1, depth, columns}).permuted({2, 1, 0}),
      types);
}

bool multiplyWithOneDNN(Call &call, const View &left, Weights &weights,
                        const Results &results) {
  int64_t depth = weights.depth, columns = weights.columns;
  int64_t rows = left.count() / depth, stride = rowStrideOf(left);
  WeightFacts facts = weights.examine();
  Output output = results.output(call, facts.columnSums, columns);
  std::optional<ProductTypes> fused =
      fuseEpilogue(call, output, columns, facts);
  // Sums should stay in the threads' caches until they are finished.
  int64_t tallest = fused || call.threads() > 4 ? 512 : 128;

  struct Round {
    int64_t first, rows, height;
    bool isFused;
    std::shared_ptr<const Primitive> primitive;
  };
  std::vector<Round> rounds;
  for (int64_t first = 0; first < rows; first += rounds.back().rows) {
    int64_t height = chooseHeight(rows - first, tallest);
    Round round = {
        first, std::min(height, rows - first), height,
        fused && (height == 1 || (height >= 128 && height <= rows - first)),
        nullptr};
    if (round.isFused)
      round.primitive = getProduct(call, height, weights, *fused);
    if (!isUsable(call, round.primitive.get(), facts)) {
      round.isFused = false;
      round.primitive = getProduct(call, height, weights, sumsOnly());
    }
    if (!isUsable(call, round.primitive.get(), facts)) {
      call.choice.reason =
          "oneDNN has no fast and exact kernel for this product";
      return false;
    }
    rounds.push_back(round);
  }

  int64_t room = rounds[0].height;
  auto *copy = call.allocate<uint8_t>(checkedProduct({room, depth}));
  Word *sums = allocateSums(call, room, columns);
  const Primitive *packedFor = nullptr;
  const void *packed = nullptr;
  for (const Round &round : rounds) {
    const uint8_t *from = left.as<uint8_t>() + round.first * stride;
    if (flipOf(left) || stride != depth || round.rows < round.height) {
      parallelRanges(call.threads(), round.rows, depth / 4,
                     [&](int64_t begin, int64_t end, int) {
                       copyUnsigned(from + begin * stride, stride,
                                    copy + begin * depth, depth, end - begin,
                                    depth, flipOf(left));
                     });
      from = copy;
    }
    if (std::exchange(packedFor, round.primitive.get()) !=
        round.primitive.get())
      packed = pack(call, *round.primitive, weights);
    Output part = output.from(round.first, 0);
    if (!round.isFused) {
      onednn::runProduct(call, *round.primitive, sumsOnly(), from, packed,
                         sums);
      finish(call, part, sums, round.rows, columns);
      continue;
    }
    if (part.addend)
      fused->postOps.back().operand = static_cast<const float *>(part.addend);
    onednn::runProduct(call, *round.primitive, *fused, from, packed, part.out);
  }
  return true;
}

bool convolveWithOneDNN(Call &call, const Window &given, const Image &input,
                        Weights &weights, const Results &results) {
  const View &image = input.view;
  if (!image.count())
    return false;
  // oneDNN pads with 0, so any other zero point is written out.
  uint8_t zero = input.zeroPoint ^ flipOf(image);
  Window window = given;
  Dims extents = image.extents, filter, order = {window.rank + 1, window.rank};
  for (int i = 0; i < window.rank; ++i) {
    WindowAxis &axis = window.axes[3 - window.rank + i];
    if (zero)
      extents[1 + i] = axis.input +=
          std::exchange(axis.low, 0) + std::exchange(axis.high, 0);
    filter.append(axis.window);
    order.append(i);
  }
  int64_t columns = weights.columns;
  filter.append(extents[-1]);
  filter.append(columns);
  View plain = plainWeights(weights.address(), filter).permuted(order);
  Dims out = window.resultExtents(extents[0], columns);

  WeightFacts facts = weights.examine();
  Output output = results.output(call, facts.columnSums, columns);
  std::optional<ProductTypes> fused =
      fuseEpilogue(call, output, columns, facts);
  // Each size of image needs a primitive, which takes longer to make than to
  // run. Beyond a few, our own kernels take over: they give the same bits.
  constexpr size_t quota = 3;
  std::shared_ptr<const Primitive> primitive;
  if (fused)
    primitive =
        onednn::getConv(call, window, extents, out, plain, *fused, quota);
  if (!isUsable(call, primitive.get(), facts)) {
    fused.reset();
    primitive =
        onednn::getConv(call, window, extents, out, plain, sumsOnly(), quota);
  }
  if (!isUsable(call, primitive.get(), facts)) {
    call.choice.reason = "oneDNN has no fast and exact kernel for this image, "
                         "or has been given several sizes already";
    return false;
  }

  View from = stageUnsigned(call, image);
  if (zero)
    from =
        Window(given).includePadding(call, Window::withThreeAxes(from), zero);
  from = stage(call, from, Layout::Dense, QFUSE_U8);
  const void *packed = pack(call, *primitive, weights);
  if (fused) {
    onednn::runProduct(call, *primitive, *fused, from.data, packed, output.out);
    return true;
  }
  int64_t rows = out.product(0, out.size() - 1);
  Word *sums = allocateSums(call, rows, columns);
  onednn::runProduct(call, *primitive, sumsOnly(), from.data, packed, sums);
  finish(call, output, sums, rows, columns);
  return true;
}

} // namespace qfuse::rt::int8
