"""Calls, composites and tuples, and the ops that mean nothing on one device."""

import re
from typing import Any

from ..arithmetic import Builder
from ..builder import Value
from ..node import CONVERTERS, Kind, Node, converts
from ..types import Unsupported


@converts("func.call", Kind.TRANSPARENT, "callee arg_attrs res_attrs no_inline")
def _call(b: Builder, n: Node) -> list[Any]:
    return n.translator.call(n.function(n.attribute("callee")), n.operands)


@converts("composite", Kind.TRANSPARENT, "name composite_attributes decomposition version")
def _composite(b: Builder, n: Node) -> Any:
    """A composite means what its decomposition does. CHLO's own are ops that an export has wrapped."""
    name = n.attribute("name").value
    if name == "chlo.erf" and len(n.operands) == 1 and n.types == [n.translator.type_of(n.op.operands[0])]:
        if n[0].dtype.is_float:
            return CONVERTERS[name].convert(b, n)
    return n.translator.call(n.function(n.attribute("decomposition")), n.operands)


@converts("tuple", Kind.STORAGE)
def _tuple(b: Builder, n: Node) -> list[Any]:
    return [tuple(n.operands)]


@converts("get_tuple_element", Kind.STORAGE, "index")
def _get_tuple_element(b: Builder, n: Node) -> list[Any]:
    return [n.operands[0][n.integer("index")]]


@converts("optimization_barrier sdy.sharding_constraint sdy.reshard", Kind.TRANSPARENT, "sharding")
@converts("@Sharding @LayoutConstraint @annotate_device_placement", Kind.TRANSPARENT)
def _identity(b: Builder, n: Node) -> list[Any]:
    if [x.type for x in n.op.operands] != [x.type for x in n.op.results]:
        raise Unsupported("results whose types are not those of its operands")
    return n.operands


@converts("@AllocateBuffer", Kind.STORAGE)
def _allocate(b: Builder, n: Node) -> Value:
    """The contents are open, but must not be what the memory held before."""
    shape = b.to_extents(n[0]) if n.operands else [extent or 0 for extent in n.type.shape]
    return b.broadcast(b.number(0, n.type.dtype), shape)


@converts("@shape_assertion", Kind.STORAGE, "error_message")
def _assert(b: Builder, n: Node) -> list[Value]:
    (holds,) = b.to_extents(n[0])
    if holds != 1:
        # The rest of JAX's message is a template for the extents, and a link.
        message = n.attribute("error_message").value.partition(" Obtained dimension")[0]
        b.require(b.to_boolean(holds), re.sub(r" ?\(= \{\d+\}\)", "", message))
    return []
