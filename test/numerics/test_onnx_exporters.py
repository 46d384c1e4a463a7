"""Forms of common ops that only some exporters write, against ONNX Runtime."""

import numpy as np
import pytest
import qfuse
from harness import Graph, assert_close, reference

F32 = np.float32


def compare(model, *feeds, **tolerances):
    compiled = qfuse.compile(model, threads=1)
    for feed in feeds:
        for got, want in zip(compiled.run(feed), reference(model, feed), strict=True):
            assert_close(got, want, **tolerances)
    return compiled


@pytest.mark.parametrize("mode", ["SAME_UPPER", "SAME_LOWER"])
def test_same_pools_on_a_dynamic_image(rng, mode):
    g = Graph()
    x, window = g.input("x", F32, ["n", 3, "h", "w"]), {"kernel_shape": [3, 4], "strides": [2, 3], "auto_pad": mode}
    pools = g.AveragePool(x, **window), g.AveragePool(x, count_include_pad=1, **window), g.MaxPool(x, **window)
    compare(g.model(*pools), *([rng.standard_normal((2, 3, h, w), F32)] for h, w in [(1, 1), (7, 8), (8, 9), (6, 10)]))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_resized_integers_are_rounded_and_saturate(rng, dtype, mode):
    def model_of(dtype):
        g = Graph()
        return g.model(g.Resize(g.input("x", dtype, [1, 2, "h", "w"]), None, F32([1, 1, 2, 1.5]), mode=mode))

    limits = np.iinfo(dtype)
    x = rng.choice([limits.min, 7, limits.max], (1, 2, 5, 6)).astype(dtype)
    [got], [exact] = qfuse.compile(model_of(dtype), threads=1).run([x]), reference(model_of(F32), [F32(x)])
    assert got.dtype == dtype
    np.testing.assert_allclose(got, exact.clip(limits.min, limits.max), rtol=0, atol=0.501)


@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"group": 2, "strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 2, 1]},
        {"group": 4, "strides": [2, 3], "auto_pad": "SAME_LOWER"},
    ],
    ids=str,
)
def test_a_convolution_with_a_dynamic_window(rng, attributes):
    g, depth = Graph(), 4 // attributes.get("group", 1)
    inputs = g.input("x", F32, ["n", 4, "h", "w"]), g.input("f", F32, ["m", depth, "p", "q"]), g.input("b", F32, ["m"])

    def feed(outputs, *window):
        return [rng.standard_normal(shape, F32) for shape in [(2, 4, 9, 8), (outputs, depth, *window), outputs]]

    compiled = compare(g.model(g.Conv(*inputs, **attributes)), feed(4, 1, 1), feed(8, 3, 4), feed(4, 9, 3))
    with pytest.raises(qfuse.Error, match="the window is empty, or larger"):
        compiled.run(feed(4, 0 if "auto_pad" in attributes else 13, 1))


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_the_first_resizes(rng, mode):
    feed = [rng.standard_normal((1, 2, 7, 8), F32)]
    g = Graph(7)
    compare(g.model(g.Upsample(g.input("x", F32, [1, 2, "h", "w"]), mode=mode, scales=[1.0, 1.0, 2.0, 1.5])), feed)
    g = Graph(10)
    compare(g.model(g.Resize(g.input("x", F32, [1, 2, "h", "w"]), F32([1, 1, 0.75, 2.5]), mode=mode)), feed)


def test_the_first_one_hot_has_no_negative_indices():
    g = Graph(9)
    model = g.model(g.OneHot(g.input("x", np.int64, [2]), 2, F32([0, 1])))
    assert_close(qfuse.compile(model, threads=1).run([np.int64([1, -1])])[0], F32([[0, 1], [0, 0]]))


@pytest.mark.parametrize("opset", [7, 8])
def test_experimental_ops_and_norms_of_old_opsets(rng, opset):
    g = Graph(opset)
    x = g.input("x", F32, ["n", 2, 4, 5])
    model = g.model(
        g.ImageScaler(x, scale=0.5, bias=[1.0, -2.0]),
        g.Affine(x, alpha=2.0, beta=1.0),
        g.Crop(x, border=[2, 1, 1, 0]),
        g.Crop(x, border=[2, 1, 0, 0], scale=[2, 3]),
        g.ScaledTanh(x, alpha=2.0, beta=0.5),
        g.ParametricSoftplus(x, alpha=2.0, beta=0.5),
        g.MeanVarianceNormalization(x, across_channels=1),
        g.MeanVarianceNormalization(x, normalize_variance=0),
        g.BatchNormalization(x, *rng.random((4, 2, 4, 5), F32), spatial=0),
    )
    compare(model, [rng.standard_normal((3, 2, 4, 5), F32)])


def test_lists_whose_length_follows_from_the_rank(rng):
    g = Graph()
    x, counts, pads = g.input("x", F32, [1, 2, 3, 4]), g.input("counts", np.int64, ["k"]), g.input("p", np.int64, ["l"])
    sampled = g.GridSample(x, g.input("grid", F32, [None] * 4))
    model = g.model(g.Tile(x, counts), g.Pad(x, pads), sampled)
    feed = [rng.random((1, 2, 3, 4), F32), np.int64([1, 2, 3, 2]), np.arange(8) % 3, rng.random((1, 3, 3, 2), F32)]
    compiled = compare(model, feed)
    for index in 1, 2, 3:
        with pytest.raises(qfuse.Error, match="must hold . numbers|one coordinate"):
            compiled.run([x[..., :1] if i == index else x for i, x in enumerate(feed)])


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_a_resize_keeps_nan_within_its_sample_and_channel(rng, mode):
    g = Graph()
    model = g.model(g.Resize(g.input("x", F32, ["n", "c", 4, 4]), None, g.input("scales", F32, [4]), mode=mode))
    x = rng.standard_normal((3, 3, 4, 4), F32)
    x[1, 1] = np.nan
    compare(model, [x, F32([1, 1, 2, 1.5])])
