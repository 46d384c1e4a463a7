"""Writes the fuzzer's first inputs into a folder: each form of .npy and .npz that the tests read."""

import sys
from pathlib import Path

from test_run_inputs import BAD_FILES, FORMS

for name, contents in {**FORMS, **{name: contents for name, (contents, _) in BAD_FILES.items()}}.items():
    (Path(sys.argv[1]) / name).write_bytes(contents)
