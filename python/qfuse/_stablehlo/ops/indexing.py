"""Ops that read or write at indices that are data. Reads clamp their indices, and scatters drop what is outside."""

from collections.abc import Sequence

from jaxlib.mlir.dialects import stablehlo

from ..arithmetic import Builder, State
from ..builder import Shape, Value, invert
from ..emitter import Extent
from ..node import Kind, Node, converts
from ..types import I64, Unsupported


def _clamp_starts(b: Builder, x: Value, starts: Sequence[Extent], sizes: Sequence[Extent]) -> list[Extent]:
    return [
        0 if size == extent else b.greatest(b.least(start, extent - size), 0)
        for start, size, extent in zip(starts, sizes, x.shape, strict=True)
    ]


@converts("dynamic_slice", Kind.STORAGE, "slice_sizes")
def _dynamic_slice(b: Builder, n: Node) -> Value:
    starts, sizes = [b.to_extents(start)[0] for start in n.operands[1:]], n.integers("slice_sizes")
    return b.slice(n[0], _clamp_starts(b, n[0], starts, sizes), sizes)


@converts("dynamic_update_slice", Kind.STORAGE)
def _dynamic_update_slice(b: Builder, n: Node) -> Value:
    starts = [b.to_extents(start)[0] for start in n.operands[2:]]
    return b.insert(n[1], n[0], _clamp_starts(b, n[0], starts, n[1].shape))


def _vectors_last(b: Builder, indices: Value, axis: int) -> Value:
    """Moves the axis along which each index vector lies to the end."""
    if axis == indices.rank:
        return b.reshape(indices, (*indices.shape, 1))
    return b.transpose(indices, [other for other in range(indices.rank) if other != axis] + [axis])


def _pair_batches(operand_axes: Sequence[int], index_axes: Sequence[int], vector_axis: int) -> dict[int, int]:
    """For each batching axis of the operand, the one that it has among the index vectors."""
    return {axis: other - (other > vector_axis) for axis, other in zip(operand_axes, index_axes, strict=True)}


@converts("gather dynamic_gather", Kind.STORAGE, "dimension_numbers slice_sizes indices_are_sorted")
def _gather(b: Builder, n: Node) -> Value:
    x, numbers = n[0], stablehlo.GatherDimensionNumbers(n.attribute("dimension_numbers"))
    sizes: Sequence[Extent] = b.to_extents(n[2]) if n.operands[2:] else n.integers("slice_sizes")
    indices = _vectors_last(b, n[1], numbers.index_vector_dim)
    batch = indices.shape[:-1]
    batching = _pair_batches(
        numbers.operand_batching_dims, numbers.start_indices_batching_dims, numbers.index_vector_dim
    )
    columns = {axis: column for column, axis in enumerate(numbers.start_index_map) if sizes[axis] != x.shape[axis]}
    windows = [axis for axis in range(x.rank) if axis not in numbers.collapsed_slice_dims and axis not in batching]

    # One gather picks along all the axes whose start varies. Each axis of its result is labelled with an axis of the
    # operand, or, from `x.rank` on, with one of the batch.
    batch_labels = [x.rank + axis for axis in range(len(batch))]
    if columns and not batch:
        given = b.to_extents(n[1])
        starts = [given[columns[axis]] if axis in columns else 0 for axis in range(x.rank)]
        result, labels = b.slice(x, _clamp_starts(b, x, starts, sizes), sizes), list(range(x.rank))
    elif picked := sorted([*columns, *batching]):
        spread = [axis for axis in picked if axis in windows]
        rank = len(batch) + len(spread)
        positions = None
        for axis in picked:
            if axis in batching:
                position = b.place(b.iota(x.shape[axis]), [batching[axis]], rank)
            else:
                start = b.reshape(b.slice_axis(indices, len(batch), columns[axis], 1), batch + (1,) * len(spread))
                position = b.clamp(b.to_i64(start), 0, b.from_index(x.shape[axis] - sizes[axis], I64))
            if axis in spread:
                position = b.add(position, b.place(b.iota(sizes[axis]), [len(batch) + spread.index(axis)], rank))
            positions = b.add(b.mul(positions, b.from_index(x.shape[axis], I64)), position) if positions else position
        assert positions
        before = list(range(picked[0]))
        after = [axis for axis in range(picked[0], x.rank) if axis not in picked]
        table = b.slice(x, [0] * x.rank, [x.shape[axis] if axis in picked else sizes[axis] for axis in range(x.rank)])
        rows = b.product(*(x.shape[axis] for axis in picked))
        merged = (*(sizes[axis] for axis in before), rows, *(sizes[axis] for axis in after))
        table = b.reshape(b.transpose(table, before + picked + after), merged)
        positions = b.broadcast(positions, (*batch, *(sizes[axis] for axis in spread)))
        result, labels = b.gather(table, positions, len(before)), before + batch_labels + spread + after
    else:
        result = b.reshape(b.slice(x, [0] * x.rank, sizes), (*[1] * len(batch), *sizes))
        result, labels = b.broadcast(result, (*batch, *sizes)), batch_labels + list(range(x.rank))

    kept = [label for label in labels if label in windows or label in batch_labels]
    result = b.reshape(result, [result.shape[labels.index(label)] for label in kept])
    wanted = list(batch_labels)
    for axis, label in zip(numbers.offset_dims, windows, strict=True):
        wanted.insert(axis, label)
    return b.transpose(result, [kept.index(label) for label in wanted])


@converts("scatter", Kind.STORAGE, "scatter_dimension_numbers indices_are_sorted unique_indices")
def _scatter(b: Builder, n: Node) -> list[Value]:
    if any(type_.quantization for type_ in n.types) and len(n.block().operations) > 1:
        raise Unsupported("arithmetic on quantized updates")
    count, numbers = len(n.types), stablehlo.ScatterDimensionNumbers(n.attribute("scatter_dimension_numbers"))
    dtypes = [type_.dtype for type_ in n.types]
    targets, updates = (
        [b.signless(b.cast(x, dtype)) for x, dtype in zip(values, dtypes, strict=True)]
        for values in (n.operands[:count], n.operands[count + 1 :])
    )
    indices = b.to_i64(_vectors_last(b, n[count], numbers.index_vector_dim))
    batching = _pair_batches(
        numbers.input_batching_dims, numbers.scatter_indices_batching_dims, numbers.index_vector_dim
    )
    shape, update_shape = targets[0].shape, updates[0].shape
    windows = [axis for axis in range(len(shape)) if axis not in numbers.inserted_window_dims and axis not in batching]
    spans = dict(zip(windows, (update_shape[axis] for axis in numbers.update_window_dims), strict=True))
    sizes = [spans.get(axis, 1) for axis in range(len(shape))]
    order = [axis for axis in range(len(update_shape)) if axis not in numbers.update_window_dims]
    order = invert(order + numbers.update_window_dims)

    def write_window(batch: Shape, state: State) -> State:
        starts = [batch[batching[axis]] if axis in batching else 0 for axis in range(len(shape))]
        # Each loop runs over the part of the window that is inside.
        firsts: list[Extent] = [0] * len(shape)
        ends = list(sizes)
        for column, axis in enumerate(numbers.scattered_dims_to_operand_dims):
            start = b.to_index(b.load(indices, (*batch, column), I64))
            starts[axis] = b.greatest(b.least(start, shape[axis]), 0 - sizes[axis])
            firsts[axis], ends[axis] = b.greatest(0 - starts[axis], 0), b.least(shape[axis] - starts[axis], sizes[axis])
            # XLA, and so JAX, drops a window whole where StableHLO drops single elements.
            if n.translator.is_for_xla:
                ends[axis] = b.choose(b.less(ends[axis] - firsts[axis], sizes[axis]), 0, ends[axis])

        def write(offsets: Shape, state: State) -> State:
            at = [start + offset for start, offset in zip(starts, offsets, strict=True)]
            position = (*batch, *(offsets[axis] for axis in windows))
            old = [b.load(x, at, dtype) for x, dtype in zip(state, dtypes, strict=True)]
            new = [b.load(x, [position[i] for i in order], dtype) for x, dtype in zip(updates, dtypes, strict=True)]
            return [b.store(element, x, at) for element, x in zip(n.run(n.block(), old + new), state, strict=True)]

        return b.nest(ends, state, write, firsts)

    results = b.nest(indices.shape[:-1], targets, write_window)
    return [b.cast(x, dtype) for x, dtype in zip(results, dtypes, strict=True)]
