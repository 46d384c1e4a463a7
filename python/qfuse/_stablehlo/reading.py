"""What jaxlib's parser and bindings give: modules, constants and places."""

import codecs
import os
import re
from typing import Any

import numpy as np
from jaxlib.mlir import ir, passmanager
from jaxlib.mlir._mlir_libs import _jax_mlir_ext
from jaxlib.mlir.dialects import chlo, sdy, stablehlo

from .._arrays import Array
from .._native import Error
from .types import TensorType, Unsupported

BYTECODE = b"ML\xefR"
PORTABLE = re.compile(re.escape(BYTECODE) + b".StableHLO_v", re.DOTALL)
_HEX = re.compile(r'"0x([0-9A-F]*)"')


def run_passes(module: ir.Module, pipeline: str) -> None:
    stablehlo.register_stablehlo_passes()
    passmanager.PassManager.parse(f"builtin.module({pipeline})", module.context).run(module.operation)


def make_context() -> ir.Context:
    context, registry = ir.Context(), ir.DialectRegistry()
    context.enable_multithreading(False)
    _jax_mlir_ext.register_dialects(registry)
    context.append_dialect_registry(registry)
    context.load_all_available_dialects()
    for dialect in stablehlo, chlo, sdy:
        dialect.register_dialect(context)
    # jaxlib has the quant dialect, but loads it only for a pass that needs it.
    run_passes(ir.Module.parse("", context), "vhlo-legalize-to-stablehlo")
    return context


def parse(contents: bytes, name: str) -> ir.Module:
    """Reads text, bytecode or a portable artifact."""
    context = make_context()
    encoding = "utf-16" if contents.startswith((codecs.BOM_LE, codecs.BOM_BE)) else "utf-8-sig"
    try:
        if PORTABLE.match(contents):
            return stablehlo.deserialize_portable_artifact(context, contents)
        return ir.Module.parse(
            contents if contents.startswith(BYTECODE) else contents.decode(encoding, "replace"), context
        )
    except ir.MLIRError as cause:
        faults = [f"{describe(fault.location, name)}: {fault.message}" for fault in cause.error_diagnostics]
        raise Error("\n".join(faults) or f"{name}: {cause}") from None
    except ValueError as cause:
        known = f"this jaxlib reads StableHLO up to {stablehlo.get_current_version()}"
        raise Error(f"{name}: {cause}; the file is damaged, or too new: {known}") from None


def find_file(location: ir.Location) -> Any:
    """The innermost place in a file, or None."""
    if isinstance(location, ir.FileLineColLoc):
        return location
    if isinstance(location, ir.NameLoc):
        return find_file(location.child_loc)
    if isinstance(location, ir.CallSiteLoc):
        return find_file(location.callee) or find_file(location.caller)
    return next(filter(None, map(find_file, location.locations)), None) if isinstance(location, ir.FusedLoc) else None


def find_name(location: ir.Location) -> str:
    if isinstance(location, ir.NameLoc):
        return location.name_str
    if isinstance(location, ir.CallSiteLoc):
        return find_name(location.callee)
    return next(filter(None, map(find_name, location.locations)), "") if isinstance(location, ir.FusedLoc) else ""


def describe(location: ir.Location, name: str) -> str:
    """`name` is that of the module's own file, which the parser was not told."""
    file = find_file(ir.Location.from_attr(location.attr, location.context))
    if not file or not file.start_line:
        return name
    return f"{name if file.filename == '-' else os.path.basename(file.filename)}:{file.start_line}:{file.start_col}"


def read_constant(attribute: ir.Attribute, type_: TensorType) -> Array:
    """A view of the attribute's own data, where the bindings give one."""
    dtype, shape = type_.dtype.numpy, tuple(extent or 0 for extent in type_.shape)
    is_resource = not isinstance(attribute, ir.DenseElementsAttr)
    if not is_resource and type_.dtype.name != "bf16":
        return np.asarray(attribute).view(dtype)

    # The bindings give the bytes of neither bf16 nor resources, but print them in hexadecimal.
    with attribute.context, ir.Location.unknown():
        holder = ir.Operation.create("builtin.module", attributes={"qfuse.value": attribute}, regions=1)
        text = holder.get_asm(print_generic_op_form=True)
        holder.erase()
    if is_resource and "dense_resource<" not in text:
        raise Unsupported("a value that is not dense")
    if digits := _HEX.search(text):
        # A resource starts with its alignment.
        data = memoryview(bytes.fromhex(digits[1]))[4 * is_resource :]
        if len(data) != np.prod(shape, dtype=object) * dtype.itemsize:
            raise Unsupported("data that does not match its shape")
        return np.frombuffer(data, dtype).reshape(shape)
    if is_resource:
        raise Unsupported("data that was left out of the file")
    literals = re.findall(r"[^\[\], ]+", text.partition("dense<")[2].partition(">")[0])
    numbers = [np.uint16(int(x, 16)).view(dtype) if "x" in x else float(x) for x in literals]
    array = np.array(numbers, dtype)
    return np.broadcast_to(array[0], shape) if array.size == 1 else array.reshape(shape)
