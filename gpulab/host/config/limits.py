"""Files in limits.d, read as limits.conf(5) describes."""

import math
from collections.abc import Iterable

from gpulab.errors import ConfigError
from gpulab.host.config import require_text

ITEMS = """as chroot core cpu data fsize locks maxlogins maxsyslogins memlock msgqueue nice nofile
    nonewprivs nproc priority rss rtprio sigpending stack""".split()
KINDS = {"soft": ["soft"], "hard": ["hard"], "-": ["soft", "hard"]}
NO_LIMIT = ("unlimited", "infinity", "-1")
NR_OPEN = 1_048_576  # the kernel's default ceiling, which is what "unlimited" open files means


def read_limits(text: str, user: str, groups: Iterable[str] = ()) -> dict[str, dict[str, float]]:
    """The limits that `user` gets at login, such as `{"nofile": {"soft": 1024, "hard": 4096}}`.

    >>> host.read_limits("* soft nofile 4096", "trainer")["nofile"]["soft"]
    4096
    """
    # A line for the user beats one for a group, which beats `*`. Only its own name reaches root.
    ranks = {} if user == "root" else {"*": 0} | {f"@{group}": 1 for group in groups}
    ranks[user] = 2
    applying = []
    for number, line in enumerate(require_text(text, "The limits file").splitlines(), start=1):
        fields = line.partition("#")[0].split()  # unlike sysctl.d, a comment may end a line
        if fields:
            domain, kinds, item, value = _read_line(f"limits, line {number}", fields)
            if domain in ranks:
                applying.append((ranks[domain], number, kinds, item, value))

    limits: dict[str, dict[str, float]] = {}
    for _, _, kinds, item, value in sorted(applying):
        limits.setdefault(item, {}).update(dict.fromkeys(kinds, value))
    for limit in limits.values():
        if "soft" in limit:
            limit["soft"] = min(limit["soft"], limit.get("hard", math.inf))
    return limits


def _read_line(where: str, fields: list[str]) -> tuple[str, list[str], str, float]:
    if len(fields) != 4:
        raise ConfigError(
            f"{where}: {' '.join(fields)[:60]!r} should have four fields: who, then soft, hard "
            "or -, then the item, then its value."
        )
    domain, (kind, item, word) = fields[0], [field.lower() for field in fields[1:]]
    if kind not in KINDS:
        raise ConfigError(f"{where}: the second field is soft, hard or -, and not {kind!r}.")
    if item not in ITEMS:
        raise ConfigError(f"{where}: there is no item {item!r}. Open files are `nofile`.")
    if word in NO_LIMIT:
        return domain, KINDS[kind], item, NR_OPEN if item == "nofile" else math.inf
    if not (word.isascii() and word.removeprefix("-").isdigit() and len(word) < 20):
        raise ConfigError(f"{where}: {word[:40]!r} should be a plain whole number, or unlimited.")
    if item == "nofile" and int(word) > NR_OPEN:
        raise ConfigError(f"{where}: nofile cannot be above fs.nr_open, by default {NR_OPEN:,}.")
    return domain, KINDS[kind], item, int(word)
