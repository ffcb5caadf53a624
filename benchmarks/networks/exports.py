"""Write a network as torch-mlir and PyTorch's ONNX exporter give it, with no edits."""

from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch_mlir.fx import export_and_import

from benchmarks.networks.models import Model

FUNCTION = "forward"
MLIR_FILE = "network.mlir"
ONNX_FILE = "network.onnx"


def export_once(model: Model, folder: Path) -> None:
    """Do nothing if `folder` exists. It appears only when it is complete."""
    if folder.exists():
        return
    with TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch) / folder.name
        draft.mkdir()
        linalg = export_and_import(
            model, model.example, func_name=FUNCTION, output_type="linalg-on-tensors"
        )
        (draft / MLIR_FILE).write_text(str(linalg))
        torch.onnx.export(model, (model.example,), draft / ONNX_FILE, verbose=False)
        draft.rename(folder)
