"""The command line of the benchmark of ops."""

import argparse
import sys
from fnmatch import fnmatchcase
from statistics import geometric_mean

from benchmarks.ops import contrib, standard
from benchmarks.ops.case import CONTRIB, Case
from benchmarks.ops.measure import Result, measure

LEAST_GAIN, LEAST_PROFILED = 0.9, 0.95


def all_cases() -> list[Case]:
    return [row for family in standard.FAMILIES for row in family()] + contrib.cases()


def is_named(row: Case, pattern: str) -> bool:
    return any(fnmatchcase(name, pattern) for name in (row.name, row.op, row.op.removeprefix(f"{CONTRIB}.")))


def format_row(result: Result) -> str:
    share = "" if result.profiled is None else f"{result.profiled:.0%}"
    return f"| {result.name} | {result.qfuse_ms:.3f} | {result.peer_ms:.3f} | {result.gain:.2f}× | {share} |"


def summarize(results: list[Result]) -> str:
    slow = [f"{r.name} {r.gain:.2f}×" for r in results if r.gain < LEAST_GAIN]
    hidden = [f"{r.name} {r.profiled:.0%}" for r in results if r.profiled is not None and r.profiled < LEAST_PROFILED]
    shares = [r.profiled for r in results if r.profiled is not None]
    return (
        f"{len(results)} rows, geometric mean {geometric_mean(r.gain for r in results):.2f}×\n"
        f"{len(slow)} below {LEAST_GAIN}×: {', '.join(slow)}\n"
        f"{len(hidden)} of {len(shares)} profiled below {LEAST_PROFILED:.0%}: {', '.join(hidden)}"
    )


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.ops", description="Times each op beside ONNX Runtime.")
    parser.add_argument("names", nargs="*", metavar="NAME", help="ops or rows, with * and ? as in a shell")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=10, help="how many turns each engine gets")
    parser.add_argument("--turn-ms", type=float, default=2)
    options = parser.parse_args(arguments)
    rows = all_cases()
    if min(options.threads, options.rounds) < 1:
        parser.error("--threads and --rounds must be positive")
    for pattern in options.names:
        if not any(is_named(row, pattern) for row in rows):
            parser.error(f"no row is named '{pattern}'")
    rows = [row for row in rows if any(is_named(row, pattern) for pattern in options.names or ["*"])]

    print("| row | qfuse, ms | ONNX Runtime, ms | gain | profiled |\n|---|---|---|---|---|")
    results = []
    for row in rows:
        try:
            results.append(measure(row, options.threads, options.rounds, options.turn_ms))
            print(format_row(results[-1]), flush=True)
        # ONNX Runtime's errors share no narrower class.
        except Exception as error:
            print(f"error: {row.name}: {error}", file=sys.stderr, flush=True)
    if results:
        print(f"\n{summarize(results)}")
    return int(len(results) < len(rows))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
