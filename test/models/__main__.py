"""The model suite's command: python -m test.models --help."""

import argparse
import collections
import fnmatch
import os
import sys
from pathlib import Path

from . import node_tests
from .catalog import DEFAULT_CACHE, UNEXPORTABLE, obtain, select
from .check import Options, check, count


def _list(arguments: argparse.Namespace) -> bool:
    for model in select(arguments.models or ["*"]):
        print(f"{model.name:36} {model.group:6} {model.source}")
    for name, reason in UNEXPORTABLE.items():
        print(f"{name:36} cannot be exported: {reason}")
    return True


def _make(arguments: argparse.Namespace) -> bool:
    for model in select(arguments.models or ["core"]):
        print(obtain(model.name, arguments.cache), flush=True)
    return True


def _check(arguments: argparse.Namespace) -> bool:
    options = Options(arguments.cache, arguments.threads, arguments.staged, arguments.peer)
    print("| model | attention fused | by ORT's session | by ORT's optimizer | BN-ReLU fused | error | faults |")
    print("|---" * 7 + "|")
    models = select(arguments.models or ["core", "small"])
    failed, totals = 0, [0, 0, 0, 0]
    for model in models:
        outcome = check(model, options)
        attention = count(outcome.fused, "attention")
        session, offline = outcome.peer_counts or ("", "")
        error = f"{outcome.error:.2f} of ORT's" if model.rounds_activations else f"{outcome.error:.0e}"
        norms = f"{count(outcome.fused, 'bn_relu')}/{model.bn_relu}"
        cells = [
            model.name,
            f"{attention}/{model.attention}",
            session,
            "fails" if offline is None else offline,
            norms,
            error,
        ]
        print("|", " | ".join(map(str, cells)), "|", "; ".join(outcome.faults).replace("\n", " "), "|", flush=True)
        failed += bool(outcome.faults)
        counts = (attention, model.attention, *(outcome.peer_counts or (0, 0)))
        totals = [total + (more or 0) for total, more in zip(totals, counts, strict=True)]
    peer = f"; ONNX Runtime's session fused {totals[2]} and its optimizer {totals[3]}" if arguments.peer else ""
    print(f"\n{len(models) - failed} of {len(models)} models pass; {totals[0]} of {totals[1]} blocks fused{peer}")
    return not failed


def _generate(arguments: argparse.Namespace) -> bool:
    from .generate import generate

    return generate(arguments.prompt, arguments.tokens, arguments.cache, arguments.threads)


def _node_tests(arguments: argparse.Namespace) -> bool:
    patterns = arguments.tests or ["*"]
    chosen = [name for name in node_tests.names() if any(fnmatch.fnmatch(name, pattern) for pattern in patterns)]
    verdicts = collections.Counter(dict.fromkeys(["passed", "refused", "disputed", "wrong", "crashed"], 0))
    for name, verdict, cause in node_tests.run_tests(chosen):
        verdicts[verdict] += 1
        if arguments.verbose or verdict not in ("passed", "refused"):
            print(f"{name}: {verdict}. {cause}", flush=True)
    print(", ".join(f"{number} {verdict}" for verdict, number in verdicts.items()))
    return bool(chosen) and not verdicts["wrong"] and not verdicts["crashed"]


def main() -> int:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--cache", type=Path, default=DEFAULT_CACHE, help="where models are kept ($QFUSE_MODELS)")
    common.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    chooser = argparse.ArgumentParser(add_help=False, parents=[common])
    chooser.add_argument("models", nargs="*", help="names, shell patterns or groups, as `list` shows them")

    parser = argparse.ArgumentParser(prog="python -m test.models", description="qfuse's model suite.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    commands.add_parser("list", parents=[chooser], help="list the models").set_defaults(run=_list)
    commands.add_parser("make", parents=[chooser], help="download or export models").set_defaults(run=_make)
    command = commands.add_parser("check", parents=[chooser], help="check outputs and fusions (core and small)")
    command.add_argument("--staged", action="store_true", help="go through qfuse-translate, qfuse-opt and qfuse-run")
    command.add_argument("--peer", action="store_true", help="count ONNX Runtime's fusions too")
    command.set_defaults(run=_check)
    command = commands.add_parser("generate", parents=[common], help="compare distilgpt2's tokens with PyTorch's")
    command.add_argument("--prompt", default="The first thing that a compiler does with a program is")
    command.add_argument("--tokens", type=int, default=32)
    command.set_defaults(run=_generate)
    command = commands.add_parser("node-tests", help="run ONNX's node tests")
    command.add_argument("tests", nargs="*", help="shell patterns of test names")
    command.add_argument("--verbose", action="store_true", help="print every verdict")
    command.set_defaults(run=_node_tests)
    arguments = parser.parse_args()
    return 0 if arguments.run(arguments) else 1


if __name__ == "__main__":
    sys.exit(main())
