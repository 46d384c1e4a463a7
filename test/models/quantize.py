"""Quantizes a model with ONNX Runtime's tool."""

from pathlib import Path

from onnxruntime.quantization import QuantFormat, QuantType, quantize_dynamic, quantize_static

from .inputs import Feed, make_feed, read_signature


class _Calibration:
    def __init__(self, batches: list[Feed]) -> None:
        self._feeds = iter(batches)

    def get_next(self) -> Feed | None:
        return next(self._feeds, None)


def quantize(
    source: Path, target: Path, form: str, batches: list[Feed] | None = None, seven_bits: bool = False
) -> None:
    """`form` is dynamic, qdq or operator. Activations are u8, and weights s8 for each channel.

    Without `batches`, calibration is on random inputs. Weights of `seven_bits` cannot saturate a pair's 16-bit sum.
    """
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
