"""Exports a network by torch-mlir and as ONNX, with inputs and PyTorch's output."""

import warnings
from pathlib import Path

import numpy as np
import torch
from torch_mlir import fx

from .networks import build


def export(name: str, folder: Path) -> None:
    warnings.simplefilter("ignore")
    network = build(name)
    for index, value in enumerate(network.inputs):
        np.save(folder / f"input{index}.npy", value.numpy())
    np.save(folder / "expected.npy", network.module(*network.inputs).numpy())

    program = torch.export.export(network.module, network.inputs, dynamic_shapes=network.dynamic_shapes)
    (folder / "linalg.mlir").write_text(str(fx.export_and_import(program, output_type="linalg-on-tensors")))
    # torch-mlir's TOSA backend needs static shapes.
    if network.dynamic_shapes is None:
        (folder / "tosa.mlir").write_text(str(fx.export_and_import(program, output_type="tosa")))
    if network.has_onnx:
        torch.onnx.export(program, (), str(folder / "model.onnx"), external_data=False, verbose=False)
