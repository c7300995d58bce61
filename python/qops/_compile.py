"""From a model in any form to a function."""

import hashlib
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from qops import _native
from qops._module import Module
from qops._native import Error, Function
from qops._onnx_file import OnnxFile, read_onnx

_MAX_THREADS = 1024


def _check_threads(threads: int | None) -> int:
    """The number as the C API takes it."""
    if threads is None:
        return 0
    if not hasattr(threads, "__index__") or not 1 <= threads <= _MAX_THREADS:
        raise Error(f"the number of threads is {threads!r}, expected 1 to {_MAX_THREADS}")
    return int(threads)


def _check_tuning(tune: object, tuning: str | os.PathLike[str] | None) -> bytes:
    """The path as the C API takes it."""
    if isinstance(tune, str | bytes | os.PathLike):
        raise Error(f"tune is {tune!r}, expected True or False; give the file as tuning=")
    if tuning is None:
        return b""
    path = os.fsencode(tuning)
    if not path or b"\0" in path:
        raise Error(f"tuning is {tuning!r}, expected the path of a file")
    return path


def _digest_onnx(path: Path, file: OnnxFile, sizes: Mapping[str, int]) -> str:
    """A digest of all that the import of a model depends on; empty if that is not known."""
    # The key by which a tensor names a file of external data.
    if b"location" in file.message:
        return ""
    from importlib import metadata

    with suppress(OSError, metadata.PackageNotFoundError):
        if importer := sorted(Path(__file__).with_name("onnx").rglob("*.py")):
            parts = [
                file.digest(),
                os.fsencode(path),
                *(source.read_bytes() for source in importer),
            ]
            parts.append(ascii(sizes).encode())
            parts += [metadata.version(package).encode() for package in ("numpy", "onnx")]
            return " ".join(hashlib.sha256(part).hexdigest() for part in parts)
    return ""


def _compile_onnx(
    path: Path,
    sizes: Mapping[str, int],
    build: Callable[[Module | None, str, bytes], Function | None],
) -> Function | None:
    # Read once, so that what is imported is what was hashed.
    file = read_onnx(path)
    origin = _digest_onnx(path, file, sizes)
    if origin and (function := build(None, origin, b"")):
        return function
    from qops.onnx import _import, _translate

    translation = _translate(file, path, sizes)
    # Or the weights could not be freed one by one.
    del file
    module, remarks = _import(translation, remarks=True)
    return build(module, origin, remarks.encode(errors="backslashreplace"))


def compile(
    model: Module | str | bytes | os.PathLike[str],
    target: str = "host",
    threads: int | None = None,
    entry: str | None = None,
    *,
    sizes: Mapping[str, int] | None = None,
    chip: str | None = None,
    dp4a: bool = False,
    reorder_sums: bool = False,
    tune: bool = False,
    tuning: str | os.PathLike[str] | None = None,
    caches: bool = True,
) -> Function:
    """Compiles one function of a model.

    Args:
        model: A `Module`, MLIR text or bytecode, or the path of an .mlir or .onnx file.
        target: A CPU target, "reference" for the interpreter, "cuda", or "cuda-sim" to execute the
            CUDA kernels on the CPU.
        threads: The most threads that one call uses; by default, every usable CPU.
        entry: The function; by default `main`, or else the only public one.
        sizes: Fixes symbolic sizes of an .onnx file's inputs by name, as in `{"batch_size": 1}`.
        chip: The GPU, such as "sm_80"; by default the device's own, or sm_80 on "cuda-sim".
        dp4a: On a CUDA target, puts every quantized conv on NCHW4 and dp4a.
        reorder_sums: Allows float sums in any order, and so on a GPU's tensor cores. Their last
            bits may then differ from those of other targets.
        tune: On a CUDA target, first times the best few schedules of each layer that the tuning
            file lacks, and adds the fastest to it. Results do not depend on the choices.
        tuning: The path of that file; with `tune`, qops-tuning.txt by default. Without `tune` it
            is only read.
        caches: Appends to a decoder's KV caches in place. Without it each present is a new array,
            which costs a copy of the past, but the call can be captured in a CUDA graph.

    Models of some size are cached on disk; QOPS_CACHE_DIR moves the cache, or turns it "off".

    Ctrl-C raises `KeyboardInterrupt` at once, here and in `Module` and `run_passes`. The work stops
    in the background at the end of its current pass, and an exit or a fork waits for that.
    """
    count = _check_threads(threads)
    tuning_path = _check_tuning(tune, tuning)

    def build(module: Module | None, origin: str = "", remarks: bytes = b"") -> Function | None:
        native = module._native if module else None
        options = target, entry or "", count, chip or "", dp4a
        return _native.compile(
            native,
            *options,
            origin,
            remarks,
            consume=module is not model,
            reorder_sums=reorder_sums,
            tune=bool(tune),
            tuning=tuning_path,
            caches=bool(caches),
        )

    if isinstance(model, str) and not model:
        raise Error("the model is an empty string, expected MLIR text or a path")
    # MLIR text with a function in it has braces.
    if isinstance(model, str) and "\n" not in model and ("{" not in model or os.path.exists(model)):
        model = Path(model)
    if isinstance(model, os.PathLike) and Path(model).suffix.lower() == ".onnx":
        function = _compile_onnx(Path(model), dict(sizes or {}), build)
    elif sizes:
        raise Error("sizes work only with the path of an .onnx file; give them to import_onnx")
    else:
        function = build(model if isinstance(model, Module) else Module(model))
    assert function is not None
    return function


def load(path: str | os.PathLike[str], threads: int | None = None) -> Function:
    """Loads what `Function.save` wrote, without compiling.

    The file holds machine code, so load only one that you would load as a library.

    Args:
        threads: The most threads that one call uses; by default, every usable CPU.

    Raises `qops.Error` if the file is damaged, is in the format of a later version of qops, or is
    for a target that this machine cannot run.
    """
    return _native.load(path, _check_threads(threads))
