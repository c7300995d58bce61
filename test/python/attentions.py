"""Attentions to test: each is a program, and its result by the textbook in float64."""

from dataclasses import dataclass, replace

import numpy as np
from programs import Program, Tensor

LOWEST = np.finfo(np.float32).min


@dataclass(frozen=True)
class Attention:
    batch: int = 2
    heads: int = 6
    key_heads: int = 2
    queries: int = 21
    keys: int = 150
    depth: int = 16
    width: int = 16
    #: The element types of the queries, the keys, the values and the result.
    types: tuple = ("f32",) * 4
    head_axes: tuple = (1, 1, 1, 1)
    causal: bool = False
    window: int | None = None
    softcap: float | None = None
    sinks: bool = False
    lengths: tuple | None = None
    offsets: tuple | None = None
    #: An element type, and the letters of `BHST` along which it does not broadcast.
    mask: tuple | None = None
    #: The letters of `BGTD` along which the scales of `i8` codes do not broadcast.
    scaled: str = "BGT"
    #: Whether the batch and the numbers of queries and keys are `?`.
    symbolic: bool = True

    def draw(self, **changes):
        """The operands by name, with their heads in dimension 1."""
        a = replace(self, **changes)
        random, arrays = np.random.default_rng(a.queries + a.keys), {}
        shapes = {
            "queries": (a.batch, a.heads, a.queries, a.depth),
            "keys": (a.batch, a.key_heads, a.keys, a.depth),
            "values": (a.batch, a.key_heads, a.keys, a.width),
        }
        for (name, shape), element in zip(shapes.items(), a.types, strict=False):
            if element == "i8":
                arrays[name] = random.integers(-128, 128, shape, np.int8)
                scales = random.uniform(0.005, 0.02, stretch(shape, "BGTD", a.scaled))
                arrays[f"{name[:-1]}_scales"] = scales.astype(np.float32)
            else:
                arrays[name] = round_to(element, random.normal(size=shape))
        if a.mask:
            element, letters = a.mask
            shape = stretch((a.batch, a.heads, a.queries, a.keys), "BHST", letters)
            is_seen = random.random(shape) < 0.8
            if "T" in letters:
                is_seen[..., 64:128] &= a.batch > 2
            penalties = np.where(is_seen, round_to(element, random.normal(size=shape)), -np.inf)
            arrays["mask"] = is_seen if element == "i1" else penalties.astype(np.float32)
        if a.lengths is not None:
            arrays["lengths"] = np.array(a.lengths, np.int32)
        if a.offsets is not None:
            arrays["offsets"] = np.array(a.offsets, np.int64)
        if a.sinks:
            arrays["sinks"] = random.normal(2, size=a.heads).astype(np.float32)
        return arrays

    def build(self, arrays):
        """A program of `arrays`, and its result in `f32`."""
        p, tensors = Program(), {}
        elements = dict(zip(("queries", "keys", "values"), self.types, strict=False))
        elements["mask"] = self.mask and self.mask[0]
        for name, array in zip(arrays, self.arrange(arrays), strict=True):
            stored = "i1" if array.dtype == bool else None
            tensors[name] = p.tensor(array, stored, hidden=self.find_hidden(name))
            if elements.get(name) in ("f16", "bf16"):
                tensors[name] = convert(p, "truncf", tensors[name], elements[name])
        operands = [tensors.pop(name) for name in ("queries", "keys", "values")]
        order = ("mask", "lengths", "offsets", "sinks", "key_scales", "value_scales")
        shape = (*arrays["queries"].shape[:3], self.width)
        y = p.op(
            "attention",
            operands,
            self.types[3],
            move_heads(np.empty(shape), self.head_axes[3]).shape,
            (0, 3 - self.head_axes[3]) if self.symbolic else (),
            text=f" scale = {self.scale}",
            **{name: tensors.get(name) for name in order},
            causal=self.causal,
            window=self.window,
            softcap=self.softcap,
            head_axes=list(self.head_axes),
        )
        return p, y if y.element == "f32" else convert(p, "extf", y, "f32")

    @property
    def scale(self):
        return float(np.float32(self.depth**-0.5))

    def get_head_axis(self, name):
        prefixes = ("quer", "key", "value")
        axes = [axis for p, axis in zip(prefixes, self.head_axes, strict=False) if p in name]
        return axes[0] if axes else 1

    def arrange(self, arrays):
        """The inputs of the program."""
        return [move_heads(array, self.get_head_axis(name)) for name, array in arrays.items()]

    def find_hidden(self, name):
        if not self.symbolic or name == "sinks":
            return ()
        if name in ("lengths", "offsets"):
            return (0,)
        if name == "mask":
            return tuple("BHST".index(letter) for letter in self.mask[1] if letter != "H")
        letters = self.scaled if name.endswith("scales") else "BT"
        dims = {"B": 0, "T": 3 - self.get_head_axis(name)}
        return tuple(dims[letter] for letter in letters if letter in dims)

    def compute_exactly(self, arrays):
        q = arrays["queries"].astype(np.float64)
        k, v = (
            np.repeat(
                arrays[f"{name}s"] * np.float64(arrays.get(f"{name}_scales", 1)),
                self.heads // self.key_heads,
                axis=1,
            ).astype(np.float64)
            for name in ("key", "value")
        )
        scores = self.scale * q @ k.swapaxes(2, 3)
        if self.softcap:
            scores = self.softcap * np.tanh(scores / self.softcap)
        mask = arrays.get("mask", np.True_)
        scores += np.where(mask, 0, -np.inf) if mask.dtype == bool else mask

        queries, keys = scores.shape[2:]
        lengths = np.reshape(arrays.get("lengths", keys), (-1, 1, 1, 1))
        offsets = np.reshape(arrays.get("offsets", lengths - queries), (-1, 1, 1, 1))
        age = np.float64(offsets) + np.arange(queries)[:, None] - np.arange(keys)
        is_seen = (np.arange(keys) < lengths) & (age < (self.window or np.inf))
        weights = np.exp(scores) * (is_seen & (age >= 0) if self.causal else is_seen)
        total = weights.sum(axis=-1, keepdims=True)
        if self.sinks:
            total += np.exp(arrays["sinks"])[:, None, None]
        return move_heads(weights @ v / np.where(total == 0, 1, total), self.head_axes[3])


def stretch(shape, names, kept):
    return tuple(size if name in kept else 1 for size, name in zip(shape, names, strict=True))


def move_heads(array, axis):
    return array if axis == 1 else np.ascontiguousarray(array.swapaxes(1, 2))


def round_to(element, values):
    """`f32` numbers that `element` holds exactly."""
    values = values.astype(np.float16 if element == "f16" else np.float32).astype(np.float32)
    return (values.view(np.int32) >> 16 << 16).view(np.float32) if element == "bf16" else values


def convert(program, mnemonic, tensor, element):
    result = Tensor("", element, tensor.shape, tensor.hidden)
    return program.emit(result, f"arith.{mnemonic} {tensor.name} : {tensor.type} to {result.type}")


DECODER = Attention(causal=True, head_axes=(2, 1, 1, 2))
#: Every option but one kind of mask, at sizes that fill no vector.
EVERYTHING = Attention(
    depth=21,
    width=11,
    types=("f16", "i8", "bf16", "f32"),
    head_axes=(1, 2, 1, 2),
    causal=True,
    window=70,
    softcap=3.0,
    sinks=True,
    lengths=(150, 67),
    offsets=(129, -1),
    mask=("f32", "BHST"),
)
ENCODER = Attention(
    heads=2, queries=70, keys=140, head_axes=(2,) * 4, mask=("i1", "BT"), symbolic=False
)
OTHERS = {
    "padded": replace(DECODER, lengths=(0, 130), types=("f32", "f16", "f16", "f16")),
    "far-offsets": replace(DECODER, window=3, offsets=(2**63 - 1, -(2**63))),
    "window-1": replace(DECODER, window=1, heads=2),
    "one-key-head": replace(DECODER, heads=13, key_heads=1, queries=5, depth=64, width=64),
    "wide": replace(DECODER, batch=1, heads=2, key_heads=1, depth=132, width=600, keys=70),
    "narrow": Attention(depth=1, width=1, types=("bf16",) * 4),
    "channel-scales": Attention(types=("f32", "i8", "i8", "f32"), scaled="GD", width=20),
    "one-scale": Attention(types=("f32", "f32", "i8", "f32"), scaled=""),
    "mask-of-queries": Attention(mask=("i1", "S")),
    "mask-of-heads": Attention(mask=("f16", "HT")),
    "static-step": replace(DECODER, queries=1, symbolic=False),
    "static-one-key": Attention(keys=1, mask=("f32", "S"), symbolic=False),
    "static-no-keys": Attention(keys=0, sinks=True, symbolic=False),
    "static-no-queries": Attention(queries=0, symbolic=False),
}
