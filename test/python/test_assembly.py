"""The hot loops of each CPU target hold the right instruction, and no spill, reload or call."""

import re
import subprocess

import numpy as np
import pytest
from attentions import Attention
from programs import ROW_FORMATS, STORAGE, Program, Quantized

X, W = Quantized("u8", 0.05, 120), Quantized("i8", 0.01)
FORBIDDEN = re.compile(r"^ (call|blr? )|(%[xyz]mm| [qd]\d).* (Spill|Reload)", re.M)


def find_innermost_loops(assembly):
    """The blocks of each, going by LLVM's comments."""
    loops = {}
    for block in re.split(r"^(?=\.LBB|(?:#|//) %bb\.|\.Lfunc_end)", assembly, flags=re.M):
        if "This Inner Loop Header" in block:
            loops.setdefault(re.match(r"\.L(BB\w+)", block)[1], []).append(block)
        elif header := re.search(r"in Loop: Header=(\w+)", block):
            loops.setdefault(header[1], []).append(block)
    texts = ("".join(blocks).expandtabs(1) for blocks in loops.values())
    return [text for text in texts if "This Inner Loop Header" in text]


def assemble(text, cpu, tmp_path):
    (tmp_path / "model.mlir").write_text(text)
    command = ["qops-compile", tmp_path / "model.mlir", "--target", cpu, "-o", "-"]
    result = subprocess.run(command, capture_output=True, text=True, check=False, timeout=300)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def check(text, cpu, instruction, tmp_path):
    assembly = assemble(text, cpu, tmp_path)
    loops = [loop for loop in find_innermost_loops(assembly) if re.search(instruction, loop)]
    assert loops, f"no innermost loop has {instruction}"
    for loop in loops:
        assert not FORBIDDEN.search(loop), loop


def weights(program, shape, constant):
    """Bell-shaped, as trained weights are."""
    values = np.random.default_rng(0).normal(0, 30, shape).clip(-127, 127)
    return program.tensor(values.astype(np.int8), W, constant=constant)


def codes(program, shape, hidden=()):
    return program.tensor(np.zeros(shape, np.uint8), X, hidden=hidden)


def image(side, channels):
    return (1, side, side, channels)


NHWC = {"layout": "nhwc"}
SAME = {"padding": [1] * 4, **NHWC}
HALVED = {"strides": [2, 2], **SAME}
STEM = {"padding": [3] * 4, "strides": [2, 2], **NHWC}
#: The op, the shapes of its input, weights and result, and its clauses. 0 rows stand for `?`.
CONTRACTIONS = {
    "conv-3x3": ("conv2d", image(14, 64), (64, 3, 3, 64), image(7, 64), HALVED),
    "conv-1x1": ("conv2d", image(14, 64), (128, 1, 1, 64), image(14, 128), NHWC),
    "stem": ("conv2d", image(64, 3), (64, 7, 7, 3), image(32, 64), STEM),
    "per-sample": ("batch_conv2d", (2, 14, 14, 32), (2, 32, 3, 3, 32), (2, 7, 7, 32), HALVED),
    "matmul": ("matmul", (2, 48, 256), (2, 256, 64), (2, 48, 64), {}),
    **{
        f"fc-{rows or 'any'}": ("fully_connected", (rows, 256), (128, 256), (rows, 128), {})
        for rows in (1, 16, 128, 0)
    },
}


@pytest.mark.parametrize("name", CONTRACTIONS)
@pytest.mark.parametrize(
    ("cpu", "constant", "instruction"),
    [
        ("avx512-vnni", True, "vpdpbusd .*zmm"),
        ("avx-vnni", True, "{vex} vpdpbusd .*ymm"),
        ("avx-vnni", False, "{vex} vpdpbusd .*ymm"),
        ("avx512", True, "vpmaddubsw .*zmm"),
        ("avx512", False, "vpmaddwd .*zmm"),
        ("avx2", True, "vpmaddubsw .*ymm"),
        ("avx2", False, "vpmaddwd .*ymm"),
        ("x86-64", True, " pmaddwd "),
        ("aarch64", True, r" smlal2? .*\.h\[7\]"),
        ("aarch64-dotprod", True, " sdot "),
        ("aarch64-i8mm", True, " (usmmla|sudot) "),
    ],
)
def test_contraction(name, cpu, constant, instruction, tmp_path):
    op, x, w, y, clauses = CONTRACTIONS[name]
    program, hidden = Program(), () if x[0] else (0,)
    operands = [codes(program, x, hidden), weights(program, w, constant)]
    check(
        program.text(program.op(op, operands, X, y, hidden, **clauses)), cpu, instruction, tmp_path
    )


@pytest.mark.parametrize("name", [name for name in CONTRACTIONS if name != "fc-1"])
def test_tiles_stay_in_registers(name, tmp_path):
    op, x, w, y, clauses = CONTRACTIONS[name]
    program, hidden = Program(), () if x[0] else (0,)
    operands = [codes(program, x, hidden), weights(program, w, constant=True)]
    text = program.text(program.op(op, operands, X, y, hidden, **clauses))
    assembly = assemble(text, "amx", tmp_path)
    assert "tdpbusd" in assembly
    assert assembly.count("ldtilecfg") == assembly.count("tilerelease") == 1
    assert not re.search("%tmm.*(Spill|Reload)", assembly)


@pytest.mark.parametrize("cpu", ["avx-vnni", "avx512-vnni"])
@pytest.mark.parametrize("depth", [13, 24, 32])
def test_short_sums_stay_in_registers(depth, cpu, tmp_path):
    program = Program()
    operands = [codes(program, (256, depth)), weights(program, (512, depth), constant=True)]
    text = program.text(program.op("fully_connected", operands, X, (256, 512)))
    check(text, cpu, "vpdpbusd ", tmp_path)


@pytest.mark.parametrize(
    ("x", "w", "dot", "matrix"),
    [
        (X, W, "sdot", "usmmla"),
        (X, Quantized("u8", 0.01, 128), "sdot", "usmmla"),
        (X, Quantized("u8", 0.01, 110), "udot", "ummla"),
        (Quantized("i8", 0.05, -3), W, "sdot", "smmla"),
        (Quantized("i8", 0.05, -3), Quantized("u8", 0.01, 110), "sdot", "smmla"),
    ],
)
def test_arm_signedness(x, w, dot, matrix, tmp_path):
    program = Program()
    operands = [program.tensor(np.zeros((40, 64), STORAGE[q.storage]), q) for q in (x, w)]
    text = program.text(program.op("fully_connected", operands, X, (40, 40)))
    check(text, "aarch64-dotprod", rf" {dot} .*\.4b\[3\]", tmp_path)
    check(text, "aarch64-i8mm", f" {matrix} ", tmp_path)


@pytest.mark.parametrize("side", [28, 56])
@pytest.mark.parametrize(
    ("cpu", "instruction"),
    [
        ("avx2", "vpmaddwd .*ymm"),
        ("avx512", "vpmaddwd .*zmm"),
        ("avx-vnni", "vpdpwssd .*ymm"),
        ("avx512-vnni", "vpdpwssd .*zmm"),
    ],
)
def test_winograd(side, cpu, instruction, tmp_path):
    program, shape = Program(), image(side, 64)
    operands = [codes(program, shape), weights(program, (64, 3, 3, 64), constant=True)]
    text = program.text(program.op("conv2d", operands, X, shape, **SAME))
    check(text, cpu, instruction, tmp_path)


@pytest.mark.parametrize("cpu", ["avx512", "avx512-vnni"])
def test_depthwise_on_a_part_of_a_register(cpu, tmp_path):
    """LLVM 22 does not finish some shuffles of 17 signed bytes."""
    program, shape, x = Program(), (1, 6, 1, 17), Quantized("i8", 0.05, -3)
    operands = [program.tensor(np.zeros(shape, np.int8), x), weights(program, (17, 3, 3, 1), True)]
    y = program.op("conv2d", operands, X, shape, groups=17, **SAME)
    assert "depthwise_9" in assemble(program.text(y), cpu, tmp_path)


@pytest.mark.parametrize(
    ("cpu", "outputs", "prefetches"),
    [("avx-vnni", 64, False), ("avx-vnni", 1024, True), ("avx512-vnni", 64, True)],
)
def test_large_weights_are_prefetched(cpu, outputs, prefetches, tmp_path):
    """A Xeon prefetches small ones too."""
    program = Program()
    operands = [codes(program, (64, 1024)), weights(program, (outputs, 1024), constant=True)]
    text = program.text(program.op("fully_connected", operands, X, (64, outputs)))
    assert ("prefetcht1" in assemble(text, cpu, tmp_path)) == prefetches


def reals(program, shape, constant=False):
    values = np.random.default_rng(0).normal(size=shape)
    return program.tensor(values.astype(np.float32), constant=constant)


def rounded_fc(p):
    operands = [reals(p, (16, 256)), reals(p, (64, 256), constant=True)]
    return p.op("fully_connected", operands, "f32", (16, 64), round_operands="f16")


def depthwise(p):
    """Without padding, since a window on the border reloads two registers."""
    operands = [codes(p, image(30, 64)), weights(p, (64, 3, 3, 1), constant=True)]
    return p.op("conv2d", operands, X, BIG, groups=64, **NHWC)


def bag(rowwise, width=64, hidden=()):
    def build(p):
        table = p.tensor(np.zeros((100, width), np.float32), rowwise, hidden=hidden)
        ids, lengths = (p.tensor(np.zeros(1, np.int32), hidden=[0]) for _ in range(2))
        return p.op("embedding_bag", [table, ids], "f32", (1, width), [0], lengths=lengths)

    return build


def function(name):
    def build(p):
        x = reals(p, BIG)
        return p.emit(x, f"math.{name} {x.name} : {x.type}")

    return build


BIG = image(28, 64)
#: What builds the op, and a packed instruction that it needs on x86, and on Arm.
OTHERS = {
    "rounded-fc": (rounded_fc, r"vfmadd\d+ps", r"fmla .*\.s\[3\]"),
    "quantize-channels": (
        lambda p: p.op(
            "quantize", [reals(p, BIG)], Quantized("u8", np.linspace(1, 2, 64), axis=3), BIG
        ),
        "vdivps",
        "fcvtns",
    ),
    "relu": (lambda p: p.op("relu", [codes(p, BIG)], X, BIG), "vpmaxub", "umax"),
    "add": (
        lambda p: p.op("add", [codes(p, BIG), codes(p, BIG)], Quantized("u8"), BIG),
        "vfmadd",
        "sqxtun2",
    ),
    "max-pool": (
        lambda p: p.op("max_pool2d", [codes(p, BIG)], X, BIG, kernel=[3, 3], **SAME),
        "vpmaxub",
        "umax",
    ),
    "avg-pool": (
        lambda p: p.op("avg_pool2d", [codes(p, BIG)], X, image(1, 64), text=" global", **NHWC),
        "vpadd[wd]",
        "uaddw",
    ),
    "depthwise": (depthwise, "(vpmaddwd|vpdpbusd)", "smlal2"),
    **{name: (function(name), r"vfmadd\d+ps", "fmla") for name in ("exp", "erf")},
    **{
        f"bag-{row.bits}-{row.format}": (bag(row), r"(vfmadd\d+ps|vmulps)", "(fmla|fmul)")
        for row in ROW_FORMATS
    },
}


@pytest.mark.parametrize("name", OTHERS)
@pytest.mark.parametrize(("cpu", "register"), [("avx2", "ymm"), ("avx512-vnni", "zmm")])
def test_packed(name, cpu, register, tmp_path):
    build, instruction, _ = OTHERS[name]
    program = Program()
    check(program.text(build(program)), cpu, f"{instruction}.*{register}", tmp_path)


@pytest.mark.parametrize("name", OTHERS)
def test_packed_on_arm(name, tmp_path):
    build, _, instruction = OTHERS[name]
    program = Program()
    check(program.text(build(program)), "aarch64", f" (?=\\w+ v){instruction}", tmp_path)


@pytest.mark.parametrize("rowwise", ROW_FORMATS, ids=str)
def test_bags_prefetch(rowwise, tmp_path):
    program = Program()
    check(program.text(bag(rowwise)(program)), "avx2", "prefetcht0", tmp_path)


def test_a_table_that_may_be_large_is_prefetched_to_the_second_cache(tmp_path):
    program = Program()
    check(program.text(bag(ROW_FORMATS[0], hidden=[0])(program)), "avx2", "prefetcht1", tmp_path)


@pytest.mark.parametrize(
    ("cpu", "columns", "kernel", "instruction"),
    [
        ("avx2", 1, "narrow_", r"vfmadd\d+ps.*ymm"),
        ("avx2", 8, "contract_", r"vfmadd\d+ps.*ymm"),
        ("avx512-vnni", 1, "narrow_", r"vfmadd\d+ps.*zmm"),
        ("avx512-vnni", 4, "narrow_", r"vfmadd\d+ps.*zmm"),
        ("aarch64", 1, "narrow_", r"fmla v\d+\.4s"),
    ],
)
def test_few_float_columns_fill_the_lanes(cpu, columns, kernel, instruction, tmp_path):
    p = Program()
    operands = [reals(p, (256, 304)), reals(p, (columns, 304), constant=True)]
    text = p.text(p.op("fully_connected", operands, "f32", (256, columns)))
    assert kernel in assemble(text, cpu, tmp_path)
    check(text, cpu, instruction, tmp_path)


@pytest.mark.parametrize(
    ("cpu", "product"),
    [("avx2", r"vfmadd\d+ps.*ymm"), ("avx512-vnni", r"vfmadd\d+ps.*zmm"), ("aarch64", "fmla")],
)
def test_quantize_multiplies(cpu, product, tmp_path):
    program = Program()
    text = program.text(program.op("quantize", [reals(program, BIG)], X, BIG))
    assembly = assemble(text, cpu, tmp_path)
    assert re.search(product, assembly)
    assert "Spill" not in assembly.partition("map.task:")[2]


@pytest.mark.parametrize("width", [24, 48, 100])
def test_odd_widths_stay_in_vectors(width, tmp_path):
    program = Program()
    check(program.text(bag(ROW_FORMATS[1], width)(program)), "avx2", r"vfmadd\d+ps", tmp_path)


@pytest.mark.parametrize(("rows", "is_halved"), [(1, True), (128, False)])
def test_few_rows_read_rounded_weights_as_f16(rows, is_halved, tmp_path):
    p = Program()
    operands = [reals(p, (rows, 256)), reals(p, (512, 256), constant=True)]
    y = p.op("fully_connected", operands, "f32", (rows, 512), round_operands="f16")
    assert ("_fma_f16" in assemble(p.text(y), "avx2", tmp_path)) == is_halved


@pytest.mark.parametrize(
    ("cpu", "product", "sums"),
    [
        ("avx2", r"vfmadd\d+ps.*ymm", 12),
        ("avx512", r"vfmadd\d+ps.*zmm", 24),
        ("aarch64", "fmla", 24),
    ],
)
def test_attention_keeps_its_tiles_in_registers(cpu, product, sums, tmp_path):
    a = Attention(queries=16, depth=64, width=64, causal=True, symbolic=False)
    program, y = a.build(a.draw())
    loops = find_innermost_loops(assemble(program.text(y), cpu, tmp_path))
    tiles = [loop for loop in loops if len(re.findall(product, loop)) == sums]
    # The loop of `exp` may have as many products. It alone prefetches.
    tiles = [loop for loop in tiles if not re.search("prefetch|prfm", loop)]
    assert len(tiles) >= 2
    assert not any(FORBIDDEN.search(loop) for loop in tiles)
