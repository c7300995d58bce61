"""The functions that are computed in f64, against the reference and from one target to the next."""

import numpy as np
import pytest

import qops

f32 = np.float32

UNARY = ["sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh"]
UNARY += ["exp2", "expm1", "log2", "log10"]
OPS = [f"math.{name} %x" for name in UNARY] + [
    f"{name} %x, %y" for name in ("math.powf", "math.atan2", "arith.remf")
]
TYPES = ", ".join("!v" for _ in OPS)
TEXT = "\n".join(
    [
        f"!v = tensor<?xf32>\nfunc.func @main(%x: !v, %y: !v) -> ({TYPES}) {{",
        *(f"  %{number} = {op} : !v" for number, op in enumerate(OPS)),
        f"  return {', '.join(f'%{number}' for number in range(len(OPS)))} : {TYPES}\n}}",
    ]
)


@pytest.fixture(scope="module")
def arguments():
    rng = np.random.default_rng(0)
    sizes = f32([0, 1e-45, 0.5, 1, 2, 3, 89, 128, 3.4e38, np.inf, np.nan])
    special = np.meshgrid(*[np.concatenate([sizes, -sizes])] * 2)
    every_size = rng.integers(0, 2**32, (2, 3000), np.uint32).view(f32)
    usual = rng.normal(size=(2, 3000)) * rng.choice([1, 10], (2, 3000))
    # The sine or cosine of these is tiny, so the rest after whole turns must be very precise.
    turns = [rng.integers(1, 10**6, 300) * np.pi / 2, rng.integers(-9, 9, 300)]
    parts = [np.reshape(special, (2, -1)), every_size, f32(usual), f32(turns)]
    return np.concatenate(parts, axis=1)


def count_steps(x):
    """The place of each among all floats, with one place for every NaN."""
    bits = x.view(np.int32).astype(np.int64)
    return np.where(np.isnan(x), 2**40, np.where(bits < 0, -2 - (bits & 0x7FFFFFFF), bits))


@pytest.fixture(scope="module")
def on_host(arguments):
    return qops.compile(TEXT)(*arguments)


def test_within_one_step_of_the_reference(arguments, on_host):
    expected = qops.compile(TEXT, target="reference")(*arguments)
    for op, actual, wanted in zip(OPS, on_host, expected, strict=True):
        error = np.abs(count_steps(actual) - count_steps(wanted))
        assert error.max() <= ("remf" not in op), (op, arguments[:, error.argmax()])


@pytest.mark.parametrize("other", ["cuda-sim", pytest.param("x86-64", marks=pytest.mark.slow)])
def test_same_bits_on_another_target(arguments, on_host, other):
    results = qops.compile(TEXT, target=other)(*arguments)
    for op, actual, wanted in zip(OPS, results, on_host, strict=True):
        np.testing.assert_array_equal(count_steps(actual), count_steps(wanted), op)
