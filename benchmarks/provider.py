"""Times the execution provider and the cache against their targets: `python -m benchmarks.provider [ROW...]`.

The exit status is 1 if a target is missed or an answer is wrong.
"""

import argparse
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from . import files
from .engines import Feed
from .rows import ROWS, Row
from .worker import Worker

# A loader of engines.py, a file, and the loader's options.
Engine = tuple[str, Path, dict[str, Any]]
# What is compared, the two times in milliseconds, their ratio, and the most that it may be.
Verdict = tuple[str, float, float, float, float]


def split(model: Path, output: Path) -> None:
    """Puts an op that qfuse lacks, and that changes nothing, before three of the residual blocks."""
    proto = onnx.shape_inference.infer_shapes(onnx.load(model), data_prop=True)
    readers = defaultdict(set)
    for node in proto.graph.node:
        for name in node.input:
            readers[name].add(node.op_type)
    places = [
        node for node in proto.graph.node if readers[node.output[0]] - {"Shape"} in ({"Add", "MatMul"}, {"Add", "Conv"})
    ]
    identity: dict[str, Any] = {"domain": "ai.onnx.ml", "offset": [0.0], "scale": [1.0]}
    for quarter in 1, 2, 3:
        node = places[quarter * len(places) // 4]
        name, node.output[0] = node.output[0], node.output[0] + "/before"
        proto.graph.node.append(onnx.helper.make_node("Scaler", node.output[:1], [name], **identity))
    proto.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", 1))
    onnx.save(proto, output)


def compare(name: str, times: list[float], others: list[float], most: float) -> Verdict:
    ratio = statistics.median(time / other for time, other in zip(times, others, strict=True))
    return name, statistics.median(times), statistics.median(others), ratio, most


def take_turns(engines: list[Engine], feed: Feed, threads: int, rounds: int) -> list[list[float]]:
    """Each engine's median in each round. All must give the first one's answer."""
    with ExitStack() as stack:
        workers = [stack.enter_context(closing(Worker())) for _ in engines]
        answers = [
            worker.call("load", kind, str(path), feed, threads, options)[1][0]
            for worker, (kind, path, options) in zip(workers, engines, strict=True)
        ]
        for answer in answers:
            np.testing.assert_allclose(answer, answers[0], rtol=0, atol=1e-3 * np.abs(answers[0]).max())
        times: list[list[float]] = [[] for _ in engines]
        for number in range(rounds):
            for index in sorted(range(len(engines)), reverse=number % 2 == 1):
                times[index].append(statistics.median(workers[index].call("time_turn", 150)))
        return times


def time_provider(row: Row, threads: int, rounds: int) -> Iterator[Verdict]:
    whole, feed = files.obtain(row), files.make_feed(row)
    cut = files.cached(f"{row.model}.split.onnx", [whole], lambda draft: split(whole, draft))
    engines: list[Engine] = [("provider", whole, {}), ("qfuse", whole, {})]
    engines += [("provider", cut, {}), ("ort", cut, {"extents": {}})]
    inside, alone, shared, peer = take_turns(engines, feed, threads, rounds)
    yield compare(f"{row.name}, whole, over qfuse.compile", inside, alone, 1.1)
    yield compare(f"{row.name}, split, over the CPU provider", shared, peer, 1.0)


def time_start(row: Row, threads: int, rounds: int) -> Iterator[Verdict]:
    path, feed = files.obtain(row), files.make_feed(row)

    def start(kind: str, **options: Any) -> float:
        with closing(Worker()) as worker:
            return float(worker.call("load", kind, str(path), feed, threads, options)[0])

    with tempfile.TemporaryDirectory(dir=path.parent) as cache:
        start("qfuse", cache_dir=cache)
        ours, theirs = zip(
            *((start("qfuse", cache_dir=cache), start("ort", extents={})) for _ in range(rounds)), strict=True
        )
    yield compare(f"{row.name}, first result from the cache, over ONNX Runtime's", list(ours), list(theirs), 1.0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=["minilm-1x16", "minilm-1x128", "resnet-50", "start"])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    rows = {row.name: row for row in ROWS}
    if unknown := set(arguments.rows) - set(rows) - {"start"}:
        parser.error(f"there is no row {', '.join(sorted(unknown))}")

    missed = False
    print("| row | ms | the other, ms | ratio | target | met |\n|---|---|---|---|---|---|")
    for name in arguments.rows:
        measure, row = (time_start, rows["bert-base-1x128"]) if name == "start" else (time_provider, rows[name])
        for what, ours, theirs, ratio, most in measure(row, arguments.threads, arguments.rounds):
            missed |= ratio > most
            met = "yes" if ratio <= most else "**no**"
            print(f"| {what} | {ours:.1f} | {theirs:.1f} | {ratio:.2f} | ≤ {most} | {met} |", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main())
