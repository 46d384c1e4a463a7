"""Embeds some sentences with MiniLM in float and in int8, and prints how well the two agree.

python compare.py TOKENIZER FLOAT_MODEL INT8_MODEL
"""

import sys

import numpy as np
import qfuse
from numpy.typing import NDArray
from tokenizers import Tokenizer

SENTENCES = [
    "How do I get to the railway station?",
    "The soup needs a little more salt.",
    "Which way is it to the trains?",
    "Our compiler found three errors in the file.",
]


def embed(model: qfuse.Model, tokenizer: Tokenizer) -> NDArray[np.float32]:
    """A unit vector for each sentence: the mean of its tokens' states, without the padding."""
    tokens = tokenizer.encode_batch(SENTENCES)
    ids, mask = np.array([t.ids for t in tokens]), np.array([t.attention_mask for t in tokens])
    [states] = model.run({"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)})
    sums = (states * mask[:, :, None].astype(np.float32)).sum(axis=1)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def main(tokenizer_path: str, float_path: str, int8_path: str) -> None:
    tokenizer = Tokenizer.from_file(tokenizer_path)
    tokenizer.enable_padding()
    exact, quantized = (embed(qfuse.compile(path), tokenizer) for path in (float_path, int8_path))
    print(f"least cosine between float and int8: {(exact * quantized).sum(axis=1).min():.4f}")
    nearest = 1 + np.argmax(quantized[1:] @ quantized[0])
    print(f"nearest to '{SENTENCES[0]}': '{SENTENCES[nearest]}'")


if __name__ == "__main__":
    main(*sys.argv[1:])
