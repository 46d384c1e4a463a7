"""A line on the terminal that shows that long work is going on."""

import contextlib
import os
import sys
import threading
import time

_PATIENCE_SECONDS = 1.0
_REFRESH_SECONDS = 0.25
_CLEAR = "\r\x1b[K"


class Status:
    """Appears once the work has taken a while, if the standard error is a terminal, and is erased at its end."""

    def __init__(self, task: str, shown: bool = True) -> None:
        self._task, self._step = task, ""
        self._stream = sys.stderr
        self._columns = 0
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._show, daemon=True)
        with contextlib.suppress(AttributeError, OSError, ValueError):
            if shown and os.environ.get("TERM") != "dumb":
                self._columns = os.get_terminal_size(self._stream.fileno()).columns or 80

    def count(self, stage: str, done: int, total: int) -> None:
        self._step = f": {stage}, {done} of {total}"

    def _show(self) -> None:
        start = time.monotonic()
        if self._ended.wait(_PATIENCE_SECONDS):
            return
        with contextlib.suppress(OSError, ValueError):
            while not self._ended.is_set():
                line = f"qfuse: {self._task}{self._step} ({time.monotonic() - start:.0f} s)"
                # A file's name may hold characters that would control the terminal.
                line = "".join(character if character.isprintable() else "?" for character in line)
                print(_CLEAR + line[: self._columns - 1], end="", file=self._stream, flush=True)
                self._ended.wait(_REFRESH_SECONDS)
            print(_CLEAR, end="", file=self._stream, flush=True)

    def __enter__(self) -> "Status":
        if self._columns:
            self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        if self._columns:
            self._thread.join()
