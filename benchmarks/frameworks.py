"""Times qfuse inside PyTorch and JAX, beside their own compilers: `python -m benchmarks.frameworks [ROW...]`.

The exit status is 1 if an engine gives a wrong answer. A missed target does not change it.
"""

import argparse
import functools
import os
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from .cpu import find_host

TARGET = 1.3
# LLVM's OpenMP, which conda-forge's PyTorch uses, spins for 200 ms after a call.
PAUSE_SECONDS = 0.25
TURN_SECONDS = 0.25

# The first is the reference.
Engines = dict[str, Callable[[], Any]]


def _in_pytorch(checkpoint: str, make_input: Callable[[Any], Any]) -> Engines:
    import qfuse.torch
    import torch
    import transformers

    settings = [line.strip(" -") for line in torch.__config__.show().splitlines() if "Intel(R)" in line]
    print(f"PyTorch {torch.__version__}, {torch.get_num_threads()} threads", *settings, sep="; ")
    torch.manual_seed(0)
    x = make_input(torch)

    def make(**compiling: Any) -> Callable[[], Any]:
        module = transformers.AutoModel.from_pretrained(checkpoint).to(memory_format=torch.channels_last)
        run = torch.compile(module, **compiling) if compiling else module
        return torch.no_grad()(lambda: run(x).last_hidden_state)

    return {
        "eager": make(),
        "inductor": make(backend="inductor"),
        # This lets Inductor pack the weights, which must then never change.
        "inductor-freezing": make(backend="inductor", options={"freezing": True}),
        "qfuse": make(backend=qfuse.torch.backend),
    }


def _in_jax(batch: int, length: int, width: int = 768, heads: int = 12) -> Engines:
    import jax
    import qfuse.jax

    def norm(p: Any, x: Any) -> Any:
        centered = x - x.mean(-1, keepdims=True)
        return centered * jax.lax.rsqrt((centered**2).mean(-1, keepdims=True) + 1e-5) * p[0] + p[1]

    def dense(p: Any, x: Any) -> Any:
        return x @ p[0] + p[1]

    def block(p: Any, x: Any) -> Any:
        q, k, v = (dense(p[name], x).reshape(batch, length, heads, -1) for name in "qkv")
        x = norm(p["n1"], x + dense(p["o"], jax.nn.dot_product_attention(q, k, v).reshape(x.shape)))
        return norm(p["n2"], x + dense(p["down"], jax.nn.gelu(dense(p["up"], x))))

    def random(*shape: int) -> Any:
        return jax.device_put(rng.standard_normal(shape, np.float32) * np.float32(shape[0] ** -0.5))

    print(f"JAX {jax.__version__}")
    rng = np.random.default_rng(0)
    shapes = dict.fromkeys("qkvo", (width, width)) | {"up": (width, 4 * width), "down": (4 * width, width)}
    weights = {name: (random(*shape), random(shape[1])) for name, shape in shapes.items()}
    weights |= {name: (1 + random(width), random(width)) for name in ("n1", "n2")}
    x = random(1, batch, length, width)[0]
    plain, closed, ours = jax.jit(block), jax.jit(functools.partial(block, weights)), qfuse.jax.jit(block)
    return {
        "jit": lambda: plain(weights, x).block_until_ready(),
        "jit-constant-weights": lambda: closed(x).block_until_ready(),
        "qfuse": lambda: ours(weights, x).block_until_ready(),
    }


ROWS: dict[str, Callable[[], Engines]] = {
    "torch-bert-base-1x128": lambda: _in_pytorch(
        "google-bert/bert-base-uncased", lambda torch: torch.randint(30000, (1, 128))
    ),
    "torch-resnet-50": lambda: _in_pytorch(
        "microsoft/resnet-50", lambda torch: torch.randn(1, 3, 224, 224).to(memory_format=torch.channels_last)
    ),
    "jax-block-1x128": lambda: _in_jax(1, 128),
    "jax-block-2x512": lambda: _in_jax(2, 512),
}


def prepare(row: str) -> Engines:
    """Compiles each engine, and checks its answer."""
    engines, reference = ROWS[row](), None
    for name, run in engines.items():
        start = time.process_time()
        answer = np.asarray(run())
        reference = answer if reference is None else reference
        error = np.abs(answer - reference).max() / np.abs(reference).max()
        print(f"  {name}: first call {time.process_time() - start:.1f} CPU s in this process, error {error:.1e}")
        if not error <= 1e-4:
            sys.exit(f"error: {name} gives a wrong answer on {row}")
    return engines


def _take_turn(run: Callable[[], Any]) -> float:
    """The median ms of a turn. Its first call wakes the threads and fills the caches, and does not count."""
    time.sleep(PAUSE_SECONDS)
    run()
    times: list[float] = []
    while len(times) < 2 or sum(times) < TURN_SECONDS:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def measure(row: str, engines: Engines, rounds: int) -> None:
    turns: dict[str, list[float]] = {name: [] for name in engines}
    for number in range(rounds):
        for name in reversed(engines) if number % 2 else engines:
            turns[name].append(_take_turn(engines[name]))
    medians = {name: statistics.median(times) for name, times in turns.items()}
    peer = min(medians.keys() - {"qfuse"}, key=medians.__getitem__)
    ratios = [theirs / ours for theirs, ours in zip(turns[peer], turns["qfuse"], strict=True)]
    speed = statistics.median(ratios)
    print(row, *(f"{name} {ms:.1f} ms" for name, ms in medians.items()), sep=", ")
    verdict = "meets" if speed >= TARGET else "misses"
    print(
        f"  {speed:.2f}× {peer} (rounds {min(ratios):.2f} to {max(ratios):.2f}), which {verdict} {TARGET}×", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"some of {', '.join(ROWS)}")
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(sorted(unknown))}")
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    print(find_host().title)
    for row in arguments.rows or ROWS:
        measure(row, prepare(row), arguments.rounds)


if __name__ == "__main__":
    main()
