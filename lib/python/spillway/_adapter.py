"""Compiles the adapter against the installed TensorFlow, whose C++ interface differs by build."""

from __future__ import annotations

import hashlib
import os
import re
import shlex
import shutil
import signal
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import _cache
from ._errors import Error
from ._native import LIBRARY, PACKAGE

SOURCES = PACKAGE / "adapter"
OLDEST = (2, 18)

_FLAGS = [
    *("-std=c++17", "-O2", "-DNDEBUG", "-fno-access-control", "-fvisibility=hidden", "-w"),
    *("-fPIC", "-shared", "-Wl,-z,defs", "-Wl,-z,nodelete", "-Wl,--as-needed"),
]


def build(tf: Any, announce: Callable[[str], None]) -> Path:
    """Returns the adapter for the module `tf`. `announce` is told if it has to be compiled."""
    version = _check_version(tf)
    flags = [*_FLAGS, *tf.sysconfig.get_compile_flags()]
    if tf.sysconfig.get_build_info().get("is_cuda_build"):
        flags.append("-DSPW_TENSORFLOW_CUDA")
    libraries = _libraries(Path(tf.sysconfig.get_lib()))

    def make(output: Path) -> None:
        compiler = _find_compiler()
        if not Path(tf.sysconfig.get_include(), "tensorflow").is_dir():
            raise Error(f"this TensorFlow has no C++ headers in {tf.sysconfig.get_include()}")
        announce(f"compiling the adapter for TensorFlow {version}; this happens once")
        # TensorFlow's headers take most of the time, so they are read once for all the files.
        unity = output.with_name("adapter.cc")
        unity.write_text("".join(f"#include <{file.name}>\n" for file in _files(SOURCES, "*.cc")))
        inputs = [f"-I{PACKAGE / 'include'}", f"-I{SOURCES}", unity, LIBRARY, *libraries]
        command = [*compiler, *flags, *map(str, inputs), "-ldl", "-pthread", "-o", str(output)]
        _compile(command, output.parent, version)

    return _cache.fetch(f"tensorflow-{version}-{_fingerprint(flags, libraries)}.so", make)


def _check_version(tf: Any) -> str:
    version = str(getattr(tf, "__version__", "of no known version"))
    numbers = tuple(map(int, re.findall(r"\d+", version)[:2]))
    if numbers < OLDEST:
        raise Error(
            f"cannot serve TensorFlow {version} ({getattr(tf, '__file__', None)}); "
            f"it takes {OLDEST[0]}.{OLDEST[1]} or later"
        )
    return version


def _libraries(directory: Path) -> list[Path]:
    """The libraries that this process has loaded, which conda keeps outside the package."""
    maps = os.fsdecode(Path("/proc/self/maps").read_bytes())
    found = []
    for name in ("libtensorflow_framework.so", "libtensorflow_cc.so"):
        loaded = re.search(rf" (/.*/{re.escape(name)}[.\d]*)$", maps, re.MULTILINE)
        found += [Path(loaded[1])] if loaded else _files(directory, f"{name}*")[:1]
    if not found:
        raise Error(f"cannot serve the TensorFlow in {directory}: it has no shared C++ library")
    return found


def _files(directory: Path, pattern: str) -> list[Path]:
    return sorted(directory.glob(pattern))


def _fingerprint(flags: list[str], libraries: list[Path]) -> str:
    """Covers no path and no compiler, so that a cache can be moved to a machine without one."""
    digest = hashlib.sha256(repr([flag for flag in flags if not flag.startswith("-I")]).encode())
    headers = _files(PACKAGE / "include" / "spillway", "*.h")
    for file in _files(SOURCES, "*.cc") + _files(SOURCES, "*.h") + headers:
        digest.update(f"{file.name} {file.stat().st_size}".encode() + file.read_bytes())
    for library in libraries:
        # The first megabyte has the build ID and the start of the symbol table.
        with library.open("rb") as stream:
            digest.update(str(library.stat().st_size).encode() + stream.read(1 << 20))
    return digest.hexdigest()[:20]


def _find_compiler() -> list[str]:
    named = shlex.split(os.environ.get("CXX", ""))
    for command in [named] if named else [["c++"], ["g++"], ["clang++"]]:
        if shutil.which(command[0]):
            return command
    problem = f'CXX names "{named[0]}", which is not a program' if named else "none is on PATH"
    raise Error(
        f"the TensorFlow adapter needs a C++ compiler once, and {problem}. Install g++, or run "
        "`spillway build` on a machine that has it and share the cache (SPILLWAY_CACHE)"
    )


def _compile(command: list[str], scratch: Path, version: str) -> None:
    environment = {**os.environ, "TMPDIR": str(scratch), "LC_ALL": "C", "SPILLWAY_ENABLE": "0"}
    try:
        done = subprocess.run(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            check=False,
        )
    except OSError as error:
        raise Error(f"cannot run {command[0]}: {error.strerror}") from None
    if done.returncode < 0 or "Killed signal" in done.stdout:
        cause = signal.strsignal(-done.returncode) if done.returncode < 0 else "Killed"
        raise Error(
            f"the compiler was stopped ({cause}) while building the TensorFlow adapter. "
            "It needs about 2 GiB of RAM; try again, or run `spillway build` beforehand"
        )
    if done.returncode or not os.path.exists(command[-1]):
        lines = done.stdout.splitlines()
        first = next((i for i, line in enumerate(lines) if "error" in line), 0)
        first = 0 if "undefined reference" in done.stdout else first
        raise Error(
            f"cannot serve TensorFlow {version}: the adapter does not compile against it.\n"
            + "\n".join([shlex.join(command), *lines[first : first + 40]])
        )
