"""Starts the grading kernel with a clean environment, and kills it afterwards."""

import compileall
import os
import shutil
import site
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import KernelManager

from autograder.submission.running.sandbox import KERNEL, LIBRARY, Isolation
from gpulab.check.launcher import CHILD_SETTINGS
from gpulab.check.usage import family, kill_all
from gpulab.errors import GpuLabError

START_SECONDS = 300
WINDOWS = sys.platform == "win32"
# Beginnings of names. The instructor's other variables may hold tokens.
PASSED_ON = tuple("PATH PYTHONPATH LD_LIBRARY_PATH LANG LC_ CUDA OPENBLAS_ SYSTEMROOT".split())
# Runs a command beside a watcher, which kills their process group when its input ends. Only the
# grader holds that pipe, so it ends however the grader does. Bubblewrap's --die-with-parent is not
# enough: it misses a death that comes while the sandbox is being made.
TETHER = """
exec 3<&0 </dev/null
(read -r nothing <&3; kill -s KILL -- "-$$") &
exec "$@" 3<&-
"""


class Kernel(NamedTuple):
    manager: KernelManager
    client: Any
    process: psutil.Process


class _Manager(KernelManager):
    spec: KernelSpec

    @property
    def kernel_spec(self) -> KernelSpec:
        return self.spec


@contextmanager
def started_kernel(
    files: Path, sandbox: Isolation | None, variables: dict[str, str]
) -> Iterator[Kernel]:
    """A kernel whose working folder is a copy of `files`."""
    with ExitStack() as stack:
        temporary = tempfile.TemporaryDirectory(prefix="kernel-", ignore_cleanup_errors=True)
        folder = Path(stack.enter_context(temporary)).resolve()
        shared = folder / "shared"
        shared.mkdir()
        _compile_library()
        _copy_font_list(shared)
        scratch = sandbox.scratch(folder) if sandbox else folder

        manager: Any = _Manager(connection_file=str(shared / "kernel.json"))
        if not WINDOWS:  # no port for a parallel run to take, and no need for a network
            manager.transport, manager.ip = "ipc", str(shared / "socket")
        manager.write_connection_file()  # now, so that a sandbox can hand it over
        arguments = [KERNEL, LIBRARY.parent, files, scratch / "work", "-f", manager.connection_file]
        command = [sys.executable, "-P", *map(str, arguments)]
        if sandbox:
            command = sandbox.wrap(command, reads=[files], writes=[shared])
        if not WINDOWS:  # there the kernel watches its parent through a handle
            command = ["/bin/sh", "-c", TETHER, "sh", *command]
        manager.spec = KernelSpec(argv=command, interrupt_mode="signal" if WINDOWS else "message")
        log = stack.enter_context((folder / "log").open("w"))
        manager.start_kernel(
            env=_environment(scratch, shared) | variables,
            stdin=None if WINDOWS else subprocess.PIPE,
            stdout=log,
            stderr=log,
        )
        stack.callback(manager.shutdown_kernel, now=True)
        process = psutil.Process(manager.provisioner.pid)
        stack.callback(lambda: kill_all(family(process)))

        client = manager.client()
        client.start_channels(stdin=False, hb=False, control=False)
        stack.callback(client.stop_channels)
        try:
            client.wait_for_ready(timeout=START_SECONDS)
        except RuntimeError:
            last_words = (folder / "log").read_text().strip().rpartition("\n")[2]
            raise GpuLabError(f"the grading kernel did not start ({last_words})") from None
        yield Kernel(manager, client, process)


def _environment(scratch: Path, shared: Path) -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if name.startswith(PASSED_ON)}
    environment |= {name: value for name, value in CHILD_SETTINGS.items() if name != "MPLBACKEND"}
    environment |= dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR"), str(scratch))
    return environment | {
        "MPLCONFIGDIR": str(shared),
        "PYTHONUSERBASE": site.getuserbase(),
        "NBGRADER_EXECUTION": "autograde",
        "PIP_DRY_RUN": "1",  # these two are for a pip that a cell starts through subprocess
        "PIP_NO_INDEX": "1",
    }


@cache
def _compile_library() -> None:
    """The sandbox cannot keep bytecode, so every kernel would compile the library anew."""
    compileall.compile_dir(LIBRARY, quiet=2)


def _copy_font_list(folder: Path) -> None:
    """Without it, Matplotlib would search for fonts again for every student."""
    import_module("matplotlib.font_manager")
    for path in Path(import_module("matplotlib").get_cachedir()).glob("fontlist-*.json"):
        shutil.copy(path, folder)
