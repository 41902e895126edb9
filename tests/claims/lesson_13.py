"""Without PyTorch the lesson shows the H100's recordings, and its claims are checked on those."""

from gpulab import diagnose
from tests.claims import claim, near


def longest_wait_ms(trace):
    """By the loader's threads."""
    return max((span.ms for span in trace.select("wait") if span.thread), default=0)


CLAIMS = [
    claim(
        "The green is a sliver at the end",
        lambda traces: traces["no workers"].busy_ms("kernel") < traces["no workers"].ms / 3,
    ),
    claim(
        "It does, and it names the `DataLoader`",
        lambda traces: "DataLoader" in str(diagnose(traces["no workers"]).findings[0].sites),
    ),
    claim(
        "the threads are nowhere near 14 times as fast as one",
        lambda image_ms, workers: image_ms["floats"] / image_ms["threads"] < 0.7 * workers,
    ),
    claim(
        "That is the largest gain of the lesson",
        lambda rates: rates["workers"] / rates["no workers"] > rates["ahead"] / rates["workers"],
        h100=True,
    ),
    claim("Bytes are faster", lambda rates: rates["bytes"] > rates["workers"], h100=True),
    claim(
        "It closes little or none of the gap to the ceiling",
        lambda rates, ceiling: rates["pinned"] - rates["bytes"] < (ceiling - rates["bytes"]) / 8,
        h100=True,
        without=(  # the workers no longer set the pace
            "partial(bytes_loader, pin_memory=True)",
            "lambda: repeat(next(bytes_loader(pin_memory=True)))",
        ),
        recalled=True,
    ),
    claim(
        "The budget holds",
        lambda pinned, waiting, rounded_mib: (
            0.8 < pinned / 2**20 / rounded_mib / (waiting + 2) < 1.01
        ),
        without=("pin_memory=pin_memory)", "pin_memory=pin_memory, prefetch_factor=4)"),
        recalled=True,
    ),
    claim(
        "The upload is now hidden",
        lambda cached_gain, hand_gain: near(cached_gain - 1, hand_gain - 1, 0.5),
        without=("ahead(upload, repeat(batch), 1)", "map(upload, repeat(batch))"),
        recalled=True,
    ),
    claim(
        "one thread now does better than all of the workers did",
        lambda rates: rates["nvJPEG"] > rates["pinned"],
        saved=True,
    ),
    claim(
        "H100 hosts have fallen short of it by anything from 7 to 20%",
        lambda rates, by_hand: 7 <= round(100 - 100 * rates["ahead"] / by_hand["ahead"]) <= 20,
        saved=True,
    ),
    claim(
        "On ours the tool's figure was too low",
        lambda rates, by_tool: by_tool["ahead"] < rates["ahead"],
        saved=True,
    ),
    claim(
        "the graph makes it *slower*",
        lambda rates, traces, model_ms: (
            rates["ahead, graph"] < rates["ahead"]
            and longest_wait_ms(traces["ahead, graph"]) > model_ms / 2
        ),
        saved=True,
    ),
    claim(
        "The kernels take longer than the model alone, by about the time of the resizing",
        lambda kernels_ms, model_ms, stage_ms: near(kernels_ms - model_ms, stage_ms["resize"], 0.5),
        saved=True,
    ),
    claim(
        "1 ms a batch on a quiet H100 host, and 3 on a busy one",
        lambda kernels_ms, batch_ms: 1 <= round(batch_ms - kernels_ms) <= 3,
        saved=True,
    ),
    claim(
        "The timeline's gaps are wider still",
        lambda traces, steps, batch_ms: traces["ahead"].ms / steps["ahead"]["batches"] > batch_ms,
        saved=True,
    ),
    claim(
        "so we allow 2 levels",
        lambda steps: max(found["difference"] for found in steps.values()) < 2,
    ),
    claim(
        "As it is, no batch is wrong. Without `wait_event` many are",
        lambda wrong: wrong["as it is"] == 0 and wrong["without wait_event"] > 3,
    ),
    claim(
        "The absence of `record_stream` shows on the H100 too",
        lambda wrong: wrong["without record_stream"] > 0,
        saved=True,
    ),
    claim(
        "Each worker stays within its rank's share",
        lambda rank_lines: len({line.partition("CPUs")[2] for line in rank_lines}) == 2,
        without=("os.sched_setaffinity(0, cpus[", "# os.sched_setaffinity(0, cpus["),
        recalled=True,
    ),
]
