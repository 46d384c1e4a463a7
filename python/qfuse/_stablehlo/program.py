"""A whole module: its entry function, and the names of its arguments and their axes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from jaxlib.mlir import ir

from .. import _native
from .._arrays import Array
from .._native import Error
from .._options import Options
from .builder import Value, tensor_type
from .emitter import Extent, quote
from .reading import describe, find_name
from .survey import Survey, get_key
from .translator import Translator
from .types import TensorType, Unsupported, read_type


@dataclass(frozen=True)
class Interface:
    """What the caller knows of the entry function's arguments, by their positions."""

    # Those that become constants.
    bound: Mapping[int, Array] = field(default_factory=dict)
    # The names of their axes. That of a static axis is ignored.
    dims: Mapping[int, Sequence[str]] = field(default_factory=dict)
    # Further inputs, which the function does not take, by their positions among the model's.
    unused: Mapping[int, TensorType] = field(default_factory=dict)


@dataclass(frozen=True)
class Program:
    name: str
    text: str
    resources: Mapping[str, Array]
    # The positions of the arguments that are the weights of a matmul or a convolution.
    weights: frozenset[int]

    def open(self) -> _native.Source:
        source = _native.Source.parse(self.text.encode(), b"<imported StableHLO>", b"", Options().to_native())
        source.define([(key, array.reshape(-1).view("u1")) for key, array in self.resources.items()])
        return source


def _find_entry(module: ir.Module, name: str) -> tuple[dict[str, ir.OpView], str]:
    """The module's functions, and the name of the one to import."""
    functions = {op.attributes["sym_name"].value: op for op in module.body if op.operation.name == "func.func"}
    public = [
        symbol
        for symbol, op in functions.items()
        if "sym_visibility" not in op.attributes or op.attributes["sym_visibility"].value == "public"
    ]
    if "main" not in functions and len(public) != 1:
        raise Error(f"{name}: the module needs a function @main, or just one public function, but has {len(public)}")
    return functions, "main" if "main" in functions else public[0]


def translate(module: ir.Module, name: str, interface: Interface) -> Program:
    functions, entry = _find_entry(module, name)
    Survey(functions, name).run(entry)
    function = functions[entry]
    block = function.regions[0].blocks[0]
    translator = Translator(functions, name, "mhlo.num_partitions" in module.operation.attributes)
    b = translator.builder
    translator.locate(function)
    with module.context, b.block() as body:
        try:
            arguments, declared = _declare(translator, block, interface)
        except Unsupported as fault:
            raise Error(f"{describe(function.location, name)}: qfuse does not support an argument of {fault}") from None
        results = _flatten(translator.run(block, arguments, {}))
        b.terminate("return", [x.name for x in results], [x.type for x in results])

    attributes = function.attributes["res_attrs"] if "res_attrs" in function.attributes else ()
    names = [entries["jax.result_info"].value if "jax.result_info" in entries else "" for entries in attributes]
    returned = [
        x.type + _attributes(label, ()) for x, label in zip(results, _if_distinct(names, len(results)), strict=True)
    ]
    signature = f"@{quote(entry)}({', '.join(declared)}) -> ({', '.join(returned)})"
    text = f"{translator.define_places()}func.func {signature} {{\n{body}\n}} loc({b.location})\n"
    used = {key: b.weights[key] for key in re.findall(r"constant dense_resource<(w\d+)>", text) if key in b.weights}
    return Program(name, text, used, frozenset(translator.weights))


def _declare(translator: Translator, block: ir.Block, interface: Interface) -> tuple[list[Value], list[str]]:
    b = translator.builder
    names = _if_distinct([_name_argument(translator, argument) for argument in block.arguments], len(block.arguments))
    asserted = _find_equal_axes(block)
    extents: dict[str, Extent] = {}
    arguments, declared = [], []
    for position, argument in enumerate(block.arguments):
        type_ = read_type(argument.type)
        if position in interface.bound:
            arguments.append(b.constant(interface.bound[position], type_.dtype))
            continue
        value = b.adopt(b.fresh(), type_.shape, type_.dtype)
        given = dict(enumerate(interface.dims.get(position, ())))
        dims = [
            given.get(axis, asserted.get((position, axis), "")) if extent is None else ""
            for axis, extent in enumerate(type_.shape)
        ]
        shape = [extents.setdefault(dim, n) if dim else n for dim, n in zip(dims, value.shape, strict=True)]
        arguments.append(value.replace(shape=tuple(shape), source=position))
        declared.append(f"{value.name}: {value.type}{_attributes(names[position], dims)} loc({b.location})")
    for position, type_ in sorted(interface.unused.items()):
        declared.insert(position, f"{b.fresh()}: {tensor_type(type_.shape, type_.dtype)} loc({b.location})")
    return arguments, declared


def _attributes(name: str, dims: Sequence[str]) -> str:
    entries = [f"qfuse.name = {quote(name)}"] if name else []
    entries += [f"qfuse.dims = [{', '.join(map(quote, dims))}]"] if any(dims) else []
    return f" {{{', '.join(entries)}}}" if entries else ""


def _if_distinct(names: list[str], count: int) -> list[str]:
    """A name must not be taken for another's, or for a position."""
    given = [name for name in names if name]
    is_clear = len(names) == count and len(set(given)) == len(given) and not any(map(str.isdigit, given))
    return names if is_clear else [""] * count


def _name_argument(translator: Translator, argument: ir.Value) -> str:
    """With symbolic shapes, JAX wraps the function that has the names."""
    names = [find_name(argument.location)]
    for use in argument.uses:
        if use.owner.operation.name == "func.call":
            callee = translator.functions[use.owner.attributes["callee"].value]
            names.append(find_name(callee.regions[0].blocks[0].arguments[use.operand_number].location))
    return next((name for name in names if name and not name.startswith("jit(")), "")


def _find_equal_axes(block: ir.Block) -> dict[tuple[int, int], str]:
    """Names the axes of arguments that the function asserts to be equal, which the entry point then checks."""

    def read_axis(value: ir.Value) -> tuple[int, int] | None:
        if not isinstance(value, ir.OpResult) or get_key(value.owner) != "stablehlo.get_dimension_size":
            return None
        tensor = value.owner.operands[0]
        is_argument = isinstance(tensor, ir.BlockArgument)
        return (tensor.arg_number, value.owner.attributes["dimension"].value) if is_argument else None

    names: dict[tuple[int, int], str] = {}
    for op in block.operations:
        if get_key(op) != "@shape_assertion" or not len(op.operands) or not isinstance(op.operands[0], ir.OpResult):
            continue
        test = op.operands[0].owner
        if get_key(test) == "stablehlo.compare" and "EQ" in str(test.attributes["comparison_direction"]):
            later, first = map(read_axis, test.operands)
            if later and first:
                names.setdefault(later, names.setdefault(first, f"axis {first[1]} of input {first[0]}"))
    return names


def _flatten(values: Sequence[Value | tuple]) -> list[Value]:
    return [leaf for value in values for leaf in ([value] if isinstance(value, Value) else _flatten(value))]
