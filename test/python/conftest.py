"""Fixtures that the tests share."""

import os
import re
from pathlib import Path

import pytest

import qops

# Tests leave the user's cache alone, and so do the tools that they start.
os.environ["QOPS_CACHE_DIR"] = "off"
# The tools of the build tree that the package is in come first.
os.environ["PATH"] = f"{Path(qops.__file__).parents[2] / 'bin'}{os.pathsep}{os.environ['PATH']}"


def pytest_collection_modifyitems(config, items):
    if "QOPS_FULL_TESTS" not in os.environ:
        slow = [item for item in items if item.get_closest_marker("slow")]
        config.hook.pytest_deselected(items=slow)
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


_IDENTITY = "func.func @main(%x: tensor<f32>) -> tensor<f32> { return %x : tensor<f32> }"


@pytest.fixture(scope="session", params=["host", "avx2", "x86-64"])
def target(request):
    """Each CPU target that this machine can run."""
    is_host = not re.search("avx512|avx_vnni", Path("/proc/cpuinfo").read_text())
    if request.param == "avx2" and is_host and "QOPS_FULL_TESTS" not in os.environ:
        pytest.skip("avx2 is this machine's host target, or none of its targets")
    try:
        qops.compile(_IDENTITY, target=request.param)
    except qops.Error as error:
        if "this machine cannot run" not in str(error):
            raise
        pytest.skip(str(error))
    return request.param


@pytest.fixture
def m():
    """An empty ONNX model. Only the tests that ask for one load ONNX Runtime."""
    from onnx_models import Model

    return Model()
