"""Keeps what a student's cells show small, and keeps it from acting in an instructor's browser."""

import re
from typing import Any

from nbformat import NotebookNode, v4

from gpulab.units import MiB

MOST_CHARACTERS = 20_000  # for each cell
MOST_OUTPUTS = 100  # for each cell
MOST_PICTURE_BYTES = 20 * MiB  # for the notebook, as base64
CUT = "\n[The rest of this cell's output was cut.]\n"
TAG_OR_ODD_LINK = re.compile(
    r"<(?=[A-Za-z/!?])|\](?=[(:])"
    r"(?!.\s*(https?://|attachment:|data:image/(png|jpeg);base64,|[\w./#-]+\)))"
)
BASE64 = re.compile(r"[A-Za-z0-9+/=\s]+")


def inert_markdown(text: str) -> str:
    """A zero-width space undoes a tag or a link, and unlike `&lt;` is unseen in code too."""
    return TAG_OR_ODD_LINK.sub("\\g<0>\N{ZERO WIDTH SPACE}", text)


def pictures_in(bundle: dict[str, Any]) -> dict[str, str]:
    kinds = [kind for kind in ("image/png", "image/jpeg") if isinstance(bundle.get(kind), str)]
    return {kind: bundle[kind] for kind in kinds if BASE64.fullmatch(bundle[kind])}


def error_output(name: str, message: str, traceback: list[str] | None = None) -> NotebookNode:
    lines = "\n".join(traceback or [message])[-MOST_CHARACTERS:].splitlines()
    return v4.new_output("error", ename=name, evalue=message[:MOST_CHARACTERS], traceback=lines)


class Collector:
    """Gathers one cell's outputs from the kernel's messages: text and pictures, no HTML."""

    def __init__(self, picture_bytes_left: int) -> None:
        self.outputs: list[NotebookNode] = []
        self.picture_bytes_left = picture_bytes_left
        self._characters_left = MOST_CHARACTERS
        self._full = False

    def add(self, kind: str, content: dict[str, Any]) -> None:
        if self._full or kind not in ("stream", "display_data", "execute_result"):
            return
        data = content.get("data", {})
        whole = str(content["text"] if kind == "stream" else data.get("text/plain", ""))
        text, pictures = whole[: self._characters_left], pictures_in(data)
        self._characters_left -= len(text)
        self.picture_bytes_left -= sum(map(len, pictures.values()))
        too_many_pictures = bool(pictures) and self.picture_bytes_left < 0

        if kind == "stream":
            self._print(text)
        elif not too_many_pictures:
            self.outputs.append(v4.new_output(kind, data={"text/plain": text} | pictures))
        if text != whole or too_many_pictures or len(self.outputs) >= MOST_OUTPUTS:
            self._print(CUT)
            self._full = True

    def _print(self, text: str) -> None:
        # All of it as stdout, because nbgrader takes a warning on stderr for a failed test.
        if self.outputs and self.outputs[-1].output_type == "stream":
            self.outputs[-1].text += text
        else:
            self.outputs.append(v4.new_output("stream", name="stdout", text=text))
