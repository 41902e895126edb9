"""cupy.cuda.Device and the few runtime calls that ask about it. There is one device."""

from dataclasses import dataclass
from typing import Any, Self

from gpulab.virtual.api.errors import CUDARuntimeError, Partial, advised, refuse
from gpulab.virtual.gpu import current

# An H100's, whatever the profile, since every kernel is compiled and counted as for one.
LIMITS = {
    "MaxBlockDimX": 1024,
    "MaxBlockDimY": 1024,
    "MaxBlockDimZ": 64,
    "MaxBlocksPerMultiprocessor": 32,
    "MaxGridDimX": 2**31 - 1,
    "MaxGridDimY": 65535,
    "MaxGridDimZ": 65535,
    "MaxRegistersPerBlock": 65536,
    "MaxRegistersPerMultiprocessor": 65536,
    "MaxSharedMemoryPerBlock": 49152,
    "MaxSharedMemoryPerBlockOptin": 232448,
    "MaxSharedMemoryPerMultiprocessor": 233472,
    "MaxThreadsPerBlock": 1024,
    "ReservedSharedMemoryPerBlock": 1024,
}


class _Facts(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        refuse("device attribute", f" {name!r}")


@dataclass(unsafe_hash=True)
class Device(Partial):
    real_name = "cupy.cuda.Device"
    id: int

    def __init__(self, device: Any = None) -> None:
        self.id = int(device or 0)

    def __int__(self) -> int:
        return self.id

    def __repr__(self) -> str:
        return f"<CUDA Device {self.id}>"

    def use(self) -> Self:
        set_device(self.id)
        return self

    def __enter__(self) -> Self:
        return self.use()

    def __exit__(self, *exception: object) -> None:
        """With one device there is nothing to switch back to."""

    def synchronize(self) -> None:
        self.use()
        device_synchronize()

    @property
    def mem_info(self) -> tuple[int, int]:
        return mem_get_info()

    @property
    def compute_capability(self) -> str:
        return str(current().profile.card.compute_capability)

    @property
    def attributes(self) -> dict[str, int]:
        card = current().profile.card
        return _Facts(
            LIMITS,
            AsyncEngineCount=card.copy_engines,
            ConcurrentKernels=1,
            MaxThreadsPerMultiProcessor=card.threads_per_sm,
            MultiProcessorCount=card.sms,
            WarpSize=32,
        )


def is_available() -> bool:
    return True


def get_device_id() -> int:
    return 0


def get_device_count() -> int:
    return 1


def set_device(device: int) -> None:
    if device != 0:
        error = CUDARuntimeError("cudaErrorInvalidDevice")
        raise advised(error, "The virtual GPU has no second device.")


def device_synchronize() -> None:
    gpu = current()
    gpu.captures.forbid()
    gpu.synchronize()
    gpu.call(gpu.calls.synchronize)


def mem_get_info() -> tuple[int, int]:
    gpu = current()
    gpu.call()
    total = gpu.profile.card.memory_bytes
    return total - gpu.device_reserved.nbytes, total


def get_device_properties(device: int) -> dict[str, Any]:
    set_device(device)
    profile = current().profile
    major, minor = divmod(profile.card.compute_capability, 10)
    return _Facts(
        name=f"virtual {profile.name}".encode(),
        major=major,
        minor=minor,
        totalGlobalMem=profile.card.memory_bytes,
        multiProcessorCount=profile.card.sms,
        maxThreadsPerMultiProcessor=profile.card.threads_per_sm,
        maxThreadsPerBlock=LIMITS["MaxThreadsPerBlock"],
        sharedMemPerBlock=LIMITS["MaxSharedMemoryPerBlock"],
        regsPerBlock=LIMITS["MaxRegistersPerBlock"],
        asyncEngineCount=profile.card.copy_engines,
        concurrentKernels=1,
        warpSize=32,
        maxThreadsDim=tuple(LIMITS[f"MaxBlockDim{axis}"] for axis in "XYZ"),
        maxGridSize=tuple(LIMITS[f"MaxGridDim{axis}"] for axis in "XYZ"),
        sharedMemPerMultiprocessor=LIMITS["MaxSharedMemoryPerMultiprocessor"],
        sharedMemPerBlockOptin=LIMITS["MaxSharedMemoryPerBlockOptin"],
        regsPerMultiprocessor=LIMITS["MaxRegistersPerMultiprocessor"],
        totalConstMem=65536,
    )
