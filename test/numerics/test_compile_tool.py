"""The libraries and headers of qfuse-compile."""

import shutil
import subprocess

import numpy as np
import pytest
from harness import BUILD, ROOT, Graph, assert_close, reference, save, tool
from small_models import tokens, transformer


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    model = save(transformer(), folder)
    tool("qfuse-compile", model, "-o", folder / "libtiny-net.so", "--require", "attention:1", check=True)
    model.unlink()
    return folder / "libtiny-net.so"


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def run_c(folder, source, *libraries):
    """Builds a C program on the libraries and the runtime, and runs it."""
    libraries = [*libraries, BUILD / "lib" / "libQFuseRuntime.so"]
    flags = [flag for path in libraries for flag in (path, f"-I{path.parent}", f"-Wl,-rpath,{path.parent}")]
    (folder / "main.c").write_text(source)
    command = ["cc", "-std=c99", "-Wall", "-Werror", f"-I{ROOT}/include", folder / "main.c", *flags]
    subprocess.run([*command, "-o", folder / "main"], check=True)
    return output_of(folder / "main")


def test_one_library_serves_every_shape(run, library):
    for shape in (1, 1), (3, 17):
        result = run(library, tokens(*shape))
        assert_close(result.outputs[0], reference(transformer(), tokens(*shape))[0])
    assert result.fused["attention"] == 1


def test_needs_no_llvm_and_exports_only_its_program(library):
    needed = output_of("ldd", library)
    assert "libQFuseRuntime" in needed and not any(word in needed for word in ("LLVM", "MLIR", "not found"))
    assert output_of("nm", "-Dj", "--defined-only", library).split() == ["qfuse_main_program", "tiny_net_program"]


def test_is_portable_unless_asked(run, tmp_path):
    g = Graph()
    model = g.model(g.Round(g.Mul(g.input("x", np.float32, ["n"]), 3.0)))
    x = np.linspace(-9, 9, 37, dtype=np.float32)
    for flags, wide in ((), False), (("--cpu", "x86-64-v3"), True):
        tool("qfuse-compile", save(model, tmp_path), "-o", tmp_path / "model.so", *flags, check=True)
        assert ("ymm" in output_of("objdump", "-d", tmp_path / "model.so")) == wide
        if not wide:
            assert_close(run(tmp_path / "model.so", [x]).outputs[0], np.round(3 * x), tolerance=0)


def test_two_models_share_a_c_program(tmp_path):
    for name, factor in ("twice", 2.0), ("thrice", 3.0):
        g = Graph()
        model = g.model(g.Mul(g.input('x */\n#error "??/', np.float32, ["*/"]), factor))
        tool("qfuse-compile", save(model, tmp_path), "-o", tmp_path / f"{name}.so", check=True)
    source = r"""
    #include "thrice.h"
    #include "twice.h"
    #include <stdio.h>
    int main(void) {
      qfuse_executable *models[2];
      if (twice_create(1, &models[0]) || thrice_create(1, &models[1])) return 1;
      for (int i = 0; i < 2; ++i) {
        float x = 5;
        int64_t extent = 1;
        qfuse_tensor input = {&x, QFUSE_F32, 0, 1, &extent, NULL}, output;
        if (qfuse_executable_run(models[i], NULL, &input, 1, &output, 1)) return 1;
        printf("%g ", *(float *)output.data);
      }
    }"""
    assert run_c(tmp_path, source, tmp_path / "twice.so", tmp_path / "thrice.so") == "10 15 "


def test_the_abi_version_and_the_cpu_are_checked_at_load(library, tmp_path):
    source = r"""
    #include "libtiny-net.h"
    #include <stdio.h>
    int main(void) {
      qfuse_executable *executable;
      qfuse_program newer = tiny_net_program, wider = tiny_net_program;
      newer.abi_version = 1000;
      wider.cpu_level = 5;
      if (qfuse_executable_create(&newer, 1, &executable) == QFUSE_UNSUPPORTED) puts(qfuse_last_error());
      if (qfuse_executable_create(&wider, 1, &executable) == QFUSE_UNSUPPORTED) puts(qfuse_last_error());
    }"""
    printed = run_c(tmp_path, source, library)
    assert "compiled for ABI version 1000" in printed and "x86-64-v5, which this CPU lacks" in printed


def test_refuses_what_is_no_whole_library(refuse, library, tmp_path):
    (tmp_path / "cut.so").write_bytes(library.read_bytes()[:20_000])
    assert "cut.so: the library is cut short" in refuse(tmp_path / "cut.so")
    assert "qfuse-compile did not make this library" in refuse(BUILD / "lib" / "libQFuseRuntime.so")
    assert "give 'disable' to qfuse-compile" in refuse(library, (), "--disable", "attention")
    assert "--verify needs the model" in refuse(library, (), "--verify")


@pytest.mark.parametrize(
    "flags, compiler, cause",
    [
        (["--require", "attention:2"], "cc", "attention"),
        (["--cpu", "z80"], "cc", "unknown CPU 'z80'"),
        ([], "absent-cc", "'absent-cc' is not on the PATH"),
        ([], "false", "could not link"),
    ],
)
def test_a_failure_leaves_the_old_files(library, tmp_path, monkeypatch, flags, compiler, cause):
    monkeypatch.setenv("CC", compiler)
    model, old = save(transformer(), tmp_path), shutil.copy(library, tmp_path / "old.so")
    done = tool("qfuse-compile", model, "-o", old, *flags)
    assert done.returncode == 1 and cause in done.stderr.split("error:", 1)[1]
    assert sorted(tmp_path.iterdir()) == [model, old] and old.read_bytes() == library.read_bytes()
