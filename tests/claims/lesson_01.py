import numpy as np

from tests.claims import claim, near


def host_ms(parts):
    return sum(part.ms for part in parts if part.kind == "host")


def stretches(readings):
    """Rows of 50 readings: a few milliseconds each, in which a host seldom changes pace."""
    return readings.reshape(-1, 50)


def has_a_tail(trips_us):
    least, median, most = np.percentile(stretches(trips_us), [0, 50, 100], axis=1)
    return np.mean(most - median > 2 * (median - least)) > 1 / 2


def mean_is_dragged_up(trips_us):
    rows = stretches(trips_us)
    return np.mean(rows.mean(axis=1) > np.median(rows, axis=1)) > 2 / 3  # chance gives a half


CLAIMS = [
    claim(
        "Several times the kernel",
        lambda request_ms: request_ms > 3 * 4,
        without=("    handle(1)\n", "    service.enhance(cp.ones(9, cp.float32)).get()\n"),
    ),
    claim(
        "the kernel is almost free, and four bytes take about 4 ms to download",
        lambda launch_ms, download_ms: launch_ms < 0.5 and near(download_ms, 4, 0.1),
    ),
    claim("plus a fraction of a millisecond", lambda kernel_ms: 4 < kernel_ms < 4.6),
    claim(
        "the first call is at least ten times slower than the last",
        lambda calls_ms: calls_ms[0] > 10 * calls_ms[-1],
        real=True,
    ),
    claim("The events read about 4 ms", lambda event_ms: near(event_ms, 4, 0.15)),
    claim("Next to nothing", lambda unjoined_ms: unjoined_ms < 0.4),
    claim("Now they read about 4 ms again", lambda joined_ms: near(joined_ms, 4, 0.15)),
    claim("nearly doubles the time", lambda eager, patient: 1.6 < eager.ms / patient.ms < 2),
    claim("a floor and a long **tail** to the right", has_a_tail, real=True),
    claim("At any one pace the mean is dragged up by the tail", mean_is_dragged_up, real=True),
    claim(
        "Mostly host stages, and then the copies",
        lambda parts: host_ms(parts) > parts["upload"] + parts["download"] > 0,
    ),
    claim(
        "The host's stages come first, well ahead of the kernel",
        lambda parts: host_ms(parts) > 2 * parts["kernel"] and near(parts["kernel"], 4, 0.02),
    ),
    claim("Notice the line called `unexplained`", lambda parts: parts.share("unexplained") > 0.05),
    claim(
        "it leaves most of the request untouched",
        lambda parts: parts.share("kernel") < 0.5,
        without=("service.enhance(on_device)", "service.enhance(on_device, ms=40)"),
    ),
    claim(
        "no single one gives even 2×",
        lambda parts: max(part.ms for part in parts) < parts.total_ms / 2,
    ),
]
