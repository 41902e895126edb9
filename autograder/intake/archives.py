"""Unpacks and copies files that other people made, within stated limits."""

import hashlib
import os
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from gpulab.errors import GpuLabError
from gpulab.units import GiB, MiB, format_bytes

CLUTTER = {"__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini"}


@dataclass(frozen=True)
class Allowance:
    files: int
    nbytes: int

    def check(self, what: str, sizes: list[int]) -> None:
        if len(sizes) > self.files:
            raise GpuLabError(f"{what} holds {len(sizes):,} files, and the limit is {self.files:,}")
        if sum(sizes) > self.nbytes:
            size, limit = format_bytes(sum(sizes)), format_bytes(self.nbytes)
            raise GpuLabError(f"{what} holds {size}, and the limit is {limit}")

    def check_folder(self, folder: Path) -> None:
        self.check("the submission", [path.stat().st_size for path in files_in(folder)])


WHOLE_CLASS = Allowance(20_000, 2 * GiB)
ONE_STUDENT = Allowance(2_000, 200 * MiB)


def files_in(folder: Path) -> list[Path]:
    """Without links, which could point at the answers, and without hidden files or caches."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not _is_clutter(name)]
        found += [Path(parent, name) for name in names if not _is_clutter(name)]
    return sorted(path for path in found if path.is_file() and not path.is_symlink())


def files_by_name(folder: Path) -> dict[str, Path]:
    return {path.relative_to(folder).as_posix(): path for path in files_in(folder)}


def digest(files: Iterable[tuple[str, Path]]) -> str:
    """Of the names and the contents."""
    whole = hashlib.sha256()
    for name, path in sorted(files):
        with path.open("rb") as file:
            whole.update(os.fsencode(name) + hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()


def copy_file(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


def copy_files(source: Path, target: Path, but: str = "") -> None:
    target.mkdir(parents=True, exist_ok=True)
    for path in files_in(source):
        if path.suffix != but:
            copy_file(path, target / path.relative_to(source))


def unpack(archive: Path, target: Path, allowance: Allowance) -> None:
    """Every name and size is checked before the first byte is written."""
    try:
        with zipfile.ZipFile(archive) as opened:
            # zipfile reads no more of a member than its declared size.
            allowance.check(archive.name, [member.file_size for member in opened.infolist()])
            paths = {member: _safe_path(member.filename, archive) for member in opened.infolist()}
            for member, path in paths.items():
                if member.filename.endswith(("/", "\\")) or any(map(_is_clutter, path.parts)):
                    continue
                (target / path).parent.mkdir(parents=True, exist_ok=True)
                with opened.open(member) as source, _unused(target / path).open("wb") as copy:
                    shutil.copyfileobj(source, copy)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError) as error:
        raise GpuLabError(f"{archive.name} is not a zip that can be unpacked: {error}") from None


def _safe_path(name: str, archive: Path) -> PurePosixPath:
    path = PurePosixPath(name.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or re.match(r"[A-Za-z]:", name):
        raise GpuLabError(f"{archive.name} was refused: the path {name!r} leaves its folder")
    return PurePosixPath(*(part.replace(":", "_") for part in path.parts))  # a drive on Windows


def _unused(path: Path) -> Path:
    """A zip can hold one name twice, and neither file may be lost."""
    while path.exists():
        path = path.with_stem(f"{path.stem} (again)")
    return path


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name in CLUTTER
