"""Programs with planted faults, for measuring what `gpulab diagnose` predicts.

Each is a function that sets up, and returns its loop. Its parameters are its faults, named as the
findings are; with one set to False, it is the twin in which that fault is mended. A comment marks
the line that each finding should name. A program with no parameter is healthy.
"""

import inspect
from collections.abc import Callable
from types import ModuleType

Loop = Callable[[], object]
Program = Callable[..., Loop]


def programs_in(module: ModuleType) -> dict[str, Program]:
    functions = inspect.getmembers(module, inspect.isfunction)
    return {
        name: function
        for name, function in functions
        if function.__module__ == module.__name__ and not name.startswith("_")
    }


def faults_of(program: Program) -> list[str]:
    return list(inspect.signature(program).parameters)
