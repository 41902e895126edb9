"""Wraps a command in bubblewrap, where it sees Python and the library, and nothing else of ours."""

import os
import shutil
import site
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import ClassVar, Protocol

import gpulab
from gpulab.units import GiB

LIBRARY = Path(gpulab.__file__).parent
KERNEL = Path(__file__).with_name("kernel.py")
SYSTEM = (
    "/usr /bin /sbin /lib /lib32 /lib64 /sys "
    "/etc/alternatives /etc/fonts /etc/ld.so.cache /etc/localtime"
).split()
SCRATCH_BYTES = 1 * GiB


class Isolation(Protocol):
    name: ClassVar[str]
    program: ClassVar[str]

    def __hash__(self) -> int: ...

    def scratch(self, ours: Path) -> Path:
        """Where the command may write, given a temporary folder of ours."""

    def wrap(self, command: list[str], *, reads: list[Path], writes: list[Path]) -> list[str]:
        """The command, kept from all files of ours but these."""


@dataclass(frozen=True)
class Sandbox:
    name: ClassVar[str] = "bubblewrap"
    program: ClassVar[str] = "bwrap"

    private: tuple[Path, ...]  # hidden even if they lie within a folder that must be seen
    with_gpu: bool = False

    def scratch(self, ours: Path) -> Path:
        return Path("/tmp")  # its own

    def wrap(self, command: list[str], *, reads: list[Path], writes: list[Path]) -> list[str]:
        size = ["--size", str(SCRATCH_BYTES)] if _can_limit_size() else []
        options = [
            # No --new-session: a kernel has its own, and must stay in the group that is killed.
            *("--unshare-all", "--cap-drop", "ALL", "--die-with-parent"),
            *("--unsetenv", "JPY_PARENT_PID"),  # the kernel would take its parent for dead
            *("--proc", "/proc", "--dev", "/dev"),
            *(*size, "--tmpfs", "/tmp", *size, "--tmpfs", "/dev/shm"),
        ]
        for device in Path("/dev").glob("nvidia*") if self.with_gpu else ():
            options += ["--dev-bind", str(device), str(device)]

        seen = _with_real_paths([*map(Path, SYSTEM), *_python_folders(), LIBRARY, KERNEL, *reads])
        private = _with_real_paths(list(self.private))
        masked = [path for path in private if path.is_dir() and seen & set(path.parents)]
        mounts = [(path, ["--ro-bind-try", str(path)]) for path in seen - private]
        mounts += [(path, ["--tmpfs"]) for path in masked]
        mounts += [(path, ["--bind", str(path)]) for path in writes]
        for path, mount in sorted(mounts):  # a folder before what lies within it
            options += [*mount, str(path)]
        for path in [*masked, Path("/dev"), Path("/")]:
            options += ["--remount-ro", str(path)]
        return ["bwrap", *options, "--chdir", "/tmp", *command]


@cache
def problem_with(sandbox: Isolation) -> str:
    """Why it cannot be used on this machine, or nothing."""
    if shutil.which(sandbox.program) is None:
        return f"{sandbox.name} is not installed"
    command = sandbox.wrap([sys.executable, "-c", "import zmq"], reads=[], writes=[])
    tried = subprocess.run(command, capture_output=True, text=True)
    if tried.returncode == 0:
        return ""
    complaint = tried.stderr.strip().rpartition("\n")[2]
    return f"{sandbox.name} does not work here ({complaint})"


@cache
def _can_limit_size() -> bool:
    return "--size" in subprocess.run(["bwrap", "--help"], capture_output=True, text=True).stdout


def _python_folders() -> list[Path]:
    folders = [sys.prefix, sys.base_prefix, *site.getsitepackages(), site.getusersitepackages()]
    folders += os.environ.get("PYTHONPATH", "").split(os.pathsep)
    return [Path(folder) for folder in folders if os.path.isabs(folder)]


def _with_real_paths(paths: list[Path]) -> set[Path]:
    return {*paths, *(path.resolve() for path in paths)}
