"""Each converter against each version of its op's schema.

A version's models are the op's node tests, restated in that version's attributes and inputs. Between them they must
have every attribute and input of the version.
"""

import copy
import dataclasses
import functools
import re

import numpy as np
import onnx
import pytest
import qfuse
from harness import ROOT, Graph, assert_close, reference, save, tool
from onnx import helper
from onnx.defs import OpSchema

from test.models import node_tests

PAGE = (ROOT / "docs/onnx-ops.md").read_text()
ROWS = re.findall(r"^\| (\w+) \| (\d+) ", PAGE, re.MULTILINE)
FIRST_OPSETS = {op: int(first) for op, first in ROWS if onnx.defs.has(op)}

# The attributes that later versions take as inputs of other names.
AS_ATTRIBUTE = {"K": "k", "constant_value": "value"}

# These hold kinds of tensors that are not supported.
REFUSED = {"sparse_value", "value_string", "value_strings"}


@dataclasses.dataclass
class Sample:
    """A node's inputs in order, each with its name in the schema, and the node test that it comes from."""

    inputs: list
    attributes: dict
    case: object = None


def own(attributes, **inputs):
    return Sample(list(inputs.items()), attributes)


IMAGE, ONE, ZERO = np.arange(25, dtype=np.float32).reshape(1, 1, 5, 5), np.float32(1), np.uint8(0)
TAPS, PIECES = IMAGE[..., :2, :2], [np.float32([1, 2]), np.float32([3, 5])]
WINDOW = {"kernel_shape": [2, 2], "strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 0, 1]}
CODES = {"x": IMAGE.astype(np.uint8), "w": TAPS.astype(np.uint8)}
SCAN_BODY = onnx.parser.parse_graph(
    "b (float[5] s, float[5] a) => (float[5] t, float[5] u) { t = Sub (a, s) u = Neg (t) }"
)
LOOP_BODY = onnx.parser.parse_graph(
    "b (int64 i, bool c, float[5, 5] s) => (bool d, float[5, 5] t) { d = Identity (c) t = Transpose (s) }"
)
ROWS, SCANNED = IMAGE[0] / 25, "initial_state_and_scan_inputs"
SCAN_ORDERS = {f"scan_{side}_{what}": [1] for side in ("input", "output") for what in ("axes", "directions")}


def recurrent(gates, functions, **attributes):
    """A cell of one unit with the attributes that all cells have, and a first state."""
    weights = np.linspace(-1, 1, 5 * gates, dtype=np.float32).reshape(1, gates, 5)
    attributes |= {"hidden_size": 1, "clip": 0.5, "activations": ["HardSigmoid"] + ["Tanh"] * (functions - 1)}
    attributes |= {"activation_alpha": [0.3], "activation_beta": [0.4]}
    inputs = {"X": ROWS, "W": weights, "R": weights[..., :1], "sequence_lens": np.int32([1] * 5)}
    return [own(attributes, **inputs, initial_h=ROWS[..., :1])]


REGIONS = {"X": IMAGE, "rois": np.float32([[0, 1, 7, 5]]), "batch_indices": np.int64([0])}
UNIFORM, NORMAL = {"low": -1.0, "high": 3.0, "seed": 1.0}, {"mean": 1.0, "scale": 2.0, "seed": 1.0}

# Only the types and shapes of these are compared; test_onnx_random.py checks their distributions.
RANDOM = re.compile("Random|Bernoulli|Multinomial")

# What the node tests leave out. A list is a sequence.
OWN_SAMPLES = {
    "ConcatFromSequence": [own({"axis": 1, "new_axis": 1}, input_sequence=PIECES)],
    "Constant": [
        own({"value_int": 3}),
        own({"value_ints": [1, 2]}),
        own({"value_float": 0.5}),
        own({"value_floats": [0.5, 2.0]}),
    ],
    "Conv": [own(WINDOW, X=IMAGE, W=TAPS, B=ONE[None])],
    "ConvInteger": [own(WINDOW, **CODES)],
    "ConvTranspose": [own(WINDOW, X=IMAGE, W=TAPS, B=ONE[None])],
    "DeformConv": [own(WINDOW | {"group": 1}, X=IMAGE, W=TAPS, offset=np.full((1, 8, 3, 4), 0.25, np.float32))],
    "DepthToSpace": [own({"blocksize": 2}, input=IMAGE[..., :4, :4].reshape(1, 4, 2, 2))],
    "DFT": [own({}, input=IMAGE[0, ..., :2], dft_length=np.int64(7))],
    "GRU": recurrent(3, 2, linear_before_reset=1),
    "Loop": [own({"body": LOOP_BODY}, M=np.int64(3), cond=np.True_, v_initial=ROWS[0])],
    "LSTM": recurrent(4, 3, input_forget=1),
    "MaxUnpool": [own({"kernel_shape": [3, 3], "pads": [1, 1, 0, 0]}, X=TAPS, I=np.int64([[[[0, 2], [6, 8]]]]))],
    "Multinomial": [own({"sample_size": 3, "seed": 1.0, "dtype": onnx.TensorProto.INT64}, input=IMAGE[0, 0])],
    "QLinearConv": [
        own(
            WINDOW,
            **CODES,
            **{f"{tensor}_scale": ONE for tensor in "xwy"},
            **{f"{tensor}_zero_point": ZERO for tensor in "xwy"},
            B=np.int32([-40]),
        )
    ],
    "RandomNormal": [own(NORMAL | {"shape": [2, 3]})],
    "RandomNormalLike": [own(NORMAL | {"dtype": onnx.TensorProto.DOUBLE}, input=IMAGE)],
    "RandomUniform": [own(UNIFORM | {"shape": [2, 3]})],
    "RandomUniformLike": [own(UNIFORM | {"dtype": onnx.TensorProto.DOUBLE}, input=IMAGE)],
    "RoiAlign": [own({"output_height": 2, "output_width": 3, "spatial_scale": 0.5}, **REGIONS)],
    "RNN": recurrent(1, 1),
    "Scan": [
        Sample([(SCANNED, ROWS[0, 0]), (SCANNED, ROWS[0])], {"body": SCAN_BODY, "num_scan_inputs": 1} | SCAN_ORDERS),
        Sample(
            [("sequence_lens", np.int64([3])), (SCANNED, ROWS[:, 0]), (SCANNED, ROWS)],
            {"body": SCAN_BODY, "num_scan_inputs": 1, "directions": [1]},
        ),
    ],
    "SequenceAt": [own({}, input_sequence=PIECES, position=np.int64(-1))],
    "SequenceConstruct": [own({}, inputs=IMAGE)],
    "SequenceEmpty": [own({"dtype": onnx.TensorProto.INT32})],
    "SequenceInsert": [own({}, input_sequence=PIECES, tensor=PIECES[0], position=np.int64(0))],
    "SequenceLength": [own({}, input_sequence=PIECES)],
    "SplitToSequence": [own({"axis": 2}, input=IMAGE, split=np.int64(2))],
}


@functools.cache
def samples_by_op():
    samples = {op: list(OWN_SAMPLES.get(op, [])) for op in FIRST_OPSETS}
    for case in node_tests.cases().values():
        [node, *others], [(inputs, outputs)] = case.model.graph.node, case.data_sets
        if others or "_expanded" in case.name or node.domain or node.op_type not in samples:
            continue
        if not all(isinstance(x, np.ndarray | np.generic | onnx.TensorProto) for x in [*inputs, *outputs]):
            continue
        inputs = node_tests.to_arrays(inputs)
        if all(x.dtype.kind in "fiub" and x.dtype.isbuiltin == 1 for x in [*inputs, *node_tests.to_arrays(outputs)]):
            formal = onnx.defs.get_schema(node.op_type, case.model.opset_import[0].version).inputs
            given = dict(zip([value.name for value in case.model.graph.input], inputs, strict=True))
            named = [(formal[min(i, len(formal) - 1)].name, given[name]) for i, name in enumerate(node.input) if name]
            attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
            samples[node.op_type].append(Sample(named, attributes, case))
    return samples


def takes(schema, formal, value):
    if isinstance(value, list):
        return True
    element = onnx.TensorProto.DataType.Name(helper.np_dtype_to_tensor_dtype(value.dtype)).lower()
    return f"tensor({element})" in formal.types


def restate(sample, schema):
    """The sample as the version has it, or None if the version cannot say the same."""
    attributes, inputs = dict(sample.attributes), []
    # Version 29 of these ops has widened what an attribute or an input may hold.
    if schema.since_version < 29 and (
        (schema.name.startswith("Scatter") and attributes.get("reduction") == b"mean")
        or (schema.name == "Gemm" and dict(sample.inputs)["A"].ndim != 2)
    ):
        return None
    formals = {formal.name: formal for formal in schema.inputs}
    for position, (name, value) in enumerate(sample.inputs):
        if attribute := schema.attributes.get(AS_ATTRIBUTE.get(name, name)):
            kind = attribute.type.name
            attributes[attribute.name] = (
                value.tolist() if kind.endswith("S") else (float if kind == "FLOAT" else int)(value.item())
            )
            continue
        # A few inputs have been renamed, and have kept their places.
        if name not in formals and schema.name == "BatchNormalization":
            name = schema.inputs[position].name
        if name not in formals or not takes(schema, formals[name], value):
            return None
        inputs.append((name, value))
    if schema.name == "Resize" and schema.since_version == 11:
        inputs += [(name, np.float32([])) for name in ("roi", "scales") if name not in dict(inputs)]
    if "consumed_inputs" in schema.attributes:
        attributes["consumed_inputs"] = [0]
    needed = {name for name, formal in formals.items() if formal.option != OpSchema.FormalParameterOption.Optional}
    needed |= {name for name, attribute in schema.attributes.items() if attribute.required}
    if (
        attributes.keys() - schema.attributes.keys()
        or needed - {*attributes, *dict(inputs)}
        or [] in attributes.values()
    ):
        return None
    return Sample(inputs, attributes, sample.case)


def model_of(schema, sample, **more):
    """The node and its feed. Only the first input is left to run time."""
    g, feed, operands = Graph(schema.since_version), {}, []
    for formal in schema.inputs:
        operands += [value for name, value in sample.inputs if name == formal.name] or [None]
    while operands and operands[-1] is None:
        operands.pop()
    if operands and not isinstance(operands[0], list | None):
        feed["x"] = np.asarray(operands[0])
        operands[0] = g.input("x", feed["x"].dtype, feed["x"].shape)
    operands = [g.SequenceConstruct(*x) if isinstance(x, list) else x for x in operands]
    count = len(sample.case.model.graph.node[0].output) if sample.case else 1 + (schema.name == "Scan")
    results = getattr(g, schema.name)(*operands, outputs=min(count, schema.max_output), **sample.attributes, **more)
    if sample.case:
        results = [
            ours for ours, theirs in zip(results, sample.case.model.graph.node[0].output, strict=False) if theirs
        ]
    if all(kind.startswith("seq") for kind in schema.outputs[0].types):
        results = [g.SequenceLength(results[0])]
    return g.model(*results), feed


def expect(schema, sample, model, feed):
    """A node test's own outputs hold for its version, and for those that ONNX Runtime has no kernel for."""
    if not sample.case:
        # Version 22 only added bf16 to these, and ONNX Runtime has no kernel for it.
        if schema.since_version == 22 and (RANDOM.match(schema.name) or schema.name == "RoiAlign"):
            model = copy.deepcopy(model)
            model.opset_import[0].version = 21
        return reference(model, feed)
    if (
        onnx.defs.get_schema(schema.name, sample.case.model.opset_import[0].version).since_version
        != schema.since_version
    ):
        try:
            return reference(model, feed)
        except Exception as error:
            assert type(error).__module__.startswith("onnxruntime")
    return node_tests.to_arrays(sample.case.data_sets[0][1])


def translate(model, folder):
    done = tool("qfuse-translate", "--import-onnx", save(model, folder))
    assert done.returncode == 0, done.stderr
    return done.stdout


def check_version(schema, folder):
    defaults = {
        name: helper.get_attribute_value(attribute.default_value)
        for name, attribute in schema.attributes.items()
        if attribute.default_value.type
    }
    missing = {*schema.attributes, *(formal.name for formal in schema.inputs), "the op"} - REFUSED
    samples = [restated for sample in samples_by_op()[schema.name] if (restated := restate(sample, schema))]
    first = None
    for sample in samples:
        shown = {*sample.attributes, *dict(sample.inputs), "the op"}
        if not shown & missing:
            continue
        model, feed = model_of(schema, sample)
        try:
            outputs = qfuse.compile(model, threads=1).run(feed)
        except qfuse.Error:
            # The node tests check that such a refusal is for a stated limit.
            if sample.case and node_tests.run_test(sample.case)[0] == "refused":
                continue
            raise
        for got, want in zip(outputs, expect(schema, sample, model, feed), strict=False):
            if RANDOM.match(schema.name):
                assert (got.dtype, got.shape) == (want.dtype, want.shape)
            else:
                assert_close(got, want, 1e-3)
        missing -= shown
        first = first or sample

        # The converter's defaults are the schema's, and may be written out.
        if absent := {name: value for name, value in defaults.items() if name not in sample.attributes}:
            assert translate(model_of(schema, sample, **absent)[0], folder) == translate(model, folder)
            missing -= absent.keys()
    assert not missing

    with pytest.raises(qfuse.Error, match="the attribute 'novelty' is not supported"):
        qfuse.compile(model_of(schema, first, novelty=1)[0])


@pytest.mark.parametrize("op", FIRST_OPSETS)
def test_every_version(op, tmp_path):
    opsets = range(FIRST_OPSETS[op], onnx.defs.onnx_opset_version() + 1)
    schemas = [onnx.defs.get_schema(op, opset) for opset in opsets if onnx.defs.has(op, opset)]
    for version, schema in {schema.since_version: schema for schema in schemas}.items():
        # A deprecation ends an op, unless a new definition follows.
        if not (schema.deprecated and schemas[-1].deprecated):
            try:
                check_version(schema, tmp_path)
            except BaseException as error:
                error.add_note(f"in version {version}")
                raise


def test_the_newest_opset_is_the_package_s():
    assert f"up to opset {onnx.defs.onnx_opset_version()}," in PAGE
