"""Reads the text of PTX, as NVRTC writes it."""

import re
from dataclasses import replace
from itertools import count
from math import prod

import numpy as np

from gpulab.virtual.ptx.compiler.nvrtc import SOURCE_NAME
from gpulab.virtual.ptx.compiler.syntax import (
    SPACES,
    Address,
    Function,
    Instruction,
    Module,
    Number,
    Operand,
    Register,
    Symbol,
    Variable,
)
from gpulab.virtual.ptx.instructions.datatypes import BITS

IGNORED = re.compile(
    r"""^\s*\.(?:version|target|address_size|file)\b.* | //.* | /\*(?s:.*?)\*/
      | \.section\s[^}]*}""",
    re.MULTILINE | re.VERBOSE,
)
ITEM = re.compile(
    r"""\s*(?: \.loc\s(?P<location>.*)
             | (?P<header>(?:\.\w+\s+)*?\.(?:entry|func)\b[^;{]*)
             | (?P<brace>[{}])
             | (?P<label>[\w$%]+)\s*:(?!:)
             | (?P<statement>[^;]*); )""",
    re.VERBOSE,
)
HEADER = re.compile(
    r"\.(?P<kind>entry|func)\s*(?:\((?P<results>[^)]*)\))?\s*(?P<name>[\w$]+)\s*"
    r"(?:\((?P<parameters>[^)]*)\))?"
)
INSTRUCTION = re.compile(r"(?:@(?P<guard>\S+)\s+)?(?P<name>[\w.:]+)(?P<operands>.*)", re.DOTALL)
OPERAND = re.compile(r"\[[^]]*]|{[^}]*}|\([^)]*\)|[^,\s][^,]*")
DECLARED_NAME = re.compile(r"(?<![.\w])(?P<name>[A-Za-z_$%][\w$]*)\s*(?P<shape>(?:\[\d*])*)")
USER_FILE = re.compile(rf'\.file\s+(\d+)\s+"[^"]*\b{re.escape(SOURCE_NAME)}"')
WARP_SIZE = 32


def parse(ptx: str) -> Module:
    user_file = USER_FILE.search(ptx)
    parser = _Parser(user_file[1] if user_file else "")
    for item in ITEM.finditer(IGNORED.sub("", ptx)):
        getattr(parser, str(item.lastgroup))(item[str(item.lastgroup)].strip())
    return parser.module


class _Parser:
    """Has a method for each kind of ITEM."""

    def __init__(self, user_file: str) -> None:
        self.module = Module()
        self._user_file = user_file
        self._function = Function("", False, [], [], None)
        self._line = 0
        self._lines: dict[str, int] = {}
        # Braces nest, and may reuse a name. Each maps the names in it to unique ones.
        self._scopes: list[dict[str, Register | Symbol]] = []
        self._serials = count()

    def location(self, text: str) -> None:
        """Code that was inlined from a header counts as the user's line that called it."""
        place, _, rest = text.partition(",")
        file, line, _ = place.split()
        caller = rest.partition("inlined_at")[2].strip()
        if file == self._user_file:
            self._line = int(line) or self._line
        elif caller:
            self._line = self._lines.get(caller, self._line)
        self._lines[place] = self._line

    def header(self, text: str) -> None:
        header = HEADER.search(text)
        assert header is not None
        parameters, results = (
            [self._variable(each) for each in (header[part] or "").split(",") if each.strip()]
            for part in ("parameters", "results")
        )
        bounds = re.search(r"\.(?:maxntid|reqntid)([\d,\s]+)", text)
        most_threads = prod(map(int, bounds[1].split(","))) if bounds else None
        is_kernel = header["kind"] == "entry"
        self._function = Function(header["name"], is_kernel, parameters, results, most_threads)
        self._line = 0

    def brace(self, text: str) -> None:
        if text == "{":
            self.module.functions[self._function.name] = self._function
            self._scopes.append({})
        else:
            self._scopes.pop()

    def label(self, name: str) -> None:
        self._function.body.append(name)

    def statement(self, text: str) -> None:
        if text.startswith(".reg"):
            self._declare_registers(text)
        elif text.startswith(".branchtargets"):
            self._add_instruction(text.removeprefix("."))
        elif text.startswith((".pragma", ".callprototype", ".calltargets")) or not text:
            return
        elif text.startswith("."):
            self._declare_variable(self._variable(text))
        else:
            self._add_instruction(text)

    def _unique(self, name: str) -> str:
        return name if len(self._scopes) <= 1 else f"{name}#{next(self._serials)}"

    def _declare_registers(self, text: str) -> None:
        bits = BITS.get(re.findall(r"\.(\w+)", text)[-1], 0)
        for stem, many in re.findall(r"(?<![.\w])([\w$%]+)(?:<(\d+)>)?", text):
            for name in [f"{stem}{n}" for n in range(int(many))] if many else [stem]:
                self._scopes[-1][name] = Register(self._unique(name), bits)

    def _declare_variable(self, variable: Variable) -> None:
        name = self._unique(variable.name)
        private = variable.space in ("local", "param")
        home = self._function.variables if private else self.module.variables
        home[name] = replace(variable, name=name)
        if self._scopes:
            self._scopes[-1][variable.name] = Symbol(name)

    def _variable(self, text: str) -> Variable:
        declaration, _, initial = text.partition("=")
        words = re.findall(r"\.(\w+)", declaration)
        space = next(word for word in words if word in SPACES)
        type_name = next((word for word in words if word in BITS), "b8")
        *_, declared = DECLARED_NAME.finditer(declaration)
        element = BITS[type_name] // 8
        extents = re.findall(r"\d+", declared["shape"])
        size = None if declared["shape"] == "[]" else element * prod(map(int, extents))
        aligned = re.search(r"\.align\s+(\d+)", declaration)
        alignment = int(aligned[1]) if aligned else element
        values = re.findall(r"[^{},\s]+", re.sub(r"generic\(([^)]*)\)", r"\1", initial))
        is_array, items = bool(declared["shape"]), tuple(map(self._operand, values))
        return Variable(declared["name"], space, type_name, size, alignment, is_array, items)

    def _add_instruction(self, text: str) -> None:
        parts = INSTRUCTION.match(text)
        assert parts is not None
        opcode, *modifiers = parts["name"].replace("::cta", "").split(".")
        guard = self._operand(parts["guard"]) if parts["guard"] else None
        assert guard is None or isinstance(guard, Register)
        operands = self._operands(parts["operands"])
        instruction = Instruction(opcode, tuple(modifiers), operands, guard, self._line)
        self._function.body.append(instruction)

    def _operands(self, text: str) -> tuple[Operand, ...]:
        return tuple(self._operand(each.strip()) for each in OPERAND.findall(text))

    def _operand(self, text: str) -> Operand:
        if text[0] in "{(":
            return self._operands(text[1:-1])
        if "|" in text:
            return self._operands(text.replace("|", ","))
        if text[0] == "[" or ("+" in text and not text[0].isdigit()):
            base, _, offset = text.strip("[] ").partition("+")
            return Address(self._operand(base.strip()), int(offset or "0", 0))
        if (number := _number(text)) is not None:
            return number
        name = text.removeprefix("!")
        found = next((scope[name] for scope in self._scopes[::-1] if name in scope), Symbol(name))
        return (
            replace(found, negated=True) if text != name and isinstance(found, Register) else found
        )


def _number(text: str) -> Number | None:
    if re.fullmatch(r"0[fF][\dA-Fa-f]{8}", text):
        return np.uint32(int(text[2:], 16)).view(np.float32)
    if re.fullmatch(r"0[dD][\dA-Fa-f]{16}", text):
        return np.uint64(int(text[2:], 16)).view(np.float64)
    if re.fullmatch(r"-?(0[xX][\dA-Fa-f]+|\d+)U?", text):
        return int(text.removesuffix("U"), 0)
    if re.fullmatch(r"-?\d*\.\d*([eE][+-]?\d+)?", text):
        return np.float64(text)
    return WARP_SIZE if text == "WARP_SZ" else None
