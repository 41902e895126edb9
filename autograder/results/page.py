"""A feedback page: nbgrader's own, as one file that reads offline and on a phone."""

import html
import re
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import jinja2
from latex2mathml.converter import convert_to_element
from nbconvert.exporters import HTMLExporter, TemplateExporter
from nbconvert.filters import DataTypeFilter, Highlight2HTML
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat import NotebookNode
from nbgrader.preprocessors import ClearHiddenTests, NbGraderPreprocessor
from traitlets import default

from autograder.gradebook.scores import Standing
from autograder.links import unlink
from autograder.notebooks import error_of, exercise_name, is_test

# A student writes some of the TeX, and \href and \style would reach the instructor's browser.
HARMLESS_ATTRIBUTES = "display mathvariant stretchy fence form accent width linethickness".split()
COMMENT_ENTRY = re.compile(r'<li><a href="#comment-([^"]+)">Comment</a></li>')


class ShowStanding(NbGraderPreprocessor):
    """After nbgrader's GetGrades, whose late penalty dates from the last autograde."""

    def preprocess(self, nb: NotebookNode, resources: Any) -> tuple[NotebookNode, Any]:
        standing: Standing = resources["standing"]
        shown = resources["nbgrader"]
        penalty = standing.late_penalties[shown["notebook"]]
        before_any_penalty = shown["score"] + shown["late_penalty"]
        shown.update(score=max(0.0, before_any_penalty - penalty), late_penalty=penalty)
        return nb, resources


class HideHiddenTests(ClearHiddenTests):
    """The diagnosis, without the hidden tests or a traceback through them."""

    def preprocess_cell(self, cell: NotebookNode, resources: Any, index: int) -> tuple[Any, Any]:
        if not is_test(cell):
            return cell, resources
        if (error := error_of(cell)) and error.evalue:
            error.traceback = error.evalue.splitlines()
        elif error:
            error.traceback = [error.ename]
        return super().preprocess_cell(cell, resources, index)


class RemoveDeadLinks(NbGraderPreprocessor):
    """The page travels alone, so a link to a lesson becomes its name."""

    def preprocess_cell(self, cell: NotebookNode, resources: Any, index: int) -> tuple[Any, Any]:
        if cell.cell_type == "markdown":
            cell.source = unlink(cell.source, lambda path: True)
        return cell, resources


class FeedbackExporter(HTMLExporter):
    @default("extra_loaders")
    def _our_templates_first(self) -> list[jinja2.BaseLoader]:
        return [jinja2.FileSystemLoader(Path(__file__).with_name("page_templates"))]

    def from_notebook_node(self, nb: NotebookNode, resources: Any = None, **options: Any) -> Any:
        """HTMLExporter's own parses the finished page again, which takes longer than making it."""
        self.register_filter("highlight_code", _highlighted)
        self.register_filter("filter_data_type", DataTypeFilter(parent=self))
        page, resources = TemplateExporter.from_notebook_node(self, nb, resources, **options)
        return _with_comments_apart(page), resources

    @jinja2.pass_context
    def markdown2html(self, context: Any, source: str) -> str:
        attachments = context.get("cell", {}).get("attachments", {})
        return MarkdownWithMath(MathMLRenderer(False, attachments=attachments)).render(source)


class MathMLRenderer(IPythonRenderer):
    """Browsers draw MathML themselves. MathJax would come from the network."""

    def block_math(self, body: str) -> str:
        return mathml(body, "block")

    def inline_math(self, body: str) -> str:
        return mathml(body, "inline")


def _with_comments_apart(page: str) -> str:
    """nbgrader's contents number each comment among the tests, and do not say what it is on."""
    contents, end, rest = page.partition("</ol>")
    links = [
        f'<a href="#comment-{cell}">{exercise_name(cell)}</a>'
        for cell in COMMENT_ENTRY.findall(contents)
    ]
    comments = f"<p>Comments on: {', '.join(links)}</p>" if links else ""
    return COMMENT_ENTRY.sub("", contents) + end + comments + rest


def _highlighted(source: str, language: str | None = None, metadata: Any = None) -> str:
    return _as_html(source)


@lru_cache(256)  # most cells are the same for the whole class
def _as_html(source: str) -> str:
    return str(Highlight2HTML(pygments_lexer="ipython3")(source))


def mathml(tex: str, display: str) -> str:
    try:
        formula = convert_to_element(tex, display=display)
    except Exception:  # its errors for broken TeX share no class
        return f"<code>{html.escape(tex)}</code>"
    for part in formula.iter():
        part.text = html.unescape(part.text or "")  # it leaves symbols as &#x000D7;
        part.attrib = {
            name: part.attrib[name] for name in HARMLESS_ATTRIBUTES if name in part.attrib
        }
    return ElementTree.tostring(formula, "unicode", method="html")
