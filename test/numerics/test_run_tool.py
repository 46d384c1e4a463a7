"""What qfuse-run reads as a model, and what it writes."""

import json
import subprocess

import numpy as np
import onnx
import pytest
from harness import ROOT, assert_close, reference, save, tool
from small_models import bn_relu, tokens, transformer
from stock import llvm_tool

DOUBLE = """// Doubles "x" (
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = arith.addf %x, %x : tensor<2xf32>
  return %0 : tensor<2xf32>
}
"""
NESTED_ALIASES = "#a0 = []\n" + "".join(f"#a{i + 1} = [#a{i}]\n" for i in range(100_000))
UNKNOWN_OP = '"my.op"(%x) : (tensor<2xf32>) ->'
SHORT_RESOURCE = DOUBLE.replace("arith.addf %x, %x", "arith.constant dense_resource<w>") + (
    '{-# dialect_resources: { builtin: { w: "0x040000000000803F" } } #-}'
)


@pytest.mark.parametrize(
    "flags", [(), ("--qfuse-fuse",), ("--qfuse-fuse", "--qfuse-to-runtime"), ("--qfuse-pipeline",)]
)
def test_runs_the_ir_of_every_stage(run, tmp_path, flags):
    model, inputs = transformer(), tokens()
    tool("qfuse-translate", "--import-onnx", save(model, tmp_path), "-o", tmp_path / "imported.mlir", check=True)
    for form in (), ("--emit-bytecode",):
        tool("qfuse-opt", tmp_path / "imported.mlir", *flags, *form, "-o", tmp_path / "staged", check=True)
        result = run(tmp_path / "staged", inputs, "--require", "attention:1")
        assert_close(result.outputs[0], reference(model, inputs)[0])


@pytest.mark.parametrize(
    "contents",
    [
        DOUBLE.replace("\n", "\r\n").encode(),
        DOUBLE.encode("utf-8-sig"),
        DOUBLE.encode("utf-16"),
        DOUBLE.strip().encode(),
    ],
    ids=["crlf", "byte-order mark", "utf-16", "no final newline"],
)
def test_reads_text_as_editors_save_it(run, tmp_path, contents):
    path = tmp_path / "mon modèle 100%.mlir"
    path.write_bytes(contents)
    assert run(path, [np.float32([1, 2])]).outputs[0].tolist() == [2, 4]


@pytest.mark.parametrize("model", [DOUBLE, bn_relu()], ids=["mlir", "onnx"])
def test_reads_a_model_from_the_standard_input(tmp_path, model):
    path = save(model, tmp_path)
    with path.open("rb") as file:
        piped = tool("qfuse-run", "-", stdin=file, check=True)
    assert piped.stdout.startswith("0: ") and piped.stdout == tool("qfuse-run", path).stdout


@pytest.mark.parametrize(
    "name, contents, cause",
    [
        ("model.onnx", None, "No such file"),
        ("model.onnx", b"", "the file is empty"),
        ("model.mlir", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("model.onnx", transformer().SerializeToString()[:5000], "cut"),
        ("model.mlir", DOUBLE[:-10].encode(), "model.mlir:4:"),
        ("model.mlirbc", b"ML\xefR\x0dMLIR", "model.mlirbc"),
        ("model.bin", b"PK\3\4\0\0", "not an ONNX model, MLIR or bytecode"),
        ("model.mlir", b"#a = " + b"[" * 100_000, "nest deeper than the limit of 256"),
        ("model.mlir", b"#a = affine_map<(d) -> (" + b"-" * 100_000 + b"d)>", "more operators than the limit of 1024"),
        ("model.mlir", b"#a = affine_map<(d) -> (d" + b" mod 2" * 100_000 + b")>", "more operators than the limit"),
        ("model.mlir", NESTED_ALIASES.encode(), "aliases nest deeper than the limit of 2048"),
        ("model.mlir", DOUBLE.replace("2x", "1x" * 65).encode(), "rank 65 is above the limit of 64"),
        ("model.mlir", DOUBLE.replace("2x", "4294967296x" * 2).encode(), "overflows"),
        ("model.mlir", DOUBLE.replace("arith.addf %x, %x :", UNKNOWN_OP).encode(), "'my.op', which is not a known op"),
        ("model.mlir", SHORT_RESOURCE.encode(), "does not match its shape"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refuses_a_bad_model_by_name(refuse, tmp_path, name, contents, cause):
    if contents is not None:
        (tmp_path / name).write_bytes(contents)
    message = refuse(tmp_path / name)
    assert cause in message and name in message


@pytest.mark.parametrize(
    "text, cause",
    [
        ("module {" * 300 + "}" * 300, "regions are nested more than 256 deep"),
        (f"module attributes {{my.a = {'[' * 2500}{']' * 2500}}} {{}}", "nested more than 2048 deep"),
        (f"func.func private @f({'tuple<' * 2500}{'>' * 2500})", "nested more than 2048 deep"),
    ],
    ids=["regions", "attributes", "types"],
)
def test_limits_the_nesting_of_bytecode(refuse, tmp_path, text, cause):
    llvm_tool("mlir-opt", "--emit-bytecode", "-o", tmp_path / "deep.mlirbc", text=text)
    assert cause in refuse(tmp_path / "deep.mlirbc")


def test_verifies_bytecode(refuse, tmp_path):
    wrong = DOUBLE.replace("-> tensor<2xf32>", "-> tensor<3xf32>")
    unverified = "--mlir-very-unsafe-disable-verifier-on-parsing", "--verify-each=0"
    llvm_tool("mlir-opt", *unverified, "--emit-bytecode", "-o", tmp_path / "wrong.mlirbc", text=wrong)
    assert "doesn't match function result type" in refuse(tmp_path / "wrong.mlirbc")


@pytest.mark.parametrize(
    "flags, cause",
    [
        (["--entry", "other"], "no function 'other'; choose an entry from 'main'"),
        (["--threads", "-2"], "thread count must be from 0 to 1024"),
        (["--benchmark", "0"], "at least one run"),
        (["--kernels", "mine"], "'mine'"),
        (["--frobnicate"], "--frobnicate"),
        (["--disable", "atention"], "atention"),
        (["--require", "attention:1"], "attention"),
        (["--shape", "0=2by3"], "'2by3' is not a shape"),
    ],
)
def test_refuses_a_bad_flag(refuse, flags, cause):
    assert cause in refuse(DOUBLE, (), *flags)


@pytest.mark.parametrize("token", [50, -51])
def test_a_failure_inside_the_model_names_the_node(refuse, token):
    message = refuse(transformer(), {"ids": np.array([[1, token, -50]])})
    assert "embedding" in message and f"({token} is not in [0, 50))" in message


def test_nothing_is_written_unless_everything_is(tmp_path):
    model = save(DOUBLE, tmp_path)
    outputs = "--output-dir", tmp_path / "out", "--report", tmp_path / "absent" / "report.json"
    done = tool("qfuse-run", model, "--random-inputs", *outputs)
    assert done.returncode == 1 and "error: cannot write" in done.stderr
    assert not list((tmp_path / "out").iterdir())


def test_benchmark_profile_and_trace(run, tmp_path):
    result = run(transformer(), tokens(), "--benchmark", 4, "--profile", "--trace", tmp_path / "trace.json")
    times = result.report["benchmark"]
    assert 0 < times["min_ms"] <= times["median_ms"] <= times["max_ms"] and times["runs"] == 4
    [attention] = [site for site in result.report["profile"] if site["op"] == "attention"]
    assert attention["operations"] == 4 * 2 * 5 * 5 * 64 and attention["calls"] == 1
    assert "Gop/s" in result.stdout and attention["implementation"] in result.stdout
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [event["name"] for event in events].count("attention") == 4
    assert all(
        a["ph"] == "X" and a["ts"] + a["dur"] <= b["ts"] + 1e-3 for a, b in zip(events, events[1:], strict=False)
    )


def test_explains_and_draws_a_miss(run, tmp_path):
    result = run(bn_relu(second_user=True), (), "--explain", "--graph", tmp_path / "graph.dot")
    [miss] = result.report["missed"]
    assert "other" in miss["reason"] and miss["reason"] in result.stdout
    assert (tmp_path / "graph.dot").read_text().startswith("digraph")


def test_names_stay_text_in_the_report(run):
    name = 'a "b"\\\n{0} */ é\t'
    model = bn_relu(name)
    model.graph.node[1].name = name
    assert [kernel["location"] for kernel in run(model).report["kernels"]] == [name]


def test_weights_may_lie_beside_the_model(run, tmp_path):
    model, inputs = transformer(), tokens()
    wanted = reference(model, inputs)[0]
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="poids é")
    assert_close(run(tmp_path / "model.onnx", inputs).outputs[0], wanted)


def test_verify_passes_every_fused_op(check):
    result = check(transformer(layers=2), tokens(), "--verify")
    verified = result.report["verified"]
    assert [entry["op"] for entry in verified].count("qfuse.attention") == 2
    assert 0 < max(entry["error"] for entry in verified) < 1e-5
    assert result.stdout.count(": error ") == len(verified)


FAULT = """
#define _GNU_SOURCE
#include "qfuse-c/Runtime.h"
#include <dlfcn.h>

typedef qfuse_status Kernel(qfuse_context *, qfuse_plan *, const qfuse_tensor *, const qfuse_tensor *,
                            const qfuse_tensor *, const qfuse_tensor *);

qfuse_status qfuse_layer_norm(qfuse_context *context, qfuse_plan *plan, const qfuse_tensor *input,
                              const qfuse_tensor *scale, const qfuse_tensor *bias, const qfuse_tensor *out) {
  qfuse_status status = ((Kernel *)dlsym(RTLD_NEXT, "qfuse_layer_norm"))(context, plan, input, scale, bias, out);
  ((float *)out->data)[7] += 0.01f;
  return status;
}
"""


def test_verify_catches_a_planted_fault(refuse, tmp_path, monkeypatch):
    library = tmp_path / "fault.so"
    command = ["cc", "-shared", "-fPIC", f"-I{ROOT}/include", "-xc", "-", "-o", library]
    subprocess.run(command, input=FAULT, text=True, check=True)
    monkeypatch.setenv("LD_PRELOAD", str(library))
    model = save(transformer(), tmp_path)
    done = tool("qfuse-run", model, "--shape", "ids=2x5", "--verify", "--threads", 1, cwd=tmp_path)
    assert done.returncode == 1 and "qfuse.attention" in done.stdout
    assert "error: qfuse.layer_norm at LayerNormalization_" in done.stderr and "element 7" in done.stderr

    reproducer = done.stderr.split("reproduce it with: qfuse-run ")[1].split()
    assert (tmp_path / reproducer[0]).read_text().count("= qfuse.") == 1
    again = tool("qfuse-run", *reproducer, cwd=tmp_path)
    assert again.returncode == 1 and "element 7" in again.stderr
    monkeypatch.delenv("LD_PRELOAD")
    tool("qfuse-run", *reproducer, cwd=tmp_path, check=True)


@pytest.mark.parametrize("name", ["qfuse-run", "qfuse-compile", "qfuse-quantize", "qfuse-translate"])
def test_help_is_short(name):
    assert 10 < len(tool(name, "--help", check=True).stdout.splitlines()) < 45
