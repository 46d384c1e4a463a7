"""qfuse.Generator and qfuse-generate on a small decoder, against the same decoder in NumPy with no cache."""

import itertools
import json
import subprocess
from collections import Counter

import numpy as np
import onnx
import pytest
import qfuse
from harness import BUILD, Graph
from qfuse._sampling import Sampler

WIDTH, HEADS, CONTEXT = 16, 2, 40
WORDS = ["<end>", "user", "assistant", "system", *(f"w{index}" for index in range(27)), "é"]
RANDOM = np.random.default_rng(3)
EMBEDDING, POSITIONS, HEAD = (
    RANDOM.normal(size=shape).astype(np.float32) for shape in ((32, WIDTH), (CONTEXT, WIDTH), (WIDTH, 32))
)
Q, K, V = RANDOM.normal(0, 0.4, (3, WIDTH, WIDTH)).astype(np.float32)


def compute_logits(tokens):
    x = EMBEDDING[tokens].astype(np.float64) + POSITIONS[: len(tokens)]
    q, k, v = ((x @ weights).reshape(-1, HEADS, WIDTH // HEADS).swapaxes(0, 1) for weights in (Q, K, V))
    weights = np.exp(q[:, -1:] @ k.swapaxes(1, 2))
    return (x[-1] + (weights / weights.sum(-1, keepdims=True) @ v).ravel()) @ HEAD


def continue_greedily(prompt, count):
    tokens = list(prompt)
    for _ in range(count):
        tokens.append(int(compute_logits(tokens).argmax()))
    return tokens[len(prompt) :]


def make_decoder(in_place=True, head=HEAD, square_mask=False):
    """Without `in_place`, the cache is stored negated, so that no output merely extends an input."""
    g = Graph(21)
    ids, positions = (g.input(name, np.int64, ["batch", "length"]) for name in ("input_ids", "position_ids"))
    mask = g.input("attention_mask", np.int64, ["batch", "total"])
    x = g.Add(g.Gather(EMBEDDING, ids), g.Gather(POSITIONS, positions))
    q, k, v = (g.Transpose(g.Reshape(g.MatMul(x, w), [0, 0, HEADS, -1]), perm=[0, 2, 1, 3]) for w in (Q, K, V))
    store = g.Identity if in_place else g.Neg
    k, v = (
        g.Concat(store(g.input(f"past.0.{name}", np.float32, ["batch", HEADS, "past", WIDTH // HEADS])), new, axis=2)
        for name, new in (("key", k), ("value", v))
    )
    seen = g.LessOrEqual(g.Unsqueeze(g.Sub(g.CumSum(mask, 1), 1), [1, 2]), g.Unsqueeze(positions, [1, 3]))
    if square_mask:
        seen = g.LessOrEqual(g.Unsqueeze(positions, [1, 2]), g.Unsqueeze(positions, [1, 3]))
    scores = g.Where(seen, g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2])), -1e30)
    attended = g.Reshape(g.Transpose(g.MatMul(g.Softmax(scores), v), perm=[0, 2, 1, 3]), [0, 0, WIDTH])
    return g.model(g.MatMul(g.Add(x, attended), head), store(k), store(v))


def make_folder(path, model=None, **config):
    onnx.save(model or make_decoder(), path / "model.onnx")
    (path / "config.json").write_text(json.dumps({"max_position_embeddings": CONTEXT, **config}))
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    from tokenizers import Tokenizer, models, pre_tokenizers

    path = make_folder(tmp_path_factory.mktemp("decoder"))
    tokenizer = Tokenizer(models.WordLevel({word: index for index, word in enumerate(WORDS)}, "w0"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(path / "tokenizer.json"))
    template = "{% for m in messages %}{{ m.role }} {{ m.content }} {% endfor %}assistant"
    (path / "chat_template.jinja").write_text(template)
    return path


@pytest.fixture(scope="module")
def generator(folder):
    return qfuse.Generator(folder, threads=1, chunk=4)


@pytest.mark.parametrize("length", [1, 4, 11])
def test_greedy_tokens_in_chunks(generator, length):
    prompt = list(range(5, 5 + length))
    want = continue_greedily(prompt, 12)
    assert list(generator.generate(prompt, max_new_tokens=12)) == want and len(set(want)) > 3


def test_cache_is_in_place_and_logits_are_for_one_position(generator):
    assert len(generator.model.ties()) == 2
    assert generator.model.outputs[0].shape[1:] == (1, 32)


def test_cache_that_must_be_copied(tmp_path):
    generator = qfuse.Generator(make_folder(tmp_path, make_decoder(in_place=False)), chunk=2)
    assert not generator.model.ties()
    assert list(generator.generate([7, 8, 9], 10)) == continue_greedily([7, 8, 9], 10)


def test_model_that_takes_only_single_tokens_after_its_first_call(tmp_path):
    """Like the builder's mask for MultiHeadAttention, this one is [length, length], which must broadcast."""
    model = make_decoder(square_mask=True)
    generator = qfuse.Generator(make_folder(tmp_path, model), threads=1, chunk=4)
    prompt = list(range(5, 16))
    assert list(generator.generate(prompt, 6)) == continue_greedily(prompt, 6)


def test_counts_of_narrow_types(generator):
    assert list(generator.generate([5], np.uint8(3), top_k=np.uint8(1))) == continue_greedily([5], 3)


def test_generations_may_interleave(generator):
    first, second = zip(*zip(generator.generate([5, 6], 8), generator.generate([9], 8), strict=True), strict=True)
    assert (list(first), list(second)) == (continue_greedily([5, 6], 8), continue_greedily([9], 8))


def test_end_token_of_the_builders_configuration(tmp_path):
    want = continue_greedily([5, 6], 12)
    end = next(token for token in want[3:] if token not in want[:3])
    (make_folder(tmp_path, eos_token_id=want[0]) / "model.onnx").rename(tmp_path / "other.onnx")
    config = {"model": {"eos_token_id": [99, end], "context_length": 30, "decoder": {"filename": "other.onnx"}}}
    (tmp_path / "genai_config.json").write_text(json.dumps(config), encoding="utf-8-sig")
    generator = qfuse.Generator(tmp_path)
    assert generator.context_length == 30
    assert list(generator.generate([5, 6], 12)) == want[: want.index(end)]
    assert list(generator.generate([5, 6], 12, end_tokens=())) == want


def test_generation_ends_with_the_context(generator):
    prompt = [5] * (CONTEXT - 2)
    assert list(generator.generate(prompt, 10**12)) == continue_greedily(prompt, 3)


def test_seed_repeats_a_sample(generator):
    first, again, other = (list(generator.generate([5], 20, temperature=9, seed=seed)) for seed in (1, 1, 2))
    assert first == again != other
    assert list(generator.generate([5], 8, temperature=9, top_k=1)) == continue_greedily([5], 8)


@pytest.mark.parametrize(
    ("temperature", "top_k", "top_p", "want"),
    [
        (1, None, None, [0.1, 0.4, 0, 0.2, 0.3]),
        (0.5, None, None, [1 / 30, 16 / 30, 0, 4 / 30, 9 / 30]),
        (None, 2, None, [0, 4 / 7, 0, 0, 3 / 7]),
        (None, None, 0.75, [0, 4 / 9, 0, 2 / 9, 3 / 9]),
        (None, 3, 0.75, [0, 4 / 7, 0, 0, 3 / 7]),
        (1e-320, None, None, [0, 1, 0, 0, 0]),
        (0, 3, 0.9, [0, 1, 0, 0, 0]),
    ],
)
def test_distribution(temperature, top_k, top_p, want):
    logits = np.float32([np.log(0.1), np.log(0.4), -np.inf, np.log(0.2), np.log(0.3)]) + 500
    sample = Sampler(temperature, top_k, top_p, seed=0)
    counts = Counter(sample(logits) for _ in range(3000))
    assert set(counts) == set(np.flatnonzero(want))
    np.testing.assert_allclose([counts[token] / 3000 for token in range(5)], want, atol=0.03)


@pytest.mark.parametrize(
    ("prompt", "keywords", "message"),
    [
        ([], {}, "the prompt is empty"),
        ([1] * 41, {}, "has 41 tokens, but the model's context holds 40"),
        ([1, -1], {}, "token -1 is outside"),
        ([32], {}, "token 32 is outside"),
        ("text", {}, "one sequence of token ids"),
        ([[1], [2]], {}, "one sequence of token ids"),
        ([1], {"max_new_tokens": -1}, "max_new_tokens must be"),
        ([1], {"temperature": float("nan")}, "temperature must be"),
        ([1], {"top_k": 0}, "top_k must be"),
        ([1], {"top_p": 1.5}, "top_p must be"),
        ([1], {"seed": -1}, "seed must be"),
    ],
)
def test_bad_requests_fail_at_the_call(generator, prompt, keywords, message):
    with pytest.raises(qfuse.Error, match=message):
        generator.generate(prompt, **keywords)


def test_nan_logit_is_an_error(tmp_path):
    head = HEAD.copy()
    head[3, 7] = np.nan
    with pytest.raises(qfuse.Error, match="logit nan for token 7"):
        next(qfuse.Generator(make_folder(tmp_path, make_decoder(head=head))).generate([1]))


def test_bad_folders(tmp_path):
    def refuse(path):
        with pytest.raises(qfuse.Error) as failure:
            qfuse.Generator(path)
        return str(failure.value)

    assert "does not exist" in refuse(tmp_path / "missing")
    assert "holds none of model.onnx" in refuse(tmp_path)
    assert "config.json: eos_token_id must be" in refuse(make_folder(tmp_path, eos_token_id="x"))
    (tmp_path / "config.json").write_text("{\n,")
    assert "config.json" in refuse(tmp_path) and "line 2" in refuse(tmp_path)
    g = Graph(21)
    logits = g.Gather(EMBEDDING, g.input("input_ids", np.int64, ["batch", "length"]))
    assert "no key/value cache" in refuse(make_folder(tmp_path, g.model(logits)))
    logits = g.Add(logits, g.input("image", np.float32, [WIDTH]))
    assert "the input 'image' is none of" in refuse(make_folder(tmp_path, g.model(logits)))


def spell(prompt, count):
    return [WORDS[token] for token in continue_greedily([WORDS.index(word) for word in prompt.split()], count)]


def test_text(generator):
    assert "".join(generator.complete("w3 é", 6)).split() == spell("w3 é", 6)
    assert list(itertools.islice(generator.chat("w3"), 2)) == [f" {word}" for word in spell("user w3 assistant", 2)]


def test_tool(folder):
    def run(*flags):
        return subprocess.run([BUILD / "bin/qfuse-generate", *flags], capture_output=True, text=True)

    done = run(folder, "--prompt", "w3 é", "--system", "w1", "--max-new-tokens", "5", "--threads", "1")
    assert (done.stdout.split(), done.stderr) == (spell("system w1 user w3 é assistant", 5), "")
    done = run(folder / "model.onnx", "--prompt", "w3 " * 41, "--raw")
    assert (done.returncode, done.stdout) == (1, "") and done.stderr.startswith("error: the prompt has 41 tokens")
    done = run(folder)
    assert done.returncode == 1 and "error: the following arguments are required: --prompt" in done.stderr
