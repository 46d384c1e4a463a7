"""Loops and branches."""

from collections.abc import Sequence

import numpy as np
from jaxlib.mlir import ir

from ..arithmetic import Builder
from ..builder import CONSTANT, Value, tensor_type
from ..emitter import Extent, Index
from ..node import Kind, Node, converts
from ..types import DType

_MOST_UNROLLED = 128

# None stands for an extent that only the tensor itself knows.
_Shape = list[Extent | None]


def _receive(b: Builder, name: str, shape: _Shape, dtype: DType) -> Value:
    """A tensor that comes out of a region or into one. A reshape tells qfuse what is known of its dynamic extents."""
    x = b.adopt(name, shape, dtype)
    if not any(isinstance(extent, Index) for extent in shape):
        return x
    return b.primitive("reshape", [x], x.shape, dtype, f"to {b.mixed(x.shape)}")


def _unroll(b: Builder, n: Node, carried: Sequence[int]) -> list[Value] | None:
    """Unrolls a scan over the constant weights of stacked layers, so that each layer's are constants again."""
    stacks = [x for i, x in enumerate(n.operands) if i not in carried and x.source == CONSTANT and x.rank >= 3]
    lengths = [x.shape[0] for x in stacks if isinstance(x.shape[0], int) and x.shape[0] <= _MOST_UNROLLED]
    if not lengths or n.translator.is_unrolling or not _has_known_count(b, n, max(lengths)):
        return None
    n.translator.is_unrolling, state = True, n.operands
    while n.run(n.block(0), state)[0].uniform:
        state = n.run(n.block(1), state)
    n.translator.is_unrolling = False
    return state


def _has_known_count(b: Builder, n: Node, most: int) -> bool:
    """True if the loop counts a constant up in steps of 1, and so ends within `most` rounds."""
    *_, test = n.block(0).operations
    compare = test.operands[0].owner
    if not isinstance(test.operands[0], ir.OpResult) or compare.operation.name != "stablehlo.compare":
        return False
    counter = compare.operands[0]
    if not isinstance(counter, ir.BlockArgument) or counter.owner != n.block(0):
        return False
    position, first = counter.arg_number, n[counter.arg_number].uniform
    if not isinstance(first, int) or "LT" not in str(compare.attributes["comparison_direction"]):
        return False
    # Both regions are built once, in a block that is thrown away, with nothing known but a symbol for the counter.
    with b.block():
        state = [b.adopt(b.fresh(), x.shape, x.dtype) for x in n.operands]
        symbol = Index.of(b.fresh())
        state[position] = state[position].replace(elements=np.array(symbol, object))
        n.run(n.block(0), state)
        limit, following = n.scope[compare.operands[1]].uniform, n.run(n.block(1), state)[position].elements
    return limit is not None and limit - first <= most and following is not None and following.item() == symbol + 1


@converts("while", Kind.STORAGE)
def _while(b: Builder, n: Node) -> list[Value]:
    *_, terminator = n.block(1).operations
    pairs = zip(terminator.operands, n.block(1).arguments, strict=True)
    carried = [position for position, (result, argument) in enumerate(pairs) if result != argument]
    if unrolled := _unroll(b, n, carried):
        return unrolled

    def enter(names: Sequence[str]) -> list[Value]:
        state = list(n.operands)
        for position, name, shape in zip(carried, names, shapes, strict=True):
            state[position] = _receive(b, name, shape, n[position].dtype)
        return state

    # The extents are taken to stay the same, until the body shows that one does not.
    shapes: list[_Shape] = [list(n[position].shape) for position in carried]
    while True:
        types = [tensor_type(shape, n[position].dtype) for position, shape in zip(carried, shapes, strict=True)]
        tested, stepped = ([b.fresh() for _ in carried] for _ in range(2))
        with b.block() as body:
            results = n.run(n.block(1), enter(stepped))
            results = [results[position] for position in carried]
            kept = [
                [old if old == new else None for old, new in zip(shape, x.shape, strict=True)]
                for shape, x in zip(shapes, results, strict=True)
            ]
            b.terminate("scf.yield", [b.retype(x, type_) for x, type_ in zip(results, types, strict=True)], types)
        if kept == shapes:
            break
        shapes = kept
    with b.block() as test:
        goes_on = b.to_scalar(n.run(n.block(0), enter(tested))[0])
        b.terminate(f"scf.condition({goes_on.name})", tested, types)

    first = [f"{name} = {b.retype(n[i], type_)}" for name, i, type_ in zip(tested, carried, types, strict=True)]
    arguments = ", ".join(f"{name}: {type_}" for name, type_ in zip(stepped, types, strict=True))
    listed = f"({', '.join(types)})"
    text = f"scf.while ({', '.join(first)}) : {listed} -> {listed} {{\n{test}\n}} do {{\n^bb0({arguments}):\n{body}\n}}"
    return enter(b.emit_many(text, len(carried), [test, body]))


def _branch(b: Builder, n: Node, index: Extent, regions: Sequence[int], first: int = 0) -> list[Value]:
    """Runs `regions[index - first]`, or the last for an index out of range."""
    if isinstance(index, int):
        return n.run(n.block(regions[index if 0 <= index < len(regions) else -1]), [])
    if len(regions) == 1:
        return n.run(n.block(regions[0]), [])
    # Halving keeps the nesting shallow. As an unsigned number, a negative index is beyond every branch.
    half = len(regions) // 2
    is_low = b.emit(f"arith.cmpi ult, {b.index(index)}, {b.index(first + half)} : index")
    types = [tensor_type(type_.shape, type_.dtype) for type_ in n.types]
    blocks, outcomes = [], []
    for part, start in (regions[:half], first), (regions[half:], first + half):
        with b.block() as block:
            results = _branch(b, n, index, part, start)
            b.terminate("scf.yield", [b.retype(x, type_) for x, type_ in zip(results, types, strict=True)], types)
        blocks.append(block)
        outcomes.append(results)
    text = f"scf.if {is_low} -> ({', '.join(types)}) {{\n{blocks[0]}\n}} else {{\n{blocks[1]}\n}}"
    values = []
    for name, type_, low, high in zip(b.emit_many(text, len(types), blocks), n.types, *outcomes, strict=True):
        # An extent that both branches give was computed before them.
        shape: _Shape = [
            x if stated is None and x == y and isinstance(x, Index) else stated
            for stated, x, y in zip(type_.shape, low.shape, high.shape, strict=True)
        ]
        values.append(_receive(b, name, shape, type_.dtype))
    return values


@converts("case", Kind.STORAGE)
def _case(b: Builder, n: Node) -> list[Value]:
    return _branch(b, n, b.to_extents(n[0])[0], range(len(n.op.regions)))


@converts("if", Kind.STORAGE)
def _if(b: Builder, n: Node) -> list[Value]:
    return _branch(b, n, b.to_extents(n[0])[0], [1, 0])
