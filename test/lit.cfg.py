# ruff: noqa: F821 (lit provides `config`)
import os
import platform
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import lit.formats

config.name = "qops"
config.test_format = lit.formats.ShTest()
config.suffixes = [".c", ".mlir", ".test"]
config.excludes = ["Inputs", "python"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = os.path.join(config.qops_build_dir, "test")
llvm = Path(config.llvm_tools_dir).parent
# conda-forge keeps FileCheck and its kin in libexec.
folders = [Path(config.qops_build_dir, "bin"), config.llvm_tools_dir, llvm / "libexec" / "llvm"]
config.environment["PATH"] = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
config.environment["QOPS_CACHE_DIR"] = "off"
config.available_features.add(platform.machine())
if "avx2" in Path("/proc/cpuinfo").read_text().split():
    config.available_features.add("avx2")
if "QOPS_FULL_TESTS" in os.environ:
    config.available_features.add("full")
config.substitutions.append(("%libs", shlex.quote(os.path.join(config.qops_build_dir, "lib"))))
runner_utils = llvm / "lib" / f"libmlir_c_runner_utils.so.{config.llvm_version}"
config.substitutions.append(("%mlir_runner_utils", shlex.quote(str(runner_utils))))

cuda_include = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "include")
if (cuda_include / "cuda.h").exists():
    config.available_features.add("cuda.h")
config.substitutions.append(("%cuda_include", shlex.quote(str(cuda_include))))
config.substitutions.append(("%cc", shlex.quote(config.cc)))
config.substitutions.append(("%cxx", shlex.quote(config.cxx)))
config.substitutions.append(("%cmake", shlex.quote(config.cmake)))
config.substitutions.append(("%build_dir", shlex.quote(config.qops_build_dir)))
config.environment["CMAKE_GENERATOR"] = config.cmake_generator

is_clang = "clang" in Path(config.cxx).name
tsan = f"libclang_rt.tsan-{platform.machine()}.a" if is_clang else "libtsan.so"
if os.path.isabs(subprocess.check_output([config.cxx, f"-print-file-name={tsan}"], text=True)):
    config.available_features.add("sanitizers")

# `%arm_cc` links a program that `%arm_run` runs.
arm_root = "/usr/aarch64-linux-gnu"
arm_cc = shutil.which("aarch64-linux-gnu-gcc")
if shutil.which("clang-22") and shutil.which("ld.lld-22"):
    config.available_features.add("clang")
if not arm_cc and shutil.which("clang-22"):
    arm_cc = "clang-22 --target=aarch64-linux-gnu -fuse-ld=lld"
if arm_cc and shutil.which("qemu-aarch64") and Path(arm_root, "lib", "libc.so").exists():
    config.available_features.add("qemu-aarch64")
    config.substitutions += [("%arm_cc", arm_cc), ("%arm_run", f"qemu-aarch64 -L {arm_root}")]
if platform.machine() == "x86_64" and shutil.which("qemu-x86_64"):
    config.available_features.add("qemu-x86_64")
    # conda's C compiler links programs that need SSE4.
    is_conda = (Path(config.cc).parents[1] / "conda-meta").is_dir()
    config.substitutions.append(("%oldest_x86", "Nehalem" if is_conda else "qemu64"))

# A test that imports qops or NumPy says `REQUIRES: python`.
config.substitutions.append(("%python", shlex.quote(config.qops_python or sys.executable)))
if config.qops_python:
    config.available_features.add("python")
    config.environment["PYTHONPATH"] = os.path.join(config.qops_build_dir, "python")

for script in ("check_corners", "check_pass", "check_random", "run_compiled"):
    path = Path(config.test_source_root, "Integration", "Inputs", f"{script}.py")
    config.substitutions.append((f"%{script}", f'python3 "{path}"'))
config.substitutions.append(("%targets", "reference folded host x86-64 cuda-sim"))
