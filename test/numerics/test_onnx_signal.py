"""Spectra against NumPy, and windows and mel filters against ONNX Runtime, on dynamic extents."""

import numpy as np
import pytest
import qfuse
from harness import Graph, assert_close, reference
from stock import qfuse_opt

F32, I64 = np.float32, np.int64


def parts(z):
    return np.stack([z.real, z.imag], -1)


@pytest.mark.parametrize("as_linalg", [False, True])
def test_dft_of_any_length_and_axis(rng, as_linalg):
    g = Graph(20)
    x, length, axis = g.input("x", np.float64, ["a", "b", 2]), g.input("length", I64, []), g.input("axis", I64, [])
    model = g.model(
        g.DFT(x, length, axis),
        g.DFT(x, length, axis, inverse=1),
        g.DFT(g.Slice(x, [0], [1], [2]), length, axis, onesided=1),
        g.DFT(x, length, axis, inverse=1, onesided=1),
    )
    if as_linalg:
        model = qfuse_opt(qfuse.ir(model, "imported", weights=True), "--qfuse-to-linalg").encode()
    compiled = qfuse.compile(model, threads=2)
    z = rng.standard_normal((37, 6)) + 1j * rng.standard_normal((37, 6))
    for n, along in [
        (1, 0),
        (2, 1),
        (3, 0),
        (8, 1),
        (13, 1),
        (32, 0),
        (37, 0),
        *[(1000, 1), (4096, 0)] * (not as_linalg),
    ]:
        wanted = [parts(f(y, n, along)) for f, y in [(np.fft.fft, z), (np.fft.ifft, z), (np.fft.rfft, z.real)]]
        wanted.append(np.fft.irfft(z, n, along)[..., None])
        for got, want in zip(compiled.run([parts(z), I64(n), I64(along)]), wanted, strict=True):
            assert_close(got, want, 1e-12)
    for n, along, message in [(0, 0, "length must lie between"), (4, 2, "the axis is out of range")]:
        with pytest.raises(qfuse.Error, match=message):
            compiled.run([parts(z), I64(n), I64(along)])


@pytest.mark.parametrize(("dtype", "length", "tolerance"), [(F32, 20, 1e-7), (np.float16, 16, 5e-4)])
def test_stft(rng, dtype, length, tolerance):
    g, window = Graph(), np.hanning(length).astype(dtype)
    compiled = qfuse.compile(g.model(g.STFT(g.input("x", dtype, ["b", "n"]), 5, window)), threads=2)
    for shape in (1, length), (3, 999):
        x = rng.standard_normal(shape).astype(dtype)
        x[0, 500:501] = np.nan
        frames = np.lib.stride_tricks.sliding_window_view(x.astype(np.float64), length, 1)[:, ::5]
        [got], want = compiled.run([x]), parts(np.fft.rfft(frames * window))
        # Whether a NaN reaches both parts of each bin depends on the algorithm.
        spoiled = np.isnan(frames).any(-1)
        assert np.isnan(got[spoiled]).any(-1).all()
        assert_close(got[~spoiled], want[~spoiled].astype(dtype), 2 * tolerance)
    with pytest.raises(qfuse.Error, match="shorter than a frame"):
        compiled.run([np.zeros((1, length - 1), dtype)])


def test_the_angle_of_a_real_bin_is_that_of_pytorch():
    g = Graph()
    bins = g.STFT(g.input("x", F32, [1, "n"]), 4, np.ones(4, F32))
    real, imaginary = (g.Gather(bins, I64(part), axis=3) for part in (0, 1))
    # This is how PyTorch exports `angle`.
    angle, zero, pi = g.Atan(g.Div(imaginary, real)), F32(0), F32(np.pi)
    turned = g.Where(g.Greater(imaginary, zero), g.Add(angle, pi), g.Sub(angle, pi))
    [got] = qfuse.compile(g.model(g.Where(g.Less(real, zero), turned, angle))).run([F32([[-1, 0, 0, 0, 0, 0, 0, 0]])])
    assert_close(got[0, 0], np.full(3, np.pi, F32))
    assert np.isfinite(got).all()


def test_windows_and_mel_filters():
    g = Graph()
    size, top = g.input("size", I64, []), g.input("top", F32, [])
    windows = [op(size, periodic=p) for op in (g.HannWindow, g.HammingWindow, g.BlackmanWindow) for p in (0, 1)]
    model = g.model(*windows, g.MelWeightMatrix(40, size, 16000, 20.0, top))
    compiled = qfuse.compile(model)
    for feed in [I64(400), F32(7600)], [I64(33), F32(4000)]:
        for got, want in zip(compiled.run(feed), reference(model, feed), strict=True):
            assert_close(got, want)
    with pytest.raises(qfuse.Error, match="half the sample rate"):
        compiled.run([I64(400), F32(12000)])
