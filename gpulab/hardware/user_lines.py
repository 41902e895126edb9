"""Which of the user's lines each thread was on, and when. CUPTI knows only the times of calls.

Python tells us as each line of the user's own files begins. That needs Python 3.12, which can leave
out libraries, and lines that are always quick. `sys.settrace` would slow a loop many times over.
"""

import os
import sys
import threading
from bisect import bisect_right
from collections import Counter, defaultdict
from time import perf_counter_ns
from types import CodeType, FrameType
from typing import Any, NamedTuple

import numpy as np

from gpulab.callsites import is_user_file, site_at, user_frame
from gpulab.trace import Site
from gpulab.trace.host_buffers import SMALLEST_WATCHED, Glimpse, glimpse

QUICK_NS = 4_000  # no line that makes a CUDA call is as quick as this
MOST_QUICK_RUNS = 1_000
TOOL_ID = 4  # one that Python has not set aside for debuggers, coverage or profilers
ASARRAY_FILE = os.path.join("cupy", "_creation", "from_data.py")
GENERATED = "<string>"  # the file of a dataclass's methods
MONITORING: Any = getattr(sys, "monitoring", None)


class Visit(NamedTuple):
    start_ns: int
    code: CodeType
    line: int
    source: Glimpse | None = None  # the NumPy array that the line has just given `cp.asarray`

    @property
    def site(self) -> Site:
        return site_at(self.code.co_filename, self.line, self.code)


class UserLines:
    def __init__(self) -> None:
        self.visits: dict[int, list[Visit]] = defaultdict(list)  # by thread
        self._quick_runs: Counter[tuple[int, int]] = Counter()
        self._watched: list[CodeType] = []
        self._process: int | None = None

    def start(self) -> None:
        """Does nothing on an older Python, or if another tool has our place."""
        if MONITORING is None or MONITORING.get_tool(TOOL_ID):
            return
        self._process, events = os.getpid(), MONITORING.events
        MONITORING.use_tool_id(TOOL_ID, "gpulab")
        MONITORING.register_callback(TOOL_ID, events.PY_START, self._on_start)
        MONITORING.register_callback(TOOL_ID, events.LINE, self._on_line)
        MONITORING.register_callback(TOOL_ID, events.PY_RETURN, self._on_return)
        MONITORING.register_callback(TOOL_ID, events.PY_YIELD, self._on_return)
        MONITORING.set_events(TOOL_ID, events.PY_START)
        MONITORING.restart_events()
        frame = user_frame(sys._getframe())
        while frame:  # those that have begun already
            self._watch(frame.f_code)
            frame = user_frame(frame.f_back)

    def stop(self) -> None:
        if self._process is not None:
            self._process = None
            MONITORING.set_events(TOOL_ID, 0)
            for code in self._watched:
                MONITORING.set_local_events(TOOL_ID, code, 0)
            MONITORING.free_tool_id(TOOL_ID)

    def at(self, thread: int, time_ns: int) -> Visit | None:
        visits = self.visits.get(thread, [])
        index = bisect_right(visits, time_ns, key=lambda visit: visit.start_ns)
        return visits[index - 1] if index else None

    def longest_between(self, thread: int, start_ns: int, end_ns: int) -> Site | None:
        visits = self.visits.get(thread, [])
        index = bisect_right(visits, end_ns, key=lambda visit: visit.start_ns)
        spent: Counter[Site] = Counter()
        while index and end_ns > start_ns:
            index -= 1
            spent[visits[index].site] += end_ns - max(start_ns, visits[index].start_ns)
            end_ns = visits[index].start_ns
        return spent.most_common(1)[0][0] if spent else None

    def _visit(self, code: CodeType, line: int, source: Glimpse | None = None) -> bool:
        """Returns whether this line has always been too quick to matter."""
        now_ns, visits = perf_counter_ns(), self.visits[threading.get_ident()]
        if visits:
            last = visits[-1]
            if now_ns - last.start_ns < QUICK_NS:
                self._quick_runs[id(last.code), last.line] += 1
                visits.pop()
            else:
                self._quick_runs[id(last.code), last.line] = 0
        visits.append(Visit(perf_counter_ns(), code, line, source))
        return self._quick_runs[id(code), line] > MOST_QUICK_RUNS

    def _back_in_the_caller(self, frame: FrameType, source: Glimpse | None = None) -> bool:
        caller = user_frame(frame.f_back)
        return caller is not None and self._visit(caller.f_code, caller.f_lineno, source)

    def _entering_asarray(self, frame: FrameType) -> None:
        names = frame.f_code.co_varnames
        given = frame.f_locals.get(names[0]) if names else None
        if isinstance(given, np.ndarray) and given.nbytes >= SMALLEST_WATCHED and given.flags.forc:
            self._back_in_the_caller(frame, glimpse(given.ctypes.data, given.nbytes))

    # Python calls these. DISABLE means that we hear no more of that place.

    def _watch(self, code: CodeType) -> None:
        events = MONITORING.events
        self._watched.append(code)
        MONITORING.set_local_events(TOOL_ID, code, events.LINE | events.PY_RETURN | events.PY_YIELD)

    def _on_start(self, code: CodeType, offset: int) -> object:
        if code.co_filename.endswith(ASARRAY_FILE):
            self._entering_asarray(sys._getframe(1))
            return None
        is_users = is_user_file(code.co_filename) and code.co_filename != GENERATED
        if is_users and self._process == os.getpid():  # and not in a loader's worker
            self._watch(code)
        return MONITORING.DISABLE

    def _on_line(self, code: CodeType, line: int) -> object:
        return MONITORING.DISABLE if self._visit(code, line) else None

    def _on_return(self, code: CodeType, offset: int, value: object) -> object:
        return MONITORING.DISABLE if self._back_in_the_caller(sys._getframe(1)) else None
