"""torch-mlir's output for small networks, run by qfuse and checked against PyTorch."""
