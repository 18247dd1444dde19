"""Prints libtorch's version, library folder and include folder, one a line, without importing torch.

The argument is an unpacked libtorch. If it is empty or missing, this Python's torch package is used.
"""

import re
import sys
from importlib.util import find_spec
from pathlib import Path

OLDEST = (2, 10)


def package_root() -> Path:
    spec = find_spec("torch")
    if spec is None or spec.origin is None:
        sys.exit(f"{sys.executable} has no torch")
    return Path(spec.origin).parent


def main() -> None:
    root = Path(sys.argv[1]) if sys.argv[1:] and sys.argv[1] else package_root()
    # conda keeps the libraries and headers in the environment, and links to the libraries from the package.
    libdir = (root / "lib" / "libtorch_cpu.so").resolve().parent
    header = Path("torch/headeronly/version.h")
    includes = [
        folder for folder in (root / "include", libdir.parent / "include") if (folder / header).exists()
    ]
    if not (libdir / "libtorch_cpu.so").exists() or not includes:
        sys.exit(f"{root} holds no libtorch of version {OLDEST[0]}.{OLDEST[1]} or later")
    numbers = dict(
        re.findall(r"#define TORCH_VERSION_(MAJOR|MINOR|PATCH) (\d+)", (includes[0] / header).read_text())
    )
    version = tuple(int(numbers[part]) for part in ("MAJOR", "MINOR", "PATCH"))
    if version < OLDEST:
        sys.exit(f"the torch in {root} is older than {OLDEST[0]}.{OLDEST[1]}")
    print(".".join(map(str, version)), libdir, includes[0], sep="\n")


if __name__ == "__main__":
    main()
