"""Write a small image classifier to digits.mlir, with an input and PyTorch's output for it."""

from pathlib import Path

import torch
from torch import nn
from torch_mlir import fx

torch.manual_seed(0)
model = nn.Sequential(
    nn.Conv2d(1, 16, 3, padding=1),
    nn.BatchNorm2d(16),
    nn.ReLU(),
    nn.MaxPool2d(2),
    nn.Flatten(),
    nn.Linear(16 * 14 * 14, 10),
    nn.Softmax(dim=1),
).eval()
image = torch.randn(1, 1, 28, 28)

with torch.no_grad():
    module = fx.export_and_import(
        model, image, output_type="linalg-on-tensors", func_name="classify"
    )
    Path("digits.mlir").write_text(str(module))
    image.numpy().tofile("image.bin")
    model(image).numpy().tofile("expected.bin")
