"""The models of the suite, and the cache folder that holds them."""

import fnmatch
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from .architectures import ARCHITECTURES, CONVOLUTIONAL

DEFAULT_CACHE = Path(os.environ.get("QFUSE_MODELS", Path(__file__).parents[2] / ".cache" / "models"))

# What PyTorch's exporters fail on, and why.
UNEXPORTABLE = {f"whisper-torchscript-{kind}": "aten::diff has no ONNX form" for kind in ("eager", "sdpa")}


@dataclass(frozen=True)
class Model:
    """How a model is made, and what must fuse in it."""

    name: str
    group: str
    # "published": `source` is a repository on the hub that holds ONNX. "pretrained": one that holds weights.
    # "random": a key of ARCHITECTURES. "torchvision": a key of CONVOLUTIONAL.
    # "quantized" and "optimized": another model's name. "application": what applications/export.py starts from.
    origin: str
    source: str
    task: str = ""
    attention: int = 0
    bn_relu: int = 0
    exporter: str = "torchscript"
    implementation: str = "eager"
    quantization: str = ""
    optimization: str = ""
    # The number of heads and the hidden size, which ONNX Runtime's transformer optimizer does not always find.
    sizes: tuple[int, int] = (0, 0)
    # Where a published model lies in its repository.
    file: str = "onnx/model.onnx"

    @property
    def rounds_activations(self) -> bool:
        return self.group == "int8" or self.quantization == "nbits-int8"


def _full_size() -> Iterator[Model]:
    minilm = Model("minilm", "core", "published", "Xenova/all-MiniLM-L6-v2", attention=6)
    bert = Model("bert-base", "core", "pretrained", "google-bert/bert-base-uncased", "encoder", attention=12)
    gpt = Model("distilgpt2", "core", "pretrained", "distilbert/distilgpt2", "decoder", attention=6)
    resnet = Model("resnet-50", "core", "pretrained", "microsoft/resnet-50", "image")
    yield from (minilm, resnet, bert, gpt)
    # Of its 121 norms, 59 follow a convolution and fold into it.
    yield Model("densenet-121", "core", "torchvision", "densenet121", bn_relu=62)
    yield replace(gpt, name="distilgpt2-cache", group="large", task="cached-decoder")
    yield Model("vit-base", "large", "pretrained", "google/vit-base-patch16-224", "image", attention=12)
    mobilenet = Model("mobilenet-v2", "large", "torchvision", "mobilenet_v2")
    yield mobilenet
    sst2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    yield Model("distilbert-sst-2", "large", "pretrained", sst2, "classifier", attention=6)
    forms = {"dynamic": (minilm, bert), "qdq": (resnet, bert, mobilenet), "operator": (resnet,)}
    for model, form in ((model, form) for form, sources in forms.items() for model in sources):
        name = f"{model.name}-int8-{form}"
        yield Model(name, "int8", "quantized", model.name, attention=model.attention, quantization=form)
    for form in ("nbits", "nbits-int8", "nbits-qdq"):
        yield Model(f"minilm-{form}", "blocked", "quantized", "minilm", attention=minilm.attention, quantization=form)
    for model, sizes in ((minilm, (12, 384)), (bert, (12, 768))):
        for form in ("session", "transformer", "f16"):
            name = f"{model.name}-ort-{form}"
            yield Model(name, "ort", "optimized", model.name, attention=model.attention, optimization=form, sizes=sizes)


def _applications() -> Iterator[Model]:
    group, voice = "applications", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    yield Model("piper", group, "published", "rhasspy/piper-voices", "voice", attention=6, file=voice)
    yield Model("kokoro", group, "published", "onnx-community/Kokoro-82M-v1.0-ONNX", "noisy-voice", attention=12)
    whisper = "openai/whisper-tiny"
    yield Model("whisper-tiny-encoder", group, "application", whisper, attention=4)
    yield Model("whisper-tiny-decoder", group, "application", whisper, "cached-transcriber", attention=8)
    yield Model("detr", group, "application", "facebook/detr-resnet-50", attention=18)
    for name, task in ("ssdlite", "detector"), ("mask-rcnn", "detector"), ("bilstm", ""), ("unet", ""):
        yield Model(name, group, "application", "random weights", task)


def _small() -> Iterator[Model]:
    for exporter in ("torchscript", "dynamo"):
        for key, architecture in ARCHITECTURES.items():
            for task in architecture.tasks:
                for implementation in architecture.implementations:
                    cache = "-cache" if task.startswith("cached") else ""
                    yield Model(
                        f"{key}{cache}-{exporter}-{implementation}",
                        architecture.group,
                        "random",
                        key,
                        task,
                        attention=architecture.attention,
                        exporter=exporter,
                        implementation=implementation,
                    )
        for key, network in CONVOLUTIONAL.items():
            if network.group:
                yield Model(
                    f"{key}-{exporter}", network.group, "torchvision", key, bn_relu=network.bn_relu, exporter=exporter
                )


MODELS = {model.name: model for model in (*_full_size(), *_applications(), *_small()) if model.name not in UNEXPORTABLE}


def select(patterns: Iterable[str]) -> list[Model]:
    """The models whose name or group matches one of the shell patterns."""
    chosen: dict[str, Model] = {}
    for pattern in patterns:
        found = [model for model in MODELS.values() if pattern == model.group or fnmatch.fnmatch(model.name, pattern)]
        if not found:
            raise SystemExit(f"error: no model or group matches '{pattern}'; see `python -m test.models list`")
        chosen.update((model.name, model) for model in found)
    return list(chosen.values())


def obtain(name: str, cache: Path = DEFAULT_CACHE) -> Path:
    """The model's file in the cache. It is made first if it is not there."""
    model, path = MODELS[name], cache / f"{name}.onnx"
    if path.exists():
        return path
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as folder:
        draft = Path(folder) / path.name
        if model.origin == "published":
            from huggingface_hub import hf_hub_download

            shutil.copyfile(hf_hub_download(model.source, model.file), draft)
        elif model.origin == "quantized":
            from .quantize import quantize

            quantize(obtain(model.source, cache), draft, model.quantization)
        elif model.origin == "optimized":
            from .optimize import optimize

            optimize(obtain(model.source, cache), draft, model)
        elif model.origin == "application":
            from .applications import export as applications

            applications.export(model, draft)
        else:
            from .export import export

            export(model, draft)
        draft.rename(path)
    return path
