"""The faster forms that transposed convolutions, resizes, pads and scatters take where they can."""

import numpy as np
import pytest
import qfuse
from harness import Graph, assert_close, reference

F32 = np.float32


@pytest.mark.parametrize(
    "window, form",
    [
        ([16], {"strides": [8], "pads": [4, 4]}),
        ([6], {"strides": [2], "pads": [5, 0], "output_padding": [1]}),
        ([2], {"strides": [2], "pads": [3, 1]}),
        ([2, 2], {"strides": [2, 2]}),
        ([4, 3], {"strides": [2, 1], "pads": [1, 0, 3, 2]}),
        ([4, 6], {"strides": [4, 3], "auto_pad": "SAME_LOWER"}),
        ([2, 4, 3], {"strides": [2, 2, 3], "output_padding": [1, 0, 2]}),
    ],
    ids=str,
)
def test_strides_that_divide_the_window_make_one_convolution(rng, window, form):
    g = Graph()
    weights, bias = F32(rng.standard_normal((5, 3, *window))), F32(rng.standard_normal(3))
    model = g.model(g.ConvTranspose(g.input("x", F32, ["n", 5, *"abc"[: len(window)]]), weights, bias, **form))
    compiled = qfuse.compile(model, threads=1)
    assert "qfuse.gather" not in compiled.ir()
    for extent in 3, 6:
        x = F32(rng.standard_normal((2, 5, *[extent] * len(window))))
        x[0, 0].flat[1] = np.nan
        assert_close(compiled.run([x])[0], reference(model, [x])[0])


def test_resizing_and_padding_stay_channels_last(rng):
    g, weights = Graph(), F32(rng.standard_normal((4, 4, 3, 3)))
    x = g.Conv(g.input("x", F32, ["n", 4, "h", "w"]), weights)
    x = g.Relu(g.Resize(x, None, F32([1, 1, 2, 2])))
    model = g.model(g.Conv(g.Pad(x, [0, 0, 1, 2, 0, 0, 2, 1], mode="reflect"), weights))
    compiled = qfuse.compile(model, threads=1)
    assert compiled.ir().count("qfuse.transpose") == 2
    x = F32(rng.standard_normal((2, 4, 5, 9)))
    assert_close(compiled.run([x])[0], reference(model, [x])[0])


def test_a_transposed_convolution_stays_channels_last(rng):
    g, weights = Graph(), F32(rng.standard_normal((4, 4, 2, 2)))
    x = g.Relu(g.ConvTranspose(g.input("x", F32, ["n", 4, "h", "w"]), weights, strides=[2, 2]))
    model = g.model(g.Conv(x, weights))
    compiled = qfuse.compile(model, threads=1)
    # One at each end, and the one that spreads the phases.
    assert compiled.ir().count("qfuse.transpose") == 3
    x = F32(rng.standard_normal((2, 4, 5, 9)))
    assert_close(compiled.run([x])[0], reference(model, [x])[0])


def test_long_rows_are_scattered_whole_and_checked(rng):
    g = Graph()
    inputs = g.input("x", F32, ["n", 300]), g.input("at", np.int64, ["k", 1]), g.input("rows", F32, ["k", 300])
    compiled = qfuse.compile(g.model(g.ScatterND(*inputs)), threads=1)
    x, rows = F32(rng.standard_normal((2, 4, 300)))
    want, before = x.copy(), x.copy()
    want[[2, -4]] = rows[:2]
    np.testing.assert_array_equal(compiled.run([x, np.int64([[2], [-4]]), rows[:2]])[0], want)
    np.testing.assert_array_equal(x, before)
    for index in 4, -5:
        with pytest.raises(qfuse.Error, match="an index is out of range"):
            compiled.run([x, np.int64([[index]]), rows[:1]])
