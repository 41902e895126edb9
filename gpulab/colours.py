"""Each colour means the same in every figure and page."""

from gpulab.trace import Kind

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS: dict[Kind | None, str] = {
    "upload": "#0072B2",
    "kernel": "#009E73",
    "download": "#E69F00",
    "host": "#CC79A7",
    "allocate": "#D55E00",
    "range": "#DDD3E8",
    "wait": "#BBBBBB",
    None: "#E8E8E8",
}
INK, FAINT = "#222222", "#666666"
