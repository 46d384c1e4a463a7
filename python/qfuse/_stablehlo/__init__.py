"""Imports StableHLO as primitives. jaxlib's parser reads it, so only this package's modules import jaxlib."""

import importlib
from typing import Any

from .. import _native
from .._native import Error


def import_model(model: Any, name: str) -> _native.Source:
    """`model` is a result of `jax.export`, or the contents of a file."""
    try:
        importlib.import_module("jaxlib.mlir.dialects.stablehlo")
    except ImportError as cause:
        raise Error(f"{name}: reading StableHLO needs jaxlib: pip install jax ({cause})") from None
    from . import exports, program, reading

    if isinstance(model, bytes):
        # A serialized export has no mark of its own, but holds a portable artifact.
        if model.startswith(reading.BYTECODE) or not reading.PORTABLE.search(model):
            return program.translate(reading.parse(model, name), name, program.Interface()).open()
        model = exports.deserialize(model, name)
    return exports.translate_export(model, name).open()
