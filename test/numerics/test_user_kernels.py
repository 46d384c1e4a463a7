"""The kernel of examples/kernel, and what happens when it is wrong. docs/user-kernels.md runs it in the other ways."""

import shutil
import subprocess

import numpy as np
import pytest
from harness import BUILD, ROOT, Graph, assert_close, save, tool
from stock import LLVM

F32 = np.float32
ALPHA = np.array([1, 2, 3], F32)


@pytest.fixture
def patterns(tmp_path):
    """`patterns(old, new)` builds the example with that change to its C, and gives its patterns' file."""

    def build(old="", new=""):
        source = (ROOT / "examples/kernel/snake.c").read_text()
        assert old in source
        (tmp_path / "snake.c").write_text(source.replace(old, new))
        flags = [f"-I{ROOT}/include", f"-L{BUILD}/lib", "-lQFuseRuntime", "-lm", "-shared", "-fPIC"]
        subprocess.run([LLVM / "clang", "snake.c", "-o", "libsnake.so", *flags], cwd=tmp_path, check=True)
        return shutil.copy(ROOT / "examples/kernel/snake.pdll", tmp_path)

    return build


def snake(alpha=ALPHA):
    """Between views, which the kernel must not see."""
    g = Graph()
    x = g.Transpose(g.input("x", F32, [3, "rows", 2]), perm=[1, 2, 0])
    y = g.Add(g.Div(g.Pow(g.Sin(g.Mul(alpha, x)), 2.0), alpha), x, name="snake")
    return g.model(g.Transpose(y, perm=[1, 0, 2]))


@pytest.fixture
def x(rng):
    return rng.standard_normal((3, 5, 2), F32)


def test_agrees_with_the_model(check, patterns, x):
    result = check(snake(), [x], "--patterns", patterns(), "--verify")
    assert result.fused == {"Snake": 1, "custom": 1}


def test_verify_finds_a_wrong_kernel(patterns, tmp_path):
    flags = ["--shape", "x=3x5x2", "--patterns", patterns("sinf", "cosf"), "--verify"]
    done = tool("qfuse-run", save(snake(), tmp_path), *flags, cwd=tmp_path)
    assert done.returncode == 1 and "qfuse.custom at snake is off by" in done.stderr


def test_failures(refuse, patterns, x):
    assert "snake: snake: alpha is 0" in refuse(snake(ALPHA - 1), [x], "--patterns", patterns())
    unrecorded = patterns("return QFUSE_OK", "return QFUSE_UNSUPPORTED")
    assert "snake: qfuse_custom_snake failed" in refuse(snake(), [x], "--patterns", unrecorded)


def test_missing_kernel(check, refuse, patterns, tmp_path, x):
    path = patterns("qfuse_custom_snake", "adder")
    assert "libsnake.so does not export 'qfuse_custom_snake'" in refuse(snake(), [x], "--patterns", path)
    (tmp_path / "libsnake.so").write_text("not a library")
    assert "cannot load a kernel" in refuse(snake(), [x], "--patterns", path)
    (tmp_path / "libsnake.so").unlink()
    assert "the library of the kernel 'snake' is missing" in refuse(snake(), [x], "--patterns", path)
    check(snake(), [x], "--patterns", path, "--disable", "custom")


def test_cached_code_finds_the_kernel(patterns, tmp_path, x):
    import qfuse

    options = {"patterns": patterns(), "cache_dir": tmp_path / "cache", "threads": 1}
    first, second = (qfuse.compile(snake(), **options) for _ in range(2))
    assert first.report["cache"] != second.report["cache"]
    del first
    rows = x.transpose(2, 1, 0)
    assert_close(second.run([x])[0], rows + np.sin(ALPHA * rows) ** 2 / ALPHA)
