"""A cache gives what compiling would have given, whatever has happened to the model or to the cache."""

import fcntl
import os
import pickle
import resource
import shutil
import subprocess

import harness
import numpy as np
import onnx
import pytest
import qfuse
from harness import BUILD, ROOT, Graph
from small_models import tokens, transformer

X = np.random.default_rng(9).standard_normal((3, 300), np.float32)


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "caches" / "qfuse"


def weights(seed):
    return np.random.default_rng(seed).standard_normal((300, 300), np.float32)


def export(folder, seed=0, external=False):
    folder.mkdir(exist_ok=True)
    (folder / "data").unlink(missing_ok=True)
    g = Graph()
    model = g.model(g.Relu(g.MatMul(g.input("x", np.float32, ["n", 300]), weights(seed))))
    onnx.save(model, folder / "model.onnx", save_as_external_data=external, location="data")
    return folder / "model.onnx"


def hits(path, cache, seed=0, **options):
    """Compiles, checks the result, and tells whether the cache had the model."""
    model = qfuse.compile(path, threads=1, cache_dir=cache, **options)
    tolerance = 2e-2 if options.get("precision") == "bf16" else 1e-5
    harness.assert_close(model.run([X])[0], np.maximum(X @ weights(seed), 0), tolerance)
    return model.report["cache"]["hit"]


def test_a_loaded_model_is_the_compiled_one(cache):
    proto, inputs = transformer(layers=2), tokens()
    plain, first, second = (qfuse.compile(proto, threads=1, cache_dir=folder) for folder in (None, cache, cache))
    assert "cache" not in plain.report
    assert [first.report["cache"], second.report["cache"]] == [{"hit": False}, {"hit": True}]
    want = plain.run(inputs)[0]
    for model in first, second, pickle.loads(pickle.dumps(second)):
        np.testing.assert_array_equal(model.run(inputs)[0], want)
        assert all(model.report[key] == plain.report[key] for key in ("fused", "missed", "kernels"))
    assert second.inputs == plain.inputs and second.ir() == plain.ir()
    assert qfuse.compile(proto, threads=2, cache_dir=cache).report["threads"] == 2
    assert cache.stat().st_mode & 0o077 == 0 and all(file.stat().st_mode & 0o077 == 0 for file in cache.iterdir())


def test_the_key_is_the_content(tmp_path, cache):
    path = export(tmp_path / "a")
    assert not hits(path, cache)
    assert hits(shutil.copy(path, tmp_path / "other.onnx"), cache) and hits(path.read_bytes(), cache)
    status = path.stat()
    export(tmp_path / "a", seed=1)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert not hits(path, cache, seed=1)


def test_the_key_covers_external_data(tmp_path, cache):
    paths = [export(tmp_path / str(seed), seed, external=True) for seed in (0, 1)]
    assert paths[0].read_bytes() == paths[1].read_bytes()
    assert [hits(paths[seed], cache, seed) for seed in (0, 1, 0, 1)] == [False, False, True, True]

    loaded = qfuse.compile(paths[0], cache_dir=cache)
    shutil.copy(tmp_path / "1/data", tmp_path / "0/data")
    with pytest.raises(qfuse.Error, match="external data 'data' .* has been overwritten"):
        pickle.dumps(loaded)
    (tmp_path / "0/data").unlink()
    with pytest.raises(qfuse.Error, match="external data 'data' cannot be read"):
        qfuse.compile(paths[0], cache_dir=cache)


def test_the_key_covers_the_options(tmp_path, cache):
    path = export(tmp_path)
    settings = [{}, {"disable": "all"}, {"precision": "bf16"}, {"int8": "saturating"}, {"kernels": "onednn"}]
    assert not any(hits(path, cache, **options) for options in settings)
    assert all(hits(path, cache, **options) for options in settings)
    with pytest.raises(qfuse.Error, match="required 1 attention"):
        qfuse.compile(path, cache_dir=cache, require="attention:1")


def test_the_key_covers_what_patterns_include(tmp_path, cache):
    rules = (ROOT / "examples/patterns/sigmoid.pdll").read_text()
    (tmp_path / "top.pdll").write_text('#include "rules.pdll"\n')

    def compile(text):
        (tmp_path / "rules.pdll").write_text(text)
        report = qfuse.compile(
            ROOT / "examples/patterns/gate.mlir", cache_dir=cache, patterns=tmp_path / "top.pdll"
        ).report
        return report["cache"]["hit"], report["fused"].get("SigmoidFromTanh", 0)

    assert [compile(text) for text in (rules, rules.replace('"0.5"', '"0.25"'), rules)] == [
        (False, 1),
        (False, 0),
        (True, 1),
    ]


def flip(bytes, at):
    return bytes[:at] + (bytes[at] ^ 1).to_bytes(1, "little") + bytes[at + 1 :]


def test_a_damaged_entry_is_replaced(tmp_path, cache):
    hits(export(tmp_path, seed=1), cache, seed=1)
    (entry,) = cache.iterdir()
    foreign = entry.read_bytes()
    entry.unlink()
    hits(path := export(tmp_path), cache)
    (entry,) = cache.iterdir()
    whole = entry.read_bytes()
    for damaged in b"", whole[:-1], whole + b"\0", flip(whole, 0), flip(whole, 400), flip(whole, 200_000), foreign:
        entry.write_bytes(damaged)
        assert not hits(path, cache) and hits(path, cache)
    entry.chmod(0o666)
    assert not hits(path, cache)

    loaded = qfuse.compile(path, threads=1, cache_dir=cache)
    entry.write_bytes(b"")
    harness.assert_close(loaded.run([X])[0], np.maximum(X @ weights(0), 0))


def test_the_limit_drops_what_was_used_longest_ago(tmp_path, cache):
    paths = [export(tmp_path / str(seed), seed) for seed in range(3)]
    limit = {"cache_limit": 900_000}
    hits(paths[0], cache, 0, **limit), hits(paths[1], cache, 1, **limit)
    for age, entry in enumerate(sorted(cache.iterdir(), key=os.path.getmtime)):
        os.utime(entry, (age, age))
    (cache / "notes.qfuse").write_bytes(bytes(1_000_000))
    assert hits(paths[0], cache, 0, **limit) and not hits(paths[2], cache, 2, **limit)
    assert len(list(cache.iterdir())) == 3 and (cache / "notes.qfuse").exists()
    assert hits(paths[0], cache, 0, **limit) and not hits(paths[1], cache, 1, **limit)
    with pytest.warns(RuntimeWarning, match="and the limit is 1000"):
        assert not hits(paths[0], tmp_path / "small", cache_limit=1000)
    with pytest.raises(qfuse.Error, match="cache_limit must be"):
        qfuse.compile(paths[0], cache_dir=cache, cache_limit=0)


def test_only_a_dead_writer_loses_its_draft(tmp_path, cache):
    cache.mkdir(0o700, parents=True)
    dead, live = (cache / f"{64 * 'a'}.{number}.qfuse-partial" for number in (1, 2))
    dead.write_bytes(b"half")
    with live.open("wb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        hits(export(tmp_path), cache)
    assert live.exists() and not dead.exists()


@pytest.mark.parametrize("mode", [0o770, 0o757, 0o1777])
def test_a_shared_folder_is_refused(tmp_path, cache, refuse, mode):
    cache.mkdir(parents=True)
    cache.chmod(mode)
    with pytest.raises(qfuse.Error, match="other users can write to it"):
        qfuse.compile(export(tmp_path), cache_dir=cache)
    assert "other users can write to it" in refuse(export(tmp_path), [X], "--cache-dir", cache)
    assert not list(cache.iterdir())


def test_writers_at_once_need_no_compiler_and_serve_python(tmp_path, cache):
    command = [BUILD / "bin/qfuse-run", path := export(tmp_path), "--cache-dir", cache, "--explain", "--threads=1"]
    writers = [subprocess.Popen(command, stdout=subprocess.PIPE, env={"PATH": ""}) for _ in range(3)]
    printed = {writer.communicate()[0] for writer in writers}
    assert [writer.returncode for writer in writers] == [0, 0, 0] and len(list(cache.iterdir())) == 1
    later = subprocess.run([*command, "--report", tmp_path / "r.json"], stdout=subprocess.PIPE, check=True)
    assert printed == {later.stdout} and b"fused: " in later.stdout
    assert '"hit": true' in (tmp_path / "r.json").read_text()
    assert hits(path, cache)


def test_a_tilde_is_the_home_folder(tmp_path):
    done = harness.tool("qfuse-run", export(tmp_path), "--cache-dir=~/kept", env={"HOME": str(tmp_path)}, cwd=tmp_path)
    assert done.returncode == 0 and len(list((tmp_path / "kept").iterdir())) == 1


def test_a_failed_write_is_a_warning(tmp_path, cache):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    done = harness.tool("qfuse-run", export(tmp_path), "--cache-dir", cache, preexec_fn=limit_files)
    assert done.returncode == 0 and "warning: cannot keep the model in" in done.stderr and done.stdout
    assert not list(cache.iterdir())
