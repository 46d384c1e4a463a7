"""Runs the example of each pass in the pass reference.

An example is two blocks of MLIR. The first is the input, and may start with `// With OPTIONS:`. Each line of the second
must appear in the pass's output, in order, where `…` stands for any text.
"""

import re
import subprocess
import sys
from pathlib import Path


def find_fault(name, section):
    blocks = re.findall(r"```mlir\n(.*?)```", section, re.DOTALL)
    if len(blocks) != 2:
        return "there is no example"
    options = re.match(r"// With (.*):", blocks[0])
    flag = f"-{name}={options[1]}" if options else f"-{name}"
    done = subprocess.run(["qfuse-opt", flag], input=blocks[0], capture_output=True, text=True)
    output = done.stderr + done.stdout
    lines = iter(output.splitlines())
    for wanted in blocks[1].splitlines():
        pattern = ".*".join(map(re.escape, wanted.strip().split("…")))
        if done.returncode or not any(re.search(pattern, line) for line in lines):
            return f"'{wanted.strip()}' is not in:\n{output}"
    return None


def main(reference):
    _, *parts = re.split(r"^### `(.*)`$", reference.read_text(encoding="utf-8"), flags=re.MULTILINE)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    assert sections
    faults = [f"{name}: {fault}" for name, section in sections.items() if (fault := find_fault(name, section))]
    sys.exit("\n".join(faults) or 0)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
