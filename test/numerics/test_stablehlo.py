"""StableHLO files: their formats, their faults, and what JAX does not emit."""

import io
import pickle
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import qfuse
from harness import BUILD
from jax import export

X, W = np.float32([[1, -2, 3]]), np.arange(600, dtype=np.float32).reshape(3, 200) - 300


@pytest.fixture(scope="module")
def formats():
    function = jax.jit(lambda x: jax.nn.relu(x @ W))
    exported, module, bytecode = export.export(function)(X), function.lower(X).compiler_ir(), io.BytesIO()
    module.operation.write_bytecode(bytecode)
    return {
        "text": str(module).encode(),
        "generic": module.operation.get_asm(print_generic_op_form=True).encode(),
        "windows": str(module).replace("\n", "\r\n").encode("utf-16"),
        "bytecode": bytecode.getvalue(),
        "portable": exported.mlir_module_serialized,
        "export": bytes(exported.serialize()),
    }


def tool(name, *arguments, **keywords):
    return subprocess.run([BUILD / "bin" / name, *arguments], capture_output=True, **keywords)


@pytest.mark.parametrize("name", ["text", "generic", "windows", "bytecode", "portable", "export"])
def test_format(formats, tmp_path, name):
    (path := tmp_path / "model").write_bytes(formats[name])
    for source in path, formats[name]:
        model = qfuse.compile(source, threads=1, require="matmul_epilogue:1")
        np.testing.assert_array_equal(model.run([X])[0], np.maximum(X @ W, 0))
    assert pickle.loads(pickle.dumps(model)).inputs == model.inputs
    for other in "qfuse-run", "qfuse-opt":
        done = tool(other, path)
        assert done.returncode == 1 and b"this is StableHLO; convert it with qfuse-import-stablehlo" in done.stderr
    with pytest.raises(qfuse.Error):
        qfuse.compile(formats[name][: len(formats[name]) * 9 // 10 // 2 * 2])


def test_tool(formats, tmp_path):
    (path := tmp_path / "model.mlir").write_bytes(formats["text"])
    imported = tool("qfuse-import-stablehlo", input=formats["portable"], check=True).stdout
    assert b"qfuse.fused_matmul" in tool("qfuse-opt", "--qfuse-fuse", input=imported, check=True).stdout
    tool("qfuse-import-stablehlo", path, "-o", tmp_path / "out.mlirbc", check=True)
    assert (tmp_path / "out.mlirbc").read_bytes().startswith(b"ML\xefR")
    np.testing.assert_array_equal(qfuse.compile(tmp_path / "out.mlirbc").run([X])[0], np.maximum(X @ W, 0))
    (tmp_path / "deep.mlir").write_text("%0 = stablehlo.constant dense<" + "[" * 100_000)
    for arguments, message in [
        ([path, "-o", path], "would replace its model"),
        ([path, "-o", tmp_path / "out.onnx"], "not what .onnx stands for"),
        ([tmp_path / "absent"], "cannot read"),
        ([tmp_path / "deep.mlir"], "deep.mlir:1: brackets nest deeper"),
    ]:
        done = tool("qfuse-import-stablehlo", *arguments, text=True)
        assert done.returncode == 1 and done.stderr.startswith("error: ") and message in done.stderr


def test_without_jaxlib(formats, monkeypatch):
    monkeypatch.setitem(sys.modules, "jaxlib.mlir.dialects.stablehlo", None)
    with pytest.raises(qfuse.Error, match="needs jaxlib: pip install jax"):
        qfuse.compile(formats["text"])


def test_an_export_takes_all_its_arguments_on_any_platform():
    function = jax.jit(lambda unused, tree, key: tree["a"] - tree["b"])
    inputs = np.int8([1]), {"a": X, "b": X * 3}, jax.random.key(0)
    model = qfuse.compile(export.export(function, platforms=["tpu", "cpu"])(*inputs))
    assert [value.name for value in model.inputs] == ["", "tree['a']", "tree['b']", ""]
    np.testing.assert_array_equal(model.run([inputs[0], X, X * 3, np.uint32([0, 0])])[0], X * -2)


def test_a_bare_module_keeps_its_symbolic_axes_equal():
    spec = jax.ShapeDtypeStruct(export.symbolic_shape("n, 3"), np.float32)
    model = qfuse.compile(export.export(jax.jit(jnp.add))(spec, spec).mlir_module_serialized)
    assert model.inputs[0].shape == model.inputs[1].shape == ("axis 0 of input 0", 3)
    with pytest.raises(qfuse.Error, match="axis 0 of input 0"):
        model.run([X, np.vstack([X, X])])


def test_quantization():
    activations, weights = "!quant.uniform<u8:f32, 0.5:3>", "!quant.uniform<i8<-127:127>:f32:1, {0.25, 2.0}>"
    sums = "!quant.uniform<i8<-100:100>:f32, 1.0>"
    text = f"""func.func @main(%x: tensor<2x3xf32>) -> (tensor<2x3x{activations}>, tensor<2x2xf32>, tensor<2x2xf32>) {{
      %w = stablehlo.constant() {{value = dense<[[1, -2], [3, 4], [-5, 6]]> : tensor<3x2xi8>}}
          : () -> tensor<3x2x{weights}>
      %q = stablehlo.uniform_quantize %x : (tensor<2x3xf32>) -> tensor<2x3x{activations}>
      %d = stablehlo.dot_general %q, %w, contracting_dims = [1] x [0]
          : (tensor<2x3x{activations}>, tensor<3x2x{weights}>) -> tensor<2x2x{sums}>
      %t = stablehlo.transpose %d, dims = [1, 0] : (tensor<2x2x{sums}>) -> tensor<2x2x{sums}>
      %y = stablehlo.uniform_dequantize %t : (tensor<2x2x{sums}>) -> tensor<2x2xf32>
      %h = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0]
          : (tensor<2x3xf32>, tensor<3x2x{weights}>) -> tensor<2x2xf32>
      return %q, %y, %h : tensor<2x3x{activations}>, tensor<2x2xf32>, tensor<2x2xf32>
    }}"""
    x, w = np.float32([[0.25, 0.75, -9], [1.3, 200, 4]]), np.float32([[1, -2], [3, 4], [-5, 6]]) * [0.25, 2]
    model = qfuse.compile(text.encode(), threads=1)
    stored, real, hybrid = model.run([x])
    # The zero point is added before the rounding, so the ties 3.5 and 4.5 both give 4.
    np.testing.assert_array_equal(stored, np.uint8([[4, 4, 0], [6, 255, 11]]), strict=True)
    np.testing.assert_array_equal(real, np.round((stored - 3.0) * 0.5 @ w).clip(-100, 100).T)
    np.testing.assert_allclose(hybrid, x @ w, rtol=1e-6)
    assert "int8" in [kernel["arithmetic"] for kernel in model.report["kernels"]]


def test_what_jax_does_not_emit():
    text = """!all = tuple<tensor<4xf32>, tensor<?xf32>, tensor<4xf32>, tensor<4xf32>>
    func.func @other(%x: tensor<4xf32>, %i: tensor<i32>) -> !all {
      %w = stablehlo.constant dense_resource<w> : tensor<2xf32>
      %at = stablehlo.constant dense<[[-1], [3]]> : tensor<2x1xi32>
      %u = stablehlo.broadcast %w, sizes = [2] : (tensor<2xf32>) -> tensor<2x2xf32>
      %scattered = "stablehlo.scatter"(%x, %at, %u) ({
      ^bb0(%old: tensor<f32>, %new: tensor<f32>):
        stablehlo.return %new : tensor<f32>
      }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], scatter_dims_to_operand_dims = [0],
          index_vector_dim = 1>} : (tensor<4xf32>, tensor<2x1xi32>, tensor<2x2xf32>) -> tensor<4xf32>

      %start = stablehlo.convert %w : (tensor<2xf32>) -> tensor<?xf32>
      %grown = stablehlo.while(%y = %start) : tensor<?xf32> cond {
        %size = stablehlo.get_dimension_size %y, dim = 0 : (tensor<?xf32>) -> tensor<i32>
        %goes_on = stablehlo.compare LT, %size, %i : (tensor<i32>, tensor<i32>) -> tensor<i1>
        stablehlo.return %goes_on : tensor<i1>
      } do {
        %longer = stablehlo.concatenate %y, %y, dim = 0 : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
        stablehlo.return %longer : tensor<?xf32>
      }

      %chosen = "stablehlo.case"(%i) ({
        stablehlo.return %x : tensor<4xf32>
      }, {
        %negated = stablehlo.negate %x : tensor<4xf32>
        stablehlo.return %negated : tensor<4xf32>
      }) : (tensor<i32>) -> tensor<4xf32>

      %mapped = "stablehlo.map"(%x) ({
      ^bb0(%a: tensor<f32>):
        %whole = stablehlo.convert %a : (tensor<f32>) -> tensor<i32>
        %quotient = stablehlo.divide %i, %whole : tensor<i32>
        %real = stablehlo.convert %quotient : (tensor<i32>) -> tensor<f32>
        stablehlo.return %real : tensor<f32>
      }) {dimensions = array<i64: 0>} : (tensor<4xf32>) -> tensor<4xf32>
      %all = stablehlo.tuple %scattered, %grown, %chosen, %mapped : !all
      return %all : !all
    }
    {-# dialect_resources: {builtin: {w: "0x040000000000204100003041"}} #-}"""
    model, x = qfuse.compile(text.encode(), threads=1), np.float32([0.5, -1, 2.5, 1e20])
    for i, copies, quotients in (5, 4, [-1, -5, 2, 0]), (-3, 1, [-1, 3, -1, 0]):
        wanted = np.float32([11, -1, 2.5, 10]), [10, 11] * copies, -x, quotients
        for got, want in zip(model.run([x, i]), wanted, strict=True):
            np.testing.assert_array_equal(got, want)


def function(body, name="main"):
    return f"func.func @{name}(%x: tensor<2xf32>) -> tensor<2xf32> {{\n{body}\nreturn %y : tensor<2xf32>\n}}\n"


def call(name, result="%y", operand="%x"):
    return f"{result} = func.call @{name}({operand}) : (tensor<2xf32>) -> tensor<2xf32>\n"


NEGATE = "%y = stablehlo.negate %x : tensor<2xf32>"
ACCURACY = "#stablehlo.result_accuracy<ulps = 1, mode = #stablehlo.result_accuracy_mode<TOLERANCE>>"
FAULTS = {
    r"model.mlir:2:\d+: .*stablehlo.negative": function(NEGATE.replace("negate", "negative")),
    "the attribute saturate of stablehlo.negate, at model.mlir:2:": function(NEGATE.replace(":", "{saturate} :")),
    r"model.mlir:2:.* stablehlo.exponential with the accuracy": function(
        f"%y = stablehlo.exponential %x {{result_accuracy = {ACCURACY}}} : tensor<2xf32>"
    ),
    r"(?s)type f8E5M2, at model.mlir:2:.*@mine, at model.mlir:3:\d+ and 1 more": function(
        "%a = stablehlo.convert %x : (tensor<2xf32>) -> tensor<2xf8E5M2>\n"
        "%b = stablehlo.custom_call @mine(%a) : (tensor<2xf8E5M2>) -> tensor<2xf32>\n"
        "%y = stablehlo.custom_call @mine(%b) : (tensor<2xf32>) -> tensor<2xf32>"
    ),
    "these operands and attributes of @mhlo.topk": function(
        "%y = stablehlo.custom_call @mhlo.topk(%x) : (tensor<2xf32>) -> tensor<2xf32>"
    ),
    "left out of the file": function("%y = stablehlo.constant dense_resource<__elided__> : tensor<2xf32>"),
    "needs a function @main": function(NEGATE, "f") + function(NEGATE, "g"),
    "calls itself": function(call("main", "%z") + NEGATE),
    "nest deeper": function(call("f0"))
    + "".join(function(call(f"f{i + 1}"), f"f{i}") for i in range(2000))
    + function(NEGATE, "f2000"),
    "more than 1000000 ops": function(call("f0"))
    + "".join(function(call(f"f{i + 1}", "%z") + call(f"f{i + 1}", "%y", "%z"), f"f{i}") for i in range(40))
    + function(NEGATE, "f40"),
}


@pytest.mark.parametrize("message", FAULTS)
def test_fault(tmp_path, monkeypatch, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.mlir").write_text(FAULTS[message])
    with pytest.raises(qfuse.Error, match=message):
        qfuse.compile("model.mlir")


def test_names_stay_text():
    name = 'é "%v0\\ dense_resource<w0>'
    text = function(NEGATE).replace("%x: tensor<2xf32>", '%x: tensor<2xf32> loc("é \\22%v0\\\\ dense_resource<w0>")')
    assert qfuse.compile(text.encode()).inputs[0].name == name
