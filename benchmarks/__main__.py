"""Times qfuse beside its peers: python -m benchmarks [ROW...]"""

import argparse
import json
import os
import sys
from contextlib import closing, suppress
from importlib import metadata
from pathlib import Path

from . import ROOT, cpu, measure, neighbor, report, rows
from .figures import Result
from .worker import Worker, WorkerError

FORMAT_VERSION = 2


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add(
        "rows",
        nargs="*",
        metavar="ROW",
        help="names, shell patterns or sections (default: all that suit the CPU, but iree)",
    )
    add("--headline", action="store_true", help="only the rows and engines that the headline targets need")
    add("--quick", action="store_true", help="only qfuse, its baseline and the peers, for 3 rounds and with no chart")
    add("--baseline", type=Path, metavar="BUILD", help="the build folder of another qfuse, to time beside this one")
    add("--engines", default="*", metavar="NAME,...", help="names or shell patterns (default: all)")
    add("--without-amx", action="store_true", help="keep every engine from using AMX, to time VNNI and bf16")
    add("--threads", type=int, default=min(2, len(os.sched_getaffinity(0))), help="default: %(default)s")
    add("--rounds", type=int, help="turns for each engine (default: 15)")
    add("--turn-ms", type=float, default=80, help="the least time of a turn (default: %(default)s)")
    add("--output", type=Path, default=ROOT / "build" / "benchmarks", help="for results.json, .md and .svg")
    add("--append", action="store_true", help="keep the output folder's results for the rows that are not run")
    add("--no-chart", action="store_true", help="leave out results.svg")
    add("--prepare", action="store_true", help="only make the models and the files that come from them")
    add("--list", action="store_true", help="only show the rows and their engines")
    arguments = parser.parse_args()
    if arguments.rounds is None:
        arguments.rounds = 3 if arguments.quick else 15
    if arguments.rounds < 1 or arguments.threads < 1:
        parser.error("--rounds and --threads must be at least 1")
    # Without its package, the baseline's worker would import an installed qfuse.
    if arguments.baseline and not (arguments.baseline / "python" / "qfuse" / "__init__.py").exists():
        parser.error(f"--baseline: {arguments.baseline} has no python/qfuse; give a build folder of qfuse")
    return arguments


def find_versions() -> Result:
    with closing(Worker()) as worker:
        try:
            versions = {"qfuse": worker.call("get_version", "qfuse")}
        except WorkerError as failure:
            raise SystemExit(f"error: cannot import qfuse ({failure}); run utils/build first") from None
    for package in "onnxruntime", "openvino", "iree-base-runtime":
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions


def read_machines(saved: Path) -> dict[str, Result]:
    """The results of earlier runs, by the title of their CPU."""
    results = json.loads(saved.read_text())
    if results.get("version") != FORMAT_VERSION:
        raise SystemExit(f"error: {saved} is from another version of the benchmark; choose another --output")
    return dict(results["machines"])


def choose_rows(arguments: argparse.Namespace, settings: measure.Settings) -> list[rows.Row]:
    suited = [row for row in rows.ROWS if row.suits(settings.cpu)]
    chosen = rows.select(arguments.rows) if arguments.rows else rows.ROWS if arguments.list else suited
    if arguments.headline:
        chosen = list(filter(rows.is_headline, chosen))
    return (
        [rows.keep_compared(row, settings.cpu) for row in chosen] if arguments.headline or arguments.quick else chosen
    )


def main() -> int:
    arguments = parse_arguments()
    if arguments.without_amx:
        os.environ[cpu.WITHOUT_AMX] = "1"
    host = cpu.find_host()
    settings = measure.Settings(
        host, arguments.threads, arguments.rounds, arguments.turn_ms, arguments.engines.split(","), arguments.baseline
    )
    chosen = choose_rows(arguments, settings)
    if arguments.list:
        for row in chosen:
            print(f"{row.section:10} {row.name:28} {' '.join(engine.name for engine in row.engines)}")
        return 0
    if any(row.neighbor for row in chosen) and len(neighbor.choose_cpus()) < 2:
        print("the busy rows need two CPUs, and are left out", file=sys.stderr)
        chosen = [row for row in chosen if not row.neighbor]
    chosen = [row for row in chosen if measure.choose_engines(row, settings)]
    if not chosen:
        raise SystemExit(f"error: no row is left that has an engine that matches '{arguments.engines}'; see --list")
    if arguments.prepare:
        for row in chosen:
            measure.prepare(row, settings)
        return 0

    arguments.output.mkdir(parents=True, exist_ok=True)
    saved = arguments.output / "results.json"
    machines = read_machines(saved) if arguments.append and saved.exists() else {}
    # Rows from different CPUs are never judged together.
    machine = machines.setdefault(host.title, {"cpu": host._asdict(), "rows": {}})
    machine["versions"] = find_versions()
    measured = machine["rows"]
    print(host.title, end="\n\n")
    for row in chosen:
        measured[row.name] = measure.measure(row, settings)
        print(report.describe_row(row.name, measured[row.name]), flush=True)
        machine["rows"] = {each.name: measured[each.name] for each in rows.ROWS if each.name in measured}
        saved.write_text(json.dumps({"version": FORMAT_VERSION, "machines": machines}, indent=1) + "\n")
        saved.with_suffix(".md").write_text(report.to_markdown(machines.values()))
    print(report.describe_targets(machine["rows"], host), end="")
    if not arguments.no_chart and not arguments.quick:
        report.draw(machine["rows"], host, saved.with_suffix(".svg"))
    print(f"The results are in {arguments.output}")
    engines = (item for row in chosen for item in measured[row.name]["engines"].items())
    return any(name.startswith("qfuse") and "failure" in result for name, result in engines)


if __name__ == "__main__":
    sys.exit(main())
