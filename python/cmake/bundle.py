"""Copies the shared libraries that binaries need into one folder, where they find each other.

oneDNN may need a newer libstdc++ than the system's, which a Python process has usually loaded already. So oneDNN gets
the one that it was built with, under a private name, and everything else keeps the system's.
"""

import argparse
import re
import shutil
import subprocess
from pathlib import Path

SYSTEM = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|z|stdc\+\+))\.so.*")
SYSTEM_CXX, PRIVATE_CXX = "libstdc++.so.6", "libstdc++-qfuse.so.6"


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def find_libraries(binary: Path) -> dict[str, Path]:
    """Every library that loading `binary` loads, by the name that it is asked for."""
    listing = run("ldd", binary)
    if missing := re.findall(r"(\S+) => not found", listing):
        raise SystemExit(f"error: {binary} needs {', '.join(missing)}, which cannot be found")
    return {name: Path(path) for name, path in re.findall(r"(\S+) => (.+) \(0x", listing)}


def copy(source: Path, target: Path, search_path: str, strip: bool = False) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    shutil.copyfile(source, target)
    target.chmod(0o755)
    if strip:
        run("strip", "--strip-unneeded", target)
    if run("patchelf", "--print-needed", target).strip():
        run("patchelf", "--set-rpath", search_path, target)


def bundle_onednn(library: Path, folder: Path) -> None:
    name = run("patchelf", "--print-soname", library).strip()
    needed = find_libraries(library)
    copy(library, folder / name, "$ORIGIN")
    for other, path in needed.items():
        if not SYSTEM.fullmatch(other):
            copy(path, folder / other, "$ORIGIN", strip=True)
    if SYSTEM_CXX in needed and needed[SYSTEM_CXX].parent.samefile(library.parent):
        copy(needed[SYSTEM_CXX], folder / PRIVATE_CXX, "$ORIGIN", strip=True)
        run("patchelf", "--set-soname", PRIVATE_CXX, folder / PRIVATE_CXX)
        run("patchelf", "--replace-needed", SYSTEM_CXX, PRIVATE_CXX, folder / name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package", type=Path, help="the package's folder; libraries go to its lib/")
    parser.add_argument("--onednn", type=Path, required=True)
    parser.add_argument("--extension", type=Path, help="a module to copy into the package")
    parser.add_argument("--tools", type=Path, nargs="*", default=[], help="programs to copy into its bin/")
    parser.add_argument("--plugins", type=Path, nargs="*", default=[], help="libraries that nothing links")
    arguments = parser.parse_args()

    folder = arguments.package / "lib"
    bundle_onednn(arguments.onednn, folder)
    needed: dict[str, Path] = {}
    if arguments.extension:
        needed |= find_libraries(arguments.extension)
        copy(arguments.extension, arguments.package / arguments.extension.name, "$ORIGIN/lib", strip=True)
    for plugin in arguments.plugins:
        needed |= find_libraries(plugin) | {plugin.name: plugin}
    for tool in arguments.tools:
        needed |= find_libraries(tool)
        copy(tool, arguments.package / "bin" / tool.name, "$ORIGIN/../lib", strip=True)
    for name, path in needed.items():
        if not SYSTEM.fullmatch(name) and not (folder / name).exists():
            copy(path, folder / name, "$ORIGIN", strip=name.startswith("libQFuse"))


if __name__ == "__main__":
    main()
