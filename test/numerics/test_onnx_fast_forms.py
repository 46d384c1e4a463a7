"""The faster forms that ops take where they can."""

import numpy as np
import onnx.parser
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
@pytest.mark.parametrize("outputs", [1, 9])
def test_strides_that_divide_the_window_need_no_gather(rng, window, form, outputs):
    g = Graph()
    weights, bias = F32(rng.standard_normal((5, outputs, *window))), F32(rng.standard_normal(outputs))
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


@pytest.mark.parametrize("dtype", [F32, np.float16, np.uint8, bool])
@pytest.mark.parametrize(
    "image, block, strides, pad",
    [
        ([5, 45], [3, 4], [1, 1], 1),
        ([6, 38], [2, 4], [2, 4], 1),
        ([7, 9], [2, 2], [2, 2], 0),
        ([3] * 6, [2] * 6, [1] * 6, 0),
    ],
    ids=["overlapping", "tiles", "tiles and a rest", "six axes"],
)
def test_columns_add_up_to_an_image(rng, dtype, image, block, strides, pad):
    positions = [
        (extent + 2 * pad - taps) // step + 1 for extent, taps, step in zip(image, block, strides, strict=True)
    ]
    x = rng.integers(0, 9, (2, 3, *block, *positions)) * (rng.random((*block, *positions)) < 0.2)
    want = np.zeros((2, 3, *np.add(image, 2 * pad)), np.int64)
    for tap in np.ndindex(*block):
        places = [slice(k, k + count * step, step) for k, count, step in zip(tap, positions, strides, strict=True)]
        want[(..., *places)] += x[(..., *tap, *[slice(None)] * len(image))]
    x = x.astype(dtype).reshape(2, -1, np.prod(positions))
    g = Graph()
    columns = g.input("x", dtype, ["n", *x.shape[1:]])
    model = g.model(g.Col2Im(columns, image, block, strides=strides, pads=[pad] * 2 * len(image)))
    want = want[(..., *[slice(pad, pad + extent) for extent in image])].astype(dtype)
    np.testing.assert_array_equal(qfuse.compile(model).run([x])[0], want, strict=True)


@pytest.mark.parametrize("dtype", [F32, np.uint8, bool])
@pytest.mark.parametrize("axis", [0, 1])
def test_elements_are_gathered_and_checked_in_vectors(rng, dtype, axis):
    g = Graph()
    inputs = g.input("x", dtype, ["a", "b"]), g.input("at", np.int32, ["c", "d"])
    compiled = qfuse.compile(g.model(g.GatherElements(*inputs, axis=axis)))
    x, at = rng.integers(0, 3, (21, 21)).astype(dtype), rng.integers(-21, 21, (21, 21), np.int32)
    np.testing.assert_array_equal(compiled.run([x, at])[0], np.take_along_axis(x, at, axis), strict=True)
    for index in 21, -22, 2**31 - 1:
        at[3, 5] = index
        with pytest.raises(qfuse.Error, match="an index is out of range"):
            compiled.run([x, at])


@pytest.mark.parametrize("k", [-(2**63), -40, -3, 0, 9, 40, 2**63 - 1])
def test_diagonals_of_long_rows(k):
    g = Graph()
    x = g.input("x", F32, ["a", "b"])
    got = qfuse.compile(g.model(g.EyeLike(x, k=k), g.Trilu(x, np.int64(k), upper=0))).run([np.ones((45, 43), F32)])
    diagonals = np.arange(43) - np.arange(45)[:, None]
    np.testing.assert_array_equal(got, [diagonals == k, diagonals <= k])


def test_floats_become_64_bits_beside_large_ones():
    g = Graph()
    compiled = qfuse.compile(g.model(g.Cast(g.input("x", F32, ["n"]), to=7)))
    for odd, want in (2.0**31, 2**31), (-(2.0**40), -(2**40)), (np.nan, 0), (np.inf, 2**63 - 1), (-7.9, -7):
        x = np.full(40, -2.5, F32)
        x[11] = odd
        assert compiled.run([x])[0].tolist() == [-2] * 11 + [want] + [-2] * 28


def test_a_branch_writes_the_outputs(rng):
    graph = """<ir_version: 10, opset_import: ["": 21]> g (bool c, float[n] x) => (float[] y, float[] z, float[] w) {
        y, z = If(c)<then_branch = a () => (float[] t, float[] u) {t = Relu(x) u = Abs(x)},
                     else_branch = b () => (float[] e, float[] f) {e = Neg(x) f = Identity(e)}>
        v = If(c)<then_branch = a () => (float[] t) {t = Floor(x)}, else_branch = b () => (float[] e) {e = Ceil(x)}>
        w = Identity(v)
    }"""
    compiled, x = qfuse.compile(onnx.parser.parse_model(graph)), F32(rng.standard_normal(50))
    for flag, want in (True, [np.maximum(x, 0), abs(x), np.floor(x)]), (False, [-x, -x, np.ceil(x)]):
        got = compiled.run([np.array(flag), x])
        np.testing.assert_array_equal(got, want)
        assert not np.shares_memory(got[0], got[1])
