from gpulab import breakdown
from tests.claims import claim, near


def busy_share_after_first_request(served):
    since_ms = served.ms - served.select("upload")[0].start_ns / 1e6
    return served.busy_ms("upload", "kernel", "download") / since_ms


def stretch_fits_the_link(whole, piped, saving_in, link):
    def copies_ms(trace):
        return trace.busy_ms("upload") + trace.busy_ms("download")

    lost_ms = (1 - saving_in(link)) * min(link["up"], link["down"])
    is_too_small_to_see = lost_ms < 0.2 * link["up"]
    return is_too_small_to_see or copies_ms(piped) - copies_ms(whole) > 0.2 * lost_ms


def three_streams_are_enough(streams_ms):
    by_three_ms, by_eight_ms = (streams_ms[1] - streams_ms[count] for count in (3, 8))
    return streams_ms[1] > 1.3 * streams_ms[3] and by_three_ms > 0.9 * by_eight_ms


def add_gains_what_its_bound_allows(add_ms, add_bounds_ms):
    gain, predicted = add_ms[1] / add_ms[4], add_bounds_ms[1] / add_bounds_ms[4]
    return gain > 1.02 and near(gain, predicted, 0.1)


CLAIMS = [
    claim("at any moment two of them are idle", lambda serial: breakdown(serial).overlap_ms < 0.01),
    claim(
        "On our H100 host, somewhere in between",
        lambda saving_in, link: 0.1 < saving_in(link) < 0.95,
        saved=True,
    ),
    claim("Less than 2×", lambda one_stream_ms, four_ms: 1.2 < one_stream_ms / four_ms < 2),
    claim(
        "the copies stretch wherever they run both ways at once",
        stretch_fits_the_link,
        without=("with streams[chunk % stream_count]:", "with streams[0]:"),
    ),
    claim(
        "the pipeline gets most of the gain that the bound allows",
        lambda chunks_ms, bounds_ms, best: (
            chunks_ms[1] / chunks_ms[best] > 0.85 * bounds_ms[1] / min(bounds_ms.values())
        ),
        without=("with streams[chunk % stream_count]:", "with streams[0]:"),
    ),
    claim(
        "With three streams the pipeline is within a few per cent of that",
        lambda streams_ms, tighter_ms: near(streams_ms[3], tighter_ms, 0.05),
        without=(
            "with streams[chunk % stream_count]:",
            "with streams[chunk % min(stream_count, 2)]:",
        ),
    ),
    claim(
        "more chunks only take longer",
        lambda chunks_ms, most: chunks_ms[most] > 1.5 * chunks_ms[256],
        without=(
            "for chunk in range(k):\n        with streams",
            "for chunk in range(min(k, 64)):\n        with streams",
        ),
    ),
    claim(
        "three streams get nearly all that streams can gain",
        three_streams_are_enough,
        without=("pipeline(best, s)", "pipeline(best, 1 if s == 3 else s)"),
    ),
    claim(
        "On our H100 host more than three gain next to nothing",
        lambda streams_ms: streams_ms[8] > 0.95 * streams_ms[3],
        saved=True,
    ),
    claim(
        "even a perfect link would allow only 1.33×",
        lambda bound_ms: near(3 / bound_ms(2, 0, 1, 4, saving=1), 1.33, 0.005),
        without=("return max(stages, both_ways)", "return min(up, down)"),
    ),
    claim(
        "the result is close to that",
        add_gains_what_its_bound_allows,
        without=("with streams[chunk % stream_count]:", "with streams[0]:"),
    ),
    claim(
        "All four",
        lambda broken_ms, mistakes, unpiped_ms: (
            broken_ms["intact"] < unpiped_ms / 1.3
            and all(broken_ms[mistake] > 0.95 * unpiped_ms for mistake in mistakes)
        ),
        without=("[cp.cuda.Stream() for", "[cp.cuda.Stream(non_blocking=True) for"),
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
        "After the first request, the GPU is hardly ever idle",
        lambda served: busy_share_after_first_request(served) > 0.9,
        without=("serve(6, slots=2)", "serve(6, slots=1)"),
    ),
    claim(
        "the decoding no longer adds to the time",
        lambda one_slot_ms, two_slots_ms: near(one_slot_ms - two_slots_ms, 3, 0.2),
        without=("serve(16, slots=2)", "serve(16, slots=1)"),
    ),
    claim(
        "six decodes count for about 3 ms in all",
        lambda served: near(breakdown(served)["host: decode"], 3, 0.25),
    ),
]
