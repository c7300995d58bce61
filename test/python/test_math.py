"""The `math` functions: close to the true values, and the same bits wherever they are computed."""

import functools
import math

import numpy as np
import pytest

import qops

f16, f32, f64 = np.float16, np.float32, np.float64
NAMES = {f16: "f16", f32: "f32", f64: "f64"}

# Each op, its true value, and the units in the last place that it may be off in f32 and in f64.
FUNCTIONS = {
    "math.acos %x": (np.arccos, 1, 4),
    "math.acosh %x": (np.arccosh, 1, 4),
    "math.asin %x": (np.arcsin, 1, 4),
    "math.asinh %x": (np.arcsinh, 1, 4),
    "math.atan %x": (np.arctan, 1, 4),
    "math.atan2 %x, %y": (np.arctan2, 1, 4),
    "math.atanh %x": (np.arctanh, 1, 4),
    "math.cbrt %x": (np.cbrt, 1, 1),
    "math.cos %x": (np.cos, 1, 2),
    "math.cosh %x": (np.cosh, 1, 2),
    "math.erf %x": (np.vectorize(math.erf), 7, 4),
    "math.erfc %x": (np.vectorize(math.erfc), 1, 7),
    "math.exp %x": (np.exp, 2, 1),
    "math.exp2 %x": (np.exp2, 1, 1),
    "math.expm1 %x": (np.expm1, 1, 4),
    "math.log %x": (np.log, 4, 1),
    "math.log10 %x": (np.log10, 1, 1),
    "math.log1p %x": (np.log1p, 5, 4),
    "math.log2 %x": (np.log2, 1, 1),
    "math.powf %x, %y": (np.power, 1, 7),
    "math.rsqrt %x": (lambda x: 1 / np.sqrt(x), 1, 1),
    "math.sin %x": (np.sin, 1, 2),
    "math.sinh %x": (np.sinh, 1, 4),
    "math.tan %x": (np.tan, 1, 4),
    "math.tanh %x": (np.tanh, 5, 4),
    "arith.maxnumf %x, %y": (None, 0, 0),
    "arith.minnumf %x, %y": (None, 0, 0),
    "arith.remf %x, %y": (np.fmod, 0, 0),
}


def get_ops(dtype):
    # A GPU has no remainder of f64.
    return [op for op in FUNCTIONS if dtype != f64 or "remf" not in op]


def write_module(ops, type):
    types = ", ".join("!v" for _ in ops)
    body = "\n".join(f"%{number} = {op} : !v" for number, op in enumerate(ops))
    return f"""!v = {type}
      func.func @main(%x: !v, %y: !v) -> ({types}) {{
        {body}
        return {", ".join(f"%{number}" for number in range(len(ops)))} : {types}
      }}"""


@functools.cache
def get_arguments(dtype):
    rng, limits = np.random.default_rng(0), np.finfo(dtype)
    ends = [limits.smallest_subnormal, limits.max, np.log(limits.max) + 0.5, limits.maxexp]
    sizes = [0, 0.5, 1, 2, 3, 27, np.inf, np.nan, *ends]
    special = np.meshgrid(*[np.concatenate([sizes, np.negative(sizes)])] * 2)
    every_size = np.frombuffer(rng.bytes(3000 * limits.bits // 8), dtype).reshape(2, -1)
    usual = rng.normal(size=(2, 2000)) * rng.choice([1, 10], (2, 2000))
    # The sine or cosine of these is tiny, so the rest after whole turns must be very precise.
    turns = [rng.integers(1, 10**6, 300) * np.pi / 2, rng.integers(-9, 9, 300)]
    parts = [np.reshape(special, (2, -1)), every_size, usual, np.array(turns)]
    with np.errstate(all="ignore"):
        both = np.concatenate([part.astype(dtype) for part in parts], axis=1)
    # What a signalling NaN does to `maxnumf` and `pow` is not defined.
    return np.where(np.isnan(both), dtype(np.nan), both)


@functools.cache
def compute(dtype, target):
    text = write_module(get_ops(dtype), f"tensor<?x{NAMES[dtype]}>")
    return dict(zip(get_ops(dtype), qops.compile(text, target)(*get_arguments(dtype)), strict=True))


def count_steps(x):
    """The place of each among all floats, with one place for every NaN."""
    bits = x.view(f"i{x.itemsize}").astype(object)
    top = 2 ** (8 * x.itemsize - 1)
    return np.where(np.isnan(x), 2**70, np.where(bits < 0, -(2**8) - (bits + top), bits))


@pytest.mark.parametrize("dtype", [f32, f64])
def test_close_to_the_true_values(dtype):
    arguments = get_arguments(dtype)
    for op, actual in compute(dtype, "reference").items():
        function, *bounds = FUNCTIONS[op]
        if not function:
            continue
        with np.errstate(all="ignore"):
            wanted = function(*arguments[: op.count("%")].astype(np.longdouble)).astype(dtype)
        if dtype == f32 and op == "math.exp %x":
            wanted[arguments[0] < -86.9] = 0
        error = np.abs(count_steps(actual) - count_steps(wanted))
        assert error.max() <= bounds[dtype == f64], (op, arguments[:, error.argmax()])


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("dtype", "target"),
    [
        (f32, "host"),
        (f32, "cuda-sim"),
        slow(f32, "x86-64"),
        *(slow(f64, target) for target in ("host", "cuda-sim", "x86-64")),
        *(slow(f16, target) for target in ("host", "cuda-sim")),
    ],
)
def test_the_bits_of_the_reference(dtype, target):
    for op, actual in compute(dtype, target).items():
        wanted = compute(dtype, "reference")[op]
        np.testing.assert_array_equal(count_steps(actual), count_steps(wanted), op)


@pytest.mark.parametrize("form", ["tensor", "scalar", "body"])
def test_constants_fold_to_the_same_bits(form):
    x = f32(np.linspace(0.1, 3, 8))
    ops = ["math.erf", "math.exp", "math.log", "math.log1p", "math.tanh"]
    wanted = qops.compile(write_module([f"{op} %x" for op in ops], "tensor<8xf32>"))(x, x)
    for op, expected in zip(ops, wanted, strict=True):
        literals = [f"0x{bits:X}" for bits in x.view(np.uint32)]
        body = "".join(
            f"%c{n} = arith.constant {literal} : f32 %f{n} = {op} %c{n} : f32\n"
            for n, literal in enumerate(literals)
        )
        body += f"%y = tensor.from_elements {', '.join(f'%f{n}' for n in range(8))} : !v"
        if form != "scalar":
            body = f"%x = arith.constant dense<[{', '.join(literals)}]> : !v\n"
            body += f"%y = {op} %x : !v"
        if form == "body":
            body = body.replace(
                f"{op} %x : !v", f"linalg.map {{ {op} }} ins(%x : !v) outs(%x : !v)"
            )
        text = f"!v = tensor<8xf32> func.func @main() -> !v {{\n{body}\nreturn %y : !v }}"
        assert qops.compile(text)().tobytes() == expected.tobytes(), op


@pytest.mark.parametrize("target", ["reference", "host", "cuda-sim"])
def test_integer_powers_and_sincos(target):
    function = qops.compile(
        """!v = tensor<?xf32>
        func.func @main(%x: !v, %n: tensor<?xi32>) -> (!v, !v, !v) {
          %power = math.fpowi %x, %n : !v, tensor<?xi32>
          %sin, %cos = math.sincos %x : !v
          return %power, %sin, %cos : !v, !v, !v
        }""",
        target,
    )
    x, n = f32([1.1, -1.1, -0.0, 3, -1, np.nan]), np.int32([2, -7, -1, 15, -(2**31), 0])
    power, sine, cosine = function(x, n)
    np.testing.assert_array_equal(
        power, f32([f64(x[0]) ** 2, f64(x[1]) ** -7, -np.inf, 3**15, 1, 1])
    )
    apart = qops.compile(write_module(["math.sin %x", "math.cos %x"], "tensor<?xf32>"), "reference")
    np.testing.assert_array_equal([sine, cosine], apart(x, x))


@pytest.mark.parametrize("target", ["reference", "host", "cuda-sim"])
@pytest.mark.parametrize(("op", "winner"), [("maxnumf", 0.0), ("minnumf", -0.0)])
def test_a_reduction_orders_zeros(target, op, winner):
    function = qops.compile(
        f"""func.func @main(%x: tensor<41x40xf32>, %start: tensor<41xf32>) -> tensor<41xf32> {{
          %y = linalg.reduce {{ arith.{op} }} ins(%x : tensor<41x40xf32>)
                 outs(%start : tensor<41xf32>) dimensions = [1]
          return %y : tensor<41xf32>
        }}""",
        target,
    )
    x = np.full((41, 40), -winner, f32)
    x[:, 5::7] = np.nan
    np.fill_diagonal(x, winner)
    y = function(x, np.full(41, np.nan, f32))
    assert y.tobytes() == f32([winner] * 40 + [-winner]).tobytes()
