"""The rows of ONNX Runtime's ops."""

from dataclasses import replace

import numpy as np

from benchmarks.ops.case import CONTRIB, Case, Given, Random, case
from benchmarks.ops.standard import each
from benchmarks.ops.tensors import (
    CHANNELS,
    FLAGS,
    MAPS,
    NARROW,
    POOL,
    ROW,
    SAME,
    SIGNED,
    STATES,
    TOKENS,
    WIDE,
    X,
    indices,
    s8_weights,
    u8,
    weights,
)


def channels_first(nodes: str, source: str = "x0", result: str = "y0") -> str:
    """`nodes` make `last` of `first`, with the channels first."""
    return f"first = Transpose<perm = [0, 3, 1, 2]>({source}) {nodes} {result} = Transpose<perm = [0, 2, 3, 1]>(last)"


def floats() -> list[Case]:
    matrix, bias, tables = weights(384, 384), weights(384), weights(512, 32, bound=1)
    pixels, window, ids = Random((1, 28, 28, 64)), weights(64, 3, 3, 64), Random((4, 128), 0, 2000, np.int32)
    conv = "w = Transpose<perm = [0, 3, 1, 2]>(x1) c = Conv<pads = [1, 1, 1, 1]>(first, w, x2)"
    norm = "n = GroupNormalization<num_groups = 8>(first, x1, x2) s = Sigmoid(n) last = Mul(n, s)"
    split = "s = Add(x0, x1) a, b = Split<axis = 2, num_outputs = 2>(s) g = Gelu(b) y0 = Mul(a, g)"
    return [
        case("Attention", TOKENS, weights(384, 1152, bound=0.05), weights(1152), num_heads=6),
        case("MultiHeadAttention", TOKENS, TOKENS, TOKENS, num_heads=6),
        case("RotaryEmbedding", Random((4, 12, 128, 64)), indices(512, 4, 128), tables, tables),
        *each("BiasGelu FastGelu", X, ROW),
        *each("Gelu QuickGelu", X),
        case("BiasAdd", X, ROW, X, like="s = Add(x0, x1) y0 = Add(s, x2)"),
        case("BiasSplitGelu", X, ROW, like=split),
        case("EmbedLayerNormalization", ids, None, weights(2000, 768), weights(512, 768), None, ROW, ROW, outputs=2),
        case("SkipLayerNormalization", X, X, ROW, ROW),
        case("SkipSimplifiedLayerNormalization", X, X, ROW),
        case("GroupNorm", pixels, CHANNELS, CHANNELS, groups=8, activation=1, like=channels_first(norm)),
        case(
            "SkipGroupNorm",
            pixels,
            CHANNELS,
            CHANNELS,
            pixels,
            groups=8,
            activation=1,
            like="sum = Add(x0, x3) " + channels_first(norm, "sum"),
        ),
        *each("FusedMatMul TransposeMatMul", TOKENS, matrix, transB=1, alpha=0.5),
        case("FusedGemm", Random((128, 384)), matrix, bias, activation="Relu"),
        case("FusedMatMulActivation", TOKENS, matrix, activation="Relu", like="p = MatMul(x0, x1) y0 = Relu(p)"),
        case("GemmFastGelu", TOKENS, matrix, bias, like=f"p = MatMul(x0, x1) y0 = {CONTRIB}.FastGelu(p, x2)"),
        case("FusedConv", Random((1, 64, 28, 28)), weights(64, 64, 3, 3), CHANNELS, activation="Relu", **SAME),
        case("NhwcConv", pixels, window, CHANNELS, **SAME, like=channels_first(f"{conv} last = Identity(c)")),
        case(
            "NhwcFusedConv",
            pixels,
            weights(64, 64, 3, 3),
            CHANNELS,
            activation="Relu",
            **SAME,
            like=channels_first("c = Conv<pads = [1, 1, 1, 1]>(first, x1, x2) last = Relu(c)"),
        ),
    ]


def integers() -> list[Case]:
    states, maps, rows, matrix = u8(*STATES), u8(*MAPS), u8(128, 768), s8_weights(768, 384)
    ids, row = Random((4, 128), 0, 2000, np.int32), u8(768, constant=True)
    tables = u8(2000, 768, constant=True), u8(512, 768, constant=True), None, row, row
    scales, zeros = ((value, value, None, value, value) for value in NARROW)
    projection = u8(1, 128, 384), s8_weights(384, 1152), weights(1152)
    softmax = f"y0 = {CONTRIB}.QLinearSoftmax<axis = -1, opset = 13>(x0, x1, x2, x3, x4)"
    return [
        case("QuantizeLinear", X, *NARROW),
        case("DequantizeLinear", states, *NARROW),
        case("DynamicQuantizeMatMul", Random((128, 768)), matrix, *SIGNED, tolerance=1e-2),
        case(
            "DynamicQuantizeLSTM",
            Random((50, 1, 256)),
            *[s8_weights(1, 256, 1024)] * 2,
            *[None] * 5,
            *[[0.0005], np.zeros(1, np.int8)] * 2,
            hidden_size=256,
            tolerance=5e-2,
        ),
        case("MatMulIntegerToFloat", rows, matrix, NARROW[0], SIGNED[0], NARROW[1], SIGNED[1]),
        case("QGemm", rows, *NARROW, matrix, *SIGNED, None, *WIDE),
        case("QAttention", *projection, NARROW[0], 0.0005, None, NARROW[1], SIGNED[1], num_heads=6),
        case("QEmbedLayerNormalization", ids, None, *tables, None, *scales, *zeros, outputs=2),
        case(
            "QLinearConv", u8(1, 28, 28, 64), *NARROW, s8_weights(64, 64, 3, 3), *SIGNED, *WIDE, channels_last=1, **SAME
        ),
        *each("QLinearAdd QLinearMul", states, *NARROW, states, *NARROW, *WIDE),
        *each("QLinearLeakyRelu QLinearSigmoid", states, *WIDE, *NARROW),
        case("QLinearSoftmax", states, *WIDE, 1 / 256, np.uint8(0), nodes=softmax),
        case("QLinearConcat", *WIDE, maps, *NARROW, maps, *WIDE, axis=1),
        case("QLinearWhere", FLAGS, states, *NARROW, states, *WIDE, *WIDE),
        case("QLinearAveragePool", maps, *NARROW, *NARROW, **POOL),
        case("QLinearGlobalAveragePool", u8(2, 2048, 7, 7), *NARROW, *NARROW),
        case("NhwcMaxPool", u8(2, 56, 56, 64), **POOL),
    ]


def language() -> list[Case]:
    """The layers of a language model, while it decodes and while it reads a prompt."""
    packed, scales = u8(1024, 32, 16, constant=True), weights(1024, 32)
    step, past = (Random((1, 1, 576)), Random((1, 1, 192)), Random((1, 1, 192))), Random((1, 3, 511, 64))
    lengths = Given(np.array([511], np.int32)), Given(np.int32(512))
    nbits = {"K": 1024, "N": 1024, "bits": 4, "block_size": 32}
    table = u8(2000, 512, constant=True), indices(2000, 4, 128), weights(2000, 32)
    return [
        case("GroupQueryAttention", *step, past, past, *lengths, num_heads=9, kv_num_heads=3, outputs=3),
        case("MatMulNBits", Random((1, 1, 1024)), packed, scales, **nbits),
        case("MatMulNBits/prompt", Random((1, 32, 1024)), packed, scales, **nbits),
        case("GatherBlockQuantized", *table, bits=4, block_size=32),
    ]


def cases() -> list[Case]:
    return [replace(row, name=f"{CONTRIB}.{row.name}") for row in floats() + integers() + language()]
