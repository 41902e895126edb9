"""The kernel's command line, read as its admin guide describes."""

import re
from dataclasses import dataclass, field

from gpulab.errors import ConfigError
from gpulab.host.config import c_integer, require_text
from gpulab.units import GiB, KiB, MiB

WORD = re.compile(r'(?:[^\s"]|"[^"]*")+')
GRUB_ASSIGNMENT = re.compile(r"""\s*GRUB_CMDLINE_LINUX(?:_DEFAULT)?=(["'])(.*)\1\s*""")
UNITS = {"": 1, "k": KiB, "m": MiB, "g": GiB}
PAGE_SIZES = (2 * MiB, 1 * GiB)  # on x86-64, where the first is the default
POOL_PARAMETERS = ("hugepagesz", "default_hugepagesz", "hugepages")


@dataclass
class BootLine:
    """`huge_pages` gives the pages reserved for each page size; `parameters` holds the rest."""

    parameters: dict[str, int | str] = field(default_factory=dict)
    huge_pages: dict[int, int] = field(default_factory=dict)


def read_boot_line(text: str) -> BootLine:
    """The parameters themselves, or the line of /etc/default/grub that holds them.

    >>> host.read_boot_line("hugepagesz=1G hugepages=8").huge_pages
    {1073741824: 8}
    """
    text = require_text(text, "The boot line")
    if in_grub := GRUB_ASSIGNMENT.fullmatch(text):
        text = in_grub[2]
    if text.count('"') % 2:
        raise ConfigError("The boot line has a quotation mark that is never closed.")

    pairs = []
    for word in WORD.findall(text):
        if word == "--":  # the rest is for the first process, and not for the kernel
            break
        if word.startswith(("=", "#")) or word.endswith(","):
            raise ConfigError(
                f"The boot line has {word[:40]!r}. It is `name=value` words with spaces between "
                "them, and has no comments, commas between words, or spaces around `=`."
            )
        name, _, value = word.replace('"', "").partition("=")
        pairs.append((name.replace("-", "_"), value))
    return BootLine(
        {name: _number_or_text(value) for name, value in pairs if name not in POOL_PARAMETERS},
        _huge_pages([pair for pair in pairs if pair[0] in POOL_PARAMETERS]),
    )


def _huge_pages(pairs: list[tuple[str, str]]) -> dict[int, int]:
    """A count belongs to the size before it. One with no size before it is of the default size."""
    default, size = PAGE_SIZES[0], None
    counts: dict[int | None, int] = {}
    for name, value in pairs:
        if name == "hugepages":
            if size in counts:
                raise ConfigError(
                    "The boot line counts one page size twice; the second is ignored."
                )
            counts[size] = _page_count(value)
        else:
            size = _page_size(value)
            default = size if name == "default_hugepagesz" else default
    if None in counts:
        counts[default] = counts.pop(None)
    return {size: count for size, count in counts.items() if size and count}


def _page_size(text: str) -> int:
    match = re.match(r"(0x[\da-f]{1,12}|0[0-7]{0,12}|[1-9][0-9]{0,11})([kmg]?)", text.lower(), re.A)
    size = c_integer(match[1]) * UNITS[match[2]] if match else 0
    if size not in PAGE_SIZES:
        raise ConfigError(f"{text[:40]!r} is not a huge page size. On x86-64 they are 2M and 1G.")
    return size


def _page_count(text: str) -> int:
    """A number, or a number for each node: `0:8,1:8`."""
    if not re.fullmatch(r"\d{1,9}|\d+:\d{1,9}(,\d+:\d{1,9})*", text):
        raise ConfigError(f"hugepages takes a number of pages, and is given {text[:40]!r}.")
    return sum(int(part.rpartition(":")[2]) for part in text.split(","))


def _number_or_text(value: str) -> int | str:
    try:
        return c_integer(value)
    except ValueError:
        return value
