"""The model suite: real and random-weight models, made on demand and checked against ONNX Runtime."""
