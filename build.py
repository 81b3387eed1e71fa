"""Hatchling's build hook: compiles csrc/ into rtsep.core._native, and puts the demo recording in the package."""

import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

if __name__ == "__main__":
    sys.exit(
        "This is rtsep's build hook, and it hides the `build` package from `python -m build`.\n"
        "Build a wheel with `uv build` or `pyproject-build`, or compile in place with `pip install -e .`"
    )

from cffi import FFI
from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import sys_tags

ROOT = Path(__file__).resolve().parent
SOURCE = ROOT / "csrc"
INCLUDE = SOURCE / "include"
# No -ffast-math: the engine must be able to see NaN. No -march: instruction sets are chosen at run time.
FLAGS = [
    "-std=gnu11",
    "-O3",
    "-ffp-contract=fast",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-fno-wrapv",
    "-fopenmp-simd",
]


def compile_extension() -> Path:
    """Builds the extension and leaves it in the package folder."""
    ffi = FFI()
    headers = [*re.findall(r'#include "(.*)"', (INCLUDE / "rtsep.h").read_text()), "rtsep/kernels.h"]
    for header in headers:
        ffi.cdef(re.sub(r"^#.*", "", (INCLUDE / header).read_text(), flags=re.MULTILINE))
    ffi.set_source(
        "_native",
        "".join(f'#include "{header}"\n' for header in headers),
        sources=sorted(map(str, SOURCE.rglob("*.c"))),
        include_dirs=[str(SOURCE), str(INCLUDE)],
        libraries=["m"],
        extra_compile_args=FLAGS,
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        py_limited_api=True,
    )
    target = ROOT / "rtsep" / "core" / "_native.abi3.so"
    with tempfile.TemporaryDirectory() as folder:
        built = ffi.compile(tmpdir=folder, target=target.name)
        target.unlink(missing_ok=True)  # a running process keeps the old file
        shutil.copy(built, target)
    return target


class ExtensionHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        platform = next(tag.platform for tag in sys_tags() if not re.match("(many|musl)linux", tag.platform))
        shutil.copytree(ROOT / "recordings" / "demo", ROOT / "rtsep" / "demo", dirs_exist_ok=True)
        build_data["artifacts"] += [compile_extension().relative_to(ROOT).as_posix(), "rtsep/demo/*"]
        build_data["pure_python"] = False
        build_data["tag"] = f"cp311-abi3-{platform}"
