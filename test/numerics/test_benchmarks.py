"""The benchmark's checks, on rows that are too small to say anything about speed, and its judging of made-up times."""

import json
import os
import shutil
import sys
from contextlib import closing
from dataclasses import replace
from functools import partial
from statistics import median

import numpy as np
import onnx
import pytest
from harness import BUILD, Graph

from benchmarks import __main__ as command
from benchmarks import accuracy, cpu, figures, files, graphs, measure, neighbor, report, rows, targets
from benchmarks.cpu import Cpu
from benchmarks.worker import Worker
from test.models import catalog

AVX2 = Cpu("Zen 3", ["AVX2"])
SKYLAKE = Cpu("Skylake", ["AVX2", "AVX-512"])
ALDER_LAKE = Cpu("Alder Lake", ["AVX2", "AVX-VNNI"])
ICE_LAKE = Cpu("Ice Lake", ["AVX2", "AVX-512", "VNNI"])
ZEN_5 = Cpu("Zen 5", ["AVX2", "AVX-512", "VNNI", "AVX-VNNI", "bf16"])
EMERALD_RAPIDS = Cpu("Emerald Rapids", [*ZEN_5.features, "AMX"])
ARM = Cpu("Graviton", [])
QUICK = measure.Settings(AVX2, threads=1, rounds=2, turn_ms=1, engines=["*"])
SMALL = rows.Row("small", "attention", (rows.QFUSE, rows.ORT), "small", partial(graphs.attention, 8))


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(catalog, "DEFAULT_CACHE", tmp_path)


def test_qfuse_is_timed_only_if_its_answer_is_right():
    lossy = replace(rows.in_bf16(rows.QFUSE), name="qfuse-bf16")
    result = measure.measure(replace(SMALL, engines=(*SMALL.engines, lossy)), QUICK)
    engines = result["engines"]
    assert len(engines["qfuse"]["rounds_ms"]) == len(engines["ort"]["rounds_ms"]) == 2
    assert "wrong answer" in engines["qfuse-bf16"]["failure"] and "median_ms" not in engines["qfuse-bf16"]
    assert result["operations"] == 4 * 12 * 8 * 8 * 64
    assert figures.find_peer(result) == "ort"
    assert "wrong answer" in report.describe_row("small", result)


def test_an_answer_of_another_shape_or_with_a_nan_fails_in_every_engine():
    checker = accuracy.Checker(SMALL, files.make_feed(SMALL))
    for output in np.zeros(3), np.full((1, 12, 8, 64), np.nan):
        for engine in rows.QFUSE, rows.SATURATING, rows.ORT:
            assert "wrong answer" in checker.find_fault(engine, checker.measure([output]))


@pytest.mark.parametrize("exact, passes, fails", [(0.1, 0.19, 0.21), (0.7, 0.8, 1.0)])
def test_the_limit_of_exact_int8_follows_the_quantizations_own_error(monkeypatch, exact, passes, fails):
    outputs = {"reference": [np.ones(4)], "ort-exact": [np.ones(4) - exact]}
    monkeypatch.setattr(accuracy, "_remember_outputs", lambda row, engine, feed: outputs[engine.name])
    checker = accuracy.Checker(replace(SMALL, float_model="float"), {})
    assert not checker.find_fault(rows.QFUSE, passes) and checker.find_fault(rows.QFUSE, fails)
    assert not checker.find_fault(rows.SATURATING, fails) and not checker.find_fault(rows.ORT, fails)


def test_an_int8_row_is_checked_on_several_inputs(tmp_path, monkeypatch):
    from test.models.quantize import quantize

    g = Graph()
    weights = np.random.default_rng(0).standard_normal((64, 32), np.float32)
    model = g.model(g.MatMul(g.input("x", np.float32, ["batch", 64]), weights))
    onnx.save(onnx.shape_inference.infer_shapes(model), tmp_path / "float.onnx")
    quantize(tmp_path / "float.onnx", tmp_path / "int8.onnx", "dynamic")
    monkeypatch.setattr(catalog, "obtain", lambda name: tmp_path / f"{name}.onnx")
    row = rows.Row("int8", "int8", (rows.QFUSE, rows.ORT_EXACT), "int8", float_model="float")
    result = measure.measure(row, QUICK)

    # The specification's dynamic quantization, with exact sums.
    x = np.stack([files.make_feed(row, seed=seed)["x"] for seed in range(accuracy.INT8_INPUTS)])
    step, weight_step = np.ptp(x, axis=2, keepdims=True) / 255, np.abs(weights).max(axis=0) / 127
    got = (np.round(x / step) * step) @ (np.round(weights / weight_step) * weight_step)
    wanted = np.linalg.norm(got - x @ weights) / np.linalg.norm(x @ weights)
    assert result["engines"]["qfuse"]["error"] == pytest.approx(wanted, rel=0.01)
    assert result["accurate_error"] == pytest.approx(1.2 * wanted, rel=0.01)


def test_a_row_of_products_counts_the_operations_that_ran():
    result = measure.measure(replace(rows.make_products(4, 16, 32), engines=(rows.QFUSE,)), QUICK)
    assert result["arithmetic"] == "int8"
    assert result["engines"]["qfuse"]["fused"]["quantized_matmul"] == 12
    assert result["operations"] == 12 * 2 * 4 * 16 * 32
    # The profile also counts the input's quantize and the output's dequantize.
    assert result["engines"]["qfuse"]["operations"] == pytest.approx(result["operations"], rel=0.01)


def test_the_neighbor_holds_one_cpu_and_ends():
    with neighbor.running() as process:
        assert os.sched_getaffinity(process) == {neighbor.choose_cpus()[-1]}
    with pytest.raises(ProcessLookupError):
        os.sched_getaffinity(process)


def test_a_busy_row_is_timed_alone_and_beside_the_neighbor(monkeypatch):
    monkeypatch.setattr(measure, "NEIGHBOR_TURN_MS", 5)
    result = measure.measure(replace(SMALL, section="busy", engines=(rows.QFUSE,), neighbor=True), QUICK)
    times = result["engines"]["qfuse"]
    assert result["threads"] == 2 and 0 < times["beside_mean_ms"] <= times["beside_worst_ms"]
    assert f"{times['beside_mean_ms'] / times['mean_ms']:.2f}×" in report.describe_row("small", result)


def test_the_baseline_must_come_from_its_own_build(tmp_path):
    row = replace(SMALL, engines=(rows.BASELINE,))
    assert measure.choose_engines(row, QUICK) == []

    def run(build):
        return measure.measure(row, replace(QUICK, baseline=build))["engines"]["qfuse-baseline"]

    shutil.copytree(BUILD / "python/qfuse", tmp_path / "python/qfuse", ignore=shutil.ignore_patterns("bin"))
    assert f"outside {tmp_path}" in run(tmp_path)["failure"]
    (tmp_path / "lib").mkdir()
    for name in "libQFuseCAPI.so", "libQFuseRuntime.so":
        shutil.copy(BUILD / "lib" / name, tmp_path / "lib")
    assert run(tmp_path)["median_ms"] > 0


def test_appending_keeps_each_cpus_rows_apart(tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "ROWS", [*rows.ROWS, SMALL, replace(SMALL, name="other")])
    monkeypatch.setattr(measure, "measure", lambda row, settings: timed(10, ort=20) | {"section": row.section})
    monkeypatch.setattr(command, "find_versions", lambda: {"qfuse": "1"})
    for host, name in (AVX2, "small"), (ZEN_5, "small"), (AVX2, "other"):
        monkeypatch.setattr(cpu, "parse", lambda text, host=host: host)
        monkeypatch.setattr(sys, "argv", ["benchmarks", name, "--append", "--no-chart", "--output", str(tmp_path)])
        assert not command.main()
    machines = json.loads((tmp_path / "results.json").read_text())["machines"]
    assert [list(machine["rows"]) for machine in machines.values()] == [["small", "other"], ["small"]]
    headings = [line for line in (tmp_path / "results.md").read_text().splitlines() if line.startswith("## ")]
    assert headings == ["## AVX2: Zen 3", "## AVX2, AVX-512, VNNI, AVX-VNNI, bf16: Zen 5"]

    (tmp_path / "results.json").write_text('{"version": 1, "rows": {}}')
    with pytest.raises(SystemExit, match="another version"):
        command.main()


@pytest.mark.parametrize(
    "flags, features, vnni, bf16",
    [
        ("avx2 fma", ["AVX2"], False, False),
        ("avx2 fma avx512f", ["AVX2"], False, False),
        ("avx2 fma avx_vnni", ["AVX2", "AVX-VNNI"], True, False),
        ("avx512f avx512bw avx512dq avx512vl avx512_vnni avx512_bf16", ["AVX-512", "VNNI", "bf16"], True, True),
        ("amx_tile amx_int8 amx_bf16", ["AMX"], True, True),
        ("sse2", [], False, False),
    ],
)
def test_the_cpu_is_named_with_its_features(flags, features, vnni, bf16):
    found = cpu.parse(
        f"cpu family\t: 25\nmodel\t\t: 1\nmodel name\t: AMD EPYC\nflags\t\t: {flags}\npower management:\n"
    )
    assert found == Cpu("AMD EPYC (family 25, model 1)", features)
    assert (found.vnni, found.bf16) == (vnni, bf16)


@pytest.mark.parametrize(
    "name, host, wanted",
    [
        ("resnet-50", ZEN_5, "qfuse ort openvino"),
        ("resnet-50-int8-qdq", AVX2, "qfuse qfuse-saturating ort ort-exact openvino"),
        ("resnet-50-int8-qdq", ICE_LAKE, "qfuse qfuse-onednn ort ort-exact openvino"),
        ("resnet-50-int8-qdq", ZEN_5, "qfuse qfuse-onednn ort ort-exact openvino openvino-bf16"),
        ("resnet-50-bf16", ZEN_5, "qfuse qfuse-onednn openvino-bf16"),
        ("busy-resnet-50", AVX2, "qfuse qfuse-onednn ort"),
    ],
)
def test_the_engines_follow_the_cpu(name, host, wanted):
    [row] = rows.select([name])
    engines = measure.choose_engines(rows.keep_compared(row, host), replace(QUICK, cpu=host))
    assert [engine.name for engine in engines] == wanted.split()


def test_an_engine_that_is_named_runs_on_any_cpu():
    [row] = rows.select(["resnet-50-int8-qdq"])
    assert measure.choose_engines(row, replace(QUICK, engines=["openvino-bf16"])) == [rows.OPENVINO_BF16]


def timed(qfuse, errors=None, **others):
    """A made-up row. An engine has a time or one for each round, and an error of 0.1 unless `errors` gives another."""
    engines = {}
    for key, times in {"qfuse": qfuse, **others}.items():
        rounds = times if isinstance(times, list) else [times]
        engines[key.replace("_", "-")] = {
            "peer": not key.startswith("qfuse"),
            "saturates": key == "qfuse_saturating",
            "error": (errors or {}).get(key, 0.1),
            "median_ms": median(rounds),
            "spread": 0,
            "rounds_ms": rounds,
        }
    facts = {"section": "int8", "threads": 2, "rounds": 1, "operations": 0, "traffic": 0, "peak_gops": None}
    return {"engines": engines, "arithmetic": "int8", "accurate_error": 0.12, **facts}


def judge(measured, host, start=""):
    """The figure, the bound and the verdict of each target whose name starts so."""
    found = [target for target in targets.judge(measured, host) if target.work.startswith(start)]
    return [(round(target.measured, 2), target.bound, target.met) for target in found]


def test_the_peer_is_chosen_by_its_error_and_not_its_name():
    def find(**errors):
        row = timed(10, errors, qfuse_saturating=8, ort=9, ort_exact=15, openvino=6)
        return figures.find_peer(row), figures.speedup(row), figures.find_peer(row, "qfuse-saturating")

    assert find() == ("openvino", 0.6, "openvino")
    assert find(openvino=0.13) == ("ort", 0.9, "openvino")
    assert find(openvino=0.3, ort=0.3) == ("ort-exact", 1.5, "openvino")
    # A lucky qfuse does not rule out an exact peer, and a poor one lets in every peer that is as poor.
    assert find(qfuse=0.05) == ("openvino", 0.6, "openvino")
    assert find(qfuse=0.19, openvino=0.22) == ("openvino", 0.6, "openvino")


def test_a_peer_that_failed_does_not_count():
    row = timed(10, ort=20, openvino=5)
    row["engines"]["openvino"]["failure"] = "wrong answer"
    assert figures.speedup(row) == 2


def test_the_report_names_the_peer_and_marks_what_is_less_accurate():
    row = timed(10, {"ort": 0.3}, qfuse_saturating=8, ort=9, ort_exact=15)
    text = report.to_markdown([{"cpu": AVX2._asdict(), "versions": {}, "rows": {"row": row}}])
    times, errors = (
        [cell.strip() for cell in line.split("|")[2:-1]] for line in text.splitlines() if line.startswith("| row")
    )
    assert times == ["10.00 ±0%", "8.00 ±0%", "9.00 ±0% †", "15.00 ±0%", "1.50× ort-exact", "1.12× ort", ""]
    assert errors == ["0.1", "0.1", "0.3", "0.1"]


def test_the_f32_bounds_follow_the_instruction_set():
    measured = {row.name: timed(10, ort=14, openvino=30) for row in rows.select(["f32"])}
    assert judge(measured, AVX2) == judge(measured, ALDER_LAKE) == [(1.4, 1.35, True), (1.4, 1.2, True)]
    assert judge(measured, SKYLAKE) == judge(measured, ZEN_5) == [(1.4, 1.5, False), (1.4, 1.2, True)]
    assert judge(measured, ARM) == []

    measured["resnet-50"] = timed(10, ort=14, openvino=11)
    mean, worst = targets.judge(measured, AVX2)
    assert mean.measured == pytest.approx((1.4**7 * 1.1) ** (1 / 8)) and mean.met
    assert "resnet-50" in worst.work and worst.measured == 1.1 and not worst.met
    del measured["resnet-50"]
    assert judge(measured, AVX2) == []


@pytest.mark.parametrize("host", [ALDER_LAKE, ICE_LAKE, ZEN_5])
def test_with_vnni_int8_is_judged_against_the_peers_defaults(host):
    measured = {name: timed(10, qfuse_saturating=10, ort=15, ort_exact=30) for name in rows.INT8_HEADLINE}
    # The operator form is not one of the five.
    measured["resnet-50-int8-operator"] = timed(10, ort=1)
    assert judge(measured, host, "int8 with VNNI") == [(1.5, 1.25, True), (1.5, 1.0, True)]
    measured["mobilenet-v2-int8-qdq"] = timed(10, qfuse_saturating=10, ort=15, ort_exact=30, openvino=9)
    assert judge(measured, host, "int8 with VNNI") == [(1.35, 1.25, True), (0.9, 1.0, False)]
    works = [target.work for target in targets.judge(measured, host)]
    assert not any("saturating" in work or "speed over ONNX Runtime's exact" in work for work in works)


@pytest.mark.parametrize("host", [AVX2, SKYLAKE])
def test_without_vnni_the_saturating_modes_are_judged_against_each_other(host):
    row = timed(10, {"ort": 0.4}, qfuse_saturating=8, qfuse_baseline=11, ort=7.2, ort_exact=15)
    measured = dict.fromkeys(rows.INT8_HEADLINE, row)
    assert judge(measured, host, "saturating int8") == [(0.9, 1.0, False)]
    assert judge(measured, host, "exact int8") == [(1.1, 1.0, True)]
    assert judge(measured, host, "minilm-int8-dynamic: speed") == [(1.5, 1.2, True)]
    assert judge(measured, host, "int8 with VNNI") == []


def test_bf16_is_judged_only_on_a_cpu_that_has_it():
    measured = {
        "resnet-50-bf16": timed(10, openvino_bf16=11),
        "bert-base-bf16": timed(10, {"qfuse": 0.2}, openvino_bf16=12),
    }
    assert judge(measured, ZEN_5) == [(1.1, 1.15, False), (1.0, 1.2, True), (1.2, 1.15, True), (2.0, 1.2, False)]
    assert judge(measured, ICE_LAKE) == judge(measured, AVX2) == []


def test_attention_is_judged_by_its_share_of_peak():
    row = timed(10) | {"operations": 1.3e9, "peak_gops": 200}
    assert judge({"attention-384": row}, ICE_LAKE) == [(0.65, 0.7, False)]


def test_int8_products_are_judged_by_their_share_of_peak_only_with_vnni():
    measured = {"products-128x768x768": timed(2) | {"operations": 1.5e9, "peak_gops": 1000}}
    assert judge(measured, ICE_LAKE) == [(0.75, 0.7, True)]
    assert judge(measured, SKYLAKE) == judge(measured, EMERALD_RAPIDS) == []


@pytest.mark.skipif("AMX" not in cpu.find_host().features, reason="this CPU has no AMX")
@pytest.mark.parametrize("withheld", [False, True])
def test_a_process_that_is_refused_amx_uses_vnni(tmp_path, monkeypatch, withheld):
    if withheld:
        monkeypatch.setenv(cpu.WITHOUT_AMX, "1")
    assert ("AMX" in cpu.find_host().features) != withheld
    g = Graph()
    onnx.save(
        g.model(g.MatMulInteger(g.input("x", np.uint8, [32, 64]), np.full((64, 32), 3, np.int8))), tmp_path / "m.onnx"
    )
    with closing(Worker()) as worker:
        _, (sums,) = worker.call(
            "load", "qfuse", str(tmp_path / "m.onnx"), {"x": np.full((32, 64), 255, np.uint8)}, 1, {}
        )
        assert (sums == 64 * 3 * 255).all()
        assert ("amx" in worker.call("describe")["implementations"][0]) != withheld


def test_each_choice_of_kernels_is_judged_by_its_worst_mean_beside_a_busy_process():
    def busy(own, onednn):
        row = timed(1, qfuse_onednn=1, ort=1)
        for engine, beside in zip(row["engines"].values(), (own, onednn, 900), strict=True):
            engine |= {"mean_ms": 10, "beside_mean_ms": beside}
        return row

    measured = {"busy-resnet-50": busy(25, 20), "busy-minilm-int8-dynamic": busy(18, 50)}
    assert judge(measured, AVX2) == [(2.5, 3.0, True), (5.0, 3.0, False)]


@pytest.mark.parametrize("host, count", [(AVX2, 19), (ZEN_5, 22)])
def test_the_headline_rows_are_enough_for_the_headline_targets(host, count):
    def make_up(chosen):
        measured = {}
        for row in chosen:
            engines = measure.choose_engines(row, replace(QUICK, cpu=host, baseline=BUILD))
            made = timed(**{engine.name.replace("-", "_"): 10 for engine in engines})
            for engine in made["engines"].values():
                engine |= {"mean_ms": 10, "beside_mean_ms": 20}
            measured[row.name] = made | {"operations": 1e9, "peak_gops": 200}
        return [target.work for target in targets.judge(measured, host)]

    works = make_up(rows.keep_compared(row, host) for row in rows.ROWS if rows.is_headline(row))
    assert len(works) == count and set(works) <= set(make_up(rows.ROWS))


def test_a_slow_spell_does_not_decide_a_ratio():
    # The machine is half as fast from the middle of the second round on.
    assert figures.speedup(timed([10, 10, 20], ort=[12, 24, 24])) == pytest.approx(1.2)


def test_a_fusion_that_loses_every_round_misses_both_targets():
    def verdicts(without):
        return [met for _, _, met in judge({"row": timed([10] * 15, qfuse_no_gelu=without)}, AVX2)]

    assert verdicts([9.9] * 15) == [False, False]
    assert verdicts([9.9] * 8 + [10.1] * 7) == [False, True]
    assert verdicts([10.1] * 15) == [True, True]
