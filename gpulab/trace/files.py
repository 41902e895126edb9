"""Opens a trace of any kind, going by what is in the file and not by its name."""

import gzip
import io
import json
import shlex
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, TextIO

import msgspec

from gpulab import json_files
from gpulab.errors import GpuLabError
from gpulab.trace import Trace, kineto, nsight, perfetto
from gpulab.trace.json_stream import PIECE, CutOffError
from gpulab.units import GiB, MiB, format_bytes

LARGEST_TRACE = 4 * GiB  # unpacked
PROGRESS_FROM = 64 * MiB
BEST_GZIP_RATIO, FAIR_SAMPLE = 1032, 256 * MiB
GZIP, SQLITE, NSIGHT_REPORT = b"\x1f\x8b", b"SQLite format 3", b"NVIDIA Tegra Profiler Report"
OTHER_PACKINGS = {b"\xfd7zXZ": "xz", b"PK\x03\x04": "zip", b"BZh": "bzip2", b"(\xb5/\xfd": "zstd"}
KINDS = (
    "It should be a trace from gpulab, the JSON that PyTorch's profiler exports, "
    "or an Nsight Systems report exported as SQLite."
)


def load_trace(path: str | Path) -> Trace:
    """Read a trace of ours, PyTorch's profiler's JSON (or .json.gz), or Nsight Systems' SQLite.

    >>> earlier = gpulab.load_trace("run.trace.json")
    """
    path = Path(path).expanduser()
    try:
        return _load(path)
    except (CutOffError, EOFError):
        raise GpuLabError(
            f"The trace {path} is cut off. Was it still being written or copied?"
        ) from None
    except (msgspec.DecodeError, zlib.error, gzip.BadGzipFile, RecursionError) as error:
        raise GpuLabError(f"The trace {path} is damaged: {error}.") from None
    except OSError as error:
        raise GpuLabError(f"Cannot read the trace {path}: {error.strerror}.") from None


def _load(path: Path) -> Trace:
    with path.open("rb") as file:
        start = file.read(len(NSIGHT_REPORT))
    _refuse_other_kinds(path, start)
    is_packed = start.startswith(GZIP)
    size = _unpacked_size(path) if is_packed else path.stat().st_size
    if size > LARGEST_TRACE:
        raise GpuLabError(
            f"The trace {path} is over the limit of {format_bytes(LARGEST_TRACE)} unpacked. "
            "Record fewer steps: five or ten are enough."
        )
    if start.startswith(SQLITE):
        return nsight.read(path)
    with _as_text(path, is_packed, with_progress=size > PROGRESS_FROM) as text:
        head = text.read(PIECE)
        if not head.lstrip().startswith(("{", "[")):
            problem = "is not a trace" if head.strip() else "is empty"
            raise GpuLabError(f"The file {path} {problem}. {KINDS}")
        if kineto.SIGNATURE.search(head) and not perfetto.SIGNATURE.search(head):
            return kineto.read(head, text)
        whole = head + text.read(json_files.LARGEST_FILE)
    data = json_files.parse(whole, f"The trace {path}")
    if not isinstance(data, dict) or "otherData" not in data:
        if isinstance(data, dict) and "breakdown_ms" in data:
            raise GpuLabError(f"{path} is a report. `gpulab run --trace FILE` writes a trace.")
        raise GpuLabError(f"{path} has no field otherData, and no events of PyTorch's. {KINDS}")
    return perfetto.from_json(data, f"The trace {path}")


def _refuse_other_kinds(path: Path, start: bytes) -> None:
    if start.startswith(NSIGHT_REPORT) or (
        path.suffix in (".nsys-rep", ".qdrep") and not start.startswith(SQLITE)
    ):
        raise GpuLabError(
            f"{path} is in Nsight Systems' own format. Export it, and give the .sqlite file: "
            f"nsys export --type sqlite {shlex.quote(str(path))}"
        )
    for signature, packing in OTHER_PACKINGS.items():
        if start.startswith(signature):
            raise GpuLabError(f"{path} is packed with {packing}. Unpack it first.")


def _unpacked_size(path: Path) -> int:
    """A .gz knows its size only modulo 4 GiB, so it is counted. 0 if it is too small to matter."""
    packed_size = path.stat().st_size
    with path.open("rb") as packed, gzip.open(packed) as file:
        packed.seek(max(0, packed_size - 4))
        stated = int.from_bytes(packed.read(4), "little")
        packed.seek(0)
        if file.peek(1).startswith(SQLITE):
            raise GpuLabError(f"{path} is an SQLite file packed with gzip. Unpack it first.")
        size = 0
        while packed_size * BEST_GZIP_RATIO > LARGEST_TRACE >= size and (piece := file.read(PIECE)):
            size += len(piece)
            # If it is heading past the limit, and far past what it states, that has wrapped round.
            expected = size * packed_size // packed.tell()
            if size > FAIR_SAMPLE and expected > max(LARGEST_TRACE, 2 * stated):
                return expected
        return size


@contextmanager
def _as_text(path: Path, is_packed: bool, with_progress: bool) -> Iterator[TextIO]:
    with ExitStack() as stack:
        file: IO[Any] = stack.enter_context(_progress(path) if with_progress else path.open("rb"))
        unpacked: Any = gzip.GzipFile(fileobj=file) if is_packed else file
        encoding = json.detect_encoding(unpacked.read(4))
        unpacked.seek(0)
        yield io.TextIOWrapper(unpacked, encoding, errors="replace", newline="")


def _progress(path: Path) -> Any:
    from rich import console, progress

    return progress.open(
        path, "rb", description="Reading", console=console.Console(file=sys.stderr)
    )
