"""Layers for the tests of CUDA kernels, and ways to look at what they compile to."""

import os
import re
import shutil
import subprocess
import sysconfig

import numpy as np
import pytest
from programs import Program, Quantized, with_schedule

import qops

CHIPS = ["sm_75", "sm_80", "sm_86", "sm_89", "sm_90"]

#: ResNet-50 after its stem: the input's side and channels, output channels, kernel and stride.
RESNET50 = [
    (56, 64, 64, 1, 1),
    (56, 64, 64, 3, 1),
    (56, 64, 256, 1, 1),
    (56, 256, 64, 1, 1),
    *(
        layer
        for side, width in ((28, 128), (14, 256), (7, 512))
        for layer in (
            (2 * side, 2 * width, width, 1, 1),
            (2 * side, width, width, 3, 2),
            (2 * side, 2 * width, 4 * width, 1, 2),
            (side, width, 4 * width, 1, 1),
            (side, 4 * width, width, 1, 1),
            (side, width, width, 3, 1),
        )
    ),
]


def draw_codes(random, shape, storage):
    return random.integers(0, 256, shape, np.uint8).view(np.int8 if storage == "i8" else np.uint8)


def conv(side, inputs, outputs, kernel, stride, *, batch=1, hard=False, hidden=()):
    """An NHWC conv with constant weights and a relu. A `hard` one has zero points on both sides
    and a residual add."""
    random, p = np.random.default_rng(side + inputs + outputs), Program()
    x = draw_codes(random, (batch, side, side, inputs), "u8")
    x = p.tensor(x, Quantized("u8", 0.02, 125), hidden=hidden)
    zero_points = random.integers(-9, 9, outputs) if hard else 0
    element = Quantized("i8", random.uniform(0.005, 0.01, outputs), zero_points, axis=0)
    w = draw_codes(random, (outputs, kernel, kernel, inputs), "i8")
    w = p.tensor(w, element, constant=True)
    bias = p.tensor(random.integers(-9999, 9999, outputs, np.int32), constant=True)
    size = (side - 1) // stride + 1
    result = Quantized("u8", 0.02 * kernel * inputs**0.5, 101)
    shape = (batch, size, size, outputs)
    window = {"strides": [stride] * 2, "padding": [kernel // 2] * 4, "layout": "nhwc"}
    y = p.op("conv2d", [x, w], result, shape, hidden, bias=bias, activation="relu", **window)
    if hard:
        skip = p.tensor(draw_codes(random, shape, "u8"), result, hidden=hidden)
        y = p.op("add", [y, skip], Quantized("u8", 2 * result.scale, 90), shape, hidden)
    return p, y


def rounded_fc(rows, depth, columns, half):
    random, p = np.random.default_rng(depth), Program()
    x = p.tensor(random.normal(size=(rows, depth)).astype(np.float32))
    w = p.tensor(random.normal(size=(columns, depth)).astype(np.float32), constant=True)
    bias = p.tensor(random.normal(size=columns).astype(np.float32), constant=True)
    return p, p.op(
        "fully_connected", [x, w], "f32", (rows, columns), bias=bias, round_operands=half
    )


def bag(rowwise, width=64):
    random, p = np.random.default_rng(width), Program()
    table = p.tensor(random.normal(size=(500, width)).astype(np.float32), rowwise)
    indices = p.tensor(random.integers(0, 500, 64 * 8), hidden=[0])
    lengths = p.tensor(np.full(64, 8, np.int32), hidden=[0])
    return p, p.op("embedding_bag", [table, indices], "f32", (64, width), [0], lengths=lengths)


def with_gpu_schedule(text, name):
    return with_schedule(text, name, "qops.schedule")


def list_schedules(text, chip):
    """The schedules that the one GEMM of `text` can take, the best first."""
    with pytest.raises(qops.Error, match="expected one of") as error:
        qops.compile(with_gpu_schedule(text, "none"), target="cuda-sim", chip=chip)
    return re.findall(r"\b(?:wgmma|mma|dp4a|fma)_\w+", str(error.value))


def run_profiled(folder, program, result, schedule=None, chip="sm_80", flags=(), outputs=1):
    """The first result in the simulator, and the name and the counters of each launch."""
    text = program.text(result)
    (folder / "main.mlir").write_text(with_gpu_schedule(text, schedule) if schedule else text)
    command = ["qops-run", "main.mlir", "--target=cuda-sim", f"--chip={chip}"]
    for index, array in enumerate(program.inputs):
        np.save(folder / f"in{index}.npy", array)
        command.append(f"--input=in{index}.npy")
    command += [*flags, *(f"--output=out{index}.npy" for index in range(outputs))]
    environment = {**os.environ, "QOPS_CUDA_SIM_PROFILE": "1"}
    run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return np.load(folder / "out0.npy"), {
        name: {key: int(value) for key, value in re.findall(r"([\w-]+)=(\d+)", counters)}
        for name, counters in re.findall(r"cuda-sim: (\w+) (.*)", run.stderr)
    }


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def find_ptxas():
    """That of the CUDA toolkit, or of its Python package."""
    folders = [None, "/usr/local/cuda/bin", f"{sysconfig.get_path('platlib')}/nvidia/cu13/bin"]
    for folder in folders:
        if ptxas := shutil.which("ptxas", path=folder):
            return ptxas
    pytest.skip("there is no ptxas, so the kernels are not assembled")


def compile_to_ptx(text, chip, folder):
    (folder / "module.mlir").write_text(text)
    command = ["qops-compile", "--target=cuda", f"--chip={chip}", "--reorder-sums"]
    subprocess.run([*command, "module.mlir", "-o", "module.ptx"], cwd=folder, check=True)
    return (folder / "module.ptx").read_text()


def assert_assembles_well(ptx, chip, folder):
    """With no calls, no spills and no serialized `wgmma`."""
    assert not re.search(r"\.func\b|\bcall\b|\.local\b", ptx)
    (folder / "module.ptx").write_text(ptx)
    command = [find_ptxas(), "--verbose", f"--gpu-name={chip}", "module.ptx", "-o", "module.cubin"]
    report = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stderr
    frames = re.findall(r"(\d+) bytes stack frame, (\d+) bytes spill stores", report)
    assert frames == [("0", "0")] * ptx.count(".entry"), report
    # It says so if it serializes `wgmma`s, adds waits for them, or ignores `setmaxnreg`.
    assert not re.search(r"\(C7\d+\)|Performance Loss|warning", report), report
