"""Elementwise ops, with every kind of broadcast."""

import numpy as np
from onnx import TensorProto, helper

from ..bounds import F16
from ..builder import Builder, Tensor
from .activations import any_activation
from .common import anything


def _partner(b: Builder, x: Tensor) -> Tensor:
    if b.chance(0.25):
        return b.constant(b.one_of(0, 1, 1, -1, 2, 3, 0.5, 0.1, 1e-4, 6e4) if x.dtype.kind == "f" else 3, x.dtype)
    return b.like(x) if b.chance(0.4) else b.parameter(b.broadcastable(x.shape), x.dtype)


def unary(b: Builder) -> Tensor:
    x = anything(b)
    if b.chance(0.4):
        return any_activation(b, x)
    for _ in range(b.between(1, 3)):
        op = b.one_of(
            *"Neg Abs Sign Floor Ceil Round Sqrt Reciprocal Exp Log Atan Sinh Cosh Asinh Erf Identity".split()
        )
        x = b.node(op, b.Abs(x) if op in ("Sqrt", "Log") and b.chance(0.7) else x)[0]
    return x


def binary(b: Builder) -> Tensor:
    x = anything(b)
    for _ in range(b.between(1, 3)):
        op = b.one_of("Add", "Sub", "Mul", "Mul", "Div", "Max", "Min", "Sum", "Mean")
        if op in ("Max", "Min", "Sum", "Mean") and b.chance(0.4):
            x = b.node(op, x, _partner(b, x), _partner(b, x))[0]
        else:
            x = b.commuted(op, x, x if b.chance(0.1) else _partner(b, x))
    return x


def selection(b: Builder) -> Tensor:
    x = anything(b)
    other = _partner(b, x)

    def condition() -> Tensor:
        if b.chance(0.25):
            return b.node(b.one_of("IsNaN", "IsInf"), x)[0]
        return b.commuted(b.one_of("Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Equal"), x, other)

    mask = b.one_of(
        condition,
        condition,
        lambda: b.Not(condition()),
        lambda: b.node(b.one_of("And", "Or"), condition(), b.parameter(b.broadcastable(x.shape), bool))[0],
    )()
    return b.Where(mask, *b.one_of((x, other), (other, x), (x, _partner(b, x))))


def through_another_type(b: Builder) -> Tensor:
    other_float = TensorProto.FLOAT if b.dtype == F16 else TensorProto.FLOAT16
    x = b.Cast(
        anything(b), to=b.one_of(other_float, other_float, TensorProto.INT32, TensorProto.INT8, TensorProto.BOOL)
    )
    if x.dtype == np.int32 and b.chance(0.3):
        x = b.Cast(x, to=b.one_of(TensorProto.UINT8, TensorProto.INT16, TensorProto.INT64))
    if x.dtype.kind != "b" and b.chance(0.7):
        x = b.commuted(b.one_of("Add", "Sub", "Mul", "Div", "Max"), x, _partner(b, x))
    return b.Cast(x, to=helper.np_dtype_to_tensor_dtype(b.dtype))
