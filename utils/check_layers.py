"""Checks that the manual's tables of folders match lib/, and that a folder includes only those above it.

Usage: check_layers.py [ROOT]

A table's header starts with "folder under `lib/…`". A row names its folder in the first cell, and stands for the
subfolders too. A column "public headers" gives the patterns, under include/, of the headers that count for that folder.
"""

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

PAGES = ["docs/internals/architecture.md", "docs/internals/runtime.md"]
SOURCES = {".c", ".cpp", ".h", ".inc", ".pdll", ".td"}
INCLUDE = re.compile(r'\s*#?\s*include\s*["<]([^">]+)[">]')


@dataclass
class Row:
    folder: Path
    headers: list[str]


@dataclass
class Table:
    page: str
    base: Path
    rows: list[Row]

    def find(self, path: Path) -> Row | None:
        """The row that a file counts for."""
        if path.is_relative_to("include"):
            name = str(path.relative_to("include"))
            return next((row for row in self.rows if any(fnmatch(name, pattern) for pattern in row.headers)), None)
        rows = [row for row in self.rows if path.is_relative_to(row.folder)]
        return max(rows, key=lambda row: len(row.folder.parts), default=None)


def read_table(root: Path, page: str) -> Table:
    found = re.search(r"^\| folder under `(lib/[^`]*)`.*\n.*\n(?:\|.*\n)+", (root / page).read_text(), re.MULTILINE)
    if not found:
        raise SystemExit(f"{page}: error: there is no table of folders")
    titles, _, *lines = ([cell.strip() for cell in line.split("|")[1:]] for line in found[0].splitlines())
    table = Table(page, Path(found[1]), [])
    for cells in lines:
        headers = re.findall("`(.*?)`", dict(zip(titles, cells, strict=True)).get("public headers", ""))
        table.rows += [Row(table.base / name, headers) for name in re.findall("`(.*?)`", cells[0])]
    return table


def compare_with_tree(table: Table, files: list[Path]) -> Iterator[str]:
    for row in table.rows:
        if not any(file.is_relative_to(row.folder) for file in files):
            yield f"{table.page}: error: {row.folder} has a row, but no sources"
        for pattern in row.headers:
            if not any(fnmatch(str(file), f"include/{pattern}") for file in files):
                yield f"{table.page}: error: no header matches {pattern}"
    bases = [table.base, *([Path("include")] if any(row.headers for row in table.rows) else [])]
    for file in files:
        if any(file.is_relative_to(base) for base in bases) and not table.find(file):
            yield f"{file}: error: no row of {table.page} stands for this file"


def resolve(root: Path, name: str, folders: list[Path]) -> Path | None:
    """The project's file that an include names. A generated one is not in the tree, but its folder is."""
    for folder in folders:
        path = Path(os.path.normpath(folder / name))
        if (root / path).is_file() or (path.suffix == ".inc" and (root / path.parent).is_dir()):
            return path
    return None


def check_includes(root: Path, tables: list[Table], file: Path) -> Iterator[str]:
    folders = [file.parent, *(table.base for table in tables), Path("include")]
    for number, line in enumerate((root / file).read_text().splitlines(), 1):
        include = INCLUDE.match(line)
        if not include or not (target := resolve(root, include[1], folders)):
            continue
        for table in tables:
            own, other = table.find(file), table.find(target)
            if own and other and table.rows.index(other) > table.rows.index(own):
                yield f"{file}:{number}: error: {own.folder} may not include {other.folder}, which is below it"


def main(root: Path) -> int:
    tables = [read_table(root, page) for page in PAGES]
    paths = (path for folder in ("include", "lib") for path in (root / folder).rglob("*"))
    files = sorted(path.relative_to(root) for path in paths if path.suffix in SOURCES)
    faults = [fault for table in tables for fault in compare_with_tree(table, files)]
    faults += [fault for file in files for fault in check_includes(root, tables, file)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parents[1]))
