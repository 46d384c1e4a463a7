"""Writes the op and pass references from the TableGen sources.

Usage: generate_docs.py MLIR_INCLUDE_DIR [--check]. mlir-tblgen must be on the PATH.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
INCLUDE = ROOT / "include"
NOTICE = "<!-- Generated from the .td files by utils/generate_docs.py. -->\n"


def tablegen(mlir: str, sources: list[Path], *flags: str) -> str:
    with tempfile.NamedTemporaryFile("w", suffix=".td") as file:
        file.writelines(f'include "{source}"\n' for source in sources)
        file.flush()
        command = ["mlir-tblgen", *flags, f"-I{INCLUDE}", f"-I{mlir}", file.name]
        text = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return "".join(f"{line.rstrip()}\n" for line in text.splitlines()[1:] if line != "[TOC]")


def pages(mlir: str) -> dict[str, str]:
    ops = sorted(INCLUDE.rglob("*Ops.td"))
    pass_files = [path for folder in (INCLUDE, ROOT / "lib") for path in sorted(folder.rglob("*Passes.td"))]
    passes = "".join(tablegen(mlir, [path], "-gen-pass-doc") for path in pass_files)
    return {
        "ops.md": tablegen(mlir, ops, "-gen-dialect-doc", "-dialect=qfuse"),
        "runtime-ops.md": tablegen(mlir, ops, "-gen-dialect-doc", "-dialect=qfuse_rt"),
        "passes.md": "\n# Passes\n\nThe pipelines that join them are in [Pipelines](../pipelines.md).\n" + passes,
    }


def main(mlir: str, check: bool) -> int:
    folder = ROOT / "docs" / "reference"
    stale = []
    for name, text in pages(mlir).items():
        path = folder / name
        if not check:
            path.write_text(NOTICE + text)
        elif not path.exists() or path.read_text() != NOTICE + text:
            stale.append(name)
    if stale:
        print(f"error: {', '.join(stale)} in docs/reference differ from the sources; run `utils/build qfuse-docs`")
    return 1 if stale else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], "--check" in sys.argv[2:]))
