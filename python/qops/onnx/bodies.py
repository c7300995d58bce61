"""The graphs within a model: branches, the bodies of loops, and those of its own functions."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import onnx

from qops.onnx.ir import Refusal

#: A function's domain, name and overload.
FunctionKey = tuple[str, str, str]


def find_bodies(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def walk(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """`graph`, and the graphs within it."""
    yield graph
    for node in graph.node:
        for body in find_bodies(node):
            yield from walk(body)


def find_reads(node: onnx.NodeProto) -> set[str]:
    """The names of its inputs, and of what its bodies take from outside."""
    names = set(node.input)
    for body in find_bodies(node):
        used = {info.name for info in body.output}.union(*map(find_reads, body.node))
        own = {each.name for each in (*body.input, *body.initializer)}
        names |= used.difference(own, *(inner.output for inner in body.node))
    return names - {""}


def find_live_tensors(graph: onnx.GraphProto) -> set[str]:
    """The names of those that the graph's outputs depend on."""
    live = {info.name for info in graph.output}
    for node in reversed(graph.node):
        if not live.isdisjoint(node.output):
            live |= find_reads(node)
    return live


def count_reads(graph: onnx.GraphProto, live: set[str]) -> Counter[str]:
    """How often the `live` nodes and the outputs of `graph` read the elements of each tensor."""
    reads = Counter(info.name for info in graph.output)
    for node in graph.node:
        if node.op_type not in ("Shape", "Size") and not live.isdisjoint(node.output):
            reads.update([*node.input, *find_reads(node).difference(node.input)])
    return reads


def is_passed_on(graph: onnx.GraphProto, source: int, result: int) -> bool:
    """Whether the output at `result` is the input at `source`, unchanged."""
    name = graph.output[result].name
    for node in reversed(graph.node):
        if (node.domain, node.op_type) == ("", "Identity") and node.output == [name]:
            name = next(iter(node.input), "")
    return bool(name == graph.input[source].name)


def _bind(
    nodes: Sequence[onnx.NodeProto], given: Mapping[str, onnx.AttributeProto], omitted: set[str]
) -> None:
    """Puts a call's attributes in place of the references to them, and drops `omitted` inputs."""
    for node in nodes:
        for body in find_bodies(node):
            _bind(body.node, given, omitted - {info.name for info in body.input})
        for index, name in enumerate(node.input):
            if name in omitted:
                node.input[index] = ""
        for index, attribute in reversed(list(enumerate(node.attribute))):
            if attribute.ref_attr_name in given:
                name = str(attribute.name)
                attribute.CopyFrom(given[attribute.ref_attr_name])
                attribute.name = name
            elif attribute.ref_attr_name:
                del node.attribute[index]


def instantiate(function: onnx.FunctionProto, call: onnx.NodeProto) -> onnx.GraphProto:
    """What one call of `function` does, as a graph of the inputs that it is given."""
    if len(call.input) > len(function.input) or len(call.output) > len(function.output):
        raise Refusal(
            f"its function has only {len(function.input)} inputs and {len(function.output)} outputs"
        )
    given = {each.name: each for each in (*function.attribute_proto, *call.attribute)}
    declared = {*function.attribute, *(each.name for each in function.attribute_proto)}
    if unknown := given.keys() - declared:
        raise Refusal(f"its function has no attribute {min(unknown, key=str)!r}")
    inputs = [name for name, actual in zip(function.input, call.input, strict=False) if actual]
    graph = onnx.GraphProto(node=function.node)
    try:
        graph.input.extend(onnx.ValueInfoProto(name=name) for name in inputs)
        outputs = function.output[: len(call.output)]
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    except ValueError as error:
        raise Refusal("its function has a name that is not UTF-8") from error
    _bind(graph.node, given, set(function.input) - set(inputs))
    return graph
