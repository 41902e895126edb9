"""Reads the SQLite file that `nsys export` makes of an Nsight Systems report.

It makes a table only when it has a row for it. The tables with the machine's environment variables
and command lines are never read, so a diagnosis is safe to share.
"""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from itertools import count
from pathlib import Path
from typing import Any

from gpulab.errors import GpuLabError
from gpulab.trace import DEVICE_COPY, MEMSET, WHOLE_GRAPH, Kind, Trace
from gpulab.trace.cuda_calls import Awaited, Recorded, link_waits
from gpulab.trace.foreign import Collected, GpuWork

ACTIVITY = "CUPTI_ACTIVITY_KIND_"
WHEN_AND_WHERE = "start, end, deviceId, streamId, globalPid, correlationId"
IS_TIMED = "end > 0"  # CUPTI gives 0 for work whose times it could not collect
NAME_OF = "(SELECT value FROM StringIds WHERE StringIds.id = {})"
DIRECTIONS: dict[int, Kind] = {1: "upload", 2: "download"}  # by copyKind
PINNED = {0: False, 1: True}  # by srcKind or dstKind
EVENT_WAIT, STREAM_WAITS_FOR_EVENT, STREAM_WAIT = 1, 2, 3  # syncType
RANGE_TYPES = "59, 60, 70, 71"  # pushed and popped, or started and ended
THREAD_BITS = 24  # a globalTid is its globalPid, with the thread in the lowest bits
EMITTED_BY_PYTORCH = re.compile(r", (seq|op_id|sizes) = .*")


def read(path: Path) -> Trace:
    try:
        address = f"{path.resolve().as_uri()}?mode=ro&immutable=1"
        with closing(sqlite3.connect(address, uri=True)) as database:
            database.text_factory = lambda text: text.decode(errors="replace")
            return _Export(database, path).to_trace()
    except (sqlite3.Error, TypeError) as error:
        raise GpuLabError(
            f"The SQLite file {path} is cut off or damaged ({error}). Export it again."
        ) from None


class _Export:
    def __init__(self, database: sqlite3.Connection, path: Path) -> None:
        self._database = database
        listing = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        self._tables = {name for (name,) in listing}
        if "StringIds" not in self._tables:
            raise GpuLabError(f"{path} is an SQLite file, but not an export of Nsight Systems.")
        self._found = Collected("nsight", "cuda")
        # Each process counts its calls from 1, so a correlation alone is not enough.
        self._processes: dict[int, int] = defaultdict(count().__next__)

    def to_trace(self) -> Trace:
        self._found.gpus = dict(self._rows("TARGET_INFO_GPU", "id, name"))
        self._found.work = list(self._work())
        self._add_calls()
        self._add_ranges()
        kernels = {work.name for work in self._found.work}
        if any(name.startswith("cupy_") for name in kernels):
            self._found.framework = "cupy"
        elif any("at::native" in name for name in kernels):
            self._found.framework = "pytorch"
        trace = self._found.to_trace()
        link_waits(trace.calls, self._notes())
        return trace

    def _rows(self, table: str, columns: str, where: str = "1") -> Iterator[tuple[Any, ...]]:
        if table in self._tables:
            yield from self._database.execute(f"SELECT {columns} FROM {table} WHERE {where}")

    def _unique(self, process: int | None, number: int | None) -> int:
        return (self._processes[(process or 0) >> THREAD_BITS] << 32) + (number or 0)

    def _work(self) -> Iterator[GpuWork]:
        names: dict[str, str] = {}  # so that each is kept once
        columns = f"{NAME_OF.format('demangledName')}, {WHEN_AND_WHERE}"
        for name, *row in self._rows(f"{ACTIVITY}KERNEL", columns, IS_TIMED):
            yield self._gpu_work("kernel", names.setdefault(name, name or "unnamed"), row)
        for table, name in [("MEMSET", MEMSET), ("GRAPH_TRACE", WHOLE_GRAPH)]:
            for row in map(list, self._rows(ACTIVITY + table, WHEN_AND_WHERE, IS_TIMED)):
                yield self._gpu_work("kernel", name, row)
        columns = f"copyKind, srcKind, dstKind, bytes, {WHEN_AND_WHERE}"
        for direction, source, target, nbytes, *row in self._rows(
            f"{ACTIVITY}MEMCPY", columns, IS_TIMED
        ):
            if kind := DIRECTIONS.get(direction):
                pinned = PINNED.get(source if kind == "upload" else target)
                yield self._gpu_work(kind, kind, row)._replace(nbytes=nbytes, pinned=pinned)
            else:
                yield self._gpu_work("kernel", DEVICE_COPY, row)

    def _gpu_work(self, kind: Kind, name: str, row: list[Any]) -> GpuWork:
        start_ns, end_ns, device, stream, process, correlation = row
        issued_by = self._unique(process, correlation) if correlation else None
        times = start_ns, max(start_ns, end_ns)
        return GpuWork(
            kind, name, *times, self._unique(process, stream), 0, None, device, issued_by
        )

    def _add_calls(self) -> None:
        columns = f"start, end, {NAME_OF.format('nameId')}, globalTid, correlationId"
        for start, end, name, thread, number in self._rows(f"{ACTIVITY}RUNTIME", columns):
            call = start, max(start, end), name or "", self._unique(thread, number)
            self._found.threads[thread].calls.append(call)

    def _add_ranges(self) -> None:
        """Only those that end, on a thread that uses CUDA."""
        columns = f"start, end, coalesce(text, {NAME_OF.format('textId')}, 'unnamed'), globalTid"
        where = f"eventType IN ({RANGE_TYPES}) AND end >= start"
        for start, end, text, thread_id in self._rows("NVTX_EVENTS", columns, where):
            if thread := self._found.threads.get(thread_id):
                name = EMITTED_BY_PYTORCH.sub("", str(text))
                is_operator = name.startswith(("aten::", "autograd::"))
                (thread.operators if is_operator else thread.ranges).append((start, end, name))

    def _notes(self) -> Iterator[Recorded | Awaited]:
        columns = "globalPid, correlationId, streamId, eventId"
        for process, *numbers in self._rows(f"{ACTIVITY}CUDA_EVENT", columns):
            yield Recorded(*(self._unique(process, number) for number in numbers))
        for kind, process, *numbers in self._rows(
            f"{ACTIVITY}SYNCHRONIZATION", f"syncType, {columns}"
        ):
            correlation, stream, event = (self._unique(process, number) for number in numbers)
            yield Awaited(
                correlation,
                stream if kind in (STREAM_WAITS_FOR_EVENT, STREAM_WAIT) else None,
                event if kind in (EVENT_WAIT, STREAM_WAITS_FOR_EVENT) else None,
            )
