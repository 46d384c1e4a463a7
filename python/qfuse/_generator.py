"""Generating tokens and text with a language model."""

import functools
import importlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array
from ._decoding import Decoder
from ._folder import read_folder
from ._model import compile
from ._native import Error
from ._origin import FilePath
from ._sampling import Sampler

Messages = Sequence[Mapping[str, str]]


def load_tokenizer(folder: Path) -> Any:
    if not (folder / "tokenizer.json").is_file():
        raise Error(f"{folder} has no tokenizer.json, which text needs")
    try:
        return importlib.import_module("transformers").PreTrainedTokenizerFast.from_pretrained(folder)
    except ImportError as cause:
        raise Error(f"text needs `pip install 'qfuse[generate]'`: {cause}") from None
    except Exception as cause:  # The tokenizers package raises no narrower type.
        raise Error(f"cannot load the tokenizer of {folder}: {cause}") from None


class Generator:
    """Generates with the model in a folder from ONNX Runtime GenAI's builder, or from an export with a cache.

    `folder` may also be the path of one model in such a folder. A prompt is read `chunk` tokens at a time, and further
    keywords are those of `compile`. Each generation has a cache of its own, so several may run at once.
    """

    def __init__(self, folder: FilePath, threads: int | None = None, *, chunk: int = 256, **options: Any) -> None:
        if not (isinstance(chunk, int | np.integer) and chunk > 0):
            raise Error(f"chunk must be a positive integer, not {chunk!r}")
        self._folder = read_folder(folder)
        self.model = compile(self._folder.model, threads, last_position=True, **options)
        self._decoder = Decoder(self.model)
        self._chunk = 1 if self._decoder.takes_one_token else int(chunk)
        self.end_tokens = self._folder.end_tokens
        self.context_length = min(filter(None, (self._folder.context_length, self._decoder.longest)), default=None)

    @functools.cached_property
    def tokenizer(self) -> Any:
        """The folder's tokenizer, from the transformers package."""
        return load_tokenizer(self._folder.path)

    def generate(
        self,
        token_ids: ArrayLike,
        max_new_tokens: int = 64,
        *,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        end_tokens: Iterable[int] | None = None,
    ) -> Iterator[int]:
        """Yields the tokens that follow `token_ids`, up to an end token, which is left out, or the context's end.

        It takes the likeliest token, unless `temperature`, `top_k` or `top_p` is given.
        """
        prompt = self._check_prompt(token_ids)
        if not (isinstance(max_new_tokens, int | np.integer) and max_new_tokens >= 0):
            raise Error(f"max_new_tokens must be an integer of at least 0, not {max_new_tokens!r}")
        if self.context_length:
            # The last token is never read, so it needs no place.
            max_new_tokens = min(int(max_new_tokens), self.context_length - len(prompt) + 1)
        sample = Sampler(temperature, top_k, top_p, seed)
        ends = self.end_tokens if end_tokens is None else frozenset(end_tokens)
        return self._generate(prompt, int(max_new_tokens), sample, ends)

    def _check_prompt(self, token_ids: ArrayLike) -> Array:
        try:
            prompt = np.asarray(token_ids)
        except ValueError as cause:
            raise Error(f"the prompt is not a sequence of token ids: {cause}") from None
        if not prompt.size:
            raise Error("the prompt is empty")
        if prompt.dtype.kind not in "iu" or prompt.shape[:-1] not in ((), (1,)):
            raise Error(f"the prompt must be one sequence of token ids, not {prompt.dtype} of shape {prompt.shape}")
        if self.context_length and prompt.size > self.context_length:
            raise Error(f"the prompt has {prompt.size} tokens, but the model's context holds {self.context_length}")
        vocabulary = self.model.outputs[0].shape[-1]
        outside = (prompt < 0) | (prompt >= vocabulary if isinstance(vocabulary, int) else False)
        if outside.any():
            raise Error(f"the prompt's token {prompt[outside][0]} is outside the model's vocabulary")
        return prompt.flatten()

    def _generate(self, tokens: Array, count: int, sample: Sampler, ends: frozenset[int]) -> Iterator[int]:
        append = self._decoder.start(len(tokens) + count, expected=len(tokens))
        for _ in range(count):
            for start in range(0, len(tokens), self._chunk):
                logits = append(tokens[start : start + self._chunk])
            token = sample(logits[-1])
            if token in ends:
                return
            yield token
            tokens = np.array([token])

    def complete(self, text: str, max_new_tokens: int = 256, **keywords: Any) -> Iterator[str]:
        """Yields the pieces of text that continue `text`. The keywords are those of `generate`."""
        return self._write(self.tokenizer.encode(text, verbose=False), max_new_tokens, keywords)

    def chat(self, messages: str | Messages, max_new_tokens: int = 256, **keywords: Any) -> Iterator[str]:
        """Yields the pieces of the answer to a user's text, or to a list of messages with a `role` and a `content`."""
        if isinstance(messages, str):
            messages = [{"role": "user", "content": messages}]
        tokenizer = self.tokenizer
        try:
            text = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
        except Exception as cause:  # A template is a program, and may raise anything.
            raise Error(f"cannot apply the chat template of {self._folder.path}: {cause}") from None
        return self._write(tokenizer.encode(text, add_special_tokens=False, verbose=False), max_new_tokens, keywords)

    def _write(self, prompt: list[int], max_new_tokens: int, keywords: dict[str, Any]) -> Iterator[str]:
        # A model's configuration often lacks the token that ends a turn of its chat.
        keywords.setdefault("end_tokens", {*self.end_tokens, self.tokenizer.eos_token_id} - {None})
        tokens = self.generate(prompt, max_new_tokens, **keywords)
        stream = importlib.import_module("tokenizers.decoders").DecodeStream(prompt, skip_special_tokens=True)
        # A token that ends within a character gives no text yet.
        return filter(None, (stream.step(self.tokenizer.backend_tokenizer, token) for token in tokens))
