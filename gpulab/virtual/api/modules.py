"""Builds the stand-ins for `cupy`, `cupyx` and `cuda.core` from surface.toml."""

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import FunctionType, ModuleType
from typing import Any

from gpulab.virtual.api import indexing
from gpulab.virtual.api.array import ROUTINES
from gpulab.virtual.api.errors import absent
from gpulab.virtual.api.surface import OFFERED, Offered, is_ours, is_real
from gpulab.virtual.entry import with_entries


def _member(row: Offered, name: str, ours: str) -> Any:
    file, _, maker = row.source.partition(":")
    source = import_module(f"gpulab.virtual.api.{file}")
    if not maker:
        return int(ours) if ours.isdigit() else getattr(source, ours or name)
    twins = row.modules[0].replace("cupyx.scipy", "scipy").replace("cupy", "numpy")

    @cache
    def made() -> Any:
        return getattr(source, maker)(name, getattr(import_module(twins), name))

    # SciPy takes a second to import, which only those who call it should wait for.
    member = (lambda *a, **k: made()(*a, **k)) if twins.startswith("scipy") else made()
    if isinstance(member, FunctionType) and member.__module__.startswith("gpulab."):
        member.__name__ = name
    return member


def _as_entry(member: Any) -> Any:
    if not getattr(member, "__module__", "").startswith(("gpulab.", "cupy")):
        return member
    if not isinstance(member, FunctionType | type):
        with_entries(type(member))
    return with_entries(member)


MEMBERS: dict[str, dict[str, Any]] = {"cupy": {"__version__": "14.2.0+virtual"}}
for _row in OFFERED:
    _spellings = [name.partition("=") for name in _row.names]
    _made = {name: _as_entry(_member(_row, name, ours)) for name, _, ours in _spellings}
    for _module in _row.modules:
        MEMBERS.setdefault(_module, {}).update(_made)
ROUTINES.update(MEMBERS["cupyx"], __getitem__=indexing.get_item, __setitem__=indexing.set_item)
ROUTINES.update(MEMBERS["cupy"])
for _module in ("linalg", "fft"):
    ROUTINES.update({f"{_module}.{n}": each for n, each in MEMBERS[f"cupy.{_module}"].items()})


class VirtualModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        return absent(self.__name__, name)


class Finder:
    """Answers every import under CuPy's names, so that none reaches a real installation."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, last = name.rpartition(".")
        is_offered = is_ours(name) and (last.startswith("_") or is_real(package, last))
        # `cuda` is only a namespace, which is missing where no NVIDIA package is installed.
        if is_offered or (name == "cuda" and PathFinder.find_spec(name) is None):
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return VirtualModule(spec.name, "A stand-in that runs on the virtual GPU.")

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(MEMBERS.get(module.__name__, {}))
