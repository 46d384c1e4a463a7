"""A tool replaces a file only with a whole one, which holds what its name promises."""

import resource

import numpy as np
import pytest
import qfuse
from harness import Graph, save, tool
from small_models import bn_relu, tokens, transformer

WRITERS = {
    "qfuse-translate": lambda onnx, mlir, out: ["--import-onnx", onnx, "-o", out],
    "qfuse-opt": lambda onnx, mlir, out: [mlir, "-o", out],
    "qfuse-quantize": lambda onnx, mlir, out: [onnx, "--mode=dynamic", "-o", out],
    "qfuse-run": lambda onnx, mlir, out: [onnx, "--threads=1", "--graph", out],
}


@pytest.fixture
def models(tmp_path):
    onnx, mlir = save(transformer(), tmp_path), tmp_path / "model.mlir"
    tool("qfuse-translate", "--import-onnx", onnx, "-o", mlir, check=True)
    return onnx, mlir


@pytest.mark.parametrize("name", WRITERS)
def test_a_failed_write_through_a_link_keeps_the_old_file(tmp_path, models, name):
    (tmp_path / "old").write_text("old")
    (tmp_path / "link").symlink_to("old")
    arguments = WRITERS[name](*models, tmp_path / "link")
    done = tool(name, *arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (512, 512)))
    assert done.returncode == 1 and "cannot write" in done.stderr and "Stack dump" not in done.stderr
    assert (tmp_path / "old").read_text() == "old" and not list(tmp_path.glob("*partial*"))

    tool(name, *arguments, check=True)
    assert (tmp_path / "link").is_symlink() and (tmp_path / "old").stat().st_size > 512


def test_opt_may_write_over_its_input(models):
    _, mlir = models
    before = mlir.read_bytes()
    assert tool("qfuse-opt", mlir, "--qfuse-fuse=require=attention:2", "-o", mlir).returncode == 1
    assert mlir.read_bytes() == before
    tool("qfuse-opt", mlir, "--qfuse-fuse", "-o", mlir, check=True)
    assert "qfuse.attention" in mlir.read_text()


@pytest.mark.parametrize("command", [["qfuse-compile"], ["qfuse-translate", "--import-onnx"]])
def test_a_result_does_not_replace_its_model(models, command):
    onnx, _ = models
    done = tool(*command, onnx, "-o", onnx)
    assert done.returncode == 1 and "would replace its model" in done.stderr


@pytest.mark.parametrize(
    "command, name",
    [
        ("qfuse-translate --import-onnx model.onnx -o", "new.onnx"),
        ("qfuse-opt model.mlir -o", "new.ONNX"),
        ("qfuse-quantize model.onnx --mode=dynamic -o", "new.onnx"),
        ("qfuse-quantize model.onnx --mode=dynamic -o new.mlir --report", "new.csv"),
        ("qfuse-quantize model.onnx --mode=static -o new.mlir --save-ranges", "new.npz"),
        ("qfuse-compile model.onnx -o", "new.a"),
        ("qfuse-run model.onnx --graph", "new.svg"),
        ("qfuse-run model.onnx --report", "model.mlir"),
        ("qfuse-run model.onnx --trace", "new.pb"),
    ],
)
def test_a_name_may_not_promise_another_format(tmp_path, models, command, name):
    before = {path: path.read_bytes() for path in models}
    done = tool(*command.split(), name, cwd=tmp_path)
    assert done.returncode == 1 and f"cannot write {name}: it would hold" in done.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    "command",
    ["qfuse-quantize --mode=dynamic -o", "qfuse-run --report", "qfuse-run --trace", "qfuse-compile -o new.so --graph"],
)
def test_no_output_replaces_the_model_by_another_name(tmp_path, models, command):
    before = models[1].read_bytes()
    (tmp_path / "link").symlink_to(models[1])
    done = tool(*command.split(), "link", models[1], cwd=tmp_path)
    assert done.returncode == 1 and "would replace its model" in done.stderr and models[1].read_bytes() == before


def test_python_refuses_such_names_too(tmp_path):
    model = qfuse.compile(bn_relu(), 1)
    for name in "m.onnx", "m.so", "m.pkl":
        with pytest.raises(qfuse.Error, match="it would hold MLIR.*end the name in .mlir or .mlirbc"):
            model.save(tmp_path / name)
    with pytest.raises(qfuse.Error, match="it would hold JSON"):
        qfuse.quantize(transformer(), [tokens()], save_ranges=tmp_path / "ranges.npz")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["qfuse-translate", "qfuse-opt", "qfuse-quantize"])
def test_mlirbc_gets_bytecode(tmp_path, models, name):
    tool(name, *WRITERS[name](*models, tmp_path / "new.mlirbc"), check=True)
    assert (tmp_path / "new.mlirbc").read_bytes().startswith(b"ML\xefR")


@pytest.mark.parametrize(
    "flags, missing, random",
    [
        ("", "a", ""),
        ("--input=a=[1]", "b", ""),
        ("--shape=a=1", "b", ""),
        ("--input=a=[1] --shape=b=1", "", "b"),
        ("--input=b=[1] --random-inputs", "", "a"),
        ("--random-inputs", "", "ab"),
    ],
)
def test_results_of_random_inputs_are_saved_only_on_request(tmp_path, flags, missing, random):
    g = Graph()
    model = save(g.model(g.Add(*(g.input(name, np.float32, [1]) for name in "ab"))), tmp_path)
    done = tool("qfuse-run", model, "--output-dir", tmp_path / "out", *flags.split())
    assert (tmp_path / "out").exists() == (done.returncode == 0) == (not missing)
    if missing:
        assert f"error: input '{missing}' is missing" in done.stderr
    else:
        assert done.stderr.splitlines() == [f"note: input '{name}' is random" for name in random]


def test_names_do_not_control_the_terminal(run):
    printed = run(bn_relu("a\x1b[2Jb", second_user=True), (), "--explain", "--profile").stdout
    assert "a\\x1B[2Jb" in printed and "\x1b" not in printed


def test_ranges_of_a_name_that_is_not_utf8_load_again(tmp_path):
    model, ranges = tmp_path / "model.onnx", tmp_path / "ranges.json"
    model.write_bytes(transformer().SerializeToString().replace(b"MatMul_", b"MatM\xfcl_"))
    np.savez(tmp_path / "batch.npz", **tokens())
    (tmp_path / "._batch.npz").write_text("what macOS leaves beside a file")
    common = model, "--mode=static", "--threads=1", "-o"
    tool("qfuse-quantize", *common, tmp_path / "a", "--calibration", tmp_path, "--save-ranges", ranges, check=True)
    tool("qfuse-quantize", *common, tmp_path / "b", "--load-ranges", ranges, check=True)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
