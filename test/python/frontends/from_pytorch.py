"""Writes the `torch_*` files beside it: small networks from PT2E and torch-mlir, unedited.

Each `.npz` holds an input, PyTorch's result, and the scale of that. It needs the requirements of
examples/torch-mlir.
"""

from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch_mlir import fx
from torchao.quantization.pt2e import quantize_pt2e
from torchao.testing.pt2e import _xnnpack_quantizer as xnnpack


class Vision(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(3, 2, 1))
        self.left = nn.Sequential(nn.Conv2d(8, 8, 3, padding=1, groups=2), nn.ReLU6())
        self.right = nn.Conv2d(8, 8, 3, padding=2, dilation=2, groups=8)
        self.mix = nn.Sequential(nn.Conv2d(16, 8, 1), nn.ReLU(), nn.AvgPool2d(2))
        self.head = nn.Linear(8, 16)

    def forward(self, x):
        x = self.stem(x)
        x = self.mix(torch.cat([self.left(x), (x + self.right(x)).relu()], 1))
        return self.head(functional.adaptive_avg_pool2d(x, 1).flatten(1))


def sequence():
    return nn.Sequential(
        nn.Conv1d(4, 8, 3, 2, 1), nn.ReLU(), nn.Linear(12, 16), nn.ReLU(), nn.Linear(16, 8, False)
    )


def upsampler():
    return nn.Sequential(nn.ConvTranspose2d(4, 8, 3, 2, 1, 1), nn.ReLU(), nn.Conv2d(8, 4, 1))


def write(name, build, shape, dialect, per_channel=False, open_batch=False):
    torch.manual_seed(1)
    network, x = build().eval(), torch.randn(shape)
    sizes = [{0: torch.export.Dim("n", max=64)}] if open_batch else None
    quantizer = xnnpack.XNNPACKQuantizer()
    quantizer.set_global(xnnpack.get_symmetric_quantization_config(is_per_channel=per_channel))
    exported = torch.export.export(network, (x,), dynamic_shapes=sizes)
    observed = quantize_pt2e.prepare_pt2e(exported.module(), quantizer)
    observed(x)
    quantized = quantize_pt2e.convert_pt2e(observed)
    program = torch.export.export(quantized, (x,), dynamic_shapes=sizes)
    path = Path(__file__).with_name(f"torch_{name}.mlir")
    path.write_text(str(fx.export_and_import(program, output_type=dialect)))
    step = quantized.graph.output_node().all_input_nodes[0].args[1]
    np.savez(path.with_suffix(".npz"), x=x, y=quantized(x).detach(), step=step)


if __name__ == "__main__":
    write("vision", Vision, (1, 3, 12, 12), "linalg-on-tensors", per_channel=True)
    write("vision_open_batch", Vision, (3, 3, 12, 12), "linalg-on-tensors", open_batch=True)
    write("sequence", sequence, (3, 4, 24), "linalg-on-tensors", per_channel=True, open_batch=True)
    write("sequence_tosa", sequence, (3, 4, 24), "tosa")
    write("upsampler", upsampler, (2, 4, 5, 5), "linalg-on-tensors")
    write("upsampler_tosa", upsampler, (2, 4, 5, 5), "tosa")
