"""The results of `jax.export`, which hold a module and say how to call it."""

from typing import Any

import numpy as np

from .._native import Error
from .program import Interface, Program, translate
from .reading import parse
from .types import DType, TensorType


def deserialize(contents: bytes, name: str) -> Any:
    try:
        from jax import export

        return export.deserialize(bytearray(contents))
    except ImportError as cause:
        raise Error(f"{name} is a serialized jax.export; to read it, pip install jax flatbuffers ({cause})") from None
    except Exception as cause:  # The reader of flatbuffers raises whatever a bad offset leads to.
        raise Error(f"{name}: JAX cannot read this as a serialized jax.export: {cause}") from None


def translate_export(exported: Any, name: str) -> Program:
    # An export for several platforms first takes the index of one.
    platforms = list(exported.platforms)
    first = int(len(platforms) > 1)
    bound = {0: np.array(platforms.index("cpu") if "cpu" in platforms else 0)} if first else {}
    kept = {index: first + position for position, index in enumerate(exported.module_kept_var_idx)}
    dims = {position: [str(extent) for extent in exported.in_avals[i].shape] for i, position in kept.items()}
    # JAX drops unused arguments from the module, but a caller still passes them.
    unused = {i: _get_type(aval) for i, aval in enumerate(exported.in_avals) if i not in kept}
    return translate(parse(bytes(exported.mlir_module_serialized), name), name, Interface(bound, dims, unused))


def _get_type(aval: Any) -> TensorType:
    import jax

    if jax.dtypes.issubdtype(aval.dtype, jax.dtypes.prng_key):
        aval = jax.eval_shape(jax.random.key_data, aval)
    shape = tuple(extent if isinstance(extent, int) else None for extent in aval.shape)
    return TensorType(shape, DType.of(aval.dtype))
