"""The CPU that is measured, and the kinds of CPU that a row or a target applies to."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

# Each feature that decides which kernels the engines use, and Linux's flags for it.
FEATURES = {
    "AVX2": {"avx2", "fma"},
    "AVX-512": {"avx512f", "avx512bw", "avx512dq", "avx512vl"},
    "VNNI": {"avx512_vnni"},
    "AVX-VNNI": {"avx_vnni"},
    "bf16": {"avx512_bf16"},
    "AMX": {"amx_tile", "amx_int8", "amx_bf16"},
}


class Cpu(NamedTuple):
    model: str
    features: Collection[str]

    @property
    def vnni(self) -> bool:
        """Whether it has an instruction that sums int8 products in 32 bits, so that no engine needs to saturate."""
        return any(feature in self.features for feature in ("VNNI", "AVX-VNNI", "AMX"))

    @property
    def bf16(self) -> bool:
        return "bf16" in self.features or "AMX" in self.features

    @property
    def title(self) -> str:
        return f"{', '.join(self.features) or 'Without AVX2'}: {self.model}"


def parse(cpuinfo: str) -> Cpu:
    """Reads the text of /proc/cpuinfo."""
    facts = dict(re.findall(r"^(.+?)[ \t]*: (.*)$", cpuinfo, re.MULTILINE))
    model = facts.get("model name", "an unknown CPU")
    # A virtual machine often gives one name to several generations.
    if "cpu family" in facts and "model" in facts:
        model += f" (family {facts['cpu family']}, model {facts['model']})"
    flags = set(facts.get("flags", "").split())
    return Cpu(model, [feature for feature, needed in FEATURES.items() if needed <= flags])


def find_host() -> Cpu:
    return parse(Path("/proc/cpuinfo").read_text())
