"""IREE, the MLIR compiler that one would otherwise pick, on whole ONNX models."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from importlib import metadata
from pathlib import Path

from iree import compiler, runtime

title = f"IREE {metadata.version('iree-base-compiler')}"

# Without im2col, its convs take six times as long.
_TUNED = [
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-level=O3",
    "--iree-global-opt-use-im2col-for-convs",
    "--iree-global-opt-enable-qdq-to-integer-math",
]
#: By name: flags that may give the fastest code.
_SETTINGS = {"im2col": [], "im2col-tiled": ["--iree-opt-data-tiling"]}


def _compile(path: Path, setting: str) -> Path:
    """Keeps the result beside the model, since compiling takes a minute."""
    compiled = path.with_suffix(f".{title.replace(' ', '-')}.{setting}.vmfb")
    if not compiled.exists():
        imported = path.with_suffix(".torch.mlir")
        importer = [sys.executable, "-m", "iree.compiler.tools.import_onnx"]
        subprocess.run([*importer, path, "-o", imported], check=True)
        flags = [*_TUNED, *_SETTINGS[setting]]
        code = compiler.compile_file(str(imported), target_backends=["llvm-cpu"], extra_args=flags)
        compiled.write_bytes(code)
    return compiled


def runners(path: Path, threads: int) -> Iterator[Callable[..., object]]:
    """On one thread it runs without its task system, which is faster."""
    for setting in _SETTINGS:
        runtime.flags.parse_flags(f"--task_topology_group_count={threads}")
        driver = runtime.get_driver("local-sync" if threads == 1 else "local-task")
        config = runtime.Config(device=driver.create_default_device())
        code = runtime.VmModule.copy_buffer(
            config.vm_instance, _compile(path, setting).read_bytes()
        )
        (name,) = (each for each in code.function_names if "$" not in each and "__" not in each)
        yield runtime.load_vm_module(code, config)[name]
