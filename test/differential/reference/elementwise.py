"""Arithmetic, activations, comparisons and casts."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np
from onnx import helper

from .. import arithmetic as ar
from ..bounds import BOOL, F32, Array, Bounds, Invalid, choose, hull, limits, roundoff
from .registry import OPS, op

# docs/numerics.md gives the accuracy of the polynomials. This leaves a margin over both.
_ERROR = 1e-6


def _erf(x: Array) -> Array:
    return np.asarray(np.frompyfunc(math.erf, 1, 1)(x), np.float64)


def _sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def _activation(function: Callable[[Array], Array], x: Bounds, turns: Sequence[float] = ()) -> Bounds:
    """The kernels' error is absolute, which the contract allows only as far as the result is large enough."""
    return ar.apply(function, x, turns, _ERROR, min(_ERROR, ar.apply(function, x).tolerance + ar.TINY))


def _on_integers(function: Callable[[Array, Array], Array], a: Bounds, b: Bounds) -> Bounds:
    """Wraps around. An f64 cannot tell the larger i64 apart."""
    result = Bounds.exactly(np.asarray(function(a.low.astype(np.int64), b.low.astype(np.int64))).astype(a.dtype))
    is_large = np.maximum(np.maximum(a.magnitude, b.magnitude), result.magnitude) >= 2**53
    return result.unknown_where(~a.is_exact | ~b.is_exact | is_large)


def _binary(
    on_floats: Callable[[Bounds, Bounds], Bounds], on_integers: Callable[[Array, Array], Array], a: Bounds, b: Bounds
) -> Bounds:
    return on_floats(a, b) if a.dtype.kind == "f" else _on_integers(on_integers, a, b)


def _truncated_quotient(a: Array, b: Array) -> Array:
    return np.sign(a) * np.sign(b) * (abs(a) // abs(b))


OPS.update(
    Add=partial(_binary, ar.add, np.add),
    Sub=partial(_binary, ar.subtract, np.subtract),
    Mul=partial(_binary, ar.multiply, np.multiply),
    Div=partial(_binary, ar.divide, _truncated_quotient),
    Max=lambda *xs: reduce(ar.maximum, xs),
    Min=lambda *xs: reduce(ar.minimum, xs),
    Neg=ar.negate,
    Abs=partial(ar.apply, np.abs, turns=[0]),
    Sign=partial(ar.apply, np.sign),
    Floor=partial(ar.apply, np.floor),
    Ceil=partial(ar.apply, np.ceil),
    Round=partial(ar.apply, np.rint),
    Sqrt=ar.square_root,
    Reciprocal=lambda x: ar.divide(Bounds.exactly(1, x.dtype), x),
    Log=partial(ar.apply, np.log, turns=[0], relative=_ERROR, absolute=ar.TINY),
    Atan=partial(ar.apply, np.arctan, relative=_ERROR),
    Sinh=partial(ar.apply, np.sinh, relative=_ERROR),
    Cosh=partial(ar.apply, np.cosh, turns=[0], relative=_ERROR),
    Asinh=partial(ar.apply, np.arcsinh, relative=_ERROR),
    Erf=partial(_activation, _erf),
    Tanh=partial(_activation, np.tanh),
    Sigmoid=partial(_activation, _sigmoid),
    Softplus=partial(_activation, lambda x: np.logaddexp(x, 0)),
    Softsign=partial(_activation, lambda x: x / (1 + abs(x)), turns=[-1e300, 1e300]),
    Relu=lambda x: ar.maximum(x, ar.number(0)),
    Less=partial(ar.compare, np.less),
    LessOrEqual=partial(ar.compare, np.less_equal),
    Greater=lambda a, b: ar.compare(np.less, b, a),
    GreaterOrEqual=lambda a, b: ar.compare(np.less_equal, b, a),
    Equal=lambda a, b: ar.minimum(ar.compare(np.less_equal, a, b), ar.compare(np.less_equal, b, a)),
    And=ar.minimum,
    Or=ar.maximum,
    Not=lambda x: ar.truth(1 - x.high, 1 - x.low),
    IsNaN=lambda x: ar.truth(np.isnan(x.low), x.nan),
    IsInf=lambda x: ar.truth((x.low == x.high) & np.isinf(x.low) & ~x.nan, np.isinf(x.low) | np.isinf(x.high)),
    Where=ar.select,
)


@op("Exp")
def exponential(x: Bounds) -> Bounds:
    """A softmax's kernel rounds the exponent again when it changes the base."""
    error = _ERROR + 4 * roundoff(F32) * np.fmin(x.magnitude, 100)
    return ar.maximum(ar.apply(np.exp, x, (), error, ar.TINY), ar.number(0))


def _gated(gate: Callable[[Array], Array], x: Bounds, valley: float) -> Bounds:
    """x times a gate that closes toward -inf, where the formula gives NaN."""
    return ar.apply(lambda v: v * gate(v), x, [-1e300, valley], _ERROR, _ERROR * np.fmin(x.magnitude, 1) + ar.TINY)


@op("Gelu")
def gelu(x: Bounds, approximate: str = "none") -> Bounds:
    if approximate == "tanh":
        return _gated(lambda v: _sigmoid(math.sqrt(8 / math.pi) * (v + 0.044715 * v**3)), x, -0.7525)
    return _gated(lambda v: (1 + _erf(v / math.sqrt(2))) / 2, x, -0.7518)


@op("HardSwish")
def hard_swish(x: Bounds) -> Bounds:
    return _gated(lambda v: np.clip(v / 6 + 0.5, 0, 1), x, -1.5)


@op("Mish")
def mish(x: Bounds) -> Bounds:
    return _gated(lambda v: np.tanh(np.logaddexp(v, 0)), x, -1.1924)


@op("HardSigmoid")
def hard_sigmoid(x: Bounds, alpha: float = 0.2, beta: float = 0.5) -> Bounds:
    return ar.apply(lambda v: np.clip(alpha * v + beta, 0, 1), x, absolute=_ERROR)


@op("LeakyRelu")
def leaky_relu(x: Bounds, alpha: float = 0.01) -> Bounds:
    return ar.apply(lambda v: np.where(v < 0, alpha * v, v), x, [-1e300, 0], _ERROR)


@op("Elu")
def elu(x: Bounds, alpha: float = 1) -> Bounds:
    return _activation(lambda v: np.where(v < 0, alpha * np.expm1(v), v), x, [0])


@op("PRelu")
def prelu(x: Bounds, slope: Bounds) -> Bounds:
    return ar.select(ar.compare(np.less, x, ar.number(0)), ar.multiply(x, slope), x)


@op("Clip")
def clip(x: Bounds, low: Bounds | None = None, high: Bounds | None = None) -> Bounds:
    x = ar.maximum(x, low) if low else x
    return ar.minimum(x, high) if high else x


@op("Pow")
def power(x: Bounds, exponent: Bounds) -> Bounds:
    if exponent.low.size != 1 or exponent.low.item() not in (2, 3):
        raise Invalid("the reference knows only squares and cubes")
    return ar.apply(lambda v: v**exponent.low, x, [0], _ERROR, ar.TINY * (exponent.low.item() == 3))


@op("Sum")
def sum_of(*xs: Bounds) -> Bounds:
    return reduce(ar.add, (x.widen() for x in xs)).perhaps_rounded(xs[0].dtype)


@op("Mean")
def mean_of(*xs: Bounds) -> Bounds:
    return ar.divide(sum_of(*(x.widen() for x in xs)), ar.number(len(xs))).perhaps_rounded(xs[0].dtype)


@op("Cast")
def cast(x: Bounds, to: int) -> Bounds:
    dtype = np.dtype(helper.tensor_dtype_to_np_dtype(to))
    if dtype.kind == "f":
        return x.rounded(dtype)
    if dtype == BOOL:
        return ar.truth(~((x.low <= 0) & (x.high >= 0)), x.nan | (x.magnitude > 0))
    low, high = limits(dtype)
    if x.dtype.kind != "f":
        wrapped = _on_integers(np.add, replace(x, dtype=dtype), ar.number(0))
        return choose((x.low >= low) & (x.high <= high), x, wrapped)
    ends = (Bounds.exactly(np.clip(np.trunc(np.nan_to_num(end)), low, high), dtype) for end in (x.low, x.high))
    result = hull(*ends)
    return choose(x.nan, hull(result, ar.number(0)), result)
