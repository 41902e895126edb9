import numpy as np

from tests.claims import claim, near

NO_PARTITION = ("(small, large, bulk)", "(favoured, bulk_stream, bulk)")


def p(results, block_ms, mechanism, percentile):
    return np.percentile(results[block_ms][mechanism][0], percentile)


def bulk_loss(results, block_ms, mechanism):
    bulk_ms = {name: np.median(times) for name, (_, times) in results[block_ms].items()}
    return bulk_ms[mechanism] / bulk_ms["plain"] - 1


def waits_its_share_of_a_block(results, block_ms, percentile):
    """The idle GPU's spread is the host's, and a percentile may hold anything up to all of it."""
    latency_ms, wait_ms = p(results, block_ms, "priority", percentile), block_ms * percentile / 100
    least_ms, most_ms = (p(results, block_ms, "idle GPU", each) for each in (50, percentile))
    return least_ms + 0.75 * wait_ms <= latency_ms <= most_ms + 1.25 * wait_ms


def loses_whole_waves(results, in_large, in_primary):
    extra = np.ceil(4 * len(in_primary) / len(in_large)) / 4 - 1
    return near(bulk_loss(results, 1, "partition"), extra, 0.1)


CLAIMS = [
    claim(
        "On our H100 host, more than fifty times slower",
        lambda alone_ms, behind_ms: behind_ms > 50 * alone_ms,
        saved=True,
    ),
    claim(
        "The urgent kernel waited for all the rest of the bulk kernel",
        lambda behind_ms: near(behind_ms, 3.3, 0.1),
        without=(
            "(plain, bulk_stream, lambda: busy(4))",
            "(plain, bulk_stream, lambda: busy(4, 0.5))",
        ),
    ),
    claim(
        "At the end of the first wave, about 1 ms in",
        lambda jumped: near(
            jumped.select("kernel")[1].start_ns - jumped.select("kernel")[0].start_ns, 1e6, 0.05
        ),
    ),
    claim("On our H100 host, 16", lambda granted: granted == {1: 8, 8: 8, 10: 16}, saved=True),
    claim(
        "The two parts of *one* split have no SM in common",
        lambda in_small, in_large, SMALL: len(in_small) == SMALL and not in_small & in_large,  # noqa: N803
    ),
    claim("it can hand out the very same SMs", lambda in_small, in_second: in_small == in_second),
    claim(
        "an ordinary stream still runs everywhere",
        lambda in_primary, in_small, in_large: in_primary == in_small | in_large,
    ),
    claim(
        "waits for the rest of the kernel, whatever the blocks",
        lambda results: all(near(p(results, b, "plain", 50), 3.3, 0.1) for b in results),
    ),
    claim(
        "about half a block at the median and a whole one in the tail",
        lambda results: all(
            waits_its_share_of_a_block(results, b, share) for b in (0.2, 1) for share in (50, 90)
        ),
        without=("priority=-100", "priority=0"),
    ),
    claim(
        "It costs the bulk work nothing that we can measure",
        lambda results: all(abs(bulk_loss(results, b, "priority")) < 0.01 for b in results),
    ),
    claim(
        "as quick as an idle GPU at every block length",
        lambda results: all(
            p(results, b, "partition", 50) < 1.5 * p(results, b, "idle GPU", 50) for b in results
        ),
        without=NO_PARTITION,
    ),
    claim(
        "With 20 µs blocks it is barely ahead of priority",
        lambda results: p(results, 0.02, "priority", 50) < 2 * p(results, 0.02, "partition", 50),
    ),
    claim(
        "With 1 ms blocks it saves half a millisecond at the median",
        lambda results: near(
            p(results, 1, "priority", 50) - p(results, 1, "partition", 50), 0.5, 0.15
        ),
        without=NO_PARTITION,
    ),
    claim(
        "on our H100 host makes it over ten times as quick",
        lambda results: all(
            p(results, 1, "priority", share) > 10 * p(results, 1, "partition", share)
            for share in (50, 90)
        ),
        saved=True,
        without=NO_PARTITION,
    ),
    claim(
        "The bulk work slows by the extra waves that it needs",
        loses_whole_waves,
        without=NO_PARTITION,
    ),
    claim(
        "With short blocks it is about that much slower. With long ones it is 25% slower",
        lambda results: (
            near(bulk_loss(results, 0.02, "partition"), 0.065, 0.2)
            and near(bulk_loss(results, 1, "partition"), 0.25, 0.05)
        ),
        h100=True,
    ),
    claim(
        "A neighbour that only computes does no harm",
        lambda shared: max(x for name, x in shared.items() if "computing" in name) < 1.15,
    ),
    claim(
        "slows the urgent job, fence or no fence",
        lambda shared: min(x for name, x in shared.items() if "computing" not in name) > 1.15,
        without=("[cp.negative(p, out=q) for _ in range(2**28 // count)]", "busy(2)"),
    ),
    claim(
        "The upload fares worst",
        lambda shared: max(shared, key=shared.get) == "upload job, upload neighbour",
    ),
    claim(
        "None. It is the *bulk* work",
        lambda unfenced_ms, behind_ms: near(unfenced_ms, behind_ms, 0.1),
    ),
]
