"""The benchmark of ops: that it has every op, and refuses a wrong answer. Nothing here judges speed."""

import re

import pytest
from harness import ROOT

from benchmarks.ops import __main__ as command
from benchmarks.ops.case import Given, case
from benchmarks.ops.measure import Result, WrongAnswer, measure


def test_every_supported_op_has_a_row():
    supported = re.findall(r"^\| (\S+) \| \d+ \|", (ROOT / "docs/onnx-ops.md").read_text(), re.MULTILINE)
    rows = command.all_cases()
    assert {row.op for row in rows} == set(supported)
    assert len({row.name for row in rows}) == len(rows)


def test_rows_are_chosen_by_name(capsys):
    assert command.main(["Ab?", "BiasAdd", "--rounds", "1", "--turn-ms", "0"]) == 0
    assert re.findall(r"^\| (\S+) \| \d", capsys.readouterr().out, re.MULTILINE) == ["Abs", "com.microsoft.BiasAdd"]
    with pytest.raises(SystemExit):
        command.main(["Nothing"])


def test_a_wrong_answer_is_not_timed():
    with pytest.raises(WrongAnswer, match="output 0 is off by 2"):
        measure(case("Neg", Given([1.0]), like="y0 = Abs(x0)"), 1, 1, 0)


def test_the_summary_names_what_misses_its_target():
    summary = command.summarize([Result("slow", 2, 1, None), Result("hidden", 1, 8, 0.5)])
    assert summary.splitlines() == [
        "2 rows, geometric mean 2.00×",
        "1 below 0.9×: slow 0.50×",
        "1 of 1 profiled below 95%: hidden 50%",
    ]
