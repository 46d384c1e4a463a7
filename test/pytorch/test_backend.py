"""torch.compile's backend, against eager PyTorch. utils/test runs this file in the environment that has PyTorch."""

import doctest
import functools
import os
import sys
import warnings
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(Path(os.environ.get("QFUSE_BUILD_DIR", ROOT / "build")) / "python"))
# transformers would import the model suite's, which is built for another PyTorch.
sys.modules["torchvision"] = None

import qfuse.torch  # noqa: E402
import transformers  # noqa: E402
from torch import nn  # noqa: E402


@pytest.fixture(autouse=True)
def fresh():
    torch.manual_seed(0)
    torch.set_num_threads(1)
    torch.compiler.reset()
    qfuse.torch.reset()
    with torch.no_grad(), warnings.catch_warnings():
        warnings.filterwarnings("error", "qfuse leaves")
        yield


def compiled(function, **keywords):
    return torch.compile(function, backend="qfuse", **keywords)


def check(fast, function, *inputs):
    torch.testing.assert_close(fast(*inputs), function(*inputs), rtol=1e-4, atol=1e-5, check_stride=True)


def only_model():
    (graph,) = qfuse.torch.report()
    (model,) = graph["models"]
    assert graph["left"] == []
    return model


def test_bert_from_a_checkpoint_serves_every_shape(tmp_path):
    config = transformers.BertConfig(
        vocab_size=50, hidden_size=32, num_hidden_layers=2, num_attention_heads=4, intermediate_size=48
    )
    made = transformers.BertModel(config)
    for parameter in made.parameters():
        parameter.normal_(0, 0.3)
    made.save_pretrained(tmp_path)
    bert = transformers.BertModel.from_pretrained(tmp_path)
    fast = compiled(bert, dynamic=True)

    def compare(batch, length):
        ids, mask = torch.randint(50, (batch, length)), torch.ones(batch, length, dtype=torch.int64)
        mask[0, -2:] = 0
        torch.testing.assert_close(dict(fast(ids, mask)), dict(bert(ids, mask)), rtol=1e-4, atol=1e-4)

    compare(2, 7)
    compare(3, 12)
    # These weights lay in a mapping of the checkpoint's file.
    bert.encoder.layer[1].output.dense.weight.data[3, 5] += 4
    compare(5, 5)
    model = only_model()
    assert [model["fused"][name] for name in ("attention", "layer_norm", "gelu")] == [2, 5, 2]
    assert model["weights"]["input"] == 0
    with pytest.raises(IndexError):
        fast(torch.full((2, 7), 50), torch.ones(2, 7, dtype=torch.int64))


def test_convolutions_fold_their_norms_and_keep_the_layout():
    network = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)).eval()
    network[1].running_mean.normal_()
    network.to(memory_format=torch.channels_last)
    fast, x = compiled(network), torch.randn(2, 3, 10, 10)
    check(fast, network, x)
    network[1].running_var.data += 1
    check(fast, network, x)
    assert only_model()["fused"]["fold_norm"] == 1


CHANGES = {
    "in place": lambda layer: layer.weight.mul_(2),
    "through data": lambda layer: layer.weight.data[1, 2].add_(1),
    "new data": lambda layer: setattr(layer.weight, "data", torch.randn(3, 4)),
    "new parameter": lambda layer: setattr(layer, "weight", nn.Parameter(torch.randn(3, 4))),
    "state dict": lambda layer: layer.load_state_dict(nn.Linear(4, 3).state_dict()),
    "through NumPy": lambda layer: layer.weight.detach().numpy().fill(3),
}


def test_changed_weights_are_never_stale(monkeypatch):
    compiles = []
    original = qfuse.torch._piece.compile
    monkeypatch.setattr(qfuse.torch._piece, "compile", lambda *a, **k: compiles.append(1) or original(*a, **k))
    x, layers = torch.randn(2, 4), []
    for change in CHANGES.values():
        layers.append(layer := nn.Linear(4, 3))
        fast = compiled(layer)
        check(fast, layer, x)
        assert only_model()["weights"] == {"constant": 2, "input": 0}
        change(layer)
        check(fast, layer, x)

    # An array of NumPy writes without PyTorch's knowledge, whether it was made before the compile or after.
    lent, owned = nn.Linear(4, 3), torch.randn(3).numpy()
    lent.bias.data = torch.from_numpy(owned)
    fast = compiled(lent)
    check(fast, lent, x)
    view = lent.weight.detach().numpy()
    for _ in range(2):
        check(fast, lent, x)
        view += 1
        owned += 1
    check(fast, lent, x)

    # Neither reading a weight, nor changing it all the time, keeps the compiler busy.
    layer = nn.Linear(4, 3)
    fast = compiled(layer)
    compiles.clear()
    for _ in range(3):
        layer.weight.data_ptr()
        check(fast, layer, x)
    assert len(compiles) == 1
    for _ in range(10):
        layer.bias.add_(1)
        check(fast, layer, x)
    assert len(compiles) == 3 and only_model()["weights"] == {"constant": 1, "input": 1}


def test_inference_mode_and_bf16():
    with torch.inference_mode():
        layer, x = nn.Linear(4, 3).bfloat16(), torch.randn(2, 4).bfloat16()
        fast = compiled(layer)
        for _ in range(2):
            torch.testing.assert_close(fast(x), layer(x), rtol=3e-2, atol=3e-2)
            layer.weight.mul_(-2)
    assert only_model()["weights"]["constant"] == 2


def test_mutations_and_views_of_inputs():
    def function(x, state):
        state.add_(x.sum())
        y = x * state + torch.tensor([1.0, 2.0, 3.0])
        return x[x.shape[0] // 2 :], y.t(), y.split(2, 1)[1], y[1:].as_strided((2,), (2,)), x.shape[0] * 2

    x, ours, theirs = torch.randn(4, 3), torch.ones(()), torch.ones(())
    view, *rest = compiled(function, dynamic=True)(x, ours)
    torch.testing.assert_close([view, *rest, ours], [*function(x, theirs), theirs], check_stride=True)
    assert view.data_ptr() == x[2:].data_ptr() and rest[0].data_ptr() + 8 == rest[1].data_ptr() and only_model()
    x.resize_(100)


@torch.library.custom_op("test::double", mutates_args=())
def double(x: torch.Tensor) -> torch.Tensor:
    return x * 2


double.register_fake(torch.empty_like)


def test_what_qfuse_cannot_take_stays_with_pytorch():
    def function(x, w):
        y = double(torch.relu(x @ w)) + 1
        noise = torch.rand(x.shape[0], 1)
        return torch.special.i0e(torch.tanh(y + noise)).exp().reshape(x.shape[0] * 2, -1)

    fast, w = compiled(function, dynamic=True), torch.randn(4, 6)
    with pytest.warns(UserWarning, match="qfuse leaves test.double.default at test_backend.py:.* custom op"):
        for rows in 3, 7:
            x = torch.randn(rows, 4)
            results = [torch.manual_seed(1) and run(x, w) for run in (fast, function)]
            torch.testing.assert_close(*results)
    (graph,) = qfuse.torch.report()
    assert [entry["op"].split(".")[1] for entry in graph["left"]] == ["double", "rand", "special_i0e"]
    assert len(graph["models"]) == 4 and graph["models"][0]["fused"] == {"matmul_epilogue": 1}


def test_attention_with_grouped_heads_and_a_masked_row():
    def function(q, k, mask):
        attend = functools.partial(nn.functional.scaled_dot_product_attention, key=k, value=-k, enable_gqa=True)
        return attend(q, attn_mask=mask), attend(q + 1, attn_mask=mask[:, :1], scale=0.7), attend(q - 1, is_causal=True)

    mask = torch.arange(5) < torch.tensor([[0], [2], [5]])
    check(compiled(function), function, torch.randn(2, 4, 3, 8), torch.randn(2, 2, 5, 8), mask)
    assert only_model()["fused"]["attention"] == 3


@pytest.mark.parametrize(("norm_first", "activation"), [(False, "relu"), (True, "gelu")])
def test_pytorchs_own_transformer_layers(norm_first, activation):
    layer = nn.TransformerEncoderLayer(8, 2, 12, activation=activation, batch_first=True, norm_first=norm_first).eval()
    for parameter in layer.parameters():
        parameter.normal_(0, 0.5)

    def function(x, padding, future):
        y = layer(x, src_key_padding_mask=padding) if norm_first else layer(x, future, padding)
        return layer.self_attn(y, y, y, padding, average_attn_weights=norm_first)

    fast = compiled(function, dynamic=True)
    for length in 5, 7:
        steps = torch.arange(length)
        check(fast, function, torch.randn(3, length, 8), steps > torch.tensor([[1], [9], [3]]), steps > steps[:, None])
    assert only_model()["fused"]["attention"] >= 1


def test_an_instance_norm_is_not_in_training():
    norm = nn.InstanceNorm2d(3, affine=True).eval()
    norm.weight.normal_()
    check(compiled(norm, mode="max-autotune"), norm, torch.randn(2, 3, 4, 5))
    assert only_model()


def test_what_the_exporter_gets_wrong_after_the_first_call_stays_with_pytorch():
    def function(x, n, rows):
        return (
            (x.expm1() / x, x.log1p() / x, torch.logaddexp(x, x), x.logcumsumexp(0), torch.atan2(x - x[0], x - 2)),
            (torch.div(n, 3, rounding_mode="trunc"), x.scatter_reduce(0, rows, x, "mean", include_self=False)),
        )

    fast = compiled(function)
    with pytest.warns(UserWarning, match="translation of it is not exact"):
        check(fast, function, torch.tensor([3.0, 4.0]), torch.tensor([7]), torch.tensor([0, 1]))
    check(fast, function, torch.tensor([1e-9, 200.0]), torch.tensor([2**40 + 7]), torch.tensor([1, 1]))
    assert len(qfuse.torch.report()[0]["left"]) == 7


def test_a_norm_in_training_mode_stays_with_pytorch():
    ours, theirs, x = nn.BatchNorm1d(3), nn.BatchNorm1d(3), torch.randn(5, 3)
    with pytest.warns(UserWarning, match="training mode"):
        check(compiled(ours), theirs, x)
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_a_wrong_translation_is_caught(monkeypatch):
    export = qfuse.torch._partition.export

    def mistranslate(module):
        model = export(module)
        next(node for node in model.graph.node if node.op_type == "Sin").op_type = "Cos"
        return model

    monkeypatch.setattr(qfuse.torch._partition, "export", mistranslate)
    fast = compiled(lambda x: x.sin())
    with pytest.warns(UserWarning, match="first answer was not PyTorch's"):
        for _ in range(2):
            check(fast, torch.sin, torch.randn(4))


def test_gradients_stay_with_pytorch():
    layer, x = nn.Linear(4, 3), torch.randn(2, 4)
    with torch.enable_grad(), pytest.warns(UserWarning, match="needs gradients"):
        compiled(layer)(x).sum().backward()
    torch.testing.assert_close(layer.weight.grad, x.sum(0).expand(3, 4))
    assert qfuse.torch.report()[0]["models"] == []


def test_a_model_reads_a_tensor_whose_negation_is_pending():
    model = qfuse.compile(b"func.func @main(%x: tensor<1xf32>) -> tensor<1xf32> { return %x : tensor<1xf32> }")
    assert model.run(torch.tensor([1 + 2j]).conj().imag)[0] == -2


def test_options():
    x = torch.randn(2, 4)
    with pytest.raises(qfuse.Error, match="attention"):
        compiled(nn.Linear(4, 3), options={"require": "attention:1"})(x)
    for options, message in ({"thread": 1}, "thread"), ({"precision": "f8"}, "precision must be"):
        with pytest.raises(Exception, match=message):
            compiled(nn.Linear(4, 3), options=options)(x)


def test_the_manual():
    with torch.enable_grad():
        failed, tried = doctest.testfile(str(ROOT / "docs/pytorch.md"), module_relative=False)
    assert tried and not failed
