"""Small configurations of architectures, for exports with random weights."""

from dataclasses import dataclass, field
from typing import Any

VOCABULARY = 128


@dataclass(frozen=True)
class Architecture:
    """A model type of the transformers package."""

    model_type: str
    tasks: tuple[str, ...]
    attention: int
    config: dict[str, Any]
    group: str = "small"
    implementations: tuple[str, ...] = ("eager", "sdpa")


@dataclass(frozen=True)
class Network:
    """A network of torchvision. One with no group is listed under another name."""

    builder: str
    size: int
    group: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)
    bn_relu: int = 0


_ENCODER, _IMAGE, _DECODER = ("encoder",), ("image",), ("decoder", "cached-decoder")
_LAYERS = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 96}
_TOKENS = {"vocab_size": VOCABULARY, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
_TEXT = _LAYERS | _TOKENS
_GROUPED = _TEXT | {"num_key_value_heads": 2}
_PATCHES = _LAYERS | {"image_size": 32, "patch_size": 8}
_GPT = _TOKENS | {"n_embd": 64, "n_layer": 2, "n_head": 4}
_STACKS = _TOKENS | {"d_model": 64, "decoder_start_token_id": 1}
_STACKS |= {f"{side}_layers": 2 for side in ("encoder", "decoder")}
_STACKS |= {f"{side}_attention_heads": 4 for side in ("encoder", "decoder")}
_STACKS |= {f"{side}_ffn_dim": 96 for side in ("encoder", "decoder")}
_T5 = _TOKENS | {"d_model": 64, "d_kv": 16, "d_ff": 96, "num_layers": 2, "num_heads": 4, "decoder_start_token_id": 0}
_WHISPER = _STACKS | {"num_mel_bins": 8, "max_source_positions": 20, "begin_suppress_tokens": None}
_SWIN = {"image_size": 32, "patch_size": 2, "embed_dim": 16, "depths": [2, 2], "num_heads": [2, 4], "window_size": 4}
_DEBERTA = _TEXT | {"relative_attention": True, "pos_att_type": ["p2c", "c2p"], "position_buckets": 16}
_CONVNEXT = {"image_size": 32, "num_stages": 2, "hidden_sizes": [16, 32], "depths": [1, 1]}
_SEGFORMER = {"image_size": 32, "num_encoder_blocks": 2, "depths": [1, 1], "hidden_sizes": [16, 32]}
_MOBILEVIT = {"image_size": 64, "hidden_sizes": [16, 16, 16], "neck_hidden_sizes": [8, 8, 16, 16, 16, 16, 32]}
_EAGER, _SDPA = ("eager",), ("sdpa",)

ARCHITECTURES = {
    "bert": Architecture("bert", _ENCODER, 2, _TEXT),
    "distilbert": Architecture(
        "distilbert", _ENCODER, 2, _TOKENS | {"dim": 64, "n_layers": 2, "n_heads": 4, "hidden_dim": 96}
    ),
    "roberta": Architecture("roberta", _ENCODER, 2, _TEXT),
    "gpt2": Architecture("gpt2", _DECODER, 2, _GPT),
    "llama": Architecture("llama", _DECODER, 2, _GROUPED),
    "vit": Architecture("vit", _IMAGE, 2, _PATCHES),
    "t5": Architecture("t5", ("translator", "cached-translator"), 6, _T5),
    "whisper": Architecture("whisper", ("transcriber", "cached-transcriber"), 6, _WHISPER),
    "mistral": Architecture("mistral", _DECODER, 2, _GROUPED | {"sliding_window": None}, "extra", _SDPA),
    "qwen3": Architecture("qwen3", ("decoder",), 2, _GROUPED | {"head_dim": 16}, "extra", _EAGER),
    "gemma2": Architecture("gemma2", ("decoder",), 2, _GROUPED | {"head_dim": 16}, "extra", _EAGER),
    "gpt-neox": Architecture("gpt_neox", ("decoder",), 2, _TEXT, "extra", _EAGER),
    "bloom": Architecture("bloom", ("decoder",), 2, _TOKENS | {"n_layer": 2, "n_head": 4}, "extra", _EAGER),
    "bart": Architecture("bart", ("translator",), 6, _STACKS, "extra", _SDPA),
    "deberta": Architecture("deberta-v2", _ENCODER, 2, _DEBERTA, "extra", _EAGER),
    "mpnet": Architecture("mpnet", _ENCODER, 2, _TEXT, "extra", _EAGER),
    "swin": Architecture("swin", _IMAGE, 4, _SWIN, "extra", _EAGER),
    "dinov2": Architecture("dinov2", _IMAGE, 2, _PATCHES, "extra", _SDPA),
    "albert": Architecture("albert", _ENCODER, 2, _TEXT | {"embedding_size": 16}, "extra", _EAGER),
    "modernbert": Architecture("modernbert", _ENCODER, 2, _TEXT | {"local_attention": 8}, "extra", _SDPA),
    "opt": Architecture("opt", ("decoder",), 2, _TEXT | {"ffn_dim": 96, "word_embed_proj_dim": 64}, "extra", _EAGER),
    "gptj": Architecture("gptj", ("decoder",), 2, _GPT | {"rotary_dim": 8}, "extra", _EAGER),
    "falcon": Architecture("falcon", ("decoder",), 2, _TEXT, "extra", _EAGER),
    "phi3": Architecture("phi3", ("decoder",), 2, _GROUPED, "extra", _SDPA),
    "beit": Architecture("beit", _IMAGE, 2, _PATCHES | {"use_relative_position_bias": True}, "extra", _EAGER),
    "segformer": Architecture("segformer", _IMAGE, 2, _SEGFORMER, "extra", _EAGER),
    "mobilevit": Architecture("mobilevit", _IMAGE, 9, _MOBILEVIT, "extra", _EAGER),
    "convnext": Architecture("convnext", _IMAGE, 0, _CONVNEXT, "extra", _EAGER),
}

_DENSE = {"growth_rate": 8, "block_config": (2, 2, 2), "num_init_features": 16}

CONVOLUTIONAL = {
    "densenet121": Network("densenet121", 224),
    "mobilenet_v2": Network("mobilenet_v2", 224),
    "resnet": Network("resnet18", 64, "small"),
    "densenet": Network("DenseNet", 64, "small", _DENSE, bn_relu=9),
    "mobilenet": Network("mobilenet_v3_small", 64, "small"),
    "efficientnet": Network("efficientnet_b0", 64, "small"),
    "shufflenet": Network("shufflenet_v2_x0_5", 64, "extra"),
    "squeezenet": Network("squeezenet1_1", 64, "extra"),
}
