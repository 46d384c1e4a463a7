"""Times qfuse beside its peers: python -m benchmarks [ROW...]"""

import argparse
import json
import os
import re
import sys
from contextlib import closing, suppress
from importlib import metadata
from pathlib import Path

from . import measure, report, rows
from .figures import Result
from .worker import ROOT, Worker, WorkerError


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help="names, shell patterns or sections (default: all but iree)")
    add("--engines", default="*", metavar="NAME,...", help="names or shell patterns (default: all)")
    add("--threads", type=int, default=min(2, len(os.sched_getaffinity(0))), help="default: %(default)s")
    add("--rounds", type=int, default=15, help="turns for each engine (default: %(default)s)")
    add("--turn-ms", type=float, default=80, help="the least time of a turn (default: %(default)s)")
    add("--output", type=Path, default=ROOT / "build" / "benchmarks", help="for results.json, .md and .svg")
    add("--append", action="store_true", help="keep the output folder's results for the rows that are not run")
    add("--no-chart", action="store_true", help="leave out results.svg")
    add("--prepare", action="store_true", help="only make the models and the files that come from them")
    add("--list", action="store_true", help="only show the rows and their engines")
    arguments = parser.parse_args()
    if arguments.rounds < 1 or arguments.threads < 1:
        parser.error("--rounds and --threads must be at least 1")
    return arguments


def describe_machine() -> Result:
    with closing(Worker()) as worker:
        try:
            versions = {"qfuse": worker.call("get_version", "qfuse")}
        except WorkerError as failure:
            raise SystemExit(f"error: cannot import qfuse ({failure}); run utils/build first") from None
    for package in "onnxruntime", "openvino", "iree-base-runtime":
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    facts = Path("/proc/cpuinfo").read_text()
    name = re.findall(r"model name\s*: (.*)", facts) or ["unknown CPU"]
    features = [word for word in ("avx2", "avx_vnni", "avx512f", "avx512_vnni", "amx_tile") if word in facts.split()]
    return {"cpu": f"{name[0]} ({', '.join(features)})", "versions": versions}


def main() -> int:
    arguments = parse_arguments()
    chosen = rows.select(arguments.rows) if arguments.rows else [row for row in rows.ROWS if row.section != "iree"]
    if arguments.list:
        for row in chosen if arguments.rows else rows.ROWS:
            print(f"{row.section:10} {row.name:28} {' '.join(engine.name for engine in row.engines)}")
        return 0
    settings = measure.Settings(arguments.threads, arguments.rounds, arguments.turn_ms, arguments.engines.split(","))
    chosen = [row for row in chosen if measure.choose_engines(row, settings)]
    if not chosen:
        raise SystemExit(f"error: none of the rows has an engine that matches '{arguments.engines}'; see --list")
    if arguments.prepare:
        for row in chosen:
            measure.prepare(row, settings)
        return 0

    arguments.output.mkdir(parents=True, exist_ok=True)
    saved = arguments.output / "results.json"
    measured = json.loads(saved.read_text())["rows"] if arguments.append and saved.exists() else {}
    results = {"version": 1, **describe_machine()}
    for row in chosen:
        measured[row.name] = measure.measure(row, settings)
        print(report.describe_row(row.name, measured[row.name]), flush=True)
        results["rows"] = {each.name: measured[each.name] for each in rows.ROWS if each.name in measured}
        saved.write_text(json.dumps(results, indent=1) + "\n")
        saved.with_suffix(".md").write_text(report.to_markdown(results))
    print(report.describe_targets(results["rows"]), end="")
    if not arguments.no_chart:
        report.draw(results["rows"], saved.with_suffix(".svg"))
    print(f"The results are in {arguments.output}")
    engines = (item for row in chosen for item in measured[row.name]["engines"].items())
    return any(name.startswith("qfuse") and "failure" in result for name, result in engines)


if __name__ == "__main__":
    sys.exit(main())
