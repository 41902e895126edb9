from gpulab import breakdown
from tests.claims import claim, near

CLAIMS = [
    claim(
        "The matrix product gains, and the sum does worse",
        lambda gains: gains[1] > max(1, gains[0]),
        real=True,
    ),
    claim(
        "they are almost the same length",
        lambda first_try: near(first_try["matmul, offloaded"], first_try["add, offloaded"], 0.3),
    ),
    claim("On the H100 it is around a thousand", lambda balance: 750 < balance < 1400, h100=True),
    claim(
        "The two thresholds are more than ten times apart",
        lambda balance, roofline_balance: balance > 10 * roofline_balance,
    ),
    claim(
        "For the largest matrices, the prediction is within a few points",
        lambda kernel_share, predicted_share: abs(kernel_share[-1] - predicted_share[-1]) < 5,
    ),
    claim(
        "For smaller ones the kernel's share is higher than predicted",
        lambda kernel_share, predicted_share: kernel_share[0] > predicted_share[0],
    ),
    claim(
        "With the H100 and its host they cross between $n$ = 64 and 512",
        lambda cpu_wins: 64 <= cpu_wins.max() < 512,
        real=True,
        h100=True,
    ),
    claim(
        "more than five times as fast, as predicted",
        lambda resident_gain, expected_gain: (
            resident_gain > 5 and near(resident_gain, expected_gain, 0.1)
        ),
        h100=True,
    ),
    claim(
        "about twice as fast again, or better",
        lambda before, after, same: same and before.ms / after.ms > 1.8,
    ),
    claim(
        "for the first time the kernel is its largest part",
        lambda after: max(breakdown(after), key=lambda part: part.ms).name == "kernel",
    ),
]
