"""Exports the applications that are not published as ONNX."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..catalog import Model
from .samples import make_image, make_samples


@dataclass(frozen=True)
class _Export:
    network: nn.Module
    outputs: list[str]
    # The names of the dynamic axes of each input.
    axes: dict[str, dict[int, str]]


class _Call(nn.Module):
    """Exports a function of a network and of plain tensors."""

    def __init__(self, network: nn.Module, function: Callable[..., Any]) -> None:
        super().__init__()
        self.network, self.function = network, function

    def forward(self, *tensors: Tensor) -> Any:
        return self.function(self.network, *tensors)


_IMAGES = {0: "batch", 2: "height", 3: "width"}


def _load(loader: str, source: str) -> Any:
    import transformers

    return getattr(transformers, loader).from_pretrained(source, attn_implementation="eager")


def _whisper_encoder(source: str) -> _Export:
    encoder = _load("AutoModelForSpeechSeq2Seq", source).get_encoder()
    return _Export(_Call(encoder, lambda network, x: network(x)[0]), ["output"], {"input_features": {0: "batch"}})


def _whisper_decoder(source: str) -> _Export:
    """It reads the keys and values of the encoder's output from a second cache, as the published decoders do."""
    import transformers

    def decode(network: Any, ids: Tensor, *cached: Tensor) -> tuple[Tensor, ...]:
        caches: list[Any] = [transformers.DynamicCache(), transformers.DynamicCache()]
        for index, (key, value) in enumerate(zip(cached[::2], cached[1::2], strict=True)):
            cache = caches[index // layers]
            cache.update(key, value, index % layers)
            # An update concatenates with an empty tensor, which would be exported as a copy.
            cache.layers[-1].keys, cache.layers[-1].values = key, value
        both = transformers.EncoderDecoderCache(*caches)
        # Its presence makes each layer attend to the second cache.
        unread = torch.zeros(1, 1, network.config.d_model)
        states = network.get_decoder()(ids, encoder_hidden_states=unread, past_key_values=both, use_cache=True)[0]
        return network.proj_out(states), *(each for layer in caches[0].layers for each in (layer.keys, layer.values))

    whisper = _load("AutoModelForSpeechSeq2Seq", source)
    layers = whisper.config.decoder_layers
    parts = [f"{layer}.{part}" for layer in range(layers) for part in ("key", "value")]
    axes = {"decoder_input_ids": {0: "batch", 1: "length"}}
    axes |= {f"past.{part}": {0: "batch", 2: "past"} for part in parts}
    axes |= {f"cross.{part}": {0: "batch"} for part in parts}
    return _Export(_Call(whisper, decode), ["logits", *(f"present.{part}" for part in parts)], axes)


def _detr(source: str) -> _Export:
    detr = _Call(_load("AutoModelForObjectDetection", source), lambda network, *inputs: network(*inputs)[:2])
    axes = {"pixel_values": _IMAGES, "pixel_mask": {0: "batch", 1: "height", 2: "width"}}
    return _Export(detr, ["logits", "boxes"], axes)


def _settle(network: nn.Module, run: Callable[[], object], deviations: dict[str, float]) -> None:
    """Sets random weights so that activations depend on the input, as those of a trained network do.

    Norms get the statistics of their inputs. Each other layer's output gets the deviation that a part of its name has
    in `deviations`, or else 1.
    """

    def settle_norm(norm: Any, inputs: tuple[Tensor]) -> None:
        variance, mean = torch.var_mean(inputs[0], (0, 2, 3))
        norm.running_mean.copy_(mean)
        norm.running_var.copy_(variance + 0.1 * inputs[0].square().mean())

    def rescale(deviation: float, layer: Any, _: object, output: Tensor) -> Tensor:
        # A layer that several feature maps share is settled by the first.
        hooks.pop(layer).remove()
        factor = deviation / output.std()
        for parameter in layer.parameters():
            parameter.mul_(factor)
        return output * factor

    hooks = {}
    for name, module in network.eval().named_modules():
        if isinstance(module, nn.BatchNorm2d):
            module.weight.uniform_(0.6, 1.4).mul_(0.3 if name.endswith("bn3") else 1)
            module.bias.normal_(0.5, 0.1)
            hooks[module] = module.register_forward_pre_hook(settle_norm)
        elif isinstance(module, nn.Conv2d | nn.ConvTranspose2d | nn.Linear):
            module.reset_parameters()
            deviation = next((value for part, value in deviations.items() if part in name), 1)
            hooks[module] = module.register_forward_hook(partial(rescale, deviation))
    run()
    for hook in hooks.values():
        hook.remove()


def _detector(network: Any, outputs: list[str], deviations: dict[str, float], images: int) -> _Export:
    random = np.random.default_rng(1)
    batch = [torch.from_numpy(make_image(random, 240, 320)) for _ in range(images)]
    _settle(network, lambda: network(batch), deviations)
    detect = _Call(network, lambda network, image: tuple(map(network([image])[0].get, outputs)))
    return _Export(detect, outputs, {"image": {1: "height", 2: "width"}})


def _ssdlite(_: str) -> _Export:
    from torchvision.models.detection import ssdlite320_mobilenet_v3_large

    network = ssdlite320_mobilenet_v3_large(weights_backbone=None)
    export = _detector(network, ["boxes", "scores", "labels"], {"classification_head": 2}, 4)
    # As in a trained network, most anchors are background, and a few thousand scores pass the threshold.
    for head in network.head.classification_head.module_list:
        head[-1].bias[::91] += 12
    return export


def _mask_rcnn(_: str) -> _Export:
    """It scales images to 320 pixels, not 800, and keeps a fifth of the usual proposals and detections."""
    from torchvision.models.detection import maskrcnn_resnet50_fpn

    network = maskrcnn_resnet50_fpn(
        weights_backbone=None, min_size=320, max_size=533, rpn_post_nms_top_n_test=200, box_detections_per_img=20
    )
    return _detector(network, ["boxes", "scores", "labels", "masks"], {"bbox_pred": 0.3, "cls_score": 2}, 1)


def _bilstm(_: str) -> _Export:
    def tag(layers: Any, frames: Tensor) -> Any:
        return layers[1](layers[0](frames)[0])

    layers = nn.ModuleList([nn.LSTM(128, 256, 2, batch_first=True, bidirectional=True), nn.Linear(512, 32)])
    return _Export(_Call(layers, tag), ["output"], {"frames": {0: "batch", 1: "length"}})


class _UNet(nn.Module):
    """Four levels, with transposed convolutions on the way up, whose results are padded to odd extents."""

    def __init__(self, inputs: int, width: int, depth: int) -> None:
        super().__init__()
        self.before = self._convolve_twice(inputs, width)
        self.inner = _UNet(width, 2 * width, depth - 1) if depth else None
        if depth:
            self.up = nn.ConvTranspose2d(2 * width, width, 2, stride=2)
            self.after = self._convolve_twice(2 * width, width)

    @staticmethod
    def _convolve_twice(inputs: int, width: int) -> nn.Module:
        convolutions = (nn.Conv2d(each, width, 3, padding=1, bias=False) for each in (inputs, width))
        return nn.Sequential(*(layer for each in convolutions for layer in (each, nn.BatchNorm2d(width), nn.ReLU())))

    def forward(self, image: Tensor) -> Any:
        skip = self.before(image)
        if not self.inner:
            return skip
        up = self.up(self.inner(nn.functional.max_pool2d(skip, 2)))
        up = nn.functional.pad(up, [0, skip.shape[3] - up.shape[3], 0, skip.shape[2] - up.shape[2]])
        return self.after(torch.cat([skip, up], 1))


def _unet(_: str) -> _Export:
    network = nn.Sequential(_UNet(3, 32, 4), nn.Conv2d(32, 2, 1))
    _settle(network, lambda: network(torch.randn(2, 3, 64, 64)), {})
    return _Export(network, ["output"], {"pixel_values": _IMAGES})


_BUILDERS = {
    "whisper-tiny-encoder": _whisper_encoder,
    "whisper-tiny-decoder": _whisper_decoder,
    "detr": _detr,
    "ssdlite": _ssdlite,
    "mask-rcnn": _mask_rcnn,
    "bilstm": _bilstm,
    "unet": _unet,
}


@torch.no_grad()
def export(model: Model, path: Path) -> None:
    torch.manual_seed(0)
    warnings.simplefilter("ignore")
    built = _BUILDERS[model.name](model.source)
    # A trace could take a batch of 1 for granted.
    feed = max(make_samples(model.name, path), key=lambda feed: len(next(iter(feed.values()))))
    torch.onnx.export(
        built.network.eval(),
        tuple(map(torch.from_numpy, feed.values())),
        str(path),
        input_names=list(feed),
        output_names=built.outputs,
        dynamic_axes=built.axes,
        dynamo=False,
        opset_version=17,
    )
