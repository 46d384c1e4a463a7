"""qfuse.jax.jit, on whole models and as a stand-in for jax.jit."""

import doctest
import functools

import jax
import jax.numpy as jnp
import jax_models
import numpy as np
import pytest
import qfuse
import qfuse.jax
from harness import ROOT
from jax import export, lax

jit = functools.partial(qfuse.jax.jit, threads=1)


def assert_close(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4)


def assert_fused(report, **counts):
    assert {name: report["fused"].get(name) for name in counts} == counts and not report["missed"]


@pytest.fixture
def compiles(monkeypatch):
    """The number of inputs of each model that is compiled."""
    counts = []

    def compile(*args, **keywords):
        model = qfuse.compile(*args, **keywords)
        counts.append(len(model.inputs))
        return model

    monkeypatch.setattr(qfuse.jax, "compile", compile)
    return counts


def test_transformer(rng):
    weights, ids = jax_models.transformer_weights(rng), rng.integers(50, size=(2, 7), dtype=np.int32)
    fast, want = jit(jax_models.transformer), jax.jit(jax_models.transformer)(weights, ids)
    assert_close(fast(weights, ids), want)
    assert_fused(fast.report, attention=2, layer_norm=5, gelu=2, merge_projections=2)

    spec = jax.ShapeDtypeStruct(export.symbolic_shape("batch, length"), np.int32)
    model = qfuse.compile(export.export(jax.jit(functools.partial(jax_models.transformer, weights)))(spec), threads=1)
    assert_fused(model.report, attention=2, layer_norm=5, gelu=2)
    assert_close(model.run([ids])[0], want)
    # The model is causal, so a shorter sequence has the same start.
    assert_close(model.run([ids[:1, :3]])[0], want[:1, :3])


def test_scan_over_stacked_layers_has_constant_weights(rng):
    blocks = jax_models.transformer_weights(rng)["blocks"]
    stacked, x = jax.tree.map(lambda *parts: jnp.asarray(np.stack(parts)), *blocks), rng.random((1, 5, 32), np.float32)

    def function(stacked, x):
        return lax.scan(lambda x, block: (jax_models.transformer_block(block, x), None), x, stacked)[0]

    fast = jit(function)
    assert_close(fast(stacked, x), jax.jit(function)(stacked, x))
    assert_fused(fast.report, attention=2, merge_projections=2)


def test_resnet(rng):
    weights, x = jax_models.resnet_weights(rng), rng.random((2, 30, 32, 3), np.float32)
    fast, want = jit(jax_models.resnet), jax.jit(jax_models.resnet)(weights, x)
    assert_close(fast(weights, x), want)
    # Each norm is folded in two steps: its mean, and its factor.
    assert_fused(fast.report, fold_norm=12, conv_epilogue=6, matmul_epilogue=1)
    assert not {"clamp", "mul", "add", "sub"} & set(fast.model.ir().replace("qfuse.", " ").split())

    spec = jax.ShapeDtypeStruct(export.symbolic_shape("batch, 30, 32, 3"), np.float32)
    model = qfuse.compile(export.export(jax.jit(functools.partial(jax_models.resnet, weights)))(spec), threads=1)
    assert_fused(model.report, fold_norm=12, conv_epilogue=6)
    assert_close(model.run([x])[0], want)


def test_grouped_attention_fuses(rng):
    def function(q, k, v, lengths):
        plain = jax.nn.dot_product_attention(q, k, v)
        return jax.nn.dot_product_attention(plain, k, v, key_value_seq_lengths=lengths, is_causal=True)

    inputs = [rng.standard_normal((2, 5, heads, 8), np.float32) for heads in (6, 2, 2)] + [np.int32([5, 3])]
    fast = jit(function)
    assert_close(fast(*inputs), jax.jit(function)(*inputs))
    assert_fused(fast.report, attention=2)


def test_an_export_keeps_its_exact_gelu():
    function, x = jax.jit(functools.partial(jax.nn.gelu, approximate=False)), np.linspace(-6, 6, 32, dtype=np.float32)
    for shape in x.shape, export.symbolic_shape("n"):
        exported = export.export(function)(jax.ShapeDtypeStruct(shape, np.float32))
        assert "math.erfc" in qfuse.ir(exported, "imported")
        assert_close(qfuse.compile(exported, threads=1, require="gelu:1").run([x])[0], function(x))
    # With another coefficient, the same ops are no erfc.
    changed = exported.mlir_module().replace("dense<1.12837911>", "dense<1.5>")
    assert "math.erfc" not in qfuse.ir(changed.encode(), "imported")


def test_pytrees_and_signatures(compiles):
    def function(pair, scale=2.0, *, mode, unused=None):
        total = pair[0] + pair[1]["y"] if mode == "add" else pair[0] - pair[1]["y"]
        return {"total": total * scale, "none": None, "same": (pair[0],)}

    fast, x = jit(function, static_argnames="mode"), jnp.arange(3.0)
    calls = [
        (((x, {"y": x}),), {"mode": "add"}, 1),
        (((x + 1, {"y": x}),), {"mode": "add"}, 1),
        (((x, {"y": x}),), {"mode": "sub"}, 2),
        (((x[:2], {"y": np.float64([5, 6])}), 3), {"mode": "add", "unused": x}, 3),
        (((x[1:], {"y": np.float64([7, 8])}), 4), {"mode": "add", "unused": x}, 3),
    ]
    for args, kwargs, count in calls:
        got, want = fast(*args, **kwargs), jax.jit(function, static_argnames="mode")(*args, **kwargs)
        assert isinstance(got["total"], jax.Array) and len(compiles) == count
        jax.tree.map(assert_close, got, want)


def test_weights_are_compiled_in_only_while_they_stay(compiles, rng):
    def new(*shape):
        return jnp.asarray(rng.random(shape, np.float32))

    def check(weights):
        x = new(2, 4)
        assert_close(fast(weights, x), np.asarray(x) @ np.asarray(weights["w"]) + np.asarray(weights["b"]))

    fast, weights = jit(lambda weights, x: x @ weights["w"] + weights["b"]), {"w": new(4, 3), "b": new(3)}
    for _ in range(3):
        check(dict(weights))
    assert compiles == [1]
    for _ in range(20):
        check({"w": new(4, 3), "b": new(3)})
    assert compiles == [1, 3]
    weights = {"w": new(4, 3), "b": new(3)}
    for _ in range(6):
        check(weights)
    assert compiles == [1, 3, 1]

    # NumPy's arrays can change.
    fast, weights = jit(fast.__wrapped__), jax.tree.map(np.array, weights)
    for _ in range(2):
        check(weights)
        weights["w"] += 1


def test_weights_on_the_left(rng):
    def function(layers, x):
        for w in layers:
            x = jnp.tanh(w @ x)
        return x

    *layers, x = (jnp.asarray(rng.random((4, 4), np.float32)) for _ in range(3))
    fast = jit(function)
    assert_close(fast(layers, x), jax.jit(function)(layers, x))
    assert len(fast.model.inputs) == 1


def test_keys_and_transformations():
    key = jax.random.key(3)
    assert jit(lambda key: jax.random.fold_in(key, 1))(key) == jax.random.fold_in(key, 1)
    assert jax.grad(jit(lambda x: x * x))(3.0) == 6
    assert_close(jax.vmap(lambda y: jit(lambda x: x * y)(2.0))(jnp.arange(3.0)), [0, 2, 4])


def test_unsupported_ops_are_listed_with_their_lines():
    def function(x):
        spectrum = jnp.fft.rfft(x)
        return jnp.linalg.cholesky(x), jnp.abs(spectrum)

    with pytest.raises(qfuse.Error) as caught:
        jit(function)(np.eye(4, dtype=np.float32))
    line = function.__code__.co_firstlineno
    assert f"stablehlo.fft, at test_jax.py:{line + 1}:" in str(caught.value)
    assert "the custom call @lapack_spotrf_ffi" in str(caught.value)
    with pytest.raises(qfuse.Error, match="has not been called"):
        _ = jit(function).report
    with pytest.raises(TypeError, match="thread"):
        qfuse.jax.jit(function, thread=1)


def test_the_manual(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    failed, tried = doctest.testfile(str(ROOT / "docs/jax.md"), module_relative=False)
    assert tried and not failed
