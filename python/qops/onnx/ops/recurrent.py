"""RNN, GRU and LSTM.

Each direction is one product of the whole input, and then an `scf.for` over time whose body has
only the product of the hidden state.

## Recurrent layers

LSTM, GRU and RNN take every direction, layout, activation and optional input. DynamicQuantizeLSTM
runs on the integer kernels: it quantizes the input once, and the hidden state of the whole batch at
each step. ONNX Runtime's quantizer leaves GRUs in float, but `qops.quantize` takes them too.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from qops.onnx.builder import Builder
from qops.onnx.constants import Tensor, as_numbers, as_storage, known, of_sizes
from qops.onnx.formula import Formula, call, clamp, convert, where
from qops.onnx.glue import Function, apply, emit_add, find_extreme
from qops.onnx.ir import BYTES, F32, I32, I64, U8, DType, Refusal, Value
from qops.onnx.moves import emit_broadcast, emit_range, emit_reshape, emit_transpose
from qops.onnx.node import Node
from qops.onnx.ops.weighted import Scaling, emit_fully_connected, emit_matmul
from qops.onnx.parameters import Parameters, quantize_dynamically
from qops.onnx.regions import Form, Loop
from qops.onnx.registry import converts, emit_op
from qops.onnx.sizes import Shape, Size, as_static
from qops.onnx.upstream import refine

_BECOMES = "`qops.fully_connected`, and another in an `scf.for`"
_LIMITS = "float32; weights of a static shape"

#: Each with the defaults of the parameters that it takes: none, alpha, or alpha and beta.
_ACTIVATIONS: dict[str, tuple[Function, tuple[float, ...]]] = {
    "relu": (lambda x: call("maximum", x, 0), ()),
    "tanh": (lambda x: call("tanh", x), ()),
    "sigmoid": (lambda x: 1 / (1 + call("exp", -x)), ()),
    "softsign": (lambda x: x / (1 + call("abs", x)), ()),
    "softplus": (lambda x: call("maximum", x, 0) + call("log1p", call("exp", -call("abs", x))), ()),
    "leakyrelu": (lambda alpha, x: where(x < 0, x * alpha, x), (0.01,)),
    "thresholdedrelu": (lambda alpha, x: where(x > alpha, x, 0), (1,)),
    "elu": (lambda alpha, x: where(x < 0, (call("exp", x) - 1) * alpha, x), (1,)),
    "affine": (lambda alpha, beta, x: x * alpha + beta, (1, 0)),
    "scaledtanh": (lambda alpha, beta, x: call("tanh", x * beta) * alpha, (1, 1)),
    "hardsigmoid": (lambda alpha, beta, x: clamp(x * alpha + beta, 0, 1), (0.2, 0.5)),
}


def _read_activations(node: Node, defaults: list[str]) -> Iterator[Function]:
    """An alpha or a beta goes to the next activation that takes one."""
    names = node.attributes("activations", str) or defaults
    # RNN's schema has a default for two directions, which some exporters write out for one.
    if len(names) != len(defaults) and not (len(defaults) == 1 and len(names) == 2):
        raise Refusal(f"activations is {names}, expected {len(defaults)} names")
    given = [iter(node.attributes(f"activation_{name}", float)) for name in ("alpha", "beta")]
    for name in names:
        if name.lower() not in _ACTIVATIONS:
            raise Refusal(f"activation {name!r} is unknown")
        function, parameters = _ACTIVATIONS[name.lower()]
        yield partial(function, *map(next, given, parameters))


def _read(node: Node, index: int, name: str, shape: Shape, *dtypes: DType) -> Tensor:
    """An input of `shape`. One that is left out is all zeros."""
    if not node.has_input(index):
        return emit_broadcast(node.builder, known(np.zeros(()), dtypes[0]), shape)
    x = node.input(index, *dtypes, rank=len(shape))
    for dim, pair in enumerate(zip(x.shape, shape, strict=True)):
        node.builder.require("eq", *pair, f"dimension {dim} of {name} is {{0}}, expected {{1}}")
    if not isinstance(x, Value):
        return x
    return as_numbers(node.builder, refine(node.builder, as_storage(node.builder, x), shape))


def _take(builder: Builder, x: Tensor, index: Size) -> Tensor:
    """`x[index]`."""
    return emit_reshape(builder, emit_range(builder, x, 0, index, 1), x.shape[1:])


def _split(builder: Builder, x: Tensor, count: int, axis: int = -1) -> list[Tensor]:
    axis %= len(x.shape)
    size = builder.quotient(x.shape[axis], count)
    return [emit_range(builder, x, axis, part * size, size) for part in range(count)]


@dataclass(frozen=True)
class _Weights:
    """Those of one direction: `[gates, inputs]` floats, or `[inputs, gates]` integers."""

    matrix: Tensor
    parameters: Parameters | None = None

    def multiply(self, builder: Builder, x: Tensor, bias: Tensor | None = None) -> Tensor:
        if self.parameters is None:
            return emit_fully_connected(builder, x, self.matrix, bias, Scaling())
        codes, scale, zero_point = quantize_dynamically(builder, x)
        scaling = Scaling((Parameters(U8, scale, zero_point), self.parameters))
        product = emit_matmul(builder, codes, self.matrix, scaling)
        return emit_add(builder, product, bias) if bias else product


@dataclass(frozen=True)
class _Direction:
    node: Node
    number: int
    recurrence: _Weights
    activations: Sequence[Function]
    #: The input's and the recurrence's.
    biases: Sequence[Tensor]

    def activate(self, index: int, x: Formula) -> Formula:
        """A gate from its sum."""
        limit = self.node.attribute("clip", np.inf)
        if not limit > 0:
            raise Refusal(f"clip is {limit:g}, expected it positive")
        return self.activations[index](x if limit == np.inf else clamp(x, -limit, limit))

    def add_biases(self) -> Tensor:
        return apply(self.node.builder, Formula.__add__, *self.biases)


#: From the input's product at one time, and the states before it, to the states after it.
_Step = Callable[..., list[Tensor]]
#: Gives the bias for the input's product, and the step.
_Cell = Callable[[_Direction], tuple[Tensor, _Step]]


def _rnn_cell(direction: _Direction) -> tuple[Tensor, _Step]:
    builder = direction.node.builder

    def step(x: Tensor, hidden: Tensor) -> list[Tensor]:
        product = direction.recurrence.multiply(builder, hidden)
        return [apply(builder, lambda x, h: direction.activate(0, x + h), x, product)]

    return direction.add_biases(), step


def _gru_cell(direction: _Direction) -> tuple[Tensor, _Step]:
    builder, activate = direction.node.builder, direction.activate

    def blend(update: Formula, candidate: Formula, hidden: Formula) -> Formula:
        update = activate(0, update)
        return (-update + 1) * activate(1, candidate) + update * hidden

    def step_resetting_last(x: Tensor, hidden: Tensor) -> list[Tensor]:
        def update(h: Formula, *sums: Formula) -> Formula:
            xz, xr, xh, hz, hr, hh = sums
            return blend(xz + hz, xh + activate(0, xr + hr) * hh, h)

        product = direction.recurrence.multiply(builder, hidden, direction.biases[1])
        return [
            apply(builder, update, hidden, *_split(builder, x, 3), *_split(builder, product, 3))
        ]

    if direction.node.attribute("linear_before_reset", 0):
        return direction.biases[0], step_resetting_last
    matrix = direction.recurrence.matrix
    size = matrix.shape[1]
    of_gates = _Weights(emit_range(builder, matrix, 0, 0, 2 * size))
    of_candidate = _Weights(emit_range(builder, matrix, 0, 2 * size, size))

    def step_resetting_first(x: Tensor, hidden: Tensor) -> list[Tensor]:
        xz, xr, xh = _split(builder, x, 3)
        hz, hr = _split(builder, of_gates.multiply(builder, hidden), 2)
        reset = apply(builder, lambda xr, hr, h: activate(0, xr + hr) * h, xr, hr, hidden)
        sums = xz, hz, xh, of_candidate.multiply(builder, reset)
        return [apply(builder, lambda h, xz, hz, xh, hh: blend(xz + hz, xh + hh, h), hidden, *sums)]

    return direction.add_biases(), step_resetting_first


def _lstm_cell(direction: _Direction) -> tuple[Tensor, _Step]:
    node, activate, builder = direction.node, direction.activate, direction.node.builder
    is_coupled = node.attribute("input_forget", 0)
    peepholes = []
    if node.has_input(7):
        shape = node.input(2).shape[0], 3 * builder.quotient(direction.biases[0].shape[0], 4)
        weights = _take(builder, _read(node, 7, "P", shape, F32), direction.number)
        peepholes = _split(builder, weights, 3)

    def peep(gate: Tensor, index: int, cell: Tensor) -> Tensor:
        if not peepholes:
            return gate
        return apply(builder, lambda gate, p, cell: gate + p * cell, gate, peepholes[index], cell)

    def remember(i: Formula, f: Formula, c: Formula, cell: Formula) -> Formula:
        i = activate(0, i)
        return (-i + 1 if is_coupled else activate(0, f)) * cell + i * activate(1, c)

    def show(o: Formula, cell: Formula) -> Formula:
        return activate(0, o) * direction.activations[2](cell)

    def step(x: Tensor, hidden: Tensor, cell: Tensor) -> list[Tensor]:
        sums = apply(builder, Formula.__add__, direction.recurrence.multiply(builder, hidden), x)
        i, o, f, c = _split(builder, sums, 4)
        cell = apply(builder, remember, peep(i, 0, cell), peep(f, 2, cell), c, cell)
        return [apply(builder, show, peep(o, 1, cell), cell), cell]

    return direction.add_biases(), step


def _read_weights(node: Node, index: int, name: str, shape: Shape) -> list[_Weights]:
    """`shape` is that of float weights."""
    builder, (directions, gates, inputs) = node.builder, shape
    numbers = range(2 if directions == 2 else 1)
    if node.proto.op_type != "DynamicQuantizeLSTM":
        floats = _read(node, index, name, shape, F32)
        return [_Weights(_take(builder, floats, number)) for number in numbers]
    codes = _read(node, index, name, (directions, inputs, gates), *BYTES)
    at = 6 + 2 * index
    sizes = (directions, gates)[: len(node.input(at, rank=range(1, 3)).shape)]
    scales = _read(node, at, f"{name}_scale", sizes, F32)
    zero_points = _read(node, at + 1, f"{name}_zero_point", sizes, codes.dtype)
    weights = []
    for number in numbers:
        matrix, scale, zero_point = (
            _take(builder, x, number) for x in (codes, scales, zero_points)
        )
        axis = 1 if scale.shape else None
        weights.append(_Weights(matrix, Parameters(codes.dtype, scale, zero_point, axis)))
    return weights


def _read_lengths(node: Node, steps: Size, batch: Size) -> Tensor | None:
    """As a column."""
    if not node.has_input(4):
        return None
    builder, lengths = node.builder, _read(node, 4, "sequence_lens", (batch,), I32)
    shortest, longest = (find_extreme(builder, end, lengths) for end in ("minimum", "maximum"))
    message = "a sequence has the length {0}, expected 0 to the input's dimension of {1}"
    builder.require("sle", 0, shortest, message, shortest, steps)
    builder.require("sle", longest, steps, message)
    return emit_reshape(builder, lengths, (batch, 1))


def _emit_time_loop(
    builder: Builder,
    step: _Step,
    inputs: Tensor,
    initial: Sequence[Tensor],
    lengths: Tensor | None,
    is_reverse: bool,
) -> list[Tensor]:
    """The hidden state at each time, and then each state at the end."""
    loop = Loop(builder, inputs.shape[0])
    states = [loop.carry(x, Form(F32, x.shape)) for x in initial]
    time = loop.count - 1 - loop.iteration if is_reverse else loop.iteration

    def pick(new: Tensor, old: Tensor, at: Size = time) -> Tensor:
        """`new` for the sequences that reach the time `at`."""
        if lengths is None:
            return new
        operands = of_sizes(at), lengths, new, old
        return apply(
            builder, lambda t, n, new, old: where(t < convert(n, I64), new, old), *operands
        )

    zero = known(np.zeros(()), F32)
    with builder.inside(loop.body):
        # A sequence that has ended must not widen the range that the others are quantized over.
        hidden, *others = (state.current for state in states)
        updated = step(_take(builder, inputs, time), pick(hidden, zero), *others)
        for state, new in zip(states, updated, strict=True):
            state.next = pick(new, state.current)
        output = pick(updated[0], zero)
    outputs = loop.stack(output, time)
    loop.close()
    # As in ONNX Runtime, an empty sequence ends in zeros.
    return [outputs.last, *(pick(state.last, zero, 0) for state in states)]


def _convert(node: Node, cell: _Cell, gates: int, activations: list[str]) -> list[Tensor]:
    builder, x = node.builder, node.input(0, F32, rank=3)
    way = node.attribute("direction", "forward")
    if way not in ("forward", "reverse", "bidirectional"):
        raise Refusal(f"direction {way!r} is unknown")
    count, is_batch_first = 1 + (way == "bidirectional"), node.attribute("layout", 0)
    shapes = [as_static(node.input(index, rank=3).shape) for index in (1, 2)]
    if shapes[0] is None or shapes[1] is None:
        raise Refusal("W or R has a symbolic size, expected them static")
    depth_axis = 1 if node.proto.op_type == "DynamicQuantizeLSTM" else 2
    depth, size = shapes[0][depth_axis], node.attribute("hidden_size", shapes[1][depth_axis])
    of_input = _read_weights(node, 1, "W", (count, gates * size, depth))
    recurrences = _read_weights(node, 2, "R", (count, gates * size, size))
    biases = _read(node, 3, "B", (count, 2 * gates * size), F32)
    functions = list(_read_activations(node, activations * count))

    def swap(x: Tensor) -> Tensor:
        return emit_transpose(builder, x, [1, 0, 2]) if is_batch_first else x

    x = swap(x)
    steps, batch, _ = x.shape
    lengths = _read_lengths(node, steps, batch)
    shape = (batch, count, size) if is_batch_first else (count, batch, size)
    names = ["initial_h", "initial_c"][: 2 if cell is _lstm_cell else 1]
    initial = [swap(_read(node, index, name, shape, F32)) for index, name in enumerate(names, 5)]

    results = []
    for number in range(count):
        own = functions[number * len(activations) :]
        halves = _split(builder, _take(builder, biases, number), 2)
        bias, step = cell(_Direction(node, number, recurrences[number], own, halves))
        inputs = of_input[number].multiply(builder, x, bias)
        states = [_take(builder, state, number) for state in initial]
        is_reverse = way == "reverse" or number == 1
        results.append(_emit_time_loop(builder, step, inputs, states, lengths, is_reverse))

    def join(parts: Sequence[Tensor]) -> Tensor:
        parts = [emit_reshape(builder, x, (*x.shape[:-2], 1, batch, size)) for x in parts]
        return emit_op(node, "Concat", *parts, axis=-3) if count == 2 else parts[0]

    y, *last = map(join, zip(*results, strict=True))
    return [emit_transpose(builder, y, [2, 0, 1, 3]) if is_batch_first else y, *map(swap, last)]


@converts("RNN", _BECOMES, _LIMITS)
def rnn(node: Node) -> list[Tensor]:
    return _convert(node, _rnn_cell, 1, ["Tanh"])


@converts("GRU", _BECOMES, _LIMITS)
def gru(node: Node) -> list[Tensor]:
    return _convert(node, _gru_cell, 3, ["Sigmoid", "Tanh"])


@converts("LSTM", _BECOMES, _LIMITS)
@converts("com.microsoft.DynamicQuantizeLSTM", _BECOMES, _LIMITS)
def lstm(node: Node) -> list[Tensor]:
    return _convert(node, _lstm_cell, 4, ["Sigmoid", "Tanh", "Tanh"])
