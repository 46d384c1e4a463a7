"""Dots and convolutions."""

from collections.abc import Sequence

from jaxlib.mlir.dialects import stablehlo

from ..arithmetic import Builder
from ..builder import CONSTANT, Value, invert
from ..emitter import Extent
from ..node import Kind, Node, converts
from ..types import BOOL, F32, F64, I32, DType, Unsupported, read_dtype
from .movement import reverse


def _widen(b: Builder, n: Node) -> list[Value]:
    """The two factors, in the type that their products are summed in."""
    operands, result = n.operands[:2], n.type.dtype
    dtypes = {result, *(x.dtype for x in operands)}
    if (attribute := n.attribute("algorithm")) is not None:
        algorithm = stablehlo.DotAlgorithm(attribute)
        if algorithm.num_primitive_operations != 1:
            raise Unsupported("an algorithm of several passes")
        rounded = algorithm.lhs_precision_type, algorithm.rhs_precision_type
        operands = [b.cast(x, read_dtype(str(type_))) for x, type_ in zip(operands, rounded, strict=True)]
        dtypes.add(read_dtype(str(algorithm.accumulation_type)))
    dtype: DType = I32 if result == BOOL else result
    if len(dtypes) > 1 and any(other.is_float for other in dtypes):
        dtype = F64 if F64 in dtypes else F32
    return [b.cast(x, dtype) for x in operands]


def _note_weights(n: Node, x: Value) -> None:
    if x.source is not None and x.source != CONSTANT and x.rank > 1:
        n.translator.weights.add(x.source)


def _choose_matrix_axis(free: list[int], batch: Sequence[int]) -> list[int]:
    """The last free axis, if any. But one between batch axes comes first, as the length of [batch, length, heads]."""
    return ([axis for axis in free if min(batch) < axis < max(batch)] or free)[-1:]


def _contract(b: Builder, n: Node, batch: Sequence[Sequence[int]], summed: Sequence[Sequence[int]]) -> Value:
    """Each of `batch` and `summed` lists the axes of the left operand, and those of the right."""
    operands = _widen(b, n)
    free = [[i for i in range(x.rank) if i not in (*batch[side], *summed[side])] for side, x in enumerate(operands)]
    # The result has the batch axes, then the left operand's free axes, then the right one's.
    batches, lefts = len(batch[0]), len(free[0])
    places = [{axis: batches + side * lefts + i for i, axis in enumerate(free[side])} for side in (0, 1)]
    depth = b.product(*(operands[0].shape[axis] for axis in summed[0]))

    def extents(side: int, axes: Sequence[int]) -> list[Extent]:
        return [operands[side].shape[axis] for axis in axes]

    if not batches:
        # The kernels pack the right operand, once if it is constant.
        left, right = (1, 0) if operands[0].source == CONSTANT != operands[1].source else (0, 1)
        _note_weights(n, operands[left if operands[right].source is None or not free[right] else right])
        rows, columns = extents(left, free[left]), extents(right, free[right])
        lhs = b.reshape(b.transpose(operands[left], [*free[left], *summed[left]]), (*(rows or [1]), depth))
        rhs = b.reshape(b.transpose(operands[right], [*summed[right], *free[right]]), (depth, b.product(*columns)))
        result = b.reshape(
            b.primitive("matmul", [lhs, rhs], (*lhs.shape[:-1], rhs.shape[1]), lhs.dtype), rows + columns
        )
        return b.transpose(result, invert([*places[left].values(), *places[right].values()]))

    # Each operand gives the matrices one free axis. Its others become batch axes, which the other operand repeats, so
    # that grouped heads stay apart from the queries.
    inner = [_choose_matrix_axis(free[side], batch[side]) for side in (0, 1)]
    outer = [[axis for axis in free[side] if axis not in inner[side]] for side in (0, 1)]
    rows, columns = extents(0, inner[0]), extents(1, inner[1])
    lhs = b.transpose(operands[0], [*batch[0], *outer[0], *inner[0], *summed[0]])
    lhs = b.reshape(lhs, (*extents(0, [*batch[0], *outer[0]]), *[1] * len(outer[1]), *(rows or [1]), depth))
    rhs = b.transpose(operands[1], [*batch[1], *outer[1], *summed[1], *inner[1]])
    rhs = b.reshape(rhs, (*extents(1, batch[1]), *[1] * len(outer[0]), *extents(1, outer[1]), depth, *(columns or [1])))
    leading = (*extents(0, [*batch[0], *outer[0]]), *extents(1, outer[1]))
    result = b.primitive("matmul", [lhs, rhs], (*leading, lhs.shape[-2], rhs.shape[-1]), lhs.dtype)
    order = [places[side][axis] for axes in (outer, inner) for side in (0, 1) for axis in axes[side]]
    return b.transpose(b.reshape(result, (*leading, *rows, *columns)), invert([*range(batches), *order]))


@converts("dot_general", Kind.ARITHMETIC, "dot_dimension_numbers precision_config algorithm")
def _dot_general(b: Builder, n: Node) -> Value:
    numbers = stablehlo.DotDimensionNumbers(n.attribute("dot_dimension_numbers"))
    batch = numbers.lhs_batching_dimensions, numbers.rhs_batching_dimensions
    summed = numbers.lhs_contracting_dimensions, numbers.rhs_contracting_dimensions
    return b.cast(_contract(b, n, batch, summed), n.type.dtype)


@converts("dot", Kind.ARITHMETIC, "precision_config")
def _dot(b: Builder, n: Node) -> Value:
    return b.cast(_contract(b, n, ([], []), ([n[0].rank - 1], [0])), n.type.dtype)


@converts(
    "convolution dynamic_conv",
    Kind.ARITHMETIC,
    "window_strides padding lhs_dilation rhs_dilation window_reversal dimension_numbers feature_group_count "
    "batch_group_count precision_config",
)
def _convolution(b: Builder, n: Node) -> Value:
    (x, weights), d = _widen(b, n), stablehlo.ConvDimensionNumbers(n.attribute("dimension_numbers"))
    spatial = x.rank - 2
    if spatial > 3:
        raise Unsupported("more than three spatial axes")
    _note_weights(n, weights)
    x = b.transpose(x, [d.input_batch_dimension, *d.input_spatial_dimensions, d.input_feature_dimension])
    layout = [d.kernel_output_feature_dimension, d.kernel_input_feature_dimension, *d.kernel_spatial_dimensions]
    weights = b.transpose(weights, layout)
    weights = reverse(b, weights, [2 + axis for axis, flag in enumerate(n.integers("window_reversal")) if flag])
    outputs, _, *window = b.static_shape(weights)

    groups = n.integer("feature_group_count")
    if (parts := n.integer("batch_group_count")) > 1:
        # Groups of the batch become groups of channels.
        batch, *image, channels = b.quotient(x.shape[0], parts), *x.shape[1:]
        x = b.transpose(b.reshape(x, (parts, batch, *image, channels)), [*range(1, x.rank), 0, x.rank])
        x, groups = b.reshape(x, (batch, *image, channels * parts)), parts

    ones = [1] * spatial
    strides, spreads, dilations = (
        n.integers(name, ones) for name in ("window_strides", "lhs_dilation", "rhs_dilation")
    )
    pads: Sequence[Extent] = b.to_extents(n[2]) if n.operands[2:] else n.integers("padding", [0] * 2 * spatial)
    # What the primitive's own padding cannot do is done to the input.
    own = [pad if isinstance(pad, int) and pad > 0 else 0 for pad in pads]
    rest = [pad - taken for pad, taken in zip(pads, own, strict=True)]
    gaps = [0, *(spread - 1 for spread in spreads), 0]
    x = b.pad(x, b.number(0, x.dtype), [0, *rest[::2], 0], [0, *rest[1::2], 0], gaps)
    counts = [
        b.count_windows(x.shape[1 + i] + own[2 * i] + own[2 * i + 1], window[i], strides[i], dilations[i])
        for i in range(spatial)
    ]
    shape = (x.shape[0], *counts, outputs)
    if spatial:
        suffix = f"strides {strides} dilations {dilations} padding {own[::2] + own[1::2]} groups {groups}"
        result = b.primitive("conv", [x, weights], shape, x.dtype, suffix)
    else:
        operands = [b.reshape(x, (x.shape[0], 1, x.shape[1])), b.reshape(weights, (*weights.shape, 1))]
        suffix = f"strides [1] dilations [1] padding [0, 0] groups {groups}"
        result = b.reshape(b.primitive("conv", operands, (x.shape[0], 1, outputs), x.dtype, suffix), shape)
    order = invert([d.output_batch_dimension, *d.output_spatial_dimensions, d.output_feature_dimension])
    return b.cast(b.transpose(result, order), n.type.dtype)
