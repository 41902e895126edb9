"""cuda.core's way to compile and launch a kernel."""

from dataclasses import dataclass
from typing import Any

from gpulab.virtual.api import streams
from gpulab.virtual.api.array import ndarray
from gpulab.virtual.api.errors import Partial, advised, refuse
from gpulab.virtual.api.raw import CompileException, RawKernel, RawModule

FLAGS = {
    "std": "--std={}",
    "define_macro": "--define-macro={}",
    "include_path": "--include-path={}",
    "use_fast_math": "--use_fast_math",
}
CHANGE_NO_VALUE = "name arch lineinfo debug disable_warnings max_register_count no_cache".split()


class NVRTCError(Exception):
    """The message is the compiler's."""


class ProgramOptions:
    def __init__(self, **options: Any) -> None:
        vars(self).update(options)
        self._flags: list[str] = []
        for name, value in options.items():
            if value and name not in (*FLAGS, *CHANGE_NO_VALUE):
                refuse("cuda.core.ProgramOptions", f"({name}=...)")
            for each in (value if isinstance(value, list) else [value]) if name in FLAGS else ():
                text = "=".join(each) if isinstance(each, tuple) else each
                self._flags += [FLAGS[name].format(text)] if each else []


class ObjectCode(Partial):
    real_name = "cuda.core.ObjectCode"

    def __init__(self, module: RawModule) -> None:
        self._module = module

    def get_kernel(self, name: str) -> RawKernel:
        return self._module.get_function(name)


class Program(Partial):
    real_name = "cuda.core.Program"

    def __init__(self, code: str, code_type: str, options: ProgramOptions | None = None) -> None:
        if code_type != "c++":
            refuse("cuda.core.Program", f" for {code_type}")
        self._code, self._flags = code, tuple(options._flags if options else ())

    def compile(self, target_type: str, name_expressions: Any = (), logs: Any = None) -> ObjectCode:
        module = RawModule(code=self._code, options=self._flags, name_expressions=name_expressions)
        try:
            module.compile(logs)
        except CompileException as error:
            raise NVRTCError(f"NVRTC_ERROR_COMPILATION, compilation log:\n\n{error}") from None
        return ObjectCode(module)

    def close(self) -> None:
        """It holds nothing that needs giving back."""


@dataclass
class LaunchConfig:
    grid: Any = None
    cluster: Any = None
    block: Any = None
    shmem_size: int | None = None
    is_cooperative: bool = False

    def __post_init__(self) -> None:
        if self.cluster or self.is_cooperative:
            refuse("cuda.core.LaunchConfig", " with clusters, or for a cooperative launch")
        self.grid, self.block = _three(self.grid), _three(self.block)


def _three(extents: Any) -> tuple[int, ...]:
    given = extents if isinstance(extents, tuple) else (extents,)
    if not 0 < len(given) <= 3 or not all(isinstance(n, int) and n > 0 for n in given):
        raise ValueError(f"a grid or a block is one to three positive ints, and not {extents!r}")
    return (*given, 1, 1)[:3]


def launch(stream: Any, config: LaunchConfig, kernel: RawKernel, *kernel_args: Any) -> None:
    for argument in kernel_args:
        if isinstance(argument, ndarray):
            error = TypeError(f"the argument is of unsupported type: {type(argument)}")
            raise advised(error, "cuda.core takes an array's address, `array.data.ptr`.")
    adopted = streams.Stream.from_external(stream)
    kernel(
        config.grid, config.block, kernel_args, shared_mem=config.shmem_size or 0, stream=adopted
    )
