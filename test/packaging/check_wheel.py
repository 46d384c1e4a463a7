"""Installs the package as a user would, outside the checkout, and uses it. Not part of the default tests:

    pytest test/packaging/check_wheel.py

Each way of installing compiles the whole project. $QFUSE_WHEEL names a wheel to try in place of building one.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT))

RUN = f"""
import numpy as np, qfuse
assert "site-packages" in qfuse.__file__
model = qfuse.compile({str(ROOT / "examples/c/classifier.mlir")!r}, kernels="onednn")
print("%.4f" % model.run([np.float32([[1, 2, 3]])])[0][0, 0], model.report["kernels"][0]["implementation"])
"""


class Environment:
    def __init__(self, folder):
        self.folder, self.bin = folder, folder / "venv" / "bin"
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)

    def run(self, program, *arguments, **variables):
        kept = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "LD_LIBRARY_PATH")}
        kept |= {"PATH": f"{self.bin}:{kept['PATH']}", "ORT_DISABLE_TELEMETRY": "1", **variables}
        options = {"cwd": self.folder, "env": kept, "stdout": subprocess.PIPE, "text": True}
        return subprocess.run([program, *arguments], check=True, **options).stdout

    def install(self, *requirements):
        self.run("pip", "install", "--quiet", "--no-compile", *requirements)

    @property
    def package(self):
        return next(self.folder.glob("venv/lib/*/site-packages/qfuse"))


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, tmp_path_factory):
    """pip builds in a temporary folder, which is gone by the time that the tests run."""
    environment = Environment(tmp_path_factory.mktemp(request.param))
    if request.param == "git":
        environment.install(f"git+{ROOT.as_uri()}")
    elif wheel := os.environ.get("QFUSE_WHEEL"):
        environment.install(wheel)
    else:
        environment.run("pip", "wheel", "--no-deps", ROOT)
        environment.install(*environment.folder.glob("*.whl"))
    return environment


def test_runs_with_numpy_alone(installed):
    assert installed.run("python", "-c", RUN).startswith("0.8808 onednn")
    assert (installed.package / "py.typed").exists() and (installed.package / "_native.pyi").exists()


def test_needs_only_the_systems_own_libraries(installed):
    for binary in *installed.package.glob("*.so"), *installed.package.glob("bin/*"):
        for line in installed.run("ldd", binary).splitlines():
            if "=>" in line and "site-packages/qfuse" not in line:
                name = line.split()[0].split(".so")[0]
                assert name in ("libc", "libm", "libdl", "librt", "libpthread", "libz", "libgcc_s", "libstdc++"), line


def test_console_scripts(installed):
    model = ROOT / "examples/c/classifier.mlir"
    installed.run("qfuse-quantize", model, "--mode", "dynamic", "-o", "int8.mlir")
    installed.run("qfuse-opt", "int8.mlir", "--qfuse-fuse", "-o", "fused.mlir")
    installed.run("qfuse-compile", "fused.mlir", "-o", "model.so")
    assert installed.run("qfuse-run", "model.so", "--input", "x=[[1,2,3]]").startswith("0: 1x2xf32 [[0.88")
    assert "--import-onnx" in installed.run("qfuse-translate", "--help")


def test_runs_beside_onnxruntime_and_torch(installed):
    installed.install("onnxruntime", "torch")
    others = "import numpy, onnxruntime, torch; assert (torch.ones(300, 300) @ torch.ones(300, 300))[0, 0] == 300\n"
    for script in others + RUN, RUN + others + RUN:
        assert installed.run("python", "-c", script).startswith("0.8808 onednn")


def test_runs_inside_onnxruntime(installed):
    from test.models import catalog

    installed.install("onnxruntime")
    script = f"""
import numpy as np, onnxruntime, qfuse.onnxruntime
providers = [(qfuse.onnxruntime.register()[0], {{"require": "attention:6"}})]
session = onnxruntime.InferenceSession({str(catalog.obtain("minilm"))!r}, providers=providers, enable_fallback=False)
print(session.run(None, {{value.name: np.ones((1, 4), np.int64) for value in session.get_inputs()}})[0].shape)
"""
    assert installed.run("python", "-c", script) == "(1, 4, 384)\n"


def test_a_c_program_runs_minilm_without_llvm(installed):
    from test.models import catalog

    model, libraries = catalog.obtain("minilm"), installed.package / "lib"
    installed.run("qfuse-compile", model, "-o", "minilm.so", "--require", "attention:6")
    includes = "-I.", f"-I{installed.package}/include"
    links = "minilm.so", f"-L{libraries}", "-lQFuseRuntime", f"-Wl,-rpath,$ORIGIN:{libraries}"
    installed.run("cc", ROOT / "examples/c/embed.c", *includes, *links, "-o", "embed")
    assert "LLVM" not in installed.run("ldd", "embed")

    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    ids = np.array([[101, 7592, 2088, 102]])
    feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    wanted = onnxruntime.InferenceSession(model).run(None, feed)[0][0, 0]
    np.testing.assert_allclose(np.float32(installed.run("./embed").split()), wanted, atol=1e-4)


def test_ray_data(installed):
    installed.install("ray[data]")
    # Unless this file names its provider, Ray asks the clouds' metadata services where it runs.
    (installed.folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    printed = installed.run("python", ROOT / "examples/ray/batch_inference.py", HOME=str(installed.folder))
    assert "4096 rows from 2 processes match" in printed
