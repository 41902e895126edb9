"""The functions that a GPU's driver supplies to a kernel: `printf`, and a failed `assert`."""

import re
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from gpulab.virtual.ptx.execution.frames import Frame
from gpulab.virtual.ptx.execution.lanes import Lanes

MOST_PRINTED = 10_000
CONVERSION = re.compile(r"%([-+ #0]*(?:\*|\d*)(?:\.\d*)?)(hh|h|ll|l|z)?([diuoxXcfFeEgGsp%])")


def _printf(frame: Frame, arguments: list[int], line: int) -> None:
    printed = frame.machine.printed
    for position in range(min(frame.lanes.count, MOST_PRINTED - len(printed))):
        thread = frame.lanes.where(np.array([position]))
        template, values = (_pointer(frame, address, thread) for address in arguments)
        packed = frame.machine.memory.bytes_from(values, thread)
        printed.append(_format(frame, thread, _text(frame, template, thread), packed))
    if len(printed) == MOST_PRINTED:
        printed.append(f"(The virtual GPU prints {MOST_PRINTED:,} times a launch, and no more.)\n")


def _format(frame: Frame, thread: Lanes, template: str, packed: bytes) -> str:
    offset = 0

    def take(code: str) -> Any:
        nonlocal offset
        size = struct.calcsize(code)
        offset += -offset % size + size  # each value is aligned to its own size
        return struct.unpack(code, packed[offset - size : offset].ljust(size, b"\0"))[0]

    def convert(conversion: re.Match[str]) -> str:
        flags, length, letter = conversion.groups()
        form = "%" + (flags.replace("*", str(take("i"))) if "*" in flags else flags) + letter
        whole = "q" if length in ("l", "ll", "z") else "i"
        match letter:
            case "%":
                return "%"
            case "p":
                return hex(take("Q"))
            case "s":
                value: Any = _text(frame, take("q"), thread)
            case "c":
                value = take("I") % 256
            case "d" | "i":
                value = take(whole)
            case "u" | "o" | "x" | "X":
                value = take(whole.upper())
            case _:
                value = take("d")
        return str(form % value)

    return CONVERSION.sub(convert, template)


def _failed_assertion(frame: Frame, arguments: list[int], line: int) -> None:
    thread = frame.lanes.where(np.array([0]))
    condition = _text(frame, _pointer(frame, arguments[0], thread), thread)
    action = f"{frame.machine.geometry.describe(thread.ids[0])} finds `{condition}` false"
    raise frame.machine.faults.stop("a failed assertion", action, line, "what it asserts.")


def _pointer(frame: Frame, address: int, thread: Lanes) -> int:
    stored = frame.machine.memory.bytes_from(address, thread)[:8]
    return int.from_bytes(stored, "little", signed=True)


def _text(frame: Frame, address: int, thread: Lanes) -> str:
    text, _, _ = frame.machine.memory.bytes_from(address, thread).partition(b"\0")
    return text.decode(errors="replace")


# Each takes the addresses of its arguments, and the line that called it.
FUNCTIONS: dict[str, Callable[[Frame, list[int], int], None]] = {
    "vprintf": _printf,
    "__assertfail": _failed_assertion,
}
