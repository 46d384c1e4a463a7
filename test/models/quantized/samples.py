"""Seeded sentences and photographs, for calibration and for measuring."""

import itertools
import re
from importlib import resources
from pydoc_data.topics import topics

import numpy as np
from PIL import Image

from ..inputs import Feed, Signature

_TOKENS = 32
_SUBJECTS = (
    "the film", "this sequel", "the script", "her performance", "the ending", "the first hour", "the soundtrack",
    "his latest comedy", "the dialogue", "the whole production", "the camera work", "this documentary",
)  # fmt: skip
_VERDICTS = (
    "is a delight from start to finish", "drags on far too long", "never quite finds its footing",
    "is funnier than it has any right to be", "feels like a rough draft", "stays with you for days",
    "is competent and little more", "wastes a fine cast", "earns every one of its tears", "is hard to dislike",
    "has its moments", "is loud, crude and oddly charming", "asks a great deal of patience", "is not bad at all",
)  # fmt: skip
_PHOTOGRAPHS = (
    "astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg", "motorcycle_left.png", "camera.png", "coins.png",
    "hubble_deep_field.jpg",
)  # fmt: skip


def sentences(count: int) -> list[str]:
    """Distinct ones: by turns a synthetic film review, and a sentence of Python's reference manual."""
    random = np.random.default_rng(0)
    clauses = [" ".join(pair) for pair in itertools.product(_SUBJECTS, _VERDICTS)]
    reviews = {
        f"{first}{link}{second}."
        for first, second in random.choice(clauses, (4 * count, 2))
        for link in [random.choice([", but ", ", and ", ", although "])]
    }
    manual = " ".join(" ".join(topics.values()).split())
    prose = set(re.findall(r"(?<=\. )[A-Z][a-z ,;-]{30,140}\.(?= )", manual))
    pairs = zip(random.permutation(sorted(reviews)), random.permutation(sorted(prose)), strict=False)
    chosen = [str(sentence) for pair in pairs for sentence in pair][:count]
    if len(chosen) < count:
        raise SystemExit(f"error: there are only {len(chosen)} sentences")
    return chosen


def tokenize(texts: list[str], repository: str, signature: Signature) -> Feed:
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(repository)
    encoded = tokenizer(texts, padding=True, truncation=True, max_length=_TOKENS, return_token_type_ids=True)
    return {name: np.array(encoded[name], np.int64) for name in signature}


def crops(count: int) -> Feed:
    """Random squares of the photographs that scikit-image ships, normalized for ImageNet."""
    random = np.random.default_rng(0)
    folder = resources.files("skimage") / "data"
    photographs = [Image.open(str(folder / name)).convert("RGB") for name in _PHOTOGRAPHS]
    squares = []
    for photograph in itertools.islice(itertools.cycle(photographs), count):
        side = int(min(photograph.size) * random.uniform(0.5, 1))
        left, top = (int(random.integers(extent - side + 1)) for extent in photograph.size)
        squares.append(np.asarray(photograph.resize((224, 224), box=(left, top, left + side, top + side))))
    pixels = (np.stack(squares) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return {"pixel_values": np.ascontiguousarray(pixels.transpose(0, 3, 1, 2), np.float32)}


def split(feed: Feed, size: int) -> list[Feed]:
    count = len(next(iter(feed.values())))
    return [{name: array[first : first + size] for name, array in feed.items()} for first in range(0, count, size)]
