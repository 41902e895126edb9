"""What each lesson's prose claims, as assertions on the variables that its cells leave behind.

A claim quotes its sentence, and its arguments name the lesson's variables. Unless it says
otherwise it is a mechanism, and must hold on any card and on every shipped profile.
"""

import inspect
import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

import numpy as np

from gpulab import breakdown
from gpulab.experiments import RECORD_VARIABLE
from gpulab.trace import Trace

MOST_NUMBERS, LONGEST_EVIDENCE = 16, 480  # a sweep shows whole: claims compare its points


@dataclass(frozen=True)
class Claim:
    quote: str
    holds: Callable[..., bool]
    real: bool = False  # the model cannot show it
    h100: bool = False  # a figure of that card, on any host
    saved: bool = False  # a figure of our own host: of the saved run, and of the model of it
    without: tuple[str, str] | None = None  # an edit of the lesson that removes the mechanism
    recalled: bool = False  # with no GPU its figures are recordings, which no edit can change

    def applies_to(self, device):
        is_ours = not device.measured or bool(os.environ.get(RECORD_VARIABLE))
        return (
            (device.measured or not self.real)
            and ("H100" in device.name or not (self.h100 or self.saved))
            and (is_ours or not self.saved)
        )


claim = Claim


def claims_of(lesson):
    return import_module(f"tests.claims.lesson_{lesson[:2]}").CLAIMS


def near(value, target, share):
    return abs(value - target) <= share * abs(target)


def epilogue(lesson, only=None):
    return f"from tests.claims import report\nreport({lesson!r}, globals(), {only!r})"


def report(lesson, variables, only=None):
    """Runs in the lesson's kernel. Prints the claims that are false, with their evidence."""
    false = {}
    for each in claims_of(lesson):
        is_wanted = (each.quote in only) if only else each.applies_to(variables["device"])
        if is_wanted:
            evidence = {name: variables[name] for name in inspect.signature(each.holds).parameters}
            if not each.holds(**evidence):
                false[each.quote] = summary(evidence)
    print(json.dumps(false))


def summary(evidence):
    """The shortest come first, so that a long table does not crowd out what it is compared with."""
    shortest_first = sorted(evidence.items(), key=lambda item: len(brief(item[1])))
    return brief(dict(shortest_first))[:LONGEST_EVIDENCE]


def brief(value):
    """A few numbers that stand for a lesson's variable."""
    if isinstance(value, Trace):
        return brief({"ms": value.ms} | {part.name: part.ms for part in breakdown(value)})
    if isinstance(value, dict):
        return "(" + ", ".join(f"{name}: {brief(each)}" for name, each in value.items()) + ")"
    if isinstance(value, set):
        return brief(sorted(value))
    if isinstance(value, list | tuple | np.ndarray):
        if len(value) <= MOST_NUMBERS:
            return "[" + ", ".join(map(brief, value)) + "]"
        if all(isinstance(each, float | np.floating) for each in value):
            return f"median {brief(np.median(value))} of {len(value)}"
        return f"[{brief(value[0])}, {len(value) - 2} more, {brief(value[-1])}]"
    if isinstance(value, float | np.floating):
        return f"{value:.4g}"
    return getattr(value, "__name__", None) or " ".join(str(value).split())
