"""Makes a failing case small: fewer feeds, outputs and nodes, then smaller extents, then plainer values."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial

import numpy as np
import onnx
from onnx import numpy_helper

from .bounds import Array, Bounds
from .case import Case, declare, rebuild
from .reference import evaluate


def _fewer_feeds(case: Case) -> Iterator[Case]:
    if len(case.feeds) > 1:
        yield from (Case(case.model, [feed]) for feed in case.feeds)


def _with_static_inputs(case: Case, names: set[str]) -> Case:
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    for value in model.graph.input:
        if value.name in names and len({feed[value.name].shape for feed in case.feeds}) == 1:
            array = case.feeds[0][value.name]
            value.CopyFrom(declare(value.name, array.dtype, array.shape))
    return Case(model, case.feeds)


def _cut(case: Case, outputs: Mapping[str, Bounds], names: Iterable[str]) -> Iterator[Case]:
    """With the named values as inputs."""
    values = [dict(evaluate(case.model, feed)) for feed in case.feeds]
    with np.errstate(all="ignore"):
        cuts = {name: [np.asarray(by_name[name].sample()) for by_name in values] for name in names}
    cut = rebuild(case, outputs, cuts)
    yield _with_static_inputs(cut, set(cuts))
    yield cut


def _fewer_outputs(case: Case, culprit: str) -> Iterator[Case]:
    """Keeps the wrong output, and then those too that it is computed from."""
    graph, values = case.model.graph, dict(evaluate(case.model, case.feeds[0]))
    names = [output.name for output in graph.output]
    if len(names) == 1:
        return
    if culprit in names:
        alone = rebuild(case, {culprit: values[culprit]})
        yield alone
        sources = {name for node in alone.model.graph.node for name in node.output}.intersection(names)
        if len(sources) > 1:
            yield from _cut(case, {culprit: values[culprit]}, sorted(sources - {culprit}))
    size = len(names)
    while size := size // 2:
        for start in range(0, len(names), size):
            yield rebuild(case, {name: values[name] for name in names[:start] + names[start + size :]})


def _fewer_nodes(case: Case) -> Iterator[Case]:
    graph, values = case.model.graph, dict(evaluate(case.model, case.feeds[0]))
    outputs = {output.name: values[output.name] for output in graph.output}
    inner = [node for node in graph.node if not outputs.keys() & node.output]
    yield from (rebuild(case, {node.output[0]: values[node.output[0]]}) for node in inner)
    for node in reversed(inner):
        yield from _cut(case, outputs, node.output)


def _fixed_shapes(case: Case) -> Iterator[Case]:
    fixed = _with_static_inputs(case, {value.name for value in case.model.graph.input})
    if fixed.model != case.model:
        yield fixed


def _arrays(case: Case) -> Iterator[tuple[str, Array]]:
    """The constants and the inputs, but for those that hold axes and shapes."""
    constants = [(tensor.name, numpy_helper.to_array(tensor)) for tensor in case.model.graph.initializer]
    return (entry for entry in (*case.feeds[-1].items(), *constants) if entry[1].dtype != np.int64)


def _with_arrays(case: Case, arrays: Mapping[str, Array]) -> Case:
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    for tensor in model.graph.initializer:
        if tensor.name in arrays:
            tensor.CopyFrom(numpy_helper.from_array(arrays[tensor.name], tensor.name))
    feed = {name: arrays.get(name, array) for name, array in case.feeds[-1].items()}
    for value in model.graph.input:
        for dim, extent in zip(value.type.tensor_type.shape.dim, feed[value.name].shape, strict=True):
            if dim.HasField("dim_value"):
                dim.dim_value = extent
    return Case(model, [*case.feeds[:-1], feed])


def _smaller_extents(case: Case) -> Iterator[Case]:
    """Crops all axes of one extent alike, since those are the ones that may have to agree."""
    if len(case.feeds) > 1:
        return
    arrays = dict(_arrays(case))
    for extent in sorted({extent for array in arrays.values() for extent in array.shape if extent > 1}, reverse=True):
        for part in (slice(1), slice((extent + 1) // 2), slice(extent // 2, None)):
            cropped = {
                name: array[tuple(part if own == extent else slice(None) for own in array.shape)].copy()
                for name, array in arrays.items()
                if extent in array.shape
            }
            yield _with_arrays(case, cropped)


def _plainer_values(case: Case) -> Iterator[Case]:
    """What is left of a hostile value afterward is needed for the failure."""
    for name, array in _arrays(case):
        if array.dtype.kind != "f":
            continue
        is_odd = ~((abs(array) < 50) & (abs(array) > 1e-4)) & (array != 0)
        places = np.flatnonzero(is_odd)
        for chosen in (places, places[: places.size // 2], places[places.size // 2 :])[: 3 if places.size > 1 else 1]:
            if chosen.size:
                plainer = array.copy()
                plainer.flat[chosen] = 1
                yield _with_arrays(case, {name: plainer})


def shrink(case: Case, culprit: str, still_fails: Callable[[Case], bool], attempts: int) -> Case:
    """`culprit` names the wrong output, if there is one. `still_fails` must be false for a case that is not valid."""
    fewer_outputs = partial(_fewer_outputs, culprit=culprit)
    for step in (_fewer_feeds, fewer_outputs, _fewer_nodes, _fixed_shapes, _smaller_extents, _plainer_values):
        candidates = step(case)
        while attempts and (candidate := next(candidates, None)):
            attempts -= 1
            if still_fails(candidate):
                case, candidates = candidate, step(candidate)
    return case
