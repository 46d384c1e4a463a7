"""The torch-mlir suite's command: python -m test.models.torch_mlir --help."""

import argparse
import re
import sys
import tempfile
import timeit
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..catalog import DEFAULT_CACHE
from ..inputs import Feed
from ..tools import ModelFile, ToolError, call, import_package

TOSA_TO_LINALG = "func.func(tosa-to-linalg-named,tosa-to-linalg,tosa-to-arith,tosa-to-tensor)"
GENERALIZE = "linalg-generalize-named-ops"
# Each form: torch-mlir's file, and the upstream passes that it goes through first.
FORMS = {
    "linalg": ("linalg", []),
    "linalg, generalized": ("linalg", [GENERALIZE]),
    "TOSA": ("tosa", []),
    "TOSA to linalg": ("tosa", [TOSA_TO_LINALG]),
    "TOSA to linalg, generalized": ("tosa", [TOSA_TO_LINALG, GENERALIZE]),
}
SLOWEST = 1.1


@dataclass(frozen=True)
class Expectation:
    fused: dict[str, int] = field(default_factory=dict)
    # Ops that must not be left after fusion.
    gone: tuple[str, ...] = ()
    int8_kernels: int = 0
    tolerance: float = 1e-4


TRANSFORMER = Expectation({"attention": 2, "layer_norm": 5, "gelu": 2}, ("softmax", "masked_softmax"))
CONVOLUTIONAL = Expectation(gone=("batch_norm", "clamp", "mul", "sub"))
EXPECTATIONS = {
    **dict.fromkeys(
        ["bert", "bert-sdpa", "bert-dynamic", "encoder-dynamic", "gpt2", "gpt2-sdpa", "vit", "vit-sdpa"], TRANSFORMER
    ),
    **dict.fromkeys(["resnet", "densenet", "densenet-dynamic"], CONVOLUTIONAL),
    "quantize-transpose": Expectation({"quantize_transpose": 1}, tolerance=0),
    # One rounding that falls the other way moves the output by a step.
    "int8-cnn": Expectation(int8_kernels=3, tolerance=1e-2),
}


def obtain(name: str, cache: Path) -> Path:
    folder = cache / "torch-mlir" / name
    if not folder.exists():
        from .export import export

        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            (made := Path(scratch) / name).mkdir()
            export(name, made)
            made.rename(folder)
    return folder


def read_inputs(folder: Path) -> Feed:
    return {str(index): np.load(path) for index, path in enumerate(sorted(folder.glob("input*.npy")))}


def find_faults(model: Path, report: dict[str, Any], expectation: Expectation, scratch: Path) -> Iterator[str]:
    for fusion, count in expectation.fused.items():
        if report["fused"].get(fusion, 0) != count:
            yield f"{fusion} fused {report['fused'].get(fusion, 0)} times, not {count}"
    int8 = sum(kernel["arithmetic"] == "int8" and "pool" not in kernel["op"] for kernel in report["kernels"])
    if int8 < expectation.int8_kernels:
        yield f"{int8} int8 kernels, not {expectation.int8_kernels}"
    call("qfuse-opt", model, "--qfuse-raise", "--qfuse-fuse", "-o", scratch / "fused.mlir")
    left = set(re.findall(r"= qfuse\.(\w+)", (scratch / "fused.mlir").read_text()))
    yield from (f"qfuse.{op} is left" for op in expectation.gone if op in left)


def check(name: str, folder: Path, scratch: Path, threads: int) -> bool:
    passed, expectation, expected = True, EXPECTATIONS[name], np.load(folder / "expected.npy").astype(np.float64)
    for form, (source, passes) in FORMS.items():
        model = folder / f"{source}.mlir"
        if not model.exists():
            continue
        try:
            if passes:
                pipeline = f"--pass-pipeline=builtin.module({','.join(passes)})"
                call("qfuse-opt", model, pipeline, "-o", scratch / "m.mlir")
                model = scratch / "m.mlir"
            compiled = ModelFile(model, threads)
            output, report = compiled.run(read_inputs(folder))[0], compiled.report
            faults = list(find_faults(model, report, expectation, scratch))
            error = np.abs(output - expected).max() / np.abs(expected).max()
        except ToolError as failure:
            report, faults, error = {"fused": {}}, [str(failure)], np.nan
        if not error <= expectation.tolerance:
            faults.append("wrong output")
        fused = ", ".join(f"{fusion} {count}" for fusion, count in report["fused"].items() if count)
        print(f"| {name} | {form} | {fused} | {error:.0e} | {'; '.join(faults)} |", flush=True)
        passed &= not faults
    return passed


def compare_times(name: str, folder: Path, threads: int, rounds: int) -> bool:
    """The forms take turns in one process, so that a change in the machine's speed meets them all."""
    paths = [path for file in ["model.onnx", "linalg.mlir", "tosa.mlir"] if (path := folder / file).exists()]
    if paths[0].suffix != ".onnx":
        return True
    models = [import_package().compile(path, threads=threads) for path in paths]
    inputs = read_inputs(folder)
    times = np.array(
        [
            [min(timeit.repeat(partial(model.run, inputs), number=1, repeat=5)) for model in models]
            for _ in range(rounds)
        ]
    )
    ratios = np.median(times[:, 1:] / times[:, :1], axis=0)
    cells = [name, f"{1000 * np.median(times[:, 0]):.2f}", *(f"{ratio:.2f}" for ratio in ratios)]
    print("|", " | ".join(cells), "|", flush=True)
    return bool(ratios.max() <= SLOWEST)


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m test.models.torch_mlir", description="qfuse on torch-mlir's output."
    )
    parser.add_argument("models", nargs="*", help=f"of {', '.join(EXPECTATIONS)}; all by default")
    parser.add_argument("--cache", type=Path, default=DEFAULT_CACHE, help="where models are kept ($QFUSE_MODELS)")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--time", type=int, metavar="ROUNDS", help="compare the times with those through ONNX")
    arguments = parser.parse_args()
    if unknown := set(arguments.models) - set(EXPECTATIONS):
        parser.error(f"there is no model {', '.join(sorted(unknown))}")

    folders = {name: obtain(name, arguments.cache) for name in arguments.models or EXPECTATIONS}
    if arguments.time:
        print("| model | ONNX, ms | linalg / ONNX | TOSA / ONNX |\n|---|---|---|---|")
    else:
        print("| model | form | fused | error | faults |\n|---|---|---|---|---|")
    passed = True
    for name, folder in folders.items():
        with tempfile.TemporaryDirectory() as scratch:
            if arguments.time:
                passed &= compare_times(name, folder, arguments.threads, arguments.time)
            else:
                passed &= check(name, folder, Path(scratch), arguments.threads)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
