"""Searches sentences with fastembed, which runs its model in ONNX Runtime, which hands it to qfuse.

pip install fastembed && python examples/fastembed/search.py
"""

import numpy as np
import qfuse.onnxruntime
from fastembed import TextEmbedding
from fastembed.common.model_description import ModelSource, PoolingType

MODEL = "Xenova/all-MiniLM-L6-v2"
QUESTION = "When can I travel to France by rail?"
SENTENCES = [
    "Knead the dough until it is smooth, and let it rise overnight.",
    "The train to Lyon leaves at noon.",
    "Interest rates stayed where they were for a third month.",
    "A heron stood in the shallows, waiting for fish.",
]

TextEmbedding.add_custom_model(MODEL, PoolingType.MEAN, normalization=True, sources=ModelSource(hf=MODEL), dim=384)

# This list is all that changes. `require` is optional: it makes sure that qfuse has taken and fused all six layers.
qfuse.onnxruntime.register()
providers = [("QFuseExecutionProvider", {"require": "attention:6"}), "CPUExecutionProvider"]

vectors = np.stack(list(TextEmbedding(MODEL, providers=providers).embed([QUESTION, *SENTENCES])))
print("best match:", SENTENCES[np.argmax(vectors[1:] @ vectors[0])])

usual = np.stack(list(TextEmbedding(MODEL, providers=["CPUExecutionProvider"]).embed([QUESTION, *SENTENCES])))
print(f"the CPU provider's vectors differ by at most {np.abs(vectors - usual).max():.1e}")
