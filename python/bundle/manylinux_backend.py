"""The build backend: scikit-build-core's, and then the manylinux tag that auditwheel finds."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from packaging.tags import sys_tags
from packaging.utils import parse_wheel_filename
from scikit_build_core import build
from scikit_build_core.build import *  # noqa: F403 (the other hooks stay as they are)


def _repair(wheel: Path) -> Path:
    """The wheel with its tag; or as it is, for this machine only, if it can have none."""
    folder = wheel.parent / "repaired"
    command = [sys.executable, "-m", "auditwheel", "repair", "--wheel-dir", str(folder), str(wheel)]
    if subprocess.run(command, check=False).returncode == 0:
        (repaired,) = folder.iterdir()
        # A compiler that is newer than the system may ask for a tag that the system refuses.
        if not parse_wheel_filename(repaired.name)[3].isdisjoint(sys_tags()):
            return repaired
    print(f"warning: {wheel.name} gets no manylinux tag, and may run only here", file=sys.stderr)
    return wheel


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, list[str] | str] | None = None,
    metadata_directory: str | None = None,
) -> str:
    with tempfile.TemporaryDirectory() as folder:
        wheel = _repair(
            Path(folder, build.build_wheel(folder, config_settings, metadata_directory))
        )
        Path(wheel_directory).mkdir(parents=True, exist_ok=True)
        shutil.move(wheel, Path(wheel_directory, wheel.name))
    return wheel.name
