"""The keywords of `compile`."""

import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from . import _native
from ._native import Error

Names = str | Iterable[str]
Counts = str | Iterable[str] | Mapping[str, int]
Precision = Literal["f32", "bf16", "int8"]
Int8 = Literal["exact", "saturating"]
Kernels = Literal["auto", "onednn", "own"]
Stage = Literal["imported", "fused", "runtime", "llvm"]

TEXT, ABRIDGED_TEXT, BYTECODE = range(3)
_MAX_THREADS = 1024


def choose(keyword: str, value: str, choices: Sequence[str]) -> int:
    """The C API numbers each choice by its position."""
    if value not in choices:
        raise Error(f"{keyword} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return choices.index(value)


def join(items: Counts) -> str:
    """A list as the C API takes it."""
    if isinstance(items, Mapping):
        return ",".join(f"{name}:{count}" for name, count in items.items())
    return items if isinstance(items, str) else ",".join(items)


def count_threads(threads: int | None) -> int:
    if threads is not None and not (hasattr(threads, "__index__") and 0 <= threads <= _MAX_THREADS):
        raise Error(f"threads must be None or an integer from 0 to {_MAX_THREADS}, not {threads!r}")
    return operator.index(threads or 0)


def _count_bytes(limit: int | None) -> int:
    if limit is not None and not (hasattr(limit, "__index__") and 0 < limit < 1 << 63):
        raise Error(f"cache_limit must be None or a positive number of bytes, not {limit!r}")
    return operator.index(limit or 0)


@dataclass(frozen=True)
class Options:
    threads: int | None = None
    disable: str = ""
    require: str = ""
    patterns: str = ""
    precision: Precision = "f32"
    int8: Int8 = "exact"
    kernels: Kernels = "auto"
    override: str = ""
    cache_dir: str = ""
    cache_limit: int | None = None
    last_position: bool = False

    def to_native(
        self, outputs: Sequence[int] = (), entry: str | None = None, rank_failures: Sequence[str] = ()
    ) -> _native.Options:
        """`outputs`, if given, are the positions of the only outputs of `entry` that are to be compiled."""
        return _native.Options(
            count_threads(self.threads),
            choose("kernels", self.kernels, ("auto", "onednn", "own")),
            choose("int8", self.int8, ("exact", "saturating")),
            choose("precision", self.precision, ("f32", "bf16", "int8")),
            self.disable,
            self.require,
            self.override,
            os.fsencode(self.patterns),
            os.fsencode(self.cache_dir),
            _count_bytes(self.cache_limit),
            ",".join(map(str, outputs)),
            entry or "",
            # Only the first output has its positions cut.
            self.last_position and (not outputs or outputs[0] == 0),
            list(rank_failures),
        )
