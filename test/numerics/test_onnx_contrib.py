"""ONNX Runtime's own ops against its CPU kernels, or against their standard spelling where it has no such kernel."""

import functools

import numpy as np
import onnx
import pytest
import qfuse
from harness import Graph, assert_close, reference

F16, F32, I32 = np.float16, np.float32, np.int32
RANDOM = np.random.default_rng(0)


class Input:
    """An array that is given at run time. `axes` has a letter for each dynamic axis, and a dot for a static one."""

    def __init__(self, array, axes=""):
        self.array = array
        self.shape = [
            extent if name == "." else name
            for name, extent in zip(axes.ljust(array.ndim, "."), array.shape, strict=True)
        ]


def normal(*shape):
    return RANDOM.standard_normal(shape, F32)


def integers(dtype, low, high, *shape):
    return RANDOM.integers(low, high, shape).astype(dtype)


def build(op, *operands, outputs=(0,), convert=np.asarray, **attributes):
    """A model and its feed. `op` names an op of ONNX Runtime, or is a function that adds nodes to a graph."""
    g, feed, names = Graph(21), {}, []
    for index, operand in enumerate(operands):
        if isinstance(operand, Input):
            feed[f"x{index}"] = array = convert(operand.array)
            names.append(g.input(f"x{index}", array.dtype, operand.shape))
        else:
            names.append(None if operand is None else convert(operand))
    if callable(op):
        return g.model(op(g, *names)), feed
    domain = "" if op == "SimplifiedLayerNormalization" else "com.microsoft"
    results = getattr(g, op)(*names, domain=domain, outputs=max(outputs) + 1, **attributes)
    return g.model(*[results[index] for index in outputs]), feed


def check(op, *operands, like=None, fused=None, **attributes):
    model, feed = build(op, *operands, **attributes)
    compiled = qfuse.compile(model, threads=1)
    wanted = reference(*build(like, *operands)) if like else reference(model, feed)
    for got, want in zip(compiled.run(feed), wanted, strict=True):
        assert_close(got, want, 2e-5)
    assert {name: compiled.report["fused"][name] for name in fused or {}} == (fused or {})
    return compiled.report


def case(op, *operands, **attributes):
    return pytest.param(op, operands, attributes, id="-".join([op, *attributes]))


def cases(*all_cases):
    return pytest.mark.parametrize("op, operands, attributes", all_cases)


X, Y = Input(normal(3, 5, 8), "bs"), Input(normal(3, 5, 8), "bs")
WEIGHTS, BIASES, GAMMA, BETA, BIAS = normal(8, 24) / 3, normal(24), normal(8), normal(8), normal(8)
PADDING, LENGTHS = Input(I32([[1] * 5, [0, 0, 1, 2, 1], [1, 1, 0, -1, 0]]), "bs"), Input(I32([5, 2, 9]), "b")
PAST, LONG_MASK = Input(normal(2, 3, 2, 4, 4), ".b.p"), Input(integers(I32, 0, 5, 3, 9), "bt")
KEYS, VALUES = Input(normal(3, 7, 8), "bl"), Input(normal(3, 7, 12), "bl")
PAST_KEYS, PAST_VALUES = (Input(part, "b.p") for part in PAST.array)
# Weights of 7 bits cannot saturate ONNX Runtime's sums.
BYTES, STEPS = Input(integers(np.uint8, 0, 256, 3, 5, 8), "bs"), integers(np.int8, -64, 64, 8, 24)

attention = functools.partial(case, "Attention", num_heads=2)
multi_head = functools.partial(case, "MultiHeadAttention", num_heads=2)
quantized = functools.partial(case, "QAttention", BYTES, STEPS, BIASES, F32(0.01), num_heads=2)


# A mild mask_filter_value shows where and how often it is added.
@cases(
    attention(X, WEIGHTS, BIASES, scale=0.3),
    attention(X, WEIGHTS, BIASES, PADDING),
    attention(X, WEIGHTS, BIASES, PADDING, unidirectional=1, mask_filter_value=-2.0),
    attention(X, WEIGHTS, BIASES, PADDING, unidirectional=1, mask_filter_value=float(np.finfo(F32).min)),
    attention(X, WEIGHTS, BIASES, LENGTHS),
    attention(X, WEIGHTS, BIASES, Input(I32([5, 0, 2, 1, 0, 3]), "n"), mask_filter_value=-2.0),
    attention(X, WEIGHTS, BIASES, Input(I32([5, 1, 2]), "n")),
    attention(X, WEIGHTS, BIASES, Input(I32([5, 1, 2, 0, 5, 10, 15, 0, 5, 10, 15]))),
    attention(X, WEIGHTS, BIASES, Input(integers(I32, 0, 2, 3, 5, 5), "bss"), unidirectional=1, mask_filter_value=-2.0),
    attention(X, WEIGHTS, BIASES, I32([[0]])),
    attention(X, WEIGHTS, BIASES, PADDING, None, Input(normal(1, 2, 5, 5), "..ss"), qkv_hidden_sizes=[6, 6, 12]),
    attention(X, WEIGHTS, BIASES, LONG_MASK, PAST, unidirectional=1, outputs=(0, 1)),
    attention(X, WEIGHTS, BIASES, unidirectional=1, do_rotary=0, past_present_share_buffer=0, outputs=(0, 1)),
    multi_head(X, KEYS, VALUES),
    multi_head(X, KEYS, VALUES, normal(28), LENGTHS, Input(normal(3, 1, 5, 7), "n.sl"), scale=0.7),
    multi_head(X, KEYS, VALUES, unidirectional=1),
    multi_head(Input(normal(3, 1, 8), "bs"), KEYS, VALUES, unidirectional=1),
    multi_head(X, Y, X, BIASES, PADDING, mask_filter_value=-2.0),
    multi_head(X, Y, X, BIASES, LONG_MASK, None, PAST_KEYS, PAST_VALUES, unidirectional=1, outputs=(0, 1, 2)),
    multi_head(X, PAST_KEYS, PAST_VALUES, BIASES),
    quantized(F32(0.02), PADDING, np.uint8(120), np.int8(0)),
    quantized(F32([0.02]), LONG_MASK, None, None, PAST, unidirectional=1, scale=0.1, outputs=(0, 1)),
    quantized(np.abs(BIASES) / 50, LENGTHS, np.uint8([120]), integers(np.int8, -3, 3, 24)),
)
def test_attention(op, operands, attributes):
    report = check(op, *operands, fused={"attention": 1}, **attributes)
    assert (op == "QAttention") == any(kernel.get("arithmetic") == "int8" for kernel in report["kernels"])


def test_scores_as_an_output():
    operands = X, Y, X, BIASES, LONG_MASK, None, PAST_KEYS, PAST_VALUES
    model, feed = build("MultiHeadAttention", *operands, num_heads=2, mask_filter_value=-2.0, outputs=(0, 1, 2, 3))
    # ONNX Runtime cannot infer this output's type.
    model.graph.output[3].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    for got, want in zip(qfuse.compile(model, threads=1).run(feed), reference(model, feed), strict=True):
        assert_close(got, want)


def test_packed_heads():
    packed = Input(normal(3, 5, 2, 3, 4), "bs")
    query, key, value = (packed.array[:, :, :, index].reshape(3, 5, 8) for index in range(3))

    def plain(g, *_):
        return g.MultiHeadAttention(query, key, value, BIASES, num_heads=2, domain="com.microsoft")

    pairs = Input(packed.array[:, :, :, 1:].copy(), "bs")
    for operands in ((packed, None), (Input(query, "bs"), pairs)):
        check("MultiHeadAttention", *operands, None, BIASES, num_heads=2, like=plain, fused={"attention": 1})


POSITIONS, COSINES, SINES = Input(integers(np.int64, 0, 9, 3, 5), "bs"), normal(9, 2), normal(9, 2)
rotary = functools.partial(case, "RotaryEmbedding")


@cases(
    rotary(X, POSITIONS, COSINES, SINES),
    rotary(X, Input(np.int64([4])), COSINES, SINES, interleaved=1, num_heads=2, scale=1.0, is_packed_batching=0),
    rotary(X, POSITIONS, COSINES, SINES, num_heads=1, rotary_embedding_dim=4),
    rotary(Input(normal(3, 2, 5, 4), "b.s"), POSITIONS, COSINES, SINES, interleaved=1),
)
def test_rotary_embedding(op, operands, attributes):
    check(op, *operands, **attributes)


IDS, SEGMENTS = Input(integers(I32, 0, 11, 3, 5), "bs"), Input(integers(I32, 0, 2, 3, 5), "bs")
WORDS, PLACES, KINDS = normal(11, 8), normal(6, 8), normal(2, 8)
QUANTIZED_TABLES = [integers(np.uint8, 0, 256, *x.shape) for x in (WORDS, PLACES, KINDS, GAMMA, BETA)]
SCALES, ZEROS = F32([0.01, 0.02, 0.03, 0.04, 0.05]), np.uint8([128, 100, 3, 90, 140])
# Its variance is small enough to show the default epsilon.
TINY = Input(X.array * F32(1e-6), "bs")
embed = functools.partial(case, "EmbedLayerNormalization")


@cases(
    case("SkipLayerNormalization", X, Y, GAMMA, BETA, BIAS, epsilon=0.1, outputs=(0, 3)),
    case("SkipLayerNormalization", TINY, TINY, GAMMA),
    case("SkipLayerNormalization", X, Input(normal(5, 8), "s"), GAMMA, None, BIAS, outputs=(0, 1, 2)),
    case("SkipLayerNormalization", X, Input(normal(1, 5, 8), "ns"), GAMMA, BETA),
    case("SkipSimplifiedLayerNormalization", X, Y, GAMMA, BIAS, epsilon=0.1, outputs=(0, 1, 2, 3)),
    case("SkipSimplifiedLayerNormalization", Input(TINY.array[0], "s"), Input(TINY.array[1], "s"), GAMMA),
    case("SimplifiedLayerNormalization", Input(X.array / 300, "bs"), GAMMA),
    case("SimplifiedLayerNormalization", X, Y.array[0], axis=1, epsilon=0.1, stash_type=1, outputs=(0, 1)),
    embed(IDS, SEGMENTS, WORDS, PLACES, KINDS, GAMMA, BETA, PADDING, epsilon=0.1, mask_index_type=1, outputs=(0, 1, 2)),
    embed(IDS, None, WORDS / 1e6, PLACES / 1e6, None, GAMMA, BETA, outputs=(0, 1)),
    embed(IDS, None, WORDS, PLACES, None, GAMMA, BETA, None, Input(I32([[5, 0, 3, 3, 1]]), ".s"), outputs=(0, 1)),
    case("QEmbedLayerNormalization", IDS, SEGMENTS, *QUANTIZED_TABLES, PADDING, *SCALES, *ZEROS, outputs=(0, 1)),
)
def test_layer_norms(op, operands, attributes):
    check(op, *operands, fused={"layer_norm": 1}, **attributes)


IMAGE, TAPS = Input(normal(2, 8, 5, 6), "n.hw"), normal(8, 4, 3, 3)
LAST = Input(IMAGE.array.transpose(0, 2, 3, 1).copy(), "nhw")
WINDOW = {"group": 2, "pads": [1, 1, 1, 1], "kernel_shape": [3, 3]}


def channels_first(g, x):
    return g.Transpose(x, perm=[0, 3, 1, 2])


def channels_last(g, x):
    return g.Transpose(x, perm=[0, 2, 3, 1])


def test_group_norms():
    def plain(g, x, gamma, beta):
        return g.GroupNormalization(x, gamma, beta, num_groups=2)

    def silu(g, x, gamma, beta):
        y = channels_last(g, g.GroupNormalization(channels_first(g, x), gamma, beta, num_groups=4, epsilon=0.1))
        return g.Mul(y, g.Sigmoid(y))

    def summed(g, x, gamma, beta, skip, bias):
        return silu(g, g.Add(g.Add(x, g.Unsqueeze(skip, [1, 2])), bias), gamma, beta)

    check("GroupNorm", IMAGE, GAMMA, BETA, groups=2, activation=0, channels_last=0, like=plain)
    attributes = {"groups": 4, "activation": 1, "epsilon": 0.1, "fused": {"group_norm": 1}}
    check("GroupNorm", LAST, GAMMA, BETA, like=silu, **attributes)
    check("SkipGroupNorm", LAST, GAMMA, BETA, Input(normal(2, 8), "n"), BIAS, like=summed, **attributes)


HOLED = Input(np.where(np.arange(120).reshape(3, 5, 8) == 50, F32("nan"), X.array), "bs")
MATRIX = Input(normal(5, 8), "s")
gemm = functools.partial(case, "FusedGemm", MATRIX, WEIGHTS, BIASES)
QUANTIZED_IMAGE = Input(integers(np.uint8, 0, 256, 2, 5, 6, 8), "nhw")
QUANTIZED_CONV = F32(0.25), np.uint8(9), integers(np.int8, -8, 8, 8, 4, 3, 3), F32(0.5), np.int8(0), F32(8), ZEROS[0]


@cases(
    case("Gelu", HOLED),
    case("BiasGelu", HOLED, BIAS),
    case("FastGelu", HOLED),
    case("FastGelu", HOLED, BIAS),
    case("QuickGelu", HOLED),
    case("QuickGelu", HOLED, alpha=1.0),
    case("FusedMatMul", X, Y, transB=1, alpha=0.3),
    case("FusedMatMul", X, Y, transA=1),
    case("FusedMatMul", Input(BIAS), WEIGHTS, transA=1),
    case("FusedMatMul", Input(normal(5, 2, 3, 4), "s"), normal(6, 2, 3, 4), transBatchA=1, transBatchB=1, transB=1),
    case("FusedMatMul", Input(normal(4, 2, 3, 5)), normal(2, 3, 4, 6), transBatchA=1, transA=1),
    case("TransposeMatMul", X, WEIGHTS.T, transB=1, alpha=2.0),
    case("FusedGemm", MATRIX, normal(3, 5), BIAS[:3], transA=1, transB=1, alpha=0.5, beta=2.0, activation="Relu"),
    *[gemm(activation=name) for name in ("Sigmoid", "Softplus", "Softsign", "Tanh")],
    *[gemm(activation=name, activation_alpha=0.3) for name in ("Elu", "LeakyRelu", "ThresholdedRelu")],
    gemm(activation="HardSigmoid", activation_alpha=0.3, activation_beta=0.4),
    gemm(activation="Selu", activation_alpha=0.3, activation_gamma=0.4),
    case("NhwcMaxPool", QUANTIZED_IMAGE, kernel_shape=[3, 2], strides=[2, 1], pads=[1, 0, 1, 1]),
    case("QLinearConv", QUANTIZED_IMAGE, *QUANTIZED_CONV, integers(I32, -99, 99, 8), channels_last=1, **WINDOW),
    case("QLinearConv", Input(integers(np.uint8, 0, 256, 2, 8, 5, 6), "n"), *QUANTIZED_CONV, **WINDOW),
)
def test_layers(op, operands, attributes):
    check(op, *operands, **attributes)


@pytest.mark.parametrize(
    "name, parameters",
    [
        ("Relu", []),
        ("Tanh", []),
        ("Sigmoid", []),
        ("LeakyRelu", [0.3]),
        ("Clip", [-1.0, 6.0]),
        ("HardSigmoid", [0.3, 0.4]),
    ],
)
def test_a_fused_convolution_is_one_kernel(name, parameters):
    attributes = {"activation": name, **WINDOW} | ({"activation_params": parameters} if parameters else {})
    image = Input(IMAGE.array, "n")
    report = check("FusedConv", image, TAPS, BIAS, image, fused={"conv_epilogue": 1}, **attributes)
    assert not [kernel for kernel in report["kernels"] if kernel["op"].endswith("activation")]


def test_layers_without_a_cpu_kernel():
    def gated(g, x, bias):
        left, right = g.Split(g.Add(x, bias), axis=2, num_outputs=2, outputs=2)
        return g.Mul(left, g.Gelu(right))

    def dense(g, x, weights, bias):
        return g.Gelu(g.Add(g.MatMul(x, weights), bias), approximate="tanh")

    def leaky(g, x, y):
        return g.LeakyRelu(g.Mul(g.MatMul(x, y), 2.0), alpha=0.3)

    def convolved(g, x, _, bias):
        return channels_last(g, g.Conv(channels_first(g, x), TAPS, bias, **WINDOW))

    def residual(g, x, taps, bias, z):
        return g.Relu(g.Add(convolved(g, x, taps, bias), z))

    check("BiasSplitGelu", HOLED, BIAS, like=gated, fused={"gelu": 1})
    check("BiasAdd", HOLED, BIAS, Y, like=lambda g, *terms: g.Sum(*terms))
    check("GemmFastGelu", HOLED, WEIGHTS, BIASES, like=dense, fused={"matmul_epilogue": 1})
    check("FusedMatMulActivation", X, WEIGHTS, alpha=2.0, activation="LeakyRelu", activation_alpha=0.3, like=leaky)
    check("NhwcConv", LAST, TAPS.transpose(0, 2, 3, 1), BIAS, like=convolved, **WINDOW)
    check("NhwcFusedConv", LAST, TAPS, BIAS, LAST, activation="Relu", like=residual, **WINDOW)


@cases(
    attention(HOLED, WEIGHTS, BIASES, PADDING),
    case("SkipLayerNormalization", HOLED, Y, GAMMA),
    case("FusedGemm", Input(HOLED.array[1], "s"), WEIGHTS, activation="Relu"),
)
def test_nan_is_kept(op, operands, attributes):
    model, feed = build(op, *operands, **attributes)
    [got] = qfuse.compile(model, threads=1).run(feed)
    rows = np.isnan(feed["x0"]).any(axis=(1, 2) if op == "Attention" else -1, keepdims=True)
    np.testing.assert_array_equal(np.isnan(got), np.broadcast_to(rows, got.shape))


# The sum of two of these is beyond f16.
HUGE = Input(RANDOM.uniform(4e4, 6e4, (3, 5, 8)).astype(F32), "bs")


@cases(
    attention(X, WEIGHTS, BIASES, PADDING, unidirectional=1),
    multi_head(X, Y, X, BIASES, LENGTHS, mask_filter_value=-1e30),
    rotary(X, POSITIONS, COSINES, SINES),
    embed(IDS, SEGMENTS, WORDS, PLACES, KINDS, GAMMA, BETA, outputs=(0, 1, 2)),
    case("SkipLayerNormalization", X, Y, GAMMA, BETA, BIAS, outputs=(0, 3)),
    case("SkipSimplifiedLayerNormalization", HUGE, HUGE, GAMMA),
    case("BiasGelu", X, BIAS),
    case("QuickGelu", X),
    case("FusedMatMul", HUGE, HUGE, transB=1, alpha=1e-8),
    gemm(activation="Tanh"),
    case("FusedConv", IMAGE, TAPS, BIAS, IMAGE, activation="Sigmoid", **WINDOW),
)
def test_halves_round_once(op, operands, attributes):
    def halve(x, dtype):
        return x.astype(F16).astype(dtype) if x.dtype == F32 else x

    model, feed = build(op, *operands, convert=lambda x: halve(x, F16), **attributes)
    compiled = qfuse.compile(model, threads=1)
    exact = reference(*build(op, *operands, convert=lambda x: halve(x, F32), **attributes))
    for got, want in zip(compiled.run(feed), exact, strict=True):
        assert got.dtype == halve(want, F16).dtype
        np.testing.assert_allclose(got, want, rtol=2**-11, atol=4e-6 * np.abs(want).max())
    assert compiled.report["fused"].get("attention", 0) == op.endswith("Attention")


def fault(message, op, *operands, **attributes):
    return pytest.param(message, op, operands, attributes, id=message)


@pytest.mark.parametrize(
    "message, op, operands, attributes",
    [
        fault("'num_heads' is missing", "Attention", X, WEIGHTS),
        fault("no multiple of the number of heads", "Attention", X, WEIGHTS, num_heads=3),
        fault("do not add up", "Attention", X, WEIGHTS[:, :23], num_heads=1),
        fault("must have 3 elements", "Attention", X, WEIGHTS, num_heads=2, qkv_hidden_sizes=[12, 12]),
        fault("the key has the wrong extent", "Attention", X, WEIGHTS, num_heads=2, qkv_hidden_sizes=[2, 10, 12]),
        fault("the bias has the wrong extent", "Attention", X, WEIGHTS, BIAS[:1], num_heads=2),
        fault("do_rotary is not", "Attention", X, WEIGHTS, num_heads=2, do_rotary=1),
        fault("share_buffer is not", "Attention", X, WEIGHTS, num_heads=2, past_present_share_buffer=1),
        fault("input 6 is not", "Attention", X, WEIGHTS, None, None, None, None, I32([1]), num_heads=2),
        fault("rank 4 or more", "Attention", X, WEIGHTS, None, np.ones((3, 1, 5, 5), I32), num_heads=2),
        fault("a mask of rank 1", "Attention", X, WEIGHTS, None, Input(I32([1, 2, 3, 4]), "n"), num_heads=2),
        fault("the mask has the wrong extent", "Attention", X, WEIGHTS, None, LONG_MASK, num_heads=2),
        fault("must stack", "Attention", X, WEIGHTS, None, None, PAST.array[:1], num_heads=2),
        fault("does not broadcast", "Attention", X, WEIGHTS, None, None, None, normal(1, 3, 5, 5), num_heads=2),
        fault("one element", "QAttention", BYTES, STEPS, BIASES, BIAS, F32(1), num_heads=2),
        fault("a key and a value", "MultiHeadAttention", X, KEYS, num_heads=2),
        fault("a packed input", "MultiHeadAttention", Input(normal(3, 5, 2, 2, 4)), num_heads=2),
        fault("the value has the wrong extent", "MultiHeadAttention", X, KEYS, Y, num_heads=2),
        fault("a past needs", "MultiHeadAttention", X, X, X, None, None, None, PAST_KEYS, num_heads=2),
        fault("input 9 is not", "MultiHeadAttention", X, X, X, *[None] * 6, I32([[[0]]]), num_heads=2),
        fault("a scale other than 1", "RotaryEmbedding", X, POSITIONS, COSINES, SINES, scale=2.0),
        fault("is_packed_batching", "RotaryEmbedding", X, POSITIONS, COSINES, SINES, is_packed_batching=1),
        fault("half the rotated extent", "RotaryEmbedding", X, POSITIONS, COSINES, SINES, num_heads=1),
        fault("position_ids has the wrong", "RotaryEmbedding", X, np.int64([0, 1]), COSINES, SINES),
        fault("out of", "RotaryEmbedding", X, Input(np.int64([5])), COSINES, SINES),
        fault("out of", "EmbedLayerNormalization", Input(I32([[-1]])), None, WORDS, PLACES, None, GAMMA, BETA),
        fault("longer than", "EmbedLayerNormalization", IDS, None, WORDS, PLACES[:4], None, GAMMA, BETA),
        fault("come together", "EmbedLayerNormalization", IDS, SEGMENTS, WORDS, PLACES, None, GAMMA, BETA),
        fault("hidden size", "EmbedLayerNormalization", IDS, None, WORDS, PLACES[:, :1], None, GAMMA, BETA),
        fault("the skip does not broadcast", "SkipLayerNormalization", Input(normal(1, 5, 8), "ns"), Y, GAMMA),
        fault("gamma has the wrong extent", "SkipSimplifiedLayerNormalization", X, Y, BIASES),
        fault("no multiple of the groups", "GroupNorm", LAST, GAMMA, BETA, groups=3, activation=0),
        fault("0 for none", "GroupNorm", LAST, GAMMA, BETA, groups=2, activation=2),
        fault("do not add up", "BiasSplitGelu", Input(normal(1, 2, 3)), BIAS[:3]),
        fault("transBatch needs", "FusedMatMul", X, WEIGHTS, transBatchA=1),
        fault("'Softmax' is not supported", "FusedGemm", MATRIX, WEIGHTS, activation="Softmax"),
        fault("'activation_beta' is not", "FusedGemm", MATRIX, WEIGHTS, activation="Elu", activation_beta=1.0),
        fault("must have 2 elements", "FusedConv", IMAGE, TAPS, activation="Clip", activation_params=[0.0], group=2),
        fault("the summand has the wrong extent", "FusedConv", IMAGE, TAPS, None, IMAGE, group=2),
    ],
)
def test_near_misses(message, op, operands, attributes):
    model, feed = build(op, *operands, **attributes)
    with pytest.raises(qfuse.Error, match=f"{op}_0") as error:
        qfuse.compile(model, threads=1).run(feed)
    assert message in str(error.value)
