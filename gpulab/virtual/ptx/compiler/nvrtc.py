"""Compiles CUDA C to PTX with NVRTC, NVIDIA's own compiler, which needs no GPU.

Not through cuda.bindings, which loads only the NVRTC of its own major version. PyTorch, Colab and
our two CUDA extras each pin a different one, and ctypes works with whichever NVRTC is there.
"""

import ctypes
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from gpulab.errors import CannotGradeError

SOURCE_NAME = "kernel.cu"
OPTIONS = (
    "--gpu-architecture=sm_90",
    "--ftz=true",  # this and the next are what CuPy adds
    "--device-as-default-execution-space",
    "--generate-line-info",
)
# CuPy's headers are not here, so CUDA's own complex numbers answer to its names.
COMPLEX_SOURCE = """#pragma once
#include <cuda/std/complex>
using cuda::std::complex;
namespace thrust { using namespace cuda::std; }
"""
HEADERS = {
    "cupy/complex.cuh": COMPLEX_SOURCE,
    "cupy/carray.cuh": Path(__file__).with_name("carray.cuh").read_text("utf-8"),
}
# These make the log tell each kernel's resources. They also make it lose the assembler's errors.
TELL_RESOURCES = ("--ptxas-options=--verbose", "--no-cache")
FIRST_WITH_CACHE = (12, 9)  # an older NVRTC, such as Colab's, refuses --no-cache
RESOURCES = re.compile(
    r"Compiling entry function '(?P<kernel>\S+)'(?s:.*?)(?P<local>\d+) bytes stack frame"
    r"(?s:.*?)Used (?P<registers>\d+) registers(?:.* (?P<shared>\d+) bytes smem)?"
)
ASSEMBLER_CHATTER = re.compile(
    r"^(ptxas info|ptxas +\.| +\d+ bytes stack frame).*\n?", re.MULTILINE
)


class NoCompilerError(CannotGradeError):
    def __init__(self) -> None:
        super().__init__(
            "Your own kernels need NVRTC, NVIDIA's compiler, and this machine does not have it. "
            "On Linux or Windows it needs no GPU: `pip install nvidia-cuda-nvrtc-cu12`. There is "
            "none for macOS: use a Linux container or virtual machine, or a hosted notebook."
        )


class CompileException(Exception):  # noqa: N818  (CuPy's name for it)
    """The message is the compiler's."""


@dataclass(frozen=True)
class Resources:
    registers: int  # for each thread
    local_bytes: int  # for each thread
    shared_bytes: int  # for each block, without what a launch adds


@dataclass(frozen=True)
class Compiled:
    ptx: str
    log: str
    lowered_names: dict[str, str]  # what the PTX calls each name expression, such as `f<int>`
    resources: dict[str, Resources]


def is_available() -> bool:
    try:
        _load()
    except NoCompilerError:
        return False
    return True


def compile_source(
    source: str, options: tuple[str, ...] = (), name_expressions: tuple[str, ...] = ()
) -> Compiled:
    try:
        return _compile(source, (*options, *TELL_RESOURCES), name_expressions)
    except CompileException as error:
        if not str(error):
            _compile(source, options, name_expressions)
        raise


def _compile(source: str, options: Sequence[str], name_expressions: Sequence[str]) -> Compiled:
    nvrtc, includes = _load()
    if _version(nvrtc) < FIRST_WITH_CACHE:
        options = [option for option in options if option != "--no-cache"]
    program = ctypes.c_void_p()
    name = SOURCE_NAME.encode()
    headers = len(HEADERS), _c_strings(list(HEADERS.values())), _c_strings(list(HEADERS))
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), name, *headers)
    try:
        for expression in name_expressions:
            nvrtc.nvrtcAddNameExpression(program, expression.encode())
        flags = _c_strings([*options, *OPTIONS, *includes])
        failed = nvrtc.nvrtcCompileProgram(program, len(flags), flags)
        log = _text(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)
        messages = ASSEMBLER_CHATTER.sub("", log).strip()
        if failed:
            raise CompileException(messages) from None
        return Compiled(
            _text(program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX),
            messages,
            {each: _lowered(nvrtc, program, each) for each in name_expressions},
            {
                kernel: Resources(int(registers), int(local), int(shared or 0))
                for kernel, local, registers, shared in RESOURCES.findall(log)
            },
        )
    finally:
        nvrtc.nvrtcDestroyProgram(ctypes.byref(program))


@cache
def _load() -> tuple[ctypes.CDLL, list[str]]:
    """The library, and options that find CUDA's headers."""
    try:
        from cuda import pathfinder

        library = ctypes.CDLL(pathfinder.load_nvidia_dynamic_lib("nvrtc").abs_path)
    except (ImportError, RuntimeError):
        raise NoCompilerError from None
    folders = [pathfinder.find_nvidia_header_directory(name) for name in ("cudart", "cccl")]
    return library, [f"--include-path={folder}" for folder in folders if folder]


def _version(nvrtc: ctypes.CDLL) -> tuple[int, int]:
    major, minor = ctypes.c_int(), ctypes.c_int()
    nvrtc.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
    return major.value, minor.value


def _c_strings(texts: Sequence[str]) -> Any:
    return (ctypes.c_char_p * len(texts))(*(text.encode() for text in texts))


def _text(program: ctypes.c_void_p, get_size: Any, get_text: Any) -> str:
    size = ctypes.c_size_t()
    get_size(program, ctypes.byref(size))
    buffer = ctypes.create_string_buffer(size.value)
    get_text(program, buffer)
    return buffer.value.decode(errors="replace")


def _lowered(nvrtc: ctypes.CDLL, program: ctypes.c_void_p, expression: str) -> str:
    name = ctypes.c_char_p()
    nvrtc.nvrtcGetLoweredName(program, expression.encode(), ctypes.byref(name))
    return (name.value or b"").decode()
