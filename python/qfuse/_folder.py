"""The folder of a language model, as ONNX Runtime GenAI's builder or a Hugging Face export leaves it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._native import Error
from ._origin import FilePath

# For each fact, the files that may state it and its keys there. The first that is found counts.
_MODEL_FILE = [("genai_config.json", "model.decoder.filename")]
_END_TOKENS = [
    ("genai_config.json", "model.eos_token_id"),
    ("generation_config.json", "eos_token_id"),
    ("config.json", "eos_token_id"),
]
_CONTEXT = [
    ("genai_config.json", "model.context_length"),
    ("config.json", "max_position_embeddings"),
    ("config.json", "n_positions"),
]
_USUAL_FILES = ["model.onnx", "onnx/model.onnx", "decoder_model_merged.onnx", "model.mlirbc", "model.mlir"]


@dataclass(frozen=True)
class Folder:
    path: Path
    model: Path
    end_tokens: frozenset[int]
    # None if the folder does not say.
    context_length: int | None


def _look_up(folder: Path, places: list[tuple[str, str]]) -> tuple[Any, str]:
    """A fact or None, and where it stands."""
    for name, keys in places:
        file = folder / name
        try:
            value = json.loads(file.read_bytes())
        except FileNotFoundError:
            continue
        except (OSError, ValueError, RecursionError) as cause:
            raise Error(f"cannot read {file}: {getattr(cause, 'strerror', cause)}") from None
        for key in keys.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if value is not None:
            return value, f"{file}: {keys}"
    return None, ""


def _find_model(folder: Path) -> Path:
    name, _ = _look_up(folder, _MODEL_FILE)
    names = list(dict.fromkeys([str(name), *_USUAL_FILES] if name else _USUAL_FILES))
    for file in (folder / name for name in names):
        if file.is_file():
            return file
    raise Error(f"{folder} holds none of {', '.join(names)}; give the path of the model's file")


def read_folder(path: FilePath) -> Folder:
    """`path` is the folder, or a model's file in it or in its `onnx/`."""
    given = Path(path)
    if given.is_dir():
        folder, model = given, _find_model(given)
    elif given.exists():
        folder, model = given.absolute().parent, given
        if folder.name == "onnx" and not any((folder / name).exists() for name, _ in _END_TOKENS):
            folder = folder.parent
    else:
        raise Error(f"{given} does not exist")

    end, place = _look_up(folder, _END_TOKENS)
    ends = [] if end is None else end if isinstance(end, list) else [end]
    if not all(isinstance(token, int) for token in ends):
        raise Error(f"{place} must be a token id or a list of them, not {end!r}")
    context, place = _look_up(folder, _CONTEXT)
    if context is not None and not (isinstance(context, int) and context > 0):
        raise Error(f"{place} must be a positive integer, not {context!r}")
    return Folder(folder, model, frozenset(ends), context)
