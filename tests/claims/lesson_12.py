import numpy as np

from tests.claims import claim, near

LAST = "graph, fewer tests"
UNBATCHED = (
    "batch @ matrix",
    "cp.concatenate([part @ matrix for part in cp.array_split(batch, min(len(batch), 16))])",
)


def kinds(gpu):
    return [finding.kind for finding in gpu.findings]


CLAIMS = [
    claim(
        "The kernel row is mostly gaps",
        lambda kernels_us, step_us: kernels_us("plain") < step_us["plain"] / 2,
    ),
    claim(
        "The upper line is flat",
        lambda loop_us, launch_us: loop_us[6] < 1.5 * launch_us < loop_us[-1],
    ),
    claim(
        "Launches explain most of a step, or by this rough sum even all of it, and the tool",
        lambda launches_in, launch_us, step_us, first_diagnosis: (
            launches_in("plain") * launch_us > step_us["plain"] / 2
            and kinds(first_diagnosis)[0] == "launch_bound"
        ),
    ),
    claim(
        "About that, or a little less",
        lambda flow_us: 3 < flow_us["five operators"] / flow_us["cp.fuse"] < 5.5,
        without=("cp.fuse(flow)", "flow"),
    ),
    claim(
        "About half of the launches have gone, and the time has followed them down",
        lambda share_left, step_us: (
            near(share_left, 0.5, 0.25) and step_us["fused"] < 0.8 * step_us["plain"]
        ),
        without=('study("fused", partial(fused_step', 'study("fused", partial(plain_step'),
    ),
    claim(
        "The host's part has all but gone. The GPU's has not",
        lambda eager_us, graph_us: 200 < graph_us < eager_us / 3,
        without=("Captured(two_hundred_adds)", "two_hundred_adds"),
    ),
    claim(
        "Now it is a large one",
        lambda step_us: step_us[LAST] < 0.8 * step_us["graph"],
        without=("test_every=20", "test_every=1"),
    ),
    claim(
        "The kernels now set the pace",
        lambda step_us, kernels_us: step_us[LAST] < 1.5 * kernels_us("fused"),
        without=("Captured(partial(fused_step, plate))", "partial(fused_step, plate)"),
    ),
    claim("only make the answer a little better", lambda difference: difference < 1e-8),
    claim(
        "Only the last change is seen",
        lambda heard: [values[0] for values in heard.values()] == [2, 2, 2, 10],
    ),
    claim(
        "nothing may ask for a result",
        lambda outcomes: (
            [name for name in outcomes if outcomes[name] == "captured"] == ["a sum", "cp.where"]
        ),
    ),
    claim(
        "each launch serves them all",
        lambda kernels_for_one, kernels_for_256: 0 < kernels_for_256 < 2 * kernels_for_one,
        without=UNBATCHED,
    ),
    claim(
        "Up to the bend, a larger batch is free",
        lambda batch_us: batch_us[4] < 1.5 * batch_us[0] < batch_us[-1],
        without=UNBATCHED,
    ),
    claim(
        "On the H100, that makes one more kernel in each layer",
        lambda kernels_for_one, kernels_for_256, layers: (
            kernels_for_256 == kernels_for_one + len(layers)
        ),
        real=True,
        saved=True,  # another version of cuBLAS may choose otherwise
    ),
    claim(
        "The graph wins",
        lambda torch_us, eager_gpu: (
            torch_us["torch.cuda.graph"] < torch_us["eager"] / 2
            and kinds(eager_gpu)[0] == "launch_bound"
        ),
    ),
    claim(
        "A graph then brings its four rules and next to no speed",
        lambda fused_us, replayed_us: (
            fused_us[-1] / replayed_us[-1] < 1.25 < fused_us[0] / replayed_us[0] / 2
        ),
    ),
    claim("Fusing still gains", lambda plain_us, fused_us: np.all(plain_us > 1.2 * fused_us)),
]
