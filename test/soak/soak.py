"""Puts qfuse under load, and prints the figures as a table. Each trial has a process of its own.

python test/soak/soak.py [TRIAL...]
"""

import logging
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = map(
    str, (ROOT, ROOT / "test/numerics", Path(os.environ.get("QFUSE_BUILD_DIR", ROOT / "build"), "python"))
)

import numpy as np  # noqa: E402
import onnx  # noqa: E402
import qfuse  # noqa: E402
from harness import Graph, save, tool  # noqa: E402
from small_models import tokens, transformer  # noqa: E402

from benchmarks import cpu, graphs  # noqa: E402
from test.models.quantize import quantize  # noqa: E402

KERNELS = "auto", "onednn"


def mebibytes(field="VmRSS"):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def growth_during(action):
    """The seconds that `action` takes, and how far the process's peak memory rises above its start."""
    Path("/proc/self/clear_refs").write_text("5")
    before, start = mebibytes(), time.process_time()
    action()
    return time.process_time() - start, mebibytes("VmHWM") - before


def in_child(action, seconds=300):
    """What `action` gives in a forked child, or None if that hangs or dies."""
    context = multiprocessing.get_context("fork")
    reading, writing = context.Pipe(duplex=False)
    child = context.Process(target=lambda: writing.send(action()))
    child.start()
    child.join(seconds)
    child.kill()
    return reading.recv() if reading.poll() else None


def threads(folder):
    feeds = [tokens(1 + i % 4, 1 + i % 61, seed=i) for i in range(400)]
    for kernels in KERNELS:
        with ThreadPoolExecutor(8) as pool:
            made = [pool.submit(qfuse.compile, transformer(2), count, kernels=kernels) for count in (1, 2)]
            models = [future.result() for future in made]
            calls = [(model, feed) for feed in feeds for model in models]
            shared = list(pool.map(lambda call: call[0].run(call[1])[0], calls))
        wrong = sum(not np.array_equal(got, m.run(feed)[0]) for got, (m, feed) in zip(shared, calls, strict=True))
        counts = [model.report["threads"] for model in models]
        what = f"8 threads on two models of {counts[0]} and {counts[1]} threads, kernels {kernels}"
        yield what, f"{wrong} of {len(calls)} answers differ from one thread's", not wrong and counts == [1, 2]


def affinity(folder):
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    count = qfuse.compile(transformer()).report["threads"]
    yield "the default thread count, pinned to one CPU", str(count), count == 1


def fork(folder):
    for kernels in KERNELS:
        model, feed, done = qfuse.compile(transformer(), 2, kernels=kernels), tokens(2, 100), []
        [wanted] = model.run(feed)

        def keep_busy(model=model, done=done):
            while not done:
                model.run(tokens(1, np.random.randint(1, 300)))

        def answers(model=model, feed=feed, wanted=wanted):
            return np.allclose(model.run(feed)[0], wanted, atol=1e-4)

        with ThreadPoolExecutor(1) as pool:
            pool.submit(keep_busy)
            right = sum(bool(in_child(answers, seconds=20)) for _ in range(50))
            done.append(True)
        yield f"50 forks while another thread runs the model, kernels {kernels}", f"{right} right answers", right == 50


def levels_off(what, count, step):
    """Over the second half, memory may grow by 2%."""
    marks = []
    for index in range(count):
        step(index)
        if (index + 1) % (count // 4) == 0:
            marks.append(mebibytes())
    return what, ", ".join(f"{mark:.0f}" for mark in marks) + " MiB after each quarter", marks[3] <= 1.02 * marks[1]


def shuffled(feeds):
    """Every one of the feeds, in twenty different orders."""
    order = np.random.default_rng(0).permuted(np.tile(np.arange(len(feeds)), (20, 1)), axis=1)
    return [feeds[index] for index in order.ravel()]


def ragged_tokens():
    """500 shapes, of which the last is the largest."""
    return [tokens(batch, length) for batch in range(1, 6) for length in range(1, 101)]


def ragged_images():
    """500 shapes, of which the last is the largest."""
    normal = partial(np.random.default_rng(0).standard_normal, dtype=np.float32)
    return [{"x": normal((1, 3, height, width))} for height in range(8, 33) for width in range(13, 33)]


def shapes(folder):
    calls = shuffled(ragged_tokens())
    for kernels in KERNELS:
        run = qfuse.compile(transformer(), kernels=kernels).run
        what = f"10,000 calls on 500 shapes, kernels {kernels}"
        yield levels_off(what, len(calls), lambda index, run=run: run(calls[index]))


def convolutions(width=32):
    """A stem, a residual block of a 3×3, a depthwise and a 1×1 convolution, and a strided one."""
    random, g = np.random.default_rng(0), Graph()

    def conv(x, channels, size, **attributes):
        weights = random.standard_normal((width, channels, size, size), np.float32) / (size * channels**0.5)
        return g.Conv(x, weights, random.standard_normal(width, np.float32), pads=[size // 2] * 4, **attributes)

    x = g.Relu(conv(g.input("x", np.float32, [1, 3, "height", "width"]), 3, 3))
    block = conv(g.Relu(conv(g.Relu(conv(x, width, 3)), 1, 3, group=width)), width, 1)
    return g.model(conv(g.Relu(g.Add(block, x)), width, 3, strides=[2, 2]))


def serve(path, kernels, calls):
    """The peak memory over the calls, whether and how it levels off, and the model's report."""
    model = qfuse.compile(path, kernels=kernels)
    # The compiler's own peak would hide what the calls add.
    Path("/proc/self/clear_refs").write_text("5")
    _, marks, flat = levels_off("", len(calls), lambda index: model.run(calls[index]))
    report = model.report
    in_int8 = [kernel["implementation"] for kernel in report["kernels"] if kernel["arithmetic"] == "int8"]
    onednn = any(name.startswith("onednn") for name in in_int8)
    return {"peak": mebibytes("VmHWM"), "marks": marks, "flat": flat, "int8": bool(in_int8), "onednn": onednn}


def int8_shapes(folder, name, source, form, feeds):
    """Each figure comes from a child of its own, forked before any model is loaded."""
    logging.disable(logging.WARNING)
    source = save(source, folder)
    # Without VNNI, oneDNN's sums are exact only for weights of seven bits, so it would not run with eight.
    cases = [("auto", 8), ("own", 8), ("onednn", 8)] if cpu.find_host().vnni else [("auto", 8), ("onednn", 7)]
    for kernels, bits in cases:
        path = folder / f"{form}-{kernels}.onnx"
        in_child(partial(quantize, source, path, form, feeds[-4:], seven_bits=bits == 7))
        what = f"10,000 int8 calls on 500 shapes: {name}, {bits}-bit weights, kernels {kernels}"
        one = in_child(partial(serve, path, kernels, feeds[-1:] * 20), seconds=10)
        many = one and in_child(partial(serve, path, kernels, shuffled(feeds)), seconds=120)
        if not many:
            yield what, "the calls failed, or took too long", False
        elif not many["int8"]:
            yield what, "no kernel ran in int8", False
        elif kernels == "onednn" and not many["onednn"]:
            yield what, "no int8 kernel of oneDNN ran", False
        else:
            ratio = many["peak"] / one["peak"]
            figure = f"{ratio:.2f}× the largest shape's {one['peak']:.0f} MiB; {many['marks']}"
            yield what, figure, ratio <= 1.2 and many["flat"]


def int8_matmuls(folder):
    for name, form in ("dynamic matmuls", "dynamic"), ("static matmuls", "qdq"):
        yield from int8_shapes(folder, name, transformer(width=128), form, ragged_tokens())


def int8_convolutions(folder):
    yield from int8_shapes(folder, "static convolutions", convolutions(), "qdq", ragged_images())


def loads(folder):
    source = save(transformer(width=256), folder)
    tool("qfuse-compile", source, "-o", folder / "model.so", check=True)
    for how, path in ("with the JIT", source), ("of a library", folder / "model.so"):
        yield levels_off(f"200 loads and unloads {how}", 200, lambda _, path=path: qfuse.compile(path).run(tokens()))


def layers(folder):
    qfuse.compile(transformer())
    costs = []
    for count in 12, 120:
        path = in_child(lambda count=count: save(transformer(count), folder))
        costs.append(in_child(lambda path=path: growth_during(lambda: qfuse.compile(path)), seconds=600))
    for what, unit, few, many in zip(("CPU time", "memory"), ("s", "MiB"), *costs, strict=True):
        yield f"{what} to compile 12 and 120 layers", f"{few:.2f} and {many:.2f} {unit}", many <= 15 * few


def attention(folder):
    model = qfuse.compile(graphs.attention(16384), require="attention:1")
    operand = np.random.default_rng(0).standard_normal(model.inputs[0].shape, np.float32)
    extra = growth_during(lambda: model.run([operand] * 3))[1] - operand.nbytes / 2**20
    yield "attention at length 16,384, 12 heads of 64", f"{extra:.0f} MiB beyond its operands", extra * 2**20 < 100e6


def large(folder):
    rows, width, g = 600_000, 1024, Graph()
    table = np.memmap(folder / "table", np.float32, "w+", shape=(rows, width))
    table[-1] = np.arange(width)
    table.flush()
    stored = onnx.TensorProto(name="table", data_type=onnx.TensorProto.FLOAT, dims=table.shape)
    stored.data_location = onnx.TensorProto.EXTERNAL
    stored.external_data.add(key="location", value="table")
    g.initializers.append(stored)
    source = save(g.model(g.Gather("table", g.input("ids", np.int64, [1]))), folder)
    tool("qfuse-compile", source, "-o", folder / "model.so", check=True)
    right = [np.array_equal(qfuse.compile(path).run([[-1]])[0], table[-1:]) for path in (source, folder / "model.so")]
    what = f"{table.nbytes / 1e9:.1f} GB of external data, with the JIT and as a library"
    yield what, f"{sum(right)} of 2 read the last row", all(right)


TRIALS = {
    trial.__name__: trial
    for trial in (threads, affinity, fork, shapes, int8_matmuls, int8_convolutions, loads, layers, attention, large)
}


def run_here(name):
    failed = False
    with tempfile.TemporaryDirectory() as folder:
        for what, figure, holds in TRIALS[name](Path(folder)):
            print(f"| {what} | {figure} | {'yes' if holds else '**no**'} |", flush=True)
            failed |= not holds
    return failed


def main(names):
    if unknown := [name for name in names if name not in TRIALS]:
        return f"error: there is no trial '{unknown[0]}'; choose from {', '.join(TRIALS)}"
    if len(names) == 1:
        return run_here(names[0])
    print("| trial | result | holds |\n| --- | --- | --- |", flush=True)
    return any([subprocess.run([sys.executable, __file__, name]).returncode for name in names or TRIALS])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
