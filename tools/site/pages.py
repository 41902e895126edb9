"""Gathers the site's pages: the lessons as stored, the labs as released, and the manual."""

import html
import shutil
from pathlib import Path

import nbformat

from autograder.course import Course
from autograder.links import unlink
from autograder.notebooks import read_notebook
from autograder.students.release import student_version

# Listed, so that a new folder of answers is not published by default.
COPIED = ["course/*.ipynb", "docs/*.md", "docs/figures/*", "README.md", "LICENSE"]


def gather(course: Course, folder: Path) -> None:
    for path in (path for pattern in COPIED for path in course.root.glob(pattern)):
        copy = folder / path.relative_to(course.root)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    # Not from labs/, where someone may have been working.
    with course.scratch_copy() as scratch:
        for lab in course.labs():
            page = Course(folder).notebook("labs", lab)
            page.parent.mkdir(parents=True)
            nbformat.write(student_version(scratch, lab), page)

    for page in folder.rglob("*.md"):
        text = _without_outside_links(page.read_text("utf-8"), page, folder, course.root)
        page.write_text(text, "utf-8")
    for page in folder.rglob("*.ipynb"):
        notebook = read_notebook(page)
        for cell in notebook.cells:
            if cell.cell_type == "markdown":
                cell.source = _without_outside_links(cell.source, page, folder, course.root)
            for output in cell.get("outputs", []):
                if "image/png" in output.get("data", {}):
                    output.data = {"text/html": _described_figure(output.data)}
        nbformat.write(notebook, page)

    readme = (folder / "README.md").read_text("utf-8")
    (folder / "index.md").write_text(readme + _contents(folder), "utf-8")
    (folder / "README.md").unlink()


def _without_outside_links(text: str, page: Path, folder: Path, root: Path) -> str:
    """A link to answers or source code becomes plain words. A broken one stays, to be reported."""
    original = root / page.relative_to(folder)

    def is_absent(path: str) -> bool:
        return (original.parent / path).exists() and not (page.parent / path).is_file()

    return unlink(text, is_absent).replace("README.md)", "index.md)")


def _described_figure(data: dict[str, str]) -> str:
    """Left to itself, MyST-NB drops the description that each figure carries."""
    description = html.escape(data.get("text/plain", ""))
    return f'<img alt="{description}" src="data:image/png;base64,{data["image/png"].strip()}">'


def _contents(folder: Path) -> str:
    """In reading order, so that each page's Next leads from lesson to lab to next lesson."""
    notebooks = sorted(folder.rglob("*.ipynb"), key=lambda page: (page.stem, page))
    parts = {"The course": notebooks, "Manual": sorted(folder.glob("docs/*.md"))}
    text = ""
    for caption, pages in parts.items():
        names = "\n".join(page.relative_to(folder).as_posix() for page in pages)
        text += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{names}\n```\n"
    return text
