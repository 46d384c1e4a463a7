"""Compiling and running a model."""

import dataclasses
import json
import os
import tempfile
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any, get_args

from . import _arrays, _native
from ._arrays import Array, Inputs, Tie, Value
from ._explain import explain
from ._native import Error
from ._options import (
    ABRIDGED_TEXT,
    BYTECODE,
    TEXT,
    Counts,
    Int8,
    Kernels,
    Names,
    Options,
    Precision,
    Stage,
    choose,
    join,
)
from ._origin import Exported, FilePath, Origin, Serializable, read_library
from ._outputs import Variants, find_outputs
from ._ranks import RankVariants, has_variants, unless_other_ranks
from ._status import Status

_PICKLE_VERSION = 1


class Model:
    """A compiled model, from `compile` or `quantize`. Any number of threads may run it at once.

    A pickled model carries its weights, and compiles again for the CPU that it arrives on.
    """

    def __init__(self, origin: Origin, options: Options, notes: dict[str, Any] | None = None) -> None:
        self._origin, self._options, self._notes = origin, options, notes or {}
        self._patterns = _read_patterns(options)
        self._executable = origin.compile(options.to_native())
        self._signatures: dict[str | None, tuple[list[Value], list[Value]]] = {}
        self._variants = Variants()
        unchecked = dataclasses.replace(options, require="")
        self._ranks = RankVariants(
            self._executable, lambda failures: origin.compile(unchecked.to_native(rank_failures=failures))
        )
        if options.cache_dir and (cause := self.report.get("cache", {}).get("error")):
            warnings.warn(cause, RuntimeWarning, stacklevel=3)

    def signature(self, entry: str | None = None) -> tuple[list[Value], list[Value]]:
        """The inputs and the outputs of a function: by default `main`, or the only one."""
        if entry not in self._signatures:
            inputs, outputs = (
                [Value(name, _arrays.to_dtype(code), tuple(shape)) for name, code, shape in values]
                for values in self._executable.signature(entry)
            )
            self._signatures[entry] = inputs, outputs
        return self._signatures[entry]

    @property
    def inputs(self) -> list[Value]:
        return list(self.signature()[0])

    @property
    def outputs(self) -> list[Value]:
        return list(self.signature()[1])

    def ties(self, entry: str | None = None) -> list[Tie]:
        """The pairs of an input and an output, by their positions, that a `Cache` keeps in one buffer."""
        return [Tie(*fields) for fields in self._executable.ties(entry)]

    def run(
        self, inputs: Inputs = (), *, entry: str | None = None, outputs: Iterable[str | int] | str | int | None = None
    ) -> list[Array]:
        """Runs on a dict of arrays by name, or a list of them, with the GIL released.

        Dense row-major inputs are read in place, and the outputs are the runtime's own buffers. `outputs` names
        the only ones to give, in order. The first call for some of them compiles code that computes no others.
        """
        wanted, offered = self.signature(entry)
        tensors = _arrays.to_tensors(inputs, wanted)
        if outputs is None:
            return [_arrays.to_array(output) for output in self._ranks.call(lambda code: code.run(entry, tensors))]
        asked = find_outputs(outputs, offered)
        needed = tuple(sorted(set(asked)))
        variant = None
        if len(needed) < len(offered):
            variant = self._variants.get((entry, needed), lambda: self._compile_only(needed, entry))
        if variant:
            with unless_other_ranks():
                results = variant.run(entry, tensors)
                return [_arrays.to_array(results[needed.index(position)]) for position in asked]
        results = self._ranks.call(lambda code: code.run(entry, tensors))
        return [_arrays.to_array(results[position]) for position in asked]

    def _compile_only(self, outputs: tuple[int, ...], entry: str | None) -> _native.Executable | None:
        """None if there is no IR to cut, as for a library or a file that has been overwritten."""
        try:
            self._check_patterns("fused")
            return self._origin.compile(dataclasses.replace(self._options, require="").to_native(outputs, entry))
        except Error:
            return None

    def profile(self, inputs: Inputs = (), *, entry: str | None = None) -> list[dict[str, Any]]:
        """Runs once, and gives the op, location, implementation, ms, operations and bytes of each kernel and loop."""
        tensors = _arrays.to_tensors(inputs, self.signature(entry)[0])
        return self._ranks.call(lambda code: code.profile(entry, tensors))

    @property
    def report(self) -> dict[str, Any]:
        """The fusions, the misses, the kernels that have run so far, and the runtime's counters."""
        return {**json.loads(self._executable.report()), **self._notes}

    def explain(self) -> str:
        """The report for people: what fused, why the rest did not, and the kernels that have run so far."""
        return explain(self.report)

    def compile_to(self, path: FilePath, *, cpu: str = "portable") -> None:
        """Writes a shared library and, beside it, its C header, as qfuse-compile does. It needs a C compiler."""
        self._check_patterns("fused")
        options = self._options.to_native()
        with Status(f"compiling {os.path.basename(path)}"):
            self._origin.open(options).compile_library(os.fsencode(path), cpu, options)

    def ir(self, stage: Stage = "fused", *, weights: bool = False) -> str:
        """The model as MLIR text after a stage. It leaves large constants out unless `weights` is set."""
        self._check_patterns(stage)
        return _print(self._origin, stage, self._options, weights)

    def _check_patterns(self, stage: Stage) -> None:
        if stage != "imported" and _read_patterns(self._options) != self._patterns:
            raise Error(f"{self._options.patterns} has changed since the model was compiled")

    def save(self, path: FilePath) -> None:
        """Writes the model, unfused, as MLIR: bytecode if the name ends in .mlirbc, and text otherwise.

        A name that promises another format, as .onnx does, is an error.
        """
        target = Path(path)
        contents = _write(self._origin, "imported", self._options, _native.choose_format(os.fsencode(target)))
        try:
            write_whole(target, contents)
        except (OSError, ValueError) as cause:
            raise Error(f"cannot write {target}: {getattr(cause, 'strerror', cause)}") from None

    def __getstate__(self) -> dict[str, Any]:
        if self._origin.is_library:
            contents = read_library(self._executable)
        else:
            # Bytecode holds external data too. A file of patterns does not travel, so its work is done here.
            stage: Stage = "fused" if self._options.patterns else "imported"
            self._check_patterns(stage)
            contents = _write(self._origin, stage, self._options, BYTECODE)
            if stage == "imported" and has_variants(contents):
                contents = self._origin.read_whole() or contents
        options = dataclasses.asdict(dataclasses.replace(self._options, patterns="", cache_dir=""))
        return {"version": _PICKLE_VERSION, "contents": contents, "options": options, "notes": self._notes}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] > _PICKLE_VERSION:
            raise Error("the model was pickled by a newer release of qfuse")
        options = {name: value for name, value in state["options"].items() if name != "map_weights"}
        Model.__init__(self, Origin.of(state["contents"]), Options(**options), state["notes"])


# Pickles name the class by its public path.
Model.__module__ = "qfuse"

ModelLike = FilePath | bytes | Serializable | Exported | Model


def origin_of(model: ModelLike) -> Origin:
    if not isinstance(model, Model):
        return Origin.of(model)
    return model._origin.of_library(model._executable) if model._origin.is_library else model._origin


def _read_patterns(options: Options) -> bytes | None:
    """None if there is no such file, which the compiler reports."""
    try:
        return Path(options.patterns).read_bytes() if os.path.isfile(options.patterns) else None
    except OSError:
        return None


def _write(origin: Origin, stage: Stage, options: Options, format: int) -> bytes:
    source = origin.open(options.to_native())
    source.lower(choose("stage", stage, get_args(Stage)), options.to_native())
    return source.write(format)


def write_whole(target: Path, contents: bytes) -> None:
    """Replaces a file, or the one that a link leads to, in one step. A pipe or a device cannot be replaced."""
    if target.exists() and not target.is_file():
        target.write_bytes(contents)
        return
    target = Path(os.path.realpath(target))
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        draft = Path(folder, target.name)
        draft.write_bytes(contents)
        draft.replace(target)


def _print(origin: Origin, stage: Stage, options: Options, weights: bool) -> str:
    return _write(origin, stage, options, TEXT if weights else ABRIDGED_TEXT).decode(errors="replace")


def compile(
    model: ModelLike,
    threads: int | None = None,
    *,
    disable: Names = (),
    require: Counts = (),
    patterns: FilePath = "",
    precision: Precision = "f32",
    int8: Int8 = "exact",
    kernels: Kernels = "auto",
    override: Names = (),
    map_weights: bool = False,
    cache_dir: FilePath | None = None,
    cache_limit: int | None = None,
    last_position: bool = False,
) -> Model:
    """Compiles a model for this CPU, or loads a library from qfuse-compile.

    `model` is an `onnx.ModelProto`, a result of `jax.export`, another `Model`, or the path or bytes of ONNX, StableHLO,
    MLIR text or bytecode.

    The keywords are the flags of qfuse-run; `require` also takes `{"attention": 12}`. An ONNX input that has an
    initializer becomes a constant, unless `override` names it. `map_weights` has no effect: every model maps a private
    copy of its file. `cache_dir` keeps the compiled model for later processes, in at most `cache_limit` bytes.
    `last_position` cuts the first output, a language model's logits, to the last token's.
    """
    options = Options(
        threads,
        join(disable),
        join(require),
        os.fspath(patterns),
        precision,
        int8,
        kernels,
        join(override),
        os.path.abspath(os.path.expanduser(cache_dir)) if cache_dir else "",
        cache_limit,
        bool(last_position),
    )
    return Model(origin_of(model), options, model._notes if isinstance(model, Model) else None)


def ir(model: ModelLike, stage: Stage = "fused", *, disable: Names = (), weights: bool = False) -> str:
    """As `Model.ir`, for a model that has not been compiled, or does not compile."""
    return _print(origin_of(model), stage, Options(disable=join(disable)), weights)
