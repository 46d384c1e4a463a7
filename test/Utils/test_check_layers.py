"""utils/check_layers.py accepts a tree that matches its tables, and names each way in which one does not."""

import runpy
from pathlib import Path

import pytest

SCRIPT = runpy.run_path(str(Path(__file__).parents[2] / "utils" / "check_layers.py"))
TREE = {
    "outer.md": """
| folder under `lib/` | job | public headers |
|---|---|---|
| `Low` | | `api/Low*` |
| `Steps/High` | | `api/High*` |
""",
    "inner.md": """
| folder under `lib/Low/` | job |
|---|---|
| `First` | |
| `Second` | |
""",
    "include/api/Low.h": "#include <vector>",
    "include/api/High.h": '#include "api/Low.h"',
    "lib/Low/First/A.h": '#include "api/Low.h"',
    "lib/Low/Second/B.h": '#include "First/A.h"',
    "lib/Steps/High/C.h": '#include "Low/Second/B.h"\n#include "api/High.h.inc"',
}
UPWARDS = "lib/Low may not include lib/Steps/High"


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(SCRIPT["main"].__globals__, "PAGES", ["outer.md", "inner.md"])

    def run(changes):
        for name, text in (TREE | changes).items():
            if text is not None:
                (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / name).write_text(text)
        return SCRIPT["main"](tmp_path), capsys.readouterr().err

    return run


def test_a_tree_in_order(check):
    assert check({}) == (0, "")


@pytest.mark.parametrize(
    "file, text, fault",
    [
        ("lib/Low/First/X.cpp", '\n#include "Steps/High/C.h"', f"X.cpp:2: error: {UPWARDS}"),
        ("lib/Low/First/X.cpp", '#include "../../Steps/High/C.h"', UPWARDS),
        ("lib/Low/First/X.cpp", "#include <api/High.h>", UPWARDS),
        ("lib/Low/First/X.cpp", '#include "api/High.h.inc"', UPWARDS),
        ("lib/Low/First/X.td", 'include "Steps/High/C.h"', UPWARDS),
        ("include/api/Low.h", '#include "api/High.h"', UPWARDS),
        ("lib/Low/First/X.cpp", '#include "Second/B.h"', "lib/Low/First may not include lib/Low/Second"),
        ("lib/Steps/New/X.cpp", "", "no row of outer.md"),
        ("lib/Low/Third/X.cpp", "", "no row of inner.md"),
        ("include/api/New.h", "", "no row of outer.md"),
        ("lib/Steps/High/C.h", None, "lib/Steps/High has a row, but no sources"),
        ("include/api/High.h", None, "no header matches api/High*"),
    ],
)
def test_a_fault(check, file, text, fault):
    status, errors = check({file: text})
    assert status == 1 and fault in errors and len(errors.splitlines()) == 1


def test_a_page_without_its_table(check):
    with pytest.raises(SystemExit, match="inner.md: error: there is no table"):
        check({"inner.md": "# Moved"})
