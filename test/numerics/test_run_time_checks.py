"""Extents and indices that turn out wrong only at run time give an error, and leave the model usable."""

import numpy as np
import pytest
import qfuse
from harness import Graph, assert_close, reference

MOST, LEAST = 2**63 - 1, -(2**63)


def f(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def i(*values):
    return np.array(values, np.int64)


def attention(g, q, k, v, mask):
    return g.MatMul(g.Softmax(g.Add(g.MatMul(q, g.Transpose(k, perm=[0, 2, 1])), mask)), v)


def dense(g, x, bias, residual):
    return g.Add(g.Add(g.MatMul(x, f(8, 8)), bias), residual)


def conv(g, x, residual):
    return g.Relu(g.Add(g.Conv(x, f(4, 3, 3, 3)), residual))


# An op's name or a builder; inputs that fit; and wrong ones, each as its position, its value and the cause.
CASES = {
    "add": ("Add", [f(2, 3), f(2, 3)], [(1, f(2, 4), "do not broadcast"), (1, f(0, 3), "do not broadcast")]),
    "matmul": ("MatMul", [f(2, 2, 3), f(2, 3, 4)], [(1, f(2, 1, 4), "cannot multiply"), (1, f(3, 3, 4), "broadcast")]),
    "epilogue": (
        dense,
        [f(2, 8), f(8), f(2, 8)],
        [(0, f(2, 1), "cannot multiply"), (1, f(7), "broadcast"), (2, f(3, 8), "broadcast")],
    ),
    "conv": (conv, [f(1, 3, 5, 5), f(1, 4, 3, 3)], [(0, f(1, 2, 5, 5), "do not fit"), (1, f(1, 4, 2, 2), "broadcast")]),
    "attention": (
        attention,
        [f(2, 3, 4), f(2, 5, 4), f(2, 5, 4), f(2, 1, 5)],
        [(1, f(2, 5, 3), "head size"), (2, f(2, 1, 4), "extents"), (3, f(2, 1, 4), "broadcast")],
    ),
    "bn_relu": (
        lambda g, x: g.Relu(g.BatchNormalization(x, *np.abs(f(4, 3)))),
        [f(1, 3, 5)],
        [(0, f(1, 4, 5), "broadcast"), (0, f(1, 1, 5), "broadcast")],
    ),
    "concat": (lambda g, a, b: g.Concat(g.Relu(a), b, axis=0), [f(2, 3), f(2, 3)], [(1, f(2, 1), "differ along")]),
    "int8 matmul": (
        lambda g, x: g.MatMulInteger(x, np.ones((8, 4), np.int8)),
        [np.ones((2, 8), np.uint8)],
        [(0, np.ones((2, 7), np.uint8), "cannot multiply")],
    ),
    "embedding": (
        lambda g, ids: g.Gather(f(5, 2), ids),
        [i(-5)],
        [(0, i(index), "out of range") for index in (5, -6, 2**32, MOST, LEAST)],
    ),
    "empty table": ("Gather", [f(3, 2), i(0)], [(0, f(0, 2), "out of range")]),
    "scatter": ("ScatterElements", [f(3), i(0, 1), f(2)], [(1, i(0, 3), "out of range"), (2, f(1), "do not fit")]),
    "reshape": ("Reshape", [f(6), i(2, 3)], [(1, i(4, -1), "number of elements"), (1, i(-2, -3), "negative")]),
    "pad": ("Pad", [f(3), i(1, 1)], [(1, i(-5, 1), "cut more"), (1, i(MOST, LEAST), "too large")]),
    "tile": ("Tile", [f(4), i(2)], [(1, i(-1), "negative"), (1, i(2**62), "too large")]),
    "top k": (lambda g, x, k: g.TopK(x, k, outputs=2)[0], [f(4), i(2)], [(1, i(5), "larger than the axis")]),
}


@pytest.mark.parametrize("case", CASES)
def test_a_wrong_input_is_refused_and_the_next_call_is_right(case):
    build, good, wrong = CASES[case]
    g = Graph(18)
    # ONNX's shapes and pads must have a fixed length.
    names = [g.input(f"x{n}", x.dtype, x.shape if x.dtype == np.int64 else [None] * x.ndim) for n, x in enumerate(good)]
    proto = g.model(getattr(g, build)(*names) if isinstance(build, str) else build(g, *names))
    model, [wanted] = qfuse.compile(proto, 1), reference(proto, good)
    for position, value, cause in wrong:
        with pytest.raises(qfuse.Error, match=cause):
            model.run([*good[:position], value, *good[position + 1 :]])
        assert_close(model.run(good)[0], wanted)
