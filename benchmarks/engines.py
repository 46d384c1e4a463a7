"""How each engine is set up. A worker imports only the engine that it runs, so its memory is that engine's."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Feed = dict[str, NDArray[Any]]


@dataclass
class Loaded:
    run: Callable[[Feed], list[NDArray[Any]]]
    # Further facts for the report, asked for after the timing.
    describe: Callable[[], dict[str, Any]] = dict


def load_qfuse(path: str, feed: Feed, threads: int, **options: Any) -> Loaded:
    import qfuse

    # As qfuse-run does.
    model = qfuse.compile(path, threads, **options)

    def describe() -> dict[str, Any]:
        operations = sum(event["operations"] for event in model.profile(feed))
        implementations = sorted({kernel["implementation"] for kernel in model.report["kernels"]})
        return {"fused": model.report["fused"], "operations": operations, "implementations": implementations}

    return Loaded(model.run, describe)


def load_ort(
    path: str, feed: Feed, threads: int, extents: dict[str, int], exact: bool = False, optimize: bool = True
) -> Loaded:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    levels = onnxruntime.GraphOptimizationLevel
    options.graph_optimization_level = levels.ORT_ENABLE_ALL if optimize else levels.ORT_DISABLE_ALL
    if exact:
        options.add_session_config_entry("session.x64quantprecision", "1")
    # Fixed shapes let it fold the shape arithmetic.
    for name, extent in extents.items():
        options.add_free_dimension_override_by_name(name, extent)
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return Loaded(lambda feed: session.run(None, feed))


def load_provider(path: str, feed: Feed, threads: int) -> Loaded:
    import onnxruntime
    import qfuse.onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    session = onnxruntime.InferenceSession(path, options, providers=qfuse.onnxruntime.register())
    if all(group.ep_name != qfuse.onnxruntime.NAME for group in session.get_provider_graph_assignment_info()):
        raise RuntimeError("qfuse has taken no node")
    return Loaded(lambda feed: session.run(None, feed))


def load_openvino(path: str, feed: Feed, threads: int, precision: str = "f32") -> Loaded:
    import openvino

    core = openvino.Core()
    model = core.read_model(path)
    model.reshape({name: list(value.shape) for name, value in feed.items()})
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
    settings["INFERENCE_PRECISION_HINT"] = precision
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    return Loaded(lambda feed: list(request.infer(feed, share_inputs=True, share_outputs=True).to_tuple()))


def load_iree(path: str, feed: Feed, threads: int) -> Loaded:
    import iree.runtime

    iree.runtime.flags.parse_flags(f"--task_topology_group_count={threads}")
    module = iree.runtime.load_vm_flatbuffer_file(path, driver="local-task")

    def run(feed: Feed) -> list[NDArray[Any]]:
        results = module["main"](*feed.values())
        return [result.to_host() for result in (results if isinstance(results, tuple | list) else [results])]

    return Loaded(run)


def load_copy(path: str, feed: Feed, threads: int, traffic: int) -> Loaded:
    """A plain copy between buffers that exist already, which reads and writes `traffic` bytes in all."""
    sources = [np.ones(traffic // 2 // threads, np.uint8) for _ in range(threads)]
    targets = [np.ones_like(source) for source in sources]
    pool = ThreadPoolExecutor(threads)

    def run(feed: Feed) -> list[NDArray[Any]]:
        list(pool.map(np.copyto, targets, sources))
        return []

    return Loaded(run)


# The module to import before the clock starts, and the loader.
LOADERS: dict[str, tuple[str, Callable[..., Loaded]]] = {
    "qfuse": ("qfuse", load_qfuse),
    "ort": ("onnxruntime", load_ort),
    "provider": ("qfuse.onnxruntime", load_provider),
    "openvino": ("openvino", load_openvino),
    "iree": ("iree.runtime", load_iree),
    "copy": ("numpy", load_copy),
}
