"""Sets up .venv, with CuPy only where an NVIDIA driver is. Needs nothing but Python itself."""

import argparse
import ctypes
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
OLDEST_PYTHON = (3, 11)


def has_nvidia_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def cuda_extra() -> str:
    """Two CuPy packages would overwrite each other, so keep the CUDA 13 one if it is there."""
    return "cuda13" if any(VENV.glob("**/site-packages/cupy_cuda13x-*")) else "cuda12"


def main() -> int:
    argparse.ArgumentParser(description=__doc__).parse_args()
    if sys.version_info < OLDEST_PYTHON:
        print(
            f"The course needs Python 3.11 or later, and this is {sys.version.split()[0]}. "
            "Run this file with a newer one, or use environment.yml.",
            file=sys.stderr,
        )
        return 1
    if not PYTHON.exists():
        venv.create(VENV, with_pip=True)
    extras = ["course", "dev"] + ([cuda_extra()] if has_nvidia_driver() else [])
    print(f"Installing into .venv, with the extras {', '.join(extras)}.", flush=True)
    install = ["install", "--quiet", "-c", "constraints.txt", "-e", f".[{','.join(extras)}]"]
    status = subprocess.run([str(PYTHON), "-m", "pip", *install], cwd=ROOT).returncode
    if status == 0:
        (VENV / "ready").touch()
        if (ROOT / ".git").exists() and shutil.which("git"):  # for .gitattributes
            as_text = f'"{PYTHON.as_posix()}" -m jupytext --quiet --to md --output -'
            subprocess.run(["git", "config", "diff.notebook.textconv", as_text], cwd=ROOT)
    return status


if __name__ == "__main__":
    sys.exit(main())
