"""A ResNet-18 that PyTorch has quantized, and its MLIR from torch-mlir."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torchvision
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch_mlir import fx
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
from torchao.testing.pt2e import _xnnpack_quantizer as xnnpack

DIALECTS = ("linalg-on-tensors", "tosa")


def quantize_resnet(batches: Sequence[NDArray[np.float32]], per_channel: bool) -> Any:
    """The exported program, calibrated on `batches`."""
    network = torchvision.models.resnet18().eval()
    network.load_state_dict(
        load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    )
    example = (torch.from_numpy(batches[0]),)
    config = xnnpack.get_symmetric_quantization_config(is_per_channel=per_channel)
    quantizer = xnnpack.XNNPACKQuantizer().set_global(config)
    observed = prepare_pt2e(torch.export.export(network, example).module(), quantizer)
    with torch.no_grad():
        for batch in batches:
            observed(torch.from_numpy(batch))
    return torch.export.export(convert_pt2e(observed), example)


def to_mlir(program: Any, dialect: str = DIALECTS[0]) -> str:
    return str(fx.export_and_import(program, output_type=dialect))


def run_in_pytorch(program: Any, batch: NDArray[np.float32]) -> NDArray[np.float32]:
    with torch.no_grad():
        return np.asarray(program.module()(torch.from_numpy(batch)), np.float32)
