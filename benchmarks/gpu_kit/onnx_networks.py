"""The networks as ONNX graphs, imported and quantized by qops."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

import qops

from .device import Array
from .networks import BLOCK, EPSILON, Bert, Framework, Heads, Layer, Network, ResNet

_MICROSOFT = "com.microsoft"


class _Graph(Framework):
    """A tensor is its name."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def _name(self, operand: str | Array) -> str:
        if isinstance(operand, str):
            return operand
        self.constants.append(numpy_helper.from_array(operand, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def _node(self, kind: str, *operands: str | Array, outputs: int = 1, **attributes: Any) -> str:
        """Returns its first output."""
        names = [f"t{len(self.nodes)}.{index}" for index in range(outputs)]
        inputs = list(map(self._name, operands))
        self.nodes.append(helper.make_node(kind, inputs, names, **attributes))
        return names[0]

    def add(self, x: str, y: str) -> str:
        return self._node("Add", x, y)

    def relu(self, x: str) -> str:
        return self._node("Relu", x)

    def gelu(self, x: str) -> str:
        return self._node("Gelu", x)

    def swiglu(self, gate: str, x: str) -> str:
        return self._node("Mul", self._node("Mul", gate, self._node("Sigmoid", gate)), x)

    def conv(self, x: str, layer: Layer, stride: int) -> str:
        parameters = layer.draw_weights(), layer.draw_bias()
        pads = [layer.shape[-1] // 2] * 4
        return self._node("Conv", x, *parameters, strides=[stride] * 2, pads=pads)

    def max_pool(self, x: str) -> str:
        return self._node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)

    def mean_of_pixels(self, x: str) -> str:
        return self._node("Flatten", self._node("GlobalAveragePool", x))

    def linear(self, x: str, layer: Layer) -> str:
        return self._node("Add", self._node("MatMul", x, layer.draw_weights().T), layer.draw_bias())

    def linear_in_blocks(self, x: str, layer: Layer) -> str:
        codes, scales = layer.draw_blocks()
        return self._node(
            "MatMulNBits",
            *(x, codes, scales.astype(np.float32)),
            domain=_MICROSOFT,
            N=layer.shape[0],
            K=layer.shape[1],
            bits=4,
            block_size=BLOCK,
            accuracy_level=4,
        )

    def embed(self, ids: str, words: Layer, positions: Layer) -> str:
        rows = self._node("Gather", words.draw_weights(), ids)
        return self._node("Add", rows, positions.draw_weights())

    def layer_norm(self, x: str, width: int) -> str:
        parameters = np.ones(width, np.float32), np.zeros(width, np.float32)
        return self._node("LayerNormalization", x, *parameters, epsilon=EPSILON)

    def rms_norm(self, x: str, width: int) -> str:
        scale = np.ones(width, np.float32)
        return self._node("SimplifiedLayerNormalization", x, scale, axis=-1, epsilon=EPSILON)

    def attend(self, qkv: Sequence[str], heads: Heads) -> str:
        return self._node("Attention", *qkv, q_num_heads=heads.queries, kv_num_heads=heads.groups)

    def attend_causally(self, qkv: Sequence[str], heads: Heads, pasts: Sequence[str]) -> str:
        q, k, v = qkv
        angles = heads.list_angles()[np.newaxis]
        q, k = (
            self._node("RotaryEmbedding", x, np.cos(angles), np.sin(angles), num_heads=count)
            for x, count in ((q, heads.queries), (k, heads.groups))
        )
        counts = {"q_num_heads": heads.queries, "kv_num_heads": heads.groups}
        if pasts:
            return self._node("Attention", q, k, v, "", *pasts, outputs=3, **counts)
        return self._node("Attention", q, k, v, outputs=1, is_causal=1, **counts)


def to_onnx(network: Network, *, any_batch: bool) -> ModelProto:
    inputs = [
        helper.make_tensor_value_info(
            f"x{index}",
            helper.np_dtype_to_tensor_dtype(array.dtype),
            ["batch" if any_batch else len(array), *array.shape[1:]],
        )
        for index, array in enumerate(network.make_inputs())
    ]
    graph = _Graph()
    result = network.forward(graph, *(info.name for info in inputs))
    outputs = [helper.make_empty_tensor_value_info(result)]
    return helper.make_model(
        helper.make_graph(graph.nodes, "network", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 23), helper.make_opsetid(_MICROSOFT, 1)],
        ir_version=11,
    )


def build_module(network: Network) -> qops.Module:
    """ResNet is calibrated. BERT has a `?` batch, and chooses its scales in each call."""
    model = to_onnx(network, any_batch=isinstance(network, Bert))
    module = qops.import_onnx(model, remarks=False)
    if isinstance(network, ResNet):
        # One image is enough, and far quicker than a batch.
        single = replace(network, batch=1)
        small = qops.import_onnx(to_onnx(single, any_batch=False), remarks=False)
        return qops.quantize(module, qops.calibrate(small, single.make_inputs()))
    return qops.quantize(module) if isinstance(network, Bert) else module
