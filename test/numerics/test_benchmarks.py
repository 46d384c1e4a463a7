"""The benchmark's checks and arithmetic, on a row that is too small to say anything about speed."""

from dataclasses import replace
from functools import partial
from statistics import median

import pytest

from benchmarks import figures, graphs, measure, report, rows, targets
from models import catalog


def test_an_engine_is_timed_only_if_its_answer_is_right(tmp_path, monkeypatch):
    monkeypatch.setattr(catalog, "DEFAULT_CACHE", tmp_path)
    lossy = replace(rows.QFUSE, name="qfuse-bf16", options={"precision": "bf16"})
    row = rows.Row("small", "attention", (rows.QFUSE, lossy, rows.ORT), "small", partial(graphs.attention, 8))
    result = measure.measure(row, measure.Settings(threads=1, rounds=2, turn_ms=1, engines=["*"]))
    engines = result["engines"]
    assert len(engines["qfuse"]["rounds_ms"]) == len(engines["ort"]["rounds_ms"]) == 2
    assert "wrong answer" in engines["qfuse-bf16"]["failure"] and "median_ms" not in engines["qfuse-bf16"]
    assert result["operations"] == 4 * 12 * 8 * 8 * 64
    assert "wrong answer" in report.describe_row("small", result)


def timed(qfuse, **peers):
    rounds = {name: ms if isinstance(ms, list) else [ms] for name, ms in {"qfuse": qfuse, **peers}.items()}
    engines = {name: {"peer": name != "qfuse", "median_ms": median(ms), "rounds_ms": ms} for name, ms in rounds.items()}
    return {"engines": engines, "threads": 2, "operations": 0, "traffic": 0}


def test_targets_compare_with_the_faster_peer():
    measured = {row.name: timed(10, ort=20, openvino=30) for row in rows.select(["f32"])}
    measured["resnet-50"] = timed(10, ort=20, openvino=5)
    mean, worst = targets.judge(measured)
    assert mean.measured == pytest.approx(2**0.75) and mean.met
    assert "resnet-50" in worst.work and worst.measured == 0.5 and not worst.met
    del measured["resnet-50"]
    assert targets.judge(measured) == []


def test_a_slow_spell_does_not_decide_a_ratio():
    # The machine is half as fast from the middle of the second round on.
    assert figures.speedup(timed([10, 10, 20], ort=[12, 24, 24])) == pytest.approx(1.2)


def test_a_fusion_that_loses_every_round_misses_both_targets():
    def judge(without):
        return [target.met for target in targets.judge({"row": timed([10] * 15, **{"qfuse-no-gelu": without})})]

    assert judge([9.9] * 15) == [False, False]
    assert judge([9.9] * 8 + [10.1] * 7) == [False, True]
    assert judge([10.1] * 15) == [True, True]
