"""Quantizes a model with ONNX Runtime's tool."""

from pathlib import Path
from typing import Any

import onnx
from onnx import version_converter
from onnxruntime.quantization import QuantFormat, QuantType, quantize_dynamic, quantize_static

from .inputs import Feed, make_feed, read_signature

# The arguments of the MatMulNBits quantizer. "nbits" has f32 activations, zero points and a quantized embedding.
BLOCKED_FORMS: dict[str, dict[str, Any]] = {
    "nbits": {"is_symmetric": False, "op_types_to_quantize": ("MatMul", "Gather")},
    "nbits-int8": {"is_symmetric": True, "accuracy_level": 4},
    "nbits-qdq": {"is_symmetric": True, "quant_format": QuantFormat.QDQ},
}


class _Calibration:
    def __init__(self, batches: list[Feed]) -> None:
        self._feeds = iter(batches)

    def get_next(self) -> Feed | None:
        return next(self._feeds, None)


def _quantize_blocks(source: Path, target: Path, form: str) -> None:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    # Where it writes int4, the quantizer raises the opset to 21 without converting the nodes.
    model = version_converter.convert_version(onnx.load(source), 21)
    quantizer = MatMulNBitsQuantizer(model, block_size=32, **BLOCKED_FORMS[form])
    quantizer.process()
    onnx.save(quantizer.model.model, target)


def quantize(
    source: Path, target: Path, form: str, batches: list[Feed] | None = None, seven_bits: bool = False
) -> None:
    """`form` is dynamic, qdq or operator, in which activations are u8 and weights s8 for each channel; or a key of
    BLOCKED_FORMS.

    Without `batches`, calibration is on random inputs. Weights of `seven_bits` cannot saturate a pair's 16-bit sum.
    """
    if form in BLOCKED_FORMS:
        _quantize_blocks(source, target, form)
        return
    if form == "dynamic":
        quantize_dynamic(source, target, per_channel=True, reduce_range=seven_bits, weight_type=QuantType.QInt8)
        return
    signature = read_signature(source)
    quantize_static(
        source,
        target,
        _Calibration(batches or [make_feed(signature, 1, 64, seed=100 + index) for index in range(4)]),
        quant_format=QuantFormat.QDQ if form == "qdq" else QuantFormat.QOperator,
        per_channel=True,
        reduce_range=seven_bits,
        activation_type=QuantType.QUInt8,
        weight_type=QuantType.QInt8,
        # A mask's lowest finite value leaves no range for what it is added to.
        op_types_to_quantize=["MatMul", "Gemm"] if "attention_mask" in signature else None,
    )
