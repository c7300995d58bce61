"""Transformers as ONNX graphs, with seeded or pretrained weights.

They are built here, and not exported, so that no other library's version changes their bits.
"""

import json
import zlib
from pathlib import Path

import numpy as np
from onnx_models import Model


def draw(name, *shape):
    """Numbers from -1 to 1. A bit generator's raw stream is the same in every NumPy."""
    words = np.random.PCG64(zlib.crc32(name.encode())).random_raw(int(np.prod(shape)))
    return ((words >> np.uint64(40)).astype(np.float32) / 2**23 - 1).reshape(shape)


def read_safetensors(path):
    """Of a file whose tensors are all f32."""
    contents = Path(path).read_bytes()
    start = 8 + int.from_bytes(contents[:8], "little")
    header = json.loads(contents[8:start])
    header.pop("__metadata__", None)
    return {
        name: np.frombuffer(
            contents, np.float32, np.prod(entry["shape"]), start + entry["data_offsets"][0]
        ).reshape(entry["shape"])
        for name, entry in header.items()
    }


class Transformer(Model):
    """Without `weights`, each is drawn from its name."""

    def __init__(self, width, heads, layers, weights=None):
        super().__init__()
        self.width, self.heads, self.layers, self.weights = width, heads, layers, weights

    def weight(self, name, *shape):
        return self.weights[name] if self.weights else draw(name, *shape)

    def linear(self, x, name, inputs=1, outputs=1):
        """`inputs` and `outputs` count in widths."""
        weights = self.weight(f"{name}.weight", outputs * self.width, inputs * self.width)
        product = self.node("MatMul", x, weights.T if self.weights else weights.T / 4)
        return self.node("Add", product, self.weight(f"{name}.bias", len(weights)))

    def norm(self, x, name):
        parameters = (self.weight(f"{name}.{part}", self.width) for part in ("weight", "bias"))
        return self.node("LayerNormalization", x, *parameters, epsilon=1e-6)

    def attention(self, x, names, mask=None):
        """`names` has the layers for queries, keys, values and the output."""
        depth = self.width // self.heads

        def split(name, order):
            heads = self.node("Reshape", self.linear(x, name), np.int64([0, 0, self.heads, depth]))
            return self.node("Transpose", heads, perm=order)

        scores = self.node("MatMul", split(names[0], [0, 2, 1, 3]), split(names[1], [0, 2, 3, 1]))
        scores = self.node("Div", scores, np.sqrt(np.float32(depth)))
        weights = self.node("Softmax", self.node("Add", scores, mask) if mask else scores)
        mixed = self.node("MatMul", weights, split(names[2], [0, 2, 1, 3]))
        mixed = self.node("Transpose", mixed, perm=[0, 2, 1, 3])
        return self.linear(self.node("Reshape", mixed, np.int64([0, 0, self.width])), names[3])

    def mlp(self, x, first, second):
        return self.linear(self.node("Gelu", self.linear(x, first, outputs=4)), second, inputs=4)


def distilbert(m, batch="batch", tokens="tokens"):
    """Takes token ids, and what to add to each sample's attention scores."""
    ids, mask = m.symbolic(batch, tokens, dtype=np.int64), m.symbolic(batch, 1, tokens, tokens)
    words, places = (
        m.weight(f"distilbert.embeddings.{kind}_embeddings.weight", 100, m.width)
        for kind in ("word", "position")
    )
    places = m.node("Slice", places, np.int64([0]), m.node("Shape", ids, start=1))
    x = m.node("Add", m.node("Gather", words, ids), places)
    x = m.norm(x, "distilbert.embeddings.LayerNorm")
    for number in range(m.layers):
        layer = f"distilbert.transformer.layer.{number}"
        names = [f"{layer}.attention.{part}_lin" for part in ("q", "k", "v", "out")]
        x = m.norm(m.node("Add", x, m.attention(x, names, mask)), f"{layer}.sa_layer_norm")
        y = m.mlp(x, f"{layer}.ffn.lin1", f"{layer}.ffn.lin2")
        x = m.norm(m.node("Add", x, y), f"{layer}.output_layer_norm")
    return m.proto(x)


def dinov2(m):
    """A ViT for images of 28 by 42, which are six patches. It gives their mean state."""
    name = "embeddings.patch_embeddings.projection"
    filters = m.weight(f"{name}.weight", m.width, 3, 14, 14), m.weight(f"{name}.bias", m.width)
    x = m.node("Conv", m.symbolic("batch", 3, 28, 42), *filters, strides=[14, 14])
    x = m.node("Transpose", m.node("Reshape", x, np.int64([0, m.width, 6])), perm=[0, 2, 1])
    x = m.node("Add", x, m.weight("embeddings.position_embeddings", 1, 7, m.width)[:, 1:7])
    for number in range(m.layers):
        layer = f"encoder.layer.{number}"
        parts = "attention.query", "attention.key", "attention.value", "output.dense"
        y = m.attention(m.norm(x, f"{layer}.norm1"), [f"{layer}.attention.{p}" for p in parts])
        x = m.node("Add", x, m.node("Mul", y, m.weight(f"{layer}.layer_scale1.lambda1", m.width)))
        y = m.mlp(m.norm(x, f"{layer}.norm2"), f"{layer}.mlp.fc1", f"{layer}.mlp.fc2")
        x = m.node("Add", x, m.node("Mul", y, m.weight(f"{layer}.layer_scale2.lambda1", m.width)))
    return m.proto(m.node("ReduceMean", m.norm(x, "layernorm"), np.int64([1]), keepdims=0))
