"""The model suite: real and random-weight models, made on demand and checked against ONNX Runtime."""

import os

# The suite fetches models, and sends nothing.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
