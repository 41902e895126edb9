"""Reads and writes our versioned JSON files. An error names the file and the field."""

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from gpulab.errors import GpuLabError
from gpulab.units import MiB, format_bytes

LARGEST_FILE = 512 * MiB
SHORT_LIST_OF_NUMBERS = re.compile(r"\[\n(\s+[\d.e+-]+,?\n){1,8}\s*\]")

Contents = TypeVar("Contents")


def load(path: Path, what: str, kind: type[Contents], newest: int) -> Contents:
    """Read a file that has a `version`, and otherwise the fields of `kind`."""
    data, source = read_json(path, what), f"The {what} {path}"
    require_version(data, newest, source)
    return convert(data, kind, source)


def read_json(path: Path, what: str) -> Any:
    try:
        with path.open("rb") as file:
            return parse(
                file.read(min(path.stat().st_size, LARGEST_FILE + 1)), f"The {what} {path}"
            )
    except OSError as error:
        raise GpuLabError(f"Cannot read the {what} {path}: {error.strerror}.") from None


def parse(text: str | bytes, source: str) -> Any:
    if len(text) > LARGEST_FILE:
        raise GpuLabError(f"{source} is over {format_bytes(LARGEST_FILE)}.")
    try:
        return json.loads(text)  # unlike msgspec, it takes a BOM and UTF-16
    except (ValueError, RecursionError) as error:
        raise GpuLabError(f"{source} is not valid JSON, and may be cut off: {error}.") from None


def require_version(holder: Any, newest: int, source: str) -> None:
    version = holder.get("version") if isinstance(holder, dict) else None
    if type(version) is not int or version < 1:
        raise GpuLabError(f"{source} is damaged: the field version must be a whole number from 1.")
    if version > newest:
        raise GpuLabError(
            f"{source} has version {version}, and this gpulab reads up to version {newest}. "
            "Update the course to open it."
        )


def convert(data: Any, kind: type[Contents], source: str) -> Contents:
    try:
        return msgspec.convert(data, kind, strict=False)  # 132.0 is a whole number too
    except msgspec.ValidationError as error:
        raise GpuLabError(f"{source} is damaged: {error}.") from None


def to_text(contents: Any, version: int) -> str:
    """A dataclass as a file whose changes can be read in a diff."""
    text = json.dumps({"version": version, **asdict(contents)}, indent=2)
    return SHORT_LIST_OF_NUMBERS.sub(lambda found: json.dumps(json.loads(found[0])), text) + "\n"
