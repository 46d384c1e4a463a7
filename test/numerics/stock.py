"""Compiles MLIR with upstream's tools alone, and calls it: a reference that owes nothing to qfuse."""

import ctypes
import re
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
from harness import BUILD, tool

DTYPES = {
    "i1": np.bool_,
    "bf16": ml_dtypes.bfloat16,
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}
TOSA_TO_LINALG = (
    "func.func(tosa-to-linalg-named,tosa-to-linalg,tosa-to-tensor,tosa-to-arith{include-apply-rescale=true})"
)
LOWERING = [
    "func.func(lower-quant-ops,llvm-request-c-wrappers)",
    "strip-func-quant-types",
    "canonicalize",
    "convert-elementwise-to-linalg",
    "one-shot-bufferize{bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map"
    " allow-return-allocs-from-loops}",
    "convert-linalg-to-loops",
    "expand-strided-metadata",
    "lower-affine",
    "convert-scf-to-cf",
    "arith-expand{include-bf16=true}",
    "convert-math-to-llvm",
    "convert-math-to-libm",
    "finalize-memref-to-llvm",
    "convert-to-llvm",
    "reconcile-unrealized-casts",
]
LLVM = Path(re.search(r'llvm_tools_dir = "(.*)"', (BUILD / "test/lit.site.cfg.py").read_text())[1])


def llvm_tool(name, *arguments, text=None):
    done = subprocess.run([LLVM / name, *arguments], input=text, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def mlir_opt(text, *passes):
    return llvm_tool("mlir-opt", f"--pass-pipeline=builtin.module({','.join(passes)})", text=text)


def qfuse_opt(text, *flags):
    done = tool("qfuse-opt", *flags, input=text)
    assert done.returncode == 0, done.stderr
    return done.stdout


def type_of(array, dynamic=False):
    """The MLIR type of an array."""
    element = next(name for name, dtype in DTYPES.items() if np.dtype(dtype) == array.dtype)
    return "tensor<" + "".join("?x" if dynamic else f"{extent}x" for extent in array.shape) + element + ">"


def read_signatures(text):
    """For each function of printed IR, the (shape, dtype) of its arguments and results. None is a dynamic extent."""

    def read(types):
        found = re.findall(r"tensor<((?:[\d?]+x)*)(\w+)>", types)
        return [([None if e == "?" else int(e) for e in shape.split("x")[:-1]], DTYPES[t]) for shape, t in found]

    functions = re.findall(r"func\.func @(\w+)\((.*?)\) -> (.*) \{", text)
    return {name: (read(arguments), read(results)) for name, arguments, results in functions}


class Library:
    """The functions of a module on tensors."""

    def __init__(self, text, path):
        text = mlir_opt(text, TOSA_TO_LINALG, *LOWERING[:2])
        self.signatures = read_signatures(text)
        code = llvm_tool("mlir-translate", "--mlir-to-llvmir", text=mlir_opt(text, *LOWERING[2:]))
        support = LLVM.parent / "lib/libmlir_c_runner_utils.so"
        flags = ["-shared", "-fPIC", "-lm", support, f"-Wl,-rpath,{support.parent}", "-o", path, "-w"]
        llvm_tool("clang", "-x", "ir", "-", "-x", "none", *flags, text=code)
        self.library = ctypes.CDLL(str(path))

    def call(self, name, *inputs):
        # A descriptor is two pointers, an offset, the extents and the strides. Bufferization may write to inputs.
        inputs = [np.array(x, order="C") for x in inputs]
        descriptors = [
            np.array([x.ctypes.data, x.ctypes.data, 0, *x.shape, *(s // x.itemsize for s in x.strides)], np.int64)
            for x in inputs
        ]
        results = self.signatures[name][1]
        words = np.zeros(sum(3 + 2 * len(shape) for shape, _ in results), np.int64)
        getattr(self.library, f"_mlir_ciface_{name}")(*(ctypes.c_void_p(d.ctypes.data) for d in [words, *descriptors]))
        outputs, rest = [], words.tolist()
        for shape, dtype in results:
            rank, size = len(shape), np.dtype(dtype).itemsize
            data, offset, extents = rest[1], rest[2], rest[3 : 3 + rank]
            raw = ctypes.string_at(data + offset * size, int(np.prod(extents)) * size)
            output = np.frombuffer(raw, np.uint8) & 1 if dtype is np.bool_ else np.frombuffer(raw, dtype)
            outputs.append(output.astype(dtype).reshape(extents))
            rest = rest[3 + 2 * rank :]
        return outputs
