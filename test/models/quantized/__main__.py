"""The command: python -m test.models.quantized --help."""

import argparse
import os
import shlex
import sys
import tempfile
from pathlib import Path

from ..catalog import DEFAULT_CACHE
from . import accuracy, attention


def main() -> int:
    known = [*accuracy.NAMES, "attention"]
    parser = argparse.ArgumentParser(
        prog="python -m test.models.quantized", description=sys.modules[__package__].__doc__
    )
    parser.add_argument("models", nargs="*", default=known, help=f"some of {', '.join(known)}")
    parser.add_argument("--inputs", type=int, default=200, help="how many sentences or crops measure a model")
    parser.add_argument("--flags", type=shlex.split, default=[], help="more flags for qfuse-quantize, as one string")
    parser.add_argument("--cache", type=Path, default=DEFAULT_CACHE, help="where models are kept ($QFUSE_MODELS)")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    arguments = parser.parse_args()
    if unknown := set(arguments.models) - set(known):
        parser.error(f"there is no model '{min(unknown)}'")

    failed = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if models := [model for model in arguments.models if model in accuracy.NAMES]:
            print("| model | quantizer | relative error | cosine, or equal predictions | products left in float |")
            print("|---" * 5 + "|")
        for model in models:
            if not accuracy.check(model, arguments.cache, folder, arguments.inputs, arguments.threads, arguments.flags):
                failed.append(model)
        if "attention" in arguments.models and not attention.check(folder, arguments.threads):
            failed.append("attention")
    print(f"\nShort of the target: {', '.join(failed)}" if failed else "\nEvery target is met")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
