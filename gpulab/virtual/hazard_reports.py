"""Puts a conflict into words: both lines, the buffer, and the ordering that is missing."""

from collections.abc import Callable
from dataclasses import replace

from gpulab.trace import DEFAULT_STREAM, Hazard, Touch, lane
from gpulab.virtual.hazards import THE_HOST, Conflict, DeviceUse, HostUse
from gpulab.virtual.scheduler import HOST, Queue

StreamNumber = Callable[[Queue], int]


def describe(conflict: Conflict, count: int, number: StreamNumber, origin_ns: int) -> Hazard:
    first, second = conflict.first, conflict.second
    reused = first.region.buffer is not second.region.buffer
    if reused:
        kind = "memory reused while still in use"
        missing = _missing_before_reuse(conflict, number)
    elif conflict.between_threads:
        kind = "two threads use a buffer with no order"
        missing = (
            "an order between the threads. Take the task's `future.result()` before using its "
            "buffer, and be done with a buffer before submitting a task that reuses it."
        )
        if isinstance(second, HostUse) and second.how == THE_HOST:
            second = replace(second, how="this thread")  # both are the host's
    elif isinstance(second, HostUse):
        verb = "writes" if second.writes else "reads"
        kind = f"the host {verb} a buffer in flight"
        missing = (
            f"a host wait for the {first.operation.name}. First synchronize "
            f"{lane(number(first.operation.queue))}, or an event recorded on it after that call."
        )
    else:
        kind = f"{_access(second)} after {_access(first)} with no order"
        missing = _missing_event(conflict, second.operation.queue, number)
    touches = [_touch(use, number, origin_ns) for use in (first, second)]
    return Hazard(kind, str(first.region.buffer), touches[0], touches[1], missing, count)


def _access(use: DeviceUse) -> str:
    return "write" if use.writes else "read"


def _touch(use: DeviceUse | HostUse, number: StreamNumber, origin_ns: int) -> Touch:
    if isinstance(use, HostUse):
        return Touch(use.how, use.writes, None, max(0, use.at_ns - origin_ns), use.site)
    operation = use.operation
    at_ns = max(0, operation.start_ns - origin_ns)
    if operation.queue.id == HOST:
        return Touch("another thread", use.writes, None, at_ns, use.site)
    return Touch(f"the {operation.name}", use.writes, number(operation.queue), at_ns, use.site)


def _missing_before_reuse(conflict: Conflict, number: StreamNumber) -> str:
    earlier, new_buffer = conflict.first.operation, conflict.second.region.buffer
    if new_buffer.pooled_for != earlier.queue.id:
        return (
            "a reference. The buffer was dropped, so the pool handed its bytes out again. "
            f"Keep it until the {earlier.name} has finished."
        )
    stream = lane(number(earlier.queue))
    return (
        f"an order. The pool gave these bytes to {new_buffer}, while {stream} was current. "
        f"They are free only after the work already in {stream}. Make the array in the stream "
        f"that first uses it, or have that one wait for {stream}."
    )


def _missing_event(conflict: Conflict, consumer: Queue, number: StreamNumber) -> str:
    earlier = conflict.first.operation
    source, target = lane(number(earlier.queue)), lane(number(consumer))
    advice = f"an event recorded on {source} after the {earlier.name}, for {target} to wait on."
    if DEFAULT_STREAM in (earlier.queue.id, consumer.id):
        advice += " The default stream does not order itself against non-blocking streams."
    if consumer.id == DEFAULT_STREAM:
        advice += f" Or have the host synchronize {source} first."

    if earlier.name == "kernel memset":
        advice += " cp.zeros queues that memset to clear its array; cp.empty queues nothing."

    wait = conflict.last_wait
    if wait is None:
        return advice
    if wait.recording is None:
        reason = "had not been recorded yet, so it counted as complete"
    elif wait.recording.queue is not earlier.queue:
        reason = f"was recorded on {lane(number(wait.recording.queue))} ({wait.recording.site})"
    else:
        reason = f"was recorded too early, before that {earlier.name} ({wait.recording.site})"
    return f"{advice} Its last wait ({wait.site}) does not do this: that event {reason}."
