"""The stages of code generation: each can be printed, edited and resumed, with the same bits."""

import functools
import random
import re
import subprocess

import numpy as np
import pytest
from programs import Program, Quantized, with_schedule
from random_configurations import Configuration

import qops

X, Y = Quantized("u8", 0.05, 120), Quantized("u8", 0.4, 101)
TARGETS = ["avx2", "amx", "aarch64-i8mm", "cuda-sim"]


def layer(op, inputs, filters, result, *, weights="constant", zero_point=0, hidden=(), **clauses):
    """A layer with a bias, a relu and a residual add."""
    draw, p = np.random.default_rng(0), Program()
    x = p.tensor(draw.integers(0, 256, inputs, np.uint8), X, hidden=hidden)
    element = Quantized("i8", draw.uniform(0.005, 0.01, filters[0]), zero_point, axis=0)
    codes = draw.integers(-127, 128, filters, np.int8)
    w = p.tensor(codes, element, constant=weights == "constant")
    bias = p.tensor(draw.integers(-999, 999, filters[0], np.int32), constant=True)
    y = p.op(op, [x, w], Y, result, hidden, bias=bias, activation="relu", **clauses)
    skip = p.tensor(draw.integers(0, 256, result, np.uint8), Y, hidden=hidden)
    y = p.op("add", [y, skip], Y, result, hidden)
    return p.text(y, prepared=[w] * (weights == "prepared")), p.inputs


def conv(channels, outputs, groups=1, side=9, **options):
    shapes = (
        (1, side, side, channels),
        (outputs, 3, 3, channels // groups),
        (1, side, side, outputs),
    )
    return layer("conv2d", *shapes, padding=[1] * 4, groups=groups, layout="nhwc", **options)


def fc(depth=70, **options):
    return layer("fully_connected", (19, depth), (40, depth), (19, 40), **options)


def float_product(rows=5, columns=20):
    """Of any depth, so its sum is compiled twice. Small whole numbers add up exactly."""
    draw, p = np.random.default_rng(0), Program()
    x = p.tensor(draw.integers(-4, 4, (rows, 33)).astype(np.float32), hidden=(1,))
    w = p.tensor(draw.integers(-4, 4, (33, columns)).astype(np.float32), hidden=(0,))
    return p.text(p.op("matmul", [x, w], "f32", (rows, columns))), p.inputs


LAYERS = {
    "fc": fc,
    "long_fc": lambda: fc(1024),
    "prepared_fc": lambda: fc(weights="prepared", hidden=(0,)),
    "asymmetric_fc": lambda: fc(weights="argument", zero_point=3),
    "conv": lambda: conv(32, 24, side=12),
    "stem": lambda: conv(3, 16, zero_point=3),
    "depthwise": lambda: conv(16, 16, 16, weights="prepared"),
    "grouped": lambda: conv(16, 16, 4),
    "float": float_product,
    "narrow": lambda: float_product(rows=43, columns=2),
}


@functools.cache
def get_case(name):
    text, inputs = LAYERS[name]()
    return text, inputs, run(text, inputs, "reference")


def run(text, inputs, target):
    guard = "" if target in ("reference", "cuda-sim") else "end"
    configuration = Configuration(target, threads=2 if guard else 1, guard=guard)
    return configuration.run(text, [inputs])[0]


def assert_same(outcomes, expected):
    ((wanted,),) = expected
    for (actual,) in outcomes:
        np.testing.assert_array_equal(actual.view(wanted.dtype), wanted)


def lower(text, target, stage):
    """The text after the stage "select" or "pack"."""
    device, option = ("gpu", "chip=sm_80") if target == "cuda-sim" else ("cpu", f"target={target}")
    module = qops.Module(text).run_passes(f"qops-to-{device}-kernels{{{option}}}")
    return str(module.run_passes(f"qops-{device}-pack-operands") if stage == "pack" else module)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", LAYERS)
def test_text_canonicalize_and_cse_between_all_stages_change_nothing(name, target, monkeypatch):
    text, inputs, expected = get_case(name)
    monkeypatch.setenv("QOPS_CHECK_STAGES", "1")
    assert_same(run(text, inputs, target), expected)


def test_the_stages_are_really_checked(monkeypatch):
    monkeypatch.setenv("QOPS_CHECK_STAGES", "1")
    for pipeline in "--qops-to-vector", "--qops-to-gpu":
        command = ["qops-opt", pipeline, "--dump-pass-pipeline"]
        shown = subprocess.run(command, input="", capture_output=True, text=True, check=True).stderr
        for stage in "form-contractions", "select-schedules", "pack-operands", "emit-kernels":
            assert re.search(rf"{stage}({{[^}}]*}})?\)?,\s*qops-reparse,\s*cse", shown)


@pytest.mark.parametrize("name", LAYERS)
def test_the_reference_runs_contractions(name):
    text, inputs, expected = get_case(name)
    kernels = lower(text, "avx2", "select")
    assert "qkernel.contract" in kernels
    assert_same(run(kernels, inputs, "reference"), expected)


def list_edits(text):
    """The text with one field of its schedule changed, in many ways."""
    schedule = re.search(r"#qkernel\.(?!layout|format)\w+<target[^>]*>", text)[0]
    fields = re.findall(r"(\w+) = (\d+)", schedule)
    edits = [
        schedule.replace(f"{key} = {old}", f"{key} = {new}")
        for key, old in fields
        for new in {-1, 0, 1, 2, 3, 4, 7, 16, 32, 128, 2 * int(old), 2**40} - {int(old)}
    ]
    for other in "vpmaddwd", "vpmaddubsw", "vpdpbusd", "sdot", "udot", "fma", "dp4a", "nop":
        edits.append(re.sub(r'instruction = "[^"]*"', f'instruction = "{other}"', schedule))
    flags = [f"{name} = true" for name in ("gather", "half_weights", "paired", "flips")]
    for extra in *flags, "group = 2", "splits = 2":
        edits.append(f"{schedule[:-1]}, {extra}>")
    return [text.replace(schedule, edit) for edit in sorted(set(edits) - {schedule})]


@pytest.mark.parametrize("stage", ["select", "pack"])
@pytest.mark.parametrize(
    ("name", "target"),
    [
        *((name, "avx2") for name in ("fc", "conv", "depthwise")),
        *((name, "cuda-sim") for name in ("long_fc", "stem")),
        ("conv", "amx"),
        ("asymmetric_fc", "aarch64-i8mm"),
        *(pytest.param(n, t, marks=pytest.mark.slow) for n in LAYERS for t in ("avx512", "x86-64")),
    ],
)
def test_an_edited_schedule_is_refused_or_right(name, target, stage):
    text, inputs, expected = get_case(name)
    lowered = lower(text, target, stage)
    accepted, refused = [], 0
    for edited in list_edits(lowered):
        try:
            qops.Module(edited)
            accepted.append(edited)
        except qops.Error as error:
            assert re.search(r":\d+:\d+: ", str(error))
            refused += 1
    assert refused
    for edited in [lowered, *random.Random(0).sample(accepted, min(len(accepted), 3))]:
        try:
            outcomes = run(edited, inputs, target)
        except qops.Error as error:
            # What only packing can know: the values of the weights.
            assert stage == "select"
            assert re.search(r"cannot take its schedule: \S+ needs", str(error))
            continue
        assert_same(outcomes, expected)


def test_an_edited_schedule_is_the_one_that_is_emitted():
    text = with_schedule(get_case("fc")[0], "contract_4x16_vpmaddwd")
    edited = lower(text, "avx2", "select").replace("rows = 4", "rows = 3")
    emitted = str(qops.Module(edited).run_passes("qops-to-vector{target=avx2}"))
    assert 'qops.kernel = "contract_3x16_vpmaddwd"' in emitted


def test_a_list_of_schedules_goes_by_the_order_of_the_sums():
    """The first sum's epilogue, and so its kernel, comes after the second's."""
    draw, p = np.random.default_rng(0), Program()
    x, y = (p.tensor(draw.random((8, 8), np.float32)) for _ in range(2))
    first, second = (p.op("matmul", [z, z], "f32", (8, 8)) for z in (x, y))
    wanted = 'qops.cpu_schedule = ["contract_1x8_fma", "contract_2x8_fma"]'
    text = p.text(p.op("add", [first, second], "f32", (8, 8)), attributes=wanted)
    found = re.findall(r"input <f32> %\D*(\d).*?rows = (\d)", lower(text, "avx2", "select"), re.S)
    assert found == [("1", "2"), ("0", "1")]


@pytest.mark.parametrize("target", ["reference", "avx2", "cuda-sim"])
@pytest.mark.parametrize(
    ("format", "storage", "cast", "sums"),
    [
        ("si4", "i4", "trunci", "i32"),
        ("si16", "i16", "trunci", "i32"),
        ("f16", "f16", "truncf", "f32"),
    ],
)
def test_formats_without_a_kernel_are_right(format, storage, cast, sums, target):
    text = f"""
    func.func @main(%wide: tensor<6x20x{sums}>) -> tensor<6x6x{sums}> {{
      %x = arith.{cast} %wide : tensor<6x20x{sums}> to tensor<6x20x{storage}>
      %zero = arith.constant {"0.0" if sums == "f32" else 0} : {sums}
      %y = qkernel.contract parallel [6, 6] reduction [20]
          input <{format}> %x[d0, d2] : tensor<6x20x{storage}>
          weights <{format}> %x[d1, d2] : tensor<6x20x{storage}>
          initial %zero : {sums} -> tensor<6x6x{sums}>
      return %y : tensor<6x6x{sums}>
    }}"""
    x = np.random.default_rng(0).integers(-8, 8, (6, 20))
    x = x.astype(np.float32 if sums == "f32" else np.int32)
    np.testing.assert_array_equal(qops.compile(text, target=target)(x), x @ x.T)


@pytest.mark.parametrize("schedule", ["winograd2_2x16_vpmaddwd", "contract_4x16_vpmaddwd"])
def test_a_profile_names_a_step_after_its_main_kernel(schedule, tmp_path):
    (tmp_path / "conv.mlir").write_text(with_schedule(conv(32, 32, side=24)[0], schedule))
    command = [
        "qops-run",
        "conv.mlir",
        "--target=avx2",
        "--emulate",
        "--random-inputs",
        "--profile",
    ]
    shown = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert set(re.findall(r"GOPS +(\S+)", shown)) == {schedule}


def test_verify_allows_for_the_order_of_a_float_contraction(tmp_path):
    p = Program()
    x, w = (p.tensor(np.zeros(shape, np.float32)) for shape in ((8, 300), (24, 300)))
    text = p.text(p.op("fully_connected", [x, w], "f32", (8, 24)))
    (tmp_path / "fc.mlir").write_text(lower(text, "avx2", "select"))
    command = ["qops-run", "fc.mlir", "--target=avx2", "--emulate", "--random-inputs", "--verify"]
    subprocess.run(command, cwd=tmp_path, check=True)


def test_a_remainder_is_not_taken_in_lanes_that_hold_no_result(target):
    text = """
    !t = tensor<?x?xi32>
    func.func @main(%x: tensor<?x?xi8>, %start: !t, %divisors: !t) -> !t {
      %sums = linalg.matmul ins(%x, %x : tensor<?x?xi8>, tensor<?x?xi8>) outs(%start : !t) -> !t
      %y = arith.remsi %sums, %divisors : !t
      return %y : !t
    }"""
    x, divisors = np.arange(9, dtype=np.int8).reshape(3, 3), np.full((3, 3), 7, np.int32)
    y = qops.compile(text, target=target)(x, np.zeros_like(divisors), divisors)
    np.testing.assert_array_equal(y, x.astype(np.int32) @ x % 7)
