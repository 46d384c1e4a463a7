"""Small PyTorch networks with random weights, and what should fuse in them."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torchvision
import transformers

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
    attention_blocks: int = 0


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
    return Network(FirstOutput(model, "input_ids", "attention_mask"), inputs, LAYERS)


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


def _vit(attention: str) -> Network:
    config = transformers.ViTConfig(image_size=64, patch_size=8, attn_implementation=attention, **ENCODER)
    model = transformers.ViTModel(config, add_pooling_layer=False)
    return Network(FirstOutput(model, "pixel_values"), (torch.randn(2, 3, 64, 64),), LAYERS)


def _resnet() -> Network:
    resnet = torchvision.models.resnet
    model = resnet.ResNet(resnet.BasicBlock, [1, 1, 1, 1], num_classes=10)
    return Network(model, (torch.randn(2, 3, 64, 64),))


def _densenet() -> Network:
    model = torchvision.models.DenseNet(16, (2, 3, 2), 32, num_classes=10)
    return Network(model, (torch.randn(2, 3, 64, 64),))


NETWORKS: dict[str, Callable[[], Network]] = {
    "bert": lambda: _bert("eager"),
    "bert-sdpa": lambda: _bert("sdpa"),
    "gpt2": lambda: _gpt2("eager"),
    "gpt2-sdpa": lambda: _gpt2("sdpa"),
    "vit": lambda: _vit("eager"),
    "vit-sdpa": lambda: _vit("sdpa"),
    "resnet": _resnet,
    "densenet": _densenet,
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
