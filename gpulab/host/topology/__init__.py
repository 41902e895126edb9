"""Which CPUs, memory and network cards are near each GPU."""

from gpulab.host.topology.model import Gpu, Node, Topology
from gpulab.host.topology.pasted import from_text
from gpulab.host.topology.probing import probe

__all__ = ["Gpu", "Node", "Topology", "read_topology"]


def read_topology(text: str | None = None, source: str = "pasted text") -> Topology:
    """This host, or the text of `nvidia-smi topo -m`, `numactl --hardware`, or both.

    >>> here = host.read_topology()
    """
    return probe() if text is None else from_text(text, source)
