"""Writes each fusion as an ONNX model, in a random one of its equivalent spellings.

With a mutation, the model is instead something that only looks like the fusion.
"""

import math
import random
import re

import numpy as np
from harness import Graph
from onnx import TensorProto, helper


class Speller:
    """One model under construction. Its seed decides every choice."""

    def __init__(self, seed, mutation=None):
        self.random, self.rng = random.Random(seed), np.random.default_rng(seed)
        self.g, self.feed, self.extra_outputs = Graph(18), {}, []
        self.mutation = mutation
        self.dynamic = self.chance(0.4)

    def chance(self, probability=0.5):
        return self.random.random() < probability

    def pick(self, *options):
        return self.random.choice(options)

    def normal(self, *shape):
        return self.rng.standard_normal(shape).astype(np.float32)

    def positive(self, *shape):
        return self.rng.uniform(0.5, 1.5, shape).astype(np.float32)

    def input(self, value, names=()):
        """`names` has a name for each axis that is dynamic in a dynamic model."""
        names = [*names, *[None] * value.ndim] if self.dynamic else [None] * value.ndim
        name = f"input{len(self.feed)}"
        self.feed[name] = value
        return self.g.input(name, value.dtype, [n or e for n, e in zip(names, value.shape, strict=False)])

    def parameter(self, value):
        """A constant, or now and then a run-time value."""
        return self.input(np.asarray(value)) if self.chance(0.2) else self.g.constant(value)

    def vector(self, *shape):
        """A scale or a bias, whose elements are now and then all equal."""
        return np.full(shape, 0.75, np.float32) if self.chance(0.25) else self.normal(*shape)

    def either(self, op, a, b):
        return getattr(self.g, op)(*self.pick((a, b), (b, a)))

    def scaled(self, x, factor):
        factor = np.float32(factor)
        return self.either("Mul", x, factor) if self.chance() else self.g.Div(x, 1 / factor)

    def over(self, x, divisor):
        return self.g.Div(x, divisor) if self.chance() else self.either("Mul", x, self.g.Reciprocal(divisor))

    def axis(self, axis, rank):
        return self.pick(axis, axis - rank)

    def transposed(self, x, permutation):
        """A transpose, in one step or in two."""
        if self.chance(0.7):
            return self.g.Transpose(x, perm=list(permutation))
        first = self.random.sample(range(len(permutation)), len(permutation))
        return self.g.Transpose(self.g.Transpose(x, perm=first), perm=[first.index(axis) for axis in permutation])

    def roundabout(self, x, rank):
        """`x`, now and then behind ops that cancel."""
        g, kind = self.g, self.pick("transposes", "reshapes", "unit axis", "identity", *[None] * 10)
        if kind == "transposes":
            order = self.random.sample(range(rank), rank)
            return g.Transpose(g.Transpose(x, perm=order), perm=np.argsort(order).tolist())
        if kind == "reshapes":
            return g.Reshape(g.Reshape(x, [-1]), g.Shape(x))
        if kind == "unit axis":
            axis = [self.random.randrange(rank + 1)]
            return g.Squeeze(g.Unsqueeze(x, axis), axis)
        return g.Identity(x) if kind else x

    def intermediate(self, x, rank):
        if self.mutation == "second user" and not self.extra_outputs:
            self.extra_outputs.append(x)
        return self.roundabout(x, rank)

    def relu(self, x):
        g = self.g
        if self.mutation == "another bound":
            return g.Max(x, 0.25)
        return self.pick(
            lambda: g.Relu(x),
            lambda: g.Clip(x, 0.0),
            lambda: self.either("Max", x, 0.0),
            lambda: g.Where(g.Less(x, 0.0), 0.0, x),
        )()

    def model(self, output):
        return self.g.model(output, *self.extra_outputs)


def softmax(s, x):
    g, axis = s.g, s.axis(2 if s.mutation == "over queries" else 3, 4)
    kind = "pieces" if s.mutation == "sum over queries" else s.pick("op", "pieces", "transposed", "log", "log pieces")
    if kind == "op":
        return g.Softmax(x, axis=axis)
    if kind == "log":
        return g.Exp(g.LogSoftmax(x, axis=axis))
    if kind == "transposed":
        swap = [0, 1, 3, 2]
        return g.Transpose(g.Softmax(g.Transpose(x, perm=swap), axis=swap[axis]), perm=swap)
    shifted = g.Sub(x, g.ReduceMax(x, [axis]))
    powers = g.Exp(shifted)
    if kind == "log pieces":
        return g.Exp(g.Sub(shifted, g.Log(g.ReduceSum(powers, [axis]))))
    return s.over(powers, g.ReduceSum(powers, [2 if s.mutation == "sum over queries" else axis]))


def mask(s, scores, extents):
    g = s.g
    kept = [s.chance(), s.chance(0.2), s.chance(), True]
    shape = [extent if keep else 1 for extent, keep in zip(extents, kept, strict=True)]
    names = [name if keep else None for name, keep in zip(["batch", None, "queries", "keys"], kept, strict=True)]
    if not any(kept[:2]) and s.chance():
        shape, names = shape[2:], names[2:]
    allowed = s.rng.random(shape) < 0.7
    allowed[..., 0] = True
    fill = s.pick(-1e4, -math.inf, float(np.finfo(np.float32).min))
    return s.pick(
        lambda: s.either("Add", scores, s.input(s.normal(*shape), names)),
        lambda: g.Where(s.input(allowed, names), scores, fill),
        lambda: g.Where(s.input(~allowed, names), fill, scores),
        lambda: g.Where(g.Equal(s.input(allowed.astype(np.int64), names), 0), fill, scores),
        lambda: s.either("Add", scores, g.Where(s.input(allowed, names), 0.0, fill)),
        lambda: s.either("Add", scores, g.Mul(g.Sub(1.0, s.input(allowed.astype(np.float32), names)), -1e4)),
    )()


def attention_by_einsum(s):
    """As JAX writes it: with a group axis, which may have extent 1, and with the scores' axes in any order."""
    g = s.g
    extents = {"b": s.pick(1, 3), "h": s.pick(1, 2), "g": s.pick(1, 2), "q": s.pick(1, 5), "k": 7, "d": 8, "v": 4}
    names = {"b": "batch", "q": "queries", "k": "keys"}

    def tensor(axes, make=s.normal):
        return s.input(make(*(extents.get(a, 1) for a in axes)), [names.get(a) for a in axes])

    first, second = ("".join(s.random.sample("bhgqk", 5)) for _ in range(2))
    scores = s.scaled(g.Einsum(tensor("bqhgd"), tensor("bkhd"), equation=f"bqhgd,bkhd->{first}"), 0.3)
    scores = g.Transpose(scores, perm=[first.index(a) for a in second])
    axis = second.index("k")
    if s.chance(0.7):
        varying = s.pick("bk", "qk", "bhgqk")
        allowed = tensor([a if a in varying else "1" for a in second], lambda *shape: s.rng.random(shape) < 0.4)
        fill = s.pick(-1e9, -1e30)
        if s.chance():
            length = g.Shape(scores, start=axis, end=axis + 1)
            fill = g.Unsqueeze(g.Expand(fill, length), [i for i, a in enumerate(second) if a != "k"])
        scores = g.Where(allowed, scores, fill)
    if s.chance():
        weights = g.Softmax(scores, axis=axis)
    else:
        largest = g.ReduceMax(scores, [axis])
        total = s.either("Add", g.Log(g.ReduceSum(g.Exp(g.Sub(scores, largest)), [axis])), largest)
        weights = g.Exp(g.Sub(scores, s.pick(total, g.ReduceLogSumExp(scores, [axis]))))
    if s.chance():
        return g.Einsum(weights, tensor("bkhv"), equation=f"{second},bkhv->bqhgv")
    return g.Einsum(tensor("bkhv"), weights, equation=f"bkhv,{second}->bqhgv")


def attention(s):
    g = s.g
    if not s.mutation and s.chance(0.4):
        return attention_by_einsum(s)
    batch, heads, queries, keys, depth, size = (s.pick(*e) for e in [(1, 3), (4, 6), (1, 5, 9), (7, 18), (8,), (5, 8)])
    if s.chance(0.3) or s.mutation == "keys as they are":
        batch = heads = queries = keys = depth = size = 4
    shared = 2 if s.chance(0.25) or s.mutation == "tiled heads" else 1

    def project(count, length, width, name):
        if s.chance():
            return s.input(s.normal(batch, count, length, width), ["batch", None, name])
        flat = s.input(s.normal(batch, length, count * width), ["batch", name])
        return s.transposed(g.Reshape(flat, [0, 0, count, width]), [0, 2, 1, 3])

    def repeat(x, width):
        if s.mutation == "tiled heads":
            return g.Tile(x, [1, shared, 1, 1])
        if shared == 1:
            return x
        return g.Reshape(g.Expand(g.Unsqueeze(x, [2]), [1, 1, shared, 1, 1]), [0, heads, -1, width])

    def product(a, b, equation, columns):
        kind = s.pick("matmul", "matmul", "einsum", "matmul" if s.dynamic else "merged batch")
        if kind == "einsum":
            return g.Einsum(a, b, equation=equation)
        if kind == "matmul":
            return g.MatMul(a, b)
        merged = g.MatMul(g.Reshape(a, [batch * heads, queries, -1]), g.Reshape(b, [batch * heads, -1, columns]))
        return g.Reshape(merged, [batch, heads, queries, columns])

    q = project(heads, queries, depth, "queries")
    k = repeat(project(heads // shared, keys, depth, "keys"), depth)
    v = repeat(project(heads // shared, keys, size, "keys"), size)
    place = s.pick("scores", "scores", "query", "key", "both", "twice", "after masks", "run time", "heads", None)
    scale = s.pick(depth**-0.5, 0.2)
    if s.mutation == "scale along depth":
        q = g.Mul(q, s.positive(depth))
    if place in ("query", "both", "twice"):
        q = s.scaled(q, scale if place == "query" else scale**0.5)
    if place in ("key", "both"):
        k = s.scaled(k, scale if place == "key" else scale**0.5)
    q, k = s.roundabout(q, 4), s.roundabout(k, 4)

    if s.mutation == "keys as they are":
        scores = g.MatMul(q, k)
    elif s.chance(0.15):
        scores = g.Einsum(k, q, equation="bhkd,bhqd->bhqk")
    else:
        scores = product(q, s.transposed(k, [0, 1, 3, 2]), "bhqd,bhdk->bhqk", keys)
    scores = s.roundabout(scores, 4)
    if place in ("scores", "twice"):
        scores = s.scaled(scores, scale if place == "scores" else scale**0.5)
    elif place == "run time":
        scores = s.either("Mul", scores, s.input(np.full(s.pick((), (1,), (1, 1, 1)), scale, np.float32)))
    elif place == "heads":
        scores = s.either("Mul", scores, scale * s.positive(heads, 1, 1))
    # These mutants would divide 0 by 0 in a column that is all masked.
    for _ in range(0 if "over queries" in (s.mutation or "") else s.pick(0, 1, 1, 2)):
        scores = s.roundabout(mask(s, scores, [batch, heads, queries, keys]), 4)
    if place == "after masks":
        scores = s.scaled(scores, scale)
    if s.mutation == "relu on scores":
        scores = g.Relu(scores)

    weights = s.intermediate(softmax(s, scores), 4)
    if s.chance(0.2):
        weights = g.Where(g.IsNaN(weights), 0.0, weights)
    if s.mutation == "weights scaled by key":
        weights = g.Mul(weights, s.positive(keys))
    result = product(weights, s.roundabout(v, 4), "bhqk,bhkv->bhqv", size)
    return g.Reshape(s.transposed(result, [0, 2, 1, 3]), [0, 0, -1]) if s.chance() else result


def batch_norm(s, x, shape):
    """Along axis 1, as the op or as arithmetic."""
    g, channels = s.g, shape[1]
    scale, bias, mean, variance = s.normal(channels), s.vector(channels), s.normal(channels), s.positive(channels)
    epsilon = s.pick(1e-5, 0.1)
    kind = "pieces" if s.mutation == "bias along another axis" else s.pick("op", "op", "pieces", "affine")
    if kind == "op":
        return g.BatchNormalization(x, scale, bias, mean, variance, epsilon=epsilon)
    scale, bias, mean, variance = (v.reshape(-1, *[1] * (len(shape) - 2)) for v in (scale, bias, mean, variance))
    if s.mutation == "bias along another axis":
        bias = s.normal(shape[-1])
    if kind == "affine":
        factor = scale / np.sqrt(variance + np.float32(epsilon))
        return s.either("Add", s.either("Mul", x, factor), bias - mean * factor)
    normal = s.over(g.Sub(x, mean), g.Sqrt(s.either("Add", variance, epsilon)))
    return s.either("Add", s.either("Mul", normal, scale), bias)


def bn_relu(s):
    shape = [s.pick(1, 3), 3, *(s.pick(3, 5) for _ in range(s.pick(0, 1, 2, 3)))]
    x = s.input(s.normal(*shape), ["batch"])
    return s.relu(s.intermediate(batch_norm(s, x, shape), len(shape)))


def conv_epilogue(s):
    g, groups = s.g, s.pick(1, 1, 2)
    x = s.input(s.normal(2, 4, 4, 4), ["batch"])
    bias = [s.normal(4)] if s.chance() else []
    y = g.Conv(x, s.normal(4, 4 // groups, 3, 3), *bias, pads=[1] * 4, group=groups)
    y = s.intermediate(batch_norm(s, s.roundabout(y, 4), [2, 4, 4, 4]), 4)
    return s.relu(s.either("Add", y, x) if s.chance() else y)


def gelu_of(s, x):
    g, half = s.g, 0.51 if s.mutation == "another constant" else 0.5
    inner = g.Neg(x) if s.mutation == "another input" else x
    by_complement = s.chance(0.3)
    if by_complement:
        curve = g.Erf(s.scaled(g.Neg(inner), 0.5**0.5) if s.chance() else s.scaled(inner, -(0.5**0.5)))
    elif s.chance():
        curve = g.Erf(s.scaled(inner, 0.5**0.5))
    else:
        cube = g.Pow(inner, 3.0) if s.chance() else s.either("Mul", g.Mul(inner, inner), inner)
        curve = g.Tanh(s.scaled(s.either("Add", inner, s.either("Mul", cube, 0.044715)), (2 / math.pi) ** 0.5))
    curve = s.intermediate(curve, 3)
    gate = g.Sub(1.0, curve) if by_complement else s.either("Add", curve, 1.0)
    return s.pick(
        lambda: s.scaled(s.either("Mul", x, gate), half),
        lambda: s.either("Mul", s.scaled(x, half), gate),
        lambda: s.either("Mul", x, s.scaled(gate, half)),
    )()


def gelu(s):
    return gelu_of(s, s.input(3 * s.normal(2, 3, 8), ["batch", "length"]))


def matmul_epilogue(s):
    g = s.g
    x, w = s.input(s.normal(2, 8, 8), ["batch"]), s.normal(8, 8)
    y = s.pick(
        lambda: g.MatMul(x, w),
        lambda: g.MatMul(x, g.Transpose(w)),
        lambda: g.Einsum(x, w, equation=s.pick("bld,de->ble", "bld,ed->ble")),
        lambda: g.Reshape(g.Gemm(g.Reshape(x, [-1, 8]), w, transB=s.pick(0, 1), alpha=0.5), [-1, 8, 8]),
    )()
    shape = (8, 1) if s.mutation == "bias along another axis" else s.pick((8,), (1, 8), (1, 1, 8))
    y = s.intermediate(s.either("Add", s.roundabout(y, 3), s.vector(*shape)), 3)
    return s.pick(lambda: s.relu(y), lambda: gelu_of(s, y), lambda: s.either("Add", y, x))()


def layer_norm(s):
    g = s.g
    x = s.input(s.normal(2, 8, 8) + 1, ["batch"])

    def mean(value, axis=2):
        axes = [s.axis(axis, 3)]
        return g.ReduceMean(value, axes) if s.chance(0.7) else s.scaled(g.ReduceSum(value, axes), 1 / 8)

    def square(value):
        return g.Pow(value, 2.0) if s.chance() else g.Mul(value, value)

    kind = s.pick("rms", "deviations", "moments", "clamped moments")
    center = mean(x, 1 if s.mutation == "mean along another axis" else 2)
    centered = x if kind == "rms" else g.Sub(x, center)
    variance = g.Sub(mean(square(x)), square(center)) if "moments" in kind else mean(square(centered))
    variance = s.intermediate(s.either("Max", variance, 0.0) if kind == "clamped moments" else variance, 3)
    if s.mutation == "epsilon outside":
        deviation = g.Add(g.Sqrt(variance), 0.1)
    else:
        total = s.either("Add", variance, s.pick(1e-5, 0.1))
        deviation = g.Sqrt(total) if s.chance(0.8) else g.Pow(total, 0.5)
    y = s.pick(
        lambda: s.over(centered, deviation),
        lambda: s.either("Mul", s.over(centered, deviation), s.parameter(s.vector(8))),
        lambda: s.over(s.either("Mul", centered, s.parameter(s.vector(8))), deviation),
        lambda: s.either("Mul", centered, s.over(s.parameter(s.vector(8)), deviation)),
    )()
    return s.either("Add", y, s.parameter(s.vector(8))) if s.chance(0.8) else y


def quantization(s, storage, extent=None):
    """A scale and a zero point; for each index of an axis if its extent is given."""
    shape = () if extent is None else (extent,)
    zero = s.rng.integers(0, 100, shape).astype(storage)
    return s.parameter(np.asarray(0.03 * s.positive(*shape))), s.parameter(np.asarray(zero))


def around_transpose(s, op, value, storage):
    order = s.pick(*[(1, 0), (2, 0, 1), (0, 2, 1), (0, 2, 3, 1), (0, 3, 1, 2), (3, 2, 1, 0)])
    rank = len(order)
    shape = [3] * rank if s.chance(0.3) else [2, 3, 5, 7][:rank]
    axis = s.random.randrange(1, rank)
    parameters = quantization(s, storage, shape[axis] if s.chance() else None)
    x = s.input(value(shape), ["batch"])
    if s.chance():
        return s.transposed(s.intermediate(op(x, *parameters, axis=s.axis(axis, rank)), rank), order)
    return op(s.intermediate(s.transposed(x, order), rank), *parameters, axis=s.axis(order.index(axis), rank))


def quantize_in_pieces(s):
    g, storage = s.g, s.pick(np.int8, np.uint8)
    low, high = s.pick((-128, 127), (-127, 127)) if storage is np.int8 else s.pick((0, 255), (0, 127))
    x, before = s.input(4 * s.normal(2, 3, 5), ["batch"]), s.chance()
    bounds = (g.Cast(s.pick(np.int32, storage)(bound), to=TensorProto.FLOAT) for bound in (low, high))
    steps = s.either("Add", g.Round(g.Div(s.transposed(x, [0, 2, 1]) if before else x, 0.05)), s.pick(0.0, 9.0))
    stored = g.Cast(g.Clip(steps, *bounds), to=helper.np_dtype_to_tensor_dtype(np.dtype(storage)))
    if before:
        return stored
    if storage is np.uint8 and s.chance():
        # As linalg moves unsigned integers.
        return g.Cast(s.transposed(g.Cast(stored, to=TensorProto.INT8), [0, 2, 1]), to=TensorProto.UINT8)
    return s.transposed(stored, [0, 2, 1])


def quantize_transpose(s):
    if not s.mutation and s.chance():
        return quantize_in_pieces(s)
    return around_transpose(s, s.g.QuantizeLinear, lambda shape: 2 * s.normal(*shape), s.pick(np.int8, np.uint8))


def transpose_dequantize(s):
    storage = s.pick(np.int8, np.uint8)
    return around_transpose(
        s, s.g.DequantizeLinear, lambda shape: s.rng.integers(0, 256, shape).astype(storage), storage
    )


def quantized_add(s):
    def operand(*shape):
        storage = s.pick(np.int8, np.uint8)
        stored = s.input(s.rng.integers(0, 256, shape).astype(storage), ["batch" if len(shape) == 3 else None])
        return s.roundabout(s.g.DequantizeLinear(stored, *quantization(s, storage)), len(shape))

    total = s.either("Add", operand(2, 3, 9), operand(*s.pick((2, 3, 9), (2, 1, 9), (9,))))
    total = s.g.Abs(total) if s.mutation == "another op between" else s.intermediate(total, 3)
    return s.g.QuantizeLinear(total, *quantization(s, s.pick(np.int8, np.uint8)))


def outline(s, text):
    """Moves some primitives of an imported model into private functions."""
    functions = []

    def call(line):
        operands, types = re.findall(r"%\w+", line["op"]), line["types"].split(", ")
        if len(operands) != len(types) or s.chance():
            return line[0]
        numbers = iter(range(len(types)))
        op = re.sub(r"%\w+", lambda _: f"%x{next(numbers)}", line["op"])
        name, arguments = f"@part{len(functions)}", ", ".join(f"%x{i}: {type_}" for i, type_ in enumerate(types))
        signature = f": ({line['types']}) -> {line['result']}"
        body = f"%y = {op} {signature}\n return %y : {line['result']}"
        functions.append(f"func.func private {name}({arguments}) -> {line['result']} {{\n {body}\n}}\n")
        return f"func.call {name}({', '.join(operands)}) {signature}"

    text = re.sub(r"(?P<op>qfuse\.(?!map)[^\n:]*) : \((?P<types>.*)\) -> (?P<result>tensor<.*?>)", call, text)
    return text.replace("func.func @", "".join(functions) + "func.func @", 1)


# Each function is named after its fusion. Beside it stand its mutations.
FUSIONS = {
    attention: [
        "over queries",
        "sum over queries",
        "keys as they are",
        "tiled heads",
        "scale along depth",
        "relu on scores",
        "weights scaled by key",
        "second user",
    ],
    bn_relu: ["second user", "another bound", "bias along another axis"],
    conv_epilogue: ["second user", "another bound", "bias along another axis"],
    matmul_epilogue: ["second user", "bias along another axis"],
    gelu: ["another constant", "another input", "second user"],
    layer_norm: ["mean along another axis", "epsilon outside", "second user"],
    quantize_transpose: ["second user"],
    transpose_dequantize: ["second user"],
    quantized_add: ["another op between", "second user"],
}
