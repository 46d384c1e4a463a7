"""Random linalg.generic ops keep their answer when they are raised and fused.

QFUSE_SPELLINGS=N tries N modules instead of one.
"""

import os
import random

import numpy as np
import pytest
from harness import assert_close
from stock import Library, qfuse_opt
from test_raise import random_inputs

FUNCTIONS = 40
ELEMENT_OPS = {
    "f32": ["addf", "subf", "mulf", "maximumf", "minimumf", "maxnumf"],
    "i32": ["addi", "subi", "muli", "maxsi", "minui", "xori"],
}
COMBINERS = {
    "f32": ["addf", "addf", "addf", "mulf", "maximumf", "minnumf"],
    "i32": ["addi", "addi", "addi", "muli", "maxsi", "minui", "ori"],
}


class Nest:
    """One generic op. A subscript is a pair of its text and the extent that it needs."""

    def __init__(self, seed):
        self.random = r = random.Random(seed)
        self.type = r.choice(["f32", "f32", "i32"])
        self.extents = [r.choice([1, 2, 3, 3, 4]) for _ in range(r.randint(1, 6))]
        loops = range(len(self.extents))
        self.summed = [i for i in loops if r.random() < 0.4] if r.random() < 0.7 else []
        parallel = [i for i in loops if i not in self.summed]
        self.output = self.shuffled([self.plain(i) for i in parallel], widest=1)
        self.inputs = [self.some_of(loops) for _ in range(r.choice([1, 2, 2, 3]))]
        if self.summed and parallel and r.random() < 0.4:
            self.slide(parallel)
        if missing := [self.plain(i) for i in self.summed if not any(self.plain(i) in x for x in self.inputs)]:
            self.inputs.append(missing)

    def plain(self, loop):
        return f"d{loop}", self.extents[loop]

    def shuffled(self, subscripts, widest):
        if self.random.random() < 0.2:
            extent = self.random.randint(1, widest)
            subscripts.append((str(self.random.randrange(extent)), extent))
        return self.random.sample(subscripts, len(subscripts))

    def some_of(self, loops):
        chosen = [i for i in loops if self.random.random() < (0.9 if i in self.summed else 0.6)]
        return self.shuffled([self.plain(i) for i in chosen], widest=3)

    def slide(self, parallel):
        """Reads the first input through a window, and the second as its weights."""
        r = self.random
        count = r.randint(1, min(len(parallel), len(self.summed), 2))
        for position, tap in zip(r.sample(parallel, count), r.sample(self.summed, count), strict=True):
            stride, dilation = r.randint(1, 2), r.randint(1, 2)
            span = (self.extents[position] - 1) * stride + (self.extents[tap] - 1) * dilation + 1
            first, *others = self.inputs
            first = [s for s in first if s not in (self.plain(position), self.plain(tap))]
            first.insert(
                r.randint(0, len(first)), (f"d{position} * {stride} + d{tap} * {dilation}", span + r.randint(0, 2))
            )
            self.inputs = [first, *([s for s in other if s != self.plain(position)] for other in others)]

    def body(self):
        r, kind = self.random, self.type
        lines, values = [], [f"%x{i}" for i in range(len(self.inputs))]

        def emit(text):
            lines.append(f"%v{len(lines)} = {text}")
            return f"%v{len(lines) - 1}"

        if self.summed and r.random() < 0.6:
            term = (
                emit(f"arith.{ELEMENT_OPS[kind][2]} {', '.join(r.sample(values[:2], 2))} : {kind}")
                if values[1:]
                else "%x0"
            )
        elif self.summed and r.random() < 0.5:
            term = "%x0"
        else:
            if r.random() < 0.3:
                index = emit(
                    f"arith.index_cast {emit(f'linalg.index {r.randrange(len(self.extents))} : index')} : index to i32"
                )
                values.append(index if kind == "i32" else emit(f"arith.sitofp {index} : i32 to f32"))
            values += [] if self.summed else ["%out"]
            term = r.choice(values)
            for _ in range(r.randint(0, 3)):
                term = emit(f"arith.{r.choice(ELEMENT_OPS[kind])} {term}, {r.choice(values)} : {kind}")
        if self.summed:
            term = emit(f"arith.{r.choice(COMBINERS[kind])} {', '.join(r.sample([term, '%out'], 2))} : {kind}")
        return "\n".join([*lines, f"linalg.yield {term} : {kind}"])

    def function(self, name):
        operands = [*self.inputs, self.output]
        types = ["tensor<" + "".join(f"{extent}x" for _, extent in x) + self.type + ">" for x in operands]
        loops = ", ".join(f"d{i}" for i in range(len(self.extents)))
        maps = ", ".join(f"affine_map<({loops}) -> ({', '.join(text for text, _ in x)})>" for x in operands)
        kinds = ", ".join('"reduction"' if i in self.summed else '"parallel"' for i in range(len(self.extents)))
        names = [f"%a{i}" for i in range(len(operands))]
        scalars = [*(f"%x{i}" for i in range(len(self.inputs))), "%out"]
        return f"""func.func @{name}({", ".join(map("{}: {}".format, names, types))}) -> {types[-1]} {{
          %0 = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}
              ins({", ".join(names[:-1])} : {", ".join(types[:-1])}) outs({names[-1]} : {types[-1]}) {{
          ^bb0({", ".join(f"{scalar}: {self.type}" for scalar in scalars)}):
            {self.body()}
          }} -> {types[-1]}
          return %0 : {types[-1]}
        }}"""


@pytest.mark.parametrize("seed", range(int(os.environ.get("QFUSE_SPELLINGS", 1))))
def test_random_generics(tmp_path, seed):
    functions = {f"f{i}": Nest(seed * FUNCTIONS + i).function(f"f{i}") for i in range(FUNCTIONS)}
    text = "\n".join(functions.values())
    raised = qfuse_opt(text, "--qfuse-raise", "--qfuse-fuse")
    assert raised.count("linalg.generic") < FUNCTIONS / 3

    before = Library(text, tmp_path / "before.so")
    after = Library(qfuse_opt(raised, "--qfuse-to-linalg"), tmp_path / "after.so")
    rng = np.random.default_rng(seed)
    for name, function in functions.items():
        inputs = random_inputs(rng, before.signatures[name][0])
        try:
            assert_close(after.call(name, *inputs)[0], before.call(name, *inputs)[0], tolerance=1e-4)
        except AssertionError as error:
            raise AssertionError(function) from error
