"""Keeps a test cell's names from replacing a student's own helpers of the same name.

A student's notebook has one namespace, where the grader has two. So we keep what a test cell is
about to replace, and give it back to the functions of the other cells when they are sent to a
check.
"""

import functools
import linecache
import symtable
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

TEST_HEADING = "# Run this cell to check your answer.\n"
KEPT_AS = "_gpulab_names"


@dataclass
class _Names:
    of_tests: set[str] = field(default_factory=set)
    replaced: dict[str, Any] = field(default_factory=dict)


def names_bound_by(source: str) -> set[str]:
    symbols = symtable.symtable(source, "<cell>", "exec").get_symbols()
    return {each.get_name() for each in symbols if each.is_assigned() or each.is_imported()}


def before_cell(source: str, namespace: dict[str, Any]) -> None:
    """Note which names this cell is about to bind."""
    try:
        bound = names_bound_by(source)
    except SyntaxError:  # the cell itself will say so
        return
    names = namespace.setdefault(KEPT_AS, _Names())
    if source.startswith(TEST_HEADING):
        for name in (bound - names.of_tests) & namespace.keys():
            names.replaced[name] = namespace[name]
        names.of_tests |= bound
    else:
        for name in bound:
            names.replaced.pop(name, None)
        names.of_tests -= bound


class Unshadowed:
    """Copies functions into one namespace, in which no test cell has replaced anything."""

    def __init__(self) -> None:
        self._namespace: dict[str, Any] = {}

    def copy_of(self, function: FunctionType) -> FunctionType:
        """A function that needs no copy is returned as it is."""
        names = function.__globals__.get(KEPT_AS)
        if not names or not names.replaced:
            return function
        if linecache.getline(function.__code__.co_filename, 1) == TEST_HEADING:
            return function
        self._namespace = self._namespace or function.__globals__ | names.replaced
        copy = FunctionType(function.__code__, self._namespace, closure=function.__closure__)
        for part in (*functools.WRAPPER_ASSIGNMENTS, "__defaults__", "__kwdefaults__", "__dict__"):
            setattr(copy, part, getattr(function, part))
        return copy
