"""What qfuse-run makes of the tensors that it is given, ordinary and bad."""

import io
import os
import struct
import zipfile
from unittest import mock

import ml_dtypes
import numpy as np
import pytest
from harness import Graph, save, tool

VALUES = np.arange(24, dtype=np.float32).reshape(2, 3, 4) - 5


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asarray(array), version)
    return file.getvalue()


def npz(write, *arrays, **named):
    file = io.BytesIO()
    write(file, *arrays, **named)
    return file.getvalue()


def zip64(**named):
    with mock.patch.object(zipfile, "ZIP64_LIMIT", 1):
        return npz(np.savez, **named)


def with_header(header, data=b""):
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + data


def with_shape(shape, data=b""):
    return with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}", data)


FORMS = {
    "version-1": npy(VALUES, (1, 0)),
    "version-2": npy(VALUES, (2, 0)),
    "version-3": npy(VALUES, (3, 0)),
    "fortran": npy(np.asfortranarray(VALUES)),
    "big-endian": npy(VALUES.astype(">f4")),
    "big-endian-fortran": npy(np.asfortranarray(VALUES.astype(">f4"))),
    "python-2": with_header('{"shape": (2L, 3L, 4L), "fortran_order": False, "descr": "<f4"}', VALUES.tobytes()),
    "npz": npz(np.savez, x=VALUES),
    "npz-positional": npz(np.savez, VALUES),
    "npz-compressed": npz(np.savez_compressed, x=VALUES),
    "npz-zip64": zip64(x=VALUES),
}

BAD_FILES = {
    "empty": (b"", "the file is empty"),
    "text": (b"1, 2, 3\n", "not a .npy or .npz file"),
    "lfs": (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    "cut-header": (npy(VALUES)[:40], "cut short in its header"),
    "cut-data": (npy(VALUES)[:-4], "needs 96 bytes of data, but the file holds 92"),
    "long-data": (npy(VALUES) + b"1234", "needs 96 bytes of data, but the file holds 100"),
    "version-9": (b"\x93NUMPY\x09" + npy(VALUES)[7:], "format version 9"),
    "no-shape": (with_header("{'descr': '<f4', 'fortran_order': False}"), "header is damaged"),
    "negative": (with_shape((2, -3, 4)), "extent -3 is negative"),
    "overflow": (with_shape((2**40, 2**40, 4)), "size overflows"),
    "empty-overflow": (with_shape((0, 2**40, 2**40)), "size overflows"),
    "huge": (with_shape((2**40, 3, 4)), "but the file holds 0"),
    "rank-65": (with_shape((1,) * 65, b"1234"), "above the limit of 64"),
    "complex": (npy(VALUES.astype(np.complex64)), "'<c8' are not supported"),
    "objects": (npy(np.array([None])), "'|O' are not supported"),
    "structured": (npy(np.zeros(2, [("a", "f4")])), "structured arrays"),
    "npz-cut": (FORMS["npz"][:-30], "damaged or cut short"),
    "npz-flipped": (FORMS["npz"].replace(VALUES.tobytes(), (VALUES + 1).tobytes()), "checksum"),
    "npz-others": (npz(np.savez, a=VALUES, b=VALUES), "has no array for input 'x'"),
}


@pytest.fixture(scope="module")
def negate(tmp_path_factory):
    """A compiled model, since these tests are about reading."""
    g, folder = Graph(), tmp_path_factory.mktemp("negate")
    model = save(g.model(g.Neg(g.input("x", np.float32, ["n", 3, 4]))), folder)
    tool("qfuse-compile", model, "-o", folder / "negate.so", check=True)
    return folder / "negate.so"


@pytest.mark.parametrize("form", FORMS)
def test_reads_each_form(run, negate, tmp_path, form):
    path = tmp_path / "entrée n°1=a"
    path.write_bytes(FORMS[form])
    np.testing.assert_array_equal(run(negate, (), "--input", f"x={path}").outputs[0], -VALUES)


@pytest.mark.parametrize("name", BAD_FILES)
def test_refuses_a_bad_file_by_name(refuse, negate, tmp_path, name):
    contents, cause = BAD_FILES[name]
    (tmp_path / name).write_bytes(contents)
    message = refuse(negate, (), "--input", f"x={tmp_path / name}")
    assert cause in message and str(tmp_path / name) in message


def test_reads_the_standard_input(run, negate):
    reading, writing = os.pipe()
    os.write(writing, FORMS["fortran"])
    os.close(writing)
    done = tool("qfuse-run", negate, "--input", "x=-", stdin=reading)
    os.close(reading)
    assert done.stdout.startswith("0: 2x3x4xf32 [[[5, 4, 3, 2], [1, -0, -1, -2]")


def test_every_type_comes_back(run):
    types = {"f16": "f2", "f32": "f4", "f64": "f8", "i1": "?"}
    types |= {f"{sign}i{8 * n}": f"{sign or 'i'}{n}" for sign in ("", "u") for n in (1, 2, 4, 8)}
    inputs = [np.array([-2, 0, 100]).astype(">" + code) for code in types.values()]
    inputs += [np.float32(1.5), np.zeros((2, 0), np.int8), np.array([1.5, -3], ml_dtypes.bfloat16), np.float32([1.001])]
    tensors = [*(f"3x{name}" for name in types), "f32", "2x?xi8", "2xbf16", "1xbf16"]
    names, listed = [f"%{chr(97 + i)}" for i in range(len(tensors))], ", ".join(f"tensor<{t}>" for t in tensors)
    arguments = ", ".join(f"{name}: tensor<{t}>" for name, t in zip(names, tensors, strict=True))
    text = f"func.func @f({arguments}) -> ({listed}) {{ return {', '.join(names)} : {listed} }}"
    wanted = [*inputs[:-2], np.float32([1.5, -3]), np.float32([1])]
    for got, want in zip(run(text, inputs).outputs, wanted, strict=True):
        np.testing.assert_array_equal(got, want.astype(want.dtype.newbyteorder("=")), strict=True)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    g, folder = Graph(), tmp_path_factory.mktemp("pair")
    model = g.model(g.Sub(g.input("a", np.float32, ["n", 2]), g.input("b=c", np.float32, ["n", 2])))
    tool("qfuse-compile", save(model, folder), "-o", folder / "pair.so", check=True)
    return folder / "pair.so"


ONES = np.ones((3, 2), np.float32)


@pytest.mark.parametrize(
    "inputs, cause",
    [
        ({"a": ONES}, "input 'b=c' is missing"),
        ({"a": ONES, "d": ONES}, "no input 'd'; it takes 'a', 'b=c'"),
        ({"a": ONES, "0": ONES}, "input 'a' is given twice"),
        ([ONES, ONES, ONES], "no input '2'"),
        ([ONES, ONES.astype(np.float64)], "input 'b=c' has type f64, but the model takes f32"),
        ([ONES[0], ONES], "input 'a' has rank 1, but the model takes rank 2: [n, 2]"),
        ([ONES.T, ONES], "input 'a' has shape [2, 3], but the model takes [n, 2]"),
        ([ONES, ONES[:2]], "input 'b=c' has n = 2, but input 'a' has n = 3"),
    ],
)
def test_refuses_inputs_that_do_not_fit(refuse, pair, inputs, cause):
    assert cause in refuse(pair, inputs)


def test_one_archive_gives_every_input(run, pair, tmp_path):
    np.savez(tmp_path / "all.npz", **{"b=c": ONES, "a": 5 * ONES})
    np.testing.assert_array_equal(run(pair, (), "--input", tmp_path / "all.npz").outputs[0], 4 * ONES)


def test_random_inputs_fit_embeddings_and_masks(run):
    g = Graph()
    ids, types, mask = (g.input(name, np.int64, ["b", "s"]) for name in ("ids", "token_type_ids", "attention_mask"))
    model = g.model(g.Gather(np.float32([10, 20]), ids), g.Gather(np.float32([7]), types), g.Neg(mask))
    words, kinds, kept = run(model, (), "--shape", "ids=2x50").outputs
    assert words.shape == (2, 50) and set(words.flat) == {10, 20}
    assert (kinds == 7).all() and (kept == -1).all()


def test_a_shape_too_large_is_an_error(refuse, pair):
    assert "input 'a': out of memory" in refuse(pair, (), "--shape", f"a={2**58}x2")
    assert "size overflows" in refuse(pair, (), "--shape", f"a={2**62}x2")


def test_an_initializer_that_is_an_input_is_a_default(run):
    g = Graph()
    default = g.constant(np.float32([1, 2]))
    model = g.model(g.Add(g.input("x", np.float32, [2]), g.input(default, np.float32, [2])))
    x = np.float32([10, 20])
    assert run(model, {"x": x}).outputs[0].tolist() == [11, 22]
    assert run(model, {"x": x, default: x}).outputs[0].tolist() == [20, 40]
