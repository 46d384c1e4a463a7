"""Runs clang-tidy once on each C and C++ source. Usage: tidy.py BUILD_DIR [SOURCE]..."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LLVM = Path("/usr/lib/llvm-" + (ROOT / "cmake/llvm-major.txt").read_text().strip())


def tracked_sources() -> list[Path]:
    listing = subprocess.run(["git", "ls-files", "*.c", "*.cpp"], cwd=ROOT, capture_output=True, text=True, check=True)
    return [ROOT / name for name in listing.stdout.splitlines()]


def generate_example_headers(build: Path, folder: Path) -> None:
    """Makes the headers that the examples' own builds would. Any model's header declares the same functions."""
    for name in ("classifier", "minilm"):
        model = ROOT / "examples/c/classifier.mlir"
        subprocess.run([build / "bin/qfuse-compile", model, "-o", folder / f"{name}.so"], check=True)
    includes = [f"-I{prefix}/include" for prefix in (ROOT, LLVM)]
    tablegen = [LLVM / "bin/mlir-tblgen", ROOT / "examples/host-compiler/Host.td", *includes]
    for stem, flags in (("Dialect", "-dialect=host -gen-dialect"), ("Ops", "-gen-op")):
        for suffix, kind in (("h", "decls"), ("cpp", "defs")):
            output = folder / f"Host{stem}.{suffix}.inc"
            subprocess.run([*map(str, tablegen), *f"{flags}-{kind}".split(), "-o", str(output)], check=True)


def build_plugin(folder: Path) -> Path:
    plugin = folder / "TidyScope.so"
    flags = ["-std=c++17", "-shared", "-fPIC", f"-isystem{LLVM}/include"]
    subprocess.run([LLVM / "bin/clang++", *flags, ROOT / "utils/TidyScope.cpp", "-o", plugin], check=True)
    return plugin


def write_database(build: Path, sources: list[Path], folder: Path) -> None:
    """One command for each source. A kernel has one for each instruction set, and an example has none."""
    entries = json.loads((build / "compile_commands.json").read_text())
    # A source's last command wins. That must not be a sanitized copy's, whose precompiled header may not be built.
    entries.sort(key=lambda entry: "-fsanitize" not in entry["command"])
    commands = {Path(entry["file"]): entry for entry in entries}
    opt = commands[ROOT / "tools/qfuse-opt/qfuse-opt.cpp"]
    for source in set(sources) - set(commands):
        if source.suffix == ".c":
            command = shlex.join(["clang", f"-I{ROOT}/include", f"-isystem{LLVM}/include", "-c", str(source)])
        else:
            command = opt["command"].replace(opt["file"], str(source))
        command += f" -isystem {shlex.quote(str(folder))}"
        commands[source] = {"directory": opt["directory"], "file": str(source), "command": command}
    (folder / "compile_commands.json").write_text(json.dumps(list(commands.values())))


def main(build: Path, sources: list[Path]) -> int:
    with tempfile.TemporaryDirectory() as folder:
        command = [f"{LLVM}/bin/clang-tidy", "--quiet", f"--load={build_plugin(Path(folder))}", "-p", folder]

        def tidy(source: Path) -> bool:
            done = subprocess.run([*command, source], capture_output=True, text=True)
            if done.returncode:
                print(done.stdout, done.stderr, flush=True)
            return done.returncode == 0

        if any(source.is_relative_to(ROOT / "examples") for source in sources):
            generate_example_headers(build, Path(folder))
        write_database(build, sources, Path(folder))
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return 0 if all(list(pool.map(tidy, sources))) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), [Path(name).resolve() for name in sys.argv[2:]] or tracked_sources()))
