"""Writes a Llama-style decoder as a float ONNX model, from its published weights."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto, helper, numpy_helper

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
EMBEDDING = "model.embed_tokens.weight"

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Llama:
    #: As in the model's config.json.
    config: dict[str, Any]
    #: By their names in its checkpoint. The last layer shares the embedding.
    weights: dict[str, Floats]

    @property
    def head_size(self) -> int:
        return int(self.config["hidden_size"] // self.config["num_attention_heads"])

    def empty_caches(self) -> list[Floats]:
        """The keys and the values of each layer, before the first token."""
        shape = 1, self.config["num_key_value_heads"], 0, self.head_size
        return [np.zeros(shape, np.float32) for _ in range(2 * self.config["num_hidden_layers"])]


def download() -> Llama:
    from huggingface_hub import hf_hub_download
    from safetensors import deserialize

    config = json.loads(Path(hf_hub_download(REPOSITORY, "config.json")).read_text())
    stored = deserialize(Path(hf_hub_download(REPOSITORY, "model.safetensors")).read_bytes())
    bfloat16 = helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16)
    weights = {
        name: np.frombuffer(tensor["data"], bfloat16).astype(np.float32).reshape(tensor["shape"])
        for name, tensor in stored
    }
    return Llama(config, weights)


class _Writer:
    """Appends to a graph. A tensor is its name."""

    def __init__(self, llama: Llama, graph: onnx.GraphProto) -> None:
        self.llama, self.config, self.graph = llama, llama.config, graph

    def op(self, kind: str, *inputs: str, name: str = "", **attributes: Any) -> str:
        name = name or f"{kind}_{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def constant(self, value: ArrayLike) -> str:
        return self.op("Constant", value=numpy_helper.from_array(np.asarray(value)))

    def linear(self, x: str, layer: str, weights: str = "") -> str:
        columns = self.op("Transpose", weights or f"{layer}.weight")
        return self.op("MatMul", x, columns, name=layer)

    def norm(self, x: str, layer: str) -> str:
        epsilon = self.config["rms_norm_eps"]
        return self.op("RMSNormalization", x, f"{layer}.weight", name=layer, epsilon=epsilon)

    def rotary_tables(self) -> tuple[str, str]:
        """As nodes, which qops folds with its own functions. NumPy's last bits vary by machine."""
        size = self.llama.head_size
        exponents = self.constant(np.arange(0, size, 2, dtype=np.float32) / np.float32(-size))
        rates = self.op("Pow", self.constant(np.float32(self.config["rope_theta"])), exponents)
        positions = np.arange(self.config["max_position_embeddings"], dtype=np.float32)
        angles = self.op("Mul", self.constant(positions[:, None]), rates)
        return self.op("Cos", angles), self.op("Sin", angles)

    def lengths(self) -> tuple[str, str]:
        """The position of the last token, and the number of all, as attention takes them."""
        past = self.op("Shape", "past.0.key", start=2, end=3)
        total = self.op("Add", past, self.op("Shape", "tokens", start=1))
        total = self.op("Cast", total, to=TensorProto.INT32)
        return self.op("Sub", total, self.constant(np.int32(1))), self.op("Squeeze", total)

    def attention(self, x: str, number: int, shared: tuple[str, ...]) -> str:
        layer = f"model.layers.{number}.self_attn"
        heads, kv_heads = self.config["num_attention_heads"], self.config["num_key_value_heads"]
        past, present = ([f"{t}.{number}.key", f"{t}.{number}.value"] for t in ("past", "present"))
        for values, names in (self.graph.input, past), (self.graph.output, present):
            shape = [1, kv_heads, names[0].partition(".")[0], self.llama.head_size]
            values.extend(helper.make_tensor_value_info(n, TensorProto.FLOAT, shape) for n in names)
        inputs = [*(self.linear(x, f"{layer}.{part}_proj") for part in "qkv"), *past, *shared]
        attributes = {"num_heads": heads, "kv_num_heads": kv_heads, "do_rotary": 1}
        self.op("GroupQueryAttention", *inputs, name=layer, domain="com.microsoft", **attributes)
        self.graph.node[-1].output.extend(present)
        return self.linear(layer, f"{layer}.o_proj")

    def feed_forward(self, x: str, layer: str) -> str:
        gate = self.linear(x, f"{layer}.gate_proj")
        gate = self.op("Mul", gate, self.op("Sigmoid", gate))
        hidden = self.op("Mul", gate, self.linear(x, f"{layer}.up_proj"))
        return self.linear(hidden, f"{layer}.down_proj")


def to_onnx(llama: Llama, *, scores_every_token: bool = False) -> onnx.ModelProto:
    """From new tokens and the caches, to the logits after the last token and the longer caches."""
    tokens = helper.make_tensor_value_info("tokens", TensorProto.INT64, [1, "new"])
    graph = helper.make_graph(
        [], "llama", [tokens], [helper.make_empty_tensor_value_info("logits")]
    )
    opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=11)
    model.graph.initializer.extend(numpy_helper.from_array(w, n) for n, w in llama.weights.items())

    writer = _Writer(llama, model.graph)
    shared = *writer.lengths(), *writer.rotary_tables()
    x = writer.op("Gather", EMBEDDING, "tokens", name="model.embed_tokens")
    for number in range(llama.config["num_hidden_layers"]):
        layer = f"model.layers.{number}"
        y = writer.norm(x, f"{layer}.input_layernorm")
        x = writer.op("Add", x, writer.attention(y, number, shared))
        y = writer.norm(x, f"{layer}.post_attention_layernorm")
        x = writer.op("Add", x, writer.feed_forward(y, f"{layer}.mlp"))
    if not scores_every_token:
        x = writer.op("Gather", x, writer.constant(np.int64(-1)), axis=1)
    writer.linear(writer.norm(x, "model.norm"), "logits", EMBEDDING)
    return model
