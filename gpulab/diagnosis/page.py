"""A diagnosis as HTML, for a notebook or as a page. It has no script, and fetches nothing."""

from base64 import b64encode
from collections.abc import Iterator
from html import escape

from gpulab.diagnosis import text
from gpulab.diagnosis.drawing import Timeline, View, as_svg
from gpulab.diagnosis.fault import duration
from gpulab.diagnosis.report import Diagnosis, Finding, GpuDiagnosis
from gpulab.units import printable

STEPS_IN_A_CLOSE_UP = 80
CELL = 'style="text-align: left; vertical-align: top; overflow-wrap: anywhere"'
PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>What to change in this run</title>
<style>
body {{ font: 16px/1.45 system-ui, sans-serif; color: #222; background: white;
       max-width: 58rem; margin: auto; padding: 1rem }}
table {{ border-collapse: collapse; width: 100% }}
th, td {{ border-top: 1px solid #ddd; padding: 0.6rem 0.8rem 0.6rem 0 }}
td p {{ margin: 0 0 0.4rem }}
code {{ background: #f3f3f3; font-size: 0.9em }}
@media screen and (max-width: 40rem) {{
  thead {{ display: none }}
  td {{ display: block }}
  td + td {{ border: 0; padding-top: 0 }}
  img {{ min-width: 40rem }}
}}
</style>
<h1>What to change in this run</h1>
{body}
<p><small>Made by <code>gpulab diagnose</code>. The lessons are those of the course
<i>Feeding the GPU</i>.</small></p>
</html>
"""


def whole_page(diagnosis: Diagnosis) -> str:
    return PAGE.format(body=as_html(diagnosis))


def as_html(diagnosis: Diagnosis) -> str:
    parts = [part for gpu in diagnosis.gpus for part in _findings(gpu, diagnosis.measured)]
    parts += [f"<p><b>Note.</b> {_with_code(note)}</p>" for note in diagnosis.notes]
    parts += [part for gpu in diagnosis.gpus for part in _timelines(gpu, diagnosis.measured)]
    # These classes stop Jupyter from reading a name with dollar signs as mathematics.
    return "\n".join(['<div class="tex2jax_ignore mathjax_ignore">', *parts, "</div>"])


def _findings(gpu: GpuDiagnosis, measured: bool) -> Iterator[str]:
    yield f"<h3>{_plain(text.heading(gpu, measured))}</h3><p>{_plain(text.overview(gpu))}</p>"
    if gpu.findings:
        headings = "".join(f"<th {CELL}>{each}</th>" for each in ("Finding", "Seen", "What to do"))
        yield f'<table style="table-layout: fixed; width: 100%"><thead><tr>{headings}</tr></thead>'
        yield from (_row(finding, gpu) for finding in gpu.findings)
        yield "</table>"
    yield f"<p><b>{_plain(text.conclusion(gpu))}</b></p>"


def _row(finding: Finding, gpu: GpuDiagnosis) -> str:
    cells = [
        [
            f"<b>{finding.title}</b>",
            f"Saves {text.saving(finding, gpu)}",
            f"<code>{finding.kind}</code>, lesson {finding.lesson}",
        ],
        [
            _with_code(finding.evidence),
            *(f"<code>{_plain(at)}</code>" for at in text.places(finding)),
        ],
        [_with_code(finding.remedy)],
    ]
    paragraphs = ["".join(f"<p>{each}</p>" for each in cell) for cell in cells]
    return "<tr>" + "".join(f"<td {CELL}>{each}</td>" for each in paragraphs) + "</tr>"


def _timelines(gpu: GpuDiagnosis, measured: bool) -> Iterator[str]:
    timelines = [Timeline(graph) for graph in gpu.graphs[: 1 + bool(gpu.findings)]]
    titles = [f"As it was ({'measured' if measured else 'modelled'})", "Predicted, with all mended"]
    views = [
        View(f"{title}: {duration(each.replay.total_ns)}", each)
        for title, each in zip(titles, timelines, strict=False)
    ]
    caption = f"GPU {gpu.index}, the whole run. A bar's height is the share of that time in use."
    yield _figure(caption, views, timelines[0].replay.total_ns)

    # Steps keep their places when a graph is mended, so both views can begin at the same one.
    starts_ns = sorted((start, i) for i, (start, _) in enumerate(timelines[0].replay.calls))
    if len(starts_ns) > 3 * STEPS_IN_A_CLOSE_UP:
        middle = len(starts_ns) // 2
        (from_ns, step), (until_ns, _) = starts_ns[middle], starts_ns[middle + STEPS_IN_A_CLOSE_UP]
        views = [
            View(title, each, each.replay.calls[step][0])
            for title, each in zip(titles, timelines, strict=False)
        ]
        caption = (
            f"A close-up of {duration(until_ns - from_ns)}, from about halfway through the run."
        )
        yield _figure(caption, views, until_ns - from_ns)


def _figure(caption: str, views: list[View], length_ns: int) -> str:
    picture = b64encode(as_svg(views, length_ns).encode()).decode()
    description = "Timelines of the host and the GPU. " + ". ".join(v.title for v in views)
    return (
        f'<p>{caption}</p><div style="overflow-x: auto"><img style="max-width: 100%" '
        f'alt="{description}." src="data:image/svg+xml;base64,{picture}"></div>'
    )


def _plain(words: str) -> str:
    return escape(printable(words))


def _with_code(words: str) -> str:
    """Our own sentences mark code with backticks."""
    pieces = _plain(words).split("`")
    return "".join(f"<code>{each}</code>" if i % 2 else each for i, each in enumerate(pieces))
