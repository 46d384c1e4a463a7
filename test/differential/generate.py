"""From a seed to a case."""

import contextlib

import numpy as np

from .bounds import F16, F32
from .builder import Builder
from .case import Case
from .motifs import FLOAT, INTEGER


def generate(seed: int) -> Case:
    """A chain of a few motifs. Bounds widen with each product, so a deep graph would check little."""
    rng = np.random.default_rng(seed)
    kind = rng.choice(["f32", "f16", "int8"], p=[0.45, 0.25, 0.3])
    b = Builder(rng, F16 if kind == "f16" else F32, is_quantized=kind == "int8")
    weights = {**FLOAT, **INTEGER} if b.is_quantized else FLOAT
    motifs, shares = list(weights), np.array(list(weights.values())) / sum(weights.values())
    count = b.between(2, 6)
    while len(b.results) < count:
        # The nodes of a motif that turns out not to fit stay only if a later one uses them.
        with contextlib.suppress(ValueError):
            b.results.append(motifs[rng.choice(len(motifs), p=shares)](b))
    used = {name for node in b.nodes for name in node.input}
    outputs = [x for x in b.results if x.name not in used or x is b.results[-1] or b.chance(0.25)]
    if b.chance(0.15):
        outputs.append(b.one_of(*b.tensors))
    return b.finish(outputs)
