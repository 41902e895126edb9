"""The model against a real GPU, on programs that calibration does not use."""

import json
from collections.abc import Iterator

import numpy as np

from gpulab import session
from gpulab.colours import COLOURS, INK
from gpulab.plots.picture import finish, new_axes
from tools.bench.results import OUTPUT, Result, python

WORST = {"calibrated in this run": 15, "shipped h100 profile": 25}


def measure() -> Iterator[Result]:
    fresh = OUTPUT / "profile.json"
    python("-m", "gpulab", "calibrate", "-o", str(fresh))
    measured = _time_programs("gpu")
    models = {"calibrated in this run": _time_programs(f"virtual:{fresh}")}
    if "H100" in session.backend().device.name:
        models["shipped h100 profile"] = _time_programs("virtual:h100")

    for name, modelled in models.items():
        errors = np.abs([modelled[program] / ms - 1 for program, ms in measured.items()]) * 100
        label = f"Model, {name}, {len(errors)} programs"
        yield Result(f"{label}: median error", float(np.median(errors)), "%", at_most=10)
        yield Result(f"{label}: worst error", errors.max(), "%", at_most=WORST[name])
        for program in ("200 small ufuncs", "the same, as a graph"):
            error = abs(modelled[program] / measured[program] - 1) * 100
            yield Result(f"Model, {name}: error on {program}", error, "%", at_most=25)
    _write_table(measured, models)
    _write_plot(measured, *list(models.items())[-1])


def _time_programs(device: str) -> dict[str, float]:
    return dict(json.loads(python("-m", "tools.bench.programs", GPULAB_DEVICE=device)))


def _write_table(measured: dict[str, float], models: dict[str, dict[str, float]]) -> None:
    lines = [
        f"| Program | Measured (ms) | {' | '.join(f'Modelled, {name}' for name in models)} |",
        "|---" * (2 + len(models)) + "|",
    ]
    for program, ms in measured.items():
        cells = [f"{m[program]:.3g} ({m[program] / ms - 1:+.0%})" for m in models.values()]
        lines.append(f"| {program} | {ms:.3g} | {' | '.join(cells)} |")
    (OUTPUT / "model.md").write_text("\n".join(lines) + "\n", "utf-8")


def _write_plot(measured: dict[str, float], name: str, modelled: dict[str, float]) -> None:
    x, y = np.array([(ms, modelled[program]) for program, ms in measured.items()]).T
    axes, ends = new_axes(4.6), np.array([x.min() / 1.5, x.max() * 1.5])
    axes.fill_between(ends, ends * 0.75, ends * 1.25, color=COLOURS[None], label="within 25%")
    axes.loglog(ends, ends, color=INK, linewidth=1, label="exact")
    axes.loglog(x, y, "o", color=COLOURS["upload"], label="a program")
    axes.set(xlabel="measured (ms)", ylabel=f"modelled, {name} (ms)", xlim=ends)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
    axes.legend(frameon=False)
    title = f"The model's median error is {np.median(np.abs(y / x - 1)):.0%} over {len(x)} programs"
    finish(axes, title, None, "Modelled against measured times.").save(OUTPUT / "model.png")
