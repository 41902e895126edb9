"""The ways to run an answer: under rules, against examples, for its value or for its trace."""

import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Real
from typing import Any

from gpulab import notebook, session
from gpulab import profile as profiles
from gpulab.check import pickling, verdicts
from gpulab.check.comparing import Expectation, show
from gpulab.check.jobs import Job, Limits, Outcome
from gpulab.check.launcher import cell_sources, run_job
from gpulab.check.rules import BrokenRuleError, Run
from gpulab.check.targets import RealTarget, VirtualTarget
from gpulab.errors import CannotGradeError, ConfigError, GpuLabError, UnsupportedError
from gpulab.trace import Trace
from gpulab.units import counted

LIMITS = Limits()

Answer = Callable[..., Any]


@contextmanager
def run(
    answer: Answer,
    *arguments: Any,
    reread: str = "",
    name: str | None = None,
    profile: str = "h100",
    warm_up: bool = False,
) -> Iterator[Run]:
    """Call `answer(*arguments)` on the virtual GPU; the `with` block states the rules.

    An error or a hazard fails at once. `warm_up` makes one call first that is not timed.

    >>> with check.run(double, data, reread="lesson 02, section 4") as run:
    ...     run.returns(2 * data)
    Passed: double: right values, no hazard (modelled ...).
    """
    name = name or name_of(answer)
    job, target = _check_job(answer, [arguments], name, warm_up), _virtual(profile)
    outcome = _returned(job, target, name, reread)
    trace = outcome.trace
    assert trace is not None
    finished = Run(outcome, trace, lambda **changes: run_job(job, replace(target, **changes))[0])
    try:
        finished.require(not trace.hazards, verdicts.first_hazard(trace))
        yield finished
    except BrokenRuleError as broken:
        verdicts.show_timeline(finished._to_draw(trace), f"Your {name}, as graded")
        _show_on_real_gpu(job, name, finished)
        raise verdicts.failed(name, str(broken), reread) from None
    met = dict.fromkeys([*finished.met, "no hazard"])  # a rule may be stated twice
    print(f"Passed: {name}: {', '.join(met)} ({trace.label}).")
    _show_on_real_gpu(job, name, finished)


def examples(
    answer: Answer,
    cases: Sequence[tuple[tuple[Any, ...], Any]],
    *,
    reread: str = "",
    name: str | None = None,
    rtol: float = 1e-3,
    hint: str = "",
) -> None:
    """For a calculation: each case is the arguments, and the result that they should give.

    >>> check.examples(abs, [((-2,), 2)])
    Passed: abs: 1 example.
    """
    name = name or name_of(answer)
    none_is_a_result = any(expected is None for _, expected in cases)
    expectation = Expectation(rtol=rtol, atol=1e-12, none_is_a_result=none_is_a_result, hint=hint)
    for call, result, expected, printed in _results(answer, cases, name, reread):
        difference = expectation.difference(result, expected, call)
        if difference:
            _echo(printed)
            raise verdicts.failed(name, difference, reread)
    print(f"Passed: {name}: {counted(len(cases), 'example')}.")


def judged(
    answer: Answer,
    cases: Sequence[tuple[tuple[Any, ...], Any]],
    judge: Callable[[Any, Any], None],
    *,
    reread: str = "",
    name: str | None = None,
) -> None:
    """For a task with many right answers: each case is the arguments, and what is wanted.

    `judge(result, wanted)` states the rules with `require`.

    >>> check.judged(abs, [((-2,), 1)], lambda got, least: check.require(got > least, "Low."))
    Passed: abs: 1 case.
    """
    name = name or name_of(answer)
    for call, result, wanted, printed in _results(answer, cases, name, reread):
        try:
            judge(result, wanted)
        except (BrokenRuleError, ConfigError) as broken:
            _echo(printed)
            raise verdicts.failed(name, f"In {call}:\n{broken}", reread) from None
    print(f"Passed: {name}: {counted(len(cases), 'case')}.")


def require(condition: object, diagnosis: str) -> None:
    """One rule of a judge.

    >>> check.require(data.size <= 1000, "It is too long.")
    """
    if not condition:
        raise BrokenRuleError(diagnosis)


def _results(
    answer: Answer, cases: Sequence[tuple[tuple[Any, ...], Any]], name: str, reread: str
) -> Iterator[tuple[str, Any, Any, str]]:
    """For each case: the call as text, its result, what was expected, and what it printed."""
    if not cases:
        raise ValueError("a check needs at least one case")
    job = _check_job(answer, [arguments for arguments, _ in cases], name)
    outcomes = _outcomes(job, _virtual())
    for (arguments, expected), outcome in zip(cases, outcomes, strict=False):
        call = f"{name_of(answer)}({', '.join(map(show, arguments))})"
        if outcome.failure:
            _echo(outcome.printed)
            raise verdicts.did_not_return(name, outcome.failure, reread, f"In {call}:\n")
        yield call, outcome.value, expected, outcome.printed


def value_of(answer: Answer, reread: str) -> Any:
    """What an answer with no arguments returns."""
    return outcome_of(answer, (), name_of(answer), reread).value


def outcome_of(answer: Answer, arguments: tuple[Any, ...], name: str, reread: str) -> Outcome:
    """Of one call, which must return."""
    return _returned(_check_job(answer, [arguments], name), _virtual(), name, reread)


def simulate(
    function: Answer, *arguments: Any, profile: str = "h100", warm_up: bool = False
) -> Trace:
    """Run a function on the virtual GPU, even from a real one, for its trace and its hazards.

    >>> check.simulate(double, data, profile="v100").hazards
    []
    """
    name = name_of(function)
    (outcome,) = _outcomes(_job(function, [arguments], name, warm_up), _virtual(profile))
    if outcome.failure:
        where = f"\n  at {outcome.failure.site}" if outcome.failure.site else ""
        raise GpuLabError(f"{name} could not be simulated. {outcome.failure.message}{where}")
    assert outcome.trace is not None
    return outcome.trace


def name_of(answer: Answer) -> str:
    return str(getattr(getattr(answer, "func", answer), "__name__", "the answer"))


def _check_job(answer: Answer, calls: list[Any], name: str, warm_up: bool = False) -> Job:
    """A check counts towards the lab's progress, where a bare simulation does not."""
    notebook.checked_in_this_cell.add(name)
    return _job(answer, calls, name, warm_up)


def _job(answer: Answer, calls: list[Any], name: str, warm_up: bool = False) -> Job:
    session.backend()  # fails clearly if the set-up cell has not run
    try:
        packed = pickling.pack((answer, calls))
    except UnsupportedError as error:
        raise verdicts.failed(name, str(error), "") from None
    except (pickle.PicklingError, TypeError, RecursionError) as error:
        diagnosis = (
            f"It uses a variable that cannot be copied to the check's own process ({error}). "
            "Create that object inside your function."
        )
        raise verdicts.failed(name, diagnosis, "") from None
    return Job(packed, cell_sources(), warm_up)


def _virtual(profile: str = "h100") -> VirtualTarget:
    return VirtualTarget(profiles.load(profile), LIMITS)


def _returned(job: Job, target: VirtualTarget, name: str, reread: str) -> Outcome:
    (outcome,) = _outcomes(job, target)
    _echo(outcome.printed)
    if outcome.failure:
        raise verdicts.did_not_return(name, outcome.failure, reread)
    return outcome


def _outcomes(job: Job, target: VirtualTarget) -> list[Outcome]:
    outcomes = run_job(job, target)
    failure = outcomes[-1].failure
    if failure and failure.cause.cannot_grade:
        raise CannotGradeError(f"This cannot be graded here. {failure.message}")
    return outcomes


def _echo(printed: str) -> None:
    if printed:
        print(f"Your code printed:\n{printed.rstrip()}")


def _show_on_real_gpu(job: Job, name: str, graded: Run) -> None:
    """For no points, so nothing here may raise. Nobody is watching when nbgrader runs."""
    if not session.backend().device.measured or "NBGRADER_EXECUTION" in os.environ:
        return
    (outcome,) = run_job(replace(job, warm_up=True), RealTarget())
    if outcome.failure or outcome.trace is None:
        problem = outcome.failure.message if outcome.failure else ""
        print(f"On your GPU, for no points, it did not finish. {problem}")
        return
    difference = graded.value_difference(outcome.value) if graded.value_difference else None
    values = f"; {difference}" if difference else "."
    times = _reported_times(outcome.value, graded)
    print(f"On your GPU, for no points: {times}{outcome.trace.ms:.3f} ms{values}")
    title = f"Your {name} on your own GPU, for no points"
    verdicts.show_timeline(graded._to_draw(outcome.trace), title)


def _reported_times(value: Any, graded: Run) -> str:
    """An answer that is a time belongs to its machine, so it is shown and not judged."""
    if isinstance(value, dict):
        return "".join(f"{name} {ms:.3g}, " for name, ms in value.items() if name.endswith("_ms"))
    is_a_time = graded.value_difference is None and isinstance(graded.value, Real)
    if is_a_time and isinstance(value, Real):
        return f"result {value:.3g} (modelled: {graded.value:.3g}), "
    return ""
