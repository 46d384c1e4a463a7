"""Integer sums against NumPy in int64, on every kernel that this machine can run."""

import itertools

import numpy as np
import pytest
from harness import Graph, assert_close

I8, U8 = np.int8, np.uint8


def uniform(rng, dtype, shape):
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max + 1, shape).astype(dtype)


def inputs_for(rng, dtype, shape):
    """Half are the highest integer, with which a 16-bit sum overflows first."""
    return np.where(rng.random(shape) < 0.5, np.iinfo(dtype).max, uniform(rng, dtype, shape)).astype(dtype)


def trained(rng, dtype, shape, deviation):
    middle = 0 if dtype == I8 else 128
    return np.clip(np.rint(rng.normal(middle, deviation, shape)), middle - 128, middle + 127).astype(dtype)


def centered(tensor, zero):
    return tensor.astype(np.int64) - np.asarray(zero).astype(np.int64)


def convolve(x, w, strides, dilations, pads, groups):
    rank = x.ndim - 2
    x = np.pad(x, [(0, 0), (0, 0), *zip(pads[:rank], pads[rank:], strict=True)])
    spans = [(extent - 1) * dilation + 1 for extent, dilation in zip(w.shape[2:], dilations, strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(x, spans, axis=range(2, x.ndim))
    windows = windows[(..., *(slice(None, None, step) for step in (*strides, *dilations)))]
    image = windows.shape[2 : 2 + rank]
    windows = windows.reshape(len(x), groups, w.shape[1], np.prod(image), -1)
    sums = np.einsum("ngcpt,goct->ngop", windows, w.reshape(groups, len(w) // groups, w.shape[1], -1))
    return sums.reshape(len(x), len(w), *image)


class Products:
    """A model with one output for each product, and what each must be."""

    def __init__(self, rng):
        self.rng, self.graph, self.inputs, self.outputs, self.wanted = rng, Graph(), {}, [], []

    def feed(self, value):
        name = self.graph.input(f"x{len(self.inputs)}", value.dtype, value.shape)
        self.inputs[name] = value
        return name

    def matmul(self, x, w, x_zero=0, w_zero=0, variable=()):
        x_zero, w_zero = np.asarray(x_zero, x.dtype), np.asarray(w_zero, w.dtype)
        rest = {"w": w, "x_zero": x_zero, "w_zero": w_zero}
        operands = [self.feed(value) if name in variable else value for name, value in rest.items()]
        self.outputs.append(self.graph.MatMulInteger(self.feed(x), *operands))
        self.wanted.append(centered(x, x_zero[:, None] if x_zero.ndim == 1 else x_zero) @ centered(w, w_zero))

    def conv(self, x, w, x_zero=0, w_zero=0, group=1, **window):
        rank = x.ndim - 2
        window = {"strides": [1] * rank, "dilations": [1] * rank, "pads": [0] * 2 * rank} | window
        x_zero, w_zero = np.asarray(x_zero, x.dtype), np.asarray(w_zero, w.dtype)
        self.outputs.append(self.graph.ConvInteger(self.feed(x), w, x_zero, w_zero, group=group, **window))
        weights = centered(w, w_zero.reshape(-1, *[1] * (rank + 1)))
        self.wanted.append(convolve(centered(x, x_zero), weights, *window.values(), group))

    def run(self, run, *flags):
        return run(self.graph.model(*self.outputs), self.inputs, *flags)

    def check(self, run, *flags):
        """Gives the kernels that summed."""
        result = self.run(run, *flags)
        for got, want in zip(result.outputs, self.wanted, strict=True):
            assert_close(got, want.astype(np.int32))
        kernels = [kernel for kernel in result.report["kernels"] if kernel["arithmetic"] == "int8"]
        assert len(kernels) == len(self.outputs) and all(kernel["reason"] for kernel in kernels)
        return kernels


@pytest.fixture(params=["default", "threads", "portable", "onednn"])
def flags(request, monkeypatch):
    if request.param == "portable":
        monkeypatch.setenv("QFUSE_MAX_ISA", "portable")
    return {"threads": ["--threads", 3], "onednn": ["--kernels", "onednn"]}.get(request.param, [])


def test_matmul(run, rng, flags):
    products = Products(rng)
    # Tiles, blocks and panels with every remainder, under weights that need each span and number of corrections.
    shapes = [(1, 64, 40), (7, 33, 17), (50, 160, 70), (263, 96, 130), (5, 1, 1), (130, 2080, 16)]
    for (rows, depth, columns), deviation in itertools.product(shapes, (4, 9, 25, 40, 200)):
        products.matmul(inputs_for(rng, U8, (rows, depth)), trained(rng, I8, (depth, columns), deviation))
    for left, right in itertools.product((I8, U8), repeat=2):
        x, w = inputs_for(rng, left, (19, 48)), trained(rng, right, (48, 21), 35)
        products.matmul(x, w, uniform(rng, left, ()), trained(rng, right, (), 9))
        products.matmul(x, w, uniform(rng, left, 19), trained(rng, right, 21, 9))
        products.matmul(x, w, 7, np.iinfo(right).min)
        for variable in (["w"], ["x_zero", "w_zero"]):
            products.matmul(x, w, uniform(rng, left, ()), uniform(rng, right, 21), variable)
    for extreme in (127, -128):
        products.matmul(np.full((9, 64), 255, U8), np.full((64, 16), extreme, I8))
    products.matmul(inputs_for(rng, I8, (2, 3, 5, 20)), trained(rng, I8, (20, 9), 30), 3)
    products.matmul(inputs_for(rng, U8, (2, 1, 9, 7)), uniform(rng, I8, (1, 3, 7, 18)), 200, -5, ["w"])
    products.matmul(inputs_for(rng, U8, (2, 9, 32)), trained(rng, I8, (2, 32, 18), 35), 200, -5)
    products.check(run, *flags)


def test_sums_at_the_limit_of_16_bits(run, rng):
    """Each column's weights add up to just below or just above what a 16-bit sum of 2, 8 or 16 terms holds."""
    products = Products(rng)
    for terms, sign in itertools.product((2, 8, 16), (1, -1)):
        w = np.zeros((512, 16), np.int64)
        depths = [4 * (term // 2) + term % 2 for term in range(terms)]
        for column in range(16):
            total = 121 + column
            w[depths, column] = sign * (total // terms + (np.arange(terms) < total % terms))
        products.matmul(np.full((13, 512), 255, U8), w.astype(I8))
    products.check(run)


def test_conv(run, rng, flags):
    products = Products(rng)
    layers = [
        ((2, 3, 23, 30), (20, 3, 7, 7), {"strides": [2, 2], "pads": [3, 3, 3, 3]}),
        ((1, 32, 9, 11), (70, 32, 1, 1), {}),
        ((1, 16, 9, 11), (8, 16, 1, 1), {"strides": [2, 1]}),
        ((2, 24, 14, 13), (33, 24, 3, 3), {"pads": [1, 0, 2, 1]}),
        ((1, 6, 12, 12), (9, 2, 3, 2), {"group": 3, "dilations": [2, 3], "pads": [4, 4, 0, 0]}),
        ((2, 75, 8, 9), (75, 1, 3, 3), {"group": 75, "strides": [1, 2], "pads": [1, 1, 1, 1]}),
        ((1, 4, 7, 7), (8, 1, 3, 3), {"group": 4}),
        ((3, 5, 17), (6, 5, 4), {"pads": [5, 1]}),
        ((1, 2, 5, 6, 7), (3, 2, 2, 3, 3), {"pads": [1, 1, 1, 0, 1, 0]}),
    ]
    for (image, filters, window), (left, right) in itertools.product(layers, [(U8, I8), (I8, U8)]):
        w_zero = trained(rng, right, filters[0], 6) if right == U8 else 0
        x, w = inputs_for(rng, left, image), trained(rng, right, filters, 35)
        products.conv(x, w, uniform(rng, left, ()), w_zero, **window)
    products.check(run, *flags)


@pytest.mark.parametrize("isa", ["avx2", "portable"])
def test_winograd(run, rng, monkeypatch, isa):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    monkeypatch.setenv("QFUSE_MAX_ISA", isa)
    products = Products(rng)
    for left, image, outputs, pads in [
        (U8, (2, 32, 14, 14), 70, [1, 1, 1, 1]),
        (I8, (1, 37, 31, 21), 33, [0, 2, 1, 0]),
        (U8, (1, 32, 6, 210), 32, [1, 1, 1, 1]),
    ]:
        x, w = inputs_for(rng, left, image), uniform(rng, I8, (outputs, image[1], 3, 3))
        products.conv(x, w, uniform(rng, left, ()), 5, pads=pads)
    # The largest weights and sums that are allowed, under the inputs with the largest transform; then larger ones.
    extremes = np.tile(np.array([255, 255, 0, 0], U8), 4)
    for channels, weight in [(64, 227), (115, 127), (64, 228), (116, 127)]:
        x = np.stack([np.full((16, 16), 255, U8), extremes[:, None] ^ ~extremes])[:, None].repeat(channels, 1)
        products.conv(x, np.full((32, channels, 3, 3), weight, U8))
    kernels = products.check(run, "--threads", 2)
    assert ["winograd" in kernel["implementation"] for kernel in kernels] == [True] * 5 + [False] * 2


def test_empty_operands(run, rng):
    g = Graph()
    x, w = g.input("x", U8, ["rows", "depth"]), g.input("w", I8, ["depth", 3])
    model = g.model(g.MatMulInteger(x, w, U8(9), I8(1)))
    for rows, depth in ((2, 0), (0, 4)):
        result = run(model, [np.ones((rows, depth), U8), np.ones((depth, 3), I8)])
        assert_close(result.outputs[0], np.zeros((rows, 3), np.int32))


@pytest.mark.parametrize("threads", [1, 2])
def test_onednn_where_no_pair_can_saturate(run, rng, threads):
    products = Products(rng)
    for left in (U8, I8):
        small = rng.integers(-64, 65, (100, 37)).astype(I8)
        products.matmul(inputs_for(rng, left, (3, 50, 100)), small, 11)
        products.matmul(inputs_for(rng, left, (1, 100)), (small + np.int16(100)).astype(U8), 11, 100)
        filters = rng.integers(-64, 65, (70, 5, 3, 3)).astype(I8)
        products.conv(inputs_for(rng, left, (2, 5, 70, 60)), filters, 77, pads=[1, 1, 1, 1])
    kernels = products.check(run, "--kernels", "onednn", "--threads", threads)
    assert all(kernel["implementation"].startswith("onednn:") for kernel in kernels)


@pytest.mark.skipif("avx2" not in open("/proc/cpuinfo").read(), reason="needs AVX2")  # noqa: SIM115
@pytest.mark.parametrize("kernels", ["auto", "onednn"])
def test_only_saturating_mode_saturates(run, rng, monkeypatch, kernels):
    # Without VNNI, oneDNN fails the probe.
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    monkeypatch.setenv("QFUSE_MAX_ISA", "avx2")
    products = Products(rng)
    w = np.zeros((64, 32), I8)
    w[:2] = 127
    products.matmul(np.full((32, 64), 255, U8), w)
    (kernel,) = products.check(run, "--kernels", kernels)
    assert kernel["implementation"].startswith("qfuse:exact") and "probe" in kernel["reason"]

    result = products.run(run, "--kernels", kernels, "--int8", "saturating")
    assert_close(result.outputs[0], np.full((32, 32), 32767, np.int32))
    assert "saturating" in result.report["kernels"][0]["reason"]
