"""A tiled op gives what the whole one does."""

import numpy as np
import pytest
from harness import assert_close, tool

SCHEDULE = """
!op = !transform.any_op
module attributes {{transform.with_named_sequence}} {{
  transform.named_sequence @__transform_main(%module: !op) {{
    %0 = transform.structured.match interface{{TilingInterface}} in %module : (!op) -> !op
    %1:{count} = transform.structured.tile_using_for %0 tile_sizes {sizes} : (!op) -> ({handles})
    transform.yield
  }}
}}"""

ATTENTION = "qfuse.attention %a0, %a1, %a2 [add %a3, causal %past else -1.0e4]"
MATMUL = "qfuse.fused_matmul %a0, %a1 bias %a2 residual %a3 activation <gelu>"
CONV = "qfuse.fused_conv %a0, %a1 bias %a2 residual %a3 strides [2, 1] dilations [1, 2] padding [1, 2, 0, 1]"
# A negative extent is dynamic.
GROUPED = [(-2, 6, -5, 4), (-2, 2, -7, 4), (-2, 2, -7, 3), (-1, 6, -5, -7)], (-2, 6, -5, 3)
ONE_QUERY = [(1, -1, 4), (2, 7, 4), (2, 7, 3), (1, -5, 7)], (2, -5, 3)
IMAGES = [(-3, 9, 8, 2), (4, 2, 3, 3), (4,), (1, 4, 7, 4)], (-3, 4, 7, 4)
CASES = [
    (ATTENTION, *GROUPED, [1, 1, 2, 0]),
    (ATTENTION, *GROUPED, [0, 4, 0, 2]),
    (ATTENTION, *GROUPED, [0, 0, 3, 0]),
    (ATTENTION, *ONE_QUERY, [1, 2, 0]),
    (MATMUL, [(-3, -5, 4), (4, 6), (6,), (-1, -5, 6)], (-3, -5, 6), [2, 2, 4]),
    (MATMUL, [(1, -1, 4), (3, 4, 6), (6,), (3, -5, 1)], (3, -5, 6), [1, 2, 3]),
    (CONV, *IMAGES, [2, 3, 0, 2]),
    (CONV, *IMAGES, [0, 1, 4, 0]),
]


def spell(shape):
    return "tensor<" + "".join("?x" if extent < 0 else f"{extent}x" for extent in shape) + "f32>"


@pytest.mark.parametrize(("op", "shapes", "result", "sizes"), CASES)
def test_tiles(run, rng, tmp_path, op, shapes, result, sizes):
    types = [spell(shape) for shape in shapes]
    model = f"""
    func.func @main({", ".join(f"%a{i}: {type}" for i, type in enumerate(types))}) -> {spell(result)} {{
      %past = arith.constant dense<1> : tensor<i64>
      %0 = {op} : ({", ".join(types + ["tensor<i64>"] * ("%past" in op))}) -> {spell(result)}
      return %0 : {spell(result)}
    }}"""
    count = 1 + np.count_nonzero(sizes)
    schedule = tmp_path / "schedule.mlir"
    schedule.write_text(SCHEDULE.format(count=count, sizes=sizes, handles=", ".join(["!op"] * count)))
    library = f"--transform-preload-library=transform-library-paths={schedule}"
    tiled = tool("qfuse-opt", library, "--transform-interpreter", input=model)
    assert tiled.stdout.count("scf.for") == count - 1, tiled.stderr
    inputs = [rng.standard_normal(np.abs(shape), np.float32) for shape in shapes]
    assert_close(run(tiled.stdout, inputs).outputs[0], run(model, inputs).outputs[0])
