"""Draws the tensors, types and sizes of a random program."""

import math

import numpy as np
from programs import STORAGE, Program, Quantized, is_dynamic
from random_choices import Chooser

# Around the widths of vectors and register tiles.
_SIZES = [1, 1, 2, 3, 4, 5, 7, 8, 9, 12, 15, 16, 17, 24, 31, 32, 33, 48, 63, 64, 65, 96, 130, 257]
_SPECIAL_FLOATS = [np.nan, np.inf, -np.inf, -0.0, 1e-41, 3e38, -3e38]


class Draw(Chooser):
    """One program under construction, and the random source that it is drawn from."""

    def __init__(self, seed, choices=None):
        super().__init__(seed, choices)
        self.numpy = np.random.default_rng(seed)
        self.program = Program()
        # Drawn once, so that many programs are wholly static, as most real ones are.
        self.hiding = self.pick(0, 0, 0, 0.3, 1)
        self.run_time = self.pick(0, 0, 0.4, 1)
        self.emptiness = self.pick(*[0] * 9, 0.25)
        self.extremity = self.pick(*[0] * 5, 0.4)
        #: Few programs are, since the reference then takes longer than the compiler.
        self.is_large = seed % 32 == 31 and self.chance(0.99)

    def size(self, most, *, may_be_empty=True):
        if may_be_empty and self.chance(self.emptiness):
            return 0
        return self.pick(*(size for size in _SIZES if size <= most))

    def shape(self, rank):
        return tuple(self.size({1: 257, 2: 130, 3: 33}.get(rank, 12)) for _ in range(rank))

    def stretch(self, shape):
        """In a large program, makes one dimension long: for many tasks, bands or slices of sums."""
        if not self.is_large or not all(shape):
            return shape
        shape, dim = list(shape), self.between(0, min(len(shape), 4) - 1)
        shape[dim] = self.between(1, max(min(100_000 * shape[dim] // math.prod(shape), 5000), 1))
        return tuple(shape)

    def hidden(self, rank):
        return tuple(dim for dim in range(rank) if self.chance(self.hiding))

    def known(self, *run_time_kinds):
        return self.pick(*run_time_kinds) if self.chance(self.run_time) else "static"

    def quantized(self, shape=(), axis=None, *, storage=None, centred=0.3):
        """The type of an operand. `centred` is the chance of a zero point in mid-range."""
        storage = storage or self.pick("i8", "u8")
        if axis is not None and shape[axis] == 0:
            axis = None
        count = () if axis is None else shape[axis]
        # With powers of two, many results are ties.
        exponents = self.numpy.uniform(-8, -2, count)
        if self.chance(self.extremity):
            exponents = exponents + self.pick(-14, 14)
        scale = 2.0 ** (np.round(exponents) if self.chance(0.25) else exponents)
        low, high = Quantized(storage).range if storage != "i32" else (-1000, 1000)
        if self.chance(centred):
            zero_point = (low + high + 1) // 2
        else:
            zero_point = self.pick(low, high, *[self.numpy.integers(low, high + 1, count)] * 3)
        return Quantized(storage, scale, zero_point, axis, self.known("given"))

    def result_type(self, values, axis=None):
        """An 8-bit type that roughly covers `values`, so that few codes saturate."""
        finite = np.abs(values) < 1e30
        low, high = values.min(initial=0, where=finite), values.max(initial=0, where=finite)
        element = self.quantized(values.shape, axis)
        scale = max(float(high - low) / 255, 1e-12) * self.pick(1, 1, 1, 0.4, 2.5)
        # Nearly every code saturates, or is the zero point.
        if self.chance(self.extremity):
            scale *= self.pick(1e-9, 1e-3, 200)
        if element.axis is not None:
            scale *= self.numpy.uniform(0.5, 2, values.shape[axis])
        if self.chance(0.25):
            scale = 2.0 ** np.round(np.log2(scale))
        least, most = element.range
        zero_point = np.clip(np.round(least - low / scale), least, most)
        if self.chance(0.2):
            zero_point = element.zero_point
        known, narrow = self.known("given", "chosen"), None
        if known == "static" and self.chance(0.1):
            narrow = self.pick((least + 1, most), (least + 20, most - 70))
            zero_point = np.clip(zero_point, *narrow)
        return Quantized(element.storage, scale, zero_point, element.axis, known, narrow)

    def codes(self, shape, element):
        low, high = element.range
        if element.storage == "i32" and self.chance(0.7):
            low, high = -40000, 40000
        middle, width = (low + high + 1) // 2, high - low
        kind = self.pick("bell", "bell", "uniform", "uniform", "extreme")
        if kind == "bell":
            codes = self.numpy.normal(middle, width / self.pick(6, 8, 20), shape).round()
        elif kind == "uniform":
            codes = self.numpy.integers(low, high + 1, shape)
        else:
            codes = self.numpy.choice(self.pick([low, high], [low, high], [low], [high]), shape)
        return np.clip(codes, low, high).astype(STORAGE[element.storage])

    def floats(self, shape, *, special=False):
        values = self.numpy.normal(self.pick(0, 0, 2, -2), self.pick(0.1, 1, 4), shape)
        if self.chance(0.25):
            values = np.round(values * 32) / 32
        if special:
            specials = self.numpy.choice(_SPECIAL_FLOATS, shape)
            values = np.where(self.numpy.random(shape) < 0.05, specials, values)
        return np.asarray(values, np.float32)

    def near_ties(self, values, scale):
        """Floats close to `values` that are at most two steps from a tie when quantized."""
        with np.errstate(all="ignore"):
            ties = np.array((np.floor(values / scale) + 0.5) * scale, np.float32)
        steps = self.numpy.integers(-2, 3, values.shape, np.int32)
        near = np.array(ties.view(np.int32) + steps).view(np.float32)
        return np.where(np.isfinite(near), near, values)

    def operand(self, array, element=None, *, constant=0.1, static=False):
        """An argument, or by the chance `constant` a constant."""
        hidden = () if static else self.hidden(np.ndim(array))
        return self.program.tensor(array, element, constant=self.chance(constant), hidden=hidden)

    def tensor(self, shape, element, **options):
        if element == "f32":
            return self.operand(self.floats(shape), **options)
        return self.operand(self.codes(shape, element), element, **options)

    def like(self, x, shape):
        """Another operand for an op on `x`: float if that is."""
        if x.element == "f32":
            return self.tensor(shape, "f32")
        shares_type = not is_dynamic(x.element) and self.chance(0.2)
        return self.tensor(shape, x.element if shares_type else self.quantized())

    def values(self, tensor):
        """What the reference computes for a tensor of the program so far."""
        return self.program.run(tensor, "reference")[0]

    def op(self, mnemonic, operands, element, shape, **clauses):
        hidden = self.hidden(len(shape))
        return self.program.op(mnemonic, operands, element, shape, hidden, **clauses)

    def probe(self, mnemonic, operands, element, rank, **clauses):
        """What an op would give, without adding it to the program."""
        program = self.program.copy()
        result = program.op(mnemonic, operands, element, [0] * rank, range(rank), **clauses)
        return program.run(result, "reference")[0]

    def quantizing_op(self, mnemonic, operands, rank, *, bias=None, **clauses):
        """An op whose result is f32, or quantized to fit its values."""
        values = self.probe(mnemonic, operands, "f32", rank, bias=bias, **clauses)
        is_float = operands[0].element == "f32" or self.chance(0.15)
        element = "f32" if is_float else self.result_type(values)
        params = self.params(element)
        return self.op(
            mnemonic, operands, element, values.shape, bias=bias, params=params, **clauses
        )

    def params(self, element):
        return self.program.params(element, constant=self.chance(0.2))
