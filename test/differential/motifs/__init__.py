"""The pieces that graphs are made of, with how often each is drawn. A motif adds nodes and gives its result."""

from collections.abc import Callable

from ..builder import Builder, Tensor
from . import attention, elementwise, images, integer, layers, movement

Motif = Callable[[Builder], Tensor]

FLOAT: dict[Motif, float] = {
    attention.in_pieces: 3,
    attention.as_one_op: 1,
    elementwise.unary: 1.5,
    elementwise.binary: 2,
    elementwise.selection: 1,
    elementwise.through_another_type: 1,
    images.convolution_block: 5,
    images.transposed_convolution: 0.5,
    images.pool: 2,
    images.norm: 1,
    images.resample: 0.7,
    layers.dense: 3,
    layers.batch_norm_relu: 1,
    layers.layer_norm: 2,
    layers.softmax: 1,
    layers.reduction: 2,
    movement.any_move: 4,
    movement.by_extents: 1,
}

# In a quantized graph the float motifs take QDQ form, and these join them.
INTEGER: dict[Motif, float] = {
    integer.moved_codes: 4,
    integer.arithmetic: 3,
    integer.operator_matmul: 2,
    integer.operator_convolution: 3,
    integer.dynamic_matmul: 2,
    integer.dynamic_convolution: 1,
}
