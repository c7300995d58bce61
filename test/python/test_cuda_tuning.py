"""Choosing a GPU's schedules: at run time from `?` rows, and by timing them."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from cuda_kernels import conv, draw_codes, rounded_fc
from programs import Program, Quantized

import qops

DRIVER = Path(qops.__file__).parents[2] / "lib" / "cuda-sim" / "libcuda.so.1"
HEADER = "# qops tuning file, version 1\n"
LAYER = "rows 40, columns 64, k 64, ui8 40x64 by si8 to i8"


def fcs(rows, *widths, hidden=(), together=False):
    """FCs of 64 inputs: a chain, or all on the first input."""
    random, p = np.random.default_rng(rows), Program()
    element = Quantized("u8", 0.05, 125)
    x, results = p.tensor(draw_codes(random, (rows, 64), "u8"), element, hidden=hidden), []
    for width in widths:
        w = p.tensor(draw_codes(random, (width, 64), "i8"), Quantized("i8", 0.001), constant=True)
        results.append(p.op("fully_connected", [x, w], element, (rows, width), hidden))
        x = x if together else results[-1]
    return p.text(*results)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("fc.mlir").write_text(fcs(40, 64))


def run(*flags, model="fc.mlir", target="cuda-sim", **environment):
    """The kernels that a verified call launches, and what is said on standard error."""
    command = ["qops-run", model, f"--target={target}", "--random-inputs", "--verify", *flags]
    command += ["--profile"] * (target == "cuda-sim")
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return re.findall(r"\b(?:wg)?mma_\w+", done.stdout), done.stderr


def read_choices(path="qops-tuning.txt"):
    lines = Path(path).read_text().splitlines()
    return [line.split(" | ") for line in lines if not line.startswith("#")]


def test_rows_choose_one_launch_at_run_time():
    Path("rows.mlir").write_text(fcs(1, 64, 64, 64, hidden=[0], together=True))
    names = ["mma_64x64x64_1stages", "mma_32x32x64_1stages", "mma_16x32x64_1stages"]
    lines = [
        f"sm_80 | rows ? ({rows}), columns 64, k 64, ui8 ?x64 by si8 to i8 | {name}\n"
        for rows, name in zip(["over 1024", "65 to 1024", "1 to 64"], names, strict=True)
    ]
    Path("rows.txt").write_text(HEADER + "".join(lines))
    for rows, name in (64, names[2]), (65, names[1]), (1025, names[0]):
        assert run("--tuning=rows.txt", f"--dynamic-size={rows}", model="rows.mlir") == ([name], "")


@pytest.mark.parametrize(
    "chip", ["sm_80", *(pytest.param(chip, marks=pytest.mark.slow) for chip in ("sm_75", "sm_90a"))]
)
def test_every_range_of_rows_has_the_same_bits(chip):
    program, y = conv(4, 16, 256, 3, 1, hard=True, hidden=[0])
    function = qops.compile(program.text(y), "cuda-sim", chip=chip)
    on_cpu, random = qops.compile(program.text(y)), np.random.default_rng(0)
    for batch in 0, 1, 4, 5, 64, 65:
        inputs = [draw_codes(random, (batch, *x.shape[1:]), "u8") for x in program.inputs]
        np.testing.assert_array_equal(function(*inputs), on_cpu(*inputs), strict=True)


@pytest.fixture(scope="module")
def rigged(tmp_path_factory):
    """The environment for a driver whose times the test decides."""
    if not DRIVER.exists():
        pytest.skip("the stand-in driver is only in a build tree")
    folder = tmp_path_factory.mktemp("driver")
    renamed = DRIVER.read_bytes().replace(b"libcuda.so.1\0", b"libcudx.so.1\0")
    (folder / "libcudx.so.1").write_bytes(renamed)
    source = Path(__file__).with_name("rigged_driver.c")
    command = [shutil.which("cc") or "clang-22", "-shared", "-fPIC", source, "-o", "libcuda.so.1"]
    subprocess.run([*command, "-Wl,--no-as-needed", "./libcudx.so.1"], cwd=folder, check=True)
    return {"LD_LIBRARY_PATH": str(folder), "QOPS_CUDA_SIM_LAZY": "1"}


def test_the_fastest_schedule_with_the_right_bits_is_kept(rigged):
    # Those of 16 rows would win too, but leave their results unwritten.
    rigging = {"FAST_KERNELS": "x64x64_", "IDLE_KERNELS": "mma_16x64"}
    _, said = run("--tune", target="cuda", **rigged, **rigging)
    assert f"tuning 1 of 1: {LAYER}\n" in said
    assert re.search(r"fc.mlir:\d+:\d+: warning: tuning refuses mma_16x64\w+: its bits", said)
    ((chip, layer, schedule, note),) = read_choices()
    assert (chip, layer, note) == ("sm_90", LAYER, "500.0 us, untuned 1000.0 us, on Rigged GPU 0")
    assert re.fullmatch(r"mma_(32|64)x64x64_1stages", schedule)

    assert run("--tune", target="cuda", **rigged)[1] == ""
    # No driver is to be found here.
    command = ["qops-compile", "fc.mlir", "--target=cuda", "--chip=sm_90", "-o", "-"]
    ptx = subprocess.check_output([*command, "--tuning=qops-tuning.txt"], text=True)
    assert f".entry {schedule}(" in ptx
    command = ["qops-opt", "fc.mlir", "--qops-to-gpu=chip=sm_90 tuning=qops-tuning.txt"]
    assert f"@{schedule}" in subprocess.check_output(command, text=True)


def test_the_cache_follows_the_choices(tmp_path, monkeypatch):
    monkeypatch.setenv("QOPS_CACHE_DIR", str(tmp_path / "cache"))
    Path("deep.mlir").write_text(fcs(40, *[64] * 8))
    for name in "mma_16x64x64_1stages", "mma_32x32x64_1stages":
        Path("choices").write_text(f"{HEADER}sm_80 | {LAYER} | {name}\n")
        assert run("--tuning=choices", model="deep.mlir") == ([name] * 8, "")
    assert len(list((tmp_path / "cache").iterdir())) >= 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("func.func", "choices:1: this is no tuning file"),
        (HEADER.replace("1", "2"), "choices:1: this tuning file has version 2, expected 1"),
        (f"{HEADER}\nsm_80 | {LAYER}\n", "choices:3: expected 'chip | layer | schedule | note'"),
    ],
)
def test_a_bad_file_is_refused_and_left_alone(text, message):
    Path("choices").write_text(text)
    for tune in False, True:
        with pytest.raises(qops.Error, match=re.escape(message)):
            qops.compile("fc.mlir", "cuda-sim", tune=tune, tuning="choices")
    assert Path("choices").read_text() == text


def test_files_with_blank_lines_and_byte_order_marks_can_be_joined():
    first, second = (f"{HEADER}sm_80 | {LAYER} | mma_{t}x64_1stages\n" for t in ("16x64", "32x32"))
    Path("choices").write_text(f"\ufeff\n{first}\ufeff{second}", encoding="utf-8")
    assert run("--tuning=choices") == (["mma_32x32x64_1stages"], "")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"sm_90 | {LAYER} | x", "choices: warning: this file is for sm_90, not sm_80"),
        (
            f"sm_80 | {LAYER} | mma_32x32x64_1stages | on qops simulator",
            "choices:2:1: remark: this schedule was timed in the simulator",
        ),
        ("sm_80 | rows 1 | x", "choices: remark: this file lacks 1 of 1 layers"),
        (f"sm_80 | {LAYER} | wgmma_64x64x64_8stages", "choices:2:1: warning: wgmma_64x64x64_8st"),
    ],
)
def test_a_stale_or_foreign_file_is_named(line, message, capfd):
    Path("choices").write_text(HEADER + line)
    qops.compile("fc.mlir", "cuda-sim", tuning=Path("choices"))
    assert message in capfd.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tuning": "absent"}, "absent: cannot read the tuning file"),
        ({"tuning": "absent/choices", "tune": True}, "absent/choices"),
        ({"tuning": ""}, "expected the path of a file"),
        ({"tune": "choices"}, "give the file as tuning="),
        ({"tune": True, "target": "host"}, "tuning is only for the targets cuda and cuda-sim"),
    ],
)
def test_bad_options(options, message, capfd):
    with pytest.raises(qops.Error, match=message):
        qops.compile("fc.mlir", **{"target": "cuda-sim"} | options)
    assert capfd.readouterr().err == ""


@pytest.mark.slow
def test_an_interrupt_loses_nothing_and_a_gpu_replaces_the_simulator(rigged):
    Path("two.mlir").write_text(fcs(40, 64, 32))
    Path("qops-tuning.txt").write_text(f"{HEADER}# Mine.\n")
    command = ["qops-run", "two.mlir", "--target=cuda-sim", "--chip=sm_90", "--tune"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as child:
        next(line for line in child.stderr if line.startswith("tuning 2 of 2"))
        child.send_signal(signal.SIGINT)
    assert "qops simulator" in read_choices()[0][3]

    command = ["qops-compile", "fc.mlir", "--target=cuda", "--chip=sm_90", "--tune", "-o", "fc.so"]
    subprocess.run(command, env=os.environ | rigged, check=True)
    assert read_choices()[0][3] == "1000.0 us, untuned 1000.0 us, on Rigged GPU 0"
    assert "# Mine.\n" in Path("qops-tuning.txt").read_text()


@pytest.mark.slow
def test_each_range_of_rows_is_tuned_and_hopper_may_refuse_wgmma(rigged):
    Path("rows.mlir").write_text(fcs(1, 32, hidden=[0]))
    rigging = {"FAST_KERNELS": "mma_32x32"}
    run("--tune", "--chip=sm_90a", model="rows.mlir", target="cuda", **rigged, **rigging)
    choices = read_choices()
    assert [layer.split(",")[0] for _, layer, _, _ in choices] == [
        f"rows ? ({rows})" for rows in ("over 1024", "65 to 1024", "1 to 64")
    ]
    assert {(chip, name) for chip, _, name, _ in choices} == {("sm_90a", "mma_32x32x64_1stages")}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:the qops.constant inputs are packed anew")
@pytest.mark.parametrize("kind", ["prepared conv", "halves"])
def test_tuning_changes_no_bit(kind, capfd):
    if kind == "halves":
        program, y = rounded_fc(9, 256, 32, "f16")
        text = program.text(y)
    else:
        program, random = Program(), np.random.default_rng(0)
        element = Quantized("u8", 0.05, 125)
        x = program.tensor(draw_codes(random, (1, 6, 6, 16), "u8"), element)
        w = program.tensor(draw_codes(random, (32, 3, 3, 16), "i8"), Quantized("i8", 0.001, 3))
        y = program.op("conv2d", [x, w], element, (1, 6, 6, 32), padding=[1] * 4, layout="nhwc")
        text = program.text(y, prepared=[w])
    plain, tuned = (qops.compile(text, "cuda-sim", reorder_sums=True, tune=t) for t in (0, 1))
    assert not re.search("warning|remark: this file", capfd.readouterr().err)
    assert ("in any order" if kind == "halves" else "by prepared") in read_choices()[0][1]
    np.testing.assert_array_equal(tuned(*program.inputs), plain(*program.inputs), strict=True)
