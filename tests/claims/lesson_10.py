from tests.claims import claim, near

CLAIMS = [
    claim("Could it fill 17.8 ms?", lambda unexplained_ms: round(unexplained_ms, 1) == 17.8),
    claim("idle more than 99% of the time", lambda average_gbps: average_gbps / 12 < 0.01),
    claim(
        "the breakdown gives uploads only a small share",
        lambda parts: parts.share("upload") < 0.15 < 0.5 < parts.share("unexplained"),
    ),
    claim("A thousand uploads", lambda uploads: len(uploads) == 1000),
    claim("some tens of microseconds each", lambda each_us: 10 < each_us < 100),
    claim("a few per cent at the very most", lambda link_bound: link_bound < 1.03),
    claim(
        "The gain is within a third of the prediction",
        lambda after, packed_guess_ms, same: same and near(packed_guess_ms / after.ms, 1, 1 / 3),
    ),
    claim(
        "It names the small copies, and no change to the link",
        lambda diagnosis: (
            diagnosis.findings[0].kind == "small_copies"
            and diagnosis.gpus[0].limit == "host"
            and not {"pageable_copies", "no_overlap"} & {each.kind for each in diagnosis.findings}
        ),
    ),
    claim("The tool is within a tenth of the real saving", lambda error: abs(error) < 0.1),
]
