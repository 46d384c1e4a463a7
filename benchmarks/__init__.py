"""Times qfuse beside ONNX Runtime, OpenVINO and IREE. See docs/benchmarks.md."""
