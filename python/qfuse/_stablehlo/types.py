"""Element types and tensor types, as StableHLO states them."""

import re
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from jaxlib.mlir import ir

from .._native import Error


class Unsupported(Exception):
    """Something that the importer does not understand. The translator adds the op and its place."""


@dataclass(frozen=True)
class DType:
    name: str

    def __str__(self) -> str:
        return self.name

    @staticmethod
    def of(dtype: np.dtype[Any]) -> "DType":
        for name in _NAMES:
            if DType(name).numpy == dtype:
                return DType(name)
        raise Error(f"qfuse does not support the element type {dtype}")

    @property
    def bits(self) -> int:
        return int(self.name.lstrip("bfiu"))

    @property
    def is_float(self) -> bool:
        return "f" in self.name

    @property
    def is_signed(self) -> bool:
        return self.name.startswith("i") and self != BOOL

    @property
    def signless(self) -> "DType":
        return DType(self.name.removeprefix("u"))

    @property
    def numpy(self) -> np.dtype[Any]:
        if self.name == "bf16":
            return np.dtype(ml_dtypes.bfloat16)
        return np.dtype(bool if self == BOOL else f"{self.name[0]}{self.bits // 8}")

    @property
    def lowest(self) -> float:
        return -np.inf if self.is_float else -(1 << self.bits - 1) if self.is_signed else 0

    @property
    def highest(self) -> float:
        return np.inf if self.is_float else (1 << self.bits - self.is_signed) - 1

    def wrap(self, integer: int) -> int:
        return (integer - int(self.lowest)) % (1 << self.bits) + int(self.lowest)


BOOL, I32, I64, F32, F64 = map(DType, ("i1", "i32", "i64", "f32", "f64"))
_NAMES = "f16 bf16 f32 f64 i1 i8 i16 i32 i64 ui8 ui16 ui32 ui64".split()


def read_dtype(name: str) -> DType:
    if name not in _NAMES:
        raise Unsupported(f"the element type {name[:80]}")
    return DType(name)


@dataclass(frozen=True)
class Quantization:
    """The parameters of a `!quant.uniform` type. Without an axis there is one scale and one zero point."""

    expressed: DType
    lowest: int
    highest: int
    axis: int | None
    scales: tuple[float, ...]
    zero_points: tuple[int, ...]


@dataclass(frozen=True)
class TensorType:
    """A dynamic extent is None. The `dtype` of a quantized type is that of its storage."""

    shape: tuple[int | None, ...]
    dtype: DType
    quantization: Quantization | None = None


# jaxlib has no bindings for the quant dialect, so these types are read as it prints them.
_UNIFORM = re.compile(r"!quant\.uniform<([iu]\d+)(?:<(-?\d+):(-?\d+)>)?:(\w+)(?::(\d+))?, \{?([^{}]*)\}?>")


def read_type(type_: ir.Type) -> TensorType:
    if not isinstance(type_, ir.RankedTensorType):
        raise Unsupported(f"the type {type_}")
    shape = tuple(extent if extent >= 0 else None for extent in type_.shape)
    element = str(type_.element_type)
    uniform = _UNIFORM.fullmatch(element)
    if not uniform:
        return TensorType(shape, read_dtype(element))
    storage, lowest, highest, expressed, axis, parameters = uniform.groups()
    dtype = read_dtype(storage.replace("u", "ui"))
    pairs = [parameter.partition(":") for parameter in parameters.split(",")]
    quantization = Quantization(
        read_dtype(expressed),
        int(lowest or dtype.lowest),
        int(highest or dtype.highest),
        int(axis) if axis else None,
        tuple(_read_double(scale) for scale, _, _ in pairs),
        tuple(int(zero_point or 0) for _, _, zero_point in pairs),
    )
    return TensorType(shape, dtype, quantization)


def _read_double(text: str) -> float:
    return float(np.uint64(int(text, 16)).view(np.float64) if "x" in text else text)
