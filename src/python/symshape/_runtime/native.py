"""The libtorch back end, compiled on this machine for the torch that Python imports.

A wheel cannot hold it, since torch's C++ interface changes with each release. Without it, the executor
makes the same calls through Python.
"""

import contextlib
import hashlib
import logging
import os
import shlex
import shutil
import subprocess
import tempfile
import threading
from pathlib import Path

import torch

from .. import _engine, _torch
from .._errors import Error

logger = logging.getLogger("symshape")

CALLS_BEFORE_COMPILING = 20  # A script that only tries a trace out should not wait for a compiler.
COMPILER_SECONDS = 300

_SOURCES = Path(_engine.__file__).parent
_TORCH = Path(torch.__file__).parent


def _command(output: Path) -> list[str]:
    return [
        *shlex.split(os.environ.get("CXX") or "c++"),
        *("-std=c++20", "-O2", "-shared", "-fPIC", "-fvisibility=hidden"),
        f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
        *("-isystem", str(_TORCH / "include"), str(_SOURCES / "backend.cpp")),
        *("-L", str(_TORCH / "lib"), "-ltorch_cpu", "-lc10", "-Wl,--no-undefined", "-o", str(output)),
    ]


def _cached_path() -> Path:
    """Its name tells builds of torch and versions of the source apart."""
    digest = hashlib.sha256(
        f"{torch.version.git_version} {(_TORCH / 'lib' / 'libtorch_cpu.so').stat().st_size}".encode()
    )
    for name in ("backend.cpp", "backend.h"):
        digest.update((_SOURCES / name).read_bytes())
    folder = os.environ.get("XDG_CACHE_HOME") or Path("~/.cache").expanduser()
    return Path(folder, "symshape", f"torch-{torch.__version__}-{digest.hexdigest()[:16]}.so")


def _load(path: Path) -> None:
    _engine.load_native_backend(path, _torch.IMPL_OF_TENSOR, _torch.tensor_of_impl)


def _keep(built: Path, cached: Path) -> None:
    """Other processes never see a part of it."""
    cached.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cached.parent) as folder:
        Path(shutil.copy(built, folder)).replace(cached)


def _compile() -> None:
    logger.info("compiling the C++ back end for torch %s, which is done once", torch.__version__)
    with tempfile.TemporaryDirectory() as folder:
        built = Path(folder, "symshape-torch.so")
        subprocess.run(_command(built), check=True, capture_output=True, timeout=COMPILER_SECONDS)
        _load(built)
        with contextlib.suppress(OSError, RuntimeError):  # There may be no home folder.
            _keep(built, _cached_path())


class _Native:
    def __init__(self) -> None:
        self.is_loaded = False
        self._is_wanted = not os.environ.get("SYMSHAPE_THROUGH_PYTHON")
        self._n_calls = 0
        self._lock = threading.Lock()

    def note_call(self) -> None:
        """One that goes through Python. The first looks for the back end, and a later one compiles it."""
        if self._is_wanted and self._lock.acquire(blocking=False):
            try:
                self._advance()
            finally:
                self._lock.release()

    def _advance(self) -> None:
        self._n_calls += 1
        if self._n_calls == 1:
            with contextlib.suppress(OSError, RuntimeError, Error):
                _load(_cached_path())
                self.is_loaded, self._is_wanted = True, False
        elif self._n_calls == CALLS_BEFORE_COMPILING:
            self._is_wanted = False
            try:
                _compile()
                self.is_loaded = True
            except (OSError, Error, subprocess.SubprocessError) as error:
                details = (getattr(error, "stderr", None) or b"").decode(errors="replace")
                logger.info("kernels are called through Python, since that has failed: %s\n%s", error, details)


backend = _Native()
