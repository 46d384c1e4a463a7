"""Elementwise ops. Where StableHLO leaves a result open, as for a division by zero, it is XLA's."""

import functools

from jaxlib.mlir.dialects import stablehlo

from ..arithmetic import Builder
from ..builder import Value
from ..node import Kind, Node, converts
from ..types import BOOL, DType, Unsupported
from .special import find_erfc

_FUNCTION = Kind.ELEMENTWISE, "result_accuracy"
_PRIMITIVES = {"exponential": "exp", "sqrt": "sqrt", "tanh": "tanh", "chlo.erf": "erf", "@mhlo.erf": "erf"}
_BINARY = {
    "add": "add",
    "subtract": "sub",
    "multiply": "mul",
    "maximum": "max",
    "minimum": "min",
    "and": "and",
    "or": "or",
}
_MATH = {
    "atan2": "math.atan2",
    "cbrt": "math.cbrt",
    "ceil": "math.ceil",
    "chlo.erfc": "math.erfc",
    "cosine": "math.cos",
    "count_leading_zeros": "math.ctlz",
    "exponential_minus_one": "math.expm1",
    "floor": "math.floor",
    "log": "math.log",
    "log_plus_one": "math.log1p",
    "popcnt": "math.ctpop",
    "round_nearest_afz": "math.round",
    "round_nearest_even": "math.roundeven",
    "sine": "math.sin",
    "tan": "math.tan",
    "@mhlo.tan": "math.tan",
    "xor": "arith.xori",
}


def _check_accuracy(n: Node) -> None:
    accuracy = n.attribute("result_accuracy")
    if accuracy is not None and stablehlo.ResultAccuracyAttr(accuracy).mode != "DEFAULT":
        raise Unsupported(f"the accuracy {accuracy}")


def _apply_primitive(op: str, b: Builder, n: Node) -> Value:
    _check_accuracy(n)
    return b.unary(op, n[0])


def _apply_binary(op: str, b: Builder, n: Node) -> Value:
    return b.binary(op, n[0], n[1])


def _apply_math(op: str, b: Builder, n: Node) -> Value:
    _check_accuracy(n)
    return b.upstream(op, *n.operands)


for _table, _apply in (_PRIMITIVES, _apply_primitive), (_BINARY, _apply_binary), (_MATH, _apply_math):
    for _name, _op in _table.items():
        converts(_name, *_FUNCTION)(functools.partial(_apply, _op))


@converts("rsqrt", *_FUNCTION)
def _rsqrt(b: Builder, n: Node) -> Value:
    return b.binary("div", 1, _apply_primitive("sqrt", b, n))


@converts("logistic", *_FUNCTION)
def _logistic(b: Builder, n: Node) -> Value:
    _check_accuracy(n)
    if n[0].is_scalar:
        return b.binary("div", 1, b.add(b.unary("exp", b.negate(n[0])), 1))
    return b.elementwise("sigmoid", [n[0]], n[0].dtype)


@converts("negate", Kind.ELEMENTWISE)
def _negate(b: Builder, n: Node) -> Value:
    return b.negate(n[0])


@converts("chlo.square", Kind.ELEMENTWISE)
def _square(b: Builder, n: Node) -> Value:
    return b.mul(n[0], n[0])


@converts("abs", Kind.ELEMENTWISE)
def _abs(b: Builder, n: Node) -> Value:
    return b.upstream("math.absf", n[0]) if n[0].dtype.is_float else b.binary("max", n[0], b.negate(n[0]))


@converts("sign", Kind.ELEMENTWISE)
def _sign(b: Builder, n: Node) -> Value:
    return b.select(b.compare("gt", n[0], 0), 1, b.select(b.compare("lt", n[0], 0), -1, n[0]))


@converts("is_finite", Kind.ELEMENTWISE)
def _is_finite(b: Builder, n: Node) -> Value:
    return b.upstream("math.isfinite", n[0], dtype=BOOL)


@converts("not", Kind.ELEMENTWISE)
def _not(b: Builder, n: Node) -> Value:
    if n[0].dtype == BOOL and not n[0].is_scalar:
        return b.elementwise("not", [n[0]], BOOL)
    return b.upstream("arith.xori", n[0], n[0].dtype.wrap(-1))


def _divide_integers(b: Builder, x: Value, y: Value) -> Value:
    """By 0 the quotient has all bits set, and the lowest integer by -1 is itself."""
    if y.uniform not in (None, 0, -1):
        return b.binary("div", x, y)
    is_zero = b.compare("eq", y, 0)
    if not x.is_scalar:
        quotient = b.binary("div", x, y)
    elif x.dtype.is_signed:
        negates = b.compare("eq", y, -1)
        quotient = b.select(negates, b.negate(x), b.binary("div", x, b.select(b.binary("or", is_zero, negates), 1, y)))
    else:
        quotient = b.binary("div", x, b.select(is_zero, 1, y))
    return b.select(is_zero, x.dtype.wrap(-1), quotient)


@converts("divide", Kind.ELEMENTWISE)
def _divide(b: Builder, n: Node) -> Value:
    return b.binary("div", n[0], n[1]) if n[0].dtype.is_float else _divide_integers(b, n[0], n[1])


@converts("remainder", Kind.ELEMENTWISE)
def _remainder(b: Builder, n: Node) -> Value:
    x, y = n.operands
    return b.upstream("arith.remf", x, y) if x.dtype.is_float else b.sub(x, b.mul(_divide_integers(b, x, y), y))


@converts("power", Kind.ELEMENTWISE)
def _power(b: Builder, n: Node) -> Value:
    dtype = n[0].dtype
    if dtype.is_float:
        return b.upstream("math.powf", n[0], n[1]) if n[0].is_scalar else b.elementwise("pow", n.operands, dtype)

    def by_squaring(base: Value, exponent: Value) -> Value:
        result, factor = b.number(1, dtype, is_scalar=True), base
        for bit in range(dtype.bits):
            is_set = b.compare("ne", b.binary("and", exponent, dtype.wrap(1 << bit)), 0)
            result, factor = b.select(is_set, b.mul(result, factor), result), b.mul(factor, factor)
        if not dtype.is_signed:
            return result
        # Only 1 and -1 have an integer as their reciprocal.
        vanishes = b.binary("and", b.compare("lt", exponent, 0), b.compare("ne", base, 1))
        return b.select(b.binary("and", vanishes, b.compare("ne", base, -1)), 0, result)

    return b.map(by_squaring, n[0], n[1])


@converts("shift_left shift_right_logical shift_right_arithmetic", Kind.ELEMENTWISE)
def _shift(b: Builder, n: Node) -> Value:
    """A shift by the width or more, or by a negative amount, shifts every bit out."""
    name, bits = n.op.operation.name, n[0].dtype.bits

    def shift(x: Value, amount: Value) -> Value:
        bounded = b.upstream("arith.minui", amount, bits - 1)
        if name.endswith("arithmetic"):
            return b.upstream("arith.shrsi", x, bounded)
        shifted = b.upstream("arith.shli" if name.endswith("left") else "arith.shrui", x, bounded)
        return b.select(b.compare("eq", bounded, amount), shifted, 0)

    return b.map(shift, n[0], n[1])


def get_order_key(b: Builder, x: Value) -> Value:
    """Integers that are ordered as IEEE 754's totalOrder orders `x`."""
    if not x.dtype.is_float:
        return x
    bits = b.bitcast(x, DType(f"i{x.dtype.bits}"))
    return b.select(b.compare("lt", bits, 0), b.upstream("arith.xori", bits, bits.dtype.highest), bits)


@converts("compare", Kind.ELEMENTWISE, "comparison_direction compare_type")
def _compare(b: Builder, n: Node) -> Value:
    x, y = n.operands
    if (order := n.attribute("compare_type")) is not None and stablehlo.ComparisonTypeAttr(order).value == "TOTALORDER":
        x, y = get_order_key(b, x), get_order_key(b, y)
    return b.compare(stablehlo.ComparisonDirectionAttr(n.attribute("comparison_direction")).value.lower(), x, y)


@converts("select", Kind.ELEMENTWISE)
def _select(b: Builder, n: Node) -> Value:
    if not n[0].is_scalar and (argument := find_erfc(n)):
        return b.upstream("math.erfc", argument)
    return b.select(*n.operands)


@converts("clamp", Kind.ELEMENTWISE)
def _clamp(b: Builder, n: Node) -> Value:
    return b.clamp(n[1], n[0], n[2])


@converts("convert", Kind.ELEMENTWISE)
def _convert(b: Builder, n: Node) -> Value:
    return b.cast(n[0], n.type.dtype)


@converts("bitcast_convert", Kind.TRANSPARENT)
def _bitcast(b: Builder, n: Node) -> Value:
    """The parts of a wider element lie along a last axis, with the lowest bits first."""
    x, dtype = n[0], n.type.dtype
    if x.dtype.bits == dtype.bits:
        return b.bitcast(x, dtype)
    if BOOL in (x.dtype, dtype) or x.is_scalar:
        raise Unsupported(f"a change of width from {x.dtype} to {dtype}")
    narrow, wide = (DType(f"ui{bits}") for bits in sorted([x.dtype.bits, dtype.bits]))
    shifts = b.cast(b.mul(b.iota(wide.bits // narrow.bits), narrow.bits), wide)
    if x.dtype.bits == wide.bits:
        whole = b.reshape(b.bitcast(x, wide), (*x.shape, 1))
        return b.bitcast(b.cast(b.upstream("arith.shrui", whole, b.place(shifts, [x.rank], x.rank + 1)), narrow), dtype)
    parts = b.upstream("arith.shli", b.cast(b.bitcast(x, narrow), wide), b.place(shifts, [x.rank - 1], x.rank))
    total = b.primitive("reduce sum", [parts], (*x.shape[:-1], 1), wide, f"axes [{x.rank - 1}]")
    return b.bitcast(b.reshape(total, x.shape[:-1]), dtype)


@converts("reduce_precision", Kind.ELEMENTWISE, "exponent_bits mantissa_bits")
def _reduce_precision(b: Builder, n: Node) -> Value:
    dtype = n[0].dtype
    mantissa = {"f16": 10, "bf16": 7, "f32": 23, "f64": 52}[dtype.name]
    dropped, exponent = mantissa - n.integer("mantissa_bits"), n.integer("exponent_bits")

    def reduce(x: Value) -> Value:
        bits = b.bitcast(x, DType(f"i{dtype.bits}"))
        if dropped > 0:
            is_odd = b.binary("and", b.upstream("arith.shrui", bits, dropped), 1)
            bits = b.binary("and", b.add(b.add(bits, is_odd), (1 << dropped - 1) - 1), -(1 << dropped))
        if exponent < dtype.bits - mantissa - 1:
            bias, reach = (1 << dtype.bits - mantissa - 2) - 1, (1 << exponent - 1) - 1
            sign = b.binary("and", bits, bits.dtype.lowest)
            biased = b.upstream("arith.shrui", b.binary("and", bits, bits.dtype.highest), mantissa)
            bits = b.select(b.compare("gt", biased, bias + reach), b.binary("or", sign, 2 * bias + 1 << mantissa), bits)
            bits = b.select(b.compare("le", biased, bias - reach), sign, bits)
        # A type without a mantissa has no NaN.
        return b.select(b.compare("ne", x, x), x if dropped < mantissa else dtype.highest, b.bitcast(bits, dtype))

    return b.map(reduce, n[0])


@converts("map", Kind.STORAGE, "dimensions")
def _map(b: Builder, n: Node) -> Value:
    return b.map(lambda *elements: n.run(n.block(), elements)[0], *n.operands)


@converts("batch_norm_inference", Kind.ARITHMETIC, "epsilon feature_index")
def _batch_norm(b: Builder, n: Node) -> Value:
    suffix = f"axis {n.integer('feature_index')} epsilon {n.attribute('epsilon').value:.17e}"
    return b.primitive("batch_norm", n.operands, n[0].shape, n[0].dtype, suffix)
