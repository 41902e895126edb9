"""How fast this GPU's link is with pinned memory, and how we know."""

import re
from statistics import median
from typing import NamedTuple

from gpulab.trace import COPY_KINDS, Span
from gpulab.units import MiB

# GB/s in one direction, as measured in practice on 16 lanes. docs/diagnose.md has the sources.
CARDS = {
    r"GH200|GB[23]00": (350.0, "NVLink-C2C"),
    r"\b(H[128]00|H20|B[123]00|MI3\d\d)|RTX (50\d0\b(?! Ada)|PRO)": (50.0, "PCIe 5"),
    r"\b(T4|V100|P100|P40?|K80|GTX|TITAN|Quadro)|RTX 20\d0": (12.0, "PCIe 3"),
    r"\b(A\d+|L4|L20|MI[12]\d\d)|RTX [34]0\d0|Ada": (25.0, "PCIe 4"),
}
UNKNOWN_CARD_GBPS = 25.0
LARGE_COPY_BYTES = MiB


class Link(NamedTuple):
    gbps: float
    source: str

    def pinned_ns(self, nbytes: int) -> int:
        return round(nbytes / self.gbps)

    def __str__(self) -> str:
        return f"{self.gbps:.3g} GB/s ({self.source})"


def link_of(card: str, spans: list[Span], given_gbps: float | None) -> Link:
    if given_gbps is not None:
        return Link(given_gbps, "as you gave it")
    rates = sorted(
        span.nbytes / max(1, span.end_ns - span.start_ns)
        for span in spans
        if span.kind in COPY_KINDS and span.pinned and span.nbytes >= LARGE_COPY_BYTES
    )
    if rates:  # the slower half may have shared the link
        return Link(median(rates[len(rates) // 2 :]), "from the pinned copies in this trace")
    for names, (gbps, kind) in CARDS.items():
        if re.search(names, card):
            return Link(gbps, f"usual for this card on {kind}; the trace has no large pinned copy")
    return Link(UNKNOWN_CARD_GBPS, "assumed, since the card is unknown; --link-gbps sets it")
