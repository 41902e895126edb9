"""What the course adds to a notebook: plain words for three mishaps, and a tally of the checks.

It also tells `shadowing` of each cell. `gpulab.setup()` loads it. So does `make course`, for the
cells that are run before that one.
"""

import linecache
import re
import sys
from functools import partial
from traceback import walk_tb
from types import TracebackType
from typing import Any

from gpulab import shadowing

GPU_MODULES = ("cupy", "cupyx", "cuda", "cuda.core")
USES_A_CHECK = re.compile(r"\bcheck[._]\w+\(|\brun\.\w+\(")

checked_in_this_cell: set[str] = set()
passed: dict[str, bool] = {}  # by the name of each answer, when its check was last run


def current_shell() -> Any:
    """IPython's, or None outside a notebook."""
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def load_ipython_extension(shell: Any) -> None:
    shell.set_custom_exc((ModuleNotFoundError, NameError, KeyboardInterrupt), _show)
    shell.events.register("pre_run_cell", partial(_note_names, shell))
    shell.events.register("post_run_cell", _tally)


def _note_names(shell: Any, cell: Any) -> None:
    shadowing.before_cell(shell.transform_cell(cell.raw_cell), shell.user_ns)


def _tally(result: Any) -> None:
    """An exercise may have several checks, and passes only if its whole cell does."""
    passed.update(dict.fromkeys(checked_in_this_cell, bool(result and result.success)))
    checked_in_this_cell.clear()


def _show(
    shell: Any, kind: type, error: Any, traceback: TracebackType, tb_offset: int | None = None
) -> None:
    if words := _plain_words(error, traceback):
        error._render_traceback_ = words.splitlines  # IPython shows these in place of a traceback
    shell.showtraceback((kind, error, traceback), tb_offset=tb_offset)


def _plain_words(error: BaseException, traceback: TracebackType) -> str:
    frames = [frame for frame, _ in walk_tb(traceback)]
    if isinstance(error, ModuleNotFoundError) and error.name in GPU_MODULES:
        if getattr(sys.modules.get("gpulab.session"), "_backend", None) is not None:
            return ""
        return (
            f"`{error.name}` cannot be imported yet. Run this notebook's first cell, with "
            "`gpulab.setup()`, and then this one again.\nThere is nothing to install."
        )
    if isinstance(error, KeyboardInterrupt):
        modules = [str(frame.f_globals.get("__name__")) for frame in frames]
        in_a_check = any(module.startswith("gpulab.check") for module in modules)
        return "The check was stopped. Nothing is lost: run it again." if in_a_check else ""
    cell = "".join(linecache.getlines(frames[-1].f_code.co_filename))
    if isinstance(error, NameError) and USES_A_CHECK.search(cell):
        return (
            f"`{error.name}` is not defined yet. Run the cells above this one, your answer's too, "
            "and then this one again."
        )
    return ""
