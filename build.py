"""Hatchling's build hook: compiles csrc/ into rtsep.core._native, and puts the demo recording in the package.

The C needs GCC or clang. Where Python's own compiler is missing, or is MSVC, the build asks for the `ziglang` package,
which holds a whole clang with the C library's headers.
"""

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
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
HEADERS = [*re.findall(r'#include "(.*)"', (INCLUDE / "rtsep.h").read_text("utf-8")), "rtsep/kernels.h"]
SOURCES = sorted(map(str, SOURCE.rglob("*.c")))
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
STABLE_ABI = "-DPy_LIMITED_API=0x030B0000"
ZIG = "ziglang>=0.17,<0.18"


def has_compiler() -> bool:
    """Whether the compiler that setuptools would run is there. One that the user names in CC is taken on trust."""
    if sys.platform == "win32":
        return False
    if os.environ.get("CC"):
        return True
    if sys.platform == "darwin":  # without the developer tools, cc is a stub that offers to install them
        return not subprocess.run(["/usr/bin/xcode-select", "--print-path"], capture_output=True).returncode
    return bool(shutil.which(shlex.split(sysconfig.get_config_var("CC"))[0]))


def _zig_target() -> list[str]:
    """This Python's system, and how a module is linked there. With no target, zig builds for this processor alone."""
    machine = sysconfig.get_platform().removeprefix("win-") if sys.platform == "win32" else platform.machine()
    machine = {"amd64": "x86_64", "arm64": "aarch64"}.get(machine, machine)
    if sys.platform == "win32":
        return ["-target", f"{machine}-windows-gnu", "-DMS_WIN64", str(Path(sys.base_prefix, "libs", "python3.lib"))]
    if sys.platform == "darwin":
        return ["-target", f"{machine}-macos.11.0", "-undefined", "dynamic_lookup"]
    library = "gnu.2.17" if platform.libc_ver()[0] == "glibc" else "musl"
    return ["-target", f"{machine}-linux-{library}", "-idirafter", "/usr/include"]  # Debian keeps pyconfig.h there


def _compile_with_zig(ffi: FFI, module: Path) -> None:
    ffi.emit_c_code(glue := str(module.with_name("_native.c")))
    includes = SOURCE, INCLUDE, sysconfig.get_path("include"), sysconfig.get_path("platinclude")
    options = "-shared", "-s", *FLAGS, STABLE_ABI, *(f"-I{folder}" for folder in includes), *_zig_target()
    if subprocess.run([sys.executable, "-m", "ziglang", "cc", *options, glue, *SOURCES, "-o", module]).returncode:
        sys.exit(f"The C did not compile. Without pip's build isolation, install '{ZIG}' first")


def compile_extension() -> Path:
    """Builds the extension and leaves it in the package folder."""
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        sys.exit("Python's headers are missing. Install them: `apt install python3-dev` or `dnf install python3-devel`")
    ffi = FFI()
    for header in HEADERS:
        ffi.cdef(re.sub(r"^#.*", "", (INCLUDE / header).read_text("utf-8"), flags=re.MULTILINE))
    ffi.set_source(
        "_native",
        "".join(f'#include "{header}"\n' for header in HEADERS),
        sources=SOURCES,
        include_dirs=[str(SOURCE), str(INCLUDE)],
        libraries=["m"],
        extra_compile_args=[*FLAGS, STABLE_ABI],
        py_limited_api=True,
    )
    target = ROOT / "rtsep" / "core" / ("_native.pyd" if sys.platform == "win32" else "_native.abi3.so")
    with tempfile.TemporaryDirectory() as folder:
        if has_compiler():
            built = Path(ffi.compile(tmpdir=folder, target=target.name))
        else:
            _compile_with_zig(ffi, built := Path(folder, target.name))
        target.unlink(missing_ok=True)  # a running process keeps the old file
        shutil.copy(built, target)
    return target


class ExtensionHook(BuildHookInterface):  # type: ignore[type-arg]
    def dependencies(self) -> list[str]:
        return [] if has_compiler() else [ZIG]

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        system = next(tag.platform for tag in sys_tags() if not re.match("(many|musl)linux", tag.platform))
        shutil.copytree(ROOT / "recordings" / "demo", ROOT / "rtsep" / "demo", dirs_exist_ok=True)
        build_data["artifacts"] += [compile_extension().relative_to(ROOT).as_posix(), "rtsep/demo/*"]
        build_data["pure_python"] = False
        build_data["tag"] = f"cp311-abi3-{system}"
