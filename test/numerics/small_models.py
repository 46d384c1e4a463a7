"""Small models for the tests of the tools, the C API and the Python package."""

import numpy as np
from harness import Graph

VOCABULARY, WIDTH, HEADS = 50, 64, 4


def transformer(layers=1, width=WIDTH, seed=0):
    """An embedding of `ids`, then blocks of attention, a residual, a norm and a feed-forward layer."""
    random, g = np.random.default_rng(seed), Graph()

    def weights(*shape):
        return random.standard_normal(shape, np.float32) / np.float32(np.sqrt(shape[0]))

    def linear(x):
        return g.Add(g.MatMul(x, weights(width, width)), weights(width))

    def heads(x, order):
        return g.Transpose(g.Reshape(linear(x), [0, 0, HEADS, width // HEADS]), perm=order)

    x = g.Gather(4 * weights(VOCABULARY, width), g.input("ids", np.int64, ["batch", "length"]), name="embedding")
    for _ in range(layers):
        scores = g.Mul(g.MatMul(heads(x, [0, 2, 1, 3]), heads(x, [0, 2, 3, 1])), (width // HEADS) ** -0.5)
        mixed = g.MatMul(g.Softmax(scores, axis=-1), heads(x, [0, 2, 1, 3]))
        merged = g.Reshape(g.Transpose(mixed, perm=[0, 2, 1, 3]), [0, 0, width])
        x = g.LayerNormalization(g.Add(linear(merged), x), 1 + weights(width), weights(width))
        x = g.Add(linear(g.Relu(linear(x))), x)
    return g.model(x)


def tokens(batch=2, length=5, seed=0):
    return {"ids": np.random.default_rng(seed).integers(0, VOCABULARY, (batch, length))}


def bn_relu(name="norm", second_user=False):
    g = Graph()
    parameters = np.float32([[1, 2, 3], [0, 1, -1], [0.5, 0, 1], [1, 4, 9]])
    norm = g.BatchNormalization(g.input("x", np.float32, ["n", 3, 4]), *parameters, name=name)
    return g.model(g.Relu(norm), *([g.Neg(norm, name="other")] if second_user else []))


def wide_matmul(seed=0):
    """Its weights are large enough to be mapped from the file, and to be kept in one by Python."""
    g = Graph()
    weights = np.random.default_rng(seed).standard_normal((600, 512), np.float32)
    return g.model(g.MatMul(g.input("x", np.float32, ["n", 600]), weights)), weights
