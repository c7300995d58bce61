"""ResNet-18 as ONNX files: in float from its published weights, and in int8 from ONNX Runtime."""

import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import photos
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization
from safetensors.numpy import load_file

INPUT = "image"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "qops" / "resnet18"

_WEIGHTS = "timm/resnet18.a1_in1k"
# The weights come without class names. This model has the same 1000 in its small config.json.
_CLASS_NAMES = "microsoft/resnet-50"
_BATCH_NORM_EPSILON = 1e-5


class _Network:
    """Collects the nodes of the network, named as its layers are."""

    def __init__(self, weights: dict[str, NDArray[np.float32]]) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[TensorProto] = []

    def node(self, op_type: str, name: str, inputs: list[str], **attributes: object) -> str:
        node = helper.make_node(op_type, inputs, [f"{name}.output"], name)
        node.attribute.extend(helper.make_attribute(*item) for item in attributes.items())
        self.nodes.append(node)
        return str(node.output[0])

    def constant(self, name: str, values: NDArray[np.floating]) -> str:
        self.initializers.append(numpy_helper.from_array(values.astype(np.float32), name))
        return name

    def conv(self, x: str, name: str, norm: str, stride: int) -> str:
        """The convolution `name`, with the batch norm `norm` folded into it."""
        gamma, beta, mean, variance = (
            self.weights[f"{norm}.{part}"].astype(np.float64)
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        gain = gamma / np.sqrt(variance + _BATCH_NORM_EPSILON)
        filters = self.weights[f"{name}.weight"] * gain.reshape(-1, 1, 1, 1)
        weight = self.constant(f"{name}.weight", filters)
        bias = self.constant(f"{name}.bias", beta - mean * gain)
        pads = [filters.shape[-1] // 2] * 4
        return self.node("Conv", name, [x, weight, bias], strides=[stride] * 2, pads=pads)

    def block(self, x: str, name: str, stride: int) -> str:
        y = self.conv(x, f"{name}.conv1", f"{name}.bn1", stride)
        y = self.node("Relu", f"{name}.act1", [y])
        y = self.conv(y, f"{name}.conv2", f"{name}.bn2", 1)
        if stride != 1:
            x = self.conv(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return self.node("Relu", f"{name}.act2", [self.node("Add", f"{name}.add", [y, x])])

    def classify(self, x: str) -> str:
        x = self.node("Relu", "act1", [self.conv(x, "conv1", "bn1", 2)])
        x = self.node("MaxPool", "maxpool", [x], kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for layer in (1, 2, 3, 4):
            x = self.block(x, f"layer{layer}.0", 1 if layer == 1 else 2)
            x = self.block(x, f"layer{layer}.1", 1)
        x = self.node("Flatten", "flatten", [self.node("GlobalAveragePool", "global_pool", [x])])
        fc = [self.constant(name, self.weights[name]) for name in ("fc.weight", "fc.bias")]
        return self.node("Gemm", "fc", [x, *fc], transB=1)


def _write_float(path: Path) -> None:
    network = _Network(load_file(hf_hub_download(_WEIGHTS, "model.safetensors")))
    logits = network.classify(INPUT)
    graph = helper.make_graph(
        network.nodes,
        "resnet18",
        [helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, [1, 3, photos.SIZE, photos.SIZE])],
        [helper.make_tensor_value_info(logits, TensorProto.FLOAT, [1, 1000])],
        network.initializers,
    )
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model_gen_version(graph, opset_imports=opsets), path)


class _Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self) -> None:
        self.feeds = ({INPUT: batch} for batch in photos.calibration_batches())

    def get_next(self) -> dict[str, photos.Batch] | None:
        return next(self.feeds, None)


def _write_quantized(path: Path) -> None:
    quantization.quantize_static(
        float_model(),
        path,
        _Calibration(),
        quant_format=quantization.QuantFormat.QDQ,
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
        # A dozen photos do not span the logits: in 8 bits, confident ones would clip and tie.
        extra_options={"OpTypesToExcludeOutputQuantization": ["Gemm"]},
    )


def _cached(name: str, write: Callable[[Path], None]) -> Path:
    path = CACHE / name
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            write(Path(folder) / name)
            (Path(folder) / name).replace(path)
    return path


def float_model() -> Path:
    """The f32 model, with batch norm folded into the convolutions."""
    return _cached("resnet18.onnx", _write_float)


def quantized_model() -> Path:
    """The QDQ model: u8 activations by min-max calibration, and i8 weights per channel."""
    return _cached("resnet18.qdq.onnx", _write_quantized)


def class_names() -> list[str]:
    labels = json.loads(Path(hf_hub_download(_CLASS_NAMES, "config.json")).read_text())["id2label"]
    return [labels[str(index)].split(",")[0] for index in range(len(labels))]
