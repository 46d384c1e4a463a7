"""Running a model for some of its outputs."""

import threading
from collections.abc import Callable, Hashable, Iterable, Sequence

from ._arrays import Value
from ._native import Error, Executable

# Each variant holds the weights that it needs.
_MOST_VARIANTS = 4


def find_outputs(asked: Iterable[str | int] | str | int, offered: Sequence[Value]) -> list[int]:
    """The position of each output that is given by name or by position."""
    positions: dict[str | int, int] = {key: index for index in range(len(offered)) for key in (index, str(index))}
    positions.update((value.name, index) for index, value in enumerate(offered) if value.name)
    keys = list(asked) if isinstance(asked, Iterable) and not isinstance(asked, str) else [asked]
    labels = ", ".join(f"'{value.name}'" if value.name else str(index) for index, value in enumerate(offered))
    if not keys:
        raise Error(f"outputs is empty; the model gives {labels}")
    for key in keys:
        if not isinstance(key, Hashable) or key not in positions:
            raise Error(f"the model has no output {key!r}; it gives {labels}")
    return [positions[key] for key in keys]


class Variants:
    """The code for the first few sets of outputs that were asked for.

    None is ever replaced, so a caller that goes round many sets does not compile at every call.
    """

    def __init__(self) -> None:
        self._made: dict[Hashable, Executable | None] = {}
        self._compiling = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], Executable | None]) -> Executable | None:
        """None if the whole model has to serve, as it does while another thread compiles."""
        if key not in self._made and self._compiling.acquire(blocking=False):
            try:
                if len(self._made) < _MOST_VARIANTS:
                    self._made[key] = make()
            finally:
                self._compiling.release()
        return self._made.get(key)
