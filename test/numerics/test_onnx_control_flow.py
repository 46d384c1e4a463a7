"""Loop, Scan and If, and other nodes whose ranks depend on the input, against ONNX Runtime."""

import numpy as np
import onnx.parser
import pytest
import qfuse
from harness import assert_close, reference

F32, I64 = np.float32, np.int64


def parse(text, opset=17):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> {text}')


def compare(model, *feeds, **options):
    compiled = qfuse.compile(model, threads=1, **options)
    for feed in feeds:
        feed = [np.asarray(x) for x in feed]
        for got, want in zip(compiled.run(feed), reference(model, feed), strict=True):
            assert_close(got, want)
    return compiled


@pytest.fixture
def floats(rng):
    return lambda *shape: rng.standard_normal(shape, F32)


def test_a_counted_loop_fuses_its_body(floats):
    model = parse("""g (int64 n, bool go, float[b, 2] x) => (float[] y, float[] all, int64[] numbers)
        <float[2, 2] w = {1, -2, 0.5, 0.25}, float[2] bias = {0.5, 1}> {
      y, all, numbers = Loop (n, go, x) <body = body (int64 i, bool c, float[b, 2] h)
          => (bool c2, float[b, 2] next, float[b, 2] before, int64 i2) {
        p = MatMul (h, w)
        s = Add (p, bias)
        next = Relu (s)
        c2 = Identity (c)
        before = Identity (h)
        i2 = Identity (i)
      }>
    }""")
    compiled = compare(model, *([I64(n), True, floats(b, 2)] for n, b in [(1, 1), (5, 3), (40, 2)]))
    assert sum(compiled.report["fused"].values()) > 0
    x = floats(3, 2)
    for n, go in [(0, True), (-2, True), (4, False)]:
        y, stack, numbers = compiled.run([np.asarray(I64(n)), np.asarray(go), x])
        assert (y == x).all() and stack.shape == (0, 3, 2) and numbers.shape == (0,)


COUNT_UP = """g (float[k] x, float end) => (float[] y, float[] all) <bool go = {1}, float one = {1}> {
  y, all = Loop ("", go, x) <body = body (int64 i, bool c, float[k] h) => (bool again, float[k] next, float[k] out) {
    next = Add (h, one)
    top = ReduceMax <keepdims = 0> (next)
    again = Less (top, end)
    out = Neg (next)
  }>
}"""


def test_a_loop_that_ends_on_its_data():
    compare(parse(COUNT_UP), *([F32([0, -1, -2]), F32(end)] for end in (0, 15, 16, 17, 48, 49, 500)))


def test_a_long_loop_does_not_copy_its_outputs_in_each_iteration():
    # That would move terabytes.
    _, stack = qfuse.compile(parse(COUNT_UP), threads=1).run([np.zeros(16, F32), np.asarray(F32(300_000))])
    np.testing.assert_array_equal(stack[:, 15], -np.arange(1, 300_001))


@pytest.mark.parametrize("extent", ["2", "k"])
@pytest.mark.parametrize("trips", ["n", "three"])
def test_carried_values_change_their_extents(floats, extent, trips):
    model = parse(f"""g (int64 n, float[{extent}, 3] x, float[9] z) => (float[] long, float[] short, float[] late)
        <int64 three = {{3}}, int64[1] one = {{1}}, int64[1] end = {{99}}, int64[1] two = {{2}}> {{
      long, short, late = Loop ({trips}, "", x, z, x) <body = body (int64 i, bool c, float[] a, float[] s, float[] l)
          => (bool c2, float[] a2, float[] s2, float[] l2) {{
        c2 = Identity (c)
        t = Tanh (a)
        a2 = Concat <axis = 0> (t, x)
        s2 = Slice (s, one, end, "", two)
        l2 = Identity (a)
      }}>
    }}""")
    compare(model, *([I64(n), floats(2, 3), floats(9)] for n in (0, 1, 2, 20)))


def test_attention_to_a_growing_cache_fuses(floats):
    model = parse("""g (int64 n, float[1, 2, 1, 8] x) => (float[] y, float[] all) {
      y, all = Loop (n, "", x, x) <body = body (int64 i, bool c, float[] q, float[] past)
          => (bool c2, float[] next, float[] cache) {
        c2 = Identity (c)
        cache = Concat <axis = 2> (past, q)
        keys = Transpose <perm = [0, 1, 3, 2]> (cache)
        scores = MatMul (q, keys)
        weights = Softmax (scores)
        mean = MatMul (weights, cache)
        next = Sin (mean)
      }>
    }""")
    compare(model, [I64(30), floats(1, 2, 1, 8)], require={"attention": 1})


def test_scan_outputs_whose_extents_only_the_body_knows(floats):
    model = parse("""g (int64 n, float[k] x) => (float[] all) <int64[1] two = {2}> {
      all = Loop (n, "") <body = body (int64[1] i, bool c) => (bool c2, float[] part) {
        c2 = Identity (c)
        end = Add (i, two)
        part = Slice (x, i, end)
      }>
    }""")
    compiled = compare(model, [I64(1), floats(2)], [I64(30), floats(31)])
    with pytest.raises(qfuse.Error, match="Loop.*the shape of a scan output changes"):
        compiled.run([np.asarray(I64(3)), floats(3)])


def test_nested_loops_that_swap_their_values(floats):
    model = parse("""g (int64 n, float[k] x, float[k] z) => (float[] p, float[] q) {
      p, q = Loop (n, "", x, z) <body = outer (int64 i, bool c, float[k] a, float[k] b)
          => (bool c2, float[k] a2, float[k] b2) {
        c2 = Identity (c)
        a2, b2 = Loop (i, "", b, a) <body = inner (int64 j, bool d, float[k] u, float[k] v)
            => (bool d2, float[k] u2, float[k] v2) {
          d2 = Identity (d)
          u2 = Sub (v, x)
          v2 = Identity (u)
        }>
      }>
    }""")
    compare(model, *([I64(n), floats(5), floats(5)] for n in range(5)))


def test_a_loop_on_halves_rounds_at_each_node():
    model = parse("""g (int64 n, float16[1] x, float16[1] d) => (float16[] y) {
      y = Loop (n, "", x) <body = body (int64 i, bool c, float16[1] h) => (bool c2, float16[1] next) {
        c2 = Identity (c)
        sum = Add (h, d)
        next = Selu <gamma = 1.0, alpha = 0.1> (sum)
      }>
    }""")
    [y] = qfuse.compile(model, threads=1).run([np.asarray(I64(8)), np.float16([2048]), np.float16([0.5])])
    assert_close(y, np.float16([2048]))


def test_loops_that_cannot_be_imported():
    def nest(depth):
        inner = f"Loop (n, go, h{depth}) <body = {nest(depth - 1)}>" if depth else "Neg (h0)"
        return f"""b{depth} (int64 i{depth}, bool c{depth}, float[1] h{depth}) => (bool c{depth}, float[] r{depth})
            {{ r{depth} = {inner} }}"""

    grows = "b (int64 i, bool c, float[] h) => (bool c, float[] r) <int64[1] a = {0}> { r = Unsqueeze (h, a) }"
    for body, cause in [
        (nest(20), "nested too deeply"),
        (grows, "carried value 0 changes its rank"),
        ("b (int64 i, bool c) => (bool c, float[] x) {}", "must have 3 inputs"),
        ("b (int64 i, bool c, float[] h) => (bool c) {}", "too few"),
        ("b (int64 i, bool c, float[] h) => (float[] h, float[] h) {}", "must be a boolean"),
    ]:
        with pytest.raises(qfuse.Error, match=cause):
            qfuse.compile(
                parse(f"g (int64 n, bool go, float[1] x) => (float[] y) {{ y = Loop (n, go, x) <body = {body}> }}")
            )


SUMS = """body = body (float[k] s, float[k] a, float[k] b) => (float[k] s2, float[k] o, float[k] p) {
  d = Sub (a, b)
  t = Tanh (s)
  s2 = Add (t, d)
  o = Identity (s2)
  p = Mul (a, s)
}"""


def test_scan_along_any_axes_and_in_both_directions(floats):
    model = parse(f"""g (float[k] first, float[t, k] x, float[k, u] z) => (float[] last, float[] y, float[] w) {{
      last, y, w = Scan (first, x, z) <num_scan_inputs = 2, scan_input_axes = [0, -1], scan_input_directions = [1, 0],
          scan_output_axes = [-1, 0], scan_output_directions = [0, 1], {SUMS}>
    }}""")
    compiled = compare(model, *([floats(k), floats(t, k), floats(k, t)] for t, k in [(1, 1), (7, 3)]))
    last, y, w = compiled.run([F32([1, 2]), floats(0, 2), floats(2, 0)])
    assert (last.tolist(), y.shape, w.shape) == ([1, 2], (2, 0), (0, 2))
    with pytest.raises(qfuse.Error, match="differ in length"):
        compiled.run([floats(2), floats(3, 2), floats(2, 4)])


def test_the_first_scan_has_a_batch(floats):
    text = f"""g (int64[n] lengths, float[n, k] first, float[n, t, k] x) => (float[] last, float[] y, float[] w) {{
      z = Abs (x)
      last, y, w = Scan (lengths, first, x, z) <num_scan_inputs = 2, directions = [1, 0], {SUMS}>
    }}"""
    compiled = compare(parse(text, 8), [I64([4, 1, 3]), floats(3, 2), floats(3, 4, 2)])
    with pytest.raises(qfuse.Error, match="out of range"):
        compiled.run([I64([5]), floats(1, 2), floats(1, 4, 2)])


def squeezed_by_if(output, users):
    return parse(f"""g (float[b, n, 4] x) => ({output} y) <int64[1] one = {{1}}> {{
      shape = Shape (x)
      extent = Gather (shape, one)
      is_one = Equal (extent, one)
      v = If (is_one) <then_branch = t () => (float[] a) {{ a = Squeeze (x, one) }},
                       else_branch = e () => (float[] c) {{ c = Identity (x) }}>
      r = Relu (v)
      y = {users}
    }}""")


@pytest.mark.parametrize(
    "output, users, fits, other",
    [
        ("float[?, ?]", "Neg (r)", 1, 3),
        ("float[?, ?, ?]", "Neg (r)", 3, 1),
        ("float[]", "Gemm <transB = 1> (r, r)", 1, 3),
        ("float[]", "Transpose <perm = [2, 0, 1]> (r)", 3, 1),
    ],
)
def test_branches_of_two_ranks(floats, output, users, fits, other):
    compiled = qfuse.compile(squeezed_by_if(output, users), threads=1)
    x = floats(2, fits, 4)
    r = np.maximum(x[:, 0] if fits == 1 else x, 0)
    want = -r if "Neg" in users else r @ r.T if "Gemm" in users else r.transpose(2, 0, 1)
    assert_close(compiled.run([x])[0], want)
    if "Neg" in users:
        x = floats(2, other, 4)
        assert_close(compiled.run([x])[0], -np.maximum(x[:, 0] if other == 1 else x, 0))
    else:
        with pytest.raises(qfuse.Error, match="If.*other ranks.*compiling for those failed"):
            compiled.run([floats(2, other, 4)])


def test_a_rank_that_nothing_tells_is_the_highest(floats):
    x = floats(2, 3, 4)
    assert_close(qfuse.compile(squeezed_by_if("float[]", "Neg (r)")).run([x])[0], -np.maximum(x, 0))


@pytest.mark.parametrize("valid", [True, False])
def test_an_invalid_branch_fails_only_if_it_runs(floats, valid):
    good, bad = "g () => (float[] a) { a = Neg (x) }", "b () => (float[] z) { z = Transpose <perm = [1, 0]> (x) }"
    text = "m (bool c, float[n] x) => (float[] y) {{ y = If (c) <then_branch = {}, else_branch = {}> }}"
    compiled = qfuse.compile(parse(text.format(*((good, bad) if valid else (bad, good)))), threads=1)
    x = floats(3)
    assert_close(compiled.run([np.asarray(valid), x])[0], -x)
    with pytest.raises(qfuse.Error, match="branch cannot run: .*Transpose.*not a permutation"):
        compiled.run([np.asarray(not valid), x])
    with pytest.raises(qfuse.Error, match="not a permutation"):
        qfuse.compile(parse(text.format(bad, bad)))


@pytest.mark.parametrize("rank", [None, 2])
def test_squeeze_without_axes(floats, rank):
    declared = ", ".join("?" * (rank or 0))
    model = parse(f"g (float[a, 1, b, 5, c] x) => (float[{declared}] y) {{ s = Squeeze (x) y = Neg (s) }}")
    compiled = qfuse.compile(model, threads=1)
    assert len(compiled.outputs[0].shape) == (rank or 4)
    for a, b, c in np.ndindex(2, 2, 2):
        x = floats(1 + a, 1, 1 + 2 * b, 5, 1 + 3 * c)
        assert_close(compiled.run([x])[0], -x.squeeze())


def test_a_long_function_with_a_loop_is_not_optimized():
    def header(layers):
        chain = " ".join(f"v{i + 1} = Softmax (v{i})" for i in range(layers))
        body = "b (int64 i, bool c, float[n] a) => (bool d, float[n] z) { d = Identity (c) z = Softmax (a) }"
        model = parse(
            f'g (int64 k, float[n] v0) => (float[n] y) {{ {chain} y = Loop (k, "", v{layers}) <body = {body}> }}'
        )
        return next(line for line in qfuse.ir(model, "llvm").splitlines() if "llvm.func" in line and "main(" in line)

    assert "optimize_none" not in header(2)
    assert "optimize_none" in header(600)
