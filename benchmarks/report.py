"""The results as Markdown and as a chart."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from . import targets
from .figures import Result, gain, get, share_of_peak, speedup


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


def describe_row(name: str, row: Result) -> str:
    """Every figure of one row, and why an engine has none."""
    header = name, "median ms", "over peer", "of peak", "first result ms", "peak MiB", "error"
    lines = [
        (
            engine,
            _show_time(row, engine),
            _show(speedup(row, engine), ".2f", "×"),
            _show(share_of_peak(row, engine), ".0%"),
            _show(get(row, engine, "first_result_ms"), ".0f"),
            _show(get(row, engine, "peak_mib"), ".0f"),
            _show(measured.get("error"), ".1e"),
        )
        for engine, measured in row["engines"].items()
    ]
    failures = [f"{engine}: {m['failure'][:300]}\n" for engine, m in row["engines"].items() if "failure" in m]
    return "\n".join([_table(header, lines), *failures])


def _describe_section(section: str, rows: dict[str, Result]) -> str:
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
    return _table(
        ("median ms", *engines, "qfuse over peer", "qfuse of peak"),
        (
            (
                name,
                *(_show_time(row, engine) for engine in engines),
                _show(speedup(row), ".2f", "×"),
                _show(share_of_peak(row), ".0%"),
            )
            for name, row in rows.items()
        ),
    )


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


def describe_targets(rows: dict[str, Result]) -> str:
    lines = [
        (t.work, _show(t.measured, ".2f"), f"{'≥' if t.at_least else '≤'} {t.bound}", "yes" if t.met else "**no**")
        for t in targets.judge(rows)
    ]
    return _table(("target", "measured", "bound", "met"), lines) if lines else ""


def _sections(results: Result) -> Iterator[str]:
    rows: dict[str, Result] = results["rows"]
    peaks = [row["peak_gops"] for row in rows.values() if row["peak_gops"]] or [0]
    threads = " and ".join(sorted({str(row["threads"]) for row in rows.values()}))
    versions = ", ".join(f"{name} {version}" for name, version in results["versions"].items())
    yield f"{results['cpu']}, {threads} threads, f32 peak {min(peaks):.0f} to {max(peaks):.0f} Gop/s; {versions}.\n"
    yield "## Targets\n\n" + describe_targets(rows)
    for section in dict.fromkeys(row["section"] for row in rows.values()):
        chosen = {name: row for name, row in rows.items() if row["section"] == section}
        yield f"## {section}\n\n" + _describe_section(section, chosen)
    if networks := {name: row for name, row in rows.items() if row["section"].startswith("f32")}:
        yield "## Start and memory\n\n" + _describe_start(networks)


def to_markdown(results: Result) -> str:
    return "\n".join(_sections(results))


def draw(rows: dict[str, Result], path: Path) -> None:
    """Draws qfuse's speed over the faster peer's, with a mark for each other engine."""
    from matplotlib.figure import Figure

    shown = {name: row for name, row in reversed(rows.items()) if speedup(row) and row["section"] != "iree"}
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
        marks = [(ratio, y) for y, row in enumerate(shown.values()) if (ratio := speedup(row, engine))]
        if marks:
            axes.scatter([x for x, _ in marks], [y for _, y in marks], 22, color, marker=marker, label=engine, zorder=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.margins(y=0.02)
    axes.set_xlabel("speed over the faster peer's (for BN-ReLU and the transposes, over a plain copy's)")
    figure.legend(loc="outside upper center", ncols=7, frameon=False, fontsize="small")
    figure.savefig(path)
