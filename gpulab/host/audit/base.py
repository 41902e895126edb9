"""What the audit says about one setting, and the helpers that every setting shares."""

import re
import shlex
from dataclasses import dataclass
from typing import Literal

from gpulab.host.files import HostFiles

Workload = Literal["inference", "training"]
# "test": worth an experiment. "watch": a limit that matters only once its symptom appears.
Status = Literal["test", "watch", "ok", "unavailable"]


@dataclass(frozen=True)
class Finding:
    """`value` is what was found; `apply` and `undo` are for a person with root to run."""

    status: Status
    value: str
    why: str
    test: str = ""
    apply: str = ""
    undo: str = ""


class UnavailableError(Exception):
    """The host does not have this setting, or does not show it. The message says which."""


def text_at(host: HostFiles, path: str, absent: str = "") -> str:
    text = host.read(path)
    if text is None:
        raise UnavailableError(f"{path} is absent or unreadable. {absent}".strip())
    return text.strip()


def matching(pattern: str, text: str, path: str) -> re.Match[str]:
    """Values end up in commands, so each must look like what the kernel writes."""
    found = re.fullmatch(pattern, text.strip(), re.ASCII)
    if found is None:
        raise UnavailableError(f"{path} holds {text[:40]!r}, which Linux would not write there.")
    return found


def number_at(host: HostFiles, path: str, absent: str = "") -> int:
    return int(matching(r"\d{1,20}", text_at(host, path, absent), path)[0])


def chosen_at(host: HostFiles, path: str, absent: str = "") -> str:
    """The word in brackets, as in `always [madvise] never`."""
    return matching(r"[\w+ ]*\[([\w+]+)\][\w+ ]*", text_at(host, path, absent), path)[1]


def sysctl_path(key: str) -> str:
    return "/proc/sys/" + key.replace(".", "/")


def sysctl_number(host: HostFiles, key: str, absent: str = "") -> int:
    return number_at(host, sysctl_path(key), absent)


def apply_and_undo(key: str, new: object, old: object) -> tuple[str, str]:
    """The commands for a sysctl setting."""
    apply, undo = (f"sysctl -w {shlex.quote(f'{key}={value}')}" for value in (new, old))
    return apply, undo
