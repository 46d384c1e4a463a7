//===- Random.cpp - Ops that draw random numbers --------------------------===//
//
// Each node has its own stream of SplitMix64, in which a number is a hash of
// its position. A global counts the numbers that the node has drawn, so each
// call gets new ones, and threads can compute them in any order.
//
//===----------------------------------------------------------------------===//

#include "Frontend/ONNX/Utils/MixBits.h"
#include "Frontend/ONNX/Utils/ScalarLoops.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::qfuse::onnx_import {

/// Adds a global of one i64 that starts at 0, and gives its buffer.
static Value addCounter(TensorBuilder &b) {
  b.getContext()->loadDialect<memref::MemRefDialect>();
  Block *module =
      b.getBlock()->getParentOp()->getParentOfType<ModuleOp>().getBody();
  constexpr StringLiteral kPrefix = "numbers_drawn_";
  int64_t number = 0;
  if (auto last = dyn_cast<memref::GlobalOp>(module->back()))
    if (!last.getSymName().drop_front(kPrefix.size()).getAsInteger(10, number))
      ++number;
  std::string name = (kPrefix + Twine(number)).str();
  auto type = MemRefType::get({}, b.getI64Type());
  auto atEnd = OpBuilder::atBlockEnd(module);
  memref::GlobalOp::create(
      atEnd, b.getLoc(), name, b.getStringAttr("private"), type,
      b.getZeroAttr(RankedTensorType::get({}, b.getI64Type())),
      /*constant=*/false, /*alignment=*/nullptr);
  return memref::GetGlobalOp::create(b, type, name);
}

/// Numbers of f32 or f64 that are uniform in [0, 1).
static Value drawUniform(TensorBuilder &b, Node &n, ArrayRef<Index> extents,
                         Type type) {
  b.sizes(extents);
  if (b.hasFailed())
    return b.scalar(type, 0);
  Value counter = addCounter(b);
  Index count = product(extents);
  Index drawn = toIndex(
      b, b.make<memref::AtomicRMWOp>(arith::AtomicRMWKind::addi,
                                     toI64(b, count), counter, ValueRange()));
  // The system loads code at a random address, which serves as the default.
  Index seed =
      n.has("seed")
          ? llvm::bit_cast<int64_t>(n.number("seed", 0))
          : b.adopt(b.make<memref::ExtractAlignedPointerAsIndexOp>(counter));
  Index start = toIndex(b, mixBits(b, b.getLoc(), toI64(b, seed))) + drawn;

  constexpr auto kIncrement = int64_t(0x9e3779b97f4a7c15);
  Value states =
      b.mul(b.add(b.iota(count), b.fromIndex(start)), b.fromIndex(kIncrement));
  int digits = cast<FloatType>(type).getFPMantissaWidth();
  Value whole = MapOp::create(
      b, states, b.getI64Type(),
      [&](OpBuilder &builder, Location loc, ValueRange state) -> Value {
        Value bits = mixBits(builder, loc, state[0]);
        return arith::ShRUIOp::create(
            builder, loc, bits,
            arith::ConstantIntOp::create(builder, loc, 64 - digits, 64));
      });
  // AVX2 converts only integers of 32 bits to floats.
  if (type.isF32())
    whole = b.cast(whole, b.getI32Type());
  return b.reshape(b.mul(b.cast(whole, type), std::ldexp(1, -digits)), extents);
}

using Distribution = Value(TensorBuilder &, Node &, ArrayRef<Index>, Type);

static Value drawBetween(TensorBuilder &b, Node &n, ArrayRef<Index> extents,
                         Type type) {
  double low = n.number("low", 0), high = n.number("high", 1);
  // Half the width fits the type even where the whole does not.
  Value half = b.mul(drawUniform(b, n, extents, type), (high - low) / 2);
  return b.add(b.add(half, low), half);
}

/// The Box-Muller transform.
static Value drawNormal(TensorBuilder &b, Node &n, ArrayRef<Index> extents,
                        Type type) {
  Index count = product(extents), pairs = divideUp(count, 2);
  Value uniform = drawUniform(b, n, {2, pairs}, type);
  if (b.hasFailed())
    return uniform;
  Value radius = b.map<math::SqrtOp>(
      b.mul(b.map<math::LogOp>(b.sub(1, b.slice(uniform, 0, 0, 1))), -2));
  Value angle = b.mul(b.slice(uniform, 0, 1, 1), 2 * llvm::numbers::pi);
  Value both = b.concat({b.mul(radius, b.map<math::CosOp>(angle)),
                         b.mul(radius, b.map<math::SinOp>(angle))},
                        0);
  Value normal = b.reshape(b.slice(b.flatten(both), 0, 0, count), extents);
  return b.add(b.mul(normal, n.number("scale", 1)), n.number("mean", 0));
}

/// An op with an input takes its extents, and by default its type.
template <Distribution draw>
static Value convertRandom(TensorBuilder &b, Node &n) {
  if (!n[0] && !n.has("shape"))
    return b.fail("the attribute 'shape' is missing");
  Indices extents =
      n[0] ? b.extents(n[0]) : llvm::to_vector_of<Index>(n.integers("shape"));
  Type type = n.elementType("dtype", n[0] ? getElementTypeOrSelf(n[0])
                                          : Type(b.getF32Type()));
  b.sizes(extents);
  if (b.hasFailed() ||
      !b.require(isa<FloatType>(type), "the result must hold floats"))
    return nullptr;
  return b.round(draw(b, n, extents, getWider(type, b.getF32Type())), type);
}

static Value convertBernoulli(TensorBuilder &b, Node &n) {
  Type type = n.elementType("dtype", getElementTypeOrSelf(n[0]));
  if (!type)
    return nullptr;
  Value chance = b.widen(n[0]);
  Value uniform =
      drawUniform(b, n, b.extents(chance), getElementTypeOrSelf(chance));
  Value isOne = b.compare(Predicate::Lt, uniform, chance);
  if (!isa<FloatType>(type))
    return b.cast(isOne, type);
  return b.round(b.select(b.make<IsNaNOp>(chance), chance,
                          b.cast(isOne, getElementTypeOrSelf(chance))),
                 type);
}

/// The first position in a row of `sums` that is above `target`, or the last.
static Index bisect(TensorBuilder &b, Value sums, Index row, Value target) {
  State range = repeatWhile(
      b, b.materialize({0, b.extent(sums, 1) - 1}),
      [&](State &ends) { return less(b.adopt(ends[0]), b.adopt(ends[1])); },
      [&](ValueRange ends) {
        Index low = b.adopt(ends[0]), high = b.adopt(ends[1]);
        Index middle = (low + high) / 2;
        Index isAbove = fromBoolean(
            b, b.make<arith::CmpFOp>(arith::CmpFPredicate::OGT,
                                     load(b, sums, {row, middle}), target));
        return b.materialize(
            {choose(isAbove, low, middle + 1), choose(isAbove, middle, high)});
      });
  return b.adopt(range[0]);
}

static Value convertMultinomial(TensorBuilder &b, Node &n) {
  Type type = n.elementType("dtype", b.getI32Type()), f64 = b.getF64Type();
  Index rows = b.extent(n[0], 0), classes = b.extent(n[0], 1);
  Index samples = n.integer("sample_size", 1);
  if (!type ||
      !b.require(type.isSignlessInteger(32) || type.isSignlessInteger(64),
                 "the result must hold i32 or i64") ||
      !b.require(less(0, classes), "there is no class") ||
      !b.require(less(0, samples), "sample_size must be positive"))
    return nullptr;
  Value logits = b.widen(n[0]), largest = b.reduce(ReduceKind::Max, logits, 1);
  requireAll(b, b.compare(Predicate::Lt, b.abs(largest), HUGE_VAL),
             "a row holds NaN or infinity, or only -infinity");
  Value weights = b.cast(b.map<math::ExpOp>(b.sub(logits, largest)), f64);
  Value uniform = drawUniform(b, n, {rows, samples}, f64);
  if (b.hasFailed())
    return nullptr;

  auto drawRow = [&](Index row, ValueRange first) {
    Value zero = b.make<arith::ConstantOp>(b.getF64FloatAttr(0));
    State sums =
        repeat(b, classes, {first[0], zero}, [&](Index at, ValueRange state) {
          Value sum =
              b.make<arith::AddFOp>(state[1], load(b, weights, {row, at}));
          return State{store(b, sum, state[0], {row, at}), sum};
        });
    b.withExtents(sums[0], {rows, classes});
    auto draw = [&](Index at, ValueRange state) {
      Value target =
          b.make<arith::MulFOp>(load(b, uniform, {row, at}), sums[1]);
      Index chosen = bisect(b, sums[0], row, target);
      return State{store(b, toI64(b, chosen), state[0], {row, at})};
    };
    return State{sums[0], repeat(b, samples, first[1], draw)[0]};
  };
  State first = {b.empty({rows, classes}, f64),
                 b.empty({rows, samples}, b.getI64Type())};
  return b.cast(repeatIndependently(b, rows, first, drawRow)[1], type);
}

ArrayRef<Converter> getRandomConverters() {
  static const Converter table[] = {
      {"Bernoulli", "f", convertBernoulli},
      {"Multinomial", "f=2", convertMultinomial},
      {"RandomNormal", "", convertRandom<drawNormal>},
      {"RandomNormalLike", "t", convertRandom<drawNormal>},
      {"RandomUniform", "", convertRandom<drawBetween>},
      {"RandomUniformLike", "t", convertRandom<drawBetween>},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
