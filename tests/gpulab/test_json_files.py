"""Our files on disk. tests/formats has one of each version, which must always open."""

import json
from functools import reduce

import pytest

from gpulab import experiments, host, load_trace, profile, save_trace
from gpulab.errors import GpuLabError
from tests.formats import FORMATS

READERS = {"profile": lambda path: profile.load(str(path)), "trace": load_trace}
GONE = object()


def test_a_version_1_profile_opens_whole():
    stored = FORMATS / "profile-1.json"
    assert json.loads(profile.load(str(stored)).to_json()) == json.loads(stored.read_text())


def test_a_whole_number_written_with_a_point_is_still_whole(tmp_path):
    text = (FORMATS / "profile-1.json").read_text().replace('"sms": 132', '"sms": 132.0')
    (tmp_path / "pointed.json").write_text(text)
    assert repr(profile.load(str(tmp_path / "pointed.json")).card.sms) == "132"


def test_a_version_1_trace_opens_whole(tmp_path):
    trace = load_trace(FORMATS / "trace-1.json")
    assert (trace.measured, trace.nbytes("upload"), len(trace.hazards)) == (False, 4096, 1)
    assert trace.select("range")[0].name == 'say "é"'
    assert trace.hazards[0].second.site.text == "y = x + 1"
    save_trace(trace, tmp_path / "again.json")
    assert load_trace(tmp_path / "again.json") == trace


def test_a_version_2_trace_opens_whole(tmp_path):
    trace = load_trace(FORMATS / "trace-2.json")
    (launch,) = trace.launches
    assert (launch.block, launch.counts["global_store_sectors"]) == ([32, 1, 1], 32)
    assert launch.traffic[0].site.line == trace.hazards[0].second.site.line == 2
    save_trace(trace, tmp_path / "again.json")
    assert load_trace(tmp_path / "again.json") == trace


def test_a_version_3_trace_opens_whole(tmp_path):
    trace = load_trace(FORMATS / "trace-3.json")
    (upload,), (call, *_) = trace.select("upload"), trace.select("wait")
    assert (upload.device, upload.correlation, call.thread, call.correlation) == (0, 1, 0, 1)
    save_trace(trace, tmp_path / "again.json")
    assert load_trace(tmp_path / "again.json") == trace


def test_a_version_1_recording_opens_whole(monkeypatch):
    def recording_1():
        raise AssertionError("it must be recalled")

    monkeypatch.setattr(experiments, "RECORDINGS", FORMATS)
    monkeypatch.setitem(experiments.NEEDS, "Linux", lambda: False)
    stored = json.loads((FORMATS / "recording_1.json").read_text())
    recalled = experiments.run_or_recall(recording_1, ["Linux"])
    assert recalled == (stored["value"], f"recorded on {stored['machine']}")


def test_a_version_1_host_opens_whole(tmp_path):
    stored = FORMATS / "host-1.json"
    audit = host.run_audit(stored)
    assert audit.findings["scaling_governor"].status == "unavailable"
    audit.host.save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == json.loads(stored.read_text())


def test_a_trace_is_in_the_trace_event_format(tmp_path):
    trace = load_trace(FORMATS / "trace-1.json")
    save_trace(trace, tmp_path / "t.json")
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    tracks = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    (upload,) = [event for event in events if event["name"] == "upload"]
    assert (tracks[upload["tid"]], upload["ph"]) == ("stream 1", "X")
    assert upload["dur"] == pytest.approx(trace.select("upload")[0].ms * 1000)
    assert {"NVTX ranges", "hazards"} <= set(tracks.values())


@pytest.mark.parametrize("what", READERS)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(what, encoding, tmp_path):
    clean, saved = FORMATS / f"{what}-1.json", tmp_path / "saved.json"
    saved.write_bytes(clean.read_text().replace("\n", "\r\n").encode(encoding))
    assert READERS[what](saved) == READERS[what](clean)


@pytest.mark.parametrize(
    ("what", "field", "value", "words"),
    [
        ("profile", ["version"], 2, "has version 2, and this gpulab reads up to version 1"),
        ("profile", ["version"], GONE, "the field version"),
        ("profile", ["link", "upload_gbps"], GONE, "field `upload_gbps` - at `$.link`"),
        ("profile", ["link", "upload_gbps"], "fast", "got `str` - at `$.link.upload_gbps`"),
        ("profile", ["link", "upload_gbps"], 0, ">= 1e-06 - at `$.link.upload_gbps`"),
        ("profile", ["link", "upload_gbps"], float("nan"), ">= 1e-06 - at `$.link.upload_gbps`"),
        ("profile", ["card", "sms"], 1.5, "Expected `int`, got `float` - at `$.card.sms`"),
        ("profile", ["card", "sms"], True, "Expected `int`, got `bool` - at `$.card.sms`"),
        ("profile", ["host", "pin", 1], [4096], "length >= 2 - at `$.host.pin[1]`"),
        ("trace", ["otherData", "version"], 7, "has version 7"),
        ("trace", ["otherData"], GONE, "no field otherData"),
        ("trace", ["otherData", "measured"], GONE, "field `measured` - at `$.otherData`"),
        (
            "trace",
            ["traceEvents", 0, "args", "kind"],
            "nap",
            "'nap' - at `$.traceEvents[0].args.kind`",
        ),
        ("trace", ["traceEvents", 1, "args", "end_ns"], -1, "traceEvents[1].args must have"),
        (
            "trace",
            ["otherData", "hazards", 0, "first"],
            3,
            "got `int` - at `$.otherData.hazards[0].first`",
        ),
    ],
)
def test_a_damaged_or_newer_file_names_the_field(what, field, value, words, tmp_path):
    data = json.loads((FORMATS / f"{what}-1.json").read_text())
    holder = reduce(lambda node, key: node[key], field[:-1], data)
    if value is GONE:
        del holder[field[-1]]
    else:
        holder[field[-1]] = value
    (tmp_path / "bad.json").write_text(json.dumps(data))
    with pytest.raises(GpuLabError) as error:
        READERS[what](tmp_path / "bad.json")
    assert words in str(error.value)


@pytest.mark.parametrize("what", READERS)
@pytest.mark.parametrize(
    "contents", [b"", b'{"version": 1, "na', b"\x89PNG\xff", b"[]", b"[" * 10**5]
)
def test_something_else_altogether_is_refused_by_name(what, contents, tmp_path):
    (tmp_path / "other.json").write_bytes(contents)
    with pytest.raises(GpuLabError, match=r"other\.json"):
        READERS[what](tmp_path / "other.json")
