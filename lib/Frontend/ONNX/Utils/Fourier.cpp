//===- Fourier.cpp - The fast Fourier transform ---------------------------===//
//
// A length that is a power of two takes one radix-2 transform. Any other takes
// Bluestein's algorithm: the signal times a chirp is convolved with the chirp's
// conjugate, by a transform of a power of two and its inverse. The first leaves
// its bins in bit-reversed order and the second takes them so.
//
//===----------------------------------------------------------------------===//

#include "Fourier.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::qfuse::onnx_import {
namespace {

/// Complex numbers lie in tensors of f64 with the axes row, position and part.
class FourierBuilder {
public:
  FourierBuilder(TensorBuilder &b, const Transforms &transforms);

  Value build(function_ref<Complex(Index, Index, Index)> read);

private:
  Value number(double value) {
    return b.make<arith::ConstantOp>(b.getF64FloatAttr(value));
  }
  Value toFloat(Index index) {
    return b.make<arith::SIToFPOp>(b.getF64Type(), toI64(b, index));
  }
  template <typename Op>
  Complex each(Complex lhs, Complex rhs) {
    return {b.make<Op>(lhs.real, rhs.real),
            b.make<Op>(lhs.imaginary, rhs.imaginary)};
  }
  Complex conjugate(Complex x) {
    return {x.real, b.make<arith::NegFOp>(x.imaginary)};
  }
  Complex multiply(Complex lhs, Complex rhs);
  Complex get(Value tensor, Index row, Index at) {
    return {load(b, tensor, {row, at, 0}), load(b, tensor, {row, at, 1})};
  }
  Value put(Value tensor, Index row, Index at, Complex x) {
    return store(b, x.imaginary, store(b, x.real, tensor, {row, at, 0}),
                 {row, at, 1});
  }

  /// Writes `element(at)` for each `at` from `begin` to `end`.
  Value fill(Value tensor, Index row, Index begin, Index end,
             function_ref<Complex(Value, Index)> element);
  Value makeRow(Index count, function_ref<Complex(Value, Index)> element) {
    return fill(b.empty({1, maximum(count, 1), 2}, b.getF64Type()), 0, 0, count,
                element);
  }

  /// The point on the unit circle, in the transform's sense of rotation.
  Complex turn(Index numerator, Index denominator);
  Index countBits(Index value);
  Value runStages(Value tensor, Index row, bool isBackward);
  void makeTables();
  Value transformRow(Value work, Index row, function_ref<Complex(Index)> read);

  TensorBuilder &b;
  const Transforms &transforms;
  /// The radix-2 transform has `stages` stages, and `size` elements.
  Index usesChirp, stages, size;
  Value twiddles, chirp, filter, places;
};

} // namespace

Index FourierBuilder::countBits(Index value) {
  if (value.isConstant())
    return llvm::bit_width(uint64_t(value.getConstant()));
  return 64 - toIndex(b, b.make<math::CountLeadingZerosOp>(toI64(b, value)));
}

FourierBuilder::FourierBuilder(TensorBuilder &b, const Transforms &transforms)
    : b(b), transforms(transforms) {
  Index length = transforms.length;
  usesChirp = 1 - equal(compute<arith::AndIOp>(b, length, length - 1), 0);
  stages = countBits(choose(usesChirp, 2 * length - 2, length - 1));
  size = compute<arith::ShLIOp>(b, 1, stages);
}

Complex FourierBuilder::multiply(Complex lhs, Complex rhs) {
  Complex straight = each<arith::MulFOp>(lhs, rhs);
  Complex crossed = each<arith::MulFOp>(lhs, {rhs.imaginary, rhs.real});
  return {b.make<arith::SubFOp>(straight.real, straight.imaginary),
          b.make<arith::AddFOp>(crossed.real, crossed.imaginary)};
}

Value FourierBuilder::fill(Value tensor, Index row, Index begin, Index end,
                           function_ref<Complex(Value, Index)> element) {
  return repeat(b, end - begin, tensor, [&](Index step, ValueRange state) {
    Index at = begin + step;
    return State{put(state[0], row, at, element(state[0], at))};
  })[0];
}

Complex FourierBuilder::turn(Index numerator, Index denominator) {
  Value whole = number((transforms.isInverse ? 2 : -2) * llvm::numbers::pi);
  Value share = toFloat(numerator);
  share = b.make<arith::DivFOp>(share, toFloat(denominator));
  Value angle = b.make<arith::MulFOp>(share, whole);
  return {b.make<math::CosOp>(angle), b.make<math::SinOp>(angle)};
}

/// Backward, it undoes the forward stages but for a factor of `size`.
Value FourierBuilder::runStages(Value tensor, Index row, bool isBackward) {
  Index pairs = size / 2;
  return repeat(b, stages, tensor, [&](Index stage, ValueRange outer) {
    Index level = isBackward ? stage : stages - 1 - stage;
    Index distance = compute<arith::ShLIOp>(b, 1, level);
    Index step = compute<arith::ShRUIOp>(b, pairs, level), mask = distance - 1;
    return repeat(b, pairs, outer, [&](Index pair, ValueRange state) {
      Index within = compute<arith::AndIOp>(b, pair, mask);
      Index first = 2 * pair - within, second = first + distance;
      Complex twiddle = get(twiddles, 0, within * step);
      Complex x = get(state[0], row, first), y = get(state[0], row, second);
      if (isBackward)
        y = multiply(y, conjugate(twiddle));
      Complex sum = each<arith::AddFOp>(x, y);
      Complex difference = each<arith::SubFOp>(x, y);
      if (!isBackward)
        difference = multiply(difference, twiddle);
      return State{
          put(put(state[0], row, first, sum), row, second, difference)};
    });
  })[0];
}

void FourierBuilder::makeTables() {
  Index length = transforms.length;
  twiddles = makeRow(size / 2, [&](Value, Index at) { return turn(at, size); });

  // Where each bin ends up: a lone transform reverses the bits of its number.
  Index half = size / 2;
  places = b.broadcast(b.fromIndex(0), transforms.bins);
  places = updateEach(b, places, transforms.bins, [&](Value to, auto at) {
    Index upper = at[0] / 2;
    Index reversed =
        toIndex(b, load(b, to, upper)) / 2 + (at[0] - 2 * upper) * half;
    return store(b, toI64(b, choose(usesChirp, at[0], reversed)), to, at);
  });
  if (usesChirp.is(0))
    return;

  // Without a chirp this is all ones.
  chirp = makeRow(length, [&](Value, Index at) {
    Index square = compute<arith::RemUIOp>(b, at * at, 2 * length);
    return turn(square * usesChirp, 2 * length);
  });
  filter = makeRow(size, [&](Value, Index at) {
    Index distance = minimum(at, size - at);
    Value scale = toFloat(less(distance, length));
    scale = b.make<arith::DivFOp>(scale, toFloat(size));
    Complex x = conjugate(get(chirp, 0, minimum(distance, length - 1)));
    return each<arith::MulFOp>(x, {scale, scale});
  });
  filter = runStages(filter, 0, /*isBackward=*/false);
}

Value FourierBuilder::transformRow(Value work, Index row,
                                   function_ref<Complex(Index)> read) {
  work = fill(work, row, 0, transforms.samples, [&](Value, Index at) {
    Complex x = read(at);
    return chirp ? multiply(x, get(chirp, 0, at)) : x;
  });
  work = fill(work, row, transforms.samples, size, [&](Value, Index) {
    Value zero = number(0);
    return Complex{zero, zero};
  });
  work = runStages(work, row, /*isBackward=*/false);
  if (!chirp)
    return work;
  return when(b, usesChirp, work, [&] {
    auto scale = [&](Value tensor, Value factors, Index count) {
      return fill(tensor, row, 0, count, [&](Value from, Index at) {
        Complex x = get(from, row, at);
        return multiply(x, get(factors, 0, at));
      });
    };
    Value convolved =
        runStages(scale(work, filter, size), row, /*isBackward=*/true);
    return State{scale(convolved, chirp, transforms.bins)};
  })[0];
}

Value FourierBuilder::build(function_ref<Complex(Index, Index, Index)> read) {
  makeTables();
  // Each task has one row to work in, and takes a run of the signals.
  constexpr int64_t kMostTasks = 32;
  Index signals = transforms.outer * transforms.inner;
  Index tasks = minimum(signals, kMostTasks);
  Value divisor = toFloat(transforms.isInverse ? transforms.length : 1);
  auto runSignal = [&](Index task, Index signal, ValueRange state) {
    Index outer = signal / transforms.inner;
    Index inner = signal - outer * transforms.inner;
    Value work = transformRow(state[0], task,
                              [&](Index at) { return read(outer, at, inner); });
    auto write = [&](Index bin, ValueRange results) {
      Index place = toIndex(b, load(b, places, bin));
      Value to = results[0];
      for (int64_t part = 0; part < transforms.parts; ++part) {
        Value x = b.createOrFold<arith::DivFOp>(
            load(b, work, {task, place, part}), divisor);
        if (!transforms.resultType.isF64())
          x = b.make<arith::TruncFOp>(transforms.resultType, x);
        to = store(b, x, to, {outer, bin, inner, part});
      }
      return State{to};
    };
    return State{work, repeat(b, transforms.bins, state[1], write)[0]};
  };
  State first = {b.empty({tasks, size, 2}, b.getF64Type()),
                 b.empty({transforms.outer, transforms.bins, transforms.inner,
                          transforms.parts},
                         transforms.resultType)};
  Index share = divideUp(signals, kMostTasks);
  return repeatIndependently(b, tasks, first, [&](Index task, ValueRange all) {
    return repeat(b, share, all, [&](Index step, ValueRange state) {
      Index signal = task * share + step;
      return when(b, less(signal, signals), state,
                  [&] { return runSignal(task, signal, state); });
    });
  })[1];
}

Value buildTransforms(TensorBuilder &b, const Transforms &transforms,
                      function_ref<Complex(Index, Index, Index)> read) {
  // The chirp squares a position.
  constexpr int64_t kLongest = int64_t(1) << 31;
  if (!b.require(minimum(less(0, transforms.length),
                         atMost(transforms.length, kLongest)),
                 "the transform's length must lie between 1 and 2^31"))
    return nullptr;
  return FourierBuilder(b, transforms).build(read);
}

} // namespace mlir::qfuse::onnx_import
