"""A host's topology as a picture: one row for each node, with what hangs off it."""

import textwrap
from dataclasses import dataclass, field

from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from gpulab.colours import COLOURS, FAINT, INK
from gpulab.host.id_lists import format_ids
from gpulab.host.topology import Gpu, Topology
from gpulab.plots.picture import Picture, as_text, finish, new_axes
from gpulab.trace import Kind
from gpulab.units import counted

FAR_PATHS = ("SYS", "SOC")
WIDTH, FIRST_DEVICE_X = 100, 44
MOST_BOXES = 6


@dataclass
class Place:
    """A node, or all that is known of one from its GPUs."""

    name: str
    cpus: list[int]
    memory_mb: int | None = None
    gpus: list[Gpu] = field(default_factory=list)

    def nics(self) -> list[str]:
        paths = [pair for gpu in self.gpus for pair in gpu.nics.items()]
        return list(dict.fromkeys(name for name, path in paths if path not in FAR_PATHS))


def topology(host: Topology, title: str | None = None) -> Picture:
    """Each node's RAM, CPUs, GPUs and network cards, and the binding for those GPUs.

    >>> figure = plots.topology(layout)
    """
    places = _places(host)
    axes = new_axes(0.8 + 0.85 * max(1, len(places)))
    axes.set(xlim=(0, WIDTH), ylim=(max(1, len(places)) - 0.35, -0.45))
    axes.set_axis_off()
    for row, place in enumerate(places):
        _draw_place(axes, row, place, host)
    if len(places) > 1:
        axes.plot([3, 3], [0, len(places) - 1], color=INK, linewidth=4)
        axes.text(1, (len(places) - 1) / 2, "between nodes", rotation=90, va="center", ha="center")
    if not places:
        axes.text(0, 0, "This system shows no NUMA nodes and no NVIDIA GPU.", color=FAINT)

    title = title or f"{counted(len(places), 'node')} and {counted(len(host.gpus), 'GPU')}"
    details = [f"{p.name} has GPUs {format_ids(g.index for g in p.gpus) or 'none'}" for p in places]
    return finish(axes, title, host.source, f"A map of the host: {'; '.join(details)}.")


def _places(host: Topology) -> list[Place]:
    places = {
        f"node {node.id}": Place(f"node {node.id}", node.cpus, node.memory_mb)
        for node in host.nodes
        if node.cpus or node.memory_mb
    }
    for gpu in host.gpus:
        name = f"node {format_ids(host.nodes_near(gpu)) or 'unknown'}"
        key = name if host.nodes_near(gpu) else format_ids(gpu.cpus)
        places.setdefault(key, Place(name, gpu.cpus)).gpus.append(gpu)
    return sorted(places.values(), key=lambda place: (len(place.name), place.name))


def _draw_place(axes: Axes, row: int, place: Place, host: Topology) -> None:
    devices: list[tuple[str, Kind | None]] = [(f"GPU {gpu.index}", "kernel") for gpu in place.gpus]
    if len(devices) > MOST_BOXES - 2:
        devices = [(f"GPUs\n{format_ids(gpu.index for gpu in place.gpus)}", "kernel")]
    nics = place.nics()
    names = nics if len(devices) + len(nics) <= MOST_BOXES else [f"{len(nics)} NICs"]
    devices += [(name, None) for name in names]

    step = (WIDTH - FIRST_DEVICE_X) / MOST_BOXES
    end = FIRST_DEVICE_X + step * (len(devices) - 0.5) if devices else 30
    axes.plot([3, end], [row, row], color=FAINT, linewidth=1, zorder=0)
    memory = "RAM" if place.memory_mb is None else f"{place.memory_mb / 1024:,.0f} GiB"
    _box(axes, 5, 13, row, f"{place.name}\n{'no RAM' if place.memory_mb == 0 else memory}", "range")
    cpus = textwrap.shorten(format_ids(place.cpus).replace(",", ", "), 22, placeholder=" ...")
    _box(axes, 19, 20, row, f"CPUs\n{cpus or ('unknown' if place.gpus else 'none')}", "host")
    for position, (name, kind) in enumerate(devices):
        _box(axes, FIRST_DEVICE_X + position * step, step - 0.8, row, name, kind)
    if place.gpus:
        binding = textwrap.shorten(host.binding(place.gpus[0]) or "", 64, placeholder=" ...")
        axes.text(FIRST_DEVICE_X, row + 0.44, binding, family="monospace", fontsize=8.5, color=INK)


def _box(axes: Axes, x: float, width: float, row: int, text: str, kind: Kind | None) -> None:
    axes.add_patch(Rectangle((x, row - 0.25), width, 0.5, color=COLOURS[kind]))
    ink = "white" if kind == "kernel" else INK
    axes.text(x + width / 2, row, as_text(text), ha="center", va="center", fontsize=9, color=ink)
