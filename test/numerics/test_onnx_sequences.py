"""Sequences whose length is known only at run time, against ONNX Runtime."""

import numpy as np
import onnx.parser
import pytest
import qfuse
from harness import Graph, assert_close, reference

F32, I64 = np.float32, np.int64


def parse(text):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 17]> {text}')


def compare(model, *feeds):
    compiled = qfuse.compile(model, threads=1)
    for feed in feeds:
        feed = [np.asarray(x) for x in feed]
        for got, want in zip(compiled.run(feed), reference(model, feed), strict=True):
            assert_close(got, want)
    return compiled


def appending(nodes, result="y = ConcatFromSequence <axis = 0> (all)", first="SequenceEmpty ()"):
    """A loop whose `nodes` make the sequence `next` from `s`."""
    return parse(f"""g (float[n, 2] x, int64 count) => (float[] y) <int64[1] zero = {{0}}> {{
        first = {first}
        all = Loop (count, "", first) <body = b (int64 i, bool c, seq(float[]) s) => (bool d, seq(float[]) next) {{
            d = Identity (c)
            {nodes}
        }}>
        {result}
    }}""")


@pytest.mark.parametrize("length", ["n", 5])
def test_repeat_interleave_as_pytorch_exports_it(rng, length):
    model = parse(f"""g (float[b, {length}, 4] x, int64[{length}] counts) => (float[] y)
        <bool go = {{1}}, int64[1] two = {{2}}, int64[1] one = {{1}}, int64[3] merged = {{0, -1, 4}}> {{
      n = Shape (counts)
      ones = ConstantOfShape <value = int64[1] {{1}}> (n)
      each = SplitToSequence (counts, ones)
      rows = SplitToSequence <axis = 1> (x, ones)
      none = SequenceEmpty ()
      all = Loop (n, go, none) <body = body (int64[1] i, bool c, seq(float[]) s) => (bool d, seq(float[]) next) {{
        count = SequenceAt (each, i)
        row = SequenceAt (rows, i)
        spaced = Unsqueeze (row, two)
        shape = Concat <axis = 0> (one, count, one)
        repeated = Expand (spaced, shape)
        part = Reshape (repeated, merged)
        next = SequenceInsert (s, part)
        d = Identity (go)
      }}>
      y = ConcatFromSequence <axis = 1> (all)
    }}""")
    sizes = [(1, 5), (3, 5)] + [(1, 1), (2, 100)] * (length == "n")
    compare(model, *([rng.standard_normal((b, n, 4), F32), rng.integers(n == 1, 4, n)] for b, n in sizes))


@pytest.mark.parametrize("dtype", [np.float16, I64, np.bool_])
def test_a_loop_that_ends_on_its_data_stacks_a_list(dtype):
    name = onnx.TensorProto.DataType.Name(onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))).lower()
    model = parse(f"""g ({name}[n, k] x, int64 end) => ({name}[] y, int64 length, int64 last, int64[] numbers) {{
      top = Constant <value_int = 0> ()
      row = Gather (x, top)
      first = SequenceConstruct (row)
      all, last, numbers = Loop ("", "", first, top) <body = b (int64 i, bool c, seq({name}[]) s, int64 sum)
          => (bool d, seq({name}[]) next, int64 more, int64 number) {{
        d = Less (i, end)
        r = Gather (x, i)
        once = SequenceInsert (s, r)
        next = SequenceInsert (once, row)
        more = Add (sum, i)
        number = Identity (i)
      }}>
      y = ConcatFromSequence <axis = -1, new_axis = 1> (all)
      length = SequenceLength (all)
    }}""")
    x = (np.arange(150).reshape(50, 3) % 7).astype(dtype)
    compare(model, [x, I64(0)], [x, I64(49)], [x[:, :1], I64(16)])


def test_tensors_of_different_lengths_are_picked_and_joined(rng):
    nodes = "end = Unsqueeze (i, zero) part = Slice (x, zero, end) next = SequenceInsert (s, part)"
    x = rng.standard_normal((6, 2), F32)
    compare(appending(nodes, first="SequenceConstruct (x)"), [x, I64(0)], [x, I64(6)])
    picked = appending(nodes, "y = SequenceAt (all, count)", "SequenceConstruct (x, x)")
    compare(picked, [x, I64(0)], [x, I64(1)], [x, I64(5)])
    with pytest.raises(qfuse.Error, match="position is outside the sequence"):
        qfuse.compile(picked).run([x, np.asarray(-3)])
    with pytest.raises(qfuse.Error, match="differ along axis 0"):
        qfuse.compile(appending(nodes, "y = ConcatFromSequence <axis = 1> (all)")).run([x, np.asarray(3)])


def test_a_long_list_is_not_copied_in_each_iteration():
    """The copies would move 1.6e13 bytes."""
    compiled = qfuse.compile(appending("next = SequenceInsert (s, x)"), threads=1)
    x = F32([[1, 2]])
    assert_close(compiled.run([x, np.asarray(2_000_000)])[0], x.repeat(2_000_000, 0))


def test_splits_of_a_dynamic_axis(rng):
    g = Graph()
    x, lengths, at = g.input("x", F32, [2, "n"]), g.input("lengths", I64, ["k"]), g.input("at", I64, [])
    splits = [
        g.SplitToSequence(x, 3, axis=1),
        g.SplitToSequence(x, axis=1, keepdims=0),
        g.SplitToSequence(x, lengths, axis=1),
    ]
    outputs = [y for s in splits for y in (g.SequenceAt(s, at), g.SequenceLength(s), g.ConcatFromSequence(s, axis=-1))]
    x = rng.standard_normal((2, 7), F32)
    compiled = compare(g.model(*outputs), [x, [4, 0, 3], 1], [x, [7], -1], [x[:, :1], [1], 0])
    for lengths in [4, 2], [4, 4], [-1, 8]:
        with pytest.raises(qfuse.Error, match="SplitToSequence"):
            compiled.run([x, I64(lengths), np.asarray(0)])


@pytest.mark.parametrize(
    "nodes, message",
    [
        ("r = SequenceAt (s, i) next = SequenceInsert (s, r)", "may only append"),
        ("next = SequenceConstruct (x)", "may only append"),
        ("next = Identity (x)", "may only append"),
        ("next = SequenceInsert (s, x, i)", "takes no position"),
        ("next = SequenceInsert (s, i)", "differ in rank or type"),
        (
            """odd = Cast <to = 9> (i)
            next = If (odd) <then_branch = t () => (seq(float[]) a) { a = SequenceInsert (s, x) },
                             else_branch = e () => (seq(float[]) b) { b = Identity (s) }>""",
            "only tensors are supported",
        ),
    ],
)
def test_what_is_refused(nodes, message):
    with pytest.raises(qfuse.Error, match=message):
        qfuse.compile(appending(nodes))
