"""Kernels that hold many ops: how few launches they leave, and that the bits stay."""

import os
import re
import subprocess

import numpy as np
import pytest
from onnx import TensorProto
from onnx_models import Model
from programs import as_list

import qops


def compare(module, *calls):
    function, reference = (qops.compile(module, target=t) for t in ("cuda-sim", "reference"))
    for inputs in calls:
        results = zip(as_list(function(*inputs)), as_list(reference(*inputs)), strict=True)
        for got, expected in results:
            np.testing.assert_array_equal(got, expected, strict=True)


@pytest.fixture
def launch(tmp_path):
    """Runs a module, and gives the name of each launch."""

    def launch(module, inputs):
        (tmp_path / "main.mlir").write_text(str(module))
        command = ["qops-run", "main.mlir", "--target=cuda-sim", "--verify"]
        for index, array in enumerate(inputs):
            np.save(tmp_path / f"in{index}.npy", array)
            command.append(f"--input=in{index}.npy")
        environment = {**os.environ, "QOPS_CUDA_SIM_PROFILE": "1"}
        run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert run.returncode == 0, run.stderr
        return re.findall(r"cuda-sim: (\w+) ", run.stderr)

    return launch


def load(m, *outputs):
    return qops.import_onnx(m.proto(*outputs), remarks=False)


def layer_norm(m, x, width):
    return m.node("LayerNormalization", x, m.floats(width), m.floats(width))


@pytest.mark.parametrize(
    ("shape", "symbolic"),
    [
        ((2, 5, 77), (0, 1)),
        *(pytest.param(x, (), marks=pytest.mark.slow) for x in [(9, 1, 6), (1, 1, 2100)]),
    ],
)
def test_a_norm_and_its_softmax_are_one_launch(shape, symbolic, launch):
    m = Model()
    x = m.node("Add", *(m.input(m.floats(*shape), symbolic) for _ in range(2)))
    y = m.node("Softmax", m.node("Gelu", layer_norm(m, x, shape[-1])))
    assert len(launch(load(m, y), m.feeds.values())) == 1


def test_rows_of_any_number_and_length():
    m = Model()
    module = load(m, m.node("Softmax", m.symbolic("batch", 3, "rows", "columns")))
    shapes = [(2, 3, 5, 70), (1, 3, 1, 1), (0, 3, 4, 4), (1, 3, 2, 0), (1, 3, 3, 5000)]
    compare(module, *([m.floats(*shape)] for shape in shapes))


def test_rows_that_need_each_other_are_apart():
    """Blocks run in order in the simulator, so an early row would see nothing of a later one."""
    m = Model()
    x = m.node("Softmax", m.input(m.floats(96, 96)))
    turned = m.node("Add", x, m.node("Transpose", x))
    down = m.node("Softmax", turned, axis=0)
    regrouped = m.node("Softmax", m.node("Reshape", down, np.int64([64, 144])))
    compare(load(m, regrouped), m.feeds.values())


def test_the_range_of_a_norm_rides_along(launch):
    m = Model()
    x = layer_norm(m, m.symbolic("batch", "tokens", 96), 96)
    module = load(m, *m.node("DynamicQuantizeLinear", x, outputs=3))
    assert len(launch(module, [m.floats(3, 50, 96)])) == 2
    compare(module, [m.floats(0, 4, 96)], [m.floats(1, 1, 96)])


def decoder(layers, width=128, heads=4, groups=2):
    """Llama with 4-bit weights. It takes embeddings, an attention mask and caches."""
    m, depth = Model(), width // heads

    def microsoft(*arguments, **attributes):
        return m.node(*arguments, domain="com.microsoft", **attributes)

    def linear(x, inputs, outputs):
        codes, scales = (
            m.codes(np.uint8, outputs, inputs // 32, 16),
            m.floats(outputs, inputs // 32),
        )
        sizes = {"K": inputs, "N": outputs, "bits": 4, "block_size": 32}
        return microsoft("MatMulNBits", x, codes, scales / 50, accuracy_level=4, **sizes)

    def norm(x):
        return m.node("SimplifiedLayerNormalization", x, m.floats(width), axis=-1)

    x = m.symbolic("batch", "new", width)
    mask = m.symbolic("batch", "total", dtype=np.int64)
    lengths = m.node("ReduceSum", mask, np.int64([1]), keepdims=0)
    last = m.node("Cast", m.node("Sub", lengths, np.int64([1])), to=TensorProto.INT32)
    total = m.node(
        "Cast", m.node("Gather", m.node("Shape", mask), np.int64(1)), to=TensorProto.INT32
    )
    tables, presents = [m.constant(m.floats(128, depth // 2)) for _ in range(2)], []
    for _ in range(layers):
        y = norm(x)
        parts = [linear(y, width, count * depth) for count in (heads, groups, groups)]
        pasts = [m.symbolic("batch", groups, "past", depth) for _ in range(2)]
        sizes = {"num_heads": heads, "kv_num_heads": groups, "do_rotary": 1}
        y, *caches = microsoft(
            "GroupQueryAttention", *parts, *pasts, last, total, *tables, outputs=3, **sizes
        )
        presents += caches
        x = m.node("Add", x, linear(y, width, width))
        y = norm(x)
        gate, up = (linear(y, width, 2 * width) for _ in range(2))
        y = m.node("Mul", m.node("Mul", gate, m.node("Sigmoid", gate)), up)
        x = m.node("Add", x, linear(y, 2 * width, width))

    def draw_inputs(past, new):
        pasts = [m.floats(1, groups, past, depth) for _ in presents]
        return [m.floats(1, new, width), np.ones((1, past + new), np.int64), *pasts]

    return load(m, x, *presents), draw_inputs


@pytest.mark.slow
@pytest.mark.parametrize(("past", "new"), [(70, 1), (0, 20)])
def test_a_decoder_takes_ten_launches_for_each_layer(past, new, launch):
    models = [decoder(layers) for layers in (1, 2)]
    one, two = (launch(module, draw_inputs(past, new)) for module, draw_inputs in models)
    assert len(two) - len(one) <= 10, two


@pytest.mark.slow
def test_minilm_takes_ninety_launches(launch):
    from test_whole_models import minilm

    assert len(launch(*minilm())) <= 90
