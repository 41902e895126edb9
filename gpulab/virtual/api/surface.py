"""Reads surface.toml, the table of what the virtual GPU offers of CuPy and what it refuses."""

import tomllib
from pathlib import Path
from typing import NamedTuple

import numpy as np

PACKAGES = ("cupy", "cupyx", "cupy_backends", "cuda.core")
UFUNCS = [name for name, f in vars(np).items() if isinstance(f, np.ufunc) and not f.signature]
TABLE = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


class Offered(NamedTuple):
    area: str
    modules: list[str]
    source: str
    names: list[str]


OFFERED = [
    Offered(area, modules.split(), source, UFUNCS if names == "UFUNCS" else names.split())
    for area, by_modules in TABLE["offered"].items()
    for modules, by_source in by_modules.items()
    for source, names in by_source.items()
]


def is_ours(module_name: str) -> bool:
    """Whether the virtual GPU stands in for this module."""
    return any(f"{module_name}.".startswith(f"{package}.") for package in PACKAGES)
