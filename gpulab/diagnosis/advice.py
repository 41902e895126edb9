"""The nine kinds of finding, in order of precedence, with each one's remedy and lesson."""

from typing import NamedTuple

from gpulab.diagnosis import copy_faults, host_faults
from gpulab.diagnosis.fault import Search
from gpulab.diagnosis.round_trips import round_trips


class Kind(NamedTuple):
    search: Search
    title: str
    lesson: str
    cupy: str
    pytorch: str
    cuda: str  # for an Nsight Systems file of any other program


KINDS = {
    "round_trips": Kind(
        round_trips,
        "Data comes down and goes up again",
        "03",
        cupy="Keep it on the device, and do the step between with CuPy in place of NumPy. "
        "Call `.get()` once, on the final result.",
        pytorch="Keep the tensor on the device, and do the step between with torch in place of "
        "`.cpu()` and `.numpy()`.",
        cuda="Keep it on the device, and do the step between in a kernel.",
    ),
    "small_copies": Kind(
        copy_faults.small_copies,
        "Many small copies",
        "02",
        cupy="Make one copy of each burst: `np.stack` or `np.concatenate` before one `cp.asarray`, "
        "or one `.get()` of the whole array.",
        pytorch="Make one copy of each burst: `torch.stack` on the host before one `.to(device)`, "
        "or one `.cpu()` or `.tolist()` of the whole tensor.",
        cuda="Pack each burst into one buffer, and make one `cudaMemcpyAsync`.",
    ),
    "repeated_pinning": Kind(
        host_faults.repeated_pinning,
        "Memory is pinned again and again",
        "04",
        cupy="Make the buffer once, before the loop, with `cupyx.empty_pinned`, and refill it.",
        pytorch="Make the buffer once with `torch.empty(..., pin_memory=True)` and refill it, or "
        "leave pinning to `DataLoader(pin_memory=True)` with workers.",
        cuda="Call `cudaHostAlloc` or `cudaHostRegister` before the loop, and reuse the buffer.",
    ),
    "repeated_allocation": Kind(
        host_faults.repeated_allocation,
        "Device memory is allocated and freed in the loop",
        "04",
        cupy="Leave CuPy's memory pool on, and take `free_all_blocks()` out of the loop. "
        "Or allocate once and pass `out=`.",
        pytorch="Take `torch.cuda.empty_cache()` out of the loop. If it is not there, memory is "
        "nearly full: use a smaller batch, or `PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True`.",
        cuda="Call `cudaMalloc` once, before the loop, or use `cudaMallocAsync`, which has a pool.",
    ),
    "pageable_copies": Kind(
        copy_faults.pageable_copies,
        "Copies use pageable memory",
        "04",
        cupy="Make the host array once with `cupyx.empty_pinned`, and fill it in place. "
        "Copy with `.set(pinned)` or `.get(out=pinned)`.",
        pytorch="Give the DataLoader `pin_memory=True`, or make the host tensor once with it. "
        "To download, `.copy_()` into such a tensor.",
        cuda="Allocate the host buffer once with `cudaHostAlloc`.",
    ),
    "host_waits": Kind(
        host_faults.host_waits,
        "The host and the GPU take turns",
        "01",
        cupy="Take `synchronize()`, `float()`, `.get()` and any `if` on a device value out of the "
        "loop. Keep results on the device, and read them every 50th step or at the end. "
        "Download arrays into pinned memory, with `blocking=False`.",
        pytorch="Take `.item()`, `.cpu()`, printing a tensor and `torch.cuda.synchronize()` out of "
        "the loop: add up `loss.detach()`, and read it now and then. "
        "Upload pinned tensors with `non_blocking=True`. "
        "If a library's call waits, such as a decoder's, make it in another thread.",
        cuda="Take the synchronising call out of the loop, and order the work with events.",
    ),
    "no_overlap": Kind(
        copy_faults.no_overlap,
        "Copies and kernels take turns",
        "05",
        cupy="If the turns of the loop are independent, give each of two or three a "
        "`cp.cuda.Stream(non_blocking=True)` and its own pinned and device buffers. "
        "Download with `blocking=False`.",
        pytorch="Upload the next batch on a `torch.cuda.Stream()` of its own, from pinned memory "
        "with `non_blocking=True`. Then use `wait_stream` and `record_stream`.",
        cuda="Copy on a stream of its own, with pinned memory, two buffers and events.",
    ),
    "launch_bound": Kind(
        host_faults.launch_bound,
        "Kernels are shorter than their launches",
        "12",
        cupy="Capture the loop's body as a graph (`stream.begin_capture()`), or launch less: "
        "`cp.fuse`, an `ElementwiseKernel`, or larger batches.",
        pytorch="Capture the step with `torch.cuda.graph`, or use "
        '`torch.compile(mode="reduce-overhead")`. A larger batch also helps.',
        cuda="Capture the loop's body as a graph (`cudaStreamBeginCapture`), or fuse its kernels.",
    ),
    "host_work": Kind(
        host_faults.host_work,
        "The GPU waits for the program's own code",
        "13",
        cupy="Do it ahead, in a `ThreadPoolExecutor` or in other processes, with enough workers. "
        "Or move it to the GPU, or out of the loop if its result never changes.",
        pytorch="If it loads data, do it ahead: give the DataLoader enough `num_workers`, and "
        "`persistent_workers=True`. Otherwise move it to the GPU, or out of the loop.",
        cuda="Do it ahead, in other threads. Or move it to the GPU, or out of the loop.",
    ),
}
