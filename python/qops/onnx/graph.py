"""Translates an ONNX graph, node by node, into MLIR text."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property

import onnx
from onnx import checker, shape_inference

import qops.onnx.ops  # noqa: F401
from qops import Error
from qops.onnx.constants import Constant, Tensor
from qops.onnx.ir import Builder, TensorType, Value
from qops.onnx.node import Node, Operands, Refusal, check_dtype, read_dtype, read_tensor
from qops.onnx.registry import CONVERTERS

# Before this, broadcasting followed other rules than NumPy's.
_OLDEST_OPSET = 7
_DEFAULT_DOMAINS = ("", "ai.onnx")


def _read_type(info: onnx.ValueInfoProto) -> TensorType:
    tensor = info.type.tensor_type
    if not tensor.HasField("shape"):
        raise Refusal("it is not a tensor of known rank")
    dtype = read_dtype(tensor.elem_type)
    check_dtype("it", dtype)
    # Some exporters write an unknown size as -1.
    shape = tuple(
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else None
        for dim in tensor.shape.dim
    )
    return TensorType.of_numbers(shape, dtype)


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


class _Translator:
    def __init__(self, model: onnx.ModelProto) -> None:
        self.model = model
        self.schemas = checker.C.CheckerContext()
        self.schemas.ir_version = onnx.IR_VERSION
        self.schemas.opset_imports = dict.fromkeys(_DEFAULT_DOMAINS, _read_opset(model))
        self.builder = Builder()
        self.operands = Operands(self.builder)
        #: `None` stands for a tensor that a refusal has left unknown.
        self.tensors: dict[str, Tensor | None] = {}
        self.refusals: list[str] = []

    def translate(self) -> str:
        graph = self.model.graph
        for tensor in graph.initializer:
            with self.defining(f"initializer {tensor.name!r}", [tensor.name]):
                self.tensors[tensor.name] = Constant(tensor.name, read_tensor(tensor))
        for info in graph.input:
            if info.name not in self.tensors:
                with self.defining(f"input {info.name!r}", [info.name]):
                    self.tensors[info.name] = self.builder.argument(info.name, _read_type(info))
        for node in graph.node:
            self.builder.location = node.name or next(iter(node.output), "")
            op_type = node.op_type
            if node.domain not in _DEFAULT_DOMAINS:
                op_type = f"{node.domain}.{op_type}"
            with self.defining(f"node {self.builder.location!r} ({op_type})", list(node.output)):
                self.convert(node, op_type)

        self.builder.location = graph.name
        results = []
        for info in graph.output:
            with self.defining(f"output {info.name!r}", []):
                if result := self.look_up(info.name):
                    results.append(self.operands.value(result))
        if self.refusals:
            raise Error("\n  ".join(["cannot import the ONNX model:", *self.refusals]))
        return self.builder.finish(results)

    def convert(self, proto: onnx.NodeProto, op_type: str) -> None:
        if op_type not in CONVERTERS:
            raise Refusal("this op is not supported")
        try:
            checker.check_node(proto, self.schemas)
        except (checker.ValidationError, UnicodeDecodeError) as error:
            raise Refusal(str(error).partition("\n")[0]) from error
        if extra := [name for name in proto.output[1:] if name]:
            raise Refusal(f"its output {extra[0]!r} is not supported")
        if proto.output[0] in self.tensors:
            raise Refusal(f"its output {proto.output[0]!r} is already defined")
        inputs = {name: self.look_up(name) for name in proto.input if name}
        if None in inputs.values():
            return
        node = Node(proto, [inputs.get(name) for name in proto.input], self.operands)
        result = CONVERTERS[op_type].convert(node)
        if node.unread:
            raise Refusal(f"attribute {next(iter(node.unread))!r} is not supported")
        self.tensors[proto.output[0]] = result

    def look_up(self, name: str) -> Tensor | None:
        if name not in self.tensors:
            raise Refusal(f"tensor {name!r} is used before anything defines it")
        return self.tensors[name]

    @contextmanager
    def defining(self, subject: str, outputs: list[str]) -> Iterator[None]:
        """Records a refusal and goes on, so that one error can list them all."""
        try:
            yield
        except Refusal as refusal:
            self.refusals.append(f"{subject}: {refusal}")
        for name in outputs:
            if name and name not in self.tensors:
                self.tensors[name] = self.stand_in(name)

    def stand_in(self, name: str) -> Value | None:
        """A value for a refused node's output, so that the nodes after it are checked too."""
        with suppress(Refusal, KeyError):
            return Value("%refused", _read_type(self.inferred_types[name]))
        return None

    @cached_property
    def inferred_types(self) -> dict[str, onnx.ValueInfoProto]:
        try:
            graph = shape_inference.infer_shapes(self.model).graph
        except (shape_inference.InferenceError, checker.ValidationError, ValueError):
            return {}
        return {info.name: info for info in (*graph.value_info, *graph.output)}


def translate(model: onnx.ModelProto) -> str:
    """The model as float twins, `qops.quantize` and `qops.dequantize`, in a function `@main`."""
    return _Translator(model).translate()
