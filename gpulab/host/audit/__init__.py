"""A read-only look at the Linux settings of unit 08. Each setting is one small function."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from gpulab.errors import GpuLabError
from gpulab.host.audit import cpu, limits, memory, network, upkeep
from gpulab.host.audit.base import Finding, UnavailableError, Workload
from gpulab.host.files import HostFiles, open_host

WORKLOADS = get_args(Workload)
# Roughly in order of the gain to be had.
SETTINGS: dict[str, Callable[[HostFiles, Workload], Finding]] = {
    "scaling_governor": cpu.governor,
    "energy_performance_preference": cpu.energy_preference,
    "kernel.numa_balancing": memory.numa_balancing,
    "transparent_hugepage/enabled": memory.transparent_huge_pages,
    "transparent_hugepage/defrag": memory.huge_page_defrag,
    "explicit huge pages": memory.reserved_huge_pages,
    "vm.max_map_count": limits.map_count,
    "open files (nofile)": limits.open_files,
    "C-states": cpu.idle_states,
    "net.ipv4.tcp_rmem": network.tcp_receive_buffers,
    "net.ipv4.tcp_wmem": network.tcp_send_buffers,
    "net.core.rmem_max": network.requested_receive_buffer,
    "net.core.wmem_max": network.requested_send_buffer,
    "net.core.somaxconn": network.listen_backlog,
    "fs.aio-max-nr": limits.async_io,
    "fs.inotify.max_user_watches": limits.file_watches,
    "vm.swappiness": memory.swappiness,
    "vm.overcommit_memory": memory.overcommit,
    "modules": upkeep.modules,
    "sysctl.d": upkeep.sysctl_files,
}


@dataclass(frozen=True, repr=False)
class Audit:
    host: HostFiles
    workload: Workload
    findings: dict[str, Finding]

    def __repr__(self) -> str:
        rows = [f"{f.status:<12}{name:<31}{f.value}".rstrip() for name, f in self.findings.items()]
        return "\n".join([f"Audit of {self.host.source}, for {self.workload}", *rows])


def run_audit(root: str | Path | None = None, workload: Workload = "inference") -> Audit:
    """`root` is a copied tree, a saved host or the name of an example; by default, this host.

    >>> host.run_audit("h100-vm").findings["scaling_governor"].status
    'unavailable'
    """
    if workload not in WORKLOADS:
        raise GpuLabError(f"The workload is {' or '.join(WORKLOADS)}, and not {workload!r}.")
    host, findings = open_host(root), {}
    for name, examine in SETTINGS.items():
        try:
            findings[name] = examine(host, workload)
        except UnavailableError as reason:
            findings[name] = Finding("unavailable", "", str(reason))
    return Audit(host, workload, findings)
