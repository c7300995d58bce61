"""If, Loop and Scan.

## Control flow

If the condition of an If follows from constants and static sizes, only the branch that is taken is
imported. A call of one of the model's own functions is inlined. A Loop may read a sequence or
append to it, but not both. On a GPU the host runs each loop, and waits for a condition that depends
on data.

A tensor must have one rank in every branch and iteration. PyTorch writes `x.squeeze(2)` on a
symbolic size as an If whose branches differ in rank. If the rest of the model fits only one of
them, that one is imported, and a call that would take the other is an error. Otherwise fix the size
with `sizes`.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import onnx

from qops.onnx.bodies import is_passed_on
from qops.onnx.builder import Builder
from qops.onnx.constants import Tensor, known, of_sizes
from qops.onnx.ir import BOOL, I64, Refusal, check_dtype
from qops.onnx.messages import BodyRefusal, RankRefusal
from qops.onnx.moves import emit_range, emit_reshape, replace_at
from qops.onnx.node import Node, check_axes
from qops.onnx.ops.sequence import emit_stack, move_first
from qops.onnx.regions import Carried, Form, Loop, emit_if, read_size
from qops.onnx.registry import converts
from qops.onnx.sequences import Earlier, Item, Rows, TensorList
from qops.onnx.sizes import ENDLESS, Size, product

#: The tensors that a loop changes, by their position among those that it carries.
_States = dict[int, Tensor]


def _read_body(node: Node, name: str, inputs: int, outputs: int) -> onnx.GraphProto:
    body = node.attribute(name, onnx.GraphProto())
    if (len(body.input), len(body.output)) != (inputs, outputs):
        raise Refusal(
            f"its {name} has {len(body.input)} inputs and {len(body.output)} outputs, "
            f"expected {inputs} and {outputs}"
        )
    return body


def _as_tensors(outputs: Sequence[Item]) -> list[Tensor]:
    tensors = [x for x in outputs if not isinstance(x, TensorList)]
    if len(tensors) < len(outputs):
        raise Refusal("its body gives a sequence, expected a tensor")
    return tensors


@converts(
    "If",
    "the branch that is taken if that is known, or else `scf.if`",
    "a rank that [does not depend on the branch](#control-flow)",
)
def if_(node: Node) -> Sequence[Item]:
    builder, count = node.builder, len(node.proto.output)
    branches = [_read_body(node, name, 0, count) for name in ("then_branch", "else_branch")]
    flag = read_size(builder, node.scalar(0, BOOL))
    if count and (is_first := node.graph.branches.get(node.proto.output[0])) is not None:
        message = "its condition chose the branch whose rank the rest of the model does not fit"
        builder.require("eq", flag, int(is_first), message)
        flag = int(is_first)
    if isinstance(flag, int) or count == 0:
        return node.graph.convert_body(branches[0 if flag else 1], [])
    regions, results, refusals = [builder.new_region() for _ in branches], [], []
    for region, branch in zip(regions, branches, strict=True):
        try:
            with builder.inside(region):
                results.append(_as_tensors(node.graph.convert_body(branch, [])))
        except BodyRefusal as refusal:
            refusals.append(refusal)
    if refusals:
        raise BodyRefusal(failure for refusal in refusals for failure in refusal.failures)
    for number, (first, second) in enumerate(zip(*results, strict=True)):
        if len(first.shape) != len(second.shape):
            raise RankRefusal(
                f"its output {number} has rank {len(first.shape)} or {len(second.shape)}, expected "
                "one rank; if that depends on a symbolic size, fix the size"
            )
    return emit_if(builder, flag, regions, results)


def _convert_loop(
    builder: Builder,
    count: Size,
    initial: _States,
    convert: Callable[[Size, _States], tuple[_States, list[Tensor]]],
) -> tuple[Loop, dict[int, Carried], list[Tensor]]:
    """An open loop, its states, and the body's other outputs.

    `convert` takes the iteration and the states, and gives the next states and those outputs. It is
    tried with the shapes that the states start with, and again with a `?` for each that it changes.
    """
    forms = {index: Form.of(x) for index, x in initial.items()}
    while True:
        loop = Loop(builder, count)
        states = {index: loop.carry(initial[index], form) for index, form in forms.items()}
        with builder.inside(loop.body):
            updated, outputs = convert(loop.iteration, {i: x.current for i, x in states.items()})
        for index, state in states.items():
            state.next = updated[index]
            forms[index] = state.form.join(Form.of(state.next, loop.body), f"its state {index}")
        if all(state.form == forms[index] for index, state in states.items()):
            return loop, states, outputs


def _put(items: Sequence[Item], changes: Mapping[int, Item]) -> list[Item]:
    return [changes.get(index, item) for index, item in enumerate(items)]


def _pick(outputs: Sequence[Item], states: _States) -> _States:
    return dict(zip(states, _as_tensors([outputs[index] for index in states]), strict=True))


def _emit_appended(node: Node, before: TensorList, after: Item) -> Tensor | None:
    """A row for each element that one iteration adds to a sequence; `None` if it adds none."""
    if not isinstance(after, TensorList) or after.parts[:1] != before.parts:
        raise Refusal("its body replaces a sequence, expected it only to append")
    return emit_stack(node, TensorList(after.parts[1:])) if after.parts[1:] else None


@converts(
    "Loop",
    "`scf.for`, or `scf.while` if it may stop early or a shape changes",
    "tensors that keep their rank",
)
def loop_(node: Node) -> list[Item]:
    builder, items = node.builder, [node.item(index) for index in range(2, len(node.inputs))]
    body = _read_body(node, "body", 2 + len(items), 1 + max(len(node.proto.output), len(items)))
    changing = [i for i in range(len(items)) if not is_passed_on(body, 2 + i, 1 + i)]
    # What is appended to a sequence is gathered like a scan output.
    lists = {i: TensorList((Earlier(),)) for i in changing if isinstance(items[i], TensorList)}
    initial = {i: node.input(2 + i) for i in changing if i not in lists}
    growing: list[int] = []
    count = read_size(builder, node.scalar(0, I64)) if node.has_input(0) else ENDLESS
    count = builder.maximum(count, 0)
    starts = read_size(builder, node.scalar(1, BOOL)) if node.has_input(1) else 1
    # The body runs only while its condition holds.
    holds = known(np.ones((1,) * len(node.input(1).shape) if node.has_input(1) else ()), BOOL)

    def convert(iteration: Size, states: _States) -> tuple[_States, list[Tensor]]:
        inputs = _put(_put(items, lists), states)
        first, *outputs = node.graph.convert_body(body, [of_sizes(iteration), holds, *inputs])
        condition, *elements = _as_tensors([first, *outputs[len(items) :]])
        check_dtype("the body's condition", condition.dtype, [BOOL])
        message = "the body's condition has dimensions of {0} values, expected one"
        builder.require("eq", product(condition.shape), 1, message)
        added = {i: x for i in lists if (x := _emit_appended(node, lists[i], outputs[i]))}
        growing[:] = added
        flag = of_sizes(read_size(builder, condition))
        return _pick(outputs, states), [flag, *added.values(), *elements]

    loop, states, (flag, *elements) = _convert_loop(builder, count, initial, convert)
    goes_on = read_size(builder, flag)
    stops_early = goes_on != 1 or (isinstance(count, int) and count >= ENDLESS)
    if not stops_early:
        loop.count = count * starts
    is_exact = [not stops_early and None not in Form.of(x, loop.body).shape for x in elements]
    scans = [
        loop.stack(x, loop.iteration) if exact else loop.append(x)
        for x, exact in zip(elements, is_exact, strict=True)
    ]
    if stops_early:
        done = loop.close_while(starts, goes_on)
    else:
        loop.close()
        done = loop.count
    stacked = [
        scan.last if exact else loop.trim(scan, done)
        for scan, exact in zip(scans, is_exact, strict=True)
    ]
    results = _put(items, {index: state.last for index, state in states.items()})
    for index, x in zip(growing, stacked, strict=False):
        rows = emit_reshape(builder, x, (x.shape[0] * x.shape[1], *x.shape[2:]))
        results[index] = TensorList((*node.sequence(2 + index).parts, Rows(rows)))
    return [*results, *stacked[len(growing) :]]


def _read_choices(node: Node, name: str, count: int) -> list[int]:
    choices = node.attribute(name, [0] * count)
    if len(choices) != count:
        raise Refusal(f"{name} is {choices}, expected {count} numbers")
    return choices


@converts(
    "Scan", "`scf.for`", "opset 9 or later; scan outputs whose shape follows from the inputs'"
)
def scan(node: Node) -> list[Item]:
    if node.opset < 9:
        raise Refusal("its form before opset 9 is not supported")
    builder, inputs = node.builder, [node.input(index) for index in range(len(node.inputs))]
    first = len(inputs) - node.attribute("num_scan_inputs", 0)
    if not 0 <= first < len(inputs):
        raise Refusal(f"num_scan_inputs is {len(inputs) - first}, expected 1 to {len(inputs)}")
    initial, sequences = inputs[:first], inputs[first:]
    body = _read_body(node, "body", len(inputs), max(len(node.proto.output), first))
    axes = [
        check_axes([axis], len(x.shape))[0]
        for x, axis in zip(
            sequences, _read_choices(node, "scan_input_axes", len(sequences)), strict=True
        )
    ]
    backwards = _read_choices(node, "scan_input_directions", len(sequences))
    count = sequences[0].shape[axes[0]]
    for x, axis in zip(sequences, axes, strict=True):
        count = builder.unify(count, x.shape[axis], "it scans dimensions of {0} and of {1}")

    def convert(iteration: Size, states: _States) -> tuple[_States, list[Tensor]]:
        elements = []
        for x, axis, is_backwards in zip(sequences, axes, backwards, strict=True):
            part = emit_range(
                builder, x, axis, count - 1 - iteration if is_backwards else iteration, 1
            )
            elements.append(emit_reshape(builder, part, replace_at(x.shape, axis)))
        outputs = node.graph.convert_body(body, [*_put(initial, states), *elements])
        return _pick(outputs, states), _as_tensors(outputs[first:])

    changing = {i: x for i, x in enumerate(initial) if not is_passed_on(body, i, i)}
    loop, states, elements = _convert_loop(builder, count, changing, convert)
    if any(None in Form.of(x, loop.body).shape for x in elements):
        raise Refusal("the shape of a scan output does not follow from those of the inputs")
    backwards = _read_choices(node, "scan_output_directions", len(elements))
    scans = [
        loop.stack(x, count - 1 - loop.iteration if is_backwards else loop.iteration)
        for x, is_backwards in zip(elements, backwards, strict=True)
    ]
    loop.close()
    results = _put(initial, {index: state.last for index, state in states.items()})
    for stacked, axis in zip(
        scans, _read_choices(node, "scan_output_axes", len(scans)), strict=True
    ):
        (dim,) = check_axes([axis], len(stacked.last.shape))
        results.append(move_first(node, stacked.last, dim))
    return results
