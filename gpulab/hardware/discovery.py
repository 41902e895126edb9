"""Finds a real GPU that the course can use, or says why there is none and how to mend that."""

import ctypes
import re
import sys
from dataclasses import dataclass
from importlib import metadata
from typing import Any

from gpulab.profile import Card
from gpulab.units import GiB, format_bytes

LEAST_FREE_MEMORY = 1 * GiB
OLDEST_CUDA = 12
OLDEST_CUPY = (14, 0)
DRIVER_FOR_CUDA = {12: 525, 13: 580}
CUDA_ERROR_NO_DEVICE = 100
# The `cuda12` extra, by name: a notebook on its own has no course folder to install it from.
GPU_PACKAGES = (
    '"cupy-cuda12x[ctk]>=14.2,<15" "cuda-core[cu12]>=1.0,<2" "nvidia-cuda-cupti-cu12>=12.9,<13"'
)
WITHOUT_GPU = (
    "On Colab or Kaggle, choose a GPU in the notebook's settings. "
    "Every lesson and lab also runs on the virtual GPU."
)


class NoUsableGpuError(Exception):
    """The message is a cause, then a remedy."""


@dataclass(frozen=True)
class Driver:
    """`cuda` is the newest CUDA it supports, as (major, minor); `status` is what cuInit gave."""

    cuda: tuple[int, int]
    status: int
    gpus: int


@dataclass(frozen=True)
class Gpu:
    name: str
    card: Card


def find_driver() -> Driver | None:
    """Ask the driver directly, which works whether or not CuPy is installed."""
    try:
        library = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    version, gpus = ctypes.c_int(), ctypes.c_int()
    library.cuDriverGetVersion(ctypes.byref(version))
    status = library.cuInit(0)
    library.cuDeviceGetCount(ctypes.byref(gpus))
    return Driver((version.value // 1000, version.value % 1000 // 10), status, gpus.value)


def installed_cupy() -> dict[str, str]:
    """Each installed CuPy distribution with its version."""
    found = {}
    for name in ("cupy", "cupy-cuda11x", "cupy-cuda12x", "cupy-cuda13x"):
        try:
            found[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            continue
    return found


def pip_advice(arguments: str) -> str:
    return (
        f"Run `python -m pip {arguments}` (in a notebook, write `%pip` for `python -m pip`), "
        "and restart the kernel."
    )


def driver_problem(driver: Driver | None, cupy: dict[str, str]) -> str | None:
    if driver is None and cupy:
        return (
            "CuPy is installed but there is no NVIDIA driver. If this machine has an NVIDIA GPU, "
            f"install its driver (in a container, start it with --gpus all). {WITHOUT_GPU}"
        )
    if driver is None:
        return (
            "this machine has no NVIDIA driver. If it has an NVIDIA GPU, install the driver. "
            f"{WITHOUT_GPU}"
        )
    needed = 13 if "cupy-cuda13x" in cupy else OLDEST_CUDA
    if driver.cuda[0] < needed:
        return (
            f"the NVIDIA driver is too old: it supports CUDA {driver.cuda[0]}.{driver.cuda[1]} "
            f"and CUDA {needed} is needed. Update it to version {DRIVER_FOR_CUDA[needed]} or later."
        )
    if driver.status not in (0, CUDA_ERROR_NO_DEVICE):
        return (
            f"the NVIDIA driver would not start (CUDA error {driver.status}). Run `nvidia-smi` "
            "to see why; after a driver update, a reboot usually mends it."
        )
    if not driver.gpus:
        return (
            "the NVIDIA driver sees no GPU. Check that `nvidia-smi` lists one and that "
            "CUDA_VISIBLE_DEVICES does not hide it; on a cluster, ask for a GPU node."
        )
    return None


def cupy_problem(cupy: dict[str, str]) -> str | None:
    install = pip_advice(f"install {GPU_PACKAGES}")
    if not cupy:
        return f"there is a GPU, and CuPy is not installed. {install}"
    if len(cupy) > 1:
        return (
            f"several CuPy packages overwrite each other. Run `python -m pip uninstall "
            f"{' '.join(cupy)}`. Then install one. {install}"
        )
    ((name, version),) = cupy.items()
    if tuple(int(part) for part in re.findall(r"\d+", version)[:2]) < OLDEST_CUPY:
        remedy = (
            pip_advice(f'install --upgrade "{name}<15"')
            if name in ("cupy-cuda12x", "cupy-cuda13x")
            else f"Remove {name} with the tool that installed it. Then install a wheel. {install}"
        )
        return (
            f"CuPy {version} is older than the {OLDEST_CUPY[0]}.{OLDEST_CUPY[1]} that the course "
            f"needs, and has been left as it is. {remedy}"
        )
    return None


def memory_problem(name: str, free_bytes: int) -> str | None:
    if free_bytes >= LEAST_FREE_MEMORY:
        return None
    return (
        f"the {name} has only {format_bytes(free_bytes)} of memory free, and the course needs "
        f"{format_bytes(LEAST_FREE_MEMORY)}. Shut down other notebooks (`nvidia-smi` lists what "
        "holds it), or pick another GPU with CUDA_VISIBLE_DEVICES."
    )


def find_gpu() -> Gpu:
    cupy = installed_cupy()
    problem = driver_problem(find_driver(), cupy) or cupy_problem(cupy)
    if problem:
        raise NoUsableGpuError(problem)
    try:
        gpu, free_bytes = _ask_cupy()
    except Exception as error:  # a broken installation fails in too many ways to list
        reason = next(filter(None, str(error).strip("=\n ").splitlines()), type(error).__name__)
        remedy = (
            "Shut down whatever else holds the GPU's memory; `nvidia-smi` lists it."
            if "out of memory" in reason.lower()
            else pip_advice(f'install --force-reinstall "{next(iter(cupy))}[ctk]"')
        )
        raise NoUsableGpuError(f"CuPy could not run a kernel ({reason}). {remedy}") from error
    problem = memory_problem(gpu.name, free_bytes)
    if problem:
        raise NoUsableGpuError(problem)
    return gpu


def _ask_cupy() -> tuple[Gpu, int]:
    import cupy as cp

    device = cp.cuda.Device()
    (cp.zeros(1) + 1).get()  # needs the compiler too, so it proves the whole installation
    properties = cp.cuda.runtime.getDeviceProperties(device.id)
    free_bytes, total_bytes = device.mem_info
    generation, lanes = _pcie_link(device)
    card = Card(
        compute_capability=int(device.compute_capability),
        sms=properties["multiProcessorCount"],
        threads_per_sm=properties["maxThreadsPerMultiProcessor"],
        memory_bytes=total_bytes,
        copy_engines=max(1, properties["asyncEngineCount"]),
        priority_levels=1 - cp.cuda.Stream(priority=-100).priority,
        pcie_generation=generation,
        pcie_lanes=lanes,
    )
    return Gpu(properties["name"].decode(), card), free_bytes


def _pcie_link(device: Any) -> tuple[int | None, int | None]:
    """The generation that card and slot share (an idle link drops below it), and the width now."""
    import pynvml

    try:
        pynvml.nvmlInit()
        handle = pynvml.nvmlDeviceGetHandleByPciBusId(device.pci_bus_id)
        generation = pynvml.nvmlDeviceGetMaxPcieLinkGeneration(handle)
        return generation, pynvml.nvmlDeviceGetCurrPcieLinkWidth(handle)
    except pynvml.NVMLError:
        return None, None
