"""PyTorch's profiler, in the forms that its versions and cards write."""

import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpulab import diagnose, load_trace
from gpulab.trace import Site, files, json_stream
from tests.gpulab.trace.constructed import EPOCH_US, Profile, pageable_training


@pytest.fixture
def clean(tmp_path):
    return load_trace(pageable_training().save(tmp_path))


def test_copies_kernels_and_their_places(clean):
    upload, kernel = clean.select("upload")[0], clean.select("kernel")[0]
    assert (upload.nbytes, upload.pinned, upload.ms, kernel.ms) == (50_000_000, False, 10, 1)
    assert kernel.start_ns - upload.start_ns == 10_030_000
    assert upload.site == Site("", 0, "aten::to, in forward")
    assert (clean.device, clean.measured, clean.framework) == ("NVIDIA A100", True, "pytorch")


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: gzip.compress(text.encode()),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: json.dumps(json.loads(text), indent=2).replace("\n", "\r\n").encode(),
        lambda text: json.dumps(json.loads(text), sort_keys=True).encode(),
        lambda text: text.replace('"bytes"', '"memory bandwidth (GB/s)": inf, "bytes"').encode(),
        lambda text: text.replace(": 50000000", ": 5e7").encode(),
        lambda text: text.replace("run.json", "C:\\Users\\me").encode(),
        lambda text: (
            text.replace('"kernel"', '"Kernel"')
            .replace("cuda_runtime", "Runtime")
            .replace("gpu_memcpy", "Memcpy")
            .replace("cpu_op", "Operator")
            .encode()
        ),
    ],
    ids=[
        "gzip",
        "BOM",
        "UTF-16",
        "CRLF",
        "sorted",
        "inf",
        "floats",
        "unescaped path",
        "before 1.13",
    ],
)
def test_other_ways_of_saving_it_read_the_same(saved, clean, tmp_path):
    (tmp_path / "other").write_bytes(saved(pageable_training().text()))
    assert load_trace(tmp_path / "other") == clean


def test_the_order_of_events_does_not_matter(clean, tmp_path):
    profile = pageable_training()
    profile.events.reverse()
    assert load_trace(profile.save(tmp_path)) == clean


def test_fractions_of_a_microsecond_are_kept(tmp_path):
    profile = Profile()
    profile.kernel(100.25 - EPOCH_US + 10**9, 1.632)
    profile.kernel(104.5 - EPOCH_US + 10**9, 2)
    for event, start in zip(profile.events, [92.25, 100.25, 96.5, 104.5], strict=True):
        event["ts"] = 10**12 + start
    first, second = load_trace(profile.save(tmp_path)).select("kernel")
    assert (first.end_ns - first.start_ns, second.start_ns - first.start_ns) == (1632, 4250)


@settings(max_examples=25)
@given(name=st.text('{}[],": \\a', min_size=1, max_size=12), piece=st.integers(300, 900))
def test_a_name_that_looks_like_json_survives_any_cut(name, piece, tmp_path_factory):
    path = pageable_training(name=name).save(tmp_path_factory.mktemp("cut"))
    with pytest.MonkeyPatch.context() as patch:
        for module in (json_stream, files):
            patch.setattr(module, "PIECE", piece)
        assert [span.name for span in load_trace(path).select("kernel")] == [name] * 6


def test_only_the_users_frames_are_places(tmp_path):
    profile = Profile()
    profile.add("python_function", "train.py(41): step", 0, 100)
    profile.add("python_function", "torch/nn/modules/module.py(1500): _call_impl", 5, 90)
    profile.add("python_function", "<built-in function linear>", 6, 80)
    profile.add("cpu_op", "aten::linear", 10, 50)
    profile.kernel(30, 10)
    (kernel,) = load_trace(profile.save(tmp_path)).select("kernel")
    assert kernel.site == Site("train.py", 41, "aten::linear, in step")


def test_numbered_ranges_are_one_place_in_a_loop(tmp_path):
    path = pageable_training(range_name="batch {}").save(tmp_path)
    finding = diagnose(path).findings[0]
    assert (finding.count, finding.sites) == (6, [Site("", 0, "aten::to, in batch N")])


def test_memsets_and_device_copies_are_not_counted_as_kernels(tmp_path):
    profile = Profile()
    profile.kernel(10, 100)
    profile.kernel(60, 100, stream=8)
    profile.work("gpu_memset", "Memset (Device)", 200, 50)
    profile.work("gpu_memcpy", "Memcpy DtoD (Device -> Device)", 300, 50, bytes=64)
    (gpu,) = diagnose(profile.save(tmp_path)).gpus
    assert (gpu.kernels, gpu.kernel_ms) == (2, 0.15)


def test_a_launch_may_be_missing_or_stamped_after_its_work(tmp_path):
    profile = Profile()
    profile.work("kernel", "from before", 10, 500, correlation=999)
    profile.kernel(520, 500, launched=530)
    profile.kernel(1030, 500)
    trace = load_trace(profile.save(tmp_path))
    (gpu,) = diagnose(trace).gpus
    assert (gpu.kernels, gpu.findings, gpu.limit) == (3, [], "kernels")
    assert gpu.wall_ms + gpu.startup_ms == pytest.approx(trace.ms)


def test_amds_names(tmp_path):
    text = (
        pageable_training().text().replace('"cuda', '"hip').replace("hip_runtime", "cuda_runtime")
    )
    (tmp_path / "amd.json").write_text(text)
    roles = [call.role for call in load_trace(tmp_path / "amd.json").calls]
    assert roles == ["copy", "launch", "wait"] * 6


def test_each_gpu_has_its_own_entry_and_limit(tmp_path):
    profile = Profile()
    for step in range(5):
        profile.kernel(20 + 1000 * step, 995, launched=10 * step, device=1)
        profile.kernel(20 + 1000 * step, 995, "ncclDevKernel_AllReduce", 10 * step + 5, device=0)
    path = profile.save(tmp_path)
    assert [(gpu.index, gpu.limit) for gpu in diagnose(path).gpus] == [
        (0, "communication"),
        (1, "kernels"),
    ]
    assert [gpu.index for gpu in diagnose(path, gpu=1).gpus] == [1]
