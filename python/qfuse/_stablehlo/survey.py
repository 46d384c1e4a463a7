"""Looks over a module before anything is built, so that one error lists all that stands in the way."""

from collections.abc import Iterator

from jaxlib.mlir import ir

from .._native import Error
from .node import CONVERTERS
from .reading import describe, find_file
from .types import Unsupported, read_type

_MOST_OPS = 1_000_000
_DEEPEST_NESTING = 48
_CUSTOM_CALL_ATTRIBUTES = frozenset(
    "api_version backend_config call_target_name called_computations has_side_effect operand_layouts "
    "output_operand_aliases result_layouts".split()
)


def get_key(op: ir.OpView) -> str:
    """The op's name in the table of converters."""
    name = op.operation.name
    if name == "stablehlo.custom_call":
        return f"@{op.attributes['call_target_name'].value}"
    return "chlo.*" if name.startswith("chlo.") and name not in CONVERTERS else name


def flatten(type_: ir.Type) -> Iterator[ir.Type]:
    if not isinstance(type_, ir.TupleType):
        yield type_
        return
    for position in range(type_.num_types):
        yield from flatten(type_.get_type(position))


class Survey:
    def __init__(self, functions: dict[str, ir.OpView], name: str) -> None:
        self._functions, self._name = functions, name
        self._faults: dict[str, list[ir.Location]] = {}
        # The places of the ops that hold or call the one at hand.
        self._callers: list[ir.Location] = []
        self._types: dict[ir.Type, str] = {}
        # The ops and the depth of each function with its calls inlined, or None while it is being visited.
        self._sizes: dict[str, tuple[int, int] | None] = {}

    def run(self, entry: str) -> None:
        self._visit_function(entry, 0)
        if self._faults:
            lines = [
                f"  {fault}, at {describe(places[0], self._name)}"
                + (f" and {len(places) - 1} more" if places[1:] else "")
                for fault, places in self._faults.items()
            ]
            raise Error("\n".join([f"{self._name}: qfuse does not support", *lines]))

    def _visit_function(self, name: str, depth: int) -> tuple[int, int]:
        function = self._functions.get(name)
        if function is None or not len(function.regions[0].blocks):
            raise Error(f"{self._name}: the function @{name} has no body")
        if name not in self._sizes:
            self._sizes[name] = None
            self._sizes[name] = self._visit_region(function.regions[0], depth)
        size = self._sizes[name]
        if size is None:
            raise Error(f"{describe(function.location, self._name)}: @{name} calls itself, so it cannot be inlined")
        return size

    def _visit_region(self, region: ir.Region, depth: int) -> tuple[int, int]:
        count = height = 0
        if len(region.blocks) != 1:
            raise Error(f"{describe(region.owner.location, self._name)}: a region must have one block")
        block = region.blocks[0]
        self._check_types([argument.type for argument in block.arguments], region.owner.location)
        for op in block.operations:
            count += 1
            if depth <= _DEEPEST_NESTING:
                self._check(op)
                self._callers.append(op.location)
                inner = [self._visit_region(nested, depth + 1) for nested in op.regions]
                inner += [self._visit_function(callee, depth + 1) for callee in _get_callees(op)]
                self._callers.pop()
                count += sum(size[0] for size in inner)
                height = max([height, *(size[1] + 1 for size in inner)])
            if depth + height > _DEEPEST_NESTING:
                fault = f"calls and regions nest deeper than the limit of {_DEEPEST_NESTING}"
                raise Error(f"{describe(op.location, self._name)}: {fault}")
        if count > _MOST_OPS:
            raise Error(f"{self._name}: with its calls inlined, the module has more than {_MOST_OPS} ops")
        return count, height

    def _note(self, fault: str, location: ir.Location) -> None:
        # The ops in JAX's own functions have no place in a file.
        placed = filter(find_file, [location, *reversed(self._callers)])
        self._faults.setdefault(fault, []).append(next(placed, location))

    def _check(self, op: ir.OpView) -> None:
        key = get_key(op)
        if key in ("func.return", "stablehlo.return"):
            return
        if key not in CONVERTERS:
            return self._note(f"the custom call {key}" if key.startswith("@") else key, op.location)
        known = CONVERTERS[key].attributes | (_CUSTOM_CALL_ATTRIBUTES if key.startswith("@") else frozenset())
        for attribute in op.attributes if key != "chlo.*" else ():
            # One with a dialect's prefix, such as mhlo.sharding, may be discarded.
            if "." not in attribute and attribute not in known:
                self._note(f"the attribute {attribute} of {key}", op.location)
        self._check_types([result.type for result in op.results], op.location)

    def _check_types(self, types: list[ir.Type], location: ir.Location) -> None:
        for type_ in types:
            if type_ not in self._types:
                try:
                    for part in flatten(type_):
                        read_type(part)
                    self._types[type_] = ""
                except Unsupported as fault:
                    self._types[type_] = str(fault)
            if self._types[type_]:
                self._note(self._types[type_], location)


def _get_callees(op: ir.OpView) -> list[str]:
    attributes = op.attributes
    if "called_computations" in attributes:
        return [symbol.value for symbol in attributes["called_computations"]]
    return [attributes[name].value for name in ("callee", "decomposition") if name in attributes]
