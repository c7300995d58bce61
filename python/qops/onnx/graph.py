"""Translates an ONNX graph, node by node, into MLIR text."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import NamedTuple

import onnx
from onnx import checker

import qops.onnx.ops  # noqa: F401
from qops._native import Error
from qops._progress import track
from qops.onnx.constants import Constant, Tensor, as_value
from qops.onnx.glue import require_sizes
from qops.onnx.inference import infer_types
from qops.onnx.ir import I64, Array, Mismatch, Refusal, Value, check_dtype
from qops.onnx.messages import Failure, format_failures, format_remarks
from qops.onnx.node import Graph, Node
from qops.onnx.registry import CONVERTERS
from qops.onnx.remarks import find_float_products
from qops.onnx.tensors import read_dtype, read_tensor

# Before this, broadcasting followed other rules than NumPy's.
_OLDEST_OPSET = 7
_DEFAULT_DOMAINS = ("", "ai.onnx")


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


def _find_live_tensors(graph: onnx.GraphProto) -> set[str]:
    """The names of those that the graph's outputs depend on."""
    live = {info.name for info in graph.output}
    for node in reversed(graph.node):
        if not live.isdisjoint(node.output):
            live.update(name for name in node.input if name)
    return live


class _Translator:
    def __init__(self, model: onnx.ModelProto, path: Path | None, sizes: Mapping[str, int]) -> None:
        self.model = model
        self.graph = Graph(_read_opset(model), path)
        self.builder = self.graph.builder
        _check_fixed_sizes(model.graph, sizes)
        self.fixed_sizes = {name: int(size) for name, size in sizes.items()}
        self.schemas = checker.C.CheckerContext()
        self.schemas.ir_version = onnx.IR_VERSION
        self.schemas.opset_imports = dict.fromkeys(_DEFAULT_DOMAINS, self.graph.opset)
        #: `None` stands for a tensor that a refusal has left unknown.
        self.tensors: dict[str, Tensor | None] = {}
        self.failures: list[Failure] = []
        self.live = _find_live_tensors(model.graph)

    def translate(self) -> Translation:
        graph = self.model.graph
        used = {name for node in graph.node for name in node.input} | self.live
        for tensor in graph.initializer:
            with self.defining("initializer", tensor.name, [tensor.name]):
                if tensor.name in used:
                    array = read_tensor(tensor, self.graph.path)
                    self.tensors[tensor.name] = Constant(tensor.name, array)
        for info in graph.input:
            if info.name not in self.tensors:
                with self.defining("input", info.name, [info.name]):
                    self.tensors[info.name] = self.declare(info)
        for node in track(graph.node, "importing", "node", delay=0.2):
            self.builder.location = node.name or next(iter(node.output), "")
            op_type = node.op_type
            if node.domain not in _DEFAULT_DOMAINS:
                op_type = f"{node.domain}.{op_type}"
            with self.defining("node", self.builder.location, list(node.output), op_type):
                self.convert(node, op_type)

        self.builder.location = graph.name
        results, labels = [], []
        for info in graph.output:
            with self.defining("output", info.name, []):
                if result := self.look_up(info.name):
                    results.append(as_value(self.builder, result))
                    labels.append(info.name)
        if self.failures:
            raise Error(
                "\n  ".join(["cannot import the ONNX model:", *format_failures(self.failures)])
            )
        ops = self.builder.needed([result.name for result in results])
        remarks = format_remarks([*self.builder.remarks.items(), *find_float_products(ops)])
        # Nodes refer back to the graph, and that cycle would keep the weights alive.
        self.graph.producers.clear()
        return Translation(*self.builder.finish(results, labels), remarks)

    def declare(self, info: onnx.ValueInfoProto) -> Value:
        tensor = info.type.tensor_type
        if not tensor.HasField("shape"):
            raise Refusal("it is not a tensor of known rank")
        dtype = read_dtype(tensor.elem_type)
        check_dtype("it", dtype)
        # Some exporters write an unknown size as -1.
        sizes = [
            dim.dim_value
            if dim.HasField("dim_value") and dim.dim_value >= 0
            else self.fixed_sizes.get(dim.dim_param, _read_size_name(dim.dim_param))
            for dim in tensor.shape.dim
        ]
        require_sizes(self.builder, tuple(size for size in sizes if isinstance(size, int)))
        return self.builder.argument(info.name, sizes, dtype)

    def convert(self, proto: onnx.NodeProto, op_type: str) -> None:
        if op_type not in CONVERTERS:
            raise Refusal("this op is not supported")
        # The checker would look for a Constant's external data in the current folder.
        if proto.domain in _DEFAULT_DOMAINS and op_type != "Constant":
            try:
                checker.check_node(proto, self.schemas)
            except (checker.ValidationError, UnicodeDecodeError) as error:
                raise Refusal(str(error).partition("\n")[0]) from error
        inputs = {name: self.look_up(name) for name in proto.input if name}
        if None in inputs.values():
            return
        node = Node(proto, [inputs.get(name) for name in proto.input], self.graph)
        result = CONVERTERS[op_type].convert(node)
        if node.unread:
            raise Refusal(f"attribute {min(node.unread, key=str)!r} is not supported")
        results = result if isinstance(result, Sequence) else [result]
        for index, name in enumerate(proto.output):
            if name in self.tensors:
                raise Refusal(f"its output {name!r} is already defined")
            if name and index < len(results):
                self.tensors[name], self.graph.producers[name] = results[index], node
            elif name and name in self.live:
                raise Refusal(f"its output {name!r} is not supported")

    def look_up(self, name: str) -> Tensor | None:
        if name not in self.tensors:
            raise Refusal(f"tensor {name!r} is used before anything defines it")
        return self.tensors[name]

    @contextmanager
    def defining(
        self, kind: str, name: str, outputs: list[str], op_type: str = ""
    ) -> Iterator[None]:
        """Records a refusal and goes on, so that one error can list them all."""
        is_needed = kind in ("input", "output") or not self.live.isdisjoint(outputs)
        try:
            yield
        except Refusal as refusal:
            if is_needed or isinstance(refusal, Mismatch):
                self.failures.append(Failure(kind, name, op_type, str(refusal)))
        for output in outputs:
            if output and output not in self.tensors:
                self.tensors[output] = self.stand_in(output) if output in self.live else None

    def stand_in(self, name: str) -> Value | None:
        """A value for a refused node's output, so that the nodes after it are checked too."""
        with suppress(Refusal, KeyError):
            value = self.declare(self.inferred_types[name])
            # Integers may be a shape, and each user would be refused for not knowing its values.
            return None if value.dtype == I64 else value
        return None

    @cached_property
    def inferred_types(self) -> dict[str, onnx.ValueInfoProto]:
        return infer_types(self.model)


def translate(model: onnx.ModelProto, path: Path | None, sizes: Mapping[str, int]) -> Translation:
    """`path` is the model's file, and `sizes` fixes symbolic sizes by name."""
    try:
        return _Translator(model, path, sizes).translate()
    except MemoryError as error:
        raise Error("out of memory while importing the ONNX model") from error
