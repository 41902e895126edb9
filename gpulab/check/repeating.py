"""A check that an answer can be called again and again, as real callers do."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gpulab.check import verdicts
from gpulab.check.comparing import Expectation
from gpulab.check.inputs import Placed
from gpulab.check.jobs import DeviceValues
from gpulab.check.running import Answer, name_of, outcome_of

ADVICE = (
    "Does it keep something from one call to the next, such as a list or a buffer, "
    "or write its result into an argument?"
)
SAME_AGAIN = "A second call with the same arguments gives something else. Does it change them?"


def repeats(
    answer: Answer,
    arguments: tuple[Any, ...],
    others: tuple[Any, ...],
    *,
    reread: str = "",
    name: str | None = None,
    rtol: float = 1e-5,
) -> None:
    """`answer(*arguments)` gives the same when calls with `others` come before and after it.

    It is then given the very same objects again, and last of all, arrays of the same shapes
    with other values.

    >>> check.repeats(double, (data,), (data[:10],))
    Passed: double can be called again.
    """
    name = name or name_of(answer)
    alone = outcome_of(answer, arguments, name, reread)
    calls = others, arguments, others, _with_other_values(arguments)
    between = outcome_of(partial(_between, answer), calls, name, reread)
    assert between.trace is not None
    first, again = (
        Expectation(rtol=rtol).difference(_on_host(value), _on_host(alone.value), "The result")
        for value in between.value
    )
    if problem := verdicts.first_hazard(between.trace) or first:
        diagnosis = f"It is right alone, and not between other calls. {ADVICE}\n{problem}"
        raise verdicts.failed(name, diagnosis, reread)
    if again:
        raise verdicts.failed(name, f"{SAME_AGAIN}\n{again}", reread)
    print(f"Passed: {name} can be called again.")


def _with_other_values(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_with_other_values, value))
    if isinstance(value, Placed):
        return replace(value, values=_with_other_values(value.values))
    if isinstance(value, np.ndarray):
        return (np.flip(value) + 1).astype(value.dtype)
    return value


def _between(answer: Answer, before: Any, ours: Any, after: Any, last: Any) -> list[Any]:
    """The results of the two calls with `ours`."""
    import cupy as cp

    results = []
    for arguments in (before, ours, after, ours, last):
        results.append(answer(*arguments))
        cp.cuda.Device().synchronize()
    return [results[1], results[3]]


def _on_host(value: Any) -> Any:
    if isinstance(value, list):
        return [_on_host(item) for item in value]
    if isinstance(value, dict):
        return {key: _on_host(item) for key, item in value.items()}
    return value.values if isinstance(value, DeviceValues) else value
