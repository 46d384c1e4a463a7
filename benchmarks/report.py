"""The results as Markdown and as a chart."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from . import targets
from .cpu import Cpu
from .figures import Result, find_peer, gain, get, is_less_accurate, share_of_peak, slowdown, speedup

_LESS_ACCURATE = "†"


def _table(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    cells = [header, *lines]
    widths = [max(len(line[column]) for line in cells) for column in range(len(header))]
    cells.insert(1, ["-" * width for width in widths])
    return "".join("| " + " | ".join(map(str.ljust, line, widths)) + " |\n" for line in cells)


def _show(value: float | None, spec: str, unit: str = "") -> str:
    return "" if value is None else f"{value:{spec}}{unit}"


def _show_time(row: Result, engine: str) -> str:
    if "failure" in row["engines"].get(engine, {}):
        return "failed"
    median = get(row, engine)
    return "" if median is None else f"{median:.{2 if median < 20 else 1}f} ±{get(row, engine, 'spread'):.0%}"


def _show_mark(row: Result, engine: str) -> str:
    return f" {_LESS_ACCURATE}" if is_less_accurate(row, engine) else ""


def _show_speedup(row: Result, engine: str = "qfuse") -> str:
    return _show(speedup(row, engine), ".2f", f"× {find_peer(row, engine)}")


def _describe_busy(rows: dict[str, Result]) -> str:
    header = "row", "engine", "mean ms alone", "beside a busy process", "its worst call", "slowdown"
    lines = (
        (
            name,
            engine,
            *(_show(get(row, engine, key), ".1f") for key in ("mean_ms", "beside_mean_ms", "beside_worst_ms")),
            _show(slowdown(row, engine), ".2f", "×") or "failed",
        )
        for name, row in rows.items()
        for engine in row["engines"]
    )
    return _table(header, lines)


def describe_row(name: str, row: Result) -> str:
    """Every figure of one row, and why an engine has none."""
    header = name, "median ms", "over peer", "qfuse's gain", "of peak", "first result ms", "peak MiB", "error"
    lines = [
        (
            engine,
            _show_time(row, engine),
            "" if measured["peer"] else _show_speedup(row, engine),
            "" if engine == "qfuse" else _show(gain(row, "qfuse", engine), ".2f", "×"),
            _show(share_of_peak(row, engine), ".0%"),
            _show(get(row, engine, "first_result_ms"), ".0f"),
            _show(get(row, engine, "peak_mib"), ".0f"),
            _show(measured.get("error"), ".2e") + _show_mark(row, engine),
        )
        for engine, measured in row["engines"].items()
    ]
    failures = [f"{engine}: {m['failure'][:300]}\n" for engine, m in row["engines"].items() if "failure" in m]
    table = _describe_busy({name: row}) if row["section"] == "busy" else _table(header, lines)
    return "\n".join([table, *failures])


def _describe_section(section: str, rows: dict[str, Result]) -> str:
    if section == "busy":
        return _describe_busy(rows)
    if section == "lengths":
        lines = [
            (name, str(call["length"]), f"{call['first_ms']:.1f}", f"{call['warm_ms']:.1f}")
            for name, row in rows.items()
            for call in row["engines"].get("qfuse", {}).get("new_lengths", [])
        ]
        return _table(("row", "new length", "first call ms", "warm ms"), lines)
    if section == "fusions":
        gains = [
            (
                name,
                engine.removeprefix("qfuse-no-"),
                _show_time(row, "qfuse"),
                _show_time(row, engine),
                _show(gain(row, "qfuse", engine), ".2f", "×"),
            )
            for name, row in rows.items()
            for engine in row["engines"]
            if engine != "qfuse"
        ]
        return _table(("row", "fusion", "with it, ms", "without it, ms", "gain"), gains)
    engines = list(dict.fromkeys(engine for row in rows.values() for engine in row["engines"]))
    compared = [engine for engine in ("qfuse", "qfuse-saturating") if engine in engines]
    times = (
        (
            name,
            *(_show_time(row, engine) + _show_mark(row, engine) for engine in engines),
            *(_show_speedup(row, engine) for engine in compared),
            _show(share_of_peak(row), ".0%"),
        )
        for name, row in rows.items()
    )
    text = _table(("median ms", *engines, *(f"{engine} over peer" for engine in compared), "qfuse of peak"), times)
    if _LESS_ACCURATE in text:
        text += f"\n{_LESS_ACCURATE} Its answer is less accurate than `qfuse`'s, so it is no peer of that engine.\n"
    if any(row["arithmetic"] != "f32" for row in rows.values()):
        errors = ((name, *(_show(get(row, e, "error"), ".2g") for e in engines)) for name, row in rows.items())
        text += "\n" + _table(("error", *engines), errors)
    return text


def _describe_start(rows: dict[str, Result]) -> str:
    engines = "qfuse", "qfuse-ahead", "ort", "openvino"
    lines = (
        (
            name,
            *(
                _show(get(row, e, "first_result_ms"), ".0f", ", ") + _show(get(row, e, "peak_mib"), ".0f")
                for e in engines
            ),
        )
        for name, row in rows.items()
    )
    return _table(("first result ms, peak MiB", *engines), lines)


def describe_targets(rows: dict[str, Result], cpu: Cpu) -> str:
    lines = [
        (t.work, _show(t.measured, ".2f"), f"{'≥' if t.at_least else '≤'} {t.bound}", "yes" if t.met else "**no**")
        for t in targets.judge(rows, cpu)
    ]
    return _table(("target", "measured", "bound", "met"), lines) if lines else ""


def _describe_machine(machine: Result) -> Iterator[str]:
    rows: dict[str, Result] = machine["rows"]
    cpu = Cpu(**machine["cpu"])
    peak = ""
    for arithmetic in "f32", "bf16", "int8":
        if peaks := [row["peak_gops"] for row in rows.values() if row["arithmetic"] == arithmetic and row["peak_gops"]]:
            peak += f", {arithmetic} peak {min(peaks):.0f} to {max(peaks):.0f} Gop/s"
    threads, rounds = (" or ".join(map(str, sorted({row[k] for row in rows.values()}))) for k in ("threads", "rounds"))
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    yield f"## {cpu.title}\n\n{threads} threads, {rounds} rounds{peak}; {versions}.\n"
    if judged := describe_targets(rows, cpu):
        yield "### Targets\n\n" + judged
    for section in dict.fromkeys(row["section"] for row in rows.values()):
        chosen = {name: row for name, row in rows.items() if row["section"] == section}
        yield f"### {section}\n\n" + _describe_section(section, chosen)
    if networks := {name: row for name, row in rows.items() if row["section"].startswith("f32")}:
        yield "### Start and memory\n\n" + _describe_start(networks)


def to_markdown(machines: Iterable[Result]) -> str:
    """A section for each CPU, at the level of docs/performance.md's."""
    return "\n".join(part for machine in machines for part in _describe_machine(machine))


def draw(rows: dict[str, Result], cpu: Cpu, path: Path) -> None:
    """Draws qfuse's speed over its peer's, with a mark for each other engine."""
    from matplotlib.figure import Figure

    shown = {
        name: row for name, row in reversed(rows.items()) if speedup(row) and row["section"] not in ("iree", "busy")
    }
    figure = Figure(figsize=(9, 1.6 + 0.27 * len(shown)), layout="constrained")
    axes = figure.subplots()
    ratios = [speedup(row) or 0 for row in shown.values()]
    labels = [f"{name}  {ratio:.2f}×" for name, ratio in zip(shown, ratios, strict=True)]
    axes.barh(labels, ratios, color="#9ec5e8", label="qfuse")
    for engine, marker, color in (
        ("qfuse-unfused", "x", "#555555"),
        ("qfuse-onednn", "+", "#555555"),
        ("ort", "o", "#d95f02"),
        ("ort-offline", "s", "#d95f02"),
        ("ort-exact", "D", "#d95f02"),
        ("openvino", "^", "#7570b3"),
    ):
        marks = [
            (ratio, y)
            for y, row in enumerate(shown.values())
            if not is_less_accurate(row, engine) and (ratio := gain(row, engine, find_peer(row) or ""))
        ]
        if marks:
            axes.scatter([x for x, _ in marks], [y for _, y in marks], 22, color, marker=marker, label=engine, zorder=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.margins(y=0.02)
    axes.set_title(cpu.title, fontsize="medium")
    axes.set_xlabel("speed over the fastest peer that is as accurate (for BN-ReLU and the transposes, a plain copy)")
    figure.legend(loc="outside upper center", ncols=8, frameon=False, fontsize="small")
    figure.savefig(path)
