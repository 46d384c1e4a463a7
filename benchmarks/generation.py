"""Times text generation beside ONNX Runtime GenAI: `python -m benchmarks.generation [FOLDER...]`.

Each engine runs in a process of its own, and they take turns. docs/generating.md has the method.
"""

import argparse
import importlib
import json
import multiprocessing
import os
import re
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Tokens = NDArray[np.int32]

DEPTHS = (128, 2048)
NEW_TOKENS = 32
SCORED_TOKENS = 1024
# Any fixed English text serves, and every checkout has this one.
TEXT = Path(__file__).parents[1] / "LICENSE"


class Engine(Protocol):
    def generate(self, prompt: Tokens, count: int) -> Iterator[int]:
        """Greedy tokens, past any end token."""

    def compute_logits(self, tokens: Tokens) -> NDArray[Any]: ...


class QFuse:
    def __init__(self, folder: Path, threads: int, options: dict[str, Any]) -> None:
        import qfuse

        self._compile = lambda file: qfuse.compile(file, threads, **options)
        self._folder, self._generator = folder, qfuse.Generator(folder, threads, **options)

    def generate(self, prompt: Tokens, count: int) -> Iterator[int]:
        return self._generator.generate(prompt, count, end_tokens=())

    def compute_logits(self, tokens: Tokens) -> NDArray[Any]:
        from qfuse._decoding import Decoder
        from qfuse._folder import read_folder

        return Decoder(self._compile(read_folder(self._folder).model)).start(len(tokens))(tokens)


class GenAI:
    def __init__(self, folder: Path, threads: int, options: dict[str, Any]) -> None:
        genai = importlib.import_module("onnxruntime_genai")
        genai.disable_telemetry_events()
        config = genai.Config(str(folder))
        config.overlay(json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": threads}}}}))
        self._genai, self._model = genai, genai.Model(config)

    def _start(self, prompt: Tokens, count: int) -> Any:
        parameters = self._genai.GeneratorParams(self._model)
        length = len(prompt) + count
        parameters.set_search_options(max_length=length, min_length=length, do_sample=False)
        generator = self._genai.Generator(self._model, parameters)
        generator.append_tokens(prompt)
        return generator

    def generate(self, prompt: Tokens, count: int) -> Iterator[int]:
        generator = self._start(prompt, count)
        for _ in range(count):
            generator.generate_next_token()
            yield int(generator.get_next_tokens()[0])

    def compute_logits(self, tokens: Tokens) -> NDArray[Any]:
        return np.array(self._start(tokens, 1).get_output("logits")[0])


# The engine of a worker's process.
_engine: Engine


def _start_cold(load: Callable[..., Engine], prompt: Tokens, *arguments: Any) -> float:
    """The seconds from before the engine's import to its first token."""
    global _engine
    start = time.perf_counter()
    _engine = load(*arguments)
    next(_engine.generate(prompt, 1))
    return time.perf_counter() - start


def _time_turn(prompt: Tokens) -> tuple[float, float]:
    """Tokens a second in reading the prompt, and in decoding after it."""
    times = [time.perf_counter(), *(time.perf_counter() for _ in _engine.generate(prompt, NEW_TOKENS + 1))]
    first, *steps = np.diff(times)
    return len(prompt) / first, 1 / statistics.median(steps)


def _read_peak() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def _measure_perplexity(tokens: Tokens) -> float:
    losses = []
    for row, following in zip(_engine.compute_logits(tokens), tokens[1:], strict=False):
        row = row.astype(np.float64) - row.max()
        losses.append(np.log(np.exp(row).sum()) - row[following])
    return float(np.exp(np.mean(losses)))


def measure_bandwidth(size: int, threads: int) -> float:
    """How often a second the threads can read `size` bytes, at best."""
    parts = np.array_split(np.ones(size // 4, np.float32), threads)
    times = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(10):
            start = time.perf_counter()
            list(pool.map(np.max, parts))
            times.append(time.perf_counter() - start)
    return 1 / min(times)


def read_text(folder: Path) -> Tokens:
    from tokenizers import Tokenizer

    text = " ".join(TEXT.read_text().split())
    return np.array(Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text).ids, np.int32)


def compare(folder: Path, flags: argparse.Namespace) -> None:
    text = read_text(folder)
    # For each figure, its values round by round for qfuse and for the peer.
    figures: dict[str, tuple[list[float], list[float]]] = {}

    def record(name: str, side: int, value: float) -> None:
        figures.setdefault(name, ([], []))[side].append(value)

    for number in range(flags.rounds):
        for side in (1, 0) if number % 2 else (0, 1):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
                arguments = (QFuse, GenAI)[side], text[:16], folder, flags.threads, {"cache_dir": flags.cache_dir}
                record("first token from a cold start, s", side, worker.submit(_start_cold, *arguments).result())
                for depth in flags.depths:
                    reading, decoding = worker.submit(_time_turn, np.resize(text, depth)).result()
                    record(f"reading {depth} tokens, tokens/s", side, reading)
                    record(f"decoding at {depth}, tokens/s", side, decoding)
                    record(f"peak memory after {depth}, MiB", side, worker.submit(_read_peak).result())
                if flags.perplexity and number == 0:
                    record("perplexity", side, worker.submit(_measure_perplexity, text[:SCORED_TOKENS]).result())

    print(f"\n| {folder.name} | qfuse | ONNX Runtime GenAI | ratio |\n|---|---|---|---|")
    for name, (ours, theirs) in figures.items():
        ratio = statistics.median(a / b for a, b in zip(ours, theirs, strict=True))
        print(f"| {name} | {statistics.median(ours):.4g} | {statistics.median(theirs):.4g} | {ratio:.3f} |")
    size = sum(file.stat().st_size for file in folder.glob("*.onnx*"))
    print(
        f"\nMemory could deliver its {size / 1e6:.0f} MB {measure_bandwidth(size, flags.threads):.0f} times a second."
    )


def main() -> None:
    from test.models.language_models import LANGUAGE_MODELS, obtain_folder

    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folders", nargs="*", help=f"folders from the builder, or any of {', '.join(LANGUAGE_MODELS)}; default: all")
    add("--threads", type=int, default=2)
    add("--rounds", type=int, default=3)
    add("--depths", type=int, nargs="*", default=DEPTHS)
    add("--cache-dir", help="qfuse's, which then compiles only in the first round")
    add("--perplexity", action=argparse.BooleanOptionalAction, default=True)
    flags = parser.parse_args()
    os.environ.update(ORT_DISABLE_TELEMETRY="1", OPENBLAS_NUM_THREADS="1")
    for name in flags.folders or LANGUAGE_MODELS:
        compare(obtain_folder(name) if name in LANGUAGE_MODELS else Path(name), flags)


if __name__ == "__main__":
    main()
