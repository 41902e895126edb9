"""Writes the lists of calls in docs/virtual-gpu.md from surface.toml."""

import re
from collections import defaultdict

from gpulab.virtual.api.surface import OFFERED, TABLE, UFUNCS
from tools.lessons import ROOT

PAGE = ROOT / "docs/virtual-gpu.md"
GENERATED = re.compile(r"(?<=<!-- from surface.toml -->\n).*(?=<!-- end -->)", re.DOTALL)


def tables():
    areas = defaultdict(lambda: defaultdict(list))
    for row in OFFERED:
        names = [name.partition("=")[0] for name in row.names]
        words = "every NumPy ufunc" if row.names is UFUNCS else f"`{' '.join(names)}`"
        areas[row.area][row.modules[0]].append(words)
    lines = ["", "| Area | Available |", "|---|---|"]
    for area, modules in areas.items():
        parts = [
            ("" if module == "cupy" else f"in `{module}`, ") + ", ".join(words).replace("`, `", " ")
            for module, words in modules.items()
        ]
        lines.append(f"| {area} | {'; '.join(parts)} |")
    lines += ["", "| Refused | Use |", "|---|---|"]
    lines += [f"| {what} | {row['instead']} |" for what, row in TABLE["refused"].items()]
    return "\n".join([*lines, "", ""])


def updated_page():
    return GENERATED.sub(lambda _: tables(), PAGE.read_text("utf-8"))


if __name__ == "__main__":
    PAGE.write_text(updated_page(), "utf-8")
