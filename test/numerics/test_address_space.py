"""Generated code runs wherever the system has room for it."""

import math
import os
import subprocess
import sys

import pytest
from harness import BUILD

# A long-lived process has free single pages far from any longer run.
FRAGMENTED = '''
import ctypes, mmap, numpy as np, qfuse

MODEL = b"""func.func @main(%x: tensor<?xf64>) -> tensor<?xf64> {
  %0 = math.sin %x : tensor<?xf64>
  return %0 : tensor<?xf64>
}"""
libc, PAGE = ctypes.CDLL(None), mmap.PAGESIZE
libc.mmap.restype = ctypes.c_size_t

def reserve(size):
    return libc.mmap(None, ctypes.c_size_t(size), 0, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, ctypes.c_long(0))

first = qfuse.compile(MODEL)
pages = [reserve(PAGE) for _ in range(200)]
barrier = reserve(4 << 30)
while reserve(2 * PAGE) > barrier:
    pass
for page in pages[::2]:
    libc.munmap(ctypes.c_size_t(page), ctypes.c_size_t(PAGE))
print(qfuse.compile(MODEL).run([np.ones(9)])[0][8])
'''


def test_loops_reach_the_math_library_in_a_fragmented_process():
    environment = {**os.environ, "PYTHONPATH": str(BUILD / "python")}
    printed = subprocess.check_output([sys.executable, "-c", FRAGMENTED], env=environment, timeout=120)
    assert float(printed) == pytest.approx(math.sin(1))
