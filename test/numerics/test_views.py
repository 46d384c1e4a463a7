"""Strided views around kernels: attention in place, concatenations, and random chains of data movement."""

import itertools
import os

import numpy as np
import pytest
from harness import Graph, save, tool

F32 = np.float32
# QFUSE_FULL_TESTS=1 runs every size, and many more random chains.
FULL = bool(os.environ.get("QFUSE_FULL_TESTS"))
SIZES = list(itertools.product([1, 32], [124, 384], [256, 768], [4, 8])) if FULL else [(2, 124, 256, 8)]


def kernels(result):
    return sorted(op for op, _ in {(kernel["op"], kernel["location"]) for kernel in result.report["kernels"]})


def packed_attention(rng, width, heads, variant):
    g = Graph()
    x = g.input("x", F32, ["batch", "length", width])
    packed = g.MatMul(x, rng.standard_normal((width, 3 * width), F32) / F32(width**0.5))
    q, k, v = g.Split(packed, [width] * 3, axis=2, outputs=3)
    if variant == "key_doubled":
        k = g.Mul(k, 2.0)
    orders = [0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]
    q, k, v = (
        g.Transpose(g.Reshape(part, [0, 0, heads, width // heads]), perm=order)
        for part, order in zip((q, k, v), orders, strict=True)
    )
    probabilities = g.Softmax(g.Div(g.MatMul(q, k), (width / heads) ** 0.5), axis=-1)
    merged = g.Reshape(g.Transpose(g.MatMul(probabilities, v), perm=[0, 2, 1, 3]), [0, 0, width])
    return g.model(merged, probabilities) if variant == "probabilities_used" else g.model(merged)


@pytest.mark.parametrize("variant", ["plain", "key_doubled", "probabilities_used"])
@pytest.mark.parametrize("batch, length, width, heads", SIZES)
def test_attention_reads_and_writes_in_place(check, rng, variant, batch, length, width, heads):
    x = rng.standard_normal((batch, length, width), F32)
    result = check(packed_attention(rng, width, heads, variant), [x])
    ran = [op for op in kernels(result) if op != "loop"]
    assert ran == (["matmul"] * 3 + ["softmax"] if variant == "probabilities_used" else ["attention", "matmul"])


@pytest.mark.parametrize("nested", [False, True])
def test_dense_block_copies_only_its_input(check, rng, tmp_path, nested):
    g = Graph()
    pieces = [g.input("x", F32, ["batch", 5, 6])]
    whole, width = pieces[0], 6
    for _ in range(4):
        pieces.append(g.MatMul(g.Softmax(whole, axis=2), rng.standard_normal((width, 3), F32)))
        whole, width = g.Concat(*([whole, pieces[-1]] if nested else pieces), axis=2), width + 3
    model = g.model(whole)
    result = check(model, [rng.standard_normal((2, 5, 6), F32)])
    assert kernels(result).count("copy") == 1
    imported = tool("qfuse-translate", "--import-onnx", save(model, tmp_path)).stdout
    lowered = tool("qfuse-opt", "--qfuse-to-runtime", input=imported).stdout
    assert "call @qfuse_copy" in lowered and "memref.copy" not in lowered


def test_concatenations_that_overlap_and_are_all_outputs(check, rng):
    g = Graph()
    x = g.input("x", F32, ["batch", 4])
    a = g.Softmax(x, axis=1)
    first = g.Concat(x, a, axis=1)
    b = g.Softmax(first, axis=1)
    outputs = first, g.Concat(first, b, axis=1), g.Concat(a, b, a, axis=1), g.Concat(b, b, axis=0), a
    check(g.model(*outputs), [rng.standard_normal((3, 4), F32)])


def random_step(g, rng, value, shape):
    """Applies one random op to `value`, whose extents are `shape`."""
    axis = int(rng.integers(len(shape)))
    extent = shape[axis]
    before, after = shape[:axis], shape[axis + 1 :]
    match rng.choice(["transpose", "slice", "split", "merge", "expand", "concat", "softmax", "add"]):
        case "transpose":
            order = rng.permutation(len(shape)).tolist()
            return g.Transpose(value, perm=order), [shape[i] for i in order]
        case "slice" if extent > 1:
            start, end, step = [(1, extent, 1), (0, extent, 2), (extent - 1, -99999, -1)][rng.integers(3)]
            count = len(range(extent)[start:end:step])
            return g.Slice(value, [start], [end], [axis], [step]), [*before, count, *after]
        case "split" if extent % 2 == 0 and len(shape) < 6:
            return g.Reshape(value, [0] * axis + [-1, 2, *after]), [*before, extent // 2, 2, *after]
        case "merge" if after:
            return g.Reshape(value, [0] * axis + [-1, *after[1:]]), [*before, extent * after[0], *after[1:]]
        case "expand" if len(shape) < 5:
            repeats = [1] * axis + [3] + [1] * (len(shape) - axis)
            return g.Expand(g.Unsqueeze(value, [axis]), repeats), [*before, 3, extent, *after]
        case "concat":
            return g.Concat(value, g.Softmax(value, axis=0), axis=axis), [*before, 2 * extent, *after]
        case "add":
            return g.Add(value, g.ReduceMax(value, axes=[axis])), shape
    return g.Softmax(g.Mul(value, 3.0), axis=axis), shape


@pytest.mark.parametrize("seed", range(200 if FULL else 6))
def test_random_chains(check, seed):
    rng = np.random.default_rng(seed)
    g = Graph()
    start = [2, 4, 6]
    x = g.input("x", F32, [f"axis{i}" if rng.random() < 0.5 else extent for i, extent in enumerate(start)])
    outputs = []
    for _ in range(4):
        value, shape = x, start
        for _ in range(7):
            value, shape = random_step(g, rng, value, shape)
        outputs.append(value)
    check(g.model(*outputs), [rng.standard_normal(start, F32)], tolerance=1e-4)


@pytest.mark.parametrize("length", [2, "n"])
def test_a_concatenation_of_more_pieces_than_one_buffer_takes(check, rng, length):
    g = Graph()
    pieces = g.input("x", np.float32, [3, length]), g.input("y", np.float32, [3, 1])
    model = g.model(g.Concat(*[pieces[i] for i in rng.integers(0, 2, 193)], axis=1))
    check(model, [rng.standard_normal((3, size), np.float32) for size in (2, 1)])
