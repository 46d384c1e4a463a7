"""The table of the ops that the reference knows."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from ..bounds import Bounds

Op = Callable[..., Bounds | Sequence[Bounds]]
_Function = TypeVar("_Function", bound=Op)

OPS: dict[str, Op] = {}


def op(name: str) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        OPS[name] = function
        return function

    return register
