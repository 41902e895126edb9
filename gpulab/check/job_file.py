"""Hands a job to the child through a file, with one copy of its arrays on the way and no more."""

import mmap
import pickle
from pathlib import Path
from typing import Any

ALIGNMENT = 64


def write(path: Path, contents: object) -> None:
    """Over the last check's file, whose pages are much cheaper than new ones."""
    buffers: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(contents, pickle.HIGHEST_PROTOCOL, buffer_callback=buffers.append)
    path.touch()
    with path.open("r+b") as file:
        pickle.dump((rest, [buffer.raw().nbytes for buffer in buffers]), file)
        for buffer in buffers:
            file.write(bytes(-file.tell() % ALIGNMENT))
            file.write(buffer.raw())


def read(path: Path) -> Any:
    """The arrays are views of the file. Writing to one changes only this process's copy."""
    with path.open("rb") as file:
        rest, sizes = pickle.load(file)
        whole = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
        buffers, end = [], file.tell()
    for size in sizes:
        start = end + -end % ALIGNMENT
        end = start + size
        buffers.append(whole[start:end])
    return pickle.loads(rest, buffers=buffers)
