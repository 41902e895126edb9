"""What the calling thread has used, which tells its own time from time that it was kept waiting."""

import sys
import time
from typing import NamedTuple


class Usage(NamedTuple):
    cpu_ns: int
    waits: int | None  # how often it has chosen to wait, as for a file. Only Linux says


def so_far() -> Usage:
    waits = None
    if sys.platform == "linux":
        import resource

        waits = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
    return Usage(time.thread_time_ns(), waits)


def cpu_ns_since(earlier: Usage) -> int:
    return time.thread_time_ns() - earlier.cpu_ns


def may_have_waited_since(earlier: Usage) -> bool:
    return earlier.waits is None or so_far().waits != earlier.waits
