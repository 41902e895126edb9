"""The virtual GPU as the course's backend."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from gpulab.backend import Device, SuppliedKernel
from gpulab.profile import Profile, curve_ns
from gpulab.trace import Trace
from gpulab.virtual import patches, user_time
from gpulab.virtual.api.launching import unwrap
from gpulab.virtual.api.streams import leave_all_streams, queue_of
from gpulab.virtual.commands import Footprint, Launch
from gpulab.virtual.entry import entry
from gpulab.virtual.gpu import power_on
from gpulab.virtual.recording import Recording
from gpulab.virtual.sms import KernelCost


class VirtualBackend:
    def __init__(self, profile: Profile) -> None:
        self.gpu = power_on(profile)
        self.device = Device(profile.name, measured=False, card=profile.card)
        patches.stand_in_for_cupy()

    def now_ns(self) -> int:
        return user_time.now_ns()

    @entry
    def start_recording(self, calls: bool) -> None:
        self.gpu.call()
        self.gpu.synchronize()
        self.gpu.recording = Recording(self.gpu.scheduler.now_ns)

    @entry
    def stop_recording(self) -> Trace:
        self.gpu.call()
        self.gpu.synchronize()
        recording, self.gpu.recording = self.gpu.recording, None
        assert recording is not None
        return recording.to_trace(self.device.name, self.gpu.scheduler.now_ns)

    @contextmanager
    def host_stage(self, name: str, ms: float = 0, like_copying: int = 0) -> Iterator[None]:
        gpu = self.gpu
        copying_ns = curve_ns(gpu.profile.host.copy, like_copying) if like_copying else 0
        entry(gpu.call)()
        with gpu.threads.uncharged():
            yield
        entry(gpu.host_work)("host", name, max(round(ms * 1e6), copying_ns))

    @entry
    def recover(self) -> None:
        self.gpu.recording = None
        self.gpu.recover()
        leave_all_streams()

    @entry
    def launch(
        self, kernel: SuppliedKernel, blocks: int, block_ns: int, arguments: Sequence[Any]
    ) -> None:
        gpu = self.gpu
        gpu.call(gpu.calls.launch)
        block_ns = max(block_ns, round(gpu.profile.compute.kernel_floor_us * 1000))
        reads = [arguments[index]._region for index in kernel.reads]
        writes = [arguments[index]._region for index in kernel.writes]
        cost, values = KernelCost(blocks, kernel.threads, block_ns), unwrap(list(arguments), [])

        def run() -> Footprint:
            kernel.twin(*values)
            return Footprint(cost, reads, writes)

        gpu.submit(queue_of(), Launch(kernel.name, run))
