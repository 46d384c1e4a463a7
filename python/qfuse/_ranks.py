"""Running a model in which a rank depends on the inputs."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import TypeVar

from ._native import Error, Executable, needs_other_ranks

Result = TypeVar("Result")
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


class RankVariants:
    """A call that needs other ranks fails with a message that names them, and is repeated on code for those."""

    def __init__(self, first: Executable, compile: Callable[[Failures], Executable]) -> None:
        self._first = self._latest = first
        self._compile = functools.lru_cache(_MOST_VARIANTS)(compile)
        self._compiling = threading.Lock()

    def call(self, run: Callable[[Executable], Result]) -> Result:
        variant = self._first
        if self._latest is not variant:
            # The next call mostly needs what the last one did.
            with unless_other_ranks():
                return run(self._latest)
        failures: Failures = ()
        while True:
            try:
                result = run(variant)
            except Error as error:
                # A message comes twice if one node needs two ranks within a call.
                if not needs_other_ranks(str(error)) or str(error) in failures:
                    raise
                failures += (str(error),)
            else:
                self._latest = variant
                return result
            try:
                with self._compiling:
                    variant = self._compile(failures)
            except Error as cause:
                raise Error(f"{failures[-1]}, and compiling for those failed: {cause}") from None
