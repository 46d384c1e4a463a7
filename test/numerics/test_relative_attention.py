"""Attention with relative positions, as voices export it, against its formula."""

import numpy as np
import pytest
import qfuse
from harness import Graph, assert_close, save, tool

F32 = np.float32
HEADS, SIZE, WINDOW = 2, 20, 4


def block(dtype=F32):
    g = Graph()
    q, k, v = (g.input(name, dtype, ["b", HEADS, "n", SIZE]) for name in "qkv")
    tables = [g.input(name, dtype, [1, "distances", SIZE]) for name in ("rk", "rv")]
    mask = g.input("mask", bool, ["b", 1, "n", "n"])
    batch, n = g.Shape(q, end=2), g.Shape(q, start=2, end=3)
    last, twice = g.Sub(n, 1), g.Mul(n, 2)

    def join(*parts):
        return g.Concat(*parts, axis=0)

    def pad(x, rank, low, high):
        return g.Pad(x, join([0] * (rank - 1), low, [0] * (rank - 1), high))

    by_distance = g.MatMul(q, g.Transpose(tables[0], perm=[0, 2, 1]))
    flat = g.Reshape(pad(by_distance, 4, [0], [1]), join(batch, g.Mul(twice, n)))
    skewed = g.Reshape(pad(flat, 3, [0], last), join(batch, g.Add(n, 1), g.Sub(twice, 1)))
    bias = g.Slice(skewed, join([0], last), join(n, [2**62]), [2, 3])
    scores = g.Add(g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2])), bias)
    p = g.Softmax(g.Where(mask, scores, dtype(-1e4)), axis=-1)
    flat = g.Reshape(pad(p, 4, [0], last), join(batch, g.Mul(n, g.Sub(twice, 1))))
    weights = g.Slice(g.Reshape(pad(flat, 3, n, [0]), join(batch, n, twice)), [1], [2**62], [3])
    return g.model(g.Add(g.MatMul(p, v), g.MatMul(weights, tables[1])))


def make_feed(rng, batch, n, window, dtype=F32):
    q, k, v = (0.5 * rng.standard_normal((3, batch, HEADS, n, SIZE))).astype(dtype)
    tables = rng.standard_normal((2, 1, 2 * n - 1, SIZE)).astype(dtype)
    tables[:, :, np.abs(np.arange(1 - n, n)) > window] = 0
    return [q, k, v, *tables, rng.random((batch, 1, n, n)) < 0.8]


def formula(q, k, v, rk, rv, mask):
    n = q.shape[2]
    rows = np.arange(n) - np.arange(n)[:, None] + n - 1
    scores = np.einsum("bhid,bhijd->bhij", q.astype(np.float64), k[:, :, None].astype(np.float64) + rk[0, rows])
    scores = np.where(mask, scores, -1e4)
    p = np.exp(scores - scores.max(-1, keepdims=True))
    p /= p.sum(-1, keepdims=True)
    return (p @ v + np.einsum("bhij,ijd->bhid", p, rv[0, rows])).astype(q.dtype)


@pytest.mark.parametrize("kernels", ["auto", "onednn"])
def test_any_length_and_window(rng, kernels):
    compiled = qfuse.compile(block(), threads=2, kernels=kernels, require={"attention": 1})
    for sizes in (1, 1, WINDOW), (2, 3, WINDOW), (3, 50, WINDOW), (1, 20, -1), (1, 300, 300):
        feed = make_feed(rng, *sizes)
        assert_close(compiled.run(feed)[0], formula(*feed))
    feed[3:5] = (table[:, 1:] for table in feed[3:5])
    with pytest.raises(qfuse.Error, match="a table of relative positions is"):
        compiled.run(feed)


def test_halves(rng):
    feed = make_feed(rng, 2, 9, WINDOW, np.float16)
    assert_close(qfuse.compile(block(np.float16), require={"attention": 1}).run(feed)[0], formula(*feed), 2e-3)


def test_the_kernel_agrees_with_the_decomposition(rng, tmp_path):
    names = "q", "k", "v", "rk", "rv", "mask"
    np.savez(tmp_path / "feed.npz", **dict(zip(names, make_feed(rng, 2, 9, WINDOW), strict=True)))
    done = tool("qfuse-run", save(block(), tmp_path), "--input", tmp_path / "feed.npz", "--verify")
    assert done.returncode == 0 and "1 fused ops agree" in done.stdout, done.stderr
