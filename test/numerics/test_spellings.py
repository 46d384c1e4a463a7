"""Every spelling of a fusion fuses and is right, and every mutant of it is right.

QFUSE_SPELLINGS=N tries N seeds of each instead of a few, and QFUSE_FIRST_SEED=K starts at K. A test's name holds its
seed, and its model stays in pytest's temporary folder.
"""

import os

import pytest
from harness import assert_close, reference, save, tool
from spellings import FUSIONS, Speller, attention, outline, quantized_add

FIRST = int(os.environ.get("QFUSE_FIRST_SEED", 0))


def seeds(default):
    return range(FIRST, FIRST + int(os.environ.get("QFUSE_SPELLINGS", default)))


def build_and_check(check, spell, seed, mutation=None):
    speller = Speller(seed, mutation)
    model = speller.model(spell(speller))
    return check(model, speller.feed, tolerance=2e-5, steps=int(spell is quantized_add))


@pytest.mark.parametrize(
    ("spell", "seed"), [(spell, seed) for spell in FUSIONS for seed in seeds(16 if spell is attention else 4)]
)
def test_spelling(check, spell, seed):
    result = build_and_check(check, spell, seed)
    assert result.fused.get(spell.__name__) == 1, result.report["missed"]


@pytest.mark.parametrize(("spell", "seed"), [(spell, seed) for spell in FUSIONS for seed in seeds(1)])
def test_spelling_in_private_functions(run, tmp_path, spell, seed):
    speller = Speller(seed)
    model = speller.model(spell(speller))
    imported = tool("qfuse-translate", "--import-onnx", save(model, tmp_path), check=True).stdout
    result = run(outline(speller, imported), speller.feed)
    assert_close(result.outputs[0], reference(model, speller.feed)[0], 2e-5, steps=int(spell is quantized_add))
    assert result.fused.get(spell.__name__) == 1, result.report["missed"]


@pytest.mark.parametrize(
    ("spell", "mutation", "seed"),
    [
        (spell, mutations[seed % len(mutations)], seed)
        for spell, mutations in FUSIONS.items()
        for seed in seeds(len(mutations))
    ],
)
def test_mutant(check, spell, mutation, seed):
    build_and_check(check, spell, seed, mutation)
