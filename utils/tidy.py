"""Runs clang-tidy once on each C and C++ source. Usage: tidy.py BUILD_DIR [SOURCE]..."""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def tracked_sources() -> list[Path]:
    listing = subprocess.run(["git", "ls-files", "*.c", "*.cpp"], cwd=ROOT, capture_output=True, text=True, check=True)
    return [ROOT / name for name in listing.stdout.splitlines()]


def main(build: Path, sources: list[Path]) -> int:
    # A kernel is compiled once for each instruction set; one of those will do.
    commands = {Path(entry["file"]): entry for entry in json.loads((build / "compile_commands.json").read_text())}
    opt = commands[ROOT / "tools/qfuse-opt/qfuse-opt.cpp"]

    with tempfile.TemporaryDirectory() as folder:

        def tidy(source: Path) -> bool:
            # Examples are built outside the tree, against the same headers.
            flags = ["--", f"-I{ROOT / 'include'}"] if source.suffix == ".c" else []
            done = subprocess.run(
                ["clang-tidy-22", "--quiet", "-p", folder, str(source), *flags], capture_output=True, text=True
            )
            if done.returncode:
                print(done.stdout, done.stderr, flush=True)
            return done.returncode == 0

        for source in sources:
            if source not in commands and source.suffix == ".cpp":
                commands[source] = {key: value.replace(opt["file"], str(source)) for key, value in opt.items()}
        Path(folder, "compile_commands.json").write_text(json.dumps(list(commands.values())))
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return 0 if all(list(pool.map(tidy, sources))) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), [Path(name).resolve() for name in sys.argv[2:]] or tracked_sources()))
