"""precompile_for_tidy.py CLANG [FLAG...] makes Clang's copy of each precompiled header in build/.

clang-tidy cannot read GCC's, and takes a .pch beside it instead.
"""

import json
import shlex
import subprocess
import sys
from pathlib import Path

for entry in json.loads(Path("build/compile_commands.json").read_text()):
    if entry["file"].endswith("cmake_pch.hxx.cxx"):
        header = entry["file"].removesuffix(".cxx")
        words = shlex.split(entry["command"])
        flags = words[1 : words.index("-include")]
        command = [sys.argv[1], *flags, *sys.argv[2:], "-w", "-fpch-instantiate-templates", header]
        subprocess.run([*command, "-o", header + ".pch"], cwd=entry["directory"], check=True)
