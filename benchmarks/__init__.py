"""Times qfuse beside ONNX Runtime, OpenVINO and IREE. See docs/benchmarks.md."""

import os
import sys

# By default both peers report their use over the network. OpenVINO does without if it cannot import its reporter.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
