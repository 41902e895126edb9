"""Builds the stand-ins for `cupy`, `cupyx` and `cuda.core` from surface.toml."""

from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from gpulab.virtual.api import indexing
from gpulab.virtual.api.array import ROUTINES
from gpulab.virtual.api.errors import Missing
from gpulab.virtual.api.surface import OFFERED, Offered, is_ours
from gpulab.virtual.entry import with_entries


def _members(row: Offered) -> dict[str, Any]:
    file, _, maker = row.source.partition(".")
    source = import_module(f"gpulab.virtual.api.{file}")
    if maker:
        make, numpy = getattr(source, maker), import_module(row.modules[0].replace("cupy", "numpy"))
        return {name: make(name, getattr(numpy, name)) for name in row.names}
    spellings = [name.split("=") for name in row.names]
    return {names[0]: getattr(source, names[-1]) for names in spellings}


def _as_entry(member: Any) -> Any:
    is_modelled = getattr(member, "__module__", "").startswith(("gpulab.", "cupy"))
    return with_entries(member) if is_modelled else member


MEMBERS: dict[str, dict[str, Any]] = {"cupy": {"__version__": "14.2.0+virtual"}}
for _row in OFFERED:
    _made = {name: _as_entry(member) for name, member in _members(_row).items()}
    for _module in _row.modules:
        MEMBERS.setdefault(_module, {}).update(_made)
ROUTINES.update(MEMBERS["cupy"], __getitem__=indexing.get_item, __setitem__=indexing.set_item)
ROUTINES.update({f"linalg.{name}": routine for name, routine in MEMBERS["cupy.linalg"].items()})


class VirtualModule(ModuleType):
    def __getattr__(self, name: str) -> Missing:
        if name.startswith("_"):
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        return Missing(f"{self.__name__}.{name}", list(vars(self)))


class Finder:
    """Answers every import under CuPy's names, so that none reaches a real installation."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        # `cuda` is only a namespace, which is missing where no NVIDIA package is installed.
        if is_ours(name) or (name == "cuda" and PathFinder.find_spec(name) is None):
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return VirtualModule(spec.name, "A stand-in that runs on the virtual GPU.")

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(MEMBERS.get(module.__name__, {}))
