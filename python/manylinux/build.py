"""Makes the manylinux wheel of a finished build, by linking its objects again. utils/wheel runs this.

MLIR and LLVM go in statically, with only the code that is used and with no symbol that another package's could meet.
"""

import argparse
import importlib.metadata
import json
import re
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

from .linker import HERE, Linker, run

ROOT = HERE.parents[1]
PLATFORM = "manylinux_2_28_x86_64"
# PyPI takes no larger file.
MOST_BYTES = 100_000_000
# The part of nanobind that differs between Pythons.
BACKEND = "nanobind-backend>=1.0"
DEBIAN_PARTS = "libkissfft-dev", "libonnx-dev", "libprotobuf-dev", "libstdc++6", "libzstd1", "nlohmann-json3-dev"


class Build:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.settings = dict(re.findall(r"^(\w+):\w+=(.*)$", (folder / "CMakeCache.txt").read_text(), re.MULTILINE))
        self.llvm = Path(self.settings["MLIR_DIR"]).parents[2]
        self.onednn = Path(self.settings["dnnl_DIR"]).parents[2]

    def get_parts(self, binary: str) -> list[Path]:
        """The objects and the project's archives that `binary` is linked from."""
        inputs = run("ninja", "-C", self.folder, "-t", "query", binary).split("outputs:")[0]
        return [self.folder / name for name in re.findall(r"^ +(?:\| )?([^/\s]\S*\.[oa])$", inputs, re.MULTILINE)]


def unpack_python(folder: Path) -> Path:
    """The package's Python files and its metadata, as pyproject.toml gives them."""
    settings = "--config-settings=wheel.cmake=false"
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", settings, "-w", folder, ROOT)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as archive:
        archive.extractall(root := folder / "wheel")
    (info,) = root.glob("*.dist-info")
    for file, old, new in (
        ("WHEEL", r"Tag: .*", f"Tag: cp310-abi3-{PLATFORM}"),
        ("WHEEL", r"Root-Is-Purelib: .*", "Root-Is-Purelib: false"),
        ("METADATA", r"Requires-Dist: ", f"Requires-Dist: {BACKEND}\nRequires-Dist: "),
    ):
        (info / file).write_text(re.sub(old, new, (info / file).read_text(), count=1))
    return root


def link_compiler(build: Build, linker: Linker, package: Path, libraries: Path, needs: list[Path]) -> Path:
    """One library holds the C API and the tools."""
    parts = build.get_parts("lib/libQFuseCAPI.so")
    mains = {tool.name: "qfuse_main_" + tool.name.replace("-", "_") for tool in (ROOT / "tools").glob("qfuse-*")}
    for tool, main in mains.items():
        for part in build.get_parts(f"bin/{tool}"):
            if part.suffix == ".o":
                renamed = linker.work / f"{tool}-{part.name}"
                run(build.llvm / "bin/llvm-objcopy", f"--redefine-sym=main={main}", part, renamed)
                part = renamed
            parts.append(part)
    upstream = sorted([*build.llvm.glob("lib/libMLIR*.a"), *build.llvm.glob("lib/libLLVM*.a")])
    upstream += libraries / "libzstd.a", linker.find("libz.so")
    exports = "qfuse_*", "mlirGetDialectHandle__qfuse__"
    library = linker.link_library(package / "lib/libQFuseCAPI.so", exports, *dict.fromkeys(parts), *needs, *upstream)
    for tool, main in mains.items():
        stub = linker.compile(HERE / "Tool.c", f"{tool}.o", f"-DQFUSE_MAIN={main}")
        linker.link(package / "bin" / tool, "-Wl,-rpath,$ORIGIN/../lib", stub, library)
        # A global option of one tool would collide with another's.
        run(package / "bin" / tool, "--version")
    return library


def add_binaries(build: Build, linker: Linker, package: Path, libraries: Path) -> None:
    (folder := package / "lib").mkdir()
    prebuilt = {
        build.onednn / "lib/libdnnl.so": folder / "libdnnl-qfuse.so",
        Path(build.settings["QFUSE_ONNX_PROTO_LIBRARY"]): folder / "libonnx_proto-qfuse.so",
        libraries / "libprotobuf.so": folder / "libprotobuf-qfuse.so",
    }
    linker.adopt(prebuilt)
    onednn, *protobuf = prebuilt.values()

    def relink(name: str, exports: list[str], *needs: Path) -> Path:
        return linker.link_library(folder / name, exports, *build.get_parts(f"lib/{name}"), *needs)

    runtime = relink("libQFuseRuntime.so", ["qfuse_*"], onednn)
    compiler = link_compiler(build, linker, package, libraries, [runtime, *protobuf])
    relink("libQFuseProvider.so", ["CreateEpFactories", "ReleaseEpFactory"], compiler, runtime, *protobuf)

    # Only Python's own functions may stay undefined.
    parts = build.get_parts("python/manylinux/_native.abi3.so")
    python = sorted({name for name in run("nm", "--undefined-only", *parts).split() if name.startswith(("Py", "_Py"))})
    stubs = linker.work / "Python.c"
    stubs.write_text("".join(f"char {name};\n" for name in python))
    interpreter = linker.link_library(linker.work / "python.so", python, linker.compile(stubs, "Python.o"))
    module, needs = package / "_native.abi3.so", (compiler, runtime, interpreter)
    linker.link_library(module, ["PyInit__native"], *parts, *needs, search="$ORIGIN/lib")
    run("patchelf", "--remove-needed", interpreter.name, module)


def add_notices(build: Build, folder: Path) -> None:
    """The licenses of all that the wheel holds."""
    folder.mkdir(parents=True, exist_ok=True)
    major = (ROOT / "cmake/llvm-major.txt").read_text().strip()
    for name in f"llvm-{major}-dev", *DEBIAN_PARTS:
        shutil.copyfile(f"/usr/share/doc/{name}/copyright", folder / f"{name}.txt")
    shutil.copytree(build.onednn / "share/doc/dnnl", folder / "onednn")
    (folder / "nanobind.txt").write_text(
        importlib.metadata.distribution("nanobind").read_text("licenses/LICENSE") or ""
    )


def check(wheel: Path) -> None:
    show = sys.executable, "-m", "auditwheel", "show"
    tag = json.loads(run(*show, "--json", wheel))["overall_tag"]
    glibc = re.fullmatch(r"manylinux_2_(\d+)_x86_64", tag)
    if not glibc or int(glibc[1]) > int(PLATFORM.split("_")[2]):
        raise SystemExit(f"error: auditwheel grants the wheel only {tag}:\n{run(*show, wheel)}")
    if wheel.stat().st_size > MOST_BYTES:
        raise SystemExit(f"error: the wheel has {wheel.stat().st_size} bytes, and PyPI takes {MOST_BYTES}")
    print(f"{wheel.name}: {wheel.stat().st_size / 1e6:.1f} MB; auditwheel finds it consistent with {tag}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument(
        "old", type=Path, help="the folder of utils/install-dependencies with the old system's libraries"
    )
    parser.add_argument("output", type=Path, help="a folder")
    arguments = parser.parse_args()

    build = Build(arguments.build.resolve())
    with tempfile.TemporaryDirectory(dir=build.folder) as name:
        root = unpack_python(work := Path(name))
        linker = Linker(str(build.llvm / "bin/clang"), arguments.old.resolve() / "system", work)
        add_binaries(build, linker, root / "qfuse", arguments.old.resolve() / "libraries/lib")
        shutil.copytree(ROOT / "include/qfuse-c", root / "qfuse/include/qfuse-c")
        add_notices(build, next(root.glob("*.dist-info")) / "licenses")
        run(sys.executable, "-m", "wheel", "pack", root, "--dest-dir", work)
        check(wheel := next(work.glob(f"*{PLATFORM}.whl")))
        arguments.output.mkdir(parents=True, exist_ok=True)
        shutil.move(wheel, arguments.output / wheel.name)


if __name__ == "__main__":
    main()
