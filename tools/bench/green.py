"""Lesson 06's nine experiments, on a real GPU and on the model of it."""

from collections.abc import Iterator

from tools.bench.results import OUTPUT, Result
from tools.lessons import figures_from

PERCENTILES = """
figures = {
    f"{name}, {block_ms:g} ms blocks": [*np.percentile(latencies, [50, 99]), np.median(bulk_ms)]
    for block_ms, rows in results.items()
    for name, (latencies, bulk_ms) in rows.items()
    if name != "idle GPU"
}
"""
ALLOWED_SHARE, ALLOWED_MS = 0.2, 0.02


def measure() -> Iterator[Result]:
    measured, modelled = (
        figures_from("06-green-contexts", PERCENTILES, d) for d in ("gpu", "virtual")
    )
    gain = measured["priority, 1 ms blocks"][1] / measured["partition, 1 ms blocks"][1]
    yield Result("p99 with 1 ms blocks, priority ÷ partition", gain, "×", at_least=20)

    lines = ["| | p50 (ms) | p99 (ms) | Bulk (ms) | Modelled p50 (ms) |", "|---" * 5 + "|"]
    close = 0
    for name, (p50, p99, bulk_ms) in measured.items():
        close += abs(modelled[name][0] - p50) <= max(ALLOWED_SHARE * p50, ALLOWED_MS)
        lines.append(
            f"| {name} | {p50:.3f} | {p99:.3f} | {bulk_ms:.2f} | {modelled[name][0]:.3f} |"
        )
    (OUTPUT / "green.md").write_text("\n".join(lines) + "\n", "utf-8")
    yield Result("Of nine, modelled p50 within 20% or 0.02 ms", close, "", at_least=9)
