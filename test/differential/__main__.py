"""Compares qfuse with a reference on random graphs. docs/building.md describes it."""

import argparse
import contextlib
import itertools
import os
import sys
import time
from pathlib import Path

# The reference's products are small, and NumPy's threads would only take the cores from qfuse's.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

from .campaign import Campaign, describe
from .case import load
from .judge import Judge
from .worker import BUILD, Workers, available_isas


def replay(workers: Workers, folders: list[Path]) -> int:
    failures = 0
    for folder in folders:
        case, settings = load(folder)
        failure = Judge()(case, workers.run(case, settings))
        print(f"{folder}: {describe(case, settings, failure) if failure else 'passes'}", flush=True)
        failures += bool(failure)
    return failures


def search(workers: Workers, arguments: argparse.Namespace) -> int:
    campaign, failures = Campaign(workers.run, available_isas(), arguments.output), 0
    deadline = time.monotonic() + arguments.seconds
    with contextlib.suppress(KeyboardInterrupt):
        for seed in itertools.islice(itertools.count(arguments.seed), arguments.graphs):
            if finding := campaign.fuzz(seed):
                print(finding, flush=True)
                failures += 1
            if time.monotonic() > deadline:
                break
    print(f"{campaign}\nfindings: {failures}; the next seed is {arguments.seed + campaign.graphs}")
    return failures


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m test.differential", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first graph's; each next graph takes the next")
    parser.add_argument("--seconds", type=float, default=60, help="stop after this time (default: 60)")
    parser.add_argument("--graphs", type=int, help="stop after this many graphs, if that is sooner")
    parser.add_argument("--output", type=Path, default=BUILD / "findings", help="the folder for shrunk failures")
    parser.add_argument("--replay", type=Path, nargs="+", metavar="FOLDER", help="run saved failures again")
    arguments = parser.parse_args()
    with contextlib.closing(Workers()) as workers:
        return int(bool(replay(workers, arguments.replay) if arguments.replay else search(workers, arguments)))


if __name__ == "__main__":
    sys.exit(main())
