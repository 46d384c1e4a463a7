"""CHLO's special functions, which jaxlib writes out in StableHLO."""

from typing import Any

from jaxlib.mlir import ir

from ..arithmetic import Builder
from ..builder import Value
from ..node import Kind, Node, converts
from ..reading import run_passes
from ..types import F32, Unsupported


def _expand(n: Node, name: str, attributes: str, operands: list[str], results: list[str]) -> ir.Block:
    """The body of a function that does what one op of CHLO does."""
    names = ", ".join(f"%x{position}" for position in range(len(operands)))
    arguments = ", ".join(f"%x{position}: {type_}" for position, type_ in enumerate(operands))
    returned, types = ", ".join(f"%y#{position}" for position in range(len(results))), ", ".join(results)
    text = (
        f"func.func @f({arguments}) -> ({types}) {{"
        f'%y:{len(results)} = "{name}"({names}) {{{attributes}}} : ({", ".join(operands)}) -> ({types}) '
        f"return {returned} : {types} }}"
    )
    expansions = n.translator.expansions
    if text not in expansions:
        try:
            expansions[text] = ir.Module.parse(text, n.op.context)
            run_passes(expansions[text], "func.func(chlo-legalize-to-stablehlo)")
        except ir.MLIRError:
            raise Unsupported("operands for which jaxlib has no form in StableHLO") from None
    return expansions[text].body.operations[0].regions[0].blocks[0]


@converts("chlo.*", Kind.ELEMENTWISE)
def _expand_chlo(b: Builder, n: Node) -> list[Value]:
    types = [n.translator.type_of(value) for value in [*n.op.operands, *n.op.results]]
    if any(type_.quantization for type_ in types):
        raise Unsupported("quantized operands")
    attributes = ", ".join(f"{name} = {n.attribute(name)}" for name in n.op.attributes if "." not in name)
    # An elementwise function is written out for rank 0. Its ops then take any shape, with no arithmetic on shapes.
    is_elementwise = not attributes and len({type_.shape for type_ in types}) == 1
    operands, results = (
        [f"tensor<{x.type.element_type}>" if is_elementwise else str(x.type) for x in values]
        for values in (n.op.operands, n.op.results)
    )
    block = _expand(n, n.op.operation.name, attributes, operands, results)
    if any(op.operation.name == n.op.operation.name for op in block.operations):
        raise Unsupported("operands for which jaxlib has no form in StableHLO")
    return n.translator.call(block, n.operands, keeps_place=True)


def find_erfc(n: Node) -> Value | None:
    """The argument of the erfc that ends with the select `n`, if there is one.

    An export has erfc written out as sixty ops, in which no GELU could be found. They are compared with jaxlib's own.
    """
    test = n.op.operands[0]
    if n.type.dtype != F32 or not _is_made_by(test, "compare") or not _is_made_by(test.owner.operands[0], "abs"):
        return None
    argument = test.owner.operands[0].owner.operands[0]
    template = _expand(n, "chlo.erfc", "", ["tensor<f32>"], ["tensor<f32>"])
    pending: list[tuple[Any, Any]] = [(list(template.operations)[-1].operands[0], n.op.results[0])]
    seen = set()
    while pending:
        wanted, found = pair = pending.pop()
        if pair in seen:
            continue
        seen.add(pair)
        if isinstance(wanted, ir.BlockArgument):
            matches = found == argument
        elif _is_made_by(wanted, "constant"):
            matches = (
                found in n.scope and n.scope[found].uniform == wanted.owner.attributes["value"].get_splat_value().value
            )
        else:
            matches = isinstance(found, ir.OpResult) and _describe(found.owner) == _describe(wanted.owner)
            pending += zip(wanted.owner.operands, found.owner.operands, strict=True) if matches else ()
        if not matches:
            return None
    return n.scope[argument]


def _is_made_by(value: ir.Value, name: str) -> bool:
    return isinstance(value, ir.OpResult) and value.owner.operation.name == f"stablehlo.{name}"


def _describe(op: ir.OpView) -> tuple[str, Any]:
    attributes = op.attributes
    return op.operation.name, attributes["comparison_direction"] if "comparison_direction" in attributes else None
