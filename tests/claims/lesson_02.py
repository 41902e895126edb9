from gpulab import breakdown
from tests.claims import claim, near

CLAIMS = [
    claim(
        "On the H100 the ratio is between 20 and 40",
        lambda upload_ms, inside_ms: 20 < upload_ms / inside_ms < 40,
        h100=True,
    ),
    claim(
        "Expect between 60% and 90%",
        lambda size, upload_ms, ceiling, gbps: 0.6 < gbps(size, upload_ms) / ceiling < 0.9,
    ),
    claim(
        "uploads and downloads flatten out together, under the ceiling",
        lambda rates, ceiling: (
            near(rates["upload"][-2], rates["upload"][-1], 0.1)
            and near(rates["download"][-1], rates["upload"][-1], 0.25)
            and max(*rates["upload"], *rates["download"]) < ceiling
        ),
    ),
    claim(
        "The copy within the device keeps climbing far past it",
        lambda rates, ceiling: rates["within the device"][-1] > 5 * ceiling,
    ),
    claim(
        "all three fall along nearly the same slope",
        lambda rates: all(2.5 < rate[1] / rate[0] < 6 for rate in rates.values()),
    ),
    claim(
        "predict the new size to within about a tenth",
        lambda predicted_ms, actual_ms: near(predicted_ms, actual_ms, 0.1),
    ),
    claim("it is a few hundred KiB", lambda half_way: 200 < half_way / 1024 < 900, h100=True),
    claim("One copy wins by more than ten times", lambda many_ms, one_ms: many_ms > 10 * one_ms),
    claim(
        "the gain is much larger than the whole of it",
        lambda before, after, same: same and before.ms - after.ms > 2 * before.busy_ms("upload"),
    ),
    claim(
        "the unexplained stretch has shrunk",
        lambda before, after: breakdown(after)["unexplained"] < breakdown(before)["unexplained"],
    ),
    claim(
        "The two extra kernels are too short to see", lambda after: after.busy_ms("kernel") < 4.5
    ),
    claim(
        "Unlimited arithmetic gains less than 1.5×",
        lambda after, free_kernel: after.ms / free_kernel.ms < 1.45,
    ),
    claim(
        "a second upload on the same link gains a few per cent at most",
        lambda in_turn_ms, at_once_ms: in_turn_ms / at_once_ms < 1.1,
    ),
]
