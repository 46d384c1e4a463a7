"""Times each supported ONNX op beside ONNX Runtime. See docs/op-speed.md."""
