"""Small PyTorch networks with random weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
import torch.ao.quantization.fx._decomposed  # noqa: F401 (defines torch.ops.quantized_decomposed)
import torchvision
import transformers

ANY = torch.export.Dim.DYNAMIC
LAYERS = 2
ENCODER = {
    "hidden_size": 128,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": 4,
    "intermediate_size": 512,
}


@dataclass
class Network:
    module: torch.nn.Module
    inputs: tuple[torch.Tensor, ...]
    dynamic_shapes: Any = None
    has_onnx: bool = True


class FirstOutput(torch.nn.Module):
    """Calls a transformers model with positional inputs."""

    def __init__(self, model: torch.nn.Module, *names: str) -> None:
        super().__init__()
        self.model = model
        self.names = names

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        output: torch.Tensor = self.model(**dict(zip(self.names, inputs, strict=True)))[0]
        return output


def _text(model: torch.nn.Module) -> Network:
    mask = torch.ones(2, 64, dtype=torch.int64)
    mask[1, 40:] = 0
    inputs = (torch.randint(500, mask.shape), mask)
    return Network(FirstOutput(model, "input_ids", "attention_mask"), inputs)


def _bert(attention: str) -> Network:
    config = transformers.BertConfig(vocab_size=500, attn_implementation=attention, **ENCODER)
    return _text(transformers.BertModel(config, add_pooling_layer=False))


def _gpt2(attention: str) -> Network:
    config = transformers.GPT2Config(
        vocab_size=500,
        n_positions=128,
        n_embd=128,
        n_layer=LAYERS,
        n_head=4,
        use_cache=False,
        bos_token_id=0,
        eos_token_id=0,
        attn_implementation=attention,
    )
    return _text(transformers.GPT2Model(config))


def _one_unmasked_text(network: Network) -> Network:
    return Network(FirstOutput(network.module.get_submodule("model"), "input_ids"), (network.inputs[0][:1],))


def _vit(attention: str) -> Network:
    config = transformers.ViTConfig(image_size=64, patch_size=8, attn_implementation=attention, **ENCODER)
    model = transformers.ViTModel(config, add_pooling_layer=False)
    return Network(FirstOutput(model, "pixel_values"), (torch.randn(2, 3, 64, 64),))


def _encoder() -> Network:
    """With a dynamic length. torch-mlir miscompiles views that have two dynamic extents."""
    layer = torch.nn.TransformerEncoderLayer(128, 4, 512, activation="gelu", batch_first=True)
    model = torch.nn.TransformerEncoder(layer, LAYERS, torch.nn.LayerNorm(128), enable_nested_tensor=False)
    return Network(model, (torch.randn(2, 64, 128),), ({1: ANY},))


def _resnet() -> Network:
    resnet = torchvision.models.resnet
    model = resnet.ResNet(resnet.BasicBlock, [1, 1, 1, 1], num_classes=10)
    return Network(model, (torch.randn(2, 3, 64, 64),))


def _densenet() -> Network:
    model = torchvision.models.DenseNet(16, (2, 3, 2), 32, num_classes=10)
    return Network(model, (torch.randn(2, 3, 64, 64),))


def _quantize(x: torch.Tensor, scale: float, zero: int) -> torch.Tensor:
    stored: torch.Tensor = torch.ops.quantized_decomposed.quantize_per_tensor(x, scale, zero, -128, 127, torch.int8)
    return stored


def _dequantize(x: torch.Tensor, scale: float, zero: int = 0) -> torch.Tensor:
    real: torch.Tensor = torch.ops.quantized_decomposed.dequantize_per_tensor(x, scale, zero, -128, 127, torch.int8)
    return real


def _round(x: torch.Tensor, scale: float, zero: int) -> torch.Tensor:
    return _dequantize(_quantize(x, scale, zero), scale, zero)


class QuantizeTranspose(torch.nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return _quantize(x.permute(0, 2, 3, 1), 0.03, 3)


class Int8CNN(torch.nn.Module):
    """Two convolutions and a dense layer, in the form that PyTorch's quantizer leaves."""

    def __init__(self) -> None:
        super().__init__()
        for name, shape in {"first": (8, 3, 3, 3), "second": (8, 8, 3, 3), "dense": (10, 128)}.items():
            self.register_buffer(name, torch.randint(-127, 128, shape, dtype=torch.int8))
            self.register_buffer(f"{name}_bias", torch.randn(shape[0]))

    def _layer(self, name: str) -> tuple[torch.Tensor, torch.Tensor]:
        return _dequantize(self.get_buffer(name), 0.002), self.get_buffer(f"{name}_bias")

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        functional = torch.nn.functional
        x = functional.relu(functional.conv2d(_round(x, 0.03, 3), *self._layer("first"), padding=1))
        x = functional.max_pool2d(_round(x, 0.02, -128), 2)
        x = functional.conv2d(_round(x, 0.02, -128), *self._layer("second"), padding=1)
        return functional.linear(_round(x.flatten(1), 0.05, 5), *self._layer("dense"))


NETWORKS: dict[str, Callable[[], Network]] = {
    "bert": lambda: _bert("eager"),
    "bert-sdpa": lambda: _bert("sdpa"),
    "bert-dynamic": lambda: replace(_bert("eager"), dynamic_shapes=(({0: ANY},) * 2,)),
    "gpt2": lambda: _gpt2("eager"),
    # PyTorch's decompositions, which torch-mlir runs, fail on GPT-2 with SDPA unless the batch is 1.
    "gpt2-sdpa": lambda: _one_unmasked_text(_gpt2("sdpa")),
    "vit": lambda: _vit("eager"),
    "vit-sdpa": lambda: _vit("sdpa"),
    "resnet": _resnet,
    "densenet": _densenet,
    "densenet-dynamic": lambda: replace(_densenet(), dynamic_shapes=({0: ANY},)),
    "encoder-dynamic": _encoder,
    "quantize-transpose": lambda: Network(QuantizeTranspose(), (torch.randn(2, 3, 8, 8),), has_onnx=False),
    "int8-cnn": lambda: Network(Int8CNN(), (torch.randn(2, 3, 8, 8),), has_onnx=False),
}


def build(name: str) -> Network:
    """Makes a network. Biases and norms are random too: zeros and ones hide faults."""
    torch.manual_seed(0)
    network = NETWORKS[name]()
    for key, tensor in network.module.state_dict().items():
        if key.endswith("running_var"):
            tensor.uniform_(0.5, 1.5)
        elif tensor.is_floating_point() and tensor.ndim == 1:
            tensor.add_(0.1 * torch.randn_like(tensor))
    # torch-mlir cannot import buffers that are left out of the state.
    for module in network.module.modules():
        for key, buffer in list(module.named_buffers(recurse=False)):
            module.register_buffer(key, buffer.contiguous())
    network.module.eval().requires_grad_(False)
    return network
