"""The files that the engines load, made on first use and kept beside the model suite's."""

import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from test.models import catalog, inputs
from test.models.applications.samples import make_samples

from .engines import Feed
from .rows import Row
from .worker import Worker


def cached(name: str, sources: list[Path], make: Callable[[Path], object]) -> Path:
    """A file that `make` writes, unless it is there and newer than its sources."""
    path = catalog.DEFAULT_CACHE / "benchmarks" / name
    if not path.exists() or any(source.stat().st_mtime > path.stat().st_mtime for source in sources):
        print(f"making {path.name}", file=sys.stderr)
        draft = path.parent / "drafts" / name
        draft.parent.mkdir(parents=True, exist_ok=True)
        make(draft)
        draft.rename(path)
    return path


def remember(name: str, sources: list[Path], compute: Callable[[], Any]) -> Any:
    path = cached(f"{name}.pickle", sources, lambda draft: draft.write_bytes(pickle.dumps(compute())))
    return pickle.loads(path.read_bytes())


def _obtain_model(row: Row, name: str) -> Path:
    """The row's model, or its float model."""
    if not (build := row.build):
        return catalog.obtain(name)
    built = cached(f"{row.float_model or name}.onnx", [], lambda draft: onnx.save(build(), draft))
    return built if built.stem == name else cached(f"{name}.onnx", [built], lambda draft: _quantize(built, draft))


def obtain(row: Row, kind: str = "model") -> Path:
    """The file of an `Engine.file`."""
    model = _obtain_model(row, row.float_model if kind == "float" and row.float_model else row.model)
    if kind == "optimized":
        return cached(f"{row.model}.ort.onnx", [model], lambda draft: _optimize(model, row, draft))
    if kind == "iree":
        return cached(f"{row.name}.vmfb", [model], lambda draft: _compile_with_iree(model, make_feed(row), draft))
    if kind == "library":
        with closing(Worker()) as worker:
            tool = worker.call("find_tool", "qfuse-compile")
        return cached(f"{row.model}.so", [model, tool], lambda draft: _run(tool, model, "--cpu=native", "-o", draft))
    return model


def _read_signature(row: Row) -> inputs.Signature:
    model = obtain(row)
    signature: inputs.Signature = remember(f"{row.model}.signature", [model], lambda: inputs.read_signature(model))
    return signature


def make_feed(row: Row, length: int | None = None, seed: int = 0) -> Feed:
    """Seeded inputs with no padding, so that no engine can skip work."""
    if row.build:
        random, feed = np.random.default_rng(seed), {}
        for value in onnx.load(obtain(row)).graph.input:
            shape = [dim.dim_value for dim in value.type.tensor_type.shape.dim]
            if value.type.tensor_type.elem_type == onnx.TensorProto.INT8:
                feed[value.name] = np.frombuffer(random.bytes(np.prod(shape)), np.int8).reshape(shape).copy()
            else:
                feed[value.name] = random.standard_normal(shape, np.float32)
        return feed
    if row.model in [model.name for model in catalog.select(["applications"])]:
        return next(make_samples(row.model, obtain(row)))
    feed = inputs.make_feed(_read_signature(row), row.batch, length or row.length, row.past, seed)
    if "attention_mask" in feed:
        feed["attention_mask"][:] = 1
    return feed


def name_extents(row: Row, feed: Feed) -> dict[str, int]:
    """The value of each named dynamic extent."""
    pairs = (zip(dims, feed[name].shape, strict=True) for name, dims in _read_signature(row).items())
    return {dim: extent for axes in pairs for dim, extent in axes if isinstance(dim, str)}


def _run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def _quantize(model: Path, output: Path) -> None:
    from test.models.quantize import quantize

    quantize(model, output, "qdq")


def _optimize(model: Path, row: Row, output: Path) -> None:
    from onnxruntime.transformers import optimizer

    # Without the sizes it may leave attention unfused. Every transformer of the rows has twelve heads.
    sizes = {"num_heads": 12, "hidden_size": 384 if row.model == "minilm" else 768}
    optimizer.optimize_model(str(model), row.transformer, **sizes).save_model_to_file(str(output))


def _compile_with_iree(path: Path, feed: Feed, output: Path) -> None:
    """Gives IREE fixed shapes and its settings for speed on this CPU."""
    import onnxruntime
    from iree.compiler import compile_file

    model = onnx.load(path)
    model.graph.name = "main"
    for value in model.graph.input:
        for dim, extent in zip(value.type.tensor_type.shape.dim, feed[value.name].shape, strict=True):
            dim.dim_value = extent
    del model.graph.value_info[:]
    fixed, imported = output.with_suffix(".onnx"), output.with_suffix(".mlir")
    # ONNX Runtime folds the shape arithmetic, which would leave IREE's shapes dynamic.
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(fixed)
    onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    _run(sys.executable, "-m", "iree.compiler.tools.import_onnx", fixed, "--opset-version", "17", "-o", imported)
    flags = ["--iree-llvmcpu-target-cpu=host", "--iree-opt-level=O3", "--iree-opt-data-tiling"]
    flags += ["--iree-global-opt-use-im2col-for-convs", "--iree-llvmcpu-stack-allocation-limit=131072"]
    compile_file(str(imported), target_backends=["llvm-cpu"], extra_args=flags, output_file=str(output))
    fixed.unlink()
    imported.unlink()
