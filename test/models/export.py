"""Exports PyTorch models to ONNX, with a dynamic batch and length."""

import warnings
from pathlib import Path
from typing import Any

import torch
import transformers

from .architectures import ARCHITECTURES, CONVOLUTIONAL
from .catalog import Model
from .inputs import Signature, make_feed

_CLASSES = {
    "encoder": "AutoModel",
    "classifier": "AutoModelForSequenceClassification",
    "decoder": "AutoModelForCausalLM",
    "image": "AutoModelForImageClassification",
    "translator": "AutoModelForSeq2SeqLM",
    "transcriber": "AutoModelForSpeechSeq2Seq",
}


class _Flat(torch.nn.Module):
    """Gives a transformers model plain tensors for inputs and outputs: the cache follows the rest, layer by layer."""

    def __init__(self, network: Any, names: list[str]) -> None:
        super().__init__()
        self.network = network
        self.names = [name for name in names if not name.startswith("past")]

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        arguments: dict[str, Any] = dict(zip(self.names, tensors, strict=False))
        past = tensors[len(self.names) :]
        cache: Any = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        if past and self.network.config.is_encoder_decoder:
            arguments["past_key_values"] = transformers.EncoderDecoderCache(cache, transformers.DynamicCache())
        elif past:
            arguments["past_key_values"] = cache
        if self.network.can_generate():
            arguments["use_cache"] = bool(past)
        result = self.network(**arguments)[0]
        return (result, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values)))


def _randomize(network: Any) -> None:
    """Fresh networks have zero biases, identity norms and nearly uniform attention, all of which hide faults."""
    for name, tensor in network.state_dict().items():
        if not tensor.is_floating_point() or not tensor.numel():
            continue
        if name.endswith(("bias", "running_mean")):
            tensor.normal_(0, 0.1)
        elif tensor.dim() == 1:
            tensor.uniform_(0.6, 1.4)
        elif tensor.dim() == 2:
            tensor.normal_(0, tensor.shape[1] ** -0.5)


def _settle_norms(network: Any, size: int) -> None:
    """Gives the norms the statistics of real activations, so that the output depends on the input at any depth."""
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 0.9
    network.train()(torch.randn(4, 3, size, size))


def _signature(task: str, config: Any) -> Signature:
    tokens: list[int | str] = ["batch", "length"]
    source: list[int | str] = ["batch", "source"]
    signature: Signature
    if task == "image":
        size = getattr(config, "image_size", 224)
        return {"pixel_values": ["batch", 3, size, size]}
    if task.endswith("translator"):
        signature = {"input_ids": source, "attention_mask": source, "decoder_input_ids": tokens}
    elif task.endswith("transcriber"):
        features: list[int | str] = ["batch", config.num_mel_bins, 2 * config.max_source_positions]
        signature = {"input_features": features, "decoder_input_ids": tokens}
    elif task == "cached-decoder":
        signature = {"input_ids": tokens, "attention_mask": ["batch", "total"], "position_ids": tokens}
    else:
        signature = {"input_ids": tokens, "attention_mask": tokens}
        if config.model_type == "bert":
            signature["token_type_ids"] = tokens
    if task.startswith("cached"):
        heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
        size = config.hidden_size // config.num_attention_heads
        for layer in range(config.num_hidden_layers):
            signature |= {f"past.{layer}.{part}": ["batch", heads, "past", size] for part in ("key", "value")}
    return signature


def _build(model: Model) -> tuple[Any, Signature]:
    if model.origin == "torchvision":
        import torchvision

        description = CONVOLUTIONAL[model.source]
        network = getattr(torchvision.models, description.builder)(**description.arguments)
        _randomize(network)
        _settle_norms(network, description.size)
        return network, {"pixel_values": ["batch", 3, description.size, description.size]}
    loader = getattr(transformers, _CLASSES[model.task.removeprefix("cached-")])
    if model.origin == "pretrained":
        network = loader.from_pretrained(model.source, attn_implementation=model.implementation)
    else:
        architecture = ARCHITECTURES[model.source]
        config = transformers.AutoConfig.for_model(architecture.model_type, **architecture.config)
        network = loader.from_config(config, attn_implementation=model.implementation)
        _randomize(network)
    signature = _signature(model.task, network.config)
    return _Flat(network, list(signature)), signature


@torch.no_grad()
def export(model: Model, path: Path) -> None:
    torch.manual_seed(0)
    warnings.simplefilter("ignore")
    network, signature = _build(model)
    example = tuple(torch.from_numpy(array) for array in make_feed(signature, 2, 7, past=5).values())
    dynamic = {
        name: {axis: extent for axis, extent in enumerate(extents) if isinstance(extent, str)}
        for name, extents in signature.items()
    }
    outputs = ["output", *(name.replace("past", "present") for name in signature if name.startswith("past"))]
    options: dict[str, Any]
    if model.exporter == "dynamo":
        shapes = tuple(dynamic.values())
        options = {"dynamo": True, "external_data": False, "verbose": False}
        options["dynamic_shapes"] = (shapes,) if isinstance(network, _Flat) else shapes
    else:
        options = {"dynamo": False, "opset_version": 17, "dynamic_axes": dynamic}
    torch.onnx.export(network.eval(), example, str(path), input_names=list(signature), output_names=outputs, **options)
