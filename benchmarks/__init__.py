"""Times qfuse beside ONNX Runtime, OpenVINO and IREE. See docs/benchmarks.md."""

import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("QFUSE_BUILD_DIR", ROOT / "build"))
# For the benchmarks that import qfuse themselves, where it is not installed.
sys.path.append(str(BUILD / "python"))

# By default both peers report their use over the network. OpenVINO does without if it cannot import its reporter.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
