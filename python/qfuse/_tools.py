"""The console scripts, which hand the process over to the package's own tools."""

import os
import signal
import sys
from functools import partial
from pathlib import Path


def locate(tool: str) -> Path:
    return Path(__file__).parent / "bin" / tool


def _execute(tool: str) -> None:
    # Python ignores this signal, and the tool would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(locate(tool), [tool, *sys.argv[1:]])


compile = partial(_execute, "qfuse-compile")
lsp_server = partial(_execute, "qfuse-lsp-server")
opt = partial(_execute, "qfuse-opt")
quantize = partial(_execute, "qfuse-quantize")
run = partial(_execute, "qfuse-run")
translate = partial(_execute, "qfuse-translate")
