"""A kernel's parameters as its source spells them. PTX has lost their names and pointer types."""

import re
from dataclasses import dataclass

COMMENTS = re.compile(r"//.*|/\*(?s:.*?)\*/")
QUALIFIERS = {"const", "volatile", "signed", "__restrict__", "__restrict", "__grid_constant__"}
ALIASES = (
    r"\btypedef\s+(?P<type>[\w ]+)\s+(?P<name>\w+)\s*;",
    r"\busing\s+(?P<name>\w+)\s*=(?P<type>[\w ]+);",
    r"#define +(?P<name>\w+) +(?P<type>[\w ]+)\n",
)
TEMPLATE = re.compile(r"\btemplate\s*<([^<>]*)>[^;{}]*$")


@dataclass(frozen=True)
class Declared:
    """The `text` "const real *x" has the `type` "float *", if `real` stands for `float`."""

    text: str = ""
    type: str = ""


def declaration(source: str, kernel: str, parameters: int) -> tuple[int, list[Declared]]:
    """The kernel's line, and its parameters, which are blank if a macro or overloads hide them."""
    plain = COMMENTS.sub(lambda comment: "\n" * comment[0].count("\n"), source)
    scoped_name, _, template_arguments = kernel.removesuffix(">").partition("<")
    name = re.escape(scoped_name.rpartition("::")[2])
    found = list(re.finditer(rf"\b{name}\s*\(([^()]*)\)\s*{{", plain))
    before = plain[: found[0].start()] if found else ""
    line = before.count("\n") + 1 if found else 0
    texts = [" ".join(text.split()) for text in found[0][1].split(",")] if len(found) == 1 else []
    if len(texts) != parameters:
        return line, [Declared()] * parameters
    aliases = _aliases(before, template_arguments)
    return line, [Declared(text, _type_of(text, aliases)) for text in texts]


def _aliases(before: str, template_arguments: str) -> dict[str, str]:
    """A name with two meanings, as under `#if`, is left out."""
    meanings = {
        (alias["name"], alias["type"]) for form in ALIASES for alias in re.finditer(form, before)
    }
    names = [name for name, _ in meanings]
    aliases = {name: meaning for name, meaning in meanings if names.count(name) == 1}
    if template := TEMPLATE.search(before):
        formals = re.findall(r"(\w+)\s*(?:=[^,]*)?(?:,|$)", template[1])
        aliases.update(zip(formals, template_arguments.split(","), strict=False))
    return aliases


def _type_of(text: str, aliases: dict[str, str]) -> str:
    named, bracket, _ = text.partition("=")[0].partition("[")
    *words, _name = re.findall(r"\w+|\*", named) or [""]
    spelt_out = " ".join(aliases.get(word, word) for word in words).split()
    return " ".join([word for word in spelt_out if word not in QUALIFIERS] + ["*"] * bool(bracket))
