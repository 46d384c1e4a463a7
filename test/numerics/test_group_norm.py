"""Instance and group norms, in both layouts and as exporters spell them, against NumPy in f64."""

import numpy as np
import pytest
import qfuse
from harness import Graph, assert_close

F32 = np.float32


def standardize(x, groups):
    rows = x.astype(np.float64).reshape(len(x), groups, -1)
    return ((rows - rows.mean(-1, keepdims=True)) / np.sqrt(rows.var(-1, keepdims=True) + 1e-5)).reshape(x.shape)


def in_pieces(g, x, channels):
    deviation = g.Sub(x, g.ReduceMean(x, axes=[2]))
    return g.Div(deviation, g.Sqrt(g.Add(g.ReduceMean(g.Mul(deviation, deviation), axes=[2]), 1e-5)))


def as_pytorch(g, x, channels):
    norm = g.InstanceNormalization(g.Reshape(x, [0, 2, -1]), np.ones(2, F32), np.zeros(2, F32))
    return g.Reshape(norm, g.Shape(x))


@pytest.mark.parametrize("spell, channels, groups", [(in_pieces, 19, 19), (as_pytorch, 22, 2), (as_pytorch, 2, 2)])
@pytest.mark.parametrize("after_pool", [False, True])
def test_with_a_scale_for_each_sample(rng, spell, channels, groups, after_pool):
    g, bias = Graph(), F32(rng.standard_normal((channels, 1)))
    x, style = g.input("x", F32, ["n", channels, "t"]), g.input("style", F32, ["n", channels, 1])
    # A pool puts the channels last. This one drops the last position.
    if after_pool:
        x = g.MaxPool(x, kernel_shape=[2])
    model = g.model(g.LeakyRelu(g.Add(g.Mul(style, spell(g, x, channels)), bias), alpha=0.25))
    one, two, plain = qfuse.compile(model, 1), qfuse.compile(model, 2), qfuse.compile(model, 1, disable="all")
    assert one.report["fused"] == {"group_norm": 1}
    for samples, length, mean in (1, 3, 0), (3, 70, 0), (2, 9001, 1000):
        x = F32(rng.standard_normal((samples, channels, length)) + mean)
        style = F32(rng.standard_normal((samples, channels, 1)))
        x[0, 0, 1] = np.nan
        want = standardize(np.maximum(x[..., 1:], x[..., :-1]) if after_pool else x, groups) * style + bias
        want = F32(np.where(want < 0, want / 4, want))
        [got] = one.run([x, style])
        assert_close(got, want, 3e-5)
        np.testing.assert_array_equal(two.run([x, style])[0], got)
        if not mean:
            assert_close(plain.run([x, style])[0], want)


def test_extents_are_checked_at_run_time():
    g = Graph()
    x, scale = g.input("x", F32, ["n", "c", "t"]), g.input("scale", F32, ["k"])
    model = qfuse.compile(g.model(g.InstanceNormalization(x, scale, scale)), 1)
    assert model.run([np.ones((2, 3, 0), F32), np.ones(3, F32)])[0].shape == (2, 3, 0)
    with pytest.raises(qfuse.Error, match="scale"):
        model.run([np.ones((2, 3, 4), F32), np.ones(2, F32)])
