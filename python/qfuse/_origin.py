"""Where a model came from, kept so that it can be shown, saved or pickled without holding its weights twice."""

import contextlib
import os
import stat
import tempfile
import weakref
from collections.abc import Callable
from typing import Protocol, TypeVar

from . import _native, _stablehlo
from ._native import Error
from ._options import BYTECODE
from ._status import Status


class Serializable(Protocol):
    """An `onnx.ModelProto`."""

    def SerializeToString(self) -> bytes: ...


class Exported(Protocol):
    """A result of `jax.export`."""

    @property
    def mlir_module_serialized(self) -> bytes: ...


FilePath = str | os.PathLike[str]
Stamp = tuple[int, int, int, int]
_Result = TypeVar("_Result")

_MOST_KEPT_IN_MEMORY = 1 << 20
_LONGEST_READ = 1 << 30
_ELF = b"\x7fELF"


class Origin:
    """A model's bytes. Large ones stay in an open file, which works even once the file has been deleted.

    Reading them again gives the same model or an error.
    """

    def __init__(self, name: bytes, folder: bytes = b"") -> None:
        self._name, self._folder = name, folder
        self._contents = b""
        self._descriptor: int | None = None
        self._paths: tuple[bytes, ...] = ()
        self._stamp: Stamp | None = None
        self._digests: dict[bytes, int] = {}
        self._imported: Origin | None = None
        self.is_library = False

    @classmethod
    def of(cls, model: FilePath | bytes | Serializable | Exported) -> "Origin":
        if isinstance(model, str | os.PathLike):
            return cls._of_file(os.fsencode(model))
        if isinstance(model, bytes | bytearray | memoryview):
            return cls._of_bytes(bytes(model), b"<bytes>")
        if hasattr(model, "mlir_module_serialized"):
            return cls._of_stablehlo(model, b"<jax.export>")
        if not hasattr(model, "SerializeToString"):
            raise Error(
                f"a model is a path, an onnx.ModelProto or bytes, or a result of jax.export, not {type(model).__name__}"
            )
        try:
            contents = model.SerializeToString()
        except Exception as cause:  # Each of protobuf's implementations raises a type of its own.
            raise Error(f"cannot serialize the model ({cause}); over 2 GB, save it with external data") from None
        return cls._of_bytes(contents, b"<ModelProto>.onnx")

    @classmethod
    def _of_stablehlo(cls, model: object, name: bytes) -> "Origin":
        return cls._of_bytes(_stablehlo.import_model(model, os.fsdecode(name)).write(BYTECODE), name)

    @classmethod
    def _of_bytes(cls, contents: bytes, name: bytes) -> "Origin":
        origin = cls(name)
        origin.is_library = contents.startswith(_ELF)
        if len(contents) <= _MOST_KEPT_IN_MEMORY:
            origin._contents = contents
            return origin
        try:
            with tempfile.TemporaryFile() as file:
                file.write(contents)
                file.flush()
                origin._hold(file.fileno())
        except OSError:
            origin._contents = contents
        return origin

    @classmethod
    def _of_file(cls, path: bytes) -> "Origin":
        try:
            with open(path, "rb") as file:
                status = os.fstat(file.fileno())
                if not stat.S_ISREG(status.st_mode):
                    return cls._of_bytes(file.read(), path)
                origin = cls(path, os.path.dirname(os.path.abspath(path)))
                origin._paths = os.path.join(b".", path) if path == b"-" else path, os.path.abspath(path)
                origin._stamp = _stamp(status)
                origin.is_library = os.pread(file.fileno(), len(_ELF), 0) == _ELF
                if status.st_size <= _MOST_KEPT_IN_MEMORY:
                    origin._contents = file.read()
                else:
                    origin._hold(file.fileno())
                return origin
        except (OSError, ValueError) as cause:
            if b"\n" in path:
                raise Error("a str names a file; give MLIR text as bytes, with text.encode()") from None
            raise Error(f"cannot read {os.fsdecode(path)[:200]}: {getattr(cause, 'strerror', cause)}") from None

    def _hold(self, descriptor: int) -> None:
        self._descriptor = os.dup(descriptor)
        self._stamp = _stamp(os.fstat(descriptor))
        weakref.finalize(self, os.close, self._descriptor)

    def of_library(self, executable: _native.Executable) -> "Origin":
        """The library that `executable` was loaded from, whatever has become of its file."""
        return self._of_bytes(read_library(executable), self._name)

    def _changed(self, location: bytes = b"") -> Error:
        name = os.fsdecode(self._name)
        what = f"the external data '{os.fsdecode(location)}' of {name}" if location else name
        return Error(f"{what} has been overwritten since it was compiled")

    def _read(self) -> bytes:
        if self._descriptor is None:
            return self._contents
        status = os.fstat(self._descriptor)
        if _stamp(status) != self._stamp:
            raise self._changed()
        starts = range(0, status.st_size, _LONGEST_READ)
        return b"".join(os.pread(self._descriptor, min(status.st_size - at, _LONGEST_READ), at) for at in starts)

    def read_whole(self) -> bytes | None:
        """The model's own bytes, unless it has external data."""
        return None if any(self._digests) else self._read()

    def _find_file(self) -> bytes | None:
        """A path that still leads to the same bytes. It saves a copy, and tells where linked external data may lie."""
        for path in self._paths:
            with contextlib.suppress(OSError):
                if _stamp(os.stat(path)) == self._stamp:
                    return path
        return None

    def _importing(self, action: Callable[["Origin"], _Result]) -> _Result:
        """Does `action` on this model. If the compiler refuses it as StableHLO, then on its import."""
        if self._imported is None:
            try:
                return action(self)
            except Error as error:
                if "convert it with qfuse-import-stablehlo" not in str(error):
                    raise
            self._imported = self._of_stablehlo(self._read(), self._name)
        return action(self._imported)

    def open(self, options: _native.Options) -> _native.Source:
        return self._importing(lambda origin: origin._open(options))

    def _open(self, options: _native.Options) -> _native.Source:
        if self.is_library:
            raise Error(f"{os.fsdecode(self._name)} is a compiled library, which holds no IR")
        if path := self._find_file():
            source = _native.Source.open(path, options)
        else:
            source = _native.Source.parse(self._read(), self._name, self._folder, options)
        self._check(source.digests())
        return source

    def _check(self, digests: dict[bytes, int]) -> None:
        """A copy may keep a file's size and time, so only the contents tell for sure."""
        for location, digest in digests.items():
            if self._digests.setdefault(location, digest) != digest:
                raise self._changed(location)

    def compile(self, options: _native.Options) -> _native.Executable:
        with Status(f"compiling {os.fsdecode(os.path.basename(self._name))}"):
            executable = self._importing(lambda origin: origin._compile(options))
        (self._imported or self)._check(executable.digests())
        return executable

    def _compile(self, options: _native.Options) -> _native.Executable:
        if path := self._find_file():
            return _native.compile(path, options)
        if not self.is_library:
            return _native.compile_bytes(self._read(), self._name, self._folder, options)
        with tempfile.NamedTemporaryFile(suffix=".so") as file:
            file.write(self._read())
            file.flush()
            return _native.compile(os.fsencode(file.name), options)


def read_library(executable: _native.Executable) -> bytes:
    """The runtime's own copy, which it loads from a descriptor that it keeps open."""
    with open(b"/proc/self/fd/" + os.path.basename(executable.library_path()), "rb") as file:
        return file.read()


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns
