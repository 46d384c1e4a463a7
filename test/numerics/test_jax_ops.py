"""StableHLO's ops as JAX emits them, against JAX. Each case is a function with many results, to save compiles."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import qfuse
import qfuse.jax
from jax import export, lax

TOLERANCES = {"float16": 4e-3, "bfloat16": 3e-2, "float32": 2e-5, "float64": 1e-10}


def assert_agree(got, want):
    for position, (ours, theirs) in enumerate(zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True)):
        ours, theirs, label = np.asarray(ours), np.asarray(theirs), f"result {position}"
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), label
        if tolerance := TOLERANCES.get(ours.dtype.name):
            ours, theirs = ours.astype(np.float64), theirs.astype(np.float64)
            np.testing.assert_allclose(ours, theirs, tolerance, tolerance, err_msg=label)
        else:
            np.testing.assert_array_equal(ours, theirs, label)


def floats(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


SPECIAL = np.float32([0, -0.0, 0.5, -1.5, 2.5, 1, -1, 7.25, 1e-3, 3e9, -3e9, np.inf, -np.inf, np.nan])
INTEGERS = np.int32([0, 1, -1, 7, -7, 31, 32, 33, -(2**31), 2**31 - 1])


def float_functions(x):
    y = x[:, None]
    names = "abs ceil floor sign exp expm1 log log1p sqrt rsqrt cbrt tanh logistic erf erfc is_finite square neg"
    unary = [getattr(lax, name)(x) for name in names.split()]
    small = jnp.clip(x, -0.9, 0.9)
    circular = [f(small) for f in (jnp.sin, jnp.cos, jnp.tan, jnp.arcsin, jnp.sinh, lax.erf_inv, lax.lgamma)]
    binary = [f(x, y) for f in (jnp.maximum, jnp.minimum, jnp.divide, jnp.fmod, jnp.arctan2, jnp.less, jnp.not_equal)]
    casts = [x.astype(dtype) for dtype in (jnp.int32, jnp.uint8, bool, jnp.float16, jnp.bfloat16)]
    rounded = jnp.round(x), lax.round(x), lax.reduce_precision(x, 5, 3)
    return unary, circular, binary, casts, rounded, small**y


def integer_functions(x):
    results = []
    for a in x, x.astype(jnp.uint32), x.astype(jnp.int8):
        a, b = jnp.broadcast_arrays(a, a[:, None])
        results += [f(a, b) for f in (lax.div, lax.rem, lax.shift_left, lax.shift_right_logical, lax.max, lax.ge)]
        results += [lax.shift_right_arithmetic(a, b), a ^ ~b, a & b | a, a * b, lax.clz(a), lax.population_count(a)]
    p, q = x > 0, x[:, None] % 2 == 0
    bits = lax.bitcast_convert_type(x, jnp.uint8)
    casts = bits, lax.bitcast_convert_type(bits.reshape(-1, 2), jnp.int16), x.astype(jnp.float32), p.astype(jnp.int8)
    return results, casts, p & q, p ^ q, p < q, ~p, jnp.abs(x), jnp.sign(x), jnp.power(x, x[:, None] & 7), x // 3


def dots(a, b, w):
    specs = "bij,bjk->bik", "bij,bjk->kbi", "bij,bjk->b", "bij,cjk->bick", "bij,bjk->bij", "bij,bjk->ik"
    grouped = jnp.einsum("btgd,bsuhd->bhtusg", a.reshape(2, 3, 2, 2), b.reshape(2, 5, 2, 1, 2))
    bytes_ = (a * 40).astype(jnp.int8), (w * 40).astype(jnp.int8)
    halves = a.astype(jnp.bfloat16), w.astype(jnp.bfloat16)
    return (
        [jnp.einsum(spec, a, b) for spec in specs],
        [grouped, a @ w[:, 0], w[:, 0] @ b, w[0] @ w[1], jnp.outer(w[0], w[1]), floats(3, 4) @ b, a[..., :0] @ w[:0]],
        jnp.matmul(*bytes_, preferred_element_type=jnp.int32),
        jnp.matmul(*halves, preferred_element_type=jnp.float32),
        (a > 0) @ (w > 1),
    )


def convolutions(x, w):
    conv = lax.conv_general_dilated
    return (
        conv(x, w, (2, 1), "SAME"),
        conv(x, w, (1, 2), [(-1, 2), (3, -2)], rhs_dilation=(2, 1)),
        conv(x, w, (1, 1), [(2, 2), (1, 0)], lhs_dilation=(2, 3)),
        conv(x, w[:, :2], (1, 1), "VALID", feature_group_count=2),
        conv(x, w, (1, 1), "VALID", batch_group_count=2),
        conv(x.transpose(2, 0, 3, 1), w, (1, 1), "SAME", dimension_numbers=("HNWC", "OIWH", "CWHN")),
        conv(x[:, :, 0], w[:, :, 0], (2,), "SAME"),
        conv(x[:, :, 0, 0], w[:, :, 0, 0], (), ()),
        conv(x[:, :, None], w[:, :, None], (1, 1, 2), "SAME"),
        lax.conv_transpose(x, w, (2, 2), "SAME", dimension_numbers=("NCHW", "IOHW", "NCHW"), transpose_kernel=True),
    )


def reductions(x):
    holed, whole = x.at[0, 1, 2, 3].set(jnp.nan), (x * 9).astype(jnp.int32)
    return (
        [x.sum((0, 2)), holed.max(-1), holed.min(), x.prod(0), (x > 1).any(1), (x > -1).all((2, 3)), x[:0].sum(0)],
        [holed.argmax(2), whole.argmin(-1), lax.reduce(whole, 0, lax.bitwise_xor, (1, 3)), x.max(1, initial=0.5)],
        [jnp.cumsum(x, 2), lax.cummax(holed, 3, reverse=True), jnp.cumprod(whole, 1), lax.cumlogsumexp(x, 1)],
    )


def windows(x):
    slide = lax.reduce_window
    return (
        slide(x, -jnp.inf, lax.max, (1, 1, 3, 2), (1, 1, 2, 2), "SAME"),
        slide(x, 0.0, lax.add, (1, 2, 3, 1), (1, 2, 1, 1), "SAME"),
        slide(x, -jnp.inf, lax.max, (1, 1, 1, 2), (1, 1, 1, 1), [(0, 0), (0, 0), (0, 0), (3, 1)]),
        slide(x, 0.0, lax.add, (2, 2, 1, 1), (1, 1, 1, 1), "VALID", (2, 1, 1, 1), (1, 2, 1, 1)),
        slide(x, jnp.inf, lax.min, (2, 2, 2, 2), (1, 2, 1, 3), "SAME"),
        slide(x[0, 0, 0], 0.0, lax.add, (3,), (2,), "VALID"),
        slide((x * 9).astype(jnp.uint8), np.uint8(0), lax.max, (1, 2, 2, 1), (1, 1, 1, 1), "SAME"),
    )


def movement(x):
    unsigned = (x * 9).astype(jnp.uint8)
    pads = [(1, -1, 0), (-2, 3, 1), (0, 0, 2)]
    return (
        [lax.pad(x, 0.5, pads), lax.pad(unsigned, np.uint8(200), pads), jnp.pad(x > 0, 1), x[::-1, 1::2, ::-2]],
        [jnp.concatenate([unsigned, unsigned[:, :0], unsigned], 1), jnp.tile(x, (1, 2, 1)), jnp.roll(x, 2, 2), x.T],
        [jnp.tril(x), jnp.arange(5.0) * x, x[:0], x, jnp.float32([1.5, -2, np.nan]).astype(jnp.bfloat16)],
        [np.asarray(floats(20, 9), jnp.bfloat16), np.asarray(floats(3), jnp.bfloat16), floats(300) > 0],
    )


def gathers(x, i):
    numbers = lax.GatherDimensionNumbers(offset_dims=(0, 2), collapsed_slice_dims=(1,), start_index_map=(2, 1))
    return (
        [
            x[i],
            x[:, i],
            x[i[0], :, i[1]],
            x[:, i[:, :1], i[:1]],
            jnp.take(x, i, 2),
            x[i[0, 0]],
            x[i.astype(jnp.uint32)],
        ],
        jnp.take_along_axis(x[:2, :, 0], i, 1),
        lax.gather(x, i.T, numbers, (2, 1, 3), mode="clip"),
        jax.vmap(lambda row, at: lax.dynamic_slice(row, (at[0], at[2]), (2, 3)))(x[:2], i),
        [lax.dynamic_slice(x, tuple(starts), (2, 2, 5)) for starts in i],
        [lax.dynamic_update_slice(x, -x[:2, :3, :1], tuple(starts)) for starts in i],
    )


def scatters(x, i):
    numbers = lax.ScatterDimensionNumbers((1,), (), (0,))
    return (
        [
            x.at[i].add(1.5),
            x.at[:, i[0]].set(x[:, 1:]),
            x.at[i[0], 1:3, i[1]].max(0.3),
            x.at[..., i].mul(2, mode="clip"),
        ],
        jnp.zeros(4, jnp.uint8).at[i].add(200),
        jax.vmap(lambda row, at: row.at[at].min(-1.0))(x[:2], i),
        # Some of these windows are partly outside.
        lax.scatter_add(x[0, 0], i.reshape(-1, 1), x.reshape(-1, 4)[:6], numbers),
        jax.ops.segment_sum(x, i[0], 3),
    )


def sorts(x):
    ties = jnp.round(x).at[1, 2].set(jnp.nan)
    return (
        [jnp.sort(ties), jnp.argsort(ties), jnp.argsort(ties, 0, descending=True), jnp.sort(x[:, :1]), jnp.median(x)],
        lax.sort([(x > 0).astype(jnp.uint8) * 200, jnp.round(x), x], num_keys=2),
        [lax.top_k(jnp.round(x) + 0.5, 3), lax.approx_max_k(x, 2)],
    )


def control_flow(x, i):
    def collatz(state):
        return jnp.where(state[0] % 2, 3 * state[0] + 1, state[0] // 2), state[1] + 1

    branches = [jnp.sin, jnp.negative, lambda y: y @ x.T @ x, lambda y: x]
    return (
        lax.scan(lambda h, row: (jnp.tanh(h @ x.T @ x + row), h.sum()), x[0], x),
        lax.while_loop(lambda state: state[0] != 1, collatz, (i[1, 0] + 23, 0)),
        lax.fori_loop(0, i[0, 1], lambda step, pair: (pair[1], pair[0] + step), (x, -x)),
        [lax.switch(index, branches, x) for index in i[0]],
        lax.cond(x.sum() > 0, lambda: (x, 1), lambda: (x * 2, 2)),
        lax.composite(lambda y: y * 2, name="test.double")(lax.optimization_barrier(x)),
    )


def random_numbers(seed):
    keys = jax.random.split(jax.random.key(seed))
    return jax.random.bits(keys[0], (5,)), jax.random.normal(keys[1], (3,))


INDICES = np.int32([[2, -1, 9], [4, 1, -9]])
CASES = [
    (float_functions, SPECIAL),
    (integer_functions, INTEGERS),
    (dots, floats(2, 3, 4), floats(2, 4, 5), floats(4, 6)),
    (convolutions, floats(2, 4, 7, 6), floats(6, 4, 3, 2)),
    (reductions, floats(2, 3, 4, 5)),
    (windows, floats(2, 4, 5, 6)),
    (movement, floats(3, 4, 5)),
    (gathers, floats(3, 4, 5), INDICES),
    (scatters, floats(3, 4, 5), INDICES),
    (sorts, floats(3, 21)),
    (control_flow, floats(3, 4), INDICES),
    (random_numbers, np.int32(7)),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0].__name__)
def test_agrees_with_jax(case):
    function, *inputs = case
    assert_agree(qfuse.jax.jit(function, threads=1)(*inputs), jax.jit(function)(*inputs))


def symbolic(x, i):
    """`x` is [b, n, 4] and `i` is [b]."""
    b, n, _ = x.shape
    numbers = "NWC", "WIO", "NWC"
    return (
        [x.reshape(-1, 2), x[:, 1:], x[:, ::2], x[:, ::-1], x.mean(1), jnp.arange(n) * b, x[i], x[jnp.arange(b), i]],
        [jnp.pad(x, ((0, 0), (n, 1), (0, 0))), jnp.concatenate([x, x], 1), jnp.tril(x @ x.swapaxes(1, 2))],
        [jnp.cumsum(x, 1), x.argmax(1), jnp.sort(x, 1), lax.top_k(x, 2), x.at[i].add(1), jnp.sinh(x), lax.erfc(x)],
        lax.conv_general_dilated(x, floats(3, 4, 2), (2,), "SAME", dimension_numbers=numbers),
        lax.reduce_window(x, -jnp.inf, lax.max, (1, 2, 1), (1, 2, 1), "SAME"),
        lax.scan(lambda h, row: (jnp.tanh(h + row), h), x[:, 0], x.swapaxes(0, 1)),
        lax.cond(i[0] > 0, lambda: x + 1, lambda: x * n),
    )


def test_symbolic_shapes():
    b, n = export.symbolic_shape("b, n", constraints=["n >= 2"])
    exported = export.export(jax.jit(symbolic))(jax.ShapeDtypeStruct((b, n, 4), "f4"), jax.ShapeDtypeStruct((b,), "i4"))
    model = qfuse.compile(exported, threads=1)
    assert [(value.name, value.shape) for value in model.inputs] == [("x", ("b", "n", 4)), ("i", ("b",))]
    for inputs in (floats(3, 5, 4), INDICES[0]), (floats(1, 2, 4), np.int32([0])):
        assert_agree(model.run(inputs), jax.jit(symbolic)(*inputs))
    with pytest.raises(qfuse.Error, match="n >= 2"):
        model.run([floats(1, 1, 4), np.int32([0])])


def test_64_bits():
    def function(x, i):
        return jnp.exp(x) @ x.T, x[i], i * 2**40 // 3, lax.top_k(x, 2), lax.erfc(x)

    with jax.enable_x64():
        inputs = floats(3, 4).astype(np.float64), np.uint64([1, 2**64 - 1])
        assert_agree(qfuse.jax.jit(function, threads=1)(*inputs), jax.jit(function)(*inputs))
