"""Quantizes a model with ONNX Runtime's tool."""

from pathlib import Path

from onnxruntime.quantization import QuantFormat, QuantType, quantize_dynamic, quantize_static

from .inputs import Feed, make_feed, read_signature


class _Calibration:
    def __init__(self, path: Path) -> None:
        signature = read_signature(path)
        self._feeds = (make_feed(signature, 1, 64, seed=100 + index) for index in range(4))

    def get_next(self) -> Feed | None:
        return next(self._feeds, None)


def quantize(source: Path, target: Path, form: str) -> None:
    """`form` is dynamic, qdq or operator. Activations are u8, and weights s8 for each channel."""
    if form == "dynamic":
        quantize_dynamic(source, target, per_channel=True, weight_type=QuantType.QInt8)
        return
    quantize_static(
        source,
        target,
        _Calibration(source),
        quant_format=QuantFormat.QDQ if form == "qdq" else QuantFormat.QOperator,
        per_channel=True,
        activation_type=QuantType.QUInt8,
        weight_type=QuantType.QInt8,
        # A mask's lowest finite value leaves no range for what it is added to.
        op_types_to_quantize=["MatMul", "Gemm"] if "attention_mask" in read_signature(source) else None,
    )
