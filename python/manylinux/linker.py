"""Links objects against an old glibc and libstdc++, so that a symbol which those lack is an error here.

What the old libstdc++ lacks comes from the compiler's static one, as in manylinux's own toolchain. A process then has
a single libstdc++, the system's, whichever package loads it first.
"""

import shutil
import struct
import subprocess
from collections.abc import Iterable
from pathlib import Path

from elftools.elf.elffile import ELFFile

HERE = Path(__file__).resolve().parent
CXX = "libstdc++.so.6"
SUPPLEMENT = "libQFuseCxx.so"


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


class Linker:
    """`old` is a conda environment with a sysroot and a libstdc++."""

    def __init__(self, compiler: str, old: Path, work: Path) -> None:
        self.compiler, self.old, self.work = compiler, old, work
        self.sysroot = old / "x86_64-conda-linux-gnu" / "sysroot"
        self.shims = self.compile(HERE / "Glibc.c", "Glibc.o", "-fvisibility=hidden")

    def find(self, name: str) -> Path:
        """A file of the compiler's own toolchain."""
        return Path(run(self.compiler, f"-print-file-name={name}"))

    def compile(self, source: Path, name: str, *flags: str) -> Path:
        run(self.compiler, "-x", "c", "-c", "-O1", "-fPIC", *flags, source, "-o", self.work / name)
        return self.work / name

    def link(self, output: Path, *inputs: str | Path) -> None:
        output.parent.mkdir(exist_ok=True)
        system = self.sysroot / "usr" / "lib64"
        cxx = self.old / "lib" / CXX, self.find("libstdc++.a"), self.find("libgcc.a"), self.find("libgcc_s.so.1")
        glibc = (system / f"lib{name}.so" for name in ("m", "pthread", "dl", "rt", "c"))
        flags = "-fuse-ld=lld", "-nodefaultlibs", "-s", "-Wl,--as-needed,--gc-sections,--allow-shlib-undefined"
        toolchain = f"--sysroot={self.sysroot}", f"-B{system}", f"--gcc-install-dir={self.find('libgcc.a').parent}"
        run(self.compiler, *flags, *toolchain, "-o", output, *inputs, self.shims, *cxx, *glibc)

    def link_library(self, output: Path, exports: Iterable[str], *inputs: str | Path, search: str = "$ORIGIN") -> Path:
        script = self.work / f"{output.name}.map"
        script.write_text(f"{{ global: {'; '.join(exports)}; local: *; }};")
        flags = f"-Wl,-soname,{output.name},-rpath,{search},-z,nodelete,--no-undefined,--version-script={script}"
        self.link(output, "-shared", flags, *inputs)
        return output

    def adopt(self, libraries: dict[Path, Path]) -> None:
        """Copies prebuilt libraries under new names, and gives them a supplement for what the old libstdc++ lacks."""
        with (self.old / "lib" / CXX).open("rb") as file:
            definitions = ELFFile(file).get_section_by_name(".gnu.version_d").iter_versions()
            known = {next(names).name for _, names in definitions}
        names = {run("patchelf", "--print-soname", source): target.name for source, target in libraries.items()}
        missing: set[str] = set()
        for source, target in libraries.items():
            shutil.copyfile(source, target)
            missing |= (released := _release_symbols(target, known))
            for old, new in names.items():
                run("patchelf", "--replace-needed", old, new, target)
            if released:
                run("patchelf", "--add-needed", SUPPLEMENT, target)
            # Given both at once, patchelf 0.14 mixes them up.
            run("patchelf", "--set-soname", target.name, target)
            run("patchelf", "--set-rpath", "$ORIGIN", target)
        offered = run("nm", "--dynamic", "--defined-only", "--without-symbol-versions", self.old / "lib" / CXX).split()
        wanted = sorted(missing - set(offered))
        # The linker fails on an export that nothing defines.
        self.link_library(target.with_name(SUPPLEMENT), wanted, *(f"-Wl,-u,{name}" for name in wanted))


def _release_symbols(library: Path, known: set[str]) -> set[str]:
    """Lets any library define the symbols of libstdc++ whose versions are not `known`, and gives their names."""
    edits: list[tuple[int, bytes]] = []
    released, names = set(), set()
    with library.open("r+b") as file:
        elf = ELFFile(file)
        needs, indices = elf.get_section_by_name(".gnu.version_r"), elf.get_section_by_name(".gnu.version")
        start = needs["sh_offset"]
        for need, iterator in needs.iter_versions():
            versions, at = list(iterator), start + need["vn_aux"]
            for version in versions if need.name == CXX else ():
                # The loader checks each version that is listed, so this one becomes a copy of one that is there.
                if version.name not in known:
                    kept = next(other for other in versions if other.name in known)
                    edits += (at, struct.pack("<I", kept["vna_hash"])), (at + 8, struct.pack("<I", kept["vna_name"]))
                    released.add(version["vna_other"])
                at += version["vna_next"]
            start += need["vn_next"]
        for position, (index,) in enumerate(struct.iter_unpack("<H", indices.data())):
            if index in released:
                names.add(elf.get_section_by_name(".dynsym").get_symbol(position).name)
                edits.append((indices["sh_offset"] + 2 * position, struct.pack("<H", 1)))
        for offset, data in edits:
            file.seek(offset)
            file.write(data)
    return names
