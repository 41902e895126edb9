from gpulab import breakdown
from tests.claims import claim, near

CLAIMS = [
    claim("checks every reply", lambda before: before["wrong_replies"] == 0),
    claim(
        "On our H100 host, a few dozen", lambda before: 12 < before["per_second"] < 60, saved=True
    ),
    claim(
        "Most of the green is not even ours",
        lambda ours_ms, trace: ours_ms < 0.2 * trace.busy_ms("kernel"),
        h100=True,
    ),
    claim(
        "about 1% of the time, or less",
        lambda ours_ms, trace: ours_ms < 0.015 * trace.ms,
        without=(' if span.name != "busy"', ""),
    ),
    claim(
        "The upload. The two directions share a limit",
        lambda ceilings, bound: (
            bound < 1.03 * ceilings["upload"] < min(ceilings["kernel"], ceilings["download"])
        ),
    ),
    claim(
        "over a hundred times what the service does now",
        lambda bound, before: bound > 100 * before["per_second"],
        saved=True,
    ),
    claim("due every 0.1 to 0.2 ms", lambda bound: near(1000 / bound, 0.15, 0.25), saved=True),
    claim(
        "Up to four, each slot adds throughput and costs little latency",
        lambda toy: toy[4][0] > 3.2 * toy[1][0] and toy[4][1] < 1.25 * toy[1][1],
    ),
    claim(
        "it adds latency and no throughput",
        lambda toy: toy[16][0] < 1.05 * toy[8][0] and toy[16][1] > 1.8 * toy[8][1],
    ),
    claim(
        "full at 20,000 a second. That is a little above four times",
        lambda toy: 19_000 < toy[16][0] <= 20_000 and 4 < toy[16][0] / toy[1][0] < 5,
        h100=True,
    ),
    claim(
        "it is very nearly the number in flight",
        lambda toy: all(near(rate * ms / 1000, slots, 0.1) for slots, (rate, ms) in toy.items()),
    ),
    claim(
        "they cost next to nothing",
        lambda hidden: breakdown(hidden)["upload"] < 0.1 * hidden.busy_ms("upload"),
        h100=True,
    ),
]
