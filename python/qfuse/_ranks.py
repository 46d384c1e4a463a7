"""Running a model in which a rank depends on the inputs."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import TypeVar

from ._native import Error, Executable, needs_other_ranks

Result = TypeVar("Result")
Variant = TypeVar("Variant")
# The messages of the calls that led to a variant, in order. The first variant has none.
Failures = tuple[str, ...]

# Each variant holds all the weights.
_MOST_VARIANTS = 8


@contextlib.contextmanager
def unless_other_ranks() -> Iterator[None]:
    """Leaves its block if a call in it needs another variant."""
    try:
        yield
    except Error as error:
        if not needs_other_ranks(str(error)):
            raise


def has_variants(module: bytes) -> bool:
    """Whether MLIR holds the message of a call that needs other ranks."""
    return b"gives other ranks than the model was compiled for" in module


def find_variant(build: Callable[[Failures], Variant], run: Callable[[Variant], Result]) -> tuple[Variant, Result]:
    """A call that needs other ranks fails with a message that names them, and is repeated on a variant for those."""
    failures: Failures = ()
    variant = build(failures)
    while True:
        try:
            return variant, run(variant)
        except Error as error:
            # A message comes twice if one node needs two ranks.
            if not needs_other_ranks(str(error)) or str(error) in failures:
                raise
            failures += (str(error),)
        try:
            variant = build(failures)
        except Error as cause:
            raise Error(f"{failures[-1]}, and compiling for those failed: {cause}") from None


class RankVariants:
    """The variants that a model's calls have needed."""

    def __init__(self, first: Executable, compile: Callable[[Failures], Executable]) -> None:
        self._first = self._latest = first
        self._compile = functools.lru_cache(_MOST_VARIANTS)(compile)
        self._compiling = threading.Lock()

    def _get(self, failures: Failures) -> Executable:
        if not failures:
            return self._first
        with self._compiling:
            return self._compile(failures)

    def call(self, run: Callable[[Executable], Result]) -> Result:
        if self._latest is not self._first:
            # The next call mostly needs what the last one did.
            with unless_other_ranks():
                return run(self._latest)
        self._latest, result = find_variant(self._get, run)
        return result
