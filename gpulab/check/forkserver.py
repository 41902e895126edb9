"""A process that has imported the library and nothing else, and forks a child for each check.

Starting Python takes longer than most answers do. No answer ever runs here, so every child starts
as clean as a new process. Where forking is missing or unsafe, this process is itself the child.
"""

import gc
import importlib
import json
import os
import shutil
import sys
import threading
from pathlib import Path
from typing import Any

import psutil

import gpulab.virtual.backend  # noqa: F401  (so that no child has to import it)
from gpulab.check import child
from gpulab.check.usage import family, kill_all, kill_group_of


def become_child(folder: Path, request: dict[str, Any]) -> None:
    requests = os.dup(sys.stdin.fileno())
    threading.Thread(target=_end_with_the_notebook, args=[requests], daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["environment"])
    sys.path[:] = request["path"]
    importlib.invalidate_caches()
    child.main(folder)


def _end_with_the_notebook(requests: int) -> None:
    """Nobody else would then stop an answer that waits for ever, or that swallows an interrupt."""
    os.read(requests, 1)  # none is sent while a child runs, so this waits for the pipe to close
    kill_all(reversed(family(psutil.Process())))


def main(method: str, folder: Path) -> None:
    gc.freeze()  # a child that collected these objects would have to copy their pages
    for line in sys.stdin:
        request = json.loads(line)
        if sys.platform == "win32" or method != "fork":
            become_child(folder, request)
        elif (pid := os.fork()) == 0:
            os.setsid()
            become_child(folder, request)
        else:
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            kill_group_of(pid)  # whatever the answer left running
            (folder / "status").write_text(f"{status}\n")
    shutil.rmtree(folder)  # the notebook has gone


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
