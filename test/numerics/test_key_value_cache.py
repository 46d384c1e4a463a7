"""A cache that is appended to in place gives what `run` gives when it is fed its own outputs."""

import resource

import numpy as np
import pytest
import qfuse
from harness import Graph, assert_close, reference, save, tool

F32 = np.float32
BATCH, HEADS, SHARED, SIZE = 2, 4, 2, 16


def decoder(kind, length="past"):
    """One layer of attention. Its inputs are q, k, v, the past, and whatever says where the new positions go."""
    g = Graph(24)
    q, k, v = (
        g.input(name, F32, ["batch", "new", n * SIZE]) for name, n in zip("qkv", (HEADS, SHARED, SHARED), strict=True)
    )
    past = [g.input(name, F32, ["batch", SHARED, length, SIZE]) for name in ("past_key", "past_value")]
    if kind == "group query":
        lengths = g.input("last", np.int32, ["batch"]), g.input("total", np.int32, [])
        heads = {"num_heads": HEADS, "kv_num_heads": SHARED}
        return g.model(*g.GroupQueryAttention(q, k, v, *past, *lengths, domain="com.microsoft", outputs=3, **heads))
    q, k, v = (g.Transpose(g.Reshape(x, [0, 0, -1, SIZE]), perm=[0, 2, 1, 3]) for x in (q, k, v))
    if kind == "scatter":
        starts = g.input("starts", np.int64, ["batch"])
        k, v = (g.TensorScatter(old, new, starts) for old, new in zip(past, (k, v), strict=True))
    else:
        k, v = (g.Concat(old, new, axis=2) for old, new in zip(past, (k, v), strict=True))
    if kind == "loops":
        # A reshape that needs a dense copy, a generated loop, and the same result twice.
        return g.model(g.Add(g.ReduceSum(g.Reshape(k, [0, -1]), [1]), g.ReduceSum(g.Tanh(v))), k, v, g.Identity(v))
    return g.model(g.Attention(q, k, v), k, v)


def step(rng, model, length, count):
    feed = {
        name: rng.standard_normal((BATCH, count, n * SIZE), F32)
        for name, n in zip("qkv", (HEADS, SHARED, SHARED), strict=True)
    }
    places = {
        "last": np.full(BATCH, length + count - 1, np.int32),
        "total": np.array(length + count, np.int32),
        "starts": np.int64([length, length // 2]),
    }
    return feed | {value.name: places[value.name] for value in model.inputs if value.name in places}


@pytest.mark.parametrize(
    "kind, length, grows",
    [
        ("concat", "past", True),
        ("loops", "past", True),
        ("group query", "past", True),
        ("group query", 90, False),
        ("scatter", "past", False),
        ("scatter", 90, False),
    ],
)
def test_a_cache_gives_what_run_gives(rng, kind, length, grows):
    source = decoder(kind, length)
    model = qfuse.compile(source, threads=2)
    assert model.ties() == [(3, 1, 2, grows), (4, 2, 2, grows)]
    cache = qfuse.Cache(model, 90, batch=BATCH)
    assert [value.name for value in cache.inputs][:3] == ["q", "k", "v"] and len(cache.inputs) == len(model.inputs) - 2
    past, used = [np.zeros((BATCH, SHARED, 0 if grows else 90, SIZE), F32)] * 2, 0
    for count in 70, 1, 1, 5, 1, 12:
        feed = step(rng, model, used, count)
        whole = feed | {"past_key": past[0], "past_value": past[1]}
        before = [array.copy() for array in past]
        first, *present = model.run(whole)
        assert all(np.array_equal(*pair) for pair in zip(past, before, strict=True))
        if used == 70:
            assert_close(first, reference(source, whole)[0], 2e-5)
        got, used, past = cache.run(feed), used + count, present[:2]
        for have, want in zip([*got, *cache.arrays()], [first, *present[2:], *past], strict=True):
            assert_close(have, want)
        assert cache.length == (used if grows else 0)


@pytest.mark.parametrize("kind", ["concat", "group query"])
def test_a_cache_is_set_back_and_survives_errors(rng, kind):
    model = qfuse.compile(decoder(kind), threads=1)
    cache = qfuse.Cache(model, 8, batch=BATCH)
    cache.run(step(rng, model, 0, 5))
    feed = step(rng, model, 5, 1)
    want = cache.run(feed)[0]
    with pytest.raises(qfuse.Error, match="room for 8 positions, not for 9"):
        cache.run(step(rng, model, 6, 3))
    with pytest.raises(qfuse.Error, match="batch"):
        cache.run({name: array[:1] if array.ndim else array for name, array in feed.items()})
    with pytest.raises(qfuse.Error, match="no input 'past_key'"):
        cache.run(feed | {"past_key": feed["k"]})
    for length in 7, -1, 1 << 70:
        with pytest.raises(qfuse.Error, match="cannot be cut|length"):
            cache.length = length
    assert (cache.length, cache.capacity) == (6, 8)
    cache.length = 5
    assert np.array_equal(cache.run(feed)[0], want)
    appends = [event for event in cache.profile(step(rng, model, 6, 1)) if event["op"] == "append"]
    assert [event["bytes"] < 3 * BATCH * SHARED * SIZE * 4 for event in appends] == [True, True]


def test_unused_capacity_takes_no_memory(rng):
    model = qfuse.compile(decoder("concat"), threads=1)
    feed = step(rng, model, 0, 3)
    qfuse.Cache(model, 3, batch=BATCH).run(feed)

    def count_resident_bytes():
        with open("/proc/self/statm") as file:
            return int(file.read().split()[1]) * resource.getpagesize()

    before = count_resident_bytes()
    cache = qfuse.Cache(model, 1 << 20, batch=BATCH, expected=1000)
    cache.run(feed)
    assert count_resident_bytes() - before < 4 << 20


def test_a_library_keeps_its_ties(rng, tmp_path):
    source = decoder("concat")
    assert tool("qfuse-compile", save(source, tmp_path), "-o", tmp_path / "model.so").returncode == 0
    models = [qfuse.compile(model, threads=1) for model in (source, tmp_path / "model.so")]
    feeds = [step(rng, models[0], 0, 3), step(rng, models[0], 3, 1)]
    caches = [qfuse.Cache(model, 9, batch=BATCH) for model in models]
    del models
    for feed in feeds:
        assert_close(*(cache.run(feed)[0] for cache in caches))


@pytest.mark.parametrize("dtype", [np.float16, np.float64, np.int8, np.bool_])
def test_any_type_is_cached(rng, dtype):
    g = Graph()
    joined = g.Concat(g.input("past", dtype, [2, "past"]), g.input("new", dtype, [2, "new"]), axis=1)
    cache = qfuse.Cache(qfuse.compile(g.model(joined), threads=1), 7)
    pieces = [rng.integers(0, 3, (2, count)).astype(dtype) for count in (2, 0, 4)]
    assert [cache.run([piece]) for piece in pieces] == [[]] * 3
    assert_close(cache.arrays()[0], np.hstack(pieces))


def test_what_cannot_be_cached_is_refused():
    g = Graph()
    past, new = g.input("past", F32, ["a", "b", "past"]), g.input("new", F32, ["a", "b", "new"])
    joined = g.Concat(past, new, axis=2)
    with pytest.raises(qfuse.Error, match="the model has no cache"):
        qfuse.Cache(qfuse.compile(g.model(joined, g.Neg(past))), 4)
    with pytest.raises(qfuse.Error, match="'past' has 2 dynamic axes"):
        qfuse.Cache(qfuse.compile(g.model(joined)), 4)
    model = qfuse.compile(decoder("concat"))
    for capacity, message in (0, "1 or more"), (1 << 60, "overflows"), (1 << 70, "capacity"):
        with pytest.raises(qfuse.Error, match=message):
            qfuse.Cache(model, capacity)
