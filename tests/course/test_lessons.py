"""The lessons as committed, and as they run with no GPU."""

import json
import re
import shutil
import subprocess
import sys

import nbformat
import pytest

from gpulab import profile
from tests import claims
from tools.lessons import LESSONS, ROOT, code_hash, execute

FOLDED = "jp-MarkdownHeadingCollapsed"
# Drawing is much of a lesson's time, and the run on the default profile has tested it.
NO_DRAWING = "from matplotlib.figure import Figure\nFigure.savefig = lambda *args, **kwargs: None"
each_lesson = pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)


def as_committed(path):
    """Running a lesson in JupyterLab replaces its outputs, and that must not fail a test."""
    command = ["git", "show", f"HEAD:./{path.relative_to(ROOT).as_posix()}"]
    shown = shutil.which("git") and subprocess.run(command, cwd=ROOT, capture_output=True)
    return (shown.stdout if shown and shown.returncode == 0 else path.read_bytes()).decode()


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def with_each_cell_twice(notebook):
    sources = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    notebook.cells = [nbformat.v4.new_code_cell(source) for source in sources for _ in range(2)]
    return notebook


def prose(notebook):
    return "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")


@each_lesson
def test_its_claims_hold_on_the_virtual_gpu_with_every_cell_run_twice(path, tmp_path):
    notebook = with_each_cell_twice(nbformat.read(path, as_version=4))
    notebook, false_claims = execute(notebook, "virtual", tmp_path, claims.epilogue(path.stem))
    assert json.loads(false_claims) == {}
    assert not [output for output in outputs(notebook) if output.get("name") == "stderr"]
    assert "measured on NVIDIA" not in json.dumps(outputs(notebook))


# The others time the host, or recall a real GPU's figures, so a profile changes nothing in them.
MODELLED = [path for path in LESSONS if path.stem[:2] not in ("07", "08", "09", "13")]


def slow_host(folder):
    """Our card, with calls that cost 2.5 times as much. A sweep must still reach its bend."""
    ours = json.loads(profile.load("h100").to_json())
    calls = {call: 2.5 * us for call, us in ours["calls"].items()}
    path = folder / "slow-host.json"
    path.write_text(json.dumps(ours | {"name": "card on a slow host", "calls": calls}))
    return path


@pytest.mark.parametrize("name", [*sorted(set(profile.shipped_names()) - {"h100"}), "slow host"])
@pytest.mark.parametrize("path", MODELLED, ids=lambda path: path.stem)
def test_its_mechanisms_hold_on_another_machine(path, name, tmp_path):
    name = slow_host(tmp_path) if name == "slow host" else name
    notebook = nbformat.read(path, as_version=4)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(NO_DRAWING))
    _, false_claims = execute(notebook, f"virtual:{name}", tmp_path, claims.epilogue(path.stem))
    assert json.loads(false_claims) == {}


@pytest.mark.parametrize(
    "path", [p for p in LESSONS if FOLDED in p.read_text("utf-8")], ids=lambda path: path.stem
)
def test_it_needs_no_name_from_a_folded_section(path):
    shown, folded, folded_level = [], [], None
    for cell in nbformat.read(path, as_version=4).cells:
        heading = cell.cell_type == "markdown" and re.match("#+", cell.source)
        if cell.metadata.get(FOLDED):
            folded_level = len(heading[0])
        elif heading and folded_level and len(heading[0]) <= folded_level:
            folded_level = None
        elif cell.cell_type == "code":
            (folded if folded_level else shown).append(cell.source.replace("%pip", "# "))
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "--select=F821", "-"]
    done = subprocess.run(command, input="\n".join(shown), capture_output=True, encoding="utf-8")
    assert folded
    assert done.returncode == 0, done.stdout


@each_lesson
def test_its_outputs_came_from_a_real_gpu_running_this_code(path):
    notebook = nbformat.reads(as_committed(path), as_version=4)
    stamp = notebook.metadata.get("gpulab", {})
    assert stamp.get("code_sha256") == code_hash(notebook), "run `make record` on a real GPU"
    assert outputs(notebook)[0].text.startswith("Using a real GPU")
    assert not [
        o for o in outputs(notebook) if o.output_type == "error" or o.get("name") == "stderr"
    ]


@each_lesson
def test_every_claim_quotes_the_lesson(path):
    text = "\n".join(cell.source for cell in nbformat.read(path, as_version=4).cells)
    assert claims.claims_of(path.stem)
    assert [each.quote for each in claims.claims_of(path.stem) if each.quote not in text] == []
    edits = [each.without[0] for each in claims.claims_of(path.stem) if each.without]
    assert [old for old in edits if old not in text] == []


@each_lesson
def test_it_has_every_part_of_a_lesson(path):
    notebook = nbformat.reads(as_committed(path), as_version=4)
    for part in ("**Predict.**", "## Check yourself", "<details>", "## Sources"):
        assert part in prose(notebook)
    assert any("plots.what_if(" in cell.source for cell in notebook.cells)
    figures = [o.data for o in outputs(notebook) if "image/png" in o.get("data", {})]
    assert len(figures) >= 3
    assert all(figure["text/plain"].startswith("Figure: ") for figure in figures)


@pytest.mark.parametrize(
    "path",
    [*LESSONS, *ROOT.glob("solutions/*/*.ipynb"), *ROOT.glob("docs/*.md"), ROOT / "README.md"],
    ids=lambda path: str(path.relative_to(ROOT)),
)
def test_links_lead_somewhere_and_no_machine_path_shows(path):
    text = as_committed(path)
    assert not re.search(
        r"site-packages/|/tmp/|/home/|/root/", re.sub(r'("image/png": "|base64,)[^"]*', "", text)
    )
    if path.suffix == ".ipynb":
        text = prose(nbformat.reads(text, as_version=4))
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", text)
    assert [target for target in targets if not (path.parent / target).exists()] == []
