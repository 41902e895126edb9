"""Runs student code as the user nobody, since bubblewrap cannot start in Gradescope's container."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

NOBODY = 65534


@dataclass(frozen=True)
class AnotherUser:
    """For root only. Files are then as safe as their modes make them."""

    name: ClassVar[str] = "setpriv"
    program: ClassVar[str] = "setpriv"

    def scratch(self, ours: Path) -> Path:
        (ours / "home").mkdir()
        os.chown(ours / "home", NOBODY, NOBODY)
        return ours / "home"

    def wrap(self, command: list[str], *, reads: list[Path], writes: list[Path]) -> list[str]:
        for folder in [*reads, *writes]:
            for path in [folder, *folder.rglob("*")]:
                os.chown(path, NOBODY, NOBODY, follow_symlinks=False)
            for parent in folder.parents:
                if Path(tempfile.gettempdir()).resolve() in parent.parents:
                    parent.chmod(0o711)  # a temporary folder starts closed to others
        user = [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        return ["setpriv", *user, "--no-new-privs", *command]
