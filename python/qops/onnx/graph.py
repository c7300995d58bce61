"""Translates an ONNX graph, node by node, into MLIR text.

## What a model becomes

The graph becomes `func.func @main`, with its inputs and outputs in order and by name. A node's
name, or else its output's, becomes the op's location, which messages show. An initializer becomes a
constant, even if it is also listed as an input. A node, an initializer or an optional output that
no output depends on may be anything.

An int8 or uint8 input is a `!quant.uniform` of scale 1 until a node gives it other parameters.
Constant parameters go into a `!quant.uniform` type, and others into a `!qops.dynamic` value.

These quantized forms become one integer op:

- DequantizeLinear, a float op and QuantizeLinear, by [`--qops-fuse-qdq`](#--qops-fuse-qdq).
- QLinearConv, QLinearMatMul and QGemm.
- MatMulInteger or ConvInteger, a Cast and a Mul by the scales, if each scale is a positive constant
  or comes from DynamicQuantizeLinear. An Add of a vector after the MatMul becomes a bias.

Elementwise ops between a DequantizeLinear and a QuantizeLinear, such as a sigmoid or a GELU, become
a lookup in a table of 256 bytes if the parameters are constant and per tensor.

External data must be a file inside the model's folder, after following links. If the model is
itself a link, as in a Hugging Face cache, the folder that it points into counts too.
"""

from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Integral
from pathlib import Path
from typing import NamedTuple

import onnx
from onnx import checker

import qops.onnx.ops  # noqa: F401
from qops._native import Error
from qops._progress import track
from qops.onnx.bodies import (
    FunctionKey,
    count_reads,
    find_bodies,
    find_live_tensors,
    find_reads,
    instantiate,
)
from qops.onnx.builder import Builder, flatten
from qops.onnx.cast_caches import find_cast_caches
from qops.onnx.constants import Constant, as_value
from qops.onnx.glue import require_sizes
from qops.onnx.inference import infer_types
from qops.onnx.ir import DTYPES, I16, I64, Array, Mismatch, Refusal, Value, check_dtype
from qops.onnx.low_bits import as_bytes, is_low_bit, read_initializer, widened
from qops.onnx.messages import BodyRefusal, Failure, RankRefusal, format_failures, format_remarks
from qops.onnx.narrow import convert_in_f32
from qops.onnx.node import Graph, Node
from qops.onnx.registry import CONVERTERS
from qops.onnx.remarks import find_float_products
from qops.onnx.sequences import Item, TensorList
from qops.onnx.tensors import read_dtype

# Before this, broadcasting followed other rules than NumPy's.
_OLDEST_OPSET = 7
_DEFAULT_DOMAINS = ("", "ai.onnx")
# Of graphs within graphs. Each takes a dozen frames of Python's stack.
_DEEPEST = 40
# Each If whose rank is open may double the number of times that a model is translated.
_MOST_FORKS = 6
# The types of inputs and outputs. A bare `i16` is signed, so uint16 stays inside a model.
_PASSED = (*DTYPES, I16)


class Translation(NamedTuple):
    #: A function `@main`, in which a QDQ model's ops are still in float.
    text: str
    #: The arrays that `text` names as a `dense_resource`.
    resources: dict[str, Array]
    remarks: list[str]


def _read_opset(model: onnx.ModelProto) -> int:
    versions = [opset.version for opset in model.opset_import if opset.domain in _DEFAULT_DOMAINS]
    if not versions or not model.graph.output:
        raise Error("the ONNX model has no opset or no outputs")
    newest = onnx.defs.onnx_opset_version()
    if not _OLDEST_OPSET <= versions[0] <= newest:
        raise Error(
            f"the ONNX model has opset {versions[0]}, expected {_OLDEST_OPSET} to {newest}, "
            "the newest that the installed onnx package knows"
        )
    return int(versions[0])


def _check_fixed_sizes(graph: onnx.GraphProto, sizes: Mapping[str, int]) -> None:
    dims = [dim for info in graph.input for dim in info.type.tensor_type.shape.dim]
    names = list(dict.fromkeys(dim.dim_param for dim in dims if dim.dim_param))
    for name, size in sizes.items():
        if name not in names:
            others = ", ".join(map(repr, names)) or "none"
            raise Error(f"the model's inputs have no symbolic size {name!r}; they have {others}")
        if not isinstance(size, Integral) or not 0 <= size < 2**31:
            raise Error(f"size {name!r} is {size!r}, expected an integer from 0 to {2**31 - 1}")


def _read_size_name(name: str | bytes) -> str:
    """Empty for what exporters write in place of a name, which declares no two sizes equal."""
    return "" if name in ("?", "*", "-1", "None") else str(name)


def _can_be_checked(node: onnx.NodeProto, opset: int) -> bool:
    # ONNX Runtime's optimizer puts its own norms in the default domain, whatever the opset.
    if node.op_type == "SimplifiedLayerNormalization":
        return False
    if node.op_type == "LayerNormalization" and opset < 17:
        return False
    # The checker would look for a Constant's external data in the current folder, and would not
    # know the tensors that a body takes from outside.
    return node.domain in _DEFAULT_DOMAINS and node.op_type != "Constant" and not find_bodies(node)


@dataclass(frozen=True)
class _Context:
    """What a graph takes from those around it, apart from tensors."""

    builder: Builder
    path: Path | None
    opset: int
    functions: Mapping[FunctionKey, onnx.FunctionProto]
    #: See `Graph`.
    branches: Mapping[str, bool]
    #: The functions that this graph is in.
    callers: tuple[FunctionKey, ...] = ()
    #: Tells apart the nodes of two calls of a function.
    prefix: str = ""
    depth: int = 0


class _Scope:
    """Converts one graph: the model's, a branch, the body of a loop, or that of a function."""

    def __init__(
        self, proto: onnx.GraphProto, context: _Context, outer: "_Scope | None" = None
    ) -> None:
        if context.depth > _DEEPEST:
            raise Refusal(f"it is inside more than {_DEEPEST} graphs and functions")
        self.proto = proto
        self.context = replace(context, depth=context.depth + 1)
        self.builder = context.builder
        self.live = find_live_tensors(proto)
        reads = count_reads(proto, self.live)
        self.graph = Graph(
            context.opset, context.path, self.builder, self.convert_body, context.branches, reads
        )
        self.schemas = checker.C.CheckerContext()
        self.schemas.ir_version = onnx.IR_VERSION
        self.schemas.opset_imports = dict.fromkeys(_DEFAULT_DOMAINS, context.opset)
        #: Its own. `None` stands for a tensor that a refusal has left unknown.
        self.tensors: dict[str, Item | None] = {}
        self.visible: ChainMap[str, Item | None] = (
            outer.visible.new_child(self.tensors) if outer else ChainMap(self.tensors)
        )
        self.failures: list[Failure] = []

    def read_initializers(self, raw_data: Mapping[int, bytes]) -> None:
        used = self.live.union(*map(find_reads, self.proto.node))
        for position, tensor in enumerate(self.proto.initializer):
            with self.defining("initializer", tensor.name, [tensor.name]):
                if tensor.name in used:
                    data = raw_data.get(position)
                    self.tensors[tensor.name] = read_initializer(tensor, self.graph.path, data)

    def convert_nodes(self, nodes: Iterable[onnx.NodeProto]) -> None:
        for node in nodes:
            location = node.name or next(iter(node.output), "")
            if self.context.prefix:
                location = f"{self.context.prefix}/{location}"
            self.builder.location = location
            op_type = node.op_type
            if node.domain not in _DEFAULT_DOMAINS:
                op_type = f"{node.domain}.{op_type}"
            with self.defining("node", location, list(node.output), op_type):
                self.convert(node, op_type)

    def convert(self, proto: onnx.NodeProto, op_type: str) -> None:
        function = self.context.functions.get((proto.domain, proto.op_type, proto.overload))
        results = self.call(function, proto) if function else self.convert_op(proto, op_type)
        if results is None:
            return
        for index, name in enumerate(proto.output):
            if name in self.tensors:
                raise Refusal(f"its output {name!r} is already defined")
            if name and index < len(results) and results[index]:
                self.tensors[name] = results[index]
            elif name and name in self.live:
                raise Refusal(f"its output {name!r} is not supported")

    def convert_op(self, proto: onnx.NodeProto, op_type: str) -> Sequence[Item | None] | None:
        """`None` if an input is unknown."""
        is_constant = all(isinstance(self.visible.get(x), Constant) for x in proto.input if x)
        if op_type not in CONVERTERS and not is_constant:
            raise Refusal("this op is not supported")
        if _can_be_checked(proto, self.context.opset):
            try:
                checker.check_node(proto, self.schemas)
            except (checker.ValidationError, UnicodeDecodeError) as error:
                raise Refusal(str(error).partition("\n")[0]) from error
        inputs = {name: self.look_up(name) for name in proto.input if name}
        if None in inputs.values():
            self.check_bodies(proto)
            return None
        node = Node(proto, [inputs.get(name) for name in proto.input], self.graph)
        results = convert_in_f32(node, op_type)
        self.graph.producers.update({name: node for name in proto.output if name})
        return results

    def convert_body(self, body: onnx.GraphProto, inputs: Sequence[Item | None]) -> list[Item]:
        return _Scope(body, self.context, self).run(inputs)

    def check_bodies(self, proto: onnx.NodeProto) -> None:
        """Finds what would be refused in the bodies of a node whose inputs are unknown."""
        failures = []
        for body in find_bodies(proto):
            try:
                with self.builder.inside(self.builder.new_region()):
                    self.convert_body(body, [None] * len(body.input))
            except BodyRefusal as refusal:
                failures += refusal.failures
        if failures:
            raise BodyRefusal(failures)

    def call(self, function: onnx.FunctionProto, proto: onnx.NodeProto) -> list[Item]:
        key = function.domain, function.name, function.overload
        if key in self.context.callers:
            raise Refusal("its function calls itself")
        versions = (each.version for each in function.opset_import if not each.domain)
        context = replace(
            self.context,
            opset=next(versions, self.context.opset),
            callers=(*self.context.callers, key),
            prefix=self.builder.location,
        )
        if not _OLDEST_OPSET <= context.opset <= onnx.defs.onnx_opset_version():
            raise Refusal(f"its function has opset {context.opset}, which is not supported")
        inputs = [self.look_up(name) for name in proto.input if name]
        return _Scope(instantiate(function, proto), context).run(inputs)

    def run(self, inputs: Sequence[Item | None]) -> list[Item]:
        """Converts a body, and returns its outputs."""
        if len(inputs) != len(self.proto.input):
            raise Refusal(f"its body has {len(self.proto.input)} inputs, expected {len(inputs)}")
        location = self.builder.location
        self.read_initializers({})
        self.tensors.update(zip((info.name for info in self.proto.input), inputs, strict=True))
        self.convert_nodes(self.proto.node)
        results = self.find_outputs()
        self.builder.location = location
        if self.failures or len(results) < len(self.proto.output):
            raise BodyRefusal(self.failures)
        return [tensor for _, tensor in results]

    def find_outputs(self) -> list[tuple[str, Item]]:
        """Those that are known, with their names. This is the last step."""
        results = []
        for info in self.proto.output:
            with self.defining("output", info.name, []):
                if result := self.look_up(info.name):
                    results.append((info.name, result))
        # The graph refers back to this scope, and so do its nodes. Those cycles would keep the
        # weights alive.
        self.graph.producers.clear()
        del self.graph
        return results

    def look_up(self, name: str) -> Item | None:
        if name not in self.visible:
            raise Refusal(f"tensor {name!r} is used before anything defines it")
        return self.visible[name]

    @contextmanager
    def defining(
        self, kind: str, name: str, outputs: list[str], op_type: str = ""
    ) -> Iterator[None]:
        """Records a refusal and goes on, so that one error can list them all."""
        is_needed = kind in ("input", "output") or not self.live.isdisjoint(outputs)
        try:
            yield
        except BodyRefusal as refusal:
            if is_needed:
                self.failures += refusal.failures
        except Refusal as refusal:
            if is_needed or isinstance(refusal, Mismatch):
                fork = outputs[0] if isinstance(refusal, RankRefusal) else None
                self.failures.append(Failure(kind, name, op_type, str(refusal), fork))
        for output in outputs:
            if output and output not in self.tensors:
                self.tensors[output] = self.stand_in(output) if output in self.live else None

    def stand_in(self, name: str) -> Value | None:
        """A value for a refused node's output, so that the nodes after it are checked too."""
        return None


class _Translator(_Scope):
    """The model's own graph."""

    def __init__(
        self,
        model: onnx.ModelProto,
        path: Path | None,
        sizes: Mapping[str, int],
        raw_data: Mapping[int, bytes],
        branches: Mapping[str, bool],
    ) -> None:
        functions = {(each.domain, each.name, each.overload): each for each in model.functions}
        super().__init__(
            model.graph, _Context(Builder(), path, _read_opset(model), functions, branches)
        )
        self.model = model
        self.raw_data = raw_data
        _check_fixed_sizes(model.graph, sizes)
        self.fixed_sizes = {name: int(size) for name, size in sizes.items()}

    def translate(self) -> Translation | None:
        """`None` if there are `failures`."""
        graph = self.model.graph
        self.read_initializers(self.raw_data)
        for info in graph.input:
            if info.name not in self.tensors:
                with self.defining("input", info.name, [info.name]):
                    self.tensors[info.name] = self.declare(info)
        self.convert_nodes(track(graph.node, "importing", "node", delay=0.2))

        self.builder.location = graph.name
        results, labels = [], []
        types = {info.name: info.type.tensor_type for info in graph.output}
        ranks = {name: len(x.shape.dim) for name, x in types.items() if x.HasField("shape")}
        for name, result in self.find_outputs():
            with self.defining("output", name, []):
                if isinstance(result, TensorList):
                    raise Refusal("it is a sequence, expected a tensor")
                if isinstance(result, Constant) and is_low_bit(result.dtype):
                    result = Constant(result.name, as_bytes(result))
                check_dtype("it", result.dtype, _PASSED)
                if self.context.branches and ranks.get(name) not in (None, len(result.shape)):
                    raise Refusal("it does not have the rank that the model declares")
                results.append(as_value(self.builder, result))
                labels.append(name)
        if self.failures:
            return None
        ops = flatten(self.builder.needed([result.name for result in results]))
        remarks = [*self.builder.remarks.items(), *find_float_products(ops)]
        if any(op.mnemonic == "attention" for op in ops.values()):
            remarks += find_cast_caches(graph)
        return Translation(*self.builder.finish(results, labels), format_remarks(remarks))

    def declare(self, info: onnx.ValueInfoProto) -> Value:
        tensor = info.type.tensor_type
        if not tensor.HasField("shape"):
            raise Refusal("it is not a tensor of known rank")
        dtype = read_dtype(tensor.elem_type)
        check_dtype("it", widened(dtype), _PASSED)
        # Some exporters write an unknown size as -1.
        sizes = [
            dim.dim_value
            if dim.HasField("dim_value") and dim.dim_value >= 0
            else self.fixed_sizes.get(dim.dim_param, _read_size_name(dim.dim_param))
            for dim in tensor.shape.dim
        ]
        require_sizes(self.builder, tuple(size for size in sizes if isinstance(size, int)))
        argument = self.builder.argument(info.name, sizes, widened(dtype))
        return replace(argument, low_bit=dtype) if is_low_bit(dtype) else argument

    def stand_in(self, name: str) -> Value | None:
        with suppress(Refusal, KeyError):
            value = self.declare(self.inferred_types[name])
            # Integers may be a shape, and each user would be refused for not knowing its values.
            return None if value.dtype == I64 else value
        return None

    @cached_property
    def inferred_types(self) -> dict[str, onnx.ValueInfoProto]:
        return infer_types(self.model)


def _search(
    start: Callable[[Mapping[str, bool]], _Translator], branches: Mapping[str, bool], forks: int
) -> tuple[Translation | None, list[Failure]]:
    """PyTorch writes a squeeze of a symbolic size as an If whose branches differ in rank.

    Most often the rest of the model fits only one of them, so that the other would be an error.
    """
    translator = start(branches)
    translation, failures = translator.translate(), translator.failures
    del translator
    if translation or not forks or not (fork := failures[0].fork):
        return translation, failures
    tries = [_search(start, {**branches, fork: side}, forks - 1)[0] for side in (True, False)]
    found = [each for each in tries if each]
    return found[0] if len(found) == 1 else None, failures


def translate(
    model: onnx.ModelProto,
    path: Path | None,
    sizes: Mapping[str, int],
    raw_data: Mapping[int, bytes] | None = None,
) -> Translation:
    """`path` is the model's file, and `sizes` fixes symbolic sizes by name.

    `raw_data` is that of an `OnnxFile`.
    """
    start = partial(_Translator, model, path, sizes, raw_data or {})
    try:
        translation, failures = _search(start, {}, _MOST_FORKS)
    except MemoryError as error:
        raise Error("out of memory while importing the ONNX model") from error
    if not translation:
        raise Error("\n  ".join(["cannot import the ONNX model:", *format_failures(failures)]))
    return translation
