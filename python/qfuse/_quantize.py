"""Quantizing a float model."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

import numpy as np

from . import _native
from ._arrays import Inputs, Tensor, to_tensor
from ._model import Model, ModelLike, origin_of
from ._native import Error
from ._options import BYTECODE, Names, Options, choose, count_threads, join
from ._origin import FilePath, Origin
from ._ranks import find_variant
from ._status import Status


def _read_batch(batch: Inputs, number: int) -> list[tuple[str, Tensor]]:
    items: Iterable[tuple[Any, Any]]
    if isinstance(batch, Mapping):
        items = batch.items()
    else:
        items = enumerate(batch if isinstance(batch, list | tuple) else [batch])
    # The copy is for generators that fill one buffer again and again.
    tensors = ((str(name), to_tensor(array, f"batch {number}: input {name!r}")) for name, array in items)
    return [(name, (code, np.copy(elements))) for name, (code, elements) in tensors]


def quantize(
    model: ModelLike,
    calibration_batches: Iterable[Inputs] | None = None,
    *,
    mode: Literal["static", "dynamic", "weights"] = "static",
    method: Literal["minmax", "percentile", "entropy"] = "minmax",
    percentile: float | None = None,
    exclude: Names = (),
    max_error: float | None = None,
    tune_for: Literal["host", "avx2", "vnni"] = "host",
    bits: int = 4,
    block: int = 32,
    activations: Literal["f32", "int8"] = "f32",
    entry: str = "",
    load_ranges: FilePath = "",
    save_ranges: FilePath = "",
    threads: int | None = None,
    progress: Callable[[str, int, int], object] | None = None,
) -> Model:
    """Quantizes a float model, or its weights, and compiles it. The keywords are the flags of qfuse-quantize.

    Each batch is what `Model.run` takes, as arrays. `progress(stage, done, total)` is called as batches finish. The
    result's `report["quantization"]` has each layer's error, and its `save` writes it as MLIR.
    """
    if isinstance(calibration_batches, Mapping | str | os.PathLike):
        raise Error("calibration_batches must be a list of batches, each a dict or a list of arrays")
    if percentile == 0:  # The C API would take it for the default.
        raise Error("the percentile must be above 50 and at most 100")
    if max_error == 0:
        raise Error("the largest error must be above 0")
    if bits not in (4, 8):
        raise Error(f"weights have 4 or 8 bits, not {bits!r}")
    if not (hasattr(block, "__index__") and 0 < block < 1 << 31):
        raise Error(f"a block is a multiple of 16, not {block!r}")
    options = _native.QuantizeOptions(
        choose("mode", mode, ("static", "dynamic", "weights")),
        choose("method", method, ("minmax", "percentile", "entropy")),
        count_threads(threads),
        percentile or 0.0,
        join(exclude),
        entry,
        os.fsencode(load_ranges),
        os.fsencode(save_ranges),
        max_error or 0.0,
        choose("tune_for", tune_for, ("host", "avx2", "vnni")),
        int(bits),
        int(block),
        choose("activations", activations, ("f32", "int8")),
    )
    given = () if calibration_batches is None else calibration_batches
    batches = [_read_batch(batch, number) for number, batch in enumerate(given)]
    with Status("quantizing", shown=progress is None) as status:
        given_origin = origin_of(model)
        source, layers = find_variant(
            lambda failures: given_origin.open(Options().to_native(rank_failures=failures)),
            lambda opened: json.loads(opened.quantize(batches, options, progress or status.count)),
        )
    origin = Origin.of(source.write(BYTECODE))
    del source
    return Model(origin, Options(threads), {"quantization": layers})
