"""A model with its inputs, and the settings that it runs under."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, get_args

import numpy as np
import onnx
from onnx import helper

from .bounds import Array, Bounds

Feed = dict[str, Array]
Kernels = Literal["auto", "onednn", "own"]
KERNELS = get_args(Kernels)


@dataclass(frozen=True)
class Settings:
    fused: bool
    kernels: Kernels
    isa: str
    threads: int

    @property
    def flags(self) -> str:
        """As qfuse-run takes them. The instruction set comes from the environment."""
        return f"--kernels {self.kernels} --threads {self.threads}" + ("" if self.fused else " --disable all")


@dataclass(frozen=True)
class Case:
    """One compiled model runs on each of the feeds in turn."""

    model: onnx.ModelProto
    feeds: Sequence[Feed]


def declare(name: str, dtype: np.dtype, shape: Sequence[int | str | None]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape)


def assemble(
    nodes: Sequence[onnx.NodeProto],
    inputs: Iterable[onnx.ValueInfoProto],
    constants: Iterable[onnx.TensorProto],
    outputs: Mapping[str, Bounds],
) -> onnx.ModelProto:
    """A model of only what the outputs need."""
    needed, kept = set(outputs), []
    for node in reversed(nodes):
        if needed.intersection(node.output):
            needed.update(node.input)
            kept.append(node)
    graph = helper.make_graph(
        kept[::-1],
        "fuzzed",
        [value for value in inputs if value.name in needed],
        [declare(name, bounds.dtype, [None] * bounds.rank) for name, bounds in outputs.items()],
        [value for value in constants if value.name in needed],
    )
    opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=11)


def rebuild(case: Case, outputs: Mapping[str, Bounds], cuts: Mapping[str, list[Array]] | None = None) -> Case:
    """With other outputs, and with the values in `cuts` as inputs."""
    graph, cuts = case.model.graph, cuts or {}
    nodes = [node for node in graph.node if not cuts.keys() & node.output]
    inputs = [*graph.input, *(declare(name, x[0].dtype, [None] * x[0].ndim) for name, x in cuts.items())]
    model = assemble(nodes, inputs, graph.initializer, outputs)
    feeds = [{**feed, **{name: arrays[i] for name, arrays in cuts.items()}} for i, feed in enumerate(case.feeds)]
    return Case(model, [{value.name: feed[value.name] for value in model.graph.input} for feed in feeds])


def save(folder: Path, case: Case, settings: Settings) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for stale in folder.glob("inputs*.npz"):
        stale.unlink()
    onnx.save(case.model, folder / "model.onnx")
    for index, feed in enumerate(case.feeds):
        np.savez(folder / f"inputs{index}.npz", allow_pickle=False, **feed)
    (folder / "settings.json").write_text(json.dumps(asdict(settings)) + "\n")


def load(folder: Path) -> tuple[Case, Settings]:
    feeds = [dict(np.load(path)) for path in sorted(folder.glob("inputs*.npz"))]
    settings = Settings(**json.loads((folder / "settings.json").read_text()))
    return Case(onnx.load(folder / "model.onnx"), feeds), settings
