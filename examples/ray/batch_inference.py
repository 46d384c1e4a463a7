"""Batch inference with Ray Data. It joins the cluster at $RAY_ADDRESS, or else starts one on the loopback interface.

Ray has no setting that keeps a new cluster from asking the clouds' metadata services; docs/python.md says what does.
"""

import os
from pathlib import Path
from typing import Any

import numpy as np
import qfuse

if "RAY_ADDRESS" not in os.environ:
    # Ray reads these when it is imported. Without clustering, it listens on the loopback interface only.
    os.environ |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}

import ray


class Classifier:
    """Ray pickles the model once for each actor, which compiles it for its own CPU."""

    def __init__(self, model: qfuse.Model) -> None:
        self.model = model

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        [classes] = self.model.run({"x": batch["data"]})
        return {"x": batch["data"], "classes": classes, "process": np.full(len(classes), os.getpid())}


def main() -> None:
    # One thread for each actor, since Ray gives each one CPU.
    model = qfuse.compile(Path(__file__).parent.parent / "c" / "classifier.mlir", threads=1)
    features = np.random.default_rng(0).standard_normal((4096, 3), np.float32)

    ray.init(os.environ.get("RAY_ADDRESS", "local"), include_dashboard=False)
    dataset = ray.data.from_numpy(np.split(features, 16)).map_batches(
        Classifier, fn_constructor_args=(model,), compute=ray.data.ActorPoolStrategy(size=2), num_cpus=1, batch_size=256
    )
    result = dataset.take_batch(len(features))

    np.testing.assert_allclose(result["classes"], model.run([result["x"]])[0], rtol=1e-5)
    print(f"{len(result['classes'])} rows from {len(set(result['process']))} processes match the local run")


if __name__ == "__main__":
    main()
