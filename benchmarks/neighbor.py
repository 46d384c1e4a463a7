"""A busy process that holds one of the two CPUs that an engine runs on."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# It ends by itself if the benchmark is killed.
_SPIN = """
import os, sys
cpu, parent = map(int, sys.argv[1:])
os.sched_setaffinity(0, [cpu])
print(flush=True)
while os.getppid() == parent:
    sum(range(100_000))
"""


def choose_cpus() -> list[int]:
    """The CPUs that the engine is confined to. The neighbor takes the last."""
    return sorted(os.sched_getaffinity(0))[:2]


@contextmanager
def running() -> Iterator[int]:
    """Gives the neighbor's process id, once it spins."""
    command = [sys.executable, "-I", "-S", "-c", _SPIN, str(choose_cpus()[-1]), str(os.getpid())]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            if not process.stdout or not process.stdout.readline():
                raise RuntimeError("the busy process did not start")
            yield process.pid
        finally:
            process.kill()
