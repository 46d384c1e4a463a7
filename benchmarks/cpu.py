"""The CPU that is measured, and the kinds of CPU that a row or a target applies to."""

import ctypes
import errno
import os
import re
import struct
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

# Set in the environment, for the workers' sake, by --without-amx.
WITHOUT_AMX = "QFUSE_BENCHMARK_WITHOUT_AMX"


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
    host = parse(Path("/proc/cpuinfo").read_text())
    if "AMX" in host.features and WITHOUT_AMX in os.environ:
        return Cpu(f"{host.model}, with AMX withheld", [feature for feature in host.features if feature != "AMX"])
    return host


def withhold_amx() -> None:
    """Makes Linux refuse this process's request for AMX, and so every engine's alike, by a seccomp filter."""
    load, jump_unless_equal, give = 0x20, 0x15, 0x06
    arch_prctl, request_permission, refuse, allow = 158, 0x1023, 0x50000 | errno.EPERM, 0x7FFF0000
    steps = [
        (load, 0, 0, 0),
        (jump_unless_equal, 0, 3, arch_prctl),
        (load, 0, 0, 16),
        (jump_unless_equal, 0, 1, request_permission),
        (give, 0, 0, refuse),
        (give, 0, 0, allow),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    prctl = ctypes.CDLL(None, use_errno=True).prctl
    set_no_new_privileges, set_seccomp, filter_mode = 38, 22, 2
    if prctl(set_no_new_privileges, 1, 0, 0, 0) or prctl(set_seccomp, filter_mode, program, 0, 0):
        raise OSError(ctypes.get_errno(), "AMX cannot be withheld")
