from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

_Tensor = tuple[int, NDArray[Any]]
_Value = tuple[str, int, list[int | str]]

version: str

class Error(RuntimeError): ...

class Options:
    def __init__(
        self,
        threads: int,
        kernels: int,
        int8: int,
        precision: int,
        disable: str,
        require: str,
        overridden: str,
        patterns: bytes,
        cache_dir: bytes,
        cache_limit: int,
        outputs: str,
        entry: str,
        last_position: bool,
        /,
    ) -> None: ...

class QuantizeOptions:
    def __init__(
        self,
        mode: int,
        method: int,
        threads: int,
        percentile: float,
        exclude: str,
        entry: str,
        load_ranges: bytes,
        save_ranges: bytes,
        /,
    ) -> None: ...

class Executable:
    def signature(self, entry: str | None) -> tuple[list[_Value], list[_Value]]: ...
    def run(self, entry: str | None, inputs: list[_Tensor]) -> list[_Tensor]: ...
    def profile(self, entry: str | None, inputs: list[_Tensor]) -> list[dict[str, Any]]: ...
    def digests(self) -> dict[bytes, int]: ...
    def report(self) -> bytes: ...
    def library_path(self) -> bytes: ...

class Source:
    @staticmethod
    def open(path: bytes, options: Options, /) -> Source: ...
    @staticmethod
    def parse(contents: bytes, name: bytes, data_folder: bytes, options: Options, /) -> Source: ...
    def digests(self) -> dict[bytes, int]: ...
    def define(self, resources: list[tuple[str, NDArray[Any]]], /) -> None: ...
    def lower(self, stage: int, options: Options, /) -> None: ...
    def write(self, format: int, /) -> bytes: ...
    def quantize(
        self,
        batches: list[list[tuple[str, _Tensor]]],
        options: QuantizeOptions,
        progress: Callable[[str, int, int], object],
        /,
    ) -> bytes: ...
    def compile_library(self, path: bytes, cpu: str, options: Options, /) -> None: ...

def compile(path: bytes, options: Options, /) -> Executable: ...
def compile_bytes(contents: bytes, name: bytes, data_folder: bytes, options: Options, /) -> Executable: ...
def view_dlpack(array: object, /) -> _Tensor | None: ...
def choose_format(path: bytes, /) -> int: ...
def measure_peak(threads: int, /) -> float: ...
