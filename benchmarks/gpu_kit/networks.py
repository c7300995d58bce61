"""ResNet-50, BERT and a 4-bit Llama with made-up weights, each written once for any framework."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from .device import Array
from .problems import draw_bytes

#: Whatever stands for a tensor in a framework.
Tensor: TypeAlias = Any
#: How many 4-bit weights share a scale.
BLOCK = 32
EPSILON = 1e-5


def draw_floats(seed: str, *shape: int, deviation: float = 1) -> Array:
    """Uniform around 0."""
    centered = draw_bytes(seed, *shape).astype(np.float32) - np.float32(127.5)
    return centered * np.float32(deviation / 73.9)


@dataclass(frozen=True)
class Layer:
    """Weights that keep the size of their input, times `gain`."""

    name: str
    #: The outputs come first.
    shape: tuple[int, ...]
    gain: float = 1

    def draw_weights(self) -> Array:
        deviation = self.gain / math.sqrt(math.prod(self.shape[1:]))
        return draw_floats(self.name, *self.shape, deviation=deviation)

    def draw_bias(self) -> Array:
        return draw_floats(f"{self.name} bias", self.shape[0], deviation=0.05)

    def draw_blocks(self) -> tuple[Array, Array]:
        """Pairs of 4-bit codes around 8, the first in the low half, and a scale for each block."""
        outputs, inputs = self.shape
        codes = draw_bytes(self.name, outputs, inputs // BLOCK, BLOCK // 2)
        scales = draw_floats(f"{self.name} scales", outputs, inputs // BLOCK)
        return codes, (scales * self.gain / 4.6 / math.sqrt(inputs)).astype(np.float16)


@dataclass(frozen=True)
class Heads:
    """The shape of an attention."""

    tokens: int
    queries: int
    #: The heads of keys and of values.
    groups: int
    depth: int
    #: The earlier tokens. With any there is one new token, which sees them all.
    past: int = 0

    def list_angles(self) -> Array:
        """Of the rotary embedding, for each new token."""
        rates = 10_000 ** (-np.arange(0, self.depth, 2) / self.depth)
        return np.outer(self.past + np.arange(self.tokens), rates).astype(np.float32)


class Framework(ABC):
    """Builds or runs a network. Images are NCHW, and text is [batch, tokens, width]."""

    @abstractmethod
    def add(self, x: Tensor, y: Tensor) -> Tensor: ...

    @abstractmethod
    def relu(self, x: Tensor) -> Tensor: ...

    @abstractmethod
    def gelu(self, x: Tensor) -> Tensor: ...

    @abstractmethod
    def swiglu(self, gate: Tensor, x: Tensor) -> Tensor: ...

    @abstractmethod
    def conv(self, x: Tensor, layer: Layer, stride: int) -> Tensor:
        """With a bias, and "same" padding."""

    @abstractmethod
    def max_pool(self, x: Tensor) -> Tensor:
        """3x3, with a stride of 2."""

    @abstractmethod
    def mean_of_pixels(self, x: Tensor) -> Tensor: ...

    @abstractmethod
    def linear(self, x: Tensor, layer: Layer) -> Tensor: ...

    @abstractmethod
    def linear_in_blocks(self, x: Tensor, layer: Layer) -> Tensor: ...

    @abstractmethod
    def embed(self, ids: Tensor, words: Layer, positions: Layer) -> Tensor: ...

    @abstractmethod
    def layer_norm(self, x: Tensor, width: int) -> Tensor: ...

    @abstractmethod
    def rms_norm(self, x: Tensor, width: int) -> Tensor: ...

    @abstractmethod
    def attend(self, qkv: Sequence[Tensor], heads: Heads) -> Tensor:
        """Every token sees every other."""

    @abstractmethod
    def attend_causally(
        self, qkv: Sequence[Tensor], heads: Heads, pasts: Sequence[Tensor]
    ) -> Tensor:
        """With a rotary embedding. `pasts` are the earlier keys and values, or empty."""


@dataclass(frozen=True)
class ResNet:
    batch: int
    side: int = 224
    width: int = 64
    blocks: tuple[int, ...] = (3, 4, 6, 3)
    classes: int = 1000

    def make_inputs(self) -> list[Array]:
        return [draw_floats("images", self.batch, 3, self.side, self.side)]

    def forward(self, f: Framework, x: Tensor) -> Tensor:
        def conv(x: Tensor, name: str, outputs: int, inputs: int, size: int, stride: int) -> Tensor:
            # A weak last conv keeps the sum of a block from growing, as a batch norm would.
            gain = {"expand": 0.4, "shortcut": 1}.get(name.split()[-1], math.sqrt(2))
            return f.conv(x, Layer(name, (outputs, inputs, size, size), gain), stride)

        channels = self.width
        x = f.max_pool(f.relu(conv(x, "stem", channels, 3, 7, 2)))
        for stage, count in enumerate(self.blocks):
            width = self.width << stage
            for block in range(count):
                name, stride = f"{stage}.{block}", 2 if stage and not block else 1
                y = f.relu(conv(x, f"{name} reduce", width, channels, 1, 1))
                y = f.relu(conv(y, f"{name} window", width, width, 3, stride))
                y = conv(y, f"{name} expand", 4 * width, width, 1, 1)
                if not block:
                    x = conv(x, f"{name} shortcut", 4 * width, channels, 1, stride)
                x, channels = f.relu(f.add(y, x)), 4 * width
        return f.linear(f.mean_of_pixels(x), Layer("classes", (self.classes, channels)))


@dataclass(frozen=True)
class Bert:
    batch: int
    tokens: int = 128
    width: int = 768
    heads: int = 12
    layers: int = 12
    words: int = 30522

    def make_inputs(self) -> list[Array]:
        ids = draw_bytes("ids", self.batch, self.tokens * 4).view("<u4") % self.words
        return [ids.astype(np.int64)]

    def forward(self, f: Framework, ids: Tensor) -> Tensor:
        width = self.width
        heads = Heads(self.tokens, self.heads, self.heads, width // self.heads)
        tables = Layer("words", (self.words, width)), Layer("positions", (self.tokens, width))
        x = f.layer_norm(f.embed(ids, *tables), width)
        for n in range(self.layers):
            y = f.attend([f.linear(x, Layer(f"{n} {p}", (width, width))) for p in "qkv"], heads)
            y = f.linear(y, Layer(f"{n} out", (width, width), 0.5))
            x = f.layer_norm(f.add(y, x), width)
            y = f.gelu(f.linear(x, Layer(f"{n} up", (4 * width, width))))
            y = f.linear(y, Layer(f"{n} down", (width, 4 * width), 0.5))
            x = f.layer_norm(f.add(y, x), width)
        return x


@dataclass(frozen=True)
class Decoder:
    """The layers of Llama 3.2 1B, from embeddings to embeddings."""

    heads: Heads
    layers: int = 16

    @property
    def width(self) -> int:
        return self.heads.queries * self.heads.depth

    def make_inputs(self) -> list[Array]:
        heads = self.heads
        pasts = [
            draw_floats(f"past {n}", 1, heads.groups, heads.past, heads.depth)
            for n in range(2 * self.layers if heads.past else 0)
        ]
        return [draw_floats("embeddings", 1, heads.tokens, self.width), *pasts]

    def forward(self, f: Framework, x: Tensor, *pasts: Tensor) -> Tensor:
        width, narrow = self.width, self.heads.groups * self.heads.depth

        def linear(x: Tensor, name: str, outputs: int, inputs: int) -> Tensor:
            return f.linear_in_blocks(x, Layer(name, (outputs, inputs)))

        for n in range(self.layers):
            y = f.rms_norm(x, width)
            parts = ("q", width), ("k", narrow), ("v", narrow)
            qkv = [linear(y, f"{n} {part}", size, width) for part, size in parts]
            y = f.attend_causally(qkv, self.heads, pasts[2 * n : 2 * n + 2])
            x = f.add(x, linear(y, f"{n} out", width, width))
            y = f.rms_norm(x, width)
            gate, up = (linear(y, f"{n} {part}", 4 * width, width) for part in ("gate", "up"))
            x = f.add(x, linear(f.swiglu(gate, up), f"{n} down", width, 4 * width))
        return x


Network = ResNet | Bert | Decoder

#: Tuning takes them in this order, for as long as it has time.
NETWORKS: dict[str, Network] = {
    "bert-batch32": Bert(32),
    "bert-batch1": Bert(1),
    "resnet50-batch64": ResNet(64),
    "resnet50-batch1": ResNet(1),
    "decoder-token": Decoder(Heads(1, 32, 8, 64, past=512)),
    "decoder-prompt": Decoder(Heads(512, 32, 8, 64)),
}
#: What stands for each in a rehearsal on the simulator.
SMALL_NETWORKS: dict[str, Network] = {
    "bert-batch32": Bert(9, 8, 32, 2, 1, 100),
    "bert-batch1": Bert(1, 8, 32, 2, 1, 100),
    "resnet50-batch64": ResNet(3, 16, 16, (1, 2), 10),
    "resnet50-batch1": ResNet(1, 16, 16, (1,), 10),
    "decoder-token": Decoder(Heads(1, 4, 2, 16, past=9), 1),
    "decoder-prompt": Decoder(Heads(9, 4, 2, 16), 1),
}
