"""Sorting, overlapping windows and the ops of detectors, against ONNX Runtime on dynamic extents."""

import numpy as np
import pytest
import qfuse
from harness import Graph, assert_close, reference, save, tool

F32, I64 = np.float32, np.int64


def normal(rng, *shape):
    return rng.standard_normal(shape).astype(F32)


def agree(model, *feeds, **options):
    compiled = qfuse.compile(model, threads=2, **options)
    for feed in feeds:
        for got, want in zip(compiled.run(feed), reference(model, feed), strict=True):
            assert_close(got, want)
    return compiled


@pytest.mark.parametrize("dtype", [F32, np.float64, np.int32, I64])
def test_top_k(rng, dtype):
    g = Graph()
    x, k = g.input("x", dtype, ["a", "b"]), g.input("k", I64, [1])
    model = g.model(*g.TopK(x, k, outputs=2), *g.TopK(x, k, axis=0, largest=0, outputs=2))
    sizes = [(1, 1, 1), (5, 7, 0), (5, 7, 2), (9, 9, 9), (130, 700, 100), (3, 640, 3)]
    agree(model, *([rng.integers(-50, 50, shape).astype(dtype), I64([k])] for *shape, k in sizes))


def test_top_k_orders_extremes():
    g = Graph()
    x, y = g.input("x", np.float16, ["n"]), g.input("y", np.uint32, [3])
    model = g.model(g.TopK(x, g.Shape(x), outputs=2)[1], g.TopK(y, [3], outputs=2)[1])
    feed = [np.float16([-0.0, -np.nan, np.inf, 0, np.nan, -np.inf]), np.uint32([1, 2**32 - 1, 0])]
    assert [x.tolist() for x in qfuse.compile(model).run(feed)] == [[1, 4, 2, 0, 3, 5], [1, 0, 2]]


def test_the_profile_shows_a_scalar_loop_as_one_event(rng):
    g = Graph()
    compiled = qfuse.compile(g.model(g.NonZero(g.input("x", F32, ["a"]))))
    short, long = (compiled.profile([normal(rng, length)]) for length in (64, 2000))
    assert len(short) == len(long) > 0


def test_unique(rng):
    g = Graph()
    x = g.input("x", F32, ["a", "b"])
    forms = [{}, {"sorted": 0}, {"axis": 0}, {"axis": -1, "sorted": 0}]
    model = g.model(*(result for form in forms for result in g.Unique(x, outputs=4, **form)))
    sizes = [(1, (1, 1)), (1, (60, 3)), (1, (2, 40)), (900, (50, 30))]
    agree(model, *([rng.integers(-most, most, shape).astype(F32)] for most, shape in sizes))


def test_unique_of_nan_zeros_and_nothing():
    g = Graph()
    compiled = qfuse.compile(g.model(*g.Unique(g.input("x", np.float64, ["n"]), outputs=4)))
    for x in np.array([np.nan, 0, -np.inf, -0.0, -np.nan]), np.zeros(0):
        for got, want in zip(compiled.run([x]), np.unique(x, True, True, True), strict=True):
            assert_close(got, want)


def test_conv_transpose(rng):
    g = Graph()
    x, line = g.input("x", F32, ["b", 6, "h", "w"]), g.input("line", F32, ["b", 3, "n"])
    forms = [
        ((9, 2, 2), {"strides": [2, 2]}),
        ((9, 4, 3), {"strides": [2, 2], "pads": [1, 1, 1, 1], "output_padding": [0, 1]}),
        ((1, 1, 5), {"strides": [3, 4], "dilations": [1, 2], "group": 6}),
        ((2, 3, 3), {"strides": [2, 3], "dilations": [3, 3], "group": 2}),
        ((2, 3, 4), {"strides": [2, 3], "auto_pad": "SAME_UPPER"}),
        ((2, 3, 3), {"pads": [3, 0, 0, 1]}),
        ((2, 3, 3), {"pads": [1, 0, 2, 1]}),
    ]
    results = [
        g.ConvTranspose(x, normal(rng, 6, *shape), normal(rng, shape[0] * form.get("group", 1)), **form)
        for shape, form in forms
    ]
    model = g.model(*results, g.ConvTranspose(line, normal(rng, 3, 8, 16), strides=[8], pads=[4, 4]))
    agree(model, [normal(rng, 2, 6, 5, 7), normal(rng, 2, 3, 9)], [normal(rng, 1, 6, 2, 1), normal(rng, 1, 3, 1)])


def test_conv_transpose_keeps_infinity_within_its_window():
    g = Graph()
    model = g.model(g.ConvTranspose(g.input("x", F32, [1, 1, "n"]), np.ones((1, 1, 3), F32), strides=[2]))
    [got] = qfuse.compile(model).run([F32([[[np.inf, 1, 2]]])])
    assert got.ravel().tolist() == [np.inf, np.inf, np.inf, 1, 3, 2, 2]


def test_col2im(rng):
    g = Graph(18)
    x, image = g.input("x", F32, ["b", "c", "l"]), g.input("image", I64, [2])
    model = g.model(g.Col2Im(x, image, [3, 2], strides=[2, 1], dilations=[1, 2], pads=[1, 0, 0, 2]))
    compiled = agree(model, [normal(rng, 2, 12, 15), I64([6, 5])], [normal(rng, 1, 6, 1), I64([2, 1])])
    with pytest.raises(qfuse.Error, match="does not hold the blocks"):
        compiled.run([normal(rng, 2, 12, 14), I64([6, 5])])


def test_many_top_ks_share_their_loops():
    def count_loops(count):
        g = Graph()
        x = g.input("x", F32, ["n"])
        model = g.model(*(g.TopK(x, I64([k + 1]), outputs=2)[0] for k in range(count)))
        return qfuse.ir(model, "imported").count("scf.while")

    assert count_loops(1) == count_loops(5) > 0


def suppression(centered=0):
    g = Graph()
    boxes, scores = g.input("boxes", F32, ["b", "n", 4]), g.input("scores", F32, ["b", "c", "n"])
    most, overlap = g.input("most", I64, [1]), g.input("overlap", F32, [1])
    return g.model(
        g.NonMaxSuppression(boxes, scores, most, overlap, F32([0.25]), center_point_box=centered),
        g.NonMaxSuppression(boxes, scores, most, center_point_box=centered),
    )


@pytest.mark.parametrize("centered", [0, 1])
def test_non_max_suppression(rng, centered):
    feeds = [
        [rng.random((b, n, 4), F32), rng.integers(0, 9, (b, c, n)).astype(F32) / 8, I64([most]), F32([0.4])]
        for b, c, n, most in [(1, 1, 1, 5), (2, 3, 900, 2**63 - 1), (2, 2, 40, 3), (1, 2, 0, 4), (1, 2, 9, 0)]
    ]
    compiled = agree(suppression(centered), *feeds)
    with pytest.raises(qfuse.Error, match="iou_threshold must lie between"):
        compiled.run([*feeds[0][:3], F32([1.5])])


@pytest.mark.parametrize("far", [1, 1e30, np.inf])
def test_suppression_of_classes_that_lie_apart(rng, far):
    """Hundreds of boxes stay, in many strips. A far one puts all others into the same."""
    low = rng.random((1, 700, 2), F32) + 2 * rng.integers(-20, 20, (1, 700, 1)).astype(F32)
    boxes = np.concatenate([low, low + rng.random((1, 700, 2), F32)], 2)
    boxes[0, 5] = 90, 90, 99 * far, 99
    agree(suppression(), [boxes, rng.random((1, 1, 700), F32), I64([700]), F32([0.1])])


def test_the_search_of_one_row_is_outlined():
    g = Graph()
    boxes, scores = g.input("boxes", F32, [1, "n", 4]), g.input("scores", F32, [1, 1, "n"])
    compiled = qfuse.compile(g.model(g.NonMaxSuppression(boxes, scores, I64([9]), F32([0.5]))))
    # A loop that stayed in the entry function would have no event, and would make LLVM optimize that function.
    entry = next(text for text in compiled.ir("llvm").split("llvm.func") if "main(" in text.splitlines()[0])
    assert "optimize_none" in entry.splitlines()[0]


def test_nan_in_non_max_suppression():
    boxes = F32([[[0, 0, 1, 1], [0, 0, 1, 1], [0, 0, np.nan, 1]]])
    found = qfuse.compile(suppression()).run([boxes, F32([[[0.9, np.nan, 0.5]]]), I64([3]), F32([0.5])])
    assert [x[:, 2].tolist() for x in found] == [[0, 2], [1, 2]]


def regions(*forms):
    g = Graph()
    inputs = g.input("x", F32, ["b", "c", "h", "w"]), g.input("rois", F32, ["r", 4]), g.input("images", I64, ["r"])
    return g.model(*(g.RoiAlign(*inputs, output_height=2, output_width=3, spatial_scale=0.5, **f) for f in forms))


def test_roi_align(rng):
    old = {"coordinate_transformation_mode": "output_half_pixel"}
    model = regions({}, {"sampling_ratio": 2}, old | {"mode": "max"}, old | {"sampling_ratio": 3, "mode": "max"})
    x, rois = normal(rng, 2, 11, 9, 12), np.sort(rng.uniform(-6, 30, (20, 2, 2)), 1).reshape(20, 4).astype(F32)
    rois[0] = 4
    images = rng.integers(0, 2, 20)
    compiled = agree(model, [x, rois, images], [x, rois[:0], images[:0]])
    for image in -1, 2:
        with pytest.raises(qfuse.Error, match="a batch index is out of bounds"):
            compiled.run([x, rois[:1], I64([image])])
    assert all(np.isnan(y).all() for y in compiled.run([x, F32([[1, 1, np.nan, 5]]), I64([0])]))


def test_deform_conv(rng):
    g = Graph(19)
    x = g.input("x", F32, ["b", 12, "h", "w"])
    offsets, mask = g.input("offsets", F32, ["b", 36, "p", "q"]), g.input("mask", F32, ["b", 18, "p", "q"])
    window = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 1, 1], "offset_group": 3}
    model = g.model(
        g.DeformConv(x, normal(rng, 4, 6, 3, 2), offsets, normal(rng, 4), mask, group=2, **window),
        g.DeformConv(x, normal(rng, 5, 12, 3, 2), offsets, **window),
    )
    feed = [normal(rng, 2, 12, 7, 6), 2 * normal(rng, 2, 36, 4, 5), normal(rng, 2, 18, 4, 5)]
    compiled = agree(model, feed)
    feed[1][0, 0, 0, 0] = np.nan
    assert np.isnan(compiled.run(feed)[1]).sum() == 5
    with pytest.raises(qfuse.Error, match="the offsets do not fit"):
        compiled.run([normal(rng, 2, 12, 7, 7), *feed[1:]])


def test_scalar_loops_need_no_kernel(check, run, rng, tmp_path):
    g = Graph()
    x = g.input("x", F32, ["a", "b", 1])
    model = g.model(g.TopK(x, [2], axis=1, outputs=2)[0], g.Unique(x), g.DFT(x))
    feed = [normal(rng, 3, 6, 1)]
    imported = tool("qfuse-translate", "--import-onnx", save(model, tmp_path)).stdout
    upstream = tool("qfuse-opt", "--qfuse-fuse", "--qfuse-to-linalg", "--canonicalize", input=imported).stdout
    assert "scf.while" in upstream and "= qfuse" not in upstream
    for got, want in zip(run(upstream, feed).outputs, check(model, feed).outputs, strict=True):
        assert_close(got, want)
