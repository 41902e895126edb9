"""Reads surface.toml, the table of what the virtual GPU offers of CuPy and what it refuses."""

import tomllib
from pathlib import Path
from typing import NamedTuple

import numpy as np

PACKAGES = ("cupy", "cupyx", "cupy_backends", "cuda.core")
TABLE, _REAL_NAMES = (
    tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text("utf-8"))
    for name in ("surface", "real_names")
)
REAL_NAMES = {owner: names.split() for owner, names in _REAL_NAMES.items()}
UFUNCS = [
    name
    for name, member in vars(np).items()
    if isinstance(member, np.ufunc) and not member.signature and name in REAL_NAMES["cupy"]
]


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


def is_real(owner: str, name: str) -> bool:
    """Whether real CuPy has this name. In a module that is not listed, any public one may be."""
    return name in REAL_NAMES[owner] if owner in REAL_NAMES else not name.startswith("_")
