"""Sorts, and the largest elements along an axis."""

from collections.abc import Callable, Sequence

from jaxlib.mlir import ir

from ..arithmetic import Builder, State
from ..builder import Shape, Value, invert
from ..emitter import Extent
from ..node import Kind, Node, converts
from ..types import I32, I64, Unsupported
from .elementwise import get_order_key

# It is given two elements of the first input, then two of the second, and so on.
Comparator = Callable[[list[Value]], Value]


def _find_order(b: Builder, inputs: Sequence[Value], precedes: Comparator) -> Value:
    """A stable merge sort of each row of matrices. It gives the columns of the elements, in their order."""
    rows, length = inputs[0].shape
    keys = [(b.signless(x), x.dtype) for x in inputs]
    # Each pass merges runs from one half of this tensor into the other.
    halves = b.broadcast(b.reshape(b.iota(length), (1, 1, length)), (2, rows, length))
    if isinstance(length, int):
        passes: Extent = max(length - 1, 0).bit_length()
    else:
        passes = 64 - b.to_index(b.upstream("math.ctlz", b.from_index(b.greatest(length - 1, 0), I64, is_scalar=True)))

    def merge_runs(position: Shape, state: State) -> State:
        row, done = position
        width, half = b.compute("arith.shli", 1, done), b.compute("arith.andi", done, 1)

        def merge(start: Extent, state: State) -> State:
            middle, end = b.least(start + width, length), b.least(start + width * 2, length)

            def take(slot: Extent, state: State) -> State:
                halves, left, right = state
                heads = [b.load(halves, (half, row, b.least(at, length - 1)), I64) for at in (right, left)]
                columns = [b.to_index(head) for head in heads]
                overtakes = precedes([b.load(x, (row, column), dtype) for x, dtype in keys for column in columns])
                is_next = b.choose(b.less(left, middle), b.from_boolean(overtakes.name), 1)
                takes_right = b.least(is_next, b.less(right, end))
                column = b.from_index(b.choose(takes_right, *columns), I64, is_scalar=True)
                return b.store(column, halves, (1 - half, row, slot)), left + 1 - takes_right, right + takes_right

            return b.loop(start, end, [state[0], start, middle], take)[:1]

        return b.loop(0, length, state, merge, step=width * 2)

    (halves,) = b.nest([rows, passes], [halves], merge_runs)
    return b.reshape(b.slice_axis(halves, 0, passes - b.quotient(passes, 2) * 2, 1), (rows, length))


def _sort(
    b: Builder, inputs: Sequence[Value], axis: int, precedes: Comparator, count: Extent | None = None
) -> list[Value]:
    """Sorts `inputs` together, and keeps the first `count` elements. The last result says where each came from."""
    order = [other for other in range(inputs[0].rank) if other != axis] + [axis]
    *others, length = (inputs[0].shape[other] for other in order)
    rows, count = b.product(*others), length if count is None else count
    matrices = [b.reshape(b.transpose(x, order), (rows, length)) for x in inputs]
    columns = b.slice_axis(_find_order(b, matrices, precedes), 1, 0, count)
    positions = b.add(columns, b.mul(b.reshape(b.iota(rows), (rows, 1)), b.from_index(length, I64)))
    results = [b.gather(b.reshape(x, [b.product(rows, length)]), positions, 0) for x in matrices]
    return [b.transpose(b.reshape(x, (*others, count)), invert(order)) for x in [*results, columns]]


@converts("sort", Kind.STORAGE, "dimension is_stable")
def _sort_together(b: Builder, n: Node) -> list[Value]:
    axis = -1 if n.attribute("dimension") is None else n.integer("dimension")
    return _sort(b, n.operands, axis % n[0].rank, lambda elements: n.run(n.block(), elements)[0])[:-1]


@converts("chlo.top_k @stablehlo.dynamic_top_k @mhlo.topk", Kind.ARITHMETIC, "k is_stable")
def _top_k(b: Builder, n: Node) -> list[Value]:
    settings = n.attribute("mhlo.attributes") or n.op.attributes
    if "largest" in settings and not settings["largest"].value:
        raise Unsupported("largest = false")
    count = b.to_extents(n[1])[0] if n.operands[1:] else settings["k"].value
    _, values, columns = _sort(
        b, [get_order_key(b, n[0]), n[0]], n[0].rank - 1, lambda x: b.compare("gt", *x[:2]), count
    )
    return [values, b.cast(columns, I32)]


@converts("@ApproxTopK @stablehlo.dynamic_approx_top_k", Kind.STORAGE)
def _approximate_top_k(b: Builder, n: Node) -> list[Value]:
    """The exact answer, as XLA gives on a CPU."""
    settings, count = ir.DictAttr(n.attribute("mhlo.backend_config")), len(n.types)
    if not settings["aggregate_to_topk"].value:
        raise Unsupported("aggregate_to_topk = false")
    kept = settings["top_k"].value if "top_k" in settings else b.to_extents(n[2 * count])[0]
    comparator, axis = n.function(n.attribute("called_computations")[0]), settings["reduction_dim"].value
    return _sort(b, n.operands[:count], axis, lambda elements: n.run(comparator, elements)[0], kept)[:-1]
