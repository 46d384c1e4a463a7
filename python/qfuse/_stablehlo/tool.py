"""qfuse-import-stablehlo."""

import argparse
import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from .. import _native
from .._model import write_whole
from .._native import Error
from .._options import BYTECODE, Options
from .._origin import Origin


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Error(f"{message}; see --help")


def _run() -> None:
    parser = _Parser(
        prog="qfuse-import-stablehlo", description="Imports StableHLO as MLIR that qfuse's other tools take."
    )
    formats = "text, bytecode, a portable artifact or a serialized jax.export; - is the standard input"
    parser.add_argument("model", metavar="FILE", nargs="?", default="-", help=formats)
    parser.add_argument("-o", dest="output", metavar="FILE", default="-", help="where to write the result")
    parser.add_argument("--emit-bytecode", action="store_true", help="write bytecode, as for a name in .mlirbc")
    parser.add_argument("--version", action="version", version=f"qfuse {_native.version}")
    arguments = parser.parse_args()
    model, output = Path("/dev/stdin" if arguments.model == "-" else arguments.model), Path(arguments.output)

    format = _native.choose_format(os.fsencode(output))
    if os.path.isfile(model) and os.path.isfile(output) and model.samefile(output):
        raise Error(f"the result would replace its model, {model}")
    # The compiler sees the file first, and refuses what would overflow the stack of jaxlib's parser.
    source = Origin.of(model).open(Options().to_native())
    result = source.write(BYTECODE if arguments.emit_bytecode else format)
    try:
        if arguments.output == "-":
            sys.stdout.buffer.write(result)
            sys.stdout.buffer.flush()
        else:
            write_whole(output, result)
    except OSError as cause:
        raise Error(f"cannot write {output}: {cause.strerror}") from None


def main() -> None:
    for number in signal.SIGPIPE, signal.SIGINT:
        signal.signal(number, signal.SIG_DFL)
    try:
        _run()
    except Error as error:
        sys.exit(f"error: {error}")
