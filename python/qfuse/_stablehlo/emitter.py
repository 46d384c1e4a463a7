"""Writes MLIR text, and does arithmetic on extents.

jaxlib's MLIR is another copy than qfuse's, of another version, so the ops cross as text. Weights do not: the text only
names them.
"""

import contextlib
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

_USE = re.compile(r"%\w+")


def quote(text: str) -> str:
    plain = (chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02X}" for byte in text.encode())
    return f'"{"".join(plain)}"'


@dataclass(frozen=True)
class Index:
    """A constant plus multiples of `index` values. In this form, `n - 1 + 1` is seen to be `n`."""

    terms: tuple[tuple[str, int], ...]
    constant: int = 0

    def __add__(self, other: "Extent") -> "Extent":
        if isinstance(other, int):
            return Index(self.terms, self.constant + other)
        factors = dict(self.terms)
        for name, factor in other.terms:
            factors[name] = factors.get(name, 0) + factor
        terms = tuple(sorted(term for term in factors.items() if term[1]))
        return Index(terms, self.constant + other.constant) if terms else self.constant + other.constant

    def __mul__(self, scale: int) -> "Extent":
        terms = tuple((name, factor * scale) for name, factor in self.terms)
        return Index(terms, self.constant * scale) if scale else 0

    def __sub__(self, other: "Extent") -> "Extent":
        return self + other * -1

    def __rsub__(self, other: int) -> "Extent":
        return self * -1 + other

    def __radd__(self, other: int) -> "Extent":
        return self + other

    def __rmul__(self, scale: int) -> "Extent":
        return self * scale

    @staticmethod
    def of(name: str) -> "Index":
        return Index(((name, 1),))


Extent = int | Index


class _Statement(NamedTuple):
    name: str
    results: int
    text: str
    location: str
    is_kept: bool


@dataclass
class Block:
    statements: list[_Statement] = field(default_factory=list)
    shared: dict[str, str] = field(default_factory=dict)
    has_checks: bool = False

    def __str__(self) -> str:
        """Leaves out what nothing uses, such as the tensors that only held a shape."""
        used: set[str] = set()
        lines = []
        for name, results, text, location, is_kept in reversed(self.statements):
            if is_kept or name in used:
                used.update(_USE.findall(text))
                lines.append(f"{f'{name}:{results} = ' if results else ''}{text} loc({location})")
        return "\n".join(reversed(lines))


class Emitter:
    def __init__(self) -> None:
        self.location = "unknown"
        self._blocks: list[Block] = []
        self._numbers = itertools.count()

    def fresh(self) -> str:
        return f"%v{next(self._numbers)}"

    @contextlib.contextmanager
    def block(self) -> Iterator[Block]:
        block, location = Block(), self.location
        self._blocks.append(block)
        yield block
        self._blocks.pop()
        self.location = location

    def emit_many(self, text: str, results: int, regions: Sequence[Block] = ()) -> list[str]:
        name, has_checks = self.fresh(), any(region.has_checks for region in regions)
        self._blocks[-1].has_checks |= has_checks
        self._blocks[-1].statements.append(_Statement(name, results, text, self.location, has_checks or not results))
        return [f"{name}#{position}" if position else name for position in range(results)]

    def emit(self, text: str) -> str:
        return self.emit_many(text, 1)[0]

    def terminate(self, op: str, names: Sequence[str], types: Sequence[str]) -> None:
        self.emit_many(f"{op} {', '.join(names)} : {', '.join(types)}" if names else op, 0)

    def share(self, text: str) -> str:
        """Emits an op unless the same one is in scope, so that equal extents have equal names."""
        for block in self._blocks:
            if text in block.shared:
                return block.shared[text]
        return self._blocks[-1].shared.setdefault(text, self.emit(text))

    def require(self, condition: str, message: str) -> None:
        self._blocks[-1].has_checks = True
        self.emit_many(f"cf.assert {condition}, {quote(message)}", 0)

    def index(self, extent: Extent) -> str:
        """The name of an `index` value that holds `extent`."""
        if isinstance(extent, int):
            return self.share(f"arith.constant {(extent + 2**63) % 2**64 - 2**63} : index")
        terms = [
            name if factor == 1 else self.share(f"arith.muli {name}, {self.index(factor)} : index")
            for name, factor in extent.terms
        ]
        total, *others = terms + [self.index(extent.constant)] if extent.constant else terms
        for other in others:
            total = self.share(f"arith.addi {total}, {other} : index")
        return total

    def mixed(self, extents: Sequence[Extent]) -> str:
        return f"[{', '.join(str(e) if isinstance(e, int) else self.index(e) for e in extents)}]"

    def compute(self, op: str, *operands: Extent) -> Index:
        return Index.of(self.share(f"{op} {', '.join(map(self.index, operands))} : index"))

    def product(self, *factors: Extent) -> Extent:
        total: Extent = 1
        for factor in factors:
            if isinstance(factor, int):
                total = total * factor
            else:
                total = factor * total if isinstance(total, int) else self.compute("arith.muli", total, factor)
        return total

    def quotient(self, dividend: Extent, divisor: Extent) -> Extent:
        """Rounds toward zero."""
        if isinstance(divisor, int) and divisor:
            if isinstance(dividend, int):
                return abs(dividend) // abs(divisor) * (1 if (dividend < 0) == (divisor < 0) else -1)
            if all(factor % divisor == 0 for _, factor in [*dividend.terms, ("", dividend.constant)]):
                terms = tuple((name, factor // divisor) for name, factor in dividend.terms)
                return Index(terms, dividend.constant // divisor)
        return self.compute("arith.divsi", dividend, divisor)

    def least(self, lhs: Extent, rhs: Extent) -> Extent:
        excess = lhs - rhs
        return (rhs if excess > 0 else lhs) if isinstance(excess, int) else self.compute("arith.minsi", lhs, rhs)

    def greatest(self, lhs: Extent, rhs: Extent) -> Extent:
        excess = lhs - rhs
        return (lhs if excess > 0 else rhs) if isinstance(excess, int) else self.compute("arith.maxsi", lhs, rhs)

    def less(self, lhs: Extent, rhs: Extent) -> Extent:
        """1 or 0."""
        excess = lhs - rhs
        if isinstance(excess, int):
            return int(excess < 0)
        return self.from_boolean(self.share(f"arith.cmpi slt, {self.index(lhs)}, {self.index(rhs)} : index"))

    def choose(self, condition: Extent, chosen: Extent, otherwise: Extent) -> Extent:
        if isinstance(condition, int) or chosen == otherwise:
            return chosen if condition else otherwise
        operands = self.to_boolean(condition), self.index(chosen), self.index(otherwise)
        return Index.of(self.share(f"arith.select {', '.join(operands)} : index"))

    def from_boolean(self, name: str) -> Index:
        return Index.of(self.share(f"arith.index_castui {name} : i1 to index"))

    def to_boolean(self, extent: Extent) -> str:
        return self.share(f"arith.cmpi ne, {self.index(extent)}, {self.index(0)} : index")
