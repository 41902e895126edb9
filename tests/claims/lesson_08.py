from tests.claims import claim

CLAIMS = [
    claim(
        "About half of the trials show a gain",
        lambda fake_gains: 8 <= (fake_gains > 0).sum() <= 32,
        real=True,
    ),
    claim(
        "only about once in 40 tests", lambda fair_verdicts: fair_verdicts["keep"] <= 5, real=True
    ),
    claim(
        "Most are inconclusive", lambda fair_verdicts: fair_verdicts["inconclusive"] > 20, real=True
    ),
    claim(
        "The count of faults falls about 500-fold",
        lambda small, huge: small > 400 * huge,
        real=True,
    ),
    claim(
        "filling is much quicker",
        lambda on_host: on_host["fill a fresh array"]["gain"] > 0.5,
        real=True,
    ),
    claim(
        "Reading in order gains far less than filling does",
        lambda on_host: (
            on_host["read in order"]["gain"] < on_host["fill a fresh array"]["gain"] / 3
        ),
        real=True,
        without=("timed(arrays[huge].max)", "timed(lambda: host.fresh_array(size, huge).fill(1))"),
    ),
    claim(
        "neither upload is shown to gain the 10% that we asked for",
        lambda on_gpu: (
            "keep" not in [on_gpu[f"{k} upload"]["verdict"] for k in ("pageable", "pinned")]
        ),
        saved=True,
    ),
    claim(
        "Registering and downloading into fresh memory do gain",
        lambda on_gpu: (
            min(on_gpu[k]["gain"] for k in ("register", "download into a fresh array")) > 0.2
        ),
    ),
    claim(
        "the error is `ENOMEM`",
        lambda maps: maps["error"] == "ENOMEM" and 0.9 < maps["made"] / maps["limit"] < 1,
    ),
    claim(
        '`EMFILE`, "too many open files"',
        lambda files: files["error"] == "EMFILE" and files["made"] < 1024,
    ),
    claim(
        "sleeping delays the wait by a fraction of a millisecond",
        lambda awake: 0 < awake["wait for a 1 ms kernel"]["gain"] < 1,
    ),
    claim(
        "A small buffer is slow",
        lambda sockets: sockets["left alone"][0] > 1.5 * sockets["asked for 16 KiB"][0],
        real=True,
    ),
    claim(
        "a large request is cut down without an error",
        lambda sockets, rmem_max: sockets["asked for 1 GiB"][1] == 2 * rmem_max,
    ),
    claim("So ours lost", lambda sysctls: sysctls == {"kernel.numa_balancing": 1}),
]
