"""From NumPy's arrays to the runtime's tensors, and back."""

import functools
import importlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._native import Error


class DLPack(Protocol):
    def __dlpack__(self) -> object: ...


Array = NDArray[Any]
Input = ArrayLike | DLPack
Inputs = Mapping[str, Input] | Mapping[int, Input] | Sequence[Input] | Array | DLPack
# A qfuse_dtype, and the elements in any type of their width.
Tensor = tuple[int, Array]

_NAMES = "float32 float64 float16 bfloat16 bool int8 uint8 int16 uint16 int32 uint32 int64 uint64".split()
_CODES = {name: code for code, name in enumerate(_NAMES, start=1)}
_PLAIN_CODES = {np.dtype(name): code for name, code in _CODES.items() if name != "bfloat16"}
_DLPACK_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 6: "bool"}


class Value(NamedTuple):
    """An input or an output. A dynamic extent is its name, or "" if it has none."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str, ...]


class Tie(NamedTuple):
    """An output that is an input with positions added along `axis`, or only replaced unless it `grows`."""

    input: int
    output: int
    axis: int
    grows: bool


@functools.cache
def to_dtype(code: int) -> np.dtype[Any]:
    name: str = _NAMES[code - 1]
    if name == "bfloat16":
        try:
            importlib.import_module("ml_dtypes")  # It teaches NumPy the name.
        except ImportError:
            raise Error("a model with bf16 inputs or outputs needs the ml_dtypes package") from None
    return np.dtype(name)


@functools.cache
def _name_of(dtype: np.dtype[Any]) -> str:
    """NumPy takes microseconds to say."""
    return dtype.name


def to_array(tensor: Tensor) -> Array:
    return tensor[1].view(to_dtype(tensor[0]))


def _narrow(array: Array, wanted: np.dtype[Any], label: str) -> Array:
    """Floats may round. No other change of value is allowed."""
    with np.errstate(all="ignore"):
        narrowed = array.astype(wanted)
    lost = narrowed != array if wanted.kind in "biu" else np.isfinite(narrowed) != np.isfinite(array)
    if lost.any():
        raise Error(f"{label} holds {array[lost][0]}, which does not fit {wanted}")
    return narrowed


def _view_dlpack(given: object) -> Array | None:
    if not (viewed := _native.view_dlpack(given)):
        return None
    kind, elements = _DLPACK_KINDS.get(viewed[0]), viewed[1]
    code = _CODES.get(kind if kind == "bool" else f"{kind}{8 * elements.itemsize}")
    return to_array((code, elements)) if code else None


def _as_array(given: Input, label: str) -> Array:
    has_dlpack = hasattr(given, "__dlpack__") and not isinstance(given, np.ndarray)
    if has_dlpack and hasattr(given, "resolve_neg"):
        # PyTorch may keep a negation pending, which DLPack does not carry.
        given = given.resolve_neg()
    if has_dlpack and (array := _view_dlpack(given)) is not None:
        return array
    if has_dlpack and not hasattr(given, "__array__"):
        raise Error(f"{label} is not in the CPU's memory, or has a type that qfuse does not support")
    try:
        return np.asarray(given)
    except (TypeError, ValueError, OverflowError, RuntimeError) as cause:
        raise Error(f"{label} is not an array: {cause}") from None


def to_tensor(given: Input, label: str, wanted: np.dtype[Any] | None = None) -> Tensor:
    """Copies only what is not dense, aligned and in this machine's byte order."""
    array = _as_array(given, label)
    # Python's own numbers have no width, so they take the input's.
    if wanted is not None and not hasattr(given, "dtype") and not hasattr(given, "__dlpack__"):
        if array.dtype.kind in "biu" or array.size == 0 or (array.dtype.kind == "f" and wanted.kind in "fV"):
            array = _narrow(array, wanted, label)
    if _name_of(array.dtype) in ("int4", "uint4"):
        array = array.astype(array.dtype.name.replace("4", "8"))
    code = _CODES.get(_name_of(array.dtype))
    if code is None:
        raise Error(f"{label} has elements of type {array.dtype}, which qfuse does not support")
    if not (array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative):
        try:
            array = np.array(array, array.dtype.newbyteorder("="), order="C")
        except MemoryError:
            raise Error(f"{label}: cannot allocate {array.nbytes} bytes for a dense copy") from None
    return code, array.view(f"u{array.itemsize}")


def _take_unchanged(inputs: Inputs, wanted: Sequence[Value]) -> list[Tensor] | None:
    """The usual call, with arrays that need no conversion. The general way would double the time of a small model."""
    if not isinstance(inputs, (dict, list)) or len(inputs) != len(wanted):
        return None
    tensors = []
    for index, value in enumerate(wanted):
        array = inputs.get(value.name or index) if isinstance(inputs, dict) else inputs[index]
        if type(array) is not np.ndarray:
            return None
        code, flags = _PLAIN_CODES.get(array.dtype), array.flags
        if not (code and flags.c_contiguous and flags.aligned):
            return None
        tensors.append((code, array))
    return tensors


def to_tensors(inputs: Inputs, wanted: Sequence[Value]) -> list[Tensor]:
    """Puts inputs that are given by name or by position in the order of `wanted`."""
    if tensors := _take_unchanged(inputs, wanted):
        return tensors
    labels = [f"'{value.name}'" if value.name else str(index) for index, value in enumerate(wanted)]
    if isinstance(inputs, Mapping):
        positions: dict[Any, int] = {key: index for index in range(len(wanted)) for key in (index, str(index))}
        positions.update((value.name, index) for index, value in enumerate(wanted) if value.name)
        given: dict[int, Any] = {}
        for key, array in inputs.items():
            if key not in positions:
                raise Error(f"the model has no input {key!r}; it takes {', '.join(labels) or 'none'}")
            if positions[key] in given:
                raise Error(f"input {labels[positions[key]]} is given twice")
            given[positions[key]] = array
    else:
        given = dict(enumerate(inputs if isinstance(inputs, list | tuple) else [inputs]))
        if len(given) > len(wanted):
            raise Error(f"the model takes {len(wanted)} inputs, but got {len(given)}")
    for index, label in enumerate(labels):
        if index not in given:
            raise Error(f"input {label} is missing")
    return [to_tensor(given[index], f"input {label}", wanted[index].dtype) for index, label in enumerate(labels)]
