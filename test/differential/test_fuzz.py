"""A seeded minute of the differential fuzzer, and proof that it sees and shrinks wrong answers."""

import contextlib
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from .campaign import Campaign, settings_of
from .case import KERNELS, Case, Settings, load
from .generate import generate
from .judge import Judge
from .worker import Workers

ROOT = Path(__file__).resolve().parents[2]
FUZZ = [sys.executable, "-m", "test.differential"]
SETTINGS = Settings(True, "auto", "portable", 2)


@pytest.fixture(scope="module")
def workers():
    with contextlib.closing(Workers()) as workers:
        yield workers


def case_of(text, **feed):
    return Case(onnx.parser.parse_model('<ir_version: 11, opset_import: ["": 23]> g ' + text), [feed])


def ops(case):
    return [node.op_type for node in case.model.graph.node]


def test_a_minute_finds_nothing(tmp_path):
    flags = ["--graphs", "80", "--seconds", "inf", "--output", tmp_path]
    result = subprocess.run([*FUZZ, *flags], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.startswith("80 graphs, 320 compiles")
    # Bounds that had grown wide, or graphs that no longer fused, would pass anything.
    for kind in ("float32", "float16", "integer"):
        assert float(re.search(kind + r" ([\d.]+)%", result.stdout)[1]) > 90
    for name in "attention bn_relu fold_norm layer_norm quantized_conv quantized_matmul onednn:conv".split():
        assert f" {name} " in result.stdout


def attention(name, dtype):
    rng = np.random.default_rng(0)
    feed = {name: rng.standard_normal((9, 16)).astype(dtype) for name in "qkv"}
    feed["q"] /= 4
    feed["q"][0, 0] = np.nan
    body = "t = Transpose<perm = [1, 0]>(k) s = MatMul(q, t) p = Softmax(s) y = MatMul(p, v)"
    return case_of(f"({name}[9, 16] q, {name}[9, 16] k, {name}[9, 16] v) => ({name}[9, 16] y) {{ {body} }}", **feed)


@pytest.mark.parametrize("name, dtype, bound", [("float", np.float32, 1e-4), ("float16", np.float16, 4e-3)])
def test_the_judge_refuses_any_element_past_the_contract(workers, name, dtype, bound):
    case = attention(name, dtype)
    outcome = workers.run(case, SETTINGS)
    assert outcome.report["fused"]["attention"] == 1 and Judge()(case, outcome) is None
    [[right]] = outcome.outputs

    def verdict(at, value):
        outcome.outputs = [[right.copy()]]
        outcome.outputs[0][0][at] = value
        return Judge()(case, outcome).kind

    # A quarter more than the bound covers the right answer's own error.
    step = 1.25 * bound * np.nanmax(abs(right))
    for row, column in np.ndindex(8, 16):
        assert verdict((row + 1, column), right[row + 1, column] + step * (-1) ** column) == "wrong"
    assert verdict((0, 5), 0) == "lost-nan"
    assert verdict((1, 5), np.nan) == verdict((1, 5), np.inf) == "not-finite"


def test_the_judge_wants_exact_integer_sums_and_shapes(workers):
    feed = {"a": np.full((2, 300), 255, np.uint8), "b": np.full((300, 3), 127, np.int8)}
    case = case_of("(uint8[2, 300] a, int8[300, 3] b) => (int32[2, 3] y) { y = MatMulInteger(a, b) }", **feed)
    outcome = workers.run(case, SETTINGS)
    assert Judge()(case, outcome) is None
    [[right]] = outcome.outputs
    for kind, wrong in (("wrong", right + np.eye(2, 3, dtype=np.int32)), ("shape", right.T)):
        outcome.outputs = [[wrong]]
        assert Judge()(case, outcome).kind == kind


def test_a_planted_fault_is_found_and_shrunk(workers, tmp_path):
    def run_with_fault(case, settings):
        """A compiler that takes a softmax for its logarithm."""
        model = onnx.ModelProto.FromString(case.model.SerializeToString())
        for node in model.graph.node:
            node.op_type = "LogSoftmax" if node.op_type == "Softmax" else node.op_type
        return workers.run(Case(model, case.feeds), settings)

    seed = next(seed for seed in range(99) if "Softmax" in ops(generate(seed))[5:])
    assert Campaign(run_with_fault, ["portable"], tmp_path).fuzz(seed)
    case, settings = load(tmp_path / str(seed))
    assert ops(case) == ["Softmax"] and sum(x.size for feed in case.feeds for x in feed.values()) <= 4
    assert Judge()(case, run_with_fault(case, settings))
    assert subprocess.run([*FUZZ, "--replay", tmp_path / str(seed)], cwd=ROOT).returncode == 0


def test_refusals_and_crashes_are_findings(workers):
    text = "(float[N] x) => (float[2] y) { y = Relu(x) }"
    case = case_of(text, x=np.ones(2, np.float32))
    assert Judge()(case, workers.run(case_of(text, x=np.ones(2, np.int8)), SETTINGS)).kind == "refusal"
    process, _ = workers._running[SETTINGS.isa]
    os.kill(process.pid, signal.SIGKILL)
    assert Judge()(case, workers.run(case, SETTINGS)).kind == "crash"
    assert Judge()(case, workers.run(case, SETTINGS)) is None


def test_seeds_repeat_and_reach_every_setting():
    isas = ["portable", "avx2", "avx512"]
    assert generate(5).model == generate(5).model != generate(6).model
    reached = {settings for seed in range(300) for settings in settings_of(seed, isas)}
    assert len(reached) == 2 * len(KERNELS) * len(isas) * 4
