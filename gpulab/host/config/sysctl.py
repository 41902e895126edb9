"""Files in sysctl.d, read as sysctl.d(5) describes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from posixpath import basename

from gpulab.errors import ConfigError
from gpulab.host.config import c_integer, require_text

Value = int | list[int] | str
LARGEST_INT, LARGEST_LONG = 2**31 - 1, 2**63 - 1
# The settings that the course names: how many numbers each takes, and the largest.
NUMERIC = {
    "fs.aio-max-nr": (1, LARGEST_LONG),
    "fs.file-max": (1, LARGEST_LONG),
    "fs.inotify.max_user_instances": (1, LARGEST_INT),
    "fs.inotify.max_user_watches": (1, LARGEST_INT),
    "fs.nr_open": (1, LARGEST_INT),
    "kernel.numa_balancing": (1, 3),
    "net.core.rmem_max": (1, LARGEST_INT),
    "net.core.somaxconn": (1, LARGEST_INT),
    "net.core.wmem_max": (1, LARGEST_INT),
    "net.ipv4.tcp_rmem": (3, LARGEST_INT),
    "net.ipv4.tcp_wmem": (3, LARGEST_INT),
    "vm.max_map_count": (1, LARGEST_INT),
    "vm.nr_hugepages": (1, LARGEST_LONG),
    "vm.overcommit_memory": (1, 2),
    "vm.swappiness": (1, 200),
}


@dataclass(frozen=True)
class Line:
    """One assignment. `problem` says why it is not a sound one."""

    where: str
    key: str
    value: Value
    problem: str = ""


def read_sysctl(files: str | Mapping[str, str]) -> dict[str, Value]:
    """The values that one file's text leaves in force, or several files', given by name.

    >>> host.read_sysctl("vm.swappiness = 10")
    {'vm.swappiness': 10}
    """
    lines = list(lines_of(files))
    for line in lines:
        if line.problem:
            raise ConfigError(f"{line.where}: {line.problem}")
    return {key: line.value for key, line in in_force(lines).items()}


def lines_of(files: str | Mapping[str, str]) -> Iterator[Line]:
    """In the order of reading. Names sort as text, so 100-a.conf comes before 99-b.conf."""
    if not isinstance(files, Mapping):
        files = {"sysctl.conf": files}
    for name in sorted(files, key=basename):  # the folder plays no part in the order
        if not name.endswith(".conf") or basename(name).startswith("."):
            raise ConfigError(f"{name!r} would not be read: it must be a visible file, NAME.conf.")
        for number, text in enumerate(require_text(files[name], name).splitlines(), start=1):
            text = text.strip()
            is_exclusion = text.startswith("-") and "=" not in text
            if text and not text.startswith(("#", ";")):
                yield _read_line(f"{name}, line {number}", text, is_exclusion)


def in_force(lines: list[Line]) -> dict[str, Line]:
    """The last line for each key wins. A pattern sets only the keys that no line names."""
    named = {line.key: line for line in lines if line.key}
    settings: dict[str, Line] = {}
    for pattern, line in named.items():
        keys = [key for key in NUMERIC if fnmatchcase(key, pattern)] or [pattern]
        settings |= {key: line for key in keys if key == pattern or key not in named}
    return {key: line for key, line in settings.items() if line.value != ""}


def _read_line(where: str, text: str, is_exclusion: bool) -> Line:
    # A leading dash only silences errors. Alone before a key, it shields that from patterns.
    written_key, equals, value = (part.strip() for part in text.removeprefix("-").partition("="))
    key = _dotted(written_key)
    if is_exclusion:
        return Line(where, key, "")
    if not equals or not value or len(key.split()) != 1:
        return Line(where, "", "", f"{text[:60]!r} is not of the form `key = value`.")
    if key != "kernel.core_pattern" and ("#" in value or ";" in value):
        problem = (
            f"the comment becomes part of the value of {key}, {value[:40]!r}. "
            "Only whole lines can be comments here."
        )
        return Line(where, key, value, problem)

    try:
        numbers = [c_integer(word) for word in value.split()]
    except ValueError:
        problem = (
            f"{key} takes plain whole numbers, with no quotes, commas or units: {value[:40]!r}."
        )
        return Line(where, key, value, problem if key in NUMERIC else "")
    problem = ""
    if key in NUMERIC:
        count, largest = NUMERIC[key]
        if len(numbers) != count or not all(0 <= number <= largest for number in numbers):
            wanted = "one number" if count == 1 else f"{count} numbers"
            problem = f"{key} takes {wanted} from 0 to {largest:,}, and is given {value[:40]!r}."
    return Line(where, key, numbers[0] if len(numbers) == 1 else numbers, problem)


def _dotted(key: str) -> str:
    """`vm/swappiness` is `vm.swappiness`. The first separator decides which style a key is in."""
    if "/" in key.partition(".")[0]:
        return key.strip("/").translate(str.maketrans("/.", "./"))
    return key
