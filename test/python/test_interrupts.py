"""A signal ends a long call into the compiler, and leaves the process usable."""

import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import qops

X = "tensor<1x64x!quant.uniform<u8:f32, 1.0>>"


def chain(count):
    """Layers that differ, so that each gets a kernel of its own."""
    lines, weights = [], []
    for i in range(count):
        w = f"tensor<64x64x!quant.uniform<i8:f32, {1 / (i + 64)}>>"
        weights.append(f", %w{i}: {w}")
        lines.append(f"%v{i + 1} = qops.fully_connected %v{i}, %w{i} : ({X}, {w}) -> {X}\n")
    return (
        f"func.func @main(%v0: {X}{''.join(weights)}) -> {X} {{\n"
        f"{''.join(lines)}return %v{count} : {X} }}"
    )


@contextmanager
def interrupted():
    """Acts as Ctrl-C does, once the process has worked for a moment."""
    handler = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, handler)


def test_passes_stop_and_change_nothing():
    module = qops.Module(chain(100))
    before = str(module)
    with interrupted():
        module.run_passes("qops-lower-to-linalg" + ",cse,canonicalize" * 5000)
    assert str(module) == before


def interrupt_a_compile():
    module = qops.Module(chain(400))
    with interrupted():
        qops.compile(module)
    x = np.ones((1, 64), np.uint8)
    assert (qops.compile(chain(1))(x, np.ones((64, 64), np.int8)) == 1).all()
    with interrupted():
        qops.compile(module, "cuda-sim")


def test_a_compile_stops_and_the_process_exits_cleanly(tmp_path, monkeypatch):
    monkeypatch.setenv("QOPS_CACHE_DIR", str(tmp_path))
    code = "import test_interrupts; test_interrupts.interrupt_a_compile()"
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=Path(__file__).parent, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    # Work that had run to its end would be there.
    assert not list(tmp_path.iterdir())
