"""A file that cannot be diagnosed gets a sentence that names the cause."""

import gzip
import lzma
import sqlite3
from contextlib import closing

import pytest

from gpulab import diagnose, load_trace
from gpulab.errors import GpuLabError
from gpulab.trace import files
from tests.gpulab.diagnosis import RECORDED
from tests.gpulab.trace.constructed import Profile, export_as_nsight, pageable_training

WHOLE = pageable_training().text().encode()


def refusal(path):
    with pytest.raises(GpuLabError) as error:
        diagnose(path)
    return str(error.value)


@pytest.mark.parametrize(
    ("name", "contents", "words"),
    [
        ("a.json", b"", "is empty"),
        ("a.csv", b"time,name\n1,gemm\n", "is not a trace"),
        ("a.json", b'{"cells": []}', "no events of PyTorch's"),
        ("a.json", b'{"breakdown_ms": {}}', "--trace FILE"),
        ("a.json.gz", gzip.compress(WHOLE, mtime=0)[:-40], "is cut off"),
        ("a.json", WHOLE.replace(b'"dur": 1000', b'"dur": ?', 1), "is damaged"),
        ("a b.nsys-rep", b"anything", "nsys export --type sqlite '"),
        ("renamed.json", b"NVIDIA Tegra Profiler Report 2025", "nsys export --type sqlite"),
        ("a.sqlite.xz", lzma.compress(b"SQLite format 3"), "packed with xz"),
        ("a.sqlite.gz", gzip.compress(b"SQLite format 3", mtime=0), "Unpack it first"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_it_names_the_file_and_the_cause(name, contents, words, tmp_path):
    (tmp_path / name).write_bytes(contents)
    message = refusal(tmp_path / name)
    assert name in message
    assert words in message


def test_a_profile_that_is_cut_anywhere_is_called_cut_off(tmp_path):
    for end in [*range(20, len(WHOLE), 37), len(WHOLE) - 1]:
        (tmp_path / "cut.json").write_bytes(WHOLE[:end])
        assert "cut off" in refusal(tmp_path / "cut.json"), WHOLE[:end][-60:]


def test_a_missing_file_and_a_folder(tmp_path):
    assert "No such file" in refusal(tmp_path / "absent.json")
    assert "Is a directory" in refusal(tmp_path)


def test_a_profile_of_the_processor_alone(tmp_path):
    profile = Profile()
    profile.add("cpu_op", "aten::add", 0, 10)
    assert "no GPU work" in refusal(profile.save(tmp_path))


def test_sqlite_files_that_are_not_whole_exports(tmp_path):
    with closing(sqlite3.connect(tmp_path / "gradebook.db")) as database:
        database.execute("CREATE TABLE student (id)")
    assert "not an export of Nsight Systems" in refusal(tmp_path / "gradebook.db")
    trace = load_trace(RECORDED / "cupy-many_small_ufuncs.json.gz")
    path = export_as_nsight(trace, tmp_path / "run.sqlite")
    path.write_bytes(path.read_bytes()[:20_000])
    assert "cut off or damaged" in refusal(path)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_limit_is_on_the_unpacked_size(pack, tmp_path, monkeypatch):
    (tmp_path / "run").write_bytes(pack(WHOLE))
    monkeypatch.setattr(files, "LARGEST_TRACE", len(WHOLE))
    assert load_trace(tmp_path / "run").spans
    monkeypatch.setattr(files, "LARGEST_TRACE", len(WHOLE) - 1)
    assert "over the limit" in refusal(tmp_path / "run")


def test_a_small_file_that_unpacks_past_the_limit_is_not_read_to_its_end(tmp_path):
    blanks = gzip.compress(b" " * 2**24)
    (tmp_path / "huge.gz").write_bytes(blanks * 40 + b"damaged" + blanks * 280)
    assert "over the limit of 4 GiB" in refusal(tmp_path / "huge.gz")


def test_a_large_file_shows_progress_apart_from_the_result(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(files, "PROGRESS_FROM", 100)
    assert load_trace(pageable_training().save(tmp_path)).spans
    printed = capsys.readouterr()
    assert (printed.out, printed.err.split()[0]) == ("", "Reading")
