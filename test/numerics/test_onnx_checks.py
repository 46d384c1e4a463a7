"""What the importer can check only when the model runs."""

import numpy as np
import pytest
from harness import Graph


def model_of(op, inputs, **attributes):
    g = Graph()
    names = [
        g.input(f"x{i}", x.dtype, [None] * x.ndim if x.dtype.kind == "f" else x.shape) for i, x in enumerate(inputs)
    ]
    return g.model(getattr(g, op)(*names, name="culprit", **attributes))


def floats(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.parametrize(
    "op, inputs, attributes, cause",
    [
        ("Expand", [floats(3), np.int64([2, 4])], {}, "does not broadcast"),
        ("Range", np.int64([0, 5, 0]), {}, "the step is 0"),
        ("Range", np.float32([0, 0, 0]), {}, "the step is 0"),
        ("Range", np.int64([-(2**63), 2**63 - 1, 1]), {}, "overflows"),
        ("MaxPool", [floats(1, 1, 1)], {"kernel_shape": [3]}, "the window is larger"),
    ],
)
def test_values_that_cannot_be_are_refused(refuse, op, inputs, attributes, cause):
    message = refuse(model_of(op, inputs, **attributes), inputs)
    assert "culprit" in message and cause in message


@pytest.mark.parametrize("extent, wanted", [(3, 1), (1, 3), (3, 3), (1, 0)])
def test_expand_broadcasts_both_ways(check, extent, wanted):
    inputs = [floats(extent), np.int64([2, wanted])]
    check(model_of("Expand", inputs), inputs)
