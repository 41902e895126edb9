"""Lists the names that real CuPy has. It needs CuPy and cuda.core installed, but no GPU.

python tests/parity/names.py > gpulab/virtual/api/real_names.toml
"""

import pkgutil
import textwrap
from pkgutil import resolve_name

LISTED = """
    cupy cupy.cuda cupy.cuda.runtime cupy.cuda.memory cupy.cuda.pinned_memory cupy.cuda.stream
    cupy.cuda.device cupy.cuda.nvtx cupy.cuda.profiler cupy.fft cupy.linalg cupy.random cupy.testing
    cupyx cupyx.profiler cupyx.scipy cupyx.scipy.fft cupyx.scipy.special cuda.core
    cupy:ndarray cupy.random:Generator cupy.random:RandomState cupy.cuda:Device cupy.cuda:Graph
    cupy.cuda:MemoryPointer cupy.cuda:MemoryPool cupy.cuda:Stream
""".split()
IMPORTED_WHEN_USED = {
    "cupy.random": "Generator",
    "cupy.cuda": "cublas curand cusolver cusparse cufft nccl jitify",
    "cupyx": "lapack cusparse",
}

if __name__ == "__main__":
    import cupy

    print(f"# The names in CuPy {cupy.__version__} and cuda.core, from tests/parity/names.py.")
    for path in LISTED:
        owner = resolve_name(path)
        modules = [each.name for each in pkgutil.iter_modules(getattr(owner, "__path__", []))]
        modules += IMPORTED_WHEN_USED.get(path, "").split()
        names = sorted({n for n in [*dir(owner), *modules] if n[0] != "_" or n == "_core"})
        print(f'\n"{path.replace(":", ".")}" = """\n{textwrap.fill(" ".join(names), 100)}"""')
