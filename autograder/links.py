"""Relative links, for copies of the course that lack some of its files."""

import re
from collections.abc import Callable

LINK = re.compile(r"(?<!!)\[(?P<text>[^\[\]]*)\]\((?![a-z]+:|#)(?P<path>[^)#\s]+)[^)]*\)")


def unlink(markdown: str, is_absent: Callable[[str], bool]) -> str:
    """A link to a path that is absent becomes plain words."""
    return LINK.sub(lambda link: link["text"] if is_absent(link["path"]) else link[0], markdown)
