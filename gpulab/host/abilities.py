"""What this machine is able to show. Every question can be asked on any operating system."""

import os
import platform
import re

from gpulab.host.files import this_host

# Each region costs the kernel memory, so a higher limit is not one to run into on purpose.
LOW_MAP_LIMIT = 300_000


def is_linux() -> bool:
    return platform.system() == "Linux"


def usable_cpus() -> list[int]:
    """The CPUs that this thread may run on; none where the system cannot hold it to one.

    >>> cpus = host.usable_cpus()
    """
    return sorted(os.sched_getaffinity(0)) if is_linux() else []


def has_numa_maps() -> bool:
    return bool(this_host().read("/proc/self/numa_maps"))


def has_huge_pages() -> bool:
    modes = this_host().read("/sys/kernel/mm/transparent_hugepage/enabled")
    return modes is not None and "[never]" not in modes


def has_low_map_limit() -> bool:
    limit = this_host().read("/proc/sys/vm/max_map_count")
    return limit is not None and int(limit) <= LOW_MAP_LIMIT


def this_machine() -> str:
    """Such as "Intel Xeon, 16 CPUs, Linux 6.18"."""
    named = re.search(r"^model name\s*: (.+)", this_host().read("/proc/cpuinfo") or "", re.M)
    full_name = named[1] if named else platform.machine()
    processor = re.sub(r"\(R\)|\(TM\)| Processor| CPU", "", full_name)
    release = ".".join(platform.release().split(".")[:2])
    return f"{processor}, {os.cpu_count()} CPUs, {platform.system()} {release}"
