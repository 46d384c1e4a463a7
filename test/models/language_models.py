"""Folders of language models, made by ONNX Runtime GenAI's builder."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from .catalog import DEFAULT_CACHE

_SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"

# A configuration for random weights, with SmolLM2's tokenizer; or None for SmolLM2 itself.
LANGUAGE_MODELS: dict[str, dict[str, Any] | None] = {
    "smollm2-int4": None,
    # Eight layers of Qwen2.5-0.5B's size, whose projections have biases.
    "qwen2-int4": {
        "model_type": "qwen2",
        "hidden_size": 896,
        "intermediate_size": 4864,
        "num_hidden_layers": 8,
        "num_attention_heads": 14,
        "num_key_value_heads": 2,
    },
    # Two layers of Llama 3.2 1B's size, but with heads of 128.
    "wide-int4": {
        "model_type": "llama",
        "hidden_size": 2048,
        "intermediate_size": 8192,
        "num_hidden_layers": 2,
        "num_attention_heads": 16,
        "num_key_value_heads": 4,
    },
}


def _save_random(settings: dict[str, Any], tokenizer_folder: str, folder: Path) -> None:
    import torch
    import transformers

    torch.manual_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tokenizer_folder)
    tokens = {"vocab_size": len(tokenizer), "bos_token_id": 1, "eos_token_id": 2, "tie_word_embeddings": True}
    config = transformers.AutoConfig.for_model(**settings, **tokens, max_position_embeddings=4096)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def obtain_folder(name: str, cache: Path = DEFAULT_CACHE) -> Path:
    """The model's folder in the cache. It is made first if it is not there."""
    path = cache / name
    if path.exists():
        return path
    from huggingface_hub import snapshot_download

    weights = snapshot_download(_SMOLLM2, allow_patterns=["*.json", "*.txt", "model.safetensors"])
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        if settings := LANGUAGE_MODELS[name]:
            _save_random(settings, weights, Path(scratch, "weights"))
            weights = f"{scratch}/weights"
        command = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-i", weights, "-o", name, "-p", "int4"]
        command += ["-e", "cpu", "--extra_options", "hf_token=false"]
        subprocess.run(command, cwd=scratch, check=True, env={**os.environ, "ORT_DISABLE_TELEMETRY": "1"})
        Path(scratch, name).rename(path)
    return path
