"""Rewrites and generated loops keep the answer for huge, tiny and non-finite values. The references are in f64."""

import numpy as np
import pytest
from harness import Graph, assert_close

F16, F32, F64 = np.float16, np.float32, np.float64
TOLERANCES = {F16: 4e-3, F32: 1e-4, F64: 1e-10}


def check_against(result, want, dtype=F32):
    assert_close(result.outputs[0], np.asarray(want).astype(dtype), TOLERANCES[dtype])


def reasons(result):
    return " ".join(miss["reason"] for miss in result.report["missed"])


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def test_a_huge_factor_waits_until_terms_have_cancelled(run):
    g = Graph()
    model = g.model(g.Mul(g.MatMul(g.input("x", F32, ["n", 2]), F32([[0.5], [-0.5]])), F32([2**126])))
    result = run(model, [F32([[101, 100]])])
    assert result.outputs[0].tolist() == [[2**125]] and "cannot hold" in reasons(result)


@pytest.mark.parametrize("in_pieces", [False, True])
@pytest.mark.parametrize(
    ("dtype", "weight", "center", "spread", "scale", "deviation", "reason"),
    [
        (F16, 2**-10, 0, 2**12, 0.3, 200, "underflow"),
        (F16, 2**12, 0, 2**-14, 1, 0.03, "cannot hold"),
        (F32, 2**-120, 0, 2**120, 1, 3e7, "underflow"),
        (F32, 2**120, 0, 2**-120, 1, 3e-4, "cannot hold"),
        (F32, 1, 2**20, 1, 1, 3, "cancel"),
        (F16, 1, 2**10, 1, 1, 3, "cancel"),
        (F32, 1, 8, 1, 1.3, 3, None),
        (F16, 1, 2, 1, 1.3, 3, None),
    ],
)
def test_fold_norm(run, rng, in_pieces, dtype, weight, center, spread, scale, deviation, reason):
    """The product itself is exact, so that only folding could lose anything."""
    x = (center + spread * rng.integers(-4, 5, (6, 3)).astype(F64)).astype(dtype)
    mean, scales, deviations = (np.full(3, value, dtype) for value in (center * weight, scale, deviation))
    g = Graph()
    y = g.MatMul(g.input("x", dtype, ["n", 3]), (np.eye(3) * weight).astype(dtype))
    if in_pieces:
        y = g.Mul(g.Div(g.Sub(y, mean), deviations), scales)
    else:
        y = g.BatchNormalization(y, scales, np.zeros(3, dtype), mean, deviations**2, epsilon=0.0)
    result = run(g.model(y), [x])
    check_against(result, (x.astype(F64) * weight - mean) / deviations * scales, dtype)
    assert reason in reasons(result) if reason else result.fused["fold_norm"] and not reasons(result)


def test_small_f16_weight_beside_a_large_one_keeps_its_digits(run):
    x, weights = F16([[0, 30000]]), F16([[0.5], [1e-4]])
    g = Graph()
    result = run(g.model(g.Div(g.MatMul(g.input("x", F16, [1, 2]), weights), F16(500))), [x])
    check_against(result, x.astype(F64) @ weights / 500, F16)


def test_dead_channels_still_fold(check, rng):
    weights = rng.standard_normal((4, 3, 1, 1)).astype(F32)
    scale, bias, mean, variance = np.ones((4, 4), F32)
    weights[0] *= 1e-40
    scale[0], mean[0], variance[0] = 1e-37, 1e-42, 0
    g = Graph()
    y = g.BatchNormalization(g.Conv(g.input("x", F32, [1, 3, 4, 4]), weights), scale, bias, mean, variance)
    assert check(g.model(y), [rng.random((1, 3, 4, 4), F32)]).fused["fold_norm"] == 1


def test_prelu_is_not_a_missed_norm(check, rng):
    g = Graph()
    y = g.Conv(g.input("x", F32, [1, 3, 4, 4]), rng.standard_normal((4, 3, 1, 1)).astype(F32))
    assert not reasons(check(g.model(g.PRelu(y, rng.random((4, 1, 1), F32))), [rng.random((1, 3, 4, 4), F32)]))


@pytest.mark.parametrize(("dtype", "x", "first", "second"), [(F32, -1e8, 1e8, 1), (F16, -4e4, 4e4, 4e4)])
def test_large_biases_keep_their_order(run, dtype, x, first, second):
    g = Graph()
    y = g.MatMul(g.input("x", dtype, [3, 2]), np.eye(2, dtype=dtype))
    y = g.Add(g.Add(y, np.array([first, 0], dtype)), np.array([second, 0], dtype))
    check_against(run(g.model(y), [np.array([[x, 0]] * 3, dtype)]), [[second, 0]] * 3, dtype)


@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize(("dtype", "x", "factor"), [(F32, 1e-30, 1e25), (F32, 1e30, 1e-25), (F16, 1e-3, 3e2)])
def test_bn_relu_keeps_extreme_factors_apart(run, constant, dtype, x, factor):
    feed = {"x": np.array([[x, -x], [2 * x, x]], dtype)}
    factors = np.array([[factor, factor / 3]], dtype)
    g = Graph()
    vector = factors if constant else g.input("factors", dtype, [1, 2])
    y = g.Relu(g.Add(g.Mul(g.Mul(g.input("x", dtype, [2, 2]), vector), vector), np.array([0, 1e-30], dtype)))
    result = run(g.model(y), feed if constant else feed | {"factors": factors})
    check_against(result, np.maximum(feed["x"].astype(F64) * factors * factors, 0) + [0, 1e-30], dtype)
    assert "stays apart" in reasons(result)


@pytest.mark.parametrize(
    ("size", "on_operands", "on_scores", "divisor"),
    [(1e25, 1e-25, None, None), (1e-25, 1e25, None, None), (1e-19, None, 1e19, 1e-19), (1e-20, None, None, 1e-40)],
)
def test_attention_with_extreme_scales(run, rng, size, on_operands, on_scores, divisor):
    feed = dict(zip("qkv", rng.standard_normal((3, 4, 4)).astype(F32), strict=True))
    feed["q"] *= size
    feed["k"] *= size
    g = Graph()
    q, k, v = (g.input(name, F32, [4, 4]) for name in "qkv")
    want = feed["q"].astype(F64) @ feed["k"]
    if on_operands:
        q, k, want = g.Mul(q, on_operands), g.Mul(k, on_operands), want * on_operands**2
    scores = g.MatMul(q, k)
    if on_scores:
        scores, want = g.Mul(scores, on_scores), want * on_scores
    if divisor:
        feed["d"] = F32(divisor)
        scores, want = g.Div(scores, g.input("d", F32, [])), want / feed["d"]
    result = run(g.model(g.MatMul(g.Softmax(scores), v)), feed)
    check_against(result, softmax(want) @ feed["v"])
    assert result.fused == {"attention": 1}


def test_count_that_f16_cannot_hold_makes_no_mean(run):
    g = Graph()
    total = g.ReduceSum(g.input("x", F16, [1, 70000]), [1])
    check_against(run(g.model(g.Div(total, F16(np.inf))), [np.full((1, 70000), 0.25, F16)]), [[0]], F16)


def test_widened_variance_stays_wide(run):
    """Around 1e8 the mean of these two is no f32."""
    g = Graph()
    wide = g.Cast(g.input("x", F32, [1, 2]), to=11)
    centered = g.Sub(wide, g.ReduceMean(wide, axes=[1]))
    y = g.Cast(g.ReduceMean(g.Mul(centered, centered), axes=[1]), to=1)
    check_against(run(g.model(y), [F32([[1e8, 1e8 + 8]])]), [[16]])


SUMS = """
!x = tensor<?x?xT>
func.func @main(%one: tensor<1x1xT>, %n: index, %m: index)
    -> (tensor<?x1xT>, tensor<1x?xT>, tensor<1x1xT>, tensor<1x1xT>, !x) {
  %wide = qfuse.broadcast %one to [%m, %n] : (tensor<1x1xT>) -> !x
  %tall = qfuse.broadcast %one to [%n, %m] : (tensor<1x1xT>) -> !x
  %0 = qfuse.reduce sum %wide axes [1] : (!x) -> tensor<?x1xT>
  %1 = qfuse.reduce sum %tall axes [0] : (!x) -> tensor<1x?xT>
  %2 = qfuse.reduce sum %tall axes [0, 1] : (!x) -> tensor<1x1xT>
  %3 = qfuse.reduce mean %wide axes [0, 1] : (!x) -> tensor<1x1xT>
  %4 = qfuse.matmul %wide, %tall {qfuse.generic} : (!x, !x) -> !x
  return %0, %1, %2, %3, %4 : tensor<?x1xT>, tensor<1x?xT>, tensor<1x1xT>, tensor<1x1xT>, !x
}"""


@pytest.mark.parametrize(
    ("dtype", "term", "count", "width", "tolerance"),
    [
        (F32, 0.1, 2_000_003, 9, 3e-5),
        (F64, 0.1, 2_000_003, 2, 1e-13),
        (F32, 0.1, 1025, 300, 3e-5),
        (F32, 1e36, 5000, 9, 0),
    ],
)
def test_long_sums_do_not_drift(run, dtype, term, count, width, tolerance):
    one = np.full((1, 1), term, dtype)
    model = SUMS.replace("T>", f"f{one.itemsize * 8}>")
    term, total = float(one[0, 0]), float(one[0, 0]) * count
    wanted = [total, total, total * width, term if tolerance else np.inf, total * term]
    for got, want in zip(run(model, [one, np.int64(count), np.int64(width)]).outputs, wanted, strict=True):
        with np.errstate(over="ignore"):
            assert_close(got, np.full(got.shape, want).astype(dtype), tolerance)


def test_running_sum_does_not_drift(run):
    model = """
    func.func @main(%x: tensor<?xf32>, %zero: tensor<f32>) -> tensor<?xf32> {
      %0:2 = tm_tensor.scan dimension(0) inclusive(true)
          ins(%x : tensor<?xf32>) outs(%x, %zero : tensor<?xf32>, tensor<f32>) {
      ^bb0(%a: f32, %b: f32):
        %1 = arith.addf %a, %b : f32
        tm_tensor.yield %1 : f32
      } -> tensor<?xf32>, tensor<f32>
      return %0#0 : tensor<?xf32>
    }"""
    x = np.full(100_000, 0.1, F32)
    check_against(run(model, [x, F32(0)]), np.cumsum(x, dtype=F64))


def test_exp_gives_subnormals(run):
    x = np.linspace(-104, -79, 203, dtype=F32)
    g = Graph()
    got = run(g.model(g.Exp(g.input("x", F32, ["n"]))), [x]).outputs[0]
    np.testing.assert_allclose(got, np.exp(x.astype(F64)), rtol=6e-7, atol=1.5e-45)


BOUNDS = """
!x = tensor<1x2x4x1xf32>
!y = tensor<1x1x2x1xf32>
func.func @main(%x: !x) -> (!x, !y) {
  %0 = tosa.clamp %x {min_val = 0.0 : f32, max_val = 3.40282347E+38 : f32} : (!x) -> !x
  %window = tensor.empty() : tensor<2x2xf32>
  %lowest = arith.constant dense<-3.40282347E+38> : !y
  %1 = linalg.pooling_nhwc_max {strides = dense<2> : vector<2xi64>}
      ins(%x, %window : !x, tensor<2x2xf32>) outs(%lowest : !y) -> !y
  return %0, %1 : !x, !y
}"""


def test_the_largest_float_is_not_infinity(run):
    x = F32([[-np.inf, -np.inf, np.inf, 1], [-np.inf, -np.inf, 2, 3]]).reshape(1, 2, 4, 1)
    largest = np.finfo(F32).max
    clamped, pooled = run(BOUNDS, [x]).outputs
    assert_close(clamped, np.clip(x, 0, largest), 0)
    assert_close(pooled.ravel(), F32([-largest, np.inf]), 0)


NAN_MODES = """
!x = tensor<1x2x18x1xT>
!rows = tensor<1x2x1x1xT>
!y = tensor<1x1x9x1xT>
func.func @main(%x: !x) -> (!rows, !rows, !y, !x, !x, tensor<1x2x1xT>) {
  %half = "tosa.const"() {values = dense<0.5> : !x} : () -> !x
  %0 = tosa.reduce_max %x {axis = 2 : i32, nan_mode = MODE} : (!x) -> !rows
  %1 = tosa.reduce_min %x {axis = 2 : i32, nan_mode = MODE} : (!x) -> !rows
  %2 = tosa.max_pool2d %x {kernel = array<i64: 2, 2>, stride = array<i64: 2, 2>,
      pad = array<i64: 0, 0, 0, 0>, nan_mode = MODE} : (!x) -> !y
  %3 = tosa.maximum %x, %half {nan_mode = MODE} : (!x, !x) -> !x
  %4 = tosa.clamp %x {min_val = 0.0 : T, max_val = 1.0 : T, nan_mode = MODE} : (!x) -> !x
  %start = arith.constant dense<-9.0> : tensor<1x2x1xT>
  %5 = linalg.reduce { arith.MAX } ins(%x : !x) outs(%start : tensor<1x2x1xT>) dimensions = [2]
  return %0, %1, %2, %3, %4, %5 : !rows, !rows, !y, !x, !x, tensor<1x2x1xT>
}"""


@pytest.mark.parametrize(
    ("dtype", "mode", "op", "larger", "smaller"),
    [
        (F32, "PROPAGATE", "maximumf", np.maximum, np.minimum),
        (F64, "PROPAGATE", "maximumf", np.maximum, np.minimum),
        (F32, "IGNORE", "maxnumf", np.fmax, np.fmin),
    ],
)
def test_nan_modes(run, rng, dtype, mode, op, larger, smaller):
    x = rng.standard_normal((1, 2, 18, 1)).astype(dtype)
    x[0, 0, [0, 11, 17]] = np.nan
    element = f"f{x.itemsize * 8}"
    model = NAN_MODES.replace("T>", element + ">").replace(": T", ": " + element).replace("MODE", mode)
    wanted = [
        larger.reduce(x, 2, keepdims=True),
        smaller.reduce(x, 2, keepdims=True),
        larger.reduce(x.reshape(1, 2, 9, 2, 1), (1, 3)).reshape(1, 1, 9, 1),
        larger(x, 0.5),
        smaller(larger(x, 0), 1),
        larger.reduce(x, 2),
    ]
    for got, want in zip(run(model.replace("MAX", op), [x]).outputs, wanted, strict=True):
        assert_close(got, want, 0)


def test_folded_constants_keep_nan(run):
    g = Graph()
    constant = F32([np.nan, -1, 7])
    y = g.Add(g.Min(g.Relu(constant), 6.0), g.input("x", F32, [3]))
    check_against(run(g.model(y), [np.zeros(3, F32)]), [np.nan, 0, 6])


@pytest.mark.parametrize("kernels", ["auto", "onednn", "own"])
def test_padding_times_an_infinite_weight_is_nan(run, kernels):
    def convolve(groups):
        weights = np.ones((16, 16 // groups, 3, 3), np.float32)
        weights[0, 0, 0, 0] = np.inf
        return g.Conv(x, weights, group=groups, pads=[1] * 4)

    g = Graph()
    x = g.input("x", np.float32, [1, 16, 12, 12])
    model = g.model(*map(convolve, (1, 8, 16)))
    wanted = np.pad(np.full((11, 11), np.inf), (1, 0), constant_values=np.nan)
    for got in run(model, [np.ones((1, 16, 12, 12), np.float32)], "--kernels", kernels).outputs:
        np.testing.assert_array_equal(got[0, 0], wanted)
        assert np.isfinite(got[0, 1:]).all()


@pytest.mark.parametrize("op", ["Sigmoid", "Exp", "Softplus", "Elu"])
def test_constant_nan_passes_through_an_exponential(run, op):
    g = Graph(21)
    y = getattr(g, op)(g.Add(g.input("x", np.float32, [21]), np.float32([np.nan])))
    assert np.isnan(run(g.model(y), [np.ones(21, np.float32)], "--disable", "all").outputs[0]).all()


@pytest.mark.parametrize("kernels", ["own", "onednn"])
@pytest.mark.parametrize(("left", "right"), [(1e-22, 3e-22), (1e25, 1e25)])
def test_int8_scales_whose_product_leaves_f32(run, rng, kernels, left, right):
    x, weights = rng.integers(0, 128, (5, 24)).astype(np.uint8), rng.integers(-60, 60, (24, 19)).astype(np.int8)
    x[2] = 0
    left, right = np.float32(left), np.float32(right)
    g = Graph(21)
    sums = g.Cast(g.MatMulInteger(g.input("x", np.uint8, x.shape), weights), to=1)
    y = g.Relu(g.Mul(g.Mul(sums, g.input("left", np.float32, [])), g.input("right", np.float32, [])))
    result = run(g.model(y), [x, left, right], "--kernels", kernels)
    with np.errstate(over="ignore"):
        want = np.maximum((x.astype(np.int64) @ weights).astype(np.float32) * left * right, 0)
    assert result.fused["quantized_matmul"] == 1
    np.testing.assert_allclose(result.outputs[0], want, rtol=1e-6, atol=2e-45)
