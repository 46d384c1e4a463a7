"""Generated loops against NumPy: vector bodies, tails, reductions, strides and threads."""

import math

import numpy as np
import pytest
from harness import assert_close

F32 = np.float32


def unary(functions, element="f32"):
    """A function that gives each of the `math` functions of one vector."""
    kind = f"tensor<?x{element}>"
    body = "\n".join(f"%{name} = math.{name} %x : {kind}" for name in functions)
    results, kinds = ", ".join(f"%{name}" for name in functions), ", ".join([kind] * len(functions))
    return f"func.func @main(%x: {kind}) -> ({kinds}) {{\n{body}\nreturn {results} : {kinds}\n}}"


MATH = {
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "log1p": np.log1p,
    "tanh": np.tanh,
    "erf": np.vectorize(math.erf),
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
}


@pytest.mark.parametrize("dtype, element, tolerance", [(F32, "f32", 6e-7), (np.float64, "f64", 1e-14)])
def test_math_is_accurate_and_keeps_special_values(run, rng, dtype, element, tolerance):
    special = [np.nan, np.inf, -np.inf, 0.0, -0.0, -1.0, 1e-40, 88.7, 88.8, 89.4, -104.0, 3e38, -3e38]
    magnitudes = np.exp(rng.uniform(-30, 6, 4000)) * rng.choice([-1, 1], 4000)
    # The zeros of sine and cosine, on both sides of where the formulas hand over to libm, and the ends of arcsine.
    hard = [np.arange(0, 24000, 3) * np.pi / 2, 1 + np.arange(-64, 64) * 2.0**-24, np.exp(np.linspace(6, 88, 200))]
    x = np.concatenate([special, magnitudes, np.linspace(-9, 9, 2000), *hard]).astype(dtype)
    # One short of a vector at the end, so that the scalar tail sees special values too.
    x = np.concatenate([x[: len(x) // 32 * 32], special, special, special[:5]]).astype(dtype)
    for got, (name, function) in zip(run(unary(MATH, element), [x]).outputs, MATH.items(), strict=True):
        with np.errstate(all="ignore"):
            want = function(x.astype(np.float64)).astype(dtype)
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=2e-38, equal_nan=True, err_msg=name)


def test_remainders_and_integer_quotients_are_exact(run, rng):
    model = """
    func.func @main(%x: tensor<?xf32>, %y: tensor<?xf32>, %i: tensor<?xi32>, %j: tensor<?xi32>)
        -> (tensor<?xf32>, tensor<?xi32>) {
      %0 = arith.remf %x, %y : tensor<?xf32>
      %1 = qfuse.div %i, %j : (tensor<?xi32>, tensor<?xi32>) -> tensor<?xi32>
      return %0, %1 : tensor<?xf32>, tensor<?xi32>
    }"""
    edges = F32([0, 1e-45, -1e-40, 0.1, 1, -3, 2**24 - 1, 2**25, 3e38, np.inf, np.nan])
    x, y = (np.append(grid, F32(np.exp(rng.normal(0, 8, 999)))) for grid in np.meshgrid(edges, edges))
    edges = np.int32([-(2**31), -(2**31) + 1, -7, -2, 1, 3, 46341, 2**31 - 2, 2**31 - 1])
    i, j = (grid.ravel() for grid in np.meshgrid(edges, edges))
    remainders, quotients = run(model, [x, y, i, j]).outputs
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(remainders, np.fmod(x, y))
    np.testing.assert_array_equal(quotients, (np.int64(i) - np.fmod(i, j)) // j)


REDUCTIONS = """
func.func @main(%x: tensor<?x?x?xf32>) -> (tensor<?x?x1xf32>, tensor<?x1x?xf32>, tensor<1x?x1xf32>, tensor<1x1x1xf32>) {
  %0 = qfuse.reduce max %x axes [2] : (tensor<?x?x?xf32>) -> tensor<?x?x1xf32>
  %1 = qfuse.reduce sum %x axes [1] : (tensor<?x?x?xf32>) -> tensor<?x1x?xf32>
  %2 = qfuse.reduce min %x axes [0, 2] : (tensor<?x?x?xf32>) -> tensor<1x?x1xf32>
  %3 = qfuse.reduce sum %x axes [0, 1, 2] : (tensor<?x?x?xf32>) -> tensor<1x1x1xf32>
  return %0, %1, %2, %3 : tensor<?x?x1xf32>, tensor<?x1x?xf32>, tensor<1x?x1xf32>, tensor<1x1x1xf32>
}"""


@pytest.mark.parametrize(
    "shape, poison", [((3, 5, 7), 0), ((2, 9, 523), 0), ((3, 4, 19), np.nan), ((2, 3, 77), np.nan), ((2, 0, 9), 0)]
)
def test_reductions(run, rng, shape, poison):
    x = rng.uniform(-1, 2, shape).astype(F32)
    x.flat[2:3] += poison
    wanted = [
        x.max(2, keepdims=True),
        x.sum(1, keepdims=True),
        x.min((0, 2), keepdims=True),
        x.sum(keepdims=True),
    ]
    for got, want in zip(run(REDUCTIONS, [x]).outputs, wanted, strict=True):
        assert_close(got, want)


def test_threads_do_not_change_a_bit(run, rng):
    x = rng.standard_normal((7, 61, 2111)).astype(F32)
    for one, three in zip(*(run(REDUCTIONS, [x], "--threads", n).outputs for n in (1, 3)), strict=True):
        np.testing.assert_array_equal(one, three)


@pytest.mark.parametrize("left, right", [((4, 19), (4, 19)), ((4, 1), (1, 19)), ((1, 1), (3, 8)), ((0, 9), (1, 9))])
def test_extents_that_turn_out_to_broadcast(run, rng, left, right):
    model = """
    func.func @main(%a: tensor<?x?xi32>, %b: tensor<?x?xi32>) -> (tensor<?x?xi1>, tensor<?x?xi32>) {
      %0 = qfuse.compare lt %a, %b : (tensor<?x?xi32>, tensor<?x?xi32>) -> tensor<?x?xi1>
      %1 = qfuse.select %0, %a, %b : (tensor<?x?xi1>, tensor<?x?xi32>, tensor<?x?xi32>) -> tensor<?x?xi32>
      return %0, %1 : tensor<?x?xi1>, tensor<?x?xi32>
    }"""
    a, b = (rng.integers(-9, 9, shape, dtype=np.int32) for shape in (left, right))
    less, least = run(model, [a, b]).outputs
    assert_close(less, a < b)
    assert_close(least, np.minimum(a, b))


def test_recurrence_longer_than_one_loop(run, rng):
    """Each value has two readers, and the chain is too long for one body."""
    kind = "tensor<?xi32>"
    steps = (f"%v{i} = qfuse.add %v{i - 1}, %v{i - 2} : ({kind}, {kind}) -> {kind}" for i in range(2, 500))
    head = f'func.func @main(%v0: {kind} {{qfuse.dims = ["n"]}}, %v1: {kind} {{qfuse.dims = ["n"]}}) -> {kind} {{'
    values = list(rng.integers(-9, 9, (2, 19), dtype=np.int32))
    got = run("\n".join([head, *steps, f"return %v499 : {kind} }}"]), values).outputs[0]
    while len(values) < 500:
        values.append(values[-1] + values[-2])
    assert_close(got, values[-1])


def test_argmax_keeps_the_first(run, rng):
    model = """
    #in = affine_map<(i, j) -> (i, j)>
    #out = affine_map<(i, j) -> (j)>
    func.func @main(%x: tensor<20x11xi8>) -> tensor<11xindex> {
      %low = arith.constant dense<-128> : tensor<11xi8>
      %none = arith.constant dense<0> : tensor<11xindex>
      %0:2 = linalg.generic {indexing_maps = [#in, #out, #out], iterator_types = ["reduction", "parallel"]}
          ins(%x : tensor<20x11xi8>) outs(%low, %none : tensor<11xi8>, tensor<11xindex>) {
      ^bb0(%value: i8, %best: i8, %where: index):
        %i = linalg.index 0 : index
        %better = arith.cmpi sgt, %value, %best : i8
        %1 = arith.select %better, %value, %best : i8
        %2 = arith.select %better, %i, %where : index
        linalg.yield %1, %2 : i8, index
      } -> (tensor<11xi8>, tensor<11xindex>)
      return %0#1 : tensor<11xindex>
    }"""
    x = rng.integers(0, 4, (20, 11), dtype=np.int8)
    assert_close(run(model, [x]).outputs[0], x.argmax(0))


def test_subscripts_and_bodies_that_are_not_plain(run, rng):
    model = """
    #id = affine_map<(i) -> (i)>
    func.func @main(%x: tensor<21xi64>) -> tensor<21xi64> {
      %e = tensor.empty() : tensor<21xi64>
      %0 = linalg.generic {indexing_maps = [affine_map<(i) -> (i floordiv 2)>, affine_map<(i) -> (20 - i)>, #id],
                           iterator_types = ["parallel"]}
          ins(%x, %x : tensor<21xi64>, tensor<21xi64>) outs(%e : tensor<21xi64>) {
      ^bb0(%half: i64, %mirror: i64, %out: i64):
        %less = arith.cmpi slt, %half, %mirror : i64
        %i = linalg.index 0 : index
        %1 = scf.if %less -> i64 {
          %2 = tensor.extract %x[%i] : tensor<21xi64>
          scf.yield %2 : i64
        } else {
          %3 = arith.floordivsi %half, %mirror : i64
          scf.yield %3 : i64
        }
        linalg.yield %1 : i64
      } -> tensor<21xi64>
      return %0 : tensor<21xi64>
    }"""
    x = rng.integers(1, 50, 21) * rng.choice([-1, 1], 21)
    half, mirror = x[np.arange(21) // 2], x[::-1]
    assert_close(run(model, [x]).outputs[0], np.where(half < mirror, x, half // mirror))


def test_bf16_arithmetic_needs_no_library(run, rng):
    model = """
    func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
      %0 = arith.truncf %x : tensor<?xf32> to tensor<?xbf16>
      %1 = math.tanh %0 : tensor<?xbf16>
      %2 = math.sqrt %1 : tensor<?xbf16>
      %3 = arith.addf %2, %0 : tensor<?xbf16>
      %less = arith.cmpf olt, %3, %2 : tensor<?xbf16>
      %4 = arith.select %less, %0, %3 : tensor<?xi1>, tensor<?xbf16>
      %5 = arith.extf %4 : tensor<?xbf16> to tensor<?xf32>
      return %5 : tensor<?xf32>
    }"""
    x = rng.uniform(0, 3, 27).astype(F32)
    assert_close(run(model, [x]).outputs[0], np.sqrt(np.tanh(x)) + x, tolerance=1e-2)
