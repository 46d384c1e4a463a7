"""GroupQueryAttention against ONNX Runtime's CPU kernel, and its fused ops against their decompositions."""

import numpy as np
import pytest
import qfuse
from harness import Graph, assert_close, reference

F32 = np.float32
HEADS, SHARED, SIZE, CONTEXT = 6, 2, 16, 700
ANGLES = np.arange(CONTEXT)[:, None] * 0.5 ** np.arange(SIZE // 2)

# The queries, the extent of the past, and the length of each sequence.
CALLS = {
    "prompt": (5, 0, [5]),
    "padded prompts": (5, 0, [5, 3, 3]),
    "prompt into a buffer": (5, 9, [5, 4]),
    "chunk": (4, 7, [11]),
    "chunk into a buffer": (4, 20, [11]),
    "token": (1, 6, [7]),
    "ragged tokens": (1, 6, [7, 2, 7]),
    "token into a buffer": (1, 640, [601, 90]),
    "long chunk": (420, 30, [450]),
}


def build(rng, queries, past, lengths, *, packed=False, pairs=0, new=None, extra=(), size="", dtype=F32, **attributes):
    """A model with dynamic extents, and its feed. `extra` has further inputs by position."""
    batch, total = len(lengths), max(lengths)
    g, feed = Graph(21), {}

    def give(name, array, *dims):
        feed[name] = array = array.astype(dtype) if array.dtype == F32 else array
        return g.input(name, array.dtype, dims or array.shape)

    def tokens(name, count, heads, dim="queries"):
        array = rng.standard_normal((batch, count, heads * SIZE), F32)
        return give(name, array, "batch", dim, heads * SIZE)

    if packed:
        inputs = [tokens("qkv", queries, HEADS + 2 * SHARED), None, None]
    else:
        count, dim = (queries, "queries") if new is None else (new, "new")
        inputs = [tokens("q", queries, HEADS), tokens("k", count, SHARED, dim), tokens("v", count, SHARED, dim)]
    for name in "past_key", "past_value":
        array = rng.standard_normal((batch, SHARED, past or 0, SIZE), F32)
        for sequence, length in enumerate(lengths):
            array[sequence, :, length:] = np.nan
        inputs.append(None if past is None else give(name, array, "batch", SHARED, "past", size or SIZE))
    inputs += [give("last", np.int32(lengths) - 1, "batch"), give("total", np.array(total, np.int32))]
    inputs += [dtype(np.cos(ANGLES[:, :pairs])), dtype(np.sin(ANGLES[:, :pairs]))] if pairs else [None, None]
    for position, array in dict(extra).items():
        inputs += [None] * (position + 1 - len(inputs))
        inputs[position] = give(f"input{position}", array)
    outputs = g.GroupQueryAttention(
        *inputs,
        domain="com.microsoft",
        outputs=4 if "qk_output" in attributes else 3,
        num_heads=HEADS,
        kv_num_heads=SHARED,
        do_rotary=int(pairs > 0),
        **attributes,
    )
    return g.model(*outputs), feed


def compare(compiled, model, feed, tolerance=2e-5):
    got, want = compiled.run(feed), reference(model, feed)
    # The results for a prompt's padding mean nothing, and under a window they differ.
    for outputs in got, want:
        for sequence, last in enumerate(feed["last"]):
            for rows in outputs[:1] + outputs[3:]:
                rows[sequence, ..., last + 1 :, :] = 0
    for pair in zip(got, want, strict=True):
        assert_close(*pair, tolerance)


@pytest.mark.parametrize("disable", ["", "all"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"packed": True, "pairs": 8, "size": "size", "scale": 0.3},
        {"pairs": 8, "rotary_interleaved": 1, "softcap": 1.5, "local_window_size": 3},
        {"local_window_size": 70, "smooth_softmax": 1},
        {"causal": 0},
    ],
    ids=lambda options: "-".join(options),
)
def test_one_compile_serves_every_kind_of_call(rng, options, disable):
    compiled = None
    for call in CALLS.values():
        model, feed = build(rng, *call, **options)
        compiled = compiled or qfuse.compile(model, threads=1, disable=disable)
        compare(compiled, model, feed)
    assert compiled.report["fused"].get("attention", 0) == (not disable)


@pytest.mark.parametrize("call", ["padded prompts", "chunk into a buffer", "ragged tokens"])
@pytest.mark.parametrize("given", ["positions", "bias", "sinks", "scores", "probabilities"])
def test_further_inputs_and_outputs(rng, call, given):
    queries, _, lengths = CALLS[call]
    bias = rng.standard_normal((len(lengths), 1, queries, max(lengths)), F32)
    options = {
        "positions": {"pairs": 8, "extra": {9: rng.integers(0, 50, (len(lengths), queries))}},
        "bias": {"softcap": 2.0, "extra": {10: bias}},
        "sinks": {"extra": {11: 3 * rng.standard_normal(HEADS, F32)}},
        "scores": {"qk_output": 1, "softcap": 2.0, "local_window_size": 4, "extra": {10: bias}},
        "probabilities": {"qk_output": 2, "local_window_size": 4},
    }[given]
    model, feed = build(rng, *CALLS[call], **options)
    compare(qfuse.compile(model, threads=1), model, feed)


@pytest.mark.parametrize("call, options", [((5, None, [5, 2]), {}), ((2, 6, [6]), {"new": 0})])
def test_without_a_past_or_without_new_keys(rng, call, options):
    model, feed = build(rng, *call, pairs=8, **options)
    compare(qfuse.compile(model, threads=1), model, feed)


def test_padded_chunks(rng):
    counts, lengths = [3, 1], [9, 4]
    model, feed = build(rng, 3, 12, lengths, pairs=8, extra={16: np.int32(counts)})
    got, want = qfuse.compile(model, threads=1).run(feed), reference(model, feed)
    # Rows of padding are unspecified.
    for sequence, (count, length) in enumerate(zip(counts, lengths, strict=True)):
        assert_close(got[0][sequence, :count], want[0][sequence, :count], 2e-5)
        assert_close(got[1][sequence, :, :length], want[1][sequence, :, :length])


@pytest.mark.parametrize("packed", [False, True])
def test_norms_come_before_the_rotation(rng, packed):
    """ONNX Runtime's CPU kernel lacks them, so it is given heads that are normalized already."""
    weights = rng.standard_normal((2, SIZE), F32)
    options = {"packed": packed, "pairs": 8}
    model, feed = build(rng, *CALLS["chunk"], extra={14: weights[0], 15: weights[1]}, k_norm_epsilon=0.5, **options)
    got = qfuse.compile(model, threads=1).run(feed)

    def normalize(x, scale, epsilon):
        heads = x.reshape(*x.shape[:2], -1, SIZE)
        x[:] = (heads / np.sqrt((heads**2).mean(-1, keepdims=True) + epsilon) * scale).reshape(x.shape)

    q, k, _ = np.split(feed["qkv"], [HEADS * SIZE, (HEADS + SHARED) * SIZE], -1) if packed else map(feed.get, "qkv")
    normalize(q, feed.pop("input14"), 1e-6)
    normalize(k, feed.pop("input15"), 0.5)
    for have, want in zip(got, reference(build(rng, *CALLS["chunk"], **options)[0], feed), strict=True):
        assert_close(have, want, 2e-5)


def test_threads_do_not_change_a_bit(rng):
    model, feed = build(rng, *CALLS["token into a buffer"])
    one, three = (qfuse.compile(model, threads=threads).run(feed)[0] for threads in (1, 3))
    assert one.tobytes() == three.tobytes()


@pytest.mark.parametrize("window", [-1, 64])
def test_work_follows_the_used_length(rng, window):
    def count_operations(past):
        model, feed = build(rng, 1, past, [200], local_window_size=window)
        events = qfuse.compile(model, threads=1).profile(feed)
        return [event["operations"] for event in events if event["op"] == "cached_attention"]

    assert count_operations(199) == count_operations(640) == [4 * HEADS * SIZE * (200 if window < 0 else window)]


@pytest.mark.parametrize(
    "name, value, message",
    [
        ("last", [7], "do not fit a cache of length 7"),
        ("last", [-1], "do not fit a cache"),
        ("total", 1 << 30, "total_sequence_length exceeds"),
        ("past_key", np.zeros((1, SHARED, 6, 8)), "size"),
    ],
)
def test_wrong_lengths_are_errors(rng, name, value, message):
    model, feed = build(rng, *CALLS["token"], size="size")
    with pytest.raises(qfuse.Error, match=message):
        qfuse.compile(model, threads=1).run({**feed, name: np.array(value, feed[name].dtype)})


def test_a_quantized_cache_is_refused(rng):
    with pytest.raises(qfuse.Error, match="quantized cache is not supported"):
        qfuse.compile(build(rng, *CALLS["token"], k_quant_type="PER_TENSOR")[0])


def test_a_sliding_window_cache_serves_until_it_would_evict(rng):
    options = {"pairs": 8, "sliding_window_cache": 1, "local_window_size": 3}
    model, feed = build(rng, 4, 11, [11], **options)
    compiled = qfuse.compile(model, threads=1)
    compare(compiled, model, feed)
    assert [tie.grows for tie in compiled.ties()] == [False, False]
    with pytest.raises(qfuse.Error, match="give the past room for total_sequence_length"):
        compiled.run(build(rng, 4, 10, [11], **options)[1])


@pytest.mark.parametrize("disable", ["", "all"])
def test_an_f16_cache_is_tied(rng, disable):
    model, feed = build(rng, *CALLS["chunk into a buffer"], pairs=8, size="size", dtype=np.float16)
    compiled = qfuse.compile(model, threads=1, disable=disable)
    compare(compiled, model, feed, 4e-3)
    assert len(compiled.ties()) == (0 if disable else 2)


def test_the_kernels_pass_verification(run, rng):
    model, feed = build(rng, *CALLS["chunk into a buffer"], pairs=8)
    checked = [entry["op"] for entry in run(model, feed, "--verify").report["verified"]]
    assert sorted(set(checked)) == ["qfuse.append", "qfuse.cached_attention", "qfuse.rotary"]
