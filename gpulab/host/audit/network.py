"""Socket buffers and the queue of new connections. RDMA uses none of these."""

from gpulab.host.audit.base import (
    Finding,
    Status,
    Workload,
    apply_and_undo,
    matching,
    sysctl_number,
    sysctl_path,
    text_at,
)
from gpulab.host.files import HostFiles
from gpulab.units import MiB, format_bytes

# 100 Gbit/s over a round trip of 0.5 ms, doubled for the kernel's own bookkeeping.
AMPLE_BUFFER = 12_500_000
SUGGESTED_BUFFER = 16 * MiB
AMPLE_BACKLOG = 4096
BUFFER_TEST = "Compare bandwidth times round trip with the buffer that `ss -tmi` shows."


def tcp_receive_buffers(host: HostFiles, workload: Workload) -> Finding:
    return _autotuning(host, workload, "net.ipv4.tcp_rmem")


def tcp_send_buffers(host: HostFiles, workload: Workload) -> Finding:
    return _autotuning(host, workload, "net.ipv4.tcp_wmem")


def requested_receive_buffer(host: HostFiles, workload: Workload) -> Finding:
    return _request_cap(host, workload, "net.core.rmem_max", "SO_RCVBUF")


def requested_send_buffer(host: HostFiles, workload: Workload) -> Finding:
    return _request_cap(host, workload, "net.core.wmem_max", "SO_SNDBUF")


def listen_backlog(host: HostFiles, workload: Workload) -> Finding:
    key = "net.core.somaxconn"
    limit = sysctl_number(host, key)
    return Finding(
        "watch" if workload == "inference" and limit < AMPLE_BACKLOG else "ok",
        str(limit),
        "It caps the queue that a server asks for with listen(), so it matters only when "
        "connections arrive in bursts.",
        "See whether ListenOverflows in /proc/net/netstat rises.",
        *apply_and_undo(key, max(limit, AMPLE_BACKLOG), limit),
    )


def _autotuning(host: HostFiles, workload: Workload, key: str) -> Finding:
    path = sysctl_path(key)
    numbers = matching(r"(\d{1,10})\s+(\d{1,10})\s+(\d{1,10})", text_at(host, path), path)
    least, first, most = map(int, numbers.groups())
    old, new = (f"{least} {first} {top}" for top in (most, max(most, SUGGESTED_BUFFER)))
    why = (
        f"TCP grows this buffer by itself, up to {format_bytes(most)}. That limits only bulk "
        "transfers over a fast or long path, such as training across hosts without RDMA."
    )
    return Finding(_status(workload, most), old, why, BUFFER_TEST, *apply_and_undo(key, new, old))


def _request_cap(host: HostFiles, workload: Workload, key: str, option: str) -> Finding:
    cap = sysctl_number(host, key)
    why = f"It caps a program that sets {option} itself, and not TCP's own autotuning."
    commands = apply_and_undo(key, max(cap, SUGGESTED_BUFFER), cap)
    return Finding(_status(workload, 2 * cap), str(cap), why, BUFFER_TEST, *commands)


def _status(workload: Workload, largest_buffer: int) -> Status:
    return "watch" if workload == "training" and largest_buffer < AMPLE_BUFFER else "ok"
