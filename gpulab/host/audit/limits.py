"""Limits. None makes anything faster; each causes an error once it is reached."""

import re

from gpulab.host.audit.base import (
    Finding,
    Status,
    UnavailableError,
    Workload,
    apply_and_undo,
    sysctl_number,
    text_at,
)
from gpulab.host.files import HostFiles

AMPLE_MAPS, AMPLE_FILES, AMPLE_WATCHES = 1_048_576, 65_536, 65_536
AMPLE_AIO = 1_048_576


def map_count(host: HostFiles, workload: Workload) -> Finding:
    key = "vm.max_map_count"
    limit = sysctl_number(host, key)
    status: Status = "ok" if limit >= AMPLE_MAPS else "watch"
    why = "It counts a process's regions, not bytes. Past it, mmap gives ENOMEM with RAM to spare."
    test = "Compare `wc -l /proc/PID/maps` with the limit."
    # Some distributions ship more than the usual advice, which would then lower it.
    commands = apply_and_undo(key, max(limit, AMPLE_MAPS), limit)
    return Finding(status, str(limit), why, test, *commands)


def open_files(host: HostFiles, workload: Workload) -> Finding:
    path = "/proc/self/limits"
    found = re.search(r"^Max open files\s+(\d{1,12})\s+(\d{1,12})", text_at(host, path), re.M)
    if found is None:
        raise UnavailableError(f"{path} has no line for open files.")
    soft, hard = int(found[1]), int(found[2])
    wanted = max(soft, AMPLE_FILES)
    users = "Each connection" if workload == "inference" else "Each shard and loader pipe"
    return Finding(
        "ok" if soft >= AMPLE_FILES else "watch",
        f"soft {soft}, hard {hard}",
        f"{users} is an open file, and past the soft limit comes EMFILE. This is the limit of "
        "the shell that ran the audit; a service has its own.",
        test="Compare `ls /proc/PID/fd | wc -l` with /proc/PID/limits.",
        apply=f"prlimit --pid $$ --nofile={wanted}:{max(hard, wanted)}"
        f"  # for a service, LimitNOFILE={wanted} in its unit",
        undo=f"prlimit --pid $$ --nofile={soft}:{hard}",
    )


def async_io(host: HostFiles, workload: Workload) -> Finding:
    key = "fs.aio-max-nr"
    limit = sysctl_number(host, key, "This kernel has no native asynchronous I/O.")
    in_use = host.read("/proc/sys/fs/aio-nr") or ""
    crowded = re.fullmatch(r"[0-9]{1,20}", in_use) and int(in_use) > limit / 2
    return Finding(
        "watch" if crowded else "ok",
        f"{limit}, with {in_use} in use" if crowded else str(limit),
        "Only programs that call io_setup count against it. Reading or mapping a model does not.",
        "Compare /proc/sys/fs/aio-nr with the limit while the job runs.",
        *apply_and_undo(key, max(AMPLE_AIO, 2 * limit if crowded else limit), limit),
    )


def file_watches(host: HostFiles, workload: Workload) -> Finding:
    key = "fs.inotify.max_user_watches"
    limit = sysctl_number(host, key)
    return Finding(
        "ok" if limit >= AMPLE_WATCHES else "watch",
        str(limit),
        "Only programs that watch folders count against it. Past it they get ENOSPC.",
        "Count the lines that start with `inotify` in /proc/PID/fdinfo/*.",
        *apply_and_undo(key, max(limit, 8 * AMPLE_WATCHES), limit),
    )
