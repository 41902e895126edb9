"""The Jupyter kernel that grades. It runs as a script, since the sandbox hides this package.

A student's cells run as they would in JupyterLab. The course's cells have a namespace of their
own, which borrows the student's names and never loses one of its own to them. So redefining
`check` changes no test, and a hidden test's variables change no answer.
"""

import ast
import builtins
import gc
import json
import linecache
import os
import re
import shutil
import sys
from dataclasses import asdict
from importlib import import_module
from itertools import count
from traceback import walk_tb
from typing import Any

from ipykernel.iostream import OutStream
from ipykernel.ipkernel import IPythonKernel
from ipykernel.kernelapp import IPKernelApp
from IPython.core.inputtransformer2 import TransformerManager

HIDDEN = re.compile(r"### BEGIN HIDDEN TESTS.*?### END HIDDEN TESTS", re.DOTALL)
HIDDEN_LINE = "(a hidden test)"
FAILED_HIDDEN = "That was a hidden test. The check in the notebook passes."
GUARDED = re.compile(r"numpy|gpulab(\.(check.*|errors|shadowing|trace))?")
MOST_SENT = 100_000  # characters a cell; the grader keeps fewer
LARGEST_FILE = 2**30
INSTALLER = re.compile(r"\b(pip[\d.]*|uv|conda|mamba|micromamba|apt|apt-get)\b.* (un)?install\b")


class Library:
    """Remembers the modules that checks rely on, to undo what a student's cell does to them."""

    def __init__(self) -> None:
        self.modules = {name: sys.modules[name] for name in sys.modules if GUARDED.fullmatch(name)}
        members = [member for module in self.modules.values() for member in vars(module).values()]
        classes = [m for m in members if isinstance(m, type) and m.__module__.startswith("gpulab")]
        self.contents = [(each, dict(vars(each))) for each in [*self.modules.values(), *classes]]
        self.seed = os.environ.get("GPULAB_SEED", "")

    def restore(self) -> None:
        sys.modules.update(self.modules)
        os.environ["GPULAB_SEED"] = self.seed
        for owner, contents in self.contents:
            for name, value in contents.items():
                if name not in vars(owner) or vars(owner)[name] is not value:
                    setattr(owner, name, value)


class CappedStream(OutStream):
    characters_left = MOST_SENT

    def write(self, string: str) -> int:
        if kept := string[: CappedStream.characters_left]:
            CappedStream.characters_left -= len(kept)
            super().write(kept)
        return len(string)


class GradingKernel(IPythonKernel):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        assert self.shell is not None
        self.shell.ask_exit = lambda: None  # `exit()` would end the kernel during a later cell
        self._system, self.shell.system = self.shell.system, self._run_command
        self.students = self.shell.user_ns
        self.courses: dict[str, Any] = {"__name__": "__main__"}
        self._cell_numbers = count()  # IPython counts only the student's cells
        self.library = Library()
        self.shadowing = self.library.modules["gpulab.shadowing"]
        self.reserved = {*vars(builtins), self.shadowing.KEPT_AS}

    async def do_execute(  # type: ignore[override]
        self, code: str, silent: bool, **options: Any
    ) -> dict[str, Any]:
        request = json.loads(code)
        role, source, answer_names = request["role"], request["source"], request["answer_names"]
        CappedStream.characters_left = MOST_SENT
        if role == "student":
            reply = await super().do_execute(source, silent, store_history=True)
            assert self.shell is not None
            return reply | {"cause": self._cause(self.shell.last_execution_result.error_in_exec)}
        try:
            if role == "stub":
                self._run_stub(source)
            else:
                self._run_course_cell(source, role == "test", answer_names)
        except BaseException as error:
            return {"status": "error", **self._describe(error, answer_names)}
        return {"status": "ok"}

    def _run_command(self, command: str) -> None:
        """`%pip` and `!pip` both come here. With no sandbox they would change the grader itself."""
        if INSTALLER.search(command):
            print("Nothing is installed during grading.")
        else:
            self._system(command)

    def _run_stub(self, source: str) -> None:
        """An untouched stub must not replace an answer that was written in another cell."""
        stubs: dict[str, Any] = {}
        exec(compile(source, self._remember(source), "exec"), self.students, stubs)
        self.students.update(stubs | self.students)

    def _run_course_cell(self, source: str, is_test: bool, answer_names: list[str]) -> None:
        self.library.restore()
        for name, value in list(self.students.items()):
            if name in answer_names or name not in self.reserved:
                self.courses[name] = value

        python = TransformerManager().transform_cell(source)
        bound = self.shadowing.names_bound_by(python)
        self.reserved |= bound
        try:
            self._execute(python, self._remember(source))
        finally:
            self.library = Library()
            visible = set(re.findall(r"\w+", HIDDEN.sub("", source)))
            for name in bound & visible & self.courses.keys():
                if not is_test or name not in self.students:
                    self.students[name] = self.courses[name]

    def _execute(self, python: str, filename: str) -> None:
        """Not through IPython, whose hooks a student's cell can set."""
        tree = ast.parse(python)
        last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        exec(compile(tree, filename, "exec"), self.courses)
        if isinstance(last, ast.Expr):
            value = eval(compile(ast.Expression(last.value), filename, "eval"), self.courses)
            if value is not None:  # nbgrader takes a number here as partial credit
                assert self.shell is not None
                data, _ = self.shell.display_formatter.format(value)
                self.send_response(self.iopub_socket, "execute_result", {"data": data})

    def _remember(self, source: str) -> str:
        """Diagnoses quote lines from linecache, so it gets no hidden one."""
        shown = HIDDEN.sub(lambda hidden: f"{HIDDEN_LINE}\n" * hidden[0].count("\n"), source)
        filename = f"<lab cell {next(self._cell_numbers)}>"
        linecache.cache[filename] = (len(shown), None, shown.splitlines(keepends=True), filename)
        return filename

    def _describe(self, error: BaseException, answer_names: list[str]) -> dict[str, Any]:
        """An error that is neither a verdict nor the student's own doing is ours."""
        errors = self.library.modules["gpulab.errors"]
        name, message = type(error).__name__, str(error)
        frames = [frame for frame, _ in walk_tb(error.__traceback__)]
        cause = self._cause(error)
        if isinstance(error, NameError) and error.name in answer_names:
            message = (
                f"{error.name} is not defined: its cell is missing, or did not run to the end."
            )
        elif not isinstance(error, errors.GpuLabError):
            message = f"{name}: {message}"
            in_their_code = any(frame.f_globals is self.students for frame in frames)
            if not in_their_code and not isinstance(error, AssertionError):
                cause["cannot_grade"], message = True, f"The course's own code raised {message}"
        if _is_from_a_hidden_test(error) and not cause["cannot_grade"]:
            message = f"{message}\n{FAILED_HIDDEN}"
        return {"ename": name, "evalue": message, "traceback": message.splitlines(), "cause": cause}

    def _cause(self, error: BaseException | None) -> dict[str, Any]:
        return asdict(self.library.modules["gpulab.errors"].cause_of(error))


def _is_from_a_hidden_test(error: BaseException) -> bool:
    """Goes by the line that the test cell itself had reached."""
    for frame, line in walk_tb(error.__traceback__):
        if frame.f_code.co_filename.startswith("<lab cell"):
            return linecache.getline(frame.f_code.co_filename, line).strip() == HIDDEN_LINE
    return False


def main(library_folder: str, files: str, workspace: str, *options: str) -> None:
    sys.modules["debugpy"] = None  # type: ignore[assignment]  # nobody debugs here, and it is slow
    sys.path.insert(0, library_folder)
    import_module("gpulab.check")
    gc.freeze()  # so that no collection has to look through the libraries
    sys.path.remove(library_folder)

    shutil.copytree(files, workspace)
    os.chdir(workspace)
    sys.path.append(os.getcwd())  # last, so that a student's file can shadow no library
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (LARGEST_FILE, LARGEST_FILE))
    # From here on the log would only hold what the student's code prints.
    for stream in (sys.stdout, sys.stderr):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())

    IPKernelApp.launch_instance(
        [*options, "--InteractiveShellApp.ignore_cwd=True", "--HistoryManager.enabled=False"],
        kernel_class=GradingKernel,
        outstream_class="__main__.CappedStream",
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
