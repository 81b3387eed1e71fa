"""Stands in for `python -m ziglang` under Wine, which lacks the file locks that zig.exe takes.

It hands the same arguments to the Linux build of the same compiler, which LINUX_ZIG names.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path


def on_linux(argument: object) -> str:
    return re.sub(r"\b[Zz]:|(?<=^-I)[Zz]:", "", str(argument)).replace("\\", "/")


with tempfile.TemporaryDirectory() as folder:
    script, log, status = (Path(folder, name) for name in ("script", "log", "status"))
    zig = os.environ["LINUX_ZIG"]
    lines = [
        f"exec >{shlex.quote(on_linux(log))} 2>&1",
        f'test "$({shlex.quote(zig)} version)" = {version("ziglang")} || echo "The two builds of zig differ"',
        shlex.join([zig, *map(on_linux, sys.argv[1:])]),
        f"echo $? >{shlex.quote(on_linux(status))}",
    ]
    script.write_bytes("\n".join(lines).encode())
    subprocess.run(["start", "/unix", "/bin/sh", on_linux(script)], check=True)  # Wine cannot wait for a Linux program
    while not (status.exists() and status.read_text()):
        time.sleep(0.2)
    sys.stderr.buffer.write(log.read_bytes())
    sys.exit(int(status.read_text()))
