import re

from tests.claims import claim, near


def pages(line):
    return sum(map(int, re.findall(r"\bN\d+=(\d+)", line)))


CLAIMS = [
    claim(
        "much slower when it has to take turns for its CPU",
        lambda sharing_ms, alone_ms: sharing_ms > 1.4 * alone_ms,
    ),
    claim(
        "Neighbours elsewhere cost almost nothing",
        lambda elsewhere_ms, alone_ms: elsewhere_ms < 1.15 * alone_ms,
    ),
    claim(
        "Read a GPU's node from **NUMA Affinity**",
        lambda server: [gpu.numa_nodes for gpu in server.gpus] == [[1], [1], [0], [0]],
    ),
    claim("Node 1, and NIC0", lambda server: list(server.gpus[2].nearest_nics()) == ["NIC0"]),
    claim(
        "None at first: allocating only reserves addresses",
        lambda touched: [pages(line) for line in touched.values()] == [0, 8192, 16384],
    ),
    claim(
        "It says `default`, like any other memory (and it appears as the file `/dev/zero`)",
        lambda pinned_line: " default file=/dev/zero" in pinned_line,
    ),
    claim("every page already has a node", lambda pinned_line: pages(pinned_line) == 16384),
    claim(
        "The median launch is untouched, and the mean doubles",
        lambda alone, sharing: (
            near(sharing["p50"], alone["p50"], 0.3) and 1.5 < sharing["mean"] / alone["mean"] < 2.8
        ),
    ),
    claim("a whole turn of some milliseconds", lambda sharing: sharing["p99.9"] > 1000),
    claim(
        "The pageable one loses more of its rate, because its staging copy competes with theirs",
        lambda loss: loss["pageable"] > max(0.15, loss["pinned"]),
    ),
    claim(
        "the loss ends when the neighbours stop",
        lambda gbps: gbps["pageable upload, quiet again"] > 1.15 * gbps["pageable upload, busy"],
    ),
]
