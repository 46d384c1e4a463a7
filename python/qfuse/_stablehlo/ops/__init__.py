"""The converters, in a file for each family of ops. Importing a file registers its converters."""

from . import calls, control_flow, elementwise, indexing, movement, products, reductions, sorting, special  # noqa: F401
from .quantization import dequantize, quantize

__all__ = ["dequantize", "quantize"]
