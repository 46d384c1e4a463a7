"""qfuse-generate."""

import argparse
import os
import signal
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NoReturn, get_args

from ._folder import read_folder
from ._generator import Generator, load_tokenizer
from ._native import Error
from ._options import Precision


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Error(f"{message}; see --help")


def _check_text(argument: str) -> str:
    argument.encode()  # Bytes that the locale could not decode fail here.
    return argument


def _parse() -> argparse.Namespace:
    parser = _Parser(prog="qfuse-generate", description="Writes a language model's answer as it comes.")
    add = parser.add_argument
    add("folder", help="from ONNX Runtime GenAI's builder or an export with a cache, or one model in such a folder")
    add("--prompt", required=True, type=_check_text, metavar="TEXT", help="what the user says")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--system", type=_check_text, metavar="TEXT", help="the system message of the chat")
    form.add_argument("--raw", action="store_true", help="continue the prompt as it is, with no chat template")
    add("--max-new-tokens", type=int, default=256, metavar="N", help="default: 256")
    add("--temperature", type=float, metavar="T", help="sample, rather than take the likeliest token")
    add("--top-k", type=int, metavar="K", help="sample among the K likeliest tokens")
    add("--top-p", type=float, metavar="P", help="sample among the fewest tokens whose probabilities add up to P")
    add("--seed", type=int, metavar="N", help="makes sampling repeatable")
    add("--threads", type=int, metavar="N", help="as for qfuse-run")
    add("--precision", choices=get_args(Precision), default="f32", help="as for qfuse-run")
    add("--cache-dir", metavar="DIR", help="as for qfuse-run")
    return parser.parse_args()


def _answer(flags: argparse.Namespace) -> Iterator[str]:
    # Loading the tokenizer's packages takes as long as the compile.
    with ThreadPoolExecutor() as pool:
        tokenizer = pool.submit(load_tokenizer, read_folder(flags.folder).path)
        generator = Generator(flags.folder, flags.threads, precision=flags.precision, cache_dir=flags.cache_dir)
        generator.tokenizer = tokenizer.result()
    keywords = {name: getattr(flags, name) for name in ("max_new_tokens", "temperature", "top_k", "top_p", "seed")}
    if flags.system is None and (flags.raw or not generator.tokenizer.chat_template):
        return generator.complete(flags.prompt, **keywords)
    turns = (("system", flags.system), ("user", flags.prompt))
    return generator.chat([{"role": role, "content": text} for role, text in turns if text is not None], **keywords)


def main() -> None:
    for number in (signal.SIGINT, signal.SIGPIPE):
        signal.signal(number, signal.SIG_DFL)
    # It would advise installing PyTorch.
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    try:
        for piece in _answer(_parse()):
            print(piece, end="", flush=True)
        print()
    except (Error, OSError, UnicodeError) as cause:
        sys.exit(f"error: {cause}")
