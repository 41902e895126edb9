"""Calibrating the model itself must give back the profile that it was made from."""

import pytest

from gpulab import profile, session
from gpulab.profile import curve_ns
from gpulab.units import MiB


def test_calibration_recovers_a_known_profile(gpu, cp, h100, monkeypatch, tmp_path):
    from gpulab import calibration
    from gpulab.virtual.user_time import virtual_time

    held = {}

    def host_alloc(size, flags):
        memory = cp.cuda.PinnedMemory(size)
        held[memory.ptr] = memory
        return memory.ptr

    raw_calls = {"hostAlloc": host_alloc, "freeHost": held.pop, "malloc": int, "free": int}
    for name, call in raw_calls.items():
        monkeypatch.setitem(vars(cp.cuda.runtime), name, call)
    monkeypatch.setattr(calibration, "time", virtual_time)
    for name, value in {"LARGEST_COPY": 16 * MiB, "BURST": 20, "DRIVER_BLOCK": 4096}.items():
        monkeypatch.setattr(calibration, name, value)

    (tmp_path / "found.json").write_text(
        calibration.calibrate(session.backend().device, str).to_json()
    )
    found = profile.load(str(tmp_path / "found.json"))
    for rate in ("upload_gbps", "download_gbps", "both_ways_gbps"):
        assert getattr(found.link, rate) == pytest.approx(getattr(h100.link, rate), rel=0.05)
    for call in ("launch", "elementwise", "copy", "record_event"):
        assert getattr(found.calls, call) == pytest.approx(getattr(h100.calls, call), rel=0.05)
    pin_ns = [curve_ns(each.host.pin, 8 * MiB) for each in (found, h100)]
    assert pin_ns[0] == pytest.approx(pin_ns[1], rel=0.01)
