"""Fusions as people write them in JAX fuse, what only looks like them does not, and both agree with JAX."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import qfuse
from harness import assert_close
from jax import export, lax
from jax.nn import softmax
from jax.scipy.special import erf, erfc, ndtr

BF16, F32 = jnp.bfloat16, jnp.float32
ROOT_OF_2 = 2**0.5
# The first query sees no key.
PAST = np.tril(np.ones((4, 4), bool), -1)
CAUSAL = np.tril(np.ones((4, 4), bool))


def compile_and_check(function, *shapes, tolerance=1e-5, extreme=True):
    """The report for a dynamic first axis. The first input is also tried with NaN and infinities."""
    rng, (batch,) = np.random.default_rng(0), export.symbolic_shape("batch")
    inputs = [2 * rng.standard_normal(shape, np.float32) for shape in shapes]
    specs = [jax.ShapeDtypeStruct((batch, *shape[1:]) if shape[1:] else shape, F32) for shape in shapes]
    plain = jax.jit(function)
    model = qfuse.compile(export.export(plain)(*specs), threads=1)
    assert_close(model.run(inputs)[0], plain(*inputs), tolerance)
    if extreme:
        inputs[0].flat[[3, 41 % inputs[0].size, -2]] = np.nan, np.inf, -np.inf
        assert_close(model.run(inputs)[0], plain(*inputs), tolerance)
    return model.report


def in_bf16(function):
    return lambda *inputs: function(*(x.astype(BF16) for x in inputs)).astype(F32)


def check_attention(function, fuses, tolerance=1e-5):
    # With equal extents, only the axes' order tells a spelling from its mutant.
    report = compile_and_check(function, *[(2, 4, 4, 4)] * 3, tolerance=tolerance)
    assert report["fused"].get("attention", 0) == fuses
    assert [miss["fusion"] for miss in report["missed"]] == ([] if fuses else ["attention"])


def score(q, k):
    return jnp.einsum("bqhd,bkhd->bhqk", q, k) * 0.25


def weigh(weights, v):
    return jnp.einsum("bhqk,bkhd->bqhd", weights, v)


def by_logsumexp(x):
    return jnp.exp(x - jax.nn.logsumexp(x, -1, keepdims=True))


def where_in_pieces(x, before, after, fill=-jnp.inf):
    x = jnp.where(before, x, fill)
    powers = jnp.exp(x - x.max(-1, keepdims=True))
    return jnp.where(after, powers / jnp.where(after, powers, 0).sum(-1, keepdims=True), 0)


@pytest.mark.parametrize(
    ("weights", "fuses"),
    [
        (lambda x: softmax(x, where=PAST), True),
        (lambda x: where_in_pieces(x, CAUSAL, PAST), False),
        (lambda x: where_in_pieces(x, PAST, PAST, fill=2.0), False),
        (lambda x: jnp.where(PAST, softmax(jnp.where(CAUSAL, x, -jnp.inf)), 0), False),
        (lambda x: jnp.where(PAST, softmax(jnp.where(PAST, x, 2.0)), 0), False),
        (lambda x: jnp.where(PAST, softmax(jnp.where(PAST, x, -jnp.inf)), 1), False),
        (lambda x: softmax(x, where=PAST) + 1, False),
        (lambda x: by_logsumexp(x + jnp.where(CAUSAL, 0, -1e9)), True),
        (lambda x: by_logsumexp(x - 1e9 * ~CAUSAL), True),
        (lambda x: by_logsumexp(x + jnp.where(PAST, 0, -1e9)), True),
        (lambda x: by_logsumexp(x - jnp.where(CAUSAL, 0, -1e9)), True),
        (lambda x: by_logsumexp(x + jnp.where(CAUSAL, 0, -1e9) + jnp.where(PAST.T, 0, -jnp.inf)), True),
    ],
)
def test_masked_softmax(weights, fuses):
    check_attention(lambda q, k, v: weigh(weights(score(q, k)), v), fuses)


@pytest.mark.parametrize(
    ("divide", "fuses"),
    [
        (lambda powers, v: weigh(powers, v) / powers.sum(3).mT[..., None], True),
        (lambda powers, v: weigh(powers, v) * (1 / powers.sum(3)).mT[..., None], True),
        (lambda powers, v: powers @ v / powers.sum(3, keepdims=True), True),
        (lambda powers, v: weigh(powers, v) * (2 / powers.sum(3)).mT[..., None], False),
        (lambda powers, v: weigh(powers, v) / powers.sum(3)[..., None], False),
        (lambda powers, v: weigh(powers, v) / powers.sum(2).mT[..., None], False),
        (lambda powers, v: weigh(powers.mT, v) / powers.sum(3).mT[..., None], False),
    ],
)
def test_division_after_the_values(divide, fuses):
    def attention(q, k, v):
        x = score(q, k)
        return divide(jnp.exp(x - x.max(3, keepdims=True)), v)

    check_attention(attention, fuses)


@pytest.mark.parametrize(
    ("weights", "fuses"),
    [
        (lambda x: softmax(jnp.where(PAST, x.astype(F32), -1e30)).astype(BF16), True),
        (lambda x: softmax(x.astype(F32), where=PAST).astype(BF16), True),
        # A mask that is added in 16 bits may round the scores away.
        (lambda x: softmax((x + jnp.where(CAUSAL, 0, -1e4).astype(BF16)).astype(F32) * 0.5).astype(BF16), False),
    ],
)
def test_softmax_of_bf16_in_f32(weights, fuses):
    check_attention(in_bf16(lambda q, k, v: weigh(weights(score(q, k)), v)), fuses, tolerance=3e-2)


def test_attention_of_one_vector():
    report = compile_and_check(lambda q, k, v: softmax(k @ q) @ v, (8,), (5, 8), (5, 3))
    assert report["fused"] == {"attention": 1}


def mean(x):
    return x.mean(-1, keepdims=True)


def variance(x):
    return x.var(-1, keepdims=True)


@pytest.mark.parametrize(
    ("norm", "fuses"),
    [
        (lambda x, scale: scale * (x - mean(x)) / jnp.sqrt(variance(x) + 1e-5), True),
        (lambda x, scale: scale * lax.rsqrt(variance(x) + 1e-5) * (x - mean(x)), True),
        (lambda x, scale: x * lax.rsqrt(mean(x * x) + 1e-6) * scale, True),
        (lambda x, scale: x * lax.rsqrt(mean(x.astype(F32) ** 2) + 1e-6).astype(BF16) * scale, True),
        (lambda x, scale: (x - x.mean(1, keepdims=True)) * lax.rsqrt(variance(x) + 1e-5), False),
        (lambda x, scale: x * lax.rsqrt(variance(x) + 1e-5), False),
    ],
)
def test_norm_of_bf16(norm, fuses):
    report = compile_and_check(in_bf16(norm), (3, 5, 16), (16,), tolerance=3e-2)
    assert (report["fused"], len(report["missed"])) == (({"layer_norm": 1}, 0) if fuses else ({}, 1))


@pytest.mark.parametrize(
    ("norm", "shape"),
    [
        (lambda x: (x - mean(x)) / (variance(x) + 1e-5) ** 0.5, (3, 16)),
        (lambda x: x / jnp.sqrt(mean(jnp.abs(x) ** 2) + 1e-5), (3, 16)),
        (lambda x: (x - x.mean()) * lax.rsqrt(x.var() + 1e-5), (16,)),
        (lambda x: x / jnp.sqrt((x * x).mean() + 1e-5), (16,)),
    ],
)
def test_norm(norm, shape):
    assert compile_and_check(norm, shape)["fused"] == {"layer_norm": 1}


def norm_of_stacked_moments(x):
    first, second = jnp.stack([mean(x), mean(x * x)])
    return (x - first) * lax.rsqrt(second - first**2 + 1e-5)


def attention_by_sums(x):
    return (softmax((x[:, :, None] * x[:, None]).sum(3))[..., None] * x[:, None]).sum(2)


@pytest.mark.parametrize(
    ("function", "culprit"),
    [
        (norm_of_stacked_moments, "(tensor.concat) is not a primitive"),
        (lambda x: x * lax.rsqrt(jnp.einsum("btd,btd->bt", x, x)[..., None] + 1), "(qfuse.matmul) is not the mean"),
        (lambda x: x * lax.rsqrt(mean(x * x) + x[0, 0, 0] ** 2), "(qfuse.add) is not the addition of a constant"),
        (attention_by_sums, "(qfuse.reduce) sums elementwise products"),
    ],
)
def test_miss_names_its_op(function, culprit):
    (miss,) = compile_and_check(function, (3, 5, 16), tolerance=1e-4, extreme=False)["missed"]
    assert culprit in miss["reason"]


@pytest.mark.parametrize(
    ("function", "fusion"),
    [
        (lambda x: x * ndtr(x), "gelu"),
        (lambda x: x * ndtr(1.1 * x), None),
        (lambda x: 0.5 * x * (2 - erfc(x / ROOT_OF_2)), "gelu"),
        (lambda x: 0.5 * x * (1 - erfc(x / ROOT_OF_2)), None),
        (lambda x: x * (1 - 0.5 * erfc(x / ROOT_OF_2)), "gelu"),
        (lambda x: 0.5 * x + 0.5 * x * erf(x / ROOT_OF_2), "gelu"),
        (lambda x: 0.25 * x + 0.5 * x * erf(x / ROOT_OF_2), None),
        (lambda x: 0.5 * (x + x * erf(x / ROOT_OF_2)), "gelu"),
        (lambda x: x / (1 + jnp.exp(-x)), "activation"),
        (lambda x: x / (2 + jnp.exp(-x)), None),
        (jax.nn.hard_swish, "activation"),
        (lambda x: x * jax.nn.relu6(x + 3) * (1 / 6), "activation"),
        (lambda x: x * jax.nn.relu6(x + 2) / 6, None),
        (lambda x: x * jax.nn.relu6(x + 3) / 5, None),
        (lambda x: x * jnp.clip(x + 3, 0, 5) / 6, None),
    ],
)
def test_activation(function, fusion):
    assert compile_and_check(function, (4, 16))["fused"] == ({fusion: 1} if fusion else {})


def test_exact_gelu_of_bf16():
    report = compile_and_check(in_bf16(lambda x: jax.nn.gelu(x, approximate=False)), (4, 16), tolerance=3e-2)
    assert report["fused"] == {"gelu": 1}


def test_transpose_inside_a_quantize():
    report = compile_and_check(lambda x: jnp.clip(jnp.round(x * 16).mT + 3, 0, 255).astype(jnp.uint8), (2, 5, 8))
    assert report["fused"] == {"quantize_transpose": 1}
