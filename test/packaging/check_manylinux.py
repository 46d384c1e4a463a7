"""Uses the wheel of utils/wheel in roots that have glibc 2.28 and no compiler. Not part of the default tests:

    utils/wheel && pytest test/packaging/check_manylinux.py

It needs a conda client, and the right to make a user namespace.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT))
OLD = Path(os.environ.get("QFUSE_DEPS", ROOT / ".deps")) / "manylinux/system"

TORCH = "pytorch=2.13.*=cpu_generic*"
ALONE = """
import ctypes, numpy as np, qfuse
version = ctypes.CDLL(None).gnu_get_libc_version
version.restype = ctypes.c_char_p
assert version() == b"2.28" and "site-packages" in qfuse.__file__
ids = np.array([[101, 7592, 2088, 102]])
feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
model = qfuse.compile("/minilm.onnx", 2, cache_dir="/tmp/cache", kernels="onednn", require="attention:6")
np.testing.assert_allclose(model.run(feed)[0], np.load("/wanted.npy"), atol=1e-4)
try:
    model.run({**feed, "input_ids": ids + 10**6})
except qfuse.Error:
    print("alone", model.report["cache"]["hit"])
"""
INSIDE = """
import onnxruntime, qfuse.onnxruntime
providers = [(qfuse.onnxruntime.register()[0], {"require": "attention:6"})]
session = onnxruntime.InferenceSession("/minilm.onnx", providers=providers, enable_fallback=False)
np.testing.assert_allclose(session.run(None, feed)[0], np.load("/wanted.npy"), atol=1e-4)
print("inside")
"""
USES = {
    "onnxruntime": "import onnxruntime; onnxruntime.get_ep_devices()\n",
    "jax": "import jax; assert jax.jit(lambda x: x @ x)(jax.numpy.ones((9, 9)))[0, 0] == 9\n",
    "torch": "import torch; assert (torch.ones(300, 300) @ torch.ones(300, 300))[0, 0] == 300\n",
}


def create(prefix, *packages):
    client = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))))
    command = [client, "create", "-q", "-y", "-p", prefix, "--override-channels", "-c", "conda-forge", *packages]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env={**os.environ, "MAMBA_PYC": "false"})


@pytest.fixture(scope="module")
def minilm(tmp_path_factory):
    """The model, and ONNX Runtime's answer."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import numpy as np
    import onnxruntime

    from test.models import catalog

    model, ids = catalog.obtain("minilm"), np.array([[101, 7592, 2088, 102]])
    feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    np.save(
        wanted := tmp_path_factory.mktemp("minilm") / "wanted.npy",
        onnxruntime.InferenceSession(model).run(None, feed)[0],
    )
    return model, wanted


class Root:
    """Holds the old system's libraries, the model, and a Python with the wheel, at the path that it has outside."""

    def __init__(self, folder, minilm, conda, pip):
        self.root, self.prefix = folder / "root", folder / "python"
        create(self.prefix, "pip", *conda)
        wheel = max((ROOT / "dist").glob("*manylinux*.whl"), key=os.path.getmtime)
        subprocess.run(
            [self.prefix / "bin/python", "-Im", "pip", "install", "-q", "--no-compile", wheel, *pip], check=True
        )
        system = self.root / "lib64"
        shutil.copytree(
            OLD / "x86_64-conda-linux-gnu/sysroot/lib64",
            system,
            ignore=shutil.ignore_patterns("*.a", "gconv"),
            ignore_dangling_symlinks=True,
            symlinks=True,
        )
        for library in OLD / "lib/libstdc++.so.6", self.prefix / "lib/libgcc_s.so.1", self.prefix / "lib/libz.so.1":
            shutil.copy(library, system)
        # Python would bring in conda's libstdc++. Only conda's own PyTorch needs that.
        if TORCH not in conda:
            for library in self.prefix.glob("lib/libstdc++.*"):
                library.unlink()
        for name in "proc", "dev", "sys", "tmp", self.prefix.relative_to("/"):
            (self.root / name).mkdir(parents=True, exist_ok=True)
        shutil.copy(minilm[0], self.root / "minilm.onnx")
        shutil.copy(minilm[1], self.root / "wanted.npy")
        shutil.copy(ROOT / "examples/c/classifier.mlir", self.root)

    def run(self, program, *arguments):
        enter = 'for at in /proc /dev /sys "$1"; do mount --rbind "$at" "$0$at"; done; shift; exec chroot "$0" "$@"'
        command = [
            "unshare",
            "-rm",
            "sh",
            "-ec",
            enter,
            self.root,
            self.prefix,
            self.prefix / "bin" / program,
            *arguments,
        ]
        environment = {"PATH": "/usr/sbin:/usr/bin", "ORT_DISABLE_TELEMETRY": "1", "HOME": "/tmp"}
        return subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_the_oldest_python_and_the_tools(tmp_path, minilm):
    root = Root(tmp_path, minilm, ["python=3.10"], [])
    assert [root.run("python", "-c", ALONE) for _ in range(2)] == ["alone False\n", "alone True\n"]
    root.run("qfuse-quantize", "/classifier.mlir", "--mode", "dynamic", "-o", "/tmp/int8.mlir")
    root.run("qfuse-opt", "/tmp/int8.mlir", "--qfuse-fuse", "-o", "/tmp/fused.mlir")
    assert root.run("qfuse-run", "/tmp/fused.mlir", "--input", "x=[[1,2,3]]").startswith("0: 1x2xf32 [[0.88")
    assert "--import-onnx" in root.run("qfuse-translate", "--help")


@pytest.mark.parametrize("conda", [["python=3.13"], ["python=3.11", TORCH]], ids=["3.13", "3.11-torch"])
def test_beside_others_in_either_order(tmp_path, minilm, conda):
    root = Root(tmp_path, minilm, conda, ["onnxruntime", "jax"])
    others = "".join(use for name, use in reversed(USES.items()) if name != "torch" or TORCH in conda)
    assert root.run("python", "-c", others + ALONE + INSIDE) == "alone False\ninside\n"
    assert root.run("python", "-c", ALONE + others + INSIDE) == "alone True\ninside\n"
