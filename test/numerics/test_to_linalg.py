"""--qfuse-to-linalg against NumPy. Upstream's passes lower its output, so no kernel takes part."""

import itertools
import math

import ml_dtypes
import numpy as np
import pytest
from harness import assert_close
from stock import Library, qfuse_opt, type_of

RNG = np.random.default_rng(0)
EDGES = np.array([np.nan, np.inf, -np.inf, 0, -0.5, 0.5, 1.5, 2.5, -1.5, 127.5, -129, 300, 3e9, -3e9, 1e30], "f")
CASES = {}


def normal(*shape, dtype=np.float32):
    return RNG.standard_normal(shape).astype(dtype)


def case(name, op, inputs, want, dynamic=True, tolerance=1e-6):
    """`op` is the text before the colon, with %a, %b and %c for the inputs."""
    CASES[name] = (op, [np.asarray(x) for x in inputs], np.asarray(want), dynamic, tolerance)


def function(name, op, inputs, want, dynamic, _=None):
    types, result = [type_of(x, dynamic) for x in inputs], type_of(want, dynamic)
    if op.startswith("conv"):
        types[1] = type_of(inputs[1])
    arguments = ", ".join(f"%{letter}: {kind}" for letter, kind in zip("abc", types, strict=False))
    return f"""func.func @{name}({arguments}) -> {result} {{
      %0 = qfuse.{op} : ({", ".join(types)}) -> {result}
      return %0 : {result}
    }}"""


def saturate(values, dtype):
    info = np.iinfo(dtype)
    bounded = [0 if math.isnan(v) else int(min(max(v, info.min), info.max)) for v in values.tolist()]
    return np.array(bounded, dtype)


def windows(x, window, strides, dilations, padding, fill):
    """[batch, rows, columns, channels, window rows, window columns]"""
    x = np.pad(x, [(0, 0), padding[0::2], padding[1::2], (0, 0)], constant_values=fill)
    spans = [(w - 1) * d + 1 for w, d in zip(window, dilations, strict=True)]
    views = np.lib.stride_tricks.sliding_window_view(x, spans, axis=(1, 2))
    return views[:, :: strides[0], :: strides[1], :, :: dilations[0], :: dilations[1]]


def add_elementwise_cases():
    x, y = EDGES[:, None], EDGES[None, :]
    for name, reference in dict(add=np.add, sub=np.subtract, div=np.divide, max=np.maximum, min=np.minimum).items():
        case(name, f"{name} %a, %b", [x, y], reference(x, y), tolerance=0)
    for name in ["eq", "ne", "lt", "le", "gt", "ge"]:
        case(name, f"compare {name} %a, %b", [x, y], getattr(x, f"__{name}__")(y))
    small = np.array([-20, -1, 0, 0.5, 20, np.nan], "f")
    erf = np.vectorize(math.erf, otypes="f")
    unary = dict(exp=np.exp, sqrt=np.sqrt, tanh=np.tanh, erf=erf, neg=np.negative, is_nan=np.isnan)
    for name, reference in {**unary, "sigmoid": lambda v: 1 / (1 + np.exp(-v))}.items():
        case(name, f"{name} %a", [small], reference(small))
    case("pow", "pow %a, %b", [small, np.float32(3)], small**3)
    case("clamp", "clamp %a high 6.0", [EDGES], np.clip(EDGES, 0, 6))
    case("select", "select %a, %b, %c", [x > 0, y, np.float32(7)], np.where(x > 0, y, np.float32(7)))
    case("empty", "add %a, %b", [normal(0, 3), normal(1, 3)], normal(0, 3))
    for dtype in [np.float16, ml_dtypes.bfloat16]:
        a, b = normal(9, dtype=dtype), normal(9, dtype=dtype)
        case(f"mul_{dtype.__name__}", "mul %a, %b", [a, b], a * b, tolerance=0)

    a, b = np.array([-128, -128, 7, -7, 5], np.int8), np.array([-1, 0, -2, 2, -1], np.int8)
    case("div_signed", "div %a, %b", [a, b], np.array([-128, 0, -3, -3, -5], np.int8))
    a, b = a.view(np.uint8), b.view(np.uint8)
    case("div_unsigned", "div %a, %b", [a, b], np.array([0, 0, 0, 124, 0], np.uint8))
    case("max_unsigned", "max %a, %b", [a, b], np.maximum(a, b))
    case("lt_unsigned", "compare lt %a, %b", [a, b], a < b)
    case("lt_bool", "compare lt %a, %b", [a < 100, b < 100], (a < 100) < (b < 100))
    for dtype in [np.int8, np.uint8, np.int32, np.uint32, np.int64, np.uint64]:
        case(f"cast_to_{dtype.__name__}", "cast %a", [EDGES], saturate(EDGES, dtype))
    case("cast_to_bool", "cast %a", [EDGES], EDGES != 0)
    for source, target in itertools.permutations([np.bool_, np.int8, np.uint8, np.int32], 2):
        values = np.array([0, 1, -1, 256, 200]).astype(source)
        case(f"cast_{source.__name__}_{target.__name__}", "cast %a", [values], values.astype(target))


def add_quantization_cases():
    scale = np.array([1, 0.5, 3], "f")
    x = np.repeat(EDGES[:, None], 3, axis=1)
    for dtype in [np.int8, np.uint8, np.int32]:
        zero, info = np.array([1, 0, 100], dtype), np.iinfo(dtype)
        want = np.clip(np.nan_to_num(np.rint(x / scale).astype("d") + zero, nan=info.min), info.min, info.max)
        want = want.astype(dtype)
        case(f"quantize_{dtype.__name__}", "quantize %a, %b, %c axis 1", [x, scale, zero], want)
        real = (want.astype(np.int64) - zero).astype("f") * scale[:1]
        case(f"dequantize_{dtype.__name__}", "dequantize %a, %b, %c axis 1", [want, scale[:1], zero], real)


def add_reduction_cases():
    x = normal(3, 4, 5)
    x[0, 0, 0] = np.nan
    for kind, reference in dict(sum=np.sum, mean=np.mean, max=np.max, min=np.min, product=np.prod).items():
        case(f"reduce_{kind}", f"reduce {kind} %a axes [0, 2]", [x], reference(x, axis=(0, 2), keepdims=True))
    for kind, identity in dict(sum=0, mean=np.nan, max=-np.inf, product=1).items():
        case(f"{kind}_of_none", f"reduce {kind} %a axes [1]", [normal(2, 0)], np.full((2, 1), identity, "f"))
    case("sum_of_halves", "reduce sum %a axes [0]", [np.ones(4096, np.float16)], np.float16([4096]))
    case("mean_of_bytes", "reduce mean %a axes [0]", [np.uint8([250, 251, 254])], np.uint8([251]))
    case("any", "reduce max %a axes [1]", [x > 1], (x > 1).any(axis=1, keepdims=True))
    case("all", "reduce min %a axes [1]", [x < 1], (x < 1).all(axis=1, keepdims=True))
    powers = np.exp(x - x.max(axis=1, keepdims=True))
    case("softmax", "softmax %a axis 1", [x], powers / powers.sum(axis=1, keepdims=True))

    for name, (lhs, rhs) in dict(
        batches=[normal(2, 1, 3, 4), normal(1, 5, 4, 6)],
        weights=[normal(2, 3, 4), normal(4, 1)],
        no_depth=[normal(2, 0), normal(0, 3)],
        bytes=[np.uint8([[200, 100]]), np.uint8([[3], [5]])],
    ).items():
        case(f"matmul_{name}", "matmul %a, %b", [lhs, rhs], lhs @ rhs)
    ones = np.ones((1, 4096), np.float16)
    case("matmul_halves", "matmul %a, %b", [ones, ones.T], np.float16([[4096]]))


def add_window_cases():
    x, geometry = normal(2, 7, 8, 4), ([3, 2], [2, 1], [1, 3], [1, 2, 0, 1])
    text = "strides {1} dilations {2} padding {3}".format(*geometry)
    for groups in [1, 2, 4]:
        w = normal(8, 4 // groups, 3, 2)
        seen = windows(x, *geometry, 0)
        seen = seen.reshape(*seen.shape[:3], groups, -1, 3, 2)
        want = np.einsum("nhwgcij,gocij->nhwgo", seen, w.reshape(groups, -1, *w.shape[1:]))
        case(f"conv_{groups}", f"conv %a, %b {text} groups {groups}", [x, w], want.reshape(*want.shape[:3], 8))
    pool = "pool {} %a window [3, 2] " + text
    case("max_pool", pool.format("max"), [x], windows(x, *geometry, -np.inf).max(axis=(4, 5)))
    case("average_pool", pool.format("average"), [x], np.nanmean(windows(x, *geometry, np.nan), axis=(4, 5)))
    case("padded_pool", pool.format("average_with_padding"), [x], windows(x, *geometry, 0).mean(axis=(4, 5)))
    x = RNG.integers(0, 256, x.shape, np.uint8)
    case("byte_pool", pool.format("max"), [x], windows(x, *geometry, 0).max(axis=(4, 5)))


def add_movement_cases():
    x, indices = normal(2, 3, 4), np.array([[-3, 2], [0, -1]], np.int32)
    case("transpose", "transpose %a [1, 2, 0]", [x], x.transpose(1, 2, 0))
    case("gather", "gather %a, %b axis 1", [x, indices], np.take(x, indices, axis=1))
    case("broadcast", "broadcast %a to [2, 3, 4]", [x[:, :1]], np.broadcast_to(x[:, :1], x.shape))
    case("causal_mask", "causal_mask %a to [3, 4]", [np.int64(1)], np.tri(3, 4, 1, bool))
    for index, (before, after) in enumerate(
        [((2, 3, 4), (4, 6)), ((1, 6, 1), (2, 1, 3)), ((1, 1), ()), ((), (1, 1)), ((2, 0), (0, 5)), ((6, 4), (6, 2, 2))]
    ):
        x = normal(*before)
        for dynamic in [False, True]:
            case(f"reshape_{index}_{dynamic}", f"reshape %a to {list(after)}", [x], x.reshape(after), dynamic)


with np.errstate(all="ignore"):
    add_elementwise_cases()
    add_quantization_cases()
    add_reduction_cases()
    add_window_cases()
    add_movement_cases()


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    text = "\n".join(function(f"test_{name}", *parts) for name, parts in CASES.items())
    return Library(qfuse_opt(text, "--qfuse-to-linalg"), tmp_path_factory.mktemp("stock") / "primitives.so")


@pytest.mark.parametrize("name", CASES)
def test_primitive(library, name):
    _, inputs, want, _, tolerance = CASES[name]
    assert_close(library.call(f"test_{name}", *inputs)[0], want, tolerance)


@pytest.mark.parametrize(
    ("op", "inputs", "rank", "message"),
    [
        ("add %a, %b", [normal(2), normal(3)], 1, "do not broadcast"),
        ("matmul %a, %b", [normal(2, 3), normal(1, 2)], 2, "differ in number"),
        ("reshape %a to [4]", [normal(5)], 1, "number of elements"),
        ("gather %a, %b axis 0", [normal(3), np.int64([0, -4])], 1, "out of range"),
        ("pool max %a window [3] strides [1] dilations [1] padding [0, 0]", [normal(1, 2, 1)], 3, "window is larger"),
    ],
)
def test_extents_that_disagree(refuse, op, inputs, rank, message):
    text = function("main", op, inputs, np.zeros([1] * rank, "f"), True)
    assert message in refuse(qfuse_opt(text, "--qfuse-to-linalg"), inputs)


def test_reshape_into_two_dynamic_extents(tmp_path):
    text = """func.func @main(%x: tensor<?x2xf32>, %like: tensor<?x?xf32>) -> tensor<?x?x2xf32> {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %m = tensor.dim %like, %c0 : tensor<?x?xf32>
      %n = tensor.dim %like, %c1 : tensor<?x?xf32>
      %0 = qfuse.reshape %x to [%m, %n, 2] : (tensor<?x2xf32>) -> tensor<?x?x2xf32>
      return %0 : tensor<?x?x2xf32>
    }"""
    x = normal(12, 2)
    library = Library(qfuse_opt(text, "--qfuse-to-linalg"), tmp_path / "reshape.so")
    assert_close(library.call("main", x, normal(3, 4))[0], x.reshape(3, 4, 2), tolerance=0)
