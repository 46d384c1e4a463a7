//===- Quantized.cpp - Integer products, as plain loops -------------------===//

#include "Quantized.h"
#include "qfuse-c/Int8Kernels.h"

#include <algorithm>

using namespace test;

static double lowestOf(qfuse_dtype dtype) {
  return dtype == QFUSE_I8 ? -128 : 0;
}

double test::quantize(float real, float scale, double zeroPoint,
                      qfuse_dtype dtype) {
  double lowest = lowestOf(dtype);
  if (std::isnan(real / scale))
    return lowest;
  return std::clamp(std::nearbyint(real / scale) + zeroPoint, lowest,
                    lowest + 255);
}

namespace {
struct Operands {
  Operands(const ProductCase &drawn, const Shape &left, const Shape &right,
           const Shape &result, bool rowsMayDiffer);

  template <typename Kernel>
  void check(Runtime &runtime, Kernel kernel, const std::string &spec,
             const std::function<int64_t(Index)> &sumAt) const {
    runtime.run(kernel, spec + activation.key, lhs, lhsZero, rhs, rhsZero,
                lhsScale, rhsScale, bias, residual, residualScale, residualZero,
                outScale, outZero, out);
    runtime.check(
        out,
        [&](Index at) {
          double want = finish(sumAt(at), at);
          // An inexact activation may move a result by one step.
          return !exact && outScale && std::abs(out[at] - want) <= 1 ? out[at]
                                                                     : want;
        },
        exact ? 0 : 1e-6);
  }
  double finish(int64_t sum, Index at) const;

  Tensor lhs, lhsZero, rhs, rhsZero, lhsScale, rhsScale, bias;
  Tensor residual, residualScale, residualZero, outScale, outZero, out;
  Activation activation = {"", [](double x) { return x; }};
  bool exact = true;
};
} // namespace

Operands::Operands(const ProductCase &drawn, const Shape &left,
                   const Shape &right, const Shape &result,
                   bool rowsMayDiffer) {
  auto make = [&](const Shape &shape, qfuse_dtype dtype) {
    return drawn.usual ? Tensor(shape, dtype) : Tensor::strided(shape, dtype);
  };
  auto scales = [&](const Shape &shape, double unit) {
    // Powers of two make ties, which must round to even.
    bool round = oneIn(3);
    return make(shape, QFUSE_F32).fill([&](Index) {
      return round ? unit : unit * randomInt(500, 2000) / 1000;
    });
  };
  Shape rows = result, columns = {result.back()};
  rows.back() = 1;
  auto eachRow = [&] { return rowsMayDiffer && oneIn(5) ? rows : Shape(); };
  auto eachColumn = [&] { return oneIn(2) ? columns : Shape(); };

  lhs = make(left, anyByte());
  // With the highest value, a 16-bit sum overflows first.
  lhs.fill(
      [&](Index at) { return oneIn(3) ? lowestOf(lhs.dtype) + 255 : lhs[at]; });
  lhsZero = make(eachRow(), lhs.dtype);
  if (oneIn(3))
    lhsZero.fill([&](Index) { return lowestOf(lhs.dtype); });
  rhs = make(right, anyByte()).constant(drawn.usual || !oneIn(4));
  double middle = lowestOf(rhs.dtype) + 128;
  rhs.fill([&](Index) {
    return middle + randomInt(-drawn.spread, drawn.spread - 1);
  });
  rhsZero = make(eachColumn(), rhs.dtype).constant();
  if (drawn.usual || oneIn(2))
    rhsZero.fill([&](Index) { return middle; });

  bool scaled = !oneIn(5);
  if (!oneIn(3))
    bias = make(columns, scaled && oneIn(2) ? QFUSE_F32 : QFUSE_I32);
  if (!scaled) {
    out = make(result, QFUSE_I32);
    return;
  }
  lhsScale = scales(eachRow(), 0x1p-7);
  rhsScale = scales(eachColumn(), 0x1p-7);
  if (oneIn(3)) {
    residual = make(drawn.usual ? result : withSomeOnes(result),
                    oneIn(2) ? QFUSE_F32 : anyByte());
    if (residual.dtype == QFUSE_F32) {
      residual.set(Shape(result.size()), NAN);
    } else {
      residualScale = scales({}, 0x1p-6);
      residualZero = Tensor(Shape(), residual.dtype);
    }
  }
  if (oneIn(2)) {
    int64_t index =
        oneIn(4) ? randomInt(2, activations().size() - 1) : randomInt(0, 1);
    activation = activations()[index];
    exact = index < 2;
  }
  out = make(result, oneIn(3) ? QFUSE_F32 : anyByte());
  if (out.dtype != QFUSE_F32) {
    outScale = scales(eachColumn(), 0x1p-5);
    outZero = make(eachColumn(), out.dtype);
    if (oneIn(3))
      outZero.fill([](Index) { return 0; });
  }
}

double Operands::finish(int64_t sum, Index at) const {
  if (bias.dtype == QFUSE_I32)
    sum += bias[at];
  if (!lhsScale)
    return sum;
  float real = float(sum) * (float(rhsScale[at]) * float(lhsScale[at]));
  if (bias.dtype == QFUSE_F32)
    real += float(bias[at]);
  if (residualScale)
    real += float(residual[at] - residualZero[at]) * float(residualScale[at]);
  else if (residual)
    real += float(residual[at]);
  real = activation.apply(real);
  return outScale ? quantize(real, outScale[at], outZero[at], out.dtype) : real;
}

void test::checkQuantizedMatMul(Runtime &runtime, const ProductCase &drawn,
                                const Shape &batch, int64_t rows, int64_t depth,
                                int64_t columns) {
  Operands made(drawn, batch + Shape{rows, depth},
                (drawn.usual || oneIn(2) ? Shape() : batch) +
                    Shape{depth, columns},
                batch + Shape{rows, columns}, /*rowsMayDiffer=*/true);
  made.check(runtime, qfuse_quantized_matmul, "quantized_matmul" + drawn.keys,
             [&](Index at) {
               int64_t sum = 0;
               double leftZero = made.lhsZero[at], rightZero = made.rhsZero[at];
               Shape left = at, right = at;
               for (int64_t k = 0; k < depth; ++k) {
                 left.back() = right.end()[-2] = k;
                 sum += (made.lhs[left] - leftZero) *
                        (made.rhs[right] - rightZero);
               }
               return sum;
             });
}

void test::checkQuantizedConv(Runtime &runtime, const ProductCase &drawn,
                              const Geometry &geometry, int64_t groups,
                              int64_t inputs, int64_t outputs) {
  int64_t batch = randomInt(1, 2);
  Operands made(drawn, Shape{batch} + geometry.input + Shape{groups * inputs},
                Shape{groups * outputs, inputs} + geometry.window,
                geometry.result(batch, groups * outputs),
                /*rowsMayDiffer=*/false);
  made.check(
      runtime, qfuse_quantized_conv,
      "quantized_conv groups=" + join({groups}) + geometry.keys() + drawn.keys,
      [&](Index at) {
        int64_t sum = 0;
        double leftZero = made.lhsZero[at], rightZero = made.rhsZero[at];
        Shape weight = Shape{at.back(), 0} + geometry.window;
        geometry.forEachTap(at, [&](Shape &source, Index tap) {
          std::copy(tap.begin(), tap.end(), weight.begin() + 2);
          for (weight[1] = 0; weight[1] < inputs; ++weight[1]) {
            source.back() = at.back() / outputs * inputs + weight[1];
            sum +=
                (made.lhs[source] - leftZero) * (made.rhs[weight] - rightZero);
          }
        });
        return sum;
      });
}
