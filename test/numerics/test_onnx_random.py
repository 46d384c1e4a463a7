"""The random ops: their distributions, and what a seed fixes."""

import math

import numpy as np
import onnx
import pytest
import qfuse
from harness import Graph

F32 = np.float32
COUNT = 100_001


def distance(samples, cumulative):
    """Kolmogorov and Smirnov's statistic, which is above 2 once in 1,500 times."""
    expected = cumulative(np.sort(samples.astype(np.float64)))
    return np.abs(expected - np.linspace(0, 1, len(samples))).max() * math.sqrt(len(samples))


@pytest.mark.parametrize("dtype", [F32, np.float64])
def test_distributions(dtype):
    g = Graph()
    x = g.input("x", dtype, ["n"])
    model = g.model(
        g.RandomUniformLike(x, low=-1.0, high=3.0, seed=1.0),
        g.RandomNormalLike(x, mean=2.0, scale=3.0, seed=2.0),
        g.Bernoulli(x, seed=3.0),
    )
    chances = np.full(COUNT, 0.3, dtype)
    chances[:3] = 0, 1, np.nan
    uniform, normal, coins = qfuse.compile(model).run([chances])
    assert uniform.dtype == normal.dtype == coins.dtype == dtype
    assert distance(uniform, lambda x: (x + 1) / 4) < 2
    assert distance(normal, np.vectorize(lambda x: (1 + math.erf((x - 2) / 3 / math.sqrt(2))) / 2)) < 2
    assert abs(np.corrcoef(normal[: COUNT // 2], normal[COUNT // 2 + 1 :])[0, 1]) < 0.02
    np.testing.assert_array_equal(coins[:3], [0, 1, np.nan])
    assert coins[3:].mean() == pytest.approx(0.3, abs=0.006)


def test_multinomial():
    g = Graph()
    compiled = qfuse.compile(g.model(g.Multinomial(g.input("x", F32, ["b", "c"]), sample_size=COUNT, seed=4.0)))
    chances = np.array([[0, 0.2, 0, 0.8, 0], [0.5, 0.1, 0.1, 0.1, 0.2]])
    with np.errstate(divide="ignore"):
        [samples] = compiled.run([F32(np.log(chances) + 500)])
    shares = np.array([np.bincount(row, minlength=5) for row in samples]) / COUNT
    np.testing.assert_allclose(shares, chances, rtol=0.04)
    for row in [0, np.nan], [-np.inf, -np.inf]:
        with pytest.raises(qfuse.Error, match="a row holds NaN"):
            compiled.run([F32([row])])


def test_a_seed_fixes_the_sequence_of_calls():
    g = Graph()
    model = g.model(*(g.RandomNormal(shape=[300, 300], **seed) for seed in [{"seed": 0.0}, {"seed": 0.5}, {}, {}]))
    one, two = qfuse.compile(model, threads=1), qfuse.compile(model, threads=2)
    calls = np.array([[compiled.run([]) for _ in range(2)] for compiled in (one, two)])
    np.testing.assert_array_equal(calls[0, :, :2], calls[1, :, :2])
    # All else differs: the calls, the seeds, and the nodes and models that have none.
    assert len({x.tobytes() for x in calls.reshape(16, -1)}) == 12


def test_the_tool_draws_what_the_package_does(run):
    g = Graph()
    model = g.model(g.RandomUniformLike(g.input("x", np.int32, ["n"]), dtype=onnx.TensorProto.FLOAT16, seed=7.0))
    feed = [np.zeros(50, np.int32)]
    np.testing.assert_array_equal(run(model, feed).outputs[0], qfuse.compile(model).run(feed)[0])


def test_each_iteration_of_a_loop_draws_anew():
    body = onnx.parser.parse_graph(
        "b (int64 i, bool c) => (bool d, float[2] top) { d = Identity (c) k = Constant <value_ints = [2]> ()"
        " x = RandomUniform <shape = [70], seed = 1.0> () top, at = TopK (x, k) }"
    )
    g = Graph()
    [tops] = qfuse.compile(g.model(g.Loop(g.input("n", np.int64, []), np.True_, body=body))).run([np.int64(9)])
    assert len(np.unique(tops)) == 18 and (tops[:, 0] > tops[:, 1]).all()
