"""Seeded inputs for the applications."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray

from ..inputs import Feed

Random = np.random.Generator


def make_image(random: Random, height: int, width: int) -> NDArray[np.float32]:
    """Rectangles of many sizes on noise, with values from 0 to 1. On noise alone, all places look alike."""
    image = random.random((3, height, width), np.float32)
    for _ in range(40):
        top, left = random.integers(0, (height, width))
        rows, columns = random.integers(4, (height // 2, width // 2))
        patch = image[:, top : top + rows, left : left + columns]
        patch[:] = 0.1 * patch + 0.9 * random.random((3, 1, 1), np.float32)
    return image


def _normal(random: Random, *shape: int) -> NDArray[np.float32]:
    return random.standard_normal(shape, np.float32)


def _piper(random: Random, *lengths: int) -> Feed:
    """piper puts a 0 between phonemes. The first and the last scale are those of its noise."""
    ids = random.integers(14, 39, (len(lengths), max(lengths)))
    ids[:, 1::2] = 0
    return {"input": ids, "input_lengths": np.array(lengths), "scales": np.array([0, 1, 0], np.float32)}


def _kokoro(random: Random, length: int) -> Feed:
    consonants, vowels = [44, 46, 50, 53, 54, 55, 56, 61, 62], [43, 47, 51, 57, 63, 83]
    ids = np.where(np.arange(length - 2) % 2, random.choice(vowels, length - 2), random.choice(consonants, length - 2))
    return {"input_ids": np.pad(ids, 1)[None], "speed": np.ones(1, np.float32)}


def _find_style(kokoro: Path) -> NDArray[np.float32]:
    """A style vector that makes Kokoro speak. A random one makes noise a hundred times as loud.

    Training adds the same update to a layer's bias and, times the style, to its weights. So the two together give
    the direction of the mean style. The decoder reads the first half of it, and the encoder the second.
    """
    graph = onnx.load(kokoro).graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    halves = []
    for part in "/decoder", "/encoder":
        layers = (node.input[1:] for node in graph.node if node.op_type == "Gemm" and node.name.startswith(part))
        arrays = ([onnx.numpy_helper.to_array(constants[name]) for name in layer] for layer in layers)
        half = sum(bias @ weights for weights, bias in arrays if weights.shape[1] == 128)
        halves.append(half / np.linalg.norm(half))
    return np.concatenate(halves, dtype=np.float32)[None]


def _whisper_encoder(random: Random, batch: int) -> Feed:
    return {"input_features": 0.5 * _normal(random, batch, 80, 3000)}


def _whisper_decoder(random: Random, batch: int, length: int, past: int) -> Feed:
    feed: Feed = {"decoder_input_ids": random.integers(0, 50000, (batch, length))}
    for cache, extent in ("past", past), ("cross", 1500):
        for layer in range(4):
            feed |= {f"{cache}.{layer}.{part}": _normal(random, batch, 6, extent, 64) for part in ("key", "value")}
    return feed


def _images(random: Random, batch: int, height: int, width: int) -> Feed:
    return {"pixel_values": np.stack([4 * make_image(random, height, width) - 2 for _ in range(batch)])}


def _padded_images(random: Random, batch: int, height: int, width: int) -> Feed:
    mask = np.ones((batch, height, width), np.int64)
    mask[1:, :, 3 * width // 4 :] = 0
    return _images(random, batch, height, width) | {"pixel_mask": mask}


def _image(random: Random, height: int, width: int) -> Feed:
    return {"image": make_image(random, height, width)}


def _frames(random: Random, batch: int, length: int) -> Feed:
    return {"frames": _normal(random, batch, length, 128)}


# A maker of inputs, and the extents that it is given. The first ones are the benchmark's.
_SAMPLES: dict[str, tuple[Callable[..., Feed], list[tuple[int, ...]]]] = {
    "piper": (_piper, [(101,), (3,), (31, 17)]),
    "kokoro": (_kokoro, [(24,), (7,)]),
    "whisper-tiny-encoder": (_whisper_encoder, [(1,), (2,)]),
    "whisper-tiny-decoder": (_whisper_decoder, [(1, 1, 32), (2, 4, 0), (3, 2, 5)]),
    "detr": (_padded_images, [(1, 480, 640), (2, 131, 97)]),
    "ssdlite": (_image, [(480, 640), (333, 201)]),
    "mask-rcnn": (_image, [(480, 640), (201, 170)]),
    "bilstm": (_frames, [(1, 200), (8, 33), (1, 1)]),
    "unet": (_images, [(1, 256, 256), (2, 51, 70)]),
}


def make_samples(name: str, path: Path) -> Iterator[Feed]:
    make, extents = _SAMPLES[name]
    shared = {"style": _find_style(path)} if name == "kokoro" else {}
    return (make(np.random.default_rng(seed), *each) | shared for seed, each in enumerate(extents))
