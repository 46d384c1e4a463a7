"""Attention in many spellings fuses, and equals ONNX Runtime's unfused answer."""

import numpy as np
import pytest
from harness import Graph

LOWEST = float(np.finfo(np.float32).min)
B, H, Q, K, D = 2, 4, 5, 7, 8


class Block:
    """Queries, keys and values whose batch and lengths are dynamic."""

    def __init__(self, rng, key_heads=H, opset=17, q="q", k="k"):
        self.g, self.rng, self.feed = Graph(opset), rng, {}
        self.q = self.input("q", (B, H, Q, D), ["b", H, q, D])
        self.k = self.input("k", (B, key_heads, K, D), ["b", key_heads, k, D])
        self.v = self.input("v", (B, key_heads, K, 6), ["b", key_heads, k, 6])

    def input(self, name, shape, declared=None):
        return self.given(name, self.rng.standard_normal(shape).astype(np.float32), declared)

    def given(self, name, value, declared=None):
        self.feed[name] = value
        return self.g.input(name, value.dtype, list(value.shape) if declared is None else declared)

    def keep(self, dtype=bool):
        """A mask that hides one row whole."""
        mask = self.rng.integers(0, 3, (B, 1, Q, K)).astype(dtype)
        mask[0, 0, 1] = 0
        return self.given("keep", mask, ["b", 1, "q", "k"])

    def keys(self):
        return self.g.Transpose(self.k, perm=[0, 1, 3, 2])

    def scores(self):
        return self.g.MatMul(self.q, self.keys())

    def model(self, scores):
        return self.g.model(self.g.MatMul(self.g.Softmax(scores, axis=-1), self.v))


SCORES = {
    "plain": lambda g, a: a.scores(),
    "scale": lambda g, a: g.Mul(0.3, a.scores()),
    "divisor": lambda g, a: g.Div(a.scores(), 7.0),
    "negated": lambda g, a: g.Neg(a.scores()),
    "run-time scale": lambda g, a: g.Mul(a.scores(), a.input("s", ())),
    "scale for each head": lambda g, a: g.Mul(a.scores(), a.input("s", (H, 1, 1))),
    "root on both": lambda g, a: g.MatMul(g.Mul(a.q, 0.6), g.Mul(a.keys(), 0.6)),
    "divisor on both": lambda g, a: g.MatMul(g.Div(a.q, 1.5), g.Div(a.keys(), 3.0)),
    "mask on the left": lambda g, a: g.Add(a.input("m", (K,)), a.scores()),
    "subtracted mask": lambda g, a: g.Sub(a.scores(), a.input("m", (Q, K))),
    "scale after the mask": lambda g, a: g.Mul(g.Add(a.scores(), a.input("m", (B, 1, 1, K))), -2.0),
    "dynamic mask of extent 1": lambda g, a: g.Add(a.scores(), a.input("m", (1, 1, 1, K), ["w", "x", "y", "z"])),
    "masked row is the mean": lambda g, a: g.Where(a.keep(), a.scores(), LOWEST),
    "masked row is NaN": lambda g, a: g.Where(a.keep(), a.scores(), -np.inf),
    "inverted mask": lambda g, a: g.Where(g.Equal(a.keep(np.int64), 0), -1e4, a.scores()),
    "integer mask": lambda g, a: g.Where(g.Cast(a.keep(np.int32), to=9), a.scores(), -1e4),
    "two masks": lambda g, a: g.Add(g.Where(a.keep(), a.scores(), LOWEST), a.input("m", (1, H, Q, K))),
    "soft cap": lambda g, a: g.Mul(g.Tanh(g.Div(a.scores(), 3.0)), 3.0),
    "tanh": lambda g, a: g.Tanh(a.scores()),
    "transposed": lambda g, a: g.Transpose(g.MatMul(a.k, g.Transpose(a.q, perm=[0, 1, 3, 2])), perm=[0, 1, 3, 2]),
    "einsum": lambda g, a: g.Einsum(a.q, a.k, equation="bhqd,bhkd->bhqk"),
}


@pytest.mark.parametrize("spelling", SCORES)
def test_scores(check, rng, spelling):
    block = Block(rng)
    assert check(block.model(SCORES[spelling](block.g, block)), block.feed).fused == {"attention": 1}


@pytest.mark.parametrize("hidden", [-np.inf, LOWEST])
@pytest.mark.parametrize("last_key", [1, np.nan, np.inf, 1e37])
def test_additive_causal_mask(check, rng, hidden, last_key):
    """Keys behind the mask are skipped only where that cannot show. Row 3 is masked whole."""
    length = 150
    g = Graph()
    feed = dict(zip("qkv", rng.standard_normal((3, 2, length, D), np.float32), strict=True))
    feed["k"][1, -1, 0] = last_key
    feed["m"] = np.triu(np.full((length, length), hidden, np.float32), 1)
    feed["m"][3] = hidden
    q, k, v, mask = (g.input(name, np.float32, value.shape) for name, value in feed.items())
    scores = g.Add(g.Mul(g.MatMul(q, g.Transpose(k, perm=[0, 2, 1])), 0.3), mask)
    assert check(g.model(g.MatMul(g.Softmax(scores), v)), feed).fused == {"attention": 1}


def test_mask_that_enlarges_the_batch(check, rng):
    block = Block(rng)
    block.feed = {name: value[:1] for name, value in block.feed.items()}
    scores = block.g.Add(block.scores(), block.input("m", (3, 1, 1, K), ["other", 1, 1, "k"]))
    result = check(block.model(scores), block.feed)
    assert result.fused == {"attention": 1} and result.outputs[0].shape[0] == 3


@pytest.mark.parametrize("guard", ["nan", "all masked"])
def test_zeroed_rows(check, rng, guard):
    """The two guards agree on a masked row, and differ on a NaN query."""
    block = Block(rng, opset=20)
    g = block.g
    block.feed["q"][1, 0, 2, 0] = np.nan
    scores = g.Where(block.keep(), block.scores(), -np.inf)
    weights = g.Softmax(scores, axis=-1)
    zeroed = g.IsNaN(weights) if guard == "nan" else g.ReduceMin(g.Equal(scores, -np.inf), [3])
    result = check(g.model(g.MatMul(g.Where(zeroed, 0.0, weights), block.v)), block.feed)
    assert result.fused == {"attention": 1}
    assert not result.outputs[0][0, :, 1].any()
    assert np.isnan(result.outputs[0]).any() == (guard == "all masked")


@pytest.mark.parametrize("axis", [1, 2], ids=["tiled", "adjacent"])
def test_grouped_heads(check, rng, axis):
    block = Block(rng, key_heads=2)
    g = block.g

    def repeat(x):
        shape = g.Concat(g.Shape(x, end=1), [H], g.Shape(x, start=2), axis=0)
        return g.Reshape(g.Expand(g.Unsqueeze(x, [axis]), [1, 2, 2, 1, 1]), shape)

    block.k, block.v = repeat(block.k), repeat(block.v)
    result = check(block.model(block.scores()), block.feed)
    assert result.fused == {"attention": 1}
    assert bool(result.report["missed"]) == (axis == 1)


def test_keys_that_are_repeated_after_their_transpose(check, rng):
    block = Block(rng, key_heads=2)
    g = block.g

    def repeat(x):
        shape = g.Concat(g.Shape(x, end=1), [H], g.Shape(x, start=2), axis=0)
        return g.Reshape(g.Expand(g.Unsqueeze(x, [2]), [1, 2, 2, 1, 1]), shape)

    keys, block.v = repeat(g.Mul(g.Transpose(block.k, perm=[0, 1, 3, 2]), 0.5)), repeat(block.v)
    result = check(block.model(g.MatMul(block.q, keys)), block.feed)
    assert result.fused == {"attention": 1} and not result.report["missed"]


def test_merged_batch_axes_and_softmax_in_pieces(check, rng):
    block = Block(rng, q=Q, k=K)
    g = block.g
    q, k, v = (g.Reshape(x, [-1, *shape]) for x, shape in [(block.q, (Q, D)), (block.k, (K, D)), (block.v, (K, 6))])
    scores = g.Reshape(g.MatMul(q, g.Transpose(k, perm=[0, 2, 1])), [-1, H, Q, K])
    scores = g.Add(scores, block.input("m", (1, 1, Q, K)))
    exps = g.Exp(g.Sub(scores, g.ReduceMax(scores, axes=[3])))
    weights = g.Mul(exps, g.Reciprocal(g.ReduceSum(exps, [3])))
    assert check(g.model(g.MatMul(g.Reshape(weights, [-1, Q, K]), v)), block.feed).fused == {"attention": 1}


def test_probabilities_on_the_right(check, rng):
    block = Block(rng)
    g = block.g
    weights = g.Softmax(g.MatMul(block.k, g.Transpose(block.q, perm=[0, 1, 3, 2])), axis=2)
    model = g.model(g.MatMul(g.Transpose(block.v, perm=[0, 1, 3, 2]), weights))
    assert check(model, block.feed).fused == {"attention": 1}


MISSES = {
    "is not a scale or a mask": lambda g, a: [g.MatMul(g.Softmax(g.Relu(a.scores())), a.v)],
    "softmax is over axis 2, the keys are axis 3": lambda g, a: [g.MatMul(g.Softmax(a.scores(), axis=2), a.v)],
    "pass through Root": lambda g, a: [g.MatMul(g.Sqrt(g.Softmax(a.scores()), name="Root"), a.v)],
    "is also an output": lambda g, a: [p := g.Softmax(a.scores()), g.MatMul(p, a.v)],
    "is also used by Other": lambda g, a: [g.MatMul(g.Softmax(s := a.scores()), a.v), g.Abs(s, name="Other")],
    "not one constant": lambda g, a: [g.MatMul(g.Softmax(g.Where(a.keep(), a.scores(), a.input("m", (K,)))), a.v)],
}


@pytest.mark.parametrize("reason", MISSES)
def test_near_misses(check, rng, reason):
    block = Block(rng)
    result = check(block.g.model(*MISSES[reason](block.g, block)), block.feed)
    assert "attention" not in result.fused
    assert any(miss["fusion"] == "attention" and reason in miss["reason"] for miss in result.report["missed"])
