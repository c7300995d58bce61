"""The simulator runs kernels that others wrote and that hardware has proven.

They share no code with ours, so their right answers show that it reads `ldmatrix`, `mma`, `wgmma`,
`mbarrier` and TMA as a GPU does, and that it finds no fault where there is none.
"""

import ctypes
import importlib.metadata
import subprocess
from ctypes import c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path

import numpy as np
import pytest

import qops

pytestmark = pytest.mark.slow

LIBRARY = Path(qops.__file__).parents[2] / "lib" / "cuda-sim" / "libcuda.so.1"
SOURCES = Path(__file__).with_name("foreign_cuda")
#: The rows, columns and bytes of `k` in a tile. The last picks the swizzle.
TILES = [(64, 16, 32), (128, 64, 64), (64, 128, 128)]


def locate(package, path=""):
    try:
        return Path(importlib.metadata.distribution(package).locate_file(path))
    except importlib.metadata.PackageNotFoundError:
        pytest.skip(f"{package} is not installed")


def aligned_bytes(size):
    memory = ctypes.create_string_buffer(size + 64)
    return (ctypes.c_char * size).from_buffer(memory, -ctypes.addressof(memory) % 64)


class Driver:
    def __init__(self):
        self.library = ctypes.CDLL(str(LIBRARY))
        self.call("cuInit", 0)
        self.call("cuCtxSetCurrent", self.make("cuDevicePrimaryCtxRetain", 0))

    def call(self, name, *arguments):
        if status := getattr(self.library, name)(*arguments):
            message = ctypes.c_char_p()
            self.library.cuGetErrorString(status, ctypes.byref(message))
            pytest.fail(f"{name}: {message.value.decode()}")

    def make(self, name, *arguments):
        handle = c_void_p()
        self.call(name, ctypes.byref(handle), *arguments)
        return handle

    def upload(self, array):
        address = self.make("cuMemAlloc_v2", c_size_t(array.nbytes))
        self.call("cuMemcpyHtoD_v2", address, array.ctypes, c_size_t(array.nbytes))
        return address

    def download(self, address, like):
        array = np.empty_like(like)
        self.call("cuMemcpyDtoH_v2", array.ctypes, address, c_size_t(array.nbytes))
        return array

    def launch(self, ptx, name, grid, threads, shared, arguments):
        module = self.make("cuModuleLoadData", ptx.encode())
        kernel = self.make("cuModuleGetFunction", module, name.encode())
        self.call("cuFuncSetAttribute", kernel, 8, shared)  # The most dynamic shared memory.
        pointers = (c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
        self.call("cuLaunchKernel", kernel, *grid, threads, 1, 1, shared, None, pointers, None)

    def describe(self, address, matrix, metadata):
        """The arguments of a tensor descriptor, with the box and swizzle that Triton chose."""
        tensor_map, pitch = aligned_bytes(128), matrix.strides[0]
        sizes, box = (c_uint64 * 2)(*matrix.shape[::-1]), metadata["block_size"][::-1]
        layout = (sizes, (c_uint64 * 1)(pitch), (c_uint32 * 2)(*box), (c_uint32 * 2)(1, 1))
        tensor = (metadata["elem_type"], 2, address, *layout)
        self.call("cuTensorMapEncodeTiled", tensor_map, *tensor, 0, metadata["swizzle"], 2, 0)
        return [tensor_map, *map(c_uint32, matrix.shape), c_uint64(matrix.shape[1]), c_uint64(1)]


@pytest.fixture
def driver():
    driver = Driver()
    yield driver
    driver.call("cuDevicePrimaryCtxRelease_v2", 0)


@pytest.fixture
def triton_kernels(monkeypatch, tmp_path):
    locate("triton")
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.syspath_prepend(SOURCES)
    return importlib.import_module("triton_kernels")


def check_matmul(driver, compiled, tile, rows, columns, depth):
    (ptx, metadata), random = compiled, np.random.default_rng(depth)
    a, b = (random.integers(-128, 128, (size, depth), np.int8) for size in (rows, columns))
    expected = a.astype(np.int32) @ b.T
    matrices = [a, b, np.zeros_like(expected)]
    arguments = addresses = [driver.upload(matrix) for matrix in matrices]
    if descriptors := metadata.tensordesc_meta:
        each = map(driver.describe, addresses, matrices, descriptors)
        arguments = [argument for own in each for argument in own]
    # Triton appends pointers to scratch memory, which these kernels do not use.
    arguments = [*arguments, c_void_p(), c_void_p()]
    grid = (-(-rows // tile["tm"]), -(-columns // tile["tn"]), 1)
    driver.launch(ptx, metadata.name, grid, 32 * metadata.num_warps, metadata.shared, arguments)
    np.testing.assert_array_equal(driver.download(addresses[2], expected), expected)


@pytest.mark.parametrize("tile", TILES, ids=str)
@pytest.mark.parametrize(("chip", "instruction"), [(80, "mma.sync"), (90, "wgmma")])
def test_triton_matmul(driver, triton_kernels, chip, instruction, tile):
    tile = dict(zip(("tm", "tn", "tk"), tile, strict=True))
    types, kernel = ["*i8", "*i8", "*i32"], triton_kernels.with_pointers
    compiled = triton_kernels.compile_kernel(kernel, chip, types, n=256, k=512, **tile)
    assert instruction in compiled[0]
    check_matmul(driver, compiled, tile, 128, 256, 512)


@pytest.mark.parametrize("tile", TILES, ids=str)
@pytest.mark.parametrize("name", ["with_descriptors", "specialized"])
def test_triton_matmul_through_tma(driver, triton_kernels, name, tile):
    """No size is a multiple of the tile, so boxes stick out of each matrix."""
    (tm, tn, tk), kernel = tile, getattr(triton_kernels, name)
    blocks = [("i8", [tm, tk]), ("i8", [tn, tk]), ("i32", [tm, tn])]
    types = [triton_kernels.describe(*block, kernel.is_gluon()) for block in blocks]
    tile = {"tm": tm, "tn": tn, "tk": tk}
    ptx, metadata = compiled = triton_kernels.compile_kernel(kernel, 90, types, k=592, **tile)
    assert 16 << metadata.tensordesc_meta[0]["swizzle"] == tk
    assert "wgmma" in ptx
    assert ("setmaxnreg" in ptx) == kernel.is_gluon()
    check_matmul(driver, compiled, tile, 150, 300, 592)


@pytest.fixture(scope="module")
def cutlass_conv(tmp_path_factory):
    """The kernel's PTX, and the library that prepares its parameters."""
    cuda = locate("nvidia-cuda-nvcc", "nvidia/cu13")
    cutlass = locate("nvidia-cutlass", "cutlass_library/source")
    folder = tmp_path_factory.mktemp("cutlass")
    command = [
        *(cuda / "bin" / "nvcc", SOURCES / "cutlass_conv.cu", "-o", "conv.so", "--keep", "-w"),
        *("-std=c++17", "--expt-relaxed-constexpr", "-gencode=arch=compute_90a,code=compute_90a"),
        *("-DNDEBUG", "-DCUTLASS_ENABLE_DIRECT_CUDA_DRIVER_CALL", "-shared", "-Xcompiler=-fPIC"),
        *(f"-I{cutlass}/include", f"-I{cutlass}/tools/util/include", f"-L{cuda}/lib"),
        *(f"-L{LIBRARY.parent}", "-lcuda"),
    ]
    subprocess.run(command, cwd=folder, check=True)
    ctypes.CDLL(str(LIBRARY))
    return (folder / "cutlass_conv.ptx").read_text(), ctypes.CDLL(str(folder / "conv.so"))


def convolve(x, w, before, after, strides, dilations):
    x = np.pad(x.astype(np.int32), [(0, 0), *zip(before, after, strict=True), (0, 0)])
    extent = [(w.shape[1 + axis] - 1) * dilations[axis] + 1 for axis in (0, 1)]
    windows = np.lib.stride_tricks.sliding_window_view(x, extent, (1, 2))
    windows = windows[:, :: strides[0], :: strides[1], :, :: dilations[0], :: dilations[1]]
    return np.ascontiguousarray(np.einsum("nyxcij,oijc->nyxo", windows, w.astype(np.int32)))


#: The shapes of x and w; the padding before and after, the strides and the dilations.
CONVS = [
    ((2, 9, 9, 64), (64, 3, 3, 64), (1, 1), (1, 1), (1, 1), (1, 1)),
    ((3, 11, 14, 80), (72, 3, 2, 80), (2, 0), (1, 3), (1, 1), (1, 1)),
    ((3, 17, 22, 16), (64, 2, 5, 16), (0, 3), (2, 1), (2, 3), (1, 1)),
    ((5, 13, 10, 144), (16, 3, 2, 144), (3, 1), (0, 0), (3, 1), (2, 4)),
    ((4, 15, 16, 32), (64, 1, 1, 32), (0, 0), (0, 0), (2, 2), (1, 1)),
    ((3, 1, 90, 48), (32, 1, 4, 48), (0, 2), (0, 1), (1, 2), (1, 3)),
]


def test_cutlass_conv_through_im2col(driver, cutlass_conv):
    (ptx, host), random = cutlass_conv, np.random.default_rng(0)
    assert ".im2col" in ptx
    assert "s32.u8.s8" in ptx
    for problem in CONVS:
        x = random.integers(0, 256, problem[0], np.uint8)
        w = random.integers(-128, 128, problem[1], np.int8)
        expected = convolve(x, w, *problem[2:])
        addresses = [driver.upload(array) for array in (x, w, np.zeros_like(expected))]
        numbers = (ctypes.c_int * 16)(*(number for part in problem for number in part))
        parameters, launch = aligned_bytes(4096), (c_uint32 * 5)()
        assert host.prepare(numbers, *addresses, parameters, launch) & 1, problem
        driver.launch(ptx, "conv", launch[:3], *launch[3:], [parameters])
        got = driver.download(addresses[2], expected)
        np.testing.assert_array_equal(got, expected, err_msg=str(problem))
