"""The operands that many rows share."""

import numpy as np

from benchmarks.ops.case import Random

# A transformer's hidden states, and a CNN's feature maps.
STATES, MAPS = (4, 128, 768), (2, 64, 56, 56)


def weights(*shape: int, bound: float = 0.1) -> Random:
    return Random(shape, -bound, bound, constant=True)


def indices(count: int, *shape: int) -> Random:
    return Random(shape, 0, count, np.int64)


def u8(*shape: int, constant: bool = False) -> Random:
    return Random(shape, 0, 256, np.uint8, constant)


def s8_weights(*shape: int) -> Random:
    # Within these bounds ONNX Runtime's sums do not saturate, so both engines give one answer.
    return Random(shape, -63, 63, np.int8, constant=True)


X, IMAGE = Random(STATES), Random(MAPS)
POSITIVE, UNIT = Random(STATES, 0.1, 4), Random(STATES, -0.99, 0.99)
FLAGS, INTEGERS = Random(STATES, dtype=bool), Random(STATES, 1, 1000, np.int32)
TOKENS, ROW, CHANNELS = Random((1, 128, 384)), weights(768, bound=1), weights(64, bound=1)
# Scales with their zero points.
NARROW, WIDE, SIGNED = (0.02, np.uint8(128)), (0.1, np.uint8(120)), (0.002, np.int8(0))
SAME = {"pads": [1, 1, 1, 1]}
POOL = {"kernel_shape": [3, 3], "strides": [2, 2], **SAME}
