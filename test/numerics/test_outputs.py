"""A tool replaces a file only with a whole one."""

import resource

import numpy as np
import pytest
from harness import save, tool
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
