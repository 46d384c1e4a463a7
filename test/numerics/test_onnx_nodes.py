"""All of ONNX's node tests. `python -m test.models node-tests` runs them by name."""

import re

import numpy as np
import pytest
import qfuse
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from test.models import node_tests

SHARES = 16
DISPUTED = {*node_tests.DISPUTED, *node_tests.RANDOM}

# What docs/onnx-import.md and docs/onnx-ops.md say is refused. Any other refusal is a fault.
LIMITS = re.compile(
    "unsupported ops: |the element type .* is not supported|only tensors are supported|training mode is not"
    "|the branches' results differ in rank|the mode 'cubic' is not supported|more than three spatial axes"
)


@pytest.mark.parametrize("share", range(SHARES))
def test_each_passes_or_meets_a_stated_limit(share):
    verdicts = {name: node_tests.run_test(node_tests.cases()[name]) for name in node_tests.names()[share::SHARES]}
    faults = {
        name: (verdict, cause)
        for name, (verdict, cause) in verdicts.items()
        if verdict != ("disputed" if name in DISPUTED else "refused" if LIMITS.search(cause) else "passed")
    }
    assert verdicts and not faults


class Softmax(OpRun):
    """The evaluator's own rounds each step to the input's type."""

    def _run(self, x, axis):
        powers = np.exp(x.astype(np.float64) - x.max(axis, keepdims=True))
        return ((powers / powers.sum(axis, keepdims=True)).astype(x.dtype),)


class DFT(OpRun):
    """An inverse transform. The evaluator's own computes in the input's type."""

    def _run(self, x, length=None, along=None, axis=None, inverse=None, onesided=None):
        z = np.fft.ifft(x.astype(np.float64) @ [1, 1j], axis=axis if along is None else int(along))
        return (np.stack([z.real, z.imag], -1).astype(x.dtype),)


@pytest.mark.parametrize("name", node_tests.DISPUTED)
def test_onnx_s_own_evaluator_sides_with_us(name):
    case = node_tests.cases()[name]
    [(inputs, expected)] = case.data_sets
    feed = {value.name: x for value, x in zip(case.model.graph.input, inputs, strict=True)}
    evaluated = ReferenceEvaluator(case.model, new_ops=[Softmax, DFT]).run(None, feed)
    assert node_tests.find_difference(evaluated, expected, case)
    assert not node_tests.find_difference(qfuse.compile(case.model, threads=1).run(feed), evaluated, case)
