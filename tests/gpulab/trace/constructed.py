"""Constructed files in other profilers' formats, for what our own recordings do not have."""

import json
import sqlite3
from contextlib import closing

EPOCH_US = 1_700_000_000_000_000  # too large for a float to hold its nanoseconds


class Profile:
    """Writes events as Kineto does. Times are in microseconds."""

    def __init__(self):
        self.events, self.correlation = [], 0

    def add(self, category, name, start, length, thread=1, **details):
        times = {"ts": EPOCH_US + start, "dur": length}
        where = {"pid": 100, "tid": thread}
        self.events.append({"ph": "X", "cat": category, "name": name, **where, **times})
        self.events[-1]["args"] = details

    def call(self, name, start, length=5, thread=1):
        self.correlation += 1
        self.add("cuda_runtime", name, start, length, thread, correlation=self.correlation)

    def work(self, category, name, start, length, **details):
        details = {"device": 0, "stream": 7, "correlation": self.correlation} | details
        self.add(category, name, start, length, **details)

    def kernel(self, start, length, name="gemm", launched=None, **details):
        self.call("cudaLaunchKernel", start - 8 if launched is None else launched)
        self.work("kernel", name, start, length, **details)

    def pageable_upload(self, start, length, nbytes):
        self.call("cudaMemcpyAsync", start - 5, length + 10)
        self.work("gpu_memcpy", "Memcpy HtoD (Pageable -> Device)", start, length, bytes=nbytes)

    def text(self, card="NVIDIA A100", **style):
        cards = [{"id": index, "name": card} for index in range(2)]
        whole = {"schemaVersion": 1, "deviceProperties": cards, "traceEvents": self.events}
        return json.dumps(whole | {"traceName": "run.json"}, **style)

    def save(self, folder, **style):
        (folder / "run.json").write_text(self.text(**style))
        return folder / "run.json"


def pageable_training(steps=6, name="gemm", range_name="forward"):
    """Each step uploads 50 MB in 10 ms, and then computes for 1 ms."""
    profile = Profile()
    for step in range(steps):
        start = 100 + 11_100 * step
        profile.add("user_annotation", range_name.format(step), start - 20, 10_080)
        profile.add("cpu_op", "aten::to", start - 10, 10_020)
        profile.pageable_upload(start, 10_000, 50_000_000)
        profile.kernel(start + 10_030, 1_000, name)
        profile.call("cudaDeviceSynchronize", start + 10_070, 965)
    return profile


WHERE = "start, end, deviceId, streamId, globalPid, correlationId"
PROCESS = 4242 << 24


def export_as_nsight(trace, path, processes=1):
    """One of our recordings in Nsight Systems' tables. Each process has a GPU of its own."""
    strings, tables = {}, {}

    def string(text):
        return strings.setdefault(text, len(strings))

    def insert(table, columns, *row):
        tables.setdefault((table, columns), []).append(row)

    for gpu in range(processes):
        process = PROCESS + (gpu << 24)
        insert("TARGET_INFO_GPU", "id, name", gpu, trace.device)
        for call in trace.calls:
            row = call.start_ns, call.end_ns, string(f"{call.name}_v7000"), process + call.thread
            columns = "start, end, nameId, globalTid, correlationId"
            insert("CUPTI_ACTIVITY_KIND_RUNTIME", columns, *row, call.correlation)
        for span in trace.select("kernel", "upload", "download"):
            row = span.start_ns, span.end_ns, gpu, span.stream, process, span.correlation
            if span.kind == "kernel":
                columns = f"{WHERE}, demangledName"
                insert("CUPTI_ACTIVITY_KIND_KERNEL", columns, *row, string(span.name))
            else:
                kinds = (1, span.pinned, 2) if span.kind == "upload" else (2, 2, span.pinned)
                columns = f"{WHERE}, copyKind, srcKind, dstKind, bytes"
                insert("CUPTI_ACTIVITY_KIND_MEMCPY", columns, *row, *kinds, span.nbytes)
        columns = "start, end, eventType, text, textId, globalTid"
        insert("NVTX_EVENTS", columns, 1, trace.duration_ns, 59, None, string("epoch"), process)
        insert("NVTX_EVENTS", columns, 5, None, 34, "a mark", None, process)
    insert("TARGET_INFO_SYSTEM_ENV", "name, value", "DeviceEnvironment", "TOKEN=hunter2")
    string("TOKEN=hunter2")
    tables["StringIds", "id INTEGER PRIMARY KEY, value"] = [(n, s) for s, n in strings.items()]

    with closing(sqlite3.connect(path)) as database, database:
        for (table, columns), rows in tables.items():
            database.execute(f"CREATE TABLE {table} ({columns})")
            marks = ", ".join("?" * len(rows[0]))
            database.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)
    return path
