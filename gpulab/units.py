"""Sizes and words for people. Memory is counted in binary units (MiB), and rates in GB/s."""

KiB, MiB, GiB = 2**10, 2**20, 2**30


def format_bytes(nbytes: float) -> str:
    for unit, size in (("GiB", GiB), ("MiB", MiB), ("KiB", KiB)):
        if nbytes >= size:
            return f"{nbytes / size:.4g} {unit}"
    return f"{nbytes:.0f} B"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def printable(text: str) -> str:
    """Text from a file must not reach the terminal as control codes."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)
