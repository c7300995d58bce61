"""Builds small ONNX models, and runs them in ONNX Runtime."""

import re

import numpy as np
import onnxruntime
import pytest
from onnx import TypeProto, helper, numpy_helper
from programs import as_list

import qops


class Model:
    """A graph under construction. Tensors are names; an array in place of one is a constant."""

    def __init__(self, opset=21, prefix=""):
        self.opset, self.prefix = opset, prefix
        self.bodies = 0
        self.rng = np.random.default_rng(0)
        self.inputs, self.nodes, self.initializers, self.feeds = [], [], [], {}

    def floats(self, *shape):
        return np.asarray(self.rng.normal(size=shape), np.float32)

    def codes(self, dtype, *shape):
        limits = np.iinfo(dtype)
        return self.rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)

    def input(self, array, symbolic=()):
        """A graph input, to be fed `array`, whose dimensions in `symbolic` have no fixed size."""
        name = f"x{len(self.inputs)}"
        shape = [f"n{dim}" if dim in symbolic else size for dim, size in enumerate(array.shape)]
        dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, dtype, shape))
        self.feeds[name] = np.asarray(array)
        return name

    def symbolic(self, *shape, dtype=np.float32):
        """A graph input with no feed. A string in `shape` is the name of a symbolic size."""
        name, code = f"x{len(self.inputs)}", helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.inputs.append(helper.make_tensor_value_info(name, code, shape))
        return name

    def constant(self, array):
        name = f"{self.prefix}c{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def node(self, op_type, *inputs, name=None, outputs=1, **attributes):
        """Returns the name of its output, or a list of several."""
        inputs = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        names = [f"{self.prefix}t{len(self.nodes)}" + "'" * index for index in range(outputs)]
        self.nodes.append(helper.make_node(op_type, inputs, names, name, **attributes))
        return names[0] if outputs == 1 else names

    def qdq(self, x, scale, zero_point, **attributes):
        params = np.float32(scale), zero_point
        codes = self.node("QuantizeLinear", x, *params, **attributes)
        return self.node("DequantizeLinear", codes, *params, **attributes)

    def body(self, build, *inputs):
        """A subgraph. `build` takes a model and the names of inputs of these dtypes or types."""
        self.bodies += 1
        inner = Model(self.opset, f"{self.prefix}g{self.bodies}.")
        for number, type in enumerate(inputs):
            if not isinstance(type, TypeProto):
                code = helper.np_dtype_to_tensor_dtype(np.dtype(type))
                type = helper.make_tensor_type_proto(code, None)
            inner.inputs.append(helper.make_value_info(f"{inner.prefix}x{number}", type))
        outputs = build(inner, *(info.name for info in inner.inputs))
        outputs = [outputs] if isinstance(outputs, str) else outputs
        return inner.proto(*(inner.node("Identity", x) for x in outputs)).graph

    def proto(self, *outputs):
        outputs = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", self.inputs, outputs, self.initializers)
        versions = {node.domain: 1 for node in self.nodes} | {"": self.opset}
        opsets = [helper.make_opsetid(*item) for item in versions.items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def expected(self, *outputs):
        return run_onnx_runtime(self.proto(*outputs), self.feeds)


def open_session(model):
    """What the nodes mean one by one: ONNX Runtime's fused kernels can saturate."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def run_onnx_runtime(model, feeds):
    return open_session(model).run(None, feeds)


def qops_in(module):
    return re.findall(r"= qops\.(\w+)", str(module))


def check(m, *outputs, atol=0, target="reference", feeds=None):
    """Compares the results, and returns the names of the qops ops that gave them.

    `feeds` has the inputs of several calls of one compiled function, in place of the model's own.
    """
    model = m.proto(*outputs)
    module = qops.import_onnx(model)
    function = qops.compile(module, target=target)
    for arrays in feeds or [m.feeds.values()]:
        expected = run_onnx_runtime(model, dict(zip(m.feeds, arrays, strict=True)))
        for got, wanted in zip(as_list(function(*arrays)), expected, strict=True):
            np.testing.assert_allclose(got, wanted, rtol=0, atol=atol, strict=True)
    return qops_in(module)


def needs_recent_peer(reason):
    """Python 3.10 gets no ONNX Runtime after 1.23."""
    if tuple(map(int, onnxruntime.__version__.split(".")[:2])) < (1, 24):
        pytest.skip(f"ONNX Runtime {onnxruntime.__version__} {reason}")
