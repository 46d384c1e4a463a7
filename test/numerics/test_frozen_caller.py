"""The frozen Python caller of test/Compatibility."""

import os
import subprocess
import sys

from harness import BUILD, ROOT


def test_the_caller_of_release_0_1():
    folder = ROOT / "test" / "Compatibility"
    command = [sys.executable, folder / "caller-0.1.py", folder / "Inputs" / "model-0.1.mlir"]
    environment = {**os.environ, "PYTHONPATH": str(BUILD / "python")}
    assert subprocess.check_output(command, env=environment, text=True).split() == ["refused", "done"]
