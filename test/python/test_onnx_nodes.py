"""ONNX's own node tests, for every op and type that the importer lists."""

import importlib
import pkgutil
import re
import warnings

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.case import node as node_cases
from programs import as_list

import qops
from qops.onnx.ir import DTYPES, NARROW
from qops.onnx.registry import CONVERTERS

ONNX_VERSION = tuple(map(int, onnx.__version__.split(".")[:2]))

#: The inputs that the manual wants known at import. The cases pass them at run time.
KNOWN_INPUTS = {"Dropout": [2]}

#: The cases that are past a limit in the manual, and what their refusal says.
LIMITS = {
    r"with_argmax|dropout.*mask": "is not supported",
    r"training_dropout": "training is not supported",
    r"training_mode": "only inference",
    r"test_scan_sum": "before opset 9",
    r"attention_local_window_gqa_rank4_mask": "the result is float64",
    r"scatter.*_mean": "'mean' is not supported",
}


def as_array(data):
    return numpy_helper.to_array(data) if isinstance(data, onnx.TensorProto) else data


def is_claimed(case):
    arrays = [as_array(data) for part in case.data_sets[0] for data in part]
    return all(node.op_type in CONVERTERS for node in case.model.graph.node) and all(
        isinstance(array, np.ndarray | np.generic) and array.dtype in DTYPES for array in arrays
    )


def collect():
    """Importing a module makes its cases. Those of the other ops would take a long time."""
    ours = {op.lower() for op in CONVERTERS}
    ours |= {"batchnorm", "instancenorm", "greaterequal", "lessequal", "rangeop"}
    ours.add("softmaxcrossentropy")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for module in pkgutil.iter_modules(node_cases.__path__):
            if module.name.replace("_", "") in ours:
                importlib.import_module(f"{node_cases.__name__}.{module.name}")
    # An expanded case is the same data through the op's definition in other ops.
    cases = (case for case in node_cases._NodeTestCases if "_expanded" not in case.name)
    return {case.name: case for case in cases if is_claimed(case)}


CASES = collect()


def op_of(name):
    return CASES[name].model.graph.node[0].op_type


def limit_of(name):
    return next((reason for names, reason in LIMITS.items() if re.search(names, name)), None)


def prepare(name, form):
    """The model with inputs that are "static", "symbolic" or "constant", and their values."""
    model = onnx.ModelProto()
    model.CopyFrom(CASES[name].model)
    (node,) = model.graph.node
    # A case has the opset that last changed its op, which for Not is older than any we take.
    model.opset_import[0].version = max(model.opset_import[0].version, 7)
    known = [x for i, x in enumerate(node.input) if i in KNOWN_INPUTS.get(node.op_type, [])]
    feeds = []
    for info, data in zip(model.graph.input, CASES[name].data_sets[0][0], strict=True):
        array = np.asarray(as_array(data))
        if form == "constant" or info.name in known:
            model.graph.initializer.append(numpy_helper.from_array(array, info.name))
            continue
        # The length of a shape is a rank.
        if form == "symbolic" and not feeds and node.op_type != "ConstantOfShape":
            for number, dim in enumerate(info.type.tensor_type.shape.dim):
                dim.dim_param = f"n{number}"
        feeds.append(array)
    return model, feeds


def assert_close_in_16_bits(actual, expected, atol):
    """ONNX's expected values are rounded at each step inside an op, and ours once."""
    assert actual.dtype == expected.dtype
    steps = 2 * float(ml_dtypes.finfo(expected.dtype).eps)
    np.testing.assert_allclose(np.float32(actual), np.float32(expected), steps, atol, strict=True)


def check(name, form, target):
    if re.search(r"qlinearmatmul_.D_int8", name) and ONNX_VERSION < (1, 24):
        pytest.skip("onnx 1.21 expects these to wrap, where its specification and 1.24 saturate")
    if re.search(r"resize_downsample_scales_.*align_corners", name) and ONNX_VERSION < (1, 24):
        pytest.skip("onnx 1.21 aligns a fractional length, unlike ONNX Runtime, PyTorch and 1.24")
    if name == "test_l2normalization_axis_0" and ONNX_VERSION < (1, 21):
        pytest.skip("onnx 1.19 expects NaN for a row of zeros, where 1.21 expects zeros")
    if name.endswith("count_include_pad_is_1_ceil_mode_is_True") and ONNX_VERSION > (1, 21):
        pytest.skip("onnx 1.24 counts a window's overhang, unlike ONNX Runtime, PyTorch and 1.21")
    if re.search(r"attention_.d_gqa", name) and ONNX_VERSION < (1, 20):
        pytest.skip("onnx 1.19.0 tiles the keys' heads, where ONNX Runtime and 1.21 repeat each")
    case = CASES[name]
    model, feeds = prepare(name, form)
    results = as_list(qops.compile(qops.import_onnx(model, remarks=False), target=target)(*feeds))
    for actual, expected in zip(results, map(as_array, case.data_sets[0][1]), strict=True):
        if expected.dtype == np.float32:
            np.testing.assert_allclose(actual, expected, case.rtol, case.atol, strict=True)
        elif expected.dtype in NARROW:
            assert_close_in_16_bits(actual, expected, case.atol)
        else:
            np.testing.assert_array_equal(actual, expected, strict=True)


TAKEN = [name for name in CASES if not limit_of(name)]
#: One case of each op.
FIRSTS = list({op_of(name): name for name in reversed(TAKEN)}.values())


def test_every_op_has_cases():
    # The cases of the casts are all between kinds of floats, and Einsum's are in float64.
    tested = {op_of(name) for name in TAKEN} | {"Cast", "CastLike", "Einsum"}
    # Those of the sequence ops pass sequences in or out, and ONNX does not define this norm.
    untested = re.compile(r"\.|(?<!Reverse)Sequence|SimplifiedLayerNormalization")
    assert tested == {op for op in CONVERTERS if onnx.defs.has(op) and not untested.search(op)}


@pytest.mark.parametrize("name", TAKEN)
def test_reference(name):
    # This needs a static size.
    check(name, "static" if name.endswith("squeeze") else "symbolic", "reference")


@pytest.mark.parametrize("form", ["static", "constant"])
@pytest.mark.parametrize(
    "name", [n if n in FIRSTS else pytest.param(n, marks=pytest.mark.slow) for n in TAKEN]
)
def test_reference_with_more_known(name, form):
    check(name, form, "reference")


@pytest.mark.parametrize("name", FIRSTS)
def test_host(name):
    check(name, "static", "host")


@pytest.mark.parametrize("name", [name for name in CASES if limit_of(name)])
def test_past_a_limit(name):
    with pytest.raises(qops.Error, match=limit_of(name)):
        qops.import_onnx(prepare(name, "static")[0])
