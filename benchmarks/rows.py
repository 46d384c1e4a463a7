"""What is measured: the rows of the tables, and the engines that run each."""

import fnmatch
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import onnx

from test.models import catalog

from . import graphs
from .cpu import Cpu


@dataclass(frozen=True)
class Engine:
    name: str
    # A key of `engines.LOADERS`.
    kind: str
    options: dict[str, Any] = field(default_factory=dict)
    # What it loads: the row's "model", its "float" original, or what `files.obtain` makes of it.
    file: str = "model"
    # Whether qfuse is compared with it, where its answer proves as accurate.
    peer: bool = False
    # A mode of qfuse that gives up exact sums as the peers' defaults do, and so is compared with every peer.
    saturates: bool = False
    # The CPUs on which it runs without being named.
    suits: Callable[[Cpu], bool] = lambda cpu: True
    threads: int | None = None
    # Another row with the same inputs, whose model it runs in this row's rounds.
    row: str = ""


QFUSE = Engine("qfuse", "qfuse")
UNFUSED = Engine("qfuse-unfused", "qfuse", {"disable": "all"})
ONEDNN = Engine("qfuse-onednn", "qfuse", {"kernels": "onednn"})
AHEAD = Engine("qfuse-ahead", "qfuse", file="library")
ONE_THREAD = Engine("qfuse-1-thread", "qfuse", threads=1)
FLOAT = Engine("qfuse-f32", "qfuse", file="float")
FULL = Engine("qfuse-full", "qfuse", row="attention-2048")
SATURATING = Engine("qfuse-saturating", "qfuse", {"int8": "saturating"}, saturates=True, suits=lambda cpu: not cpu.vnni)
BASELINE = Engine("qfuse-baseline", "qfuse")
ORT = Engine("ort", "ort", peer=True)
ORT_OFFLINE = Engine("ort-offline", "ort", file="optimized", peer=True)
ORT_EXACT = Engine("ort-exact", "ort", {"exact": True}, peer=True)
OPENVINO = Engine("openvino", "openvino", peer=True)
OPENVINO_BF16 = Engine("openvino-bf16", "openvino", {"precision": "bf16"}, peer=True, suits=lambda cpu: cpu.bf16)
IREE = Engine("iree", "iree", file="iree", peer=True)
COPY = Engine("copy", "copy", peer=True)
REFERENCE = Engine("reference", "ort", {"optimize": False}, file="float")


def in_bf16(engine: Engine) -> Engine:
    return replace(engine, options=engine.options | {"precision": "bf16"})


@dataclass(frozen=True)
class Row:
    name: str
    section: str
    engines: tuple[Engine, ...]
    # A name in the model suite, or of what `build` makes.
    model: str
    build: Callable[[], onnx.ModelProto] | None = None
    batch: int = 1
    length: int = 0
    past: int = 0
    # The model that an int8 one was made from. With `build`, that makes this one, which is then quantized statically.
    float_model: str = ""
    # The `model_type` of ONNX Runtime's offline transformer optimizer.
    transformer: str = ""
    # Multiplies and adds in a call; 0 leaves it to qfuse's profile.
    operations: int = 0
    # The bytes that a call reads and writes.
    traffic: int = 0
    # Lengths whose first call is timed, once the row's own is warm.
    new_lengths: tuple[int, ...] = ()
    # Adds an engine without each fusion that the model has.
    each_fusion: bool = False
    # Whether its engines compute a float model in bf16.
    bf16: bool = False
    # Whether each engine is confined to two CPUs, and timed both alone and beside a process that holds one.
    neighbor: bool = False

    @property
    def arithmetic(self) -> str:
        """The type of its products, whose peak rate it is compared with."""
        return "int8" if self.float_model else "bf16" if self.bf16 else "f32"

    def suits(self, cpu: Cpu) -> bool:
        """Whether it runs on the CPU without being named."""
        return {"iree": False, "bf16": cpu.bf16, "products": cpu.vnni}.get(self.section, True)


# The int8 rows whose geometric mean is judged.
INT8_HEADLINE = (
    "minilm-int8-dynamic",
    "bert-base-int8-dynamic",
    "bert-base-int8-qdq",
    "resnet-50-int8-qdq",
    "mobilenet-v2-int8-qdq",
)
ATTENTION_HEADLINE = "attention-384", "attention-2048"


def _network(section: str, model: str, batch: int = 1, length: int = 0, transformer: str = "") -> Row:
    engines = (QFUSE, BASELINE, UNFUSED, ONEDNN, ORT, *([ORT_OFFLINE] if transformer else []), OPENVINO)
    name = f"{model}-{batch}x{length}" if length else model
    return Row(name, section, engines, model, batch=batch, length=length, transformer=transformer)


def _networks() -> Iterator[Row]:
    for batch, length in (1, 16), (1, 128), (1, 512), (8, 128):
        yield _network("f32", "minilm", batch, length, "bert")
    bert = _network("f32", "bert-base", 1, 128, "bert")
    yield replace(bert, engines=(*bert.engines, AHEAD, ONE_THREAD))
    yield _network("f32", "bert-base", 1, 384, "bert")
    yield _network("f32", "resnet-50")
    yield _network("f32", "densenet-121")
    yield _network("f32-more", "vit-base", transformer="vit")
    yield _network("f32-more", "mobilenet-v2")
    yield replace(_network("f32-more", "distilgpt2", 1, 128, "gpt2"), name="distilgpt2-prefill")
    yield replace(_network("f32-more", "distilgpt2-cache", 1, 1, "gpt2"), name="distilgpt2-decode", past=128)

    engines: tuple[Engine, ...] = (
        QFUSE,
        BASELINE,
        SATURATING,
        ONEDNN,
        FLOAT,
        ORT,
        ORT_EXACT,
        OPENVINO,
        OPENVINO_BF16,
    )
    forms = {"minilm": "dynamic", "bert-base": "dynamic qdq", "resnet-50": "qdq operator", "mobilenet-v2": "qdq"}
    for model in forms:
        for form in forms[model].split():
            yield Row(f"{model}-int8-{form}", "int8", engines, f"{model}-int8-{form}", length=128, float_model=model)

    engines = *map(in_bf16, (QFUSE, BASELINE, ONEDNN)), FLOAT, OPENVINO_BF16
    for model, length in ("resnet-50", 0), ("bert-base", 128):
        yield Row(f"{model}-bf16", "bf16", engines, model, length=length, bf16=True)


def make_products(height: int, width: int, inner: int) -> Row:
    name = f"products-{height}x{width}x{inner}"
    return Row(
        name,
        "products",
        (QFUSE, BASELINE, SATURATING, ONEDNN, ORT, ORT_EXACT, OPENVINO),
        f"{name}-int8",
        partial(graphs.products, height, width, inner),
        float_model=name,
        operations=2 * graphs.PRODUCTS * height * width * inner,
    )


def _kernels() -> Iterator[Row]:
    for sizes in (128, 384, 1536), (128, 768, 768), (128, 768, 3072), (1024, 768, 3072):
        yield make_products(*sizes)
    for length, causal in (384, False), (2048, False), (2048, True):
        name = f"attention-{length}" + "-causal" * causal
        pairs = length * (length + 1) // 2 if causal else length**2
        yield Row(
            name,
            "attention",
            (QFUSE, BASELINE, UNFUSED, ONEDNN, *[FULL] * causal, ORT, OPENVINO),
            name,
            partial(graphs.attention, length, causal),
            operations=4 * graphs.HEADS * graphs.HEAD_SIZE * pairs,
        )
    for name, build, width in (
        ("bn-relu", graphs.bn_relu, 4 + 4),
        ("quantize-transpose", partial(graphs.transpose, True), 4 + 1),
        ("transpose-dequantize", partial(graphs.transpose, False), 1 + 4),
    ):
        traffic = width * math.prod(graphs.IMAGES)
        engines = QFUSE, UNFUSED, ONEDNN, replace(ORT, peer=False), replace(COPY, options={"traffic": traffic})
        yield Row(name, "memory", engines, name, build, traffic=traffic)


def _applications() -> Iterator[Row]:
    for model in catalog.select(["ort", "applications"]):
        yield Row(model.name, "applications", (QFUSE, BASELINE, ORT), model.name, length=128)


def _all() -> Iterator[Row]:
    rows = {row.name: row for row in (*_networks(), *_applications(), *_kernels())}
    yield from rows.values()
    for name in "minilm-1x128", "resnet-50", "minilm-int8-dynamic", "resnet-50-int8-qdq":
        engines = QFUSE, ONEDNN, ORT
        yield replace(rows[name], name=f"busy-{name}", section="busy", engines=engines, neighbor=True)
    for name in "minilm-1x128", "resnet-50", "densenet-121", "minilm-int8-dynamic", "resnet-50-int8-qdq":
        yield replace(rows[name], name=f"fusions-{name}", section="fusions", engines=(QFUSE,), each_fusion=True)
    for model in "minilm", "bert-base":
        yield Row(f"lengths-{model}", "lengths", (QFUSE,), model, length=128, new_lengths=(7, 61, 203, 331))
    for name in "minilm-1x128", "resnet-50":
        yield replace(rows[name], name=f"iree-{name}", section="iree", engines=(QFUSE, IREE))


ROWS = list(_all())


def is_headline(row: Row) -> bool:
    return row.section in ("f32", "bf16", "products", "busy") or row.name in INT8_HEADLINE + ATTENTION_HEADLINE


def keep_compared(row: Row, cpu: Cpu) -> Row:
    """The row without the engines that only explain qfuse's time, which no headline target needs."""
    kept = [QFUSE.name, SATURATING.name, BASELINE.name]
    # Where the CPU has an instruction for the row's arithmetic, this shows whether the default is the right one.
    if row.neighbor or {"int8": cpu.vnni, "bf16": cpu.bf16}.get(row.arithmetic):
        kept.append(ONEDNN.name)
    return replace(row, engines=tuple(engine for engine in row.engines if engine.peer or engine.name in kept))


def get_source(row: Row, engine: Engine) -> Row:
    """The row whose model the engine runs."""
    return next((other for other in ROWS if other.name == engine.row), row)


def matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatch.fnmatch(name, pattern) for pattern in patterns)


def select(patterns: list[str]) -> list[Row]:
    """The rows whose name or section matches one of the shell patterns."""
    for pattern in patterns:
        if not any(matches(row.name, [pattern]) or row.section == pattern for row in ROWS):
            raise SystemExit(f"error: no row or section matches '{pattern}'; see --list")
    return [row for row in ROWS if matches(row.name, patterns) or row.section in patterns]
