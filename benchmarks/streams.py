"""Ops that memory bounds: embedding bags and elementwise ops."""

from collections.abc import Sequence

import numpy as np
from case import (
    INPUT_SCALE,
    INPUT_ZERO,
    Array,
    Case,
    allocate,
    draw_codes,
    module_of,
    place,
    tensor_type,
    uniform_type,
)

#: The sum of two activations has twice their range.
SUM_SCALE = 2 * INPUT_SCALE


def _draw_table(rng: np.random.Generator, bits: int, rows: int, width: int) -> Array:
    """In the fused format. The values do not affect the speed, so a few thousand rows repeat."""
    distinct = min(rows, 4093)
    codes = rng.integers(0, 256, (distinct, width * bits // 8), np.uint8)
    limits = rng.uniform(0.05, 0.2, distinct)
    parameters = np.column_stack([2 * limits / (2**bits - 1), -limits])
    block = np.hstack([codes, parameters.astype("f4" if bits == 8 else "f2").view(np.uint8)])
    table = allocate((rows, block.shape[1]), np.uint8)
    for start in range(0, rows, distinct):
        table[start : start + distinct] = block[: rows - start]
    return table


class Bags(Case):
    """Sums of uniformly drawn rows. The work is the bytes of those rows."""

    BAGS, LONGEST = 256, 80

    def __init__(self, bits: int, width: int, rows: int) -> None:
        rng = np.random.default_rng(0)
        self.bits = bits
        self.table = _draw_table(rng, bits, rows, width)
        lengths = rng.integers(1, self.LONGEST + 1, self.BAGS)
        offsets, lookups = np.cumsum(lengths) - lengths, int(lengths.sum())
        # The rotation makes as many lookups as there are rows, so it covers most of the table.
        requests = rng.integers(0, rows, (-(-rows // lookups), lookups))
        indices = tensor_type(["?"], "i64")
        table = tensor_type((rows, width), f"!qops.rowwise<{bits}, fused>")
        module = module_of(
            "embedding_bag %table, %indices offsets(%offsets)",
            tensor_type(("?", width), "f32"),
            {"table": table, "indices": indices, "offsets": indices},
        )
        super().__init__(
            module,
            [[self.table, request, offsets] for request in requests],
            lookups * self.table.shape[1],
        )

    def memory(self) -> Array:
        return self.table.reshape(-1)


class Elementwise(Case):
    """The work is the bytes of the inputs and of the result."""

    def __init__(self, op: str, shape: Sequence[int]) -> None:
        rng = np.random.default_rng(0)
        self.op = op
        real, codes = place(rng.normal(0, 0.7, shape), np.float32), draw_codes(rng, shape)
        f32, dynamic = tensor_type(shape, "f32"), tensor_type(shape, "!qops.dynamic<u8>")
        u8 = tensor_type(shape, uniform_type("u8", INPUT_SCALE, INPUT_ZERO))
        total = tensor_type(shape, uniform_type("u8", SUM_SCALE, INPUT_ZERO))
        text, inputs, operand, result, self.result_dtype = {
            "quantize": ("quantize %x", [real], f32, u8, "u1"),
            "dynamic quantize": ("quantize %x", [real], f32, dynamic, "u1"),
            "dequantize": ("dequantize %x", [codes], u8, f32, "f4"),
            "relu": ("relu %x", [codes], u8, u8, "u1"),
            "add": ("add %x, %z", [codes, draw_codes(rng, shape)], u8, total, "u1"),
        }[op]
        module = module_of(text, result, dict.fromkeys("xz"[: len(inputs)], operand))
        work = sum(x.nbytes for x in inputs) + codes.size * np.dtype(self.result_dtype).itemsize
        super().__init__(module, [inputs], work)
