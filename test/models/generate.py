"""Generates greedily with distilgpt2 and its cache, in qfuse and in PyTorch."""

from pathlib import Path

import numpy as np
import torch
import transformers

from .catalog import MODELS, obtain
from .check import next_step
from .inputs import make_feed, read_signature
from .tools import import_package

_MODEL = MODELS["distilgpt2-cache"]


def generate(prompt: str, count: int, cache: Path, threads: int) -> bool:
    """Prints both texts, and tells whether their tokens agree."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(_MODEL.source)
    ids = np.array([tokenizer.encode(prompt)])
    path = obtain(_MODEL.name, cache)
    compiled = import_package().compile(path, threads=threads)
    feed = make_feed(read_signature(path), 1, ids.shape[1], past=0) | {"input_ids": ids}
    ours = []
    for _ in range(count):
        feed = next_step(feed, compiled.run(feed))
        ours.append(int(feed["input_ids"][0, 0]))

    # Without a cache, PyTorch shares no more than the weights with the export.
    network = transformers.AutoModelForCausalLM.from_pretrained(_MODEL.source)
    theirs: list[int] = []
    with torch.no_grad():
        for _ in range(count):
            theirs.append(int(network(torch.tensor([[*ids[0], *theirs]])).logits[0, -1].argmax()))

    for name, tokens in (("qfuse", ours), ("PyTorch", theirs)):
        print(f"{name}: {prompt + str(tokenizer.decode(tokens))!r}")
    print(f"{sum(a == b for a, b in zip(ours, theirs, strict=True))} of {count} tokens agree")
    return ours == theirs
