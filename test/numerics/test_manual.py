"""Runs the commands of the manual's pages, against an installed qfuse and outside the tree.

Each `sh` block of a page runs in a copy of examples/. Its output must hold the `text` block that follows it.
"""

import os
import re
import shutil
import subprocess
import sys

import pytest
from harness import BUILD, ROOT
from stock import LLVM

PAGES = [
    "tutorial.md",
    "plugin.md",
    "cmake-package.md",
    "user-patterns.md",
    "user-kernels.md",
    "transform-dialect.md",
    "raising.md",
    "running.md",
    "bad-input.md",
    "ahead-of-time.md",
    "c-api.md",
]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installed qfuse that has been moved since."""
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", folder / "first"], check=True, stdout=subprocess.DEVNULL)
    return (folder / "first").rename(folder / "moved")


@pytest.mark.parametrize("page", PAGES)
def test_page(prefix, tmp_path, page):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    path = os.pathsep.join([str(prefix / "bin"), str(LLVM), os.path.dirname(sys.executable), os.environ["PATH"]])
    environment = {**os.environ, "QFUSE": str(prefix), "PATH": path, "OMP_NUM_THREADS": "1"}
    environment["PYTHONPATH"] = str(BUILD / "python")
    # The tutorial downloads a model, and should send nothing else.
    environment |= {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1"}
    blocks = re.findall(r"```sh\n(.*?)```(?:\s*```text\n(.*?)```)?", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert any(expected for _, expected in blocks)
    for commands, expected in blocks:
        shell = ["bash", "-eo", "pipefail", "-c", commands]
        done = subprocess.run(
            shell, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        assert done.returncode == 0, done.stdout
        for line in expected.splitlines():
            for part in line.split("…"):
                assert part.strip() in done.stdout


def test_installed_tree_stands_alone(prefix):
    for path in prefix.glob("lib*/cmake/QFuse/*"):
        assert f"{ROOT}/include" not in path.read_text() and f"{BUILD}/lib" not in path.read_text()
    for binary in [*prefix.glob("bin/*"), *prefix.glob("lib*/*.so")]:
        libraries = subprocess.run(["ldd", binary], capture_output=True, text=True, check=True).stdout
        assert "not found" not in libraries and str(BUILD) not in libraries


def test_installed_headers_compile_and_targets_link(prefix, tmp_path):
    for header in (prefix / "include").rglob("*.*"):
        for name in re.findall(r'include "(qfuse[^"]*)"', header.read_text()):
            assert (prefix / "include" / name).exists(), header
    settings = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_CXX_COMPILER={LLVM}/clang++"]
    settings += [f"-DCMAKE_C_COMPILER={LLVM}/clang", "-DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld"]
    subprocess.run(["cmake", "-S", ROOT / "test/API/Inputs", "-B", tmp_path, *settings], check=True)
    subprocess.run(["cmake", "--build", tmp_path], check=True)


@pytest.mark.parametrize("tool", ["compile", "opt", "quantize", "run", "translate"])
def test_version(prefix, tool):
    version = re.search(r"project\(QFuse VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert subprocess.check_output([prefix / f"bin/qfuse-{tool}", "--version"], text=True).startswith(
        f"qfuse {version},"
    )
