"""LSTM, GRU and RNN on dynamic lengths and batches, against ONNX Runtime."""

import numpy as np
import pytest
import qfuse
from harness import Graph, assert_close, reference

F32 = np.float32
GATES, DEPTH, HIDDEN = {"RNN": 1, "GRU": 3, "LSTM": 4}, 5, 11


def layer(op, full=True, dtype=F32, hidden=HIDDEN, **attributes):
    """The model and a function that makes its inputs. With `full`, the node has its optional inputs."""
    rng = np.random.default_rng(1)
    ways, width = 1 + (attributes.get("direction") == "bidirectional"), GATES[op] * hidden
    states = ["h", "c"][: 1 + (op == "LSTM")]
    arrange = (lambda first, second: (second, first)) if attributes.get("layout") else (lambda *both: both)

    def numbers(*shape):
        return np.float16(0.4 * HIDDEN / hidden * rng.standard_normal(shape)).astype(dtype)

    def feed(steps, lengths):
        inputs = {"x": numbers(*arrange(steps, len(lengths)), DEPTH)}
        if full:
            inputs["lengths"] = np.int32(lengths)
            inputs |= {name: numbers(*arrange(ways, len(lengths)), hidden) for name in states}
        return inputs

    g = Graph()
    inputs = [
        g.input("x", dtype, [*arrange("t", "b"), DEPTH]),
        numbers(ways, width, DEPTH),
        numbers(ways, width, hidden),
    ]
    if full:
        inputs += [numbers(ways, 2 * width), g.input("lengths", np.int32, [None])]
        inputs += [g.input(name, dtype, [*arrange(ways, None), hidden]) for name in states]
        inputs += [numbers(ways, 3 * hidden)] * (op == "LSTM" and bool({"clip", "input_forget"} & set(attributes)))
    return g.model(*getattr(g, op)(*inputs, outputs=1 + len(states), hidden_size=hidden, **attributes)), feed


BOTH = {"direction": "bidirectional"}


@pytest.mark.parametrize(
    "op, full, attributes",
    [
        *((op, False, {"direction": "reverse"}) for op in GATES),
        *((op, True, {"clip": 0.7, **BOTH}) for op in GATES),
        ("GRU", True, {"linear_before_reset": 1, **BOTH}),
        ("LSTM", True, {"input_forget": 1}),
        ("RNN", True, {"activations": ["Relu", "Softsign"], **BOTH}),
        ("GRU", False, {"activations": ["HardSigmoid", "Elu"]}),
        (
            "LSTM",
            True,
            {
                "activations": ["HardSigmoid", "Softplus", "ScaledTanh", "Affine", "LeakyRelu", "ThresholdedRelu"],
                "activation_alpha": [0.3, 0.8, 0.1, 0.2, -0.05],
                "activation_beta": [0.4, 1.5, 0.6],
                **BOTH,
            },
        ),
    ],
    ids=str,
)
def test_attributes_and_inputs(op, full, attributes):
    model, feed = layer(op, full, **attributes)
    compiled = qfuse.compile(model, threads=1)
    for inputs in feed(1, [1]), feed(6, [6, 2, 0, 5]):
        for got, want in zip(compiled.run(inputs), reference(model, inputs), strict=True):
            assert_close(got, want)


@pytest.mark.parametrize("op, attributes", [*((op, {}) for op in GATES), ("GRU", {"linear_before_reset": 1})], ids=str)
@pytest.mark.parametrize("direction, hidden", [("bidirectional", 32), ("reverse", 370)])
def test_the_kernel_and_its_decomposition(op, attributes, direction, hidden):
    model, feed = layer(op, hidden=hidden, direction=direction, **attributes)
    kernel, loop = qfuse.compile(model, 2, require="recurrent:1"), qfuse.compile(model, 1, disable="recurrent")
    for inputs in feed(3, [3]), feed(4, [4, 0, 1, 3] * 4):
        wanted = reference(model, inputs)
        for got, want in zip(kernel.run(inputs) + loop.run(inputs), wanted * 2, strict=True):
            assert_close(got, want)


@pytest.mark.parametrize("op", GATES)
def test_the_batch_may_come_first(op):
    # ONNX Runtime lacks this layout.
    model, feed = layer(op, layout=1, **BOTH)
    inputs = feed(4, [4, 1, 3])
    swapped = {name: x.swapaxes(0, 1).copy() if x.ndim == 3 else x for name, x in inputs.items()}
    y, *states = reference(layer(op, **BOTH)[0], swapped)
    wanted = [y.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in states)]
    for got, want in zip(qfuse.compile(model, threads=1).run(inputs), wanted, strict=True):
        assert_close(got, want)


def test_halves_round_once():
    model, feed = layer("LSTM", dtype=np.float16)
    inputs = feed(50, [50, 30])
    wide = {name: F32(x) if x.ndim == 3 else x for name, x in inputs.items()}
    for got, want in zip(qfuse.compile(model, threads=1).run(inputs), reference(layer("LSTM")[0], wide), strict=True):
        assert got.dtype == np.float16
        np.testing.assert_allclose(got, want, rtol=2**-11, atol=2e-6)


@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize("attributes", [{}, {"clip": 1.0}], ids=str)
def test_nan_empty_inputs_and_bad_lengths(op, attributes):
    model, feed = layer(op, **attributes)
    compiled = qfuse.compile(model, threads=1)
    inputs = feed(4, [4, 2])
    inputs["x"][2] = np.nan
    y, last, *_ = compiled.run(inputs)
    assert np.isnan(y[2:, 0, 0]).all() and np.isnan(last[0, 0]).all()
    assert np.isfinite(y[:2]).all() and np.isfinite(last[0, 1]).all() and not y[2:, 0, 1].any()

    assert compiled.run(feed(0, [0, 0]))[0].shape == (0, 1, 2, HIDDEN)
    assert compiled.run(feed(3, []))[0].shape == (3, 1, 0, HIDDEN)
    for lengths in [3], [-1]:
        with pytest.raises(qfuse.Error, match="a length in sequence_lens is out of range"):
            compiled.run(feed(2, lengths))
    with pytest.raises(qfuse.Error, match="initial_h has the wrong extent"):
        compiled.run(feed(2, [2, 2]) | {"h": feed(2, [2])["h"]})


@pytest.mark.parametrize(
    "attributes, cause",
    [
        ({"direction": "up"}, "direction 'up' is unknown"),
        ({"activations": ["Tanh"]}, "2 activations for each direction"),
        ({"activations": ["Tanh", "Gelu"]}, "'Gelu' is unknown"),
        ({"activations": ["Tanh", "ScaledTanh"]}, "too few values"),
        ({"activations": ["Tanh", "Elu"], "activation_alpha": [0.0, 0.5]}, "ambiguous"),
        ({"clip": -1.0}, "clip must be positive"),
    ],
)
def test_bad_attributes_are_refused(attributes, cause):
    with pytest.raises(qfuse.Error, match=cause):
        qfuse.compile(layer("GRU", **attributes)[0])


@pytest.mark.parametrize("columns", [(), (4 * HIDDEN,)])
def test_an_lstm_with_quantized_weights(rng, columns):
    def model_of(build):
        g = Graph()
        return g.model(*build(g, g.input("x", F32, ["t", "b", DEPTH]), outputs=3, hidden_size=HIDDEN, **BOTH))

    codes = [rng.integers(-60, 60, (2, rows, 4 * HIDDEN), np.int8) for rows in (DEPTH, HIDDEN)]
    scales, zeros = 0.01 * rng.random((2, 2, *columns), F32), np.zeros((2, 2, *columns), np.int8)
    zeros += np.int8(0 if columns else 3)
    bias = rng.standard_normal((2, 8 * HIDDEN), F32)
    operands = *codes, bias, *[None] * 4, scales[0], zeros[0], scales[1], zeros[1]
    model = model_of(lambda g, x, **more: g.DynamicQuantizeLSTM(x, *operands, domain="com.microsoft", **more))
    weights = [
        ((q - zero.reshape(2, 1, -1)) * scale.reshape(2, 1, -1)).transpose(0, 2, 1)
        for q, scale, zero in zip(codes, scales, zeros, strict=True)
    ]
    x = [rng.standard_normal((4, 3, DEPTH), F32)]
    exact = reference(model_of(lambda g, x, **more: g.LSTM(x, *weights, bias, **more)), x)
    for got, want, theirs in zip(qfuse.compile(model, threads=1).run(x), exact, reference(model, x), strict=True):
        assert_close(got, want)
        assert_close(got, theirs, 2e-2)
