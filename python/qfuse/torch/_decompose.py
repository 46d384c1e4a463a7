"""Ops that the exporter lacks, in terms of those that it has."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._decomp import get_decompositions
from torch.nn import functional

aten = torch.ops.aten
# The `mask_type` of a mask that has a row for each sequence, and not for each query.
_KEY_PADDING = 1


def _multi_head_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    width: int,
    heads: int,
    in_weight: Tensor,
    in_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    average_attn_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[Tensor, Tensor]:
    q, k, v = (
        functional.linear(x, weight, bias).unflatten(2, (heads, width // heads)).transpose(1, 2)
        for x, weight, bias in zip((query, key, value), in_weight.chunk(3), in_bias.chunk(3), strict=True)
    )
    scores = q @ k.transpose(2, 3) / math.sqrt(width // heads)
    if mask is not None:
        # PyTorch's kernel does not add a mask of floats: any element but 0 hides its key.
        hidden = mask[:, None, None] if mask_type == _KEY_PADDING else mask
        scores = scores.masked_fill(hidden.bool(), -math.inf)
    weights = scores.softmax(3)
    result = functional.linear((weights @ v).transpose(1, 2).flatten(2), out_weight, out_bias)
    if not need_weights:
        return result, query.new_empty(0)
    return result, weights.mean(1) if average_attn_weights else weights


def _encoder_layer(
    source: Tensor,
    width: int,
    heads: int,
    in_weight: Tensor,
    in_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    use_gelu: bool,
    norm_first: bool,
    epsilon: float,
    scale_1: Tensor,
    shift_1: Tensor,
    scale_2: Tensor,
    shift_2: Tensor,
    up_weight: Tensor,
    up_bias: Tensor,
    down_weight: Tensor,
    down_bias: Tensor,
    mask: Tensor | None = None,
    mask_type: int | None = None,
) -> Tensor:
    def attend(x: Tensor) -> Tensor:
        weights = in_weight, in_bias, out_weight, out_bias
        return _multi_head_attention(x, x, x, width, heads, *weights, mask, need_weights=False, mask_type=mask_type)[0]

    def feed_forward(x: Tensor) -> Tensor:
        x = functional.linear(x, up_weight, up_bias)
        return functional.linear(functional.gelu(x) if use_gelu else x.relu(), down_weight, down_bias)

    x = source
    for block, scale, shift in (attend, scale_1, shift_1), (feed_forward, scale_2, shift_2):
        norm = (width,), scale, shift, epsilon
        x = x + block(functional.layer_norm(x, *norm)) if norm_first else functional.layer_norm(x + block(x), *norm)
    return x.contiguous()


DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    # The fast paths of nn.MultiheadAttention and nn.TransformerEncoderLayer.
    aten._native_multi_head_attention.default: _multi_head_attention,
    aten._transformer_encoder_layer_fwd.default: _encoder_layer,
    # An instance norm.
    **get_decompositions([aten._native_batch_norm_legit.no_stats]),
}
