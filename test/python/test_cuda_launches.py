"""Kernels that hold many ops: how few launches they leave, and that the bits stay."""

import os
import re
import subprocess

import numpy as np
import pytest
from cuda_kernels import assert_assembles_well, compile_to_ptx, draw_codes
from onnx import TensorProto
from onnx_models import Model
from programs import Program, Quantized, as_list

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

    def launch(module, inputs, chip="sm_80"):
        (tmp_path / "main.mlir").write_text(str(module))
        command = ["qops-run", "main.mlir", "--target=cuda-sim", f"--chip={chip}", "--verify"]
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


def decoder(layers, width=128, heads=4, groups=2, *, takes_total=False):
    """Llama with 4-bit weights. It takes embeddings, a mask, maybe its length, and caches."""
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
    if takes_total:
        total = m.symbolic(dtype=np.int32)
    else:
        total = m.node("Gather", m.node("Shape", mask), np.int64(1))
        total = m.node("Cast", total, to=TensorProto.INT32)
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
        totals = [np.array(past + new, np.int32)] * takes_total
        return [m.floats(1, new, width), np.ones((1, past + new), np.int64), *totals, *pasts]

    return load(m, x, *presents), draw_inputs


@pytest.mark.slow
@pytest.mark.parametrize(
    ("past", "new", "chip", "takes_total"), [(70, 1, "sm_80", False), (0, 20, "sm_75", True)]
)
def test_a_decoder_takes_ten_launches_for_each_layer(past, new, chip, takes_total, launch):
    models = [decoder(layers, takes_total=takes_total) for layers in (1, 2)]
    one, two = (launch(module, draw_inputs(past, new), chip) for module, draw_inputs in models)
    assert len(two) - len(one) <= 10, two


def test_a_decoder_without_caches_reads_nothing_back():
    """So it can be captured in a graph."""
    command = ["qops-opt", "--qops-to-gpu"]
    text = str(decoder(1, width=64, heads=2, groups=1)[0])
    lowered = subprocess.run(command, input=text, check=True, capture_output=True, text=True)
    assert "gpu.launch_func" in lowered.stdout
    assert "gpu.memcpy" not in lowered.stdout


def test_independent_wgmma_kernels_share_a_launch(launch):
    """They have more tiles than the chip has multiprocessors, and fewer, and only one."""
    random, p = np.random.default_rng(0), Program()
    results = []
    for rows, columns in (36_000, 16), (300, 80), (5, 16):
        x = p.tensor(draw_codes(random, (rows, 32), "u8"), Quantized("u8", 0.1, 3))
        w = p.tensor(draw_codes(random, (columns, 32), "i8"), Quantized("i8"), constant=True)
        results.append(p.op("fully_connected", [x, w], "i32", (rows, columns)))
    (name,) = launch(p.text(*results), p.inputs, "sm_90a")
    assert name.startswith("wgmma")


def minilm():
    from test_whole_models import minilm

    return minilm()


@pytest.mark.slow
def test_minilm_takes_ninety_launches(launch):
    assert len(launch(*minilm(), "sm_90a")) <= 90


def resnet50():
    """With random weights, for one float image."""
    m = Model()

    def conv(x, inputs, outputs, kernel, stride=1):
        w = m.codes(np.int8, outputs, inputs, kernel, kernel)
        w = m.node("DequantizeLinear", w, np.abs(m.floats(outputs)) / 99 + 0.001, axis=0)
        return m.node("Conv", x, w, strides=[stride] * 2, pads=[kernel // 2] * 4)

    def quantize(x):
        return m.qdq(x, 0.05, np.uint8(120))

    def relu(x):
        return quantize(m.node("Relu", x))

    x = relu(conv(quantize(m.symbolic(1, 3, 224, 224)), 3, 64, 7, 2))
    x = quantize(m.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4))
    channels = 64
    for width, blocks in (64, 3), (128, 4), (256, 6), (512, 3):
        for block in range(blocks):
            stride = 2 if block == 0 and width > 64 else 1
            y = relu(conv(relu(conv(x, channels, width, 1)), width, width, 3, stride))
            y = quantize(conv(y, width, 4 * width, 1))
            if block == 0:
                x = quantize(conv(x, channels, 4 * width, 1, stride))
            x, channels = relu(m.node("Add", x, y)), 4 * width
    x = quantize(m.node("Flatten", quantize(m.node("GlobalAveragePool", x))))
    w = m.node("DequantizeLinear", m.codes(np.int8, 1000, channels), np.float32(0.01))
    return load(m, m.node("Gemm", x, w, transB=1))


@pytest.mark.slow
def test_resnet50_takes_57_launches():
    text = str(resnet50())
    for chip in "sm_75", "sm_80", "sm_90a":
        command = [
            "qops-opt",
            f"--qops-to-gpu=chip={chip}",
            "--mlir-elide-resource-strings-if-larger=8",
        ]
        lowered = subprocess.run(command, input=text, check=True, capture_output=True, text=True)
        assert "func.call" not in lowered.stdout
        assert 50 <= lowered.stdout.count("gpu.launch_func") <= 57, chip


@pytest.mark.slow
@pytest.mark.parametrize(
    ("build", "chip"),
    [
        pytest.param(resnet50, "sm_75", id="resnet50"),
        pytest.param(resnet50, "sm_90a", id="resnet50-hopper"),
        pytest.param(lambda: minilm()[0], "sm_90a", id="minilm"),
        pytest.param(lambda: decoder(1)[0], "sm_80", id="decoder"),
    ],
)
def test_whole_models_assemble_without_spills(build, chip, tmp_path):
    assert_assembles_well(compile_to_ptx(str(build()), chip, tmp_path), chip, tmp_path)
