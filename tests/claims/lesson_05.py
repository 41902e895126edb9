from gpulab import breakdown
from tests.claims import claim, near


def kernel_share_after_first_request(served):
    return served.busy_ms("kernel") / (served.ms - served.select("kernel")[0].start_ns / 1e6)


def falls_short_of_a_perfect_link(add_ms, add_bounds_ms, bound_ms, stage_ms):
    perfect_ms = bound_ms(*stage_ms, 4, saving=1)
    return (
        perfect_ms < min(add_ms[4], add_bounds_ms[4])
        and 1.02 < add_ms[1] / add_ms[4] < 1.3
        and near(add_ms[4], add_bounds_ms[4], 0.1)
    )


CLAIMS = [
    claim("at any moment two of them are idle", lambda serial: breakdown(serial).overlap_ms < 0.01),
    claim("somewhere in between", lambda saving_in, link: 0.1 < saving_in(link) < 0.95, h100=True),
    claim("Less than 2×", lambda one_stream_ms, four_ms: 1.2 < one_stream_ms / four_ms < 2),
    claim(
        "the copies stretch wherever they run both ways at once",
        lambda piped, serial: piped.busy_ms("upload") > 1.05 * serial.busy_ms("upload"),
        h100=True,
    ),
    claim(
        "the pipeline on the H100 comes within 5% of the bound",
        lambda chunks_ms, bounds_ms, best: near(chunks_ms[best], bounds_ms[best], 0.05),
        h100=True,
    ),
    claim("slower than no pipeline at all", lambda chunks_ms: chunks_ms[2048] > chunks_ms[1]),
    claim(
        "more than three gain next to nothing",
        lambda streams_ms: streams_ms[8] > 0.95 * streams_ms[3] < streams_ms[1] / 1.3,
    ),
    claim(
        "Even a perfect link would allow only about 1.33×",
        lambda bound_ms, stage_ms: near(sum(stage_ms) / bound_ms(*stage_ms, 4, 1), 1.33, 0.05),
        h100=True,
    ),
    claim("the two-way limit takes away part of that", falls_short_of_a_perfect_link, h100=True),
    claim(
        "All four",
        lambda broken_ms, mistakes, one_stream_ms: (
            broken_ms["intact"] < one_stream_ms / 1.3
            and all(broken_ms[mistake] > 0.95 * one_stream_ms for mistake in mistakes)
        ),
    ),
    claim(
        "the large case is nearly always wrong, and the small one nearly always right",
        lambda wrong: wrong[min(wrong)] <= 3 and wrong[max(wrong)] >= 15,
        real=True,
        h100=True,
    ),
    claim("it is still a hazard", lambda simulated: len(simulated.hazards) == 1),
    claim(
        "Sixteen steps become nine",
        lambda in_turn_ms, overlapped_ms: near(in_turn_ms / overlapped_ms, 16 / 9, 0.1),
    ),
    claim(
        "the kernel row is almost solid green",
        lambda served: kernel_share_after_first_request(served) > 0.9,
    ),
    claim(
        "at the pace of its slowest stage",
        lambda one_slot_ms, two_slots_ms: two_slots_ms < 5 and one_slot_ms > 7,
    ),
    claim(
        "six decodes count for about 3 ms in all",
        lambda served: near(breakdown(served)["host: decode"], 3, 0.25),
    ),
]
