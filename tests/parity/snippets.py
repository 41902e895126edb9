"""Snippets that must behave the same in real CuPy and on the virtual GPU.

Each is a few statements; the last is an expression, whose value or error is the outcome.
`python -m tests.parity.outcomes` records a real GPU's outcomes in recorded.json.
"""

PRELUDE = """
import cupy as cp, cupyx, numpy as np
h = np.arange(1, 7, dtype=np.float32)
a = cp.asarray(h)
b = cp.asarray(h[::-1].copy())
m = cp.asarray(np.arange(12, dtype=np.float32).reshape(3, 4))
u = cp.asarray(np.array([0, 7, 200, 255], np.uint8))
i = cp.asarray(np.array([3, 0, 2], np.int32))
cp.cuda.Device().synchronize()

SCALE = '''extern "C" __global__ void scale(float* x, float k, int n) {
    if (threadIdx.x < n) x[threadIdx.x] *= k;
}'''
TABLE = '''__constant__ float table[6]; __device__ int calls;
template <typename T> __global__ void look(T* x) { *x = table[2]; calls++; }'''
scale, two = cp.RawKernel(SCALE, "scale"), np.float32(2)

def keep_busy(stream=cp.cuda.Stream.null):
    from gpulab import workloads
    with stream:
        workloads.busy(100, share=0.25)
    return stream

from cuda.core import ContextOptions, Device, SMResourceOptions, StreamOptions
from gpulab.workloads import sm_ids

def core():
    device = Device()
    device.set_current()
    return device

def split(count):
    groups, remainder = core().resources.sm.split(SMResourceOptions(count=count))
    return [part.sm_count for part in (*groups, remainder)]

def green(count):
    groups, _ = core().resources.sm.split(SMResourceOptions(count=count))
    return core().create_context(ContextOptions(resources=groups))

def green_stream(count, priority=0):
    stream = green(count).create_stream(StreamOptions(priority=priority))
    return cp.cuda.Stream.from_external(stream)

def captured(work, stream=None, **mode):
    stream = stream or cp.cuda.Stream(non_blocking=True)
    with stream:
        stream.begin_capture(**mode)
        try:
            work(stream)
        finally:
            graph = stream.end_capture()
    return graph

def statuses(work, blocking=False, **mode):
    '''What the work raises inside a capture, and then what ending the capture raises.'''
    seen = []
    with cp.cuda.Stream(non_blocking=not blocking) as stream:
        stream.begin_capture(**mode)
        for step in (lambda: work(stream), stream.end_capture):
            try:
                step()
                seen.append(None)
            except Exception as error:
                seen.append(getattr(error, "status", type(error).__name__))
    return seen

def replay(graph, times=1):
    for _ in range(times):
        graph.launch()
    cp.cuda.Device().synchronize()

def fork(stream):
    side = cp.cuda.Stream(non_blocking=True)
    side.wait_event(stream.record())
    return side

def in_thread(work):
    from concurrent.futures import ThreadPoolExecutor
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()

rt, EK, RK = cp.cuda.runtime, cp.ElementwiseKernel, cp.ReductionKernel
pinned = cupyx.zeros_pinned(6, np.float32)
spd = cp.asarray(np.array([[4, 1, 0], [1, 3, 1], [0, 1, 2.0]]))
cp.cuda.Device().synchronize()
"""

CREATION = """
cp.zeros((2, 3))
cp.ones(3, cp.float32)
cp.empty((2, 0), 'int16').shape
cp.full(3, 7)
cp.full((2,), 1.5, dtype=cp.float32)
cp.zeros_like(u)
cp.ones_like(m, dtype=cp.int32)
cp.full_like(a, 2)
cp.empty_like(h).shape
cp.zeros_like(h)
cp.empty_like(m.T).flags.f_contiguous
cp.arange(5)
cp.arange(1, 2, 0.25, dtype=cp.float32)
cp.linspace(0, 1, 5)
cp.eye(2)
cp.identity(2, dtype=cp.float32)
cp.ndarray((2, 2), cp.float32).nbytes
cp.array([1, 2, 3])
cp.array([[1.5], [2]], dtype=cp.float32)
cp.asarray(3.0)
cp.asarray([h, h])
cp.asarray([a, b])
cp.asarray(h, dtype=cp.uint8)
cp.asarray(u, dtype=cp.float32)
cp.asarray(a) is a
cp.array(a) is a
cp.asarray(h[::2])
cp.asarray(np.asfortranarray(np.ones((2, 3)))).flags.f_contiguous
cp.asarray(np.array(['x']))
cp.ascontiguousarray(m.T).flags.c_contiguous
cp.ascontiguousarray(h)
cp.asfortranarray(m).flags.f_contiguous
cp.random.random((2, 3), dtype=cp.float32).dtype.name
cp.random.rand(2, 3).shape
cp.random.randn(4).dtype.name
cp.random.randint(0, 9, 4).dtype.name
cp.random.default_rng(1).random(4, dtype=cp.float32).shape
cp.random.default_rng(1).standard_normal((2, 2)).dtype.name
"""

CROSSING = """
a.get()
cp.asnumpy(m.T)
cp.asnumpy(h)
cp.asnumpy([1, 2])
np.asarray(a)
np.array([a, b])
h[:] = a; h
a.get(out=h) is h
a.get(out=np.empty(6))
a.get(out=np.empty(5, np.float32))
a.get(out=np.empty(12, np.float32)[::2])
a.get(out=b)
a.set(h * 2); a
a.set(h.astype(np.float64))
a.set(h[:3])
a.set(b)
a[::2].set(h[:3])
a[:3].set(h[::2]); a
a[:] = h; a
a[...] = h * 2; a
a[:3] = h[3:]; a
a[0] = np.float32(9); a
a[:2] = [8, 9]; a
cp.copyto(a, h); a
a + h
h + a
cp.add(a, h)
cp.sqrt(h)
cp.sum(h)
cp.mean(h)
cp.max(h)
cp.std(h)
cp.argmax(h)
cp.clip(h, 2, 4)
cp.reshape(h, (2, 3))
cp.split(h, 2)
cp.array_split(h, 2)
cp.stack([h, h])
cp.copy(h)
cp.concatenate([a, h])
cp.matmul(m, np.ones((4, 2), np.float32))
a + [1, 2, 3, 4, 5, 6]
a * np.float32(2)
a * np.array(2.0)
np.float32(2) * a
np.float32(2) < a
np.sum(h, out=a[0])
np.sum(a)
np.sqrt(a)
np.concatenate([a, b])
np.allclose(a, a)
float(a[2])
float(a)
int(a.sum())
bool(a.max() > 3)
bool(a)
a[1].item()
m.tolist()
str(a)
repr(u)
f'{a.mean():.2f}'
[float(x) for x in a]
len(m)
len(a[0])
list(range(10))[i[0]]
cp.get_array_module(a).__name__
cp.get_array_module(h).__name__
"""

ARITHMETIC = """
a + b
a - 1
2 / a
a ** 2
a // 2
a % 4
-a
abs(-a)
u + u
u / 255
u / np.float32(255)
u * 0.5
u * np.float32(0.5)
u - 10
u.astype(cp.float32) / 255
(u & 3) | 8
u >> 1
~u
i / i.max()
a > 3
a == b
a / 0
cp.sqrt(u).dtype.name
cp.log(a - 2)
cp.exp(a)
cp.tanh(a)
cp.maximum(a, 3)
cp.minimum(a, b)
cp.abs(a - 4)
cp.square(a)
cp.rint(a / 4)
cp.floor(a / 4)
cp.isnan(a)
cp.add(1, 2)
cp.add(a, b, where=a > 3)
cp.add(a, b, out=(b,))
cp.clip(a, min=2)
cp.clip(a, a_min=2, a_max=4)
cp.asarray([-3.0, 300.0, 2.9], 'f').astype(cp.uint8)
cp.asarray([-3.5, 1e12, np.nan], 'f').astype(cp.int32)
u * 300
u * a[0]
a * cp.asarray(2.0)
cp.add(a, b, out=a) is a
cp.multiply(a, 2, b); b
cp.multiply(u, 0.5, dtype=cp.float32)
cp.add(a, b, out=h)
cp.add(a, 0.5, out=cp.empty(6, cp.int32))
cp.add(a, b, out=cp.empty(3, cp.float32))
a + m
a += b; a
a *= 2; a
u /= 2
m + cp.arange(4, dtype=cp.float32)
a[1:] += a[:-1]; a
cp.clip(a, 2, 4)
a.clip(2, None)
cp.clip(a, 2, 4, out=b); b
cp.where(a > 3, a, 0)
cp.where(a > 3, a, b)
cp.round(a / 4, 1)
(a / 4).round()
cp.nan_to_num(cp.log(a - 2))[0]
m @ m.T
cp.matmul(m.T, m, out=cp.empty((4, 4), cp.float32))
cp.dot(a, b)
m.dot(cp.ones(4, cp.float32))
m @ m
cp.outer(a[:2], b[:2])
cp.convolve(a, cp.ones(3, 'f'), 'valid')
cp.convolve(a, np.ones(3, 'f'))
cp.correlate(a, b[:2])
cp.append(a, b)
cp.searchsorted(a, b)
cp.interp(a, a, b)
cp.take_along_axis(a, i, 0)
cp.kron(i, i)
cp.real(a)
cp.linalg.norm(a)
cp.einsum('ij,ij->i', m, m)
"""

REDUCTIONS = """
a.sum()
u.sum()
i.sum()
m.sum(axis=0)
m.sum(1, keepdims=True)
m.sum(axis=0, out=cp.empty(4, cp.float32))
u.sum(dtype=cp.uint16)
a.mean()
u.mean()
cp.sum(a, where=a > 3)
cp.mean(m, 1, cp.float64)
cp.linalg.norm(m, axis=1)
u.mean(dtype=cp.float32)
m.mean(axis=(0, 1))
a.std()
m.var(axis=1)
cp.max(m, axis=1)
cp.amin(a)
a.argmax()
cp.argmin(m, axis=0)
a.prod()
(a > 3).any()
cp.all(a > 3)
cp.count_nonzero(a > 3)
cp.ptp(a)
a.ptp()
cp.average(a)
cp.average(m, axis=0)
cp.median(a)
cp.percentile(a, 50)
cp.cumsum(a)
cp.diff(a)
cp.sort(b)
b.sort(); b
cp.argsort(b)
cp.bincount(i)
cp.histogram(a, bins=2)
cp.unique(i)
cp.nonzero(a > 3)
cp.where(a > 3)
cp.flatnonzero(a > 3)
cp.allclose(a, a)
cp.allclose(a, h)
cp.array_equal(a, b)
cp.isclose(a, b)
cp.testing.assert_allclose(a, h)
cp.testing.assert_array_equal(a, h)
cp.empty(0).max()
"""

LAYOUT = """
a[2]
a[1:5:2]
a[::-1]
a[9]
m[1]
m[:, 1]
m[..., None].shape
m[1, 2]
a[i]
a[[0, 1]]
a[np.array([0, 1])]
a[cp.asarray([7])]
m[i[1:], 1:3]
a[a > 3]
a[a > 3] = 0; a
a[i] = 9; a
m[0] = a[:4]; m
m[:, 0] = 5; m
m[0] = a
a[1:3].fill(0); a
v = a[2:]; v += 1; a
a[2:].base is a
a[2:].data.ptr - a.data.ptr
a.reshape(2, 3)
a.reshape(-1, 4)
v = a.reshape(2, 3); v[0] = 0; a
v = m.T.reshape(-1); v[0] = 9; m[0]
v = m.ravel(); v[0] = 9; m[0]
v = m.flatten(); v[0] = 9; m[0]
m.T
m.transpose(1, 0).strides
cp.swapaxes(m, 0, 1).shape
cp.moveaxis(m, 0, -1).shape
cp.expand_dims(a, 0).squeeze().shape
cp.broadcast_to(a, (2, 6))
cp.flip(a)
u.view(cp.uint32)
a.astype(cp.int32)
a.astype(cp.float32, copy=False) is a
a.astype('float16').nbytes
c = a.copy(); c[0] = 0; a
m.T.copy().flags.c_contiguous
cp.copyto(a, b); a
cp.copyto(a, 3); a
cp.copyto(a, b, where=b > 2); a
cp.copyto(a, 3, where=a < 2); a
cp.copyto(u, a[:4])
cp.copyto(u, a[:4], casting='unsafe'); u
cp.concatenate([a, b])
cp.stack([a, b], axis=1)
cp.vstack([a, b])
cp.hstack([a, b])
cp.split(a, 2)
cp.split(a, [1, 4])
cp.split(a, np.array([1, 4]))
cp.array_split(a, 4)
cp.tile(i, 2)
cp.repeat(i, 2)
cp.roll(a, 1)
cp.pad(i, 1)
cp.take(a, i)
(m.shape, m.ndim, m.size, m.nbytes, m.itemsize, m.dtype.name, m.device.id)
isinstance(a, np.ndarray)
isinstance(a.sum(), cp.ndarray)
hash(a)
cp.shares_memory(a, a[1:])
a.no_such_thing
"""

STREAMS = """
s = cp.cuda.Stream(); (s.is_non_blocking, s.priority, s.done)
cp.cuda.Stream(non_blocking=True, priority=-1).priority
cp.cuda.Stream(priority=-100).priority
cp.cuda.Stream(priority=3).priority
cp.cuda.Stream.null.ptr
cp.cuda.Stream(null=True) == cp.cuda.Stream.null
cp.cuda.get_current_stream() == cp.cuda.Stream.null
s = cp.cuda.Stream(); s.__enter__(); c = cp.cuda.get_current_stream(); s.__exit__(); c is s
s = cp.cuda.Stream(); s.use(); c = cp.cuda.get_current_stream(); cp.cuda.Stream.null.use(); c is s
cp.cuda.Event().done
cp.cuda.Event().synchronize()
cp.cuda.Event().record()
e = cp.cuda.Event(); cp.cuda.Stream().record(e) is e
cp.cuda.Stream().wait_event(cp.cuda.Event())
cp.cuda.get_elapsed_time(cp.cuda.Event(), cp.cuda.Event())
e = cp.cuda.Event(disable_timing=True); e.record(); e.synchronize(); cp.cuda.get_elapsed_time(e, e)
e = cp.cuda.Event(); e.record(); e.synchronize(); cp.cuda.get_elapsed_time(e, e)
keep_busy(); e = cp.cuda.Stream.null.record(); cp.cuda.get_elapsed_time(e, e)
s = keep_busy(cp.cuda.Stream()); s.done
s = keep_busy(cp.cuda.Stream()); cp.cuda.Stream.null.done
s = keep_busy(cp.cuda.Stream(non_blocking=True)); cp.cuda.Stream.null.done
s = keep_busy(cp.cuda.Stream()); cp.cuda.Stream.null.synchronize(); s.done
s = keep_busy(cp.cuda.Stream(non_blocking=True)); cp.cuda.Stream.null.synchronize(); s.done
s = keep_busy(cp.cuda.Stream()); cp.cuda.Stream.null.record().synchronize(); s.done
s = keep_busy(cp.cuda.Stream()); a.get(); s.done
s = keep_busy(cp.cuda.Stream(non_blocking=True)); a.get(); s.done
t = cp.cuda.Stream(); s = keep_busy(); t.done
t = cp.cuda.Stream(); s = keep_busy(); t.synchronize(); s.done
t = cp.cuda.Stream(); s = keep_busy(); t.record().synchronize(); s.done
t = cp.cuda.Stream(); s = keep_busy(cp.cuda.Stream()); t.record().synchronize(); s.done
s = keep_busy(); a.get(blocking=False); s.done
s = keep_busy(); a.set(h); s.done
p = cupyx.empty_like_pinned(h); s = keep_busy(); a.get(out=p, blocking=False); s.done
p = cp.cuda.PinnedMemory(4 << 20); s = keep_busy(); del p; s.done
cp.cuda.Device().synchronize()
cp.cuda.Device(0).id
cp.cuda.Device(99).use()
cp.cuda.runtime.deviceSynchronize()
cp.cuda.is_available()
r = cupyx.profiler.benchmark(cp.add, (a, b), n_repeat=3); (r.cpu_times.shape, r.gpu_times.shape)
cupyx.profiler.benchmark(cp.sqrt, a)
cupyx.profiler.time_range('stage')(lambda: 7)()
"""

MEMORY = """
p = cupyx.empty_pinned(3, np.float32); (isinstance(p, np.ndarray), p.shape, p.dtype.name)
cupyx.zeros_pinned((2, 2), 'int32')
cupyx.zeros_like_pinned(h)
cupyx.empty_like_pinned(m).shape
cupyx.zeros_pinned(3) + 1
cupyx.zeros_pinned(3).sum()
cp.cuda.alloc_pinned_memory(1000).size()
cp.cuda.alloc_pinned_memory(3_000_000).mem.size
len(memoryview(cp.cuda.alloc_pinned_memory(1000)))
np.frombuffer(cp.cuda.alloc_pinned_memory(1000), np.float32).size
np.frombuffer(cp.cuda.alloc_pinned_memory(1000), np.float32, 250).size
cp.cuda.PinnedMemory(1000).size
np.frombuffer(cp.cuda.PinnedMemoryPointer(cp.cuda.PinnedMemory(1000), 0), np.uint8).size
p = cp.cuda.PinnedMemoryPool(); p.malloc(10); p.malloc(10); p.n_free_blocks()
p = cp.cuda.PinnedMemoryPool(); p.malloc(10); p.free_all_blocks(); p.n_free_blocks()
p = cp.cuda.PinnedMemoryPool(); p.malloc(600).ptr == p.malloc(1024).ptr
cp.get_default_pinned_memory_pool().total_bytes()
cp.cuda.pinned_memory.is_memory_pinned(h.ctypes.data)
p = cupyx.empty_pinned(9); cp.cuda.pinned_memory.is_memory_pinned(p[3:].ctypes.data)
r, p = cp.cuda.runtime, h.ctypes.data; r.hostRegister(p, 24, 0); r.hostUnregister(p)
cp.cuda.runtime.hostUnregister(h.ctypes.data)
p = cupyx.zeros_pinned(6, 'f'); a.get(out=p, blocking=False); cp.cuda.Device().synchronize(); p
p = cp.get_default_memory_pool(); n = p.used_bytes(); x = cp.empty(1000, 'B'); p.used_bytes() - n
p = cp.get_default_memory_pool(); n = p.used_bytes(); cp.empty(1000, 'B'); p.used_bytes() - n
cp.empty(3 << 20).data.ptr == cp.empty(3 << 20).data.ptr
cp.empty(1000, 'B').data.mem.size
cp.empty(2**40, 'B')
"""

GREEN_CONTEXTS = """
sms = core().resources.sm; (sms.sm_count, sms.min_partition_size, sms.coscheduled_alignment)
list(map(split, (None, 1, 8, 10, 17, 120, 124, 129, 132)))
[split((8, 8)), split([16] * 9)]
split(200)
split(-1)
split((8, 16))
core().resources.sm.split(8)
core().resources.sm.split(SMResourceOptions(count=8))[1].split(SMResourceOptions(count=8))
green(16).resources.sm.split(SMResourceOptions(count=8))[1].sm_count
core().resources.workqueue
core().create_context()
core().create_context(ContextOptions(resources=[[]]))
c = green(10); (c.is_green, c.resources.sm.sm_count, c.is_closed)
c = green(8); c.close(); c.create_stream()
green(8).create_stream(StreamOptions(nonblocking=False))
cp.cuda.Stream.from_external(green(8))
s = green_stream(8, priority=-2); (s.is_non_blocking, s.priority)
s = green_stream(24); s.__enter__(); n = len(set(sm_ids().tolist())); s.__exit__(); n
s = green_stream(8); s.__enter__(); x = (m @ m.T).get(); s.__exit__(); x
s = keep_busy(green_stream(64)); cp.cuda.Stream.null.synchronize(); s.done
s = keep_busy(green_stream(64)); cp.cuda.Device().synchronize(); s.done
"""

KERNELS = """
scale((1,), (32,), (a, two, 6)); a
scale((1,), (32,), (a[2:], two, np.int32(3))); a
scale(grid=(1, 1, 1), block=(32, 1), args=[a, two, 6], shared_mem=64); a
scale((1,), (32,), (m.T, two, 3)); m
scale((1,), (32,), (a.data, two, 6)); a
scale((1,), (32,), (a.data.ptr + 4, two, 2)); a
scale((1,), (32,), (None, two, 0)); a
scale((1,), (32,), (a, np.array([2], np.float32), np.array(6, np.int32))); a
scale((1,), (32,), (a, two, 6), stream=cp.cuda.Stream()); a
scale((np.int64(1),), (np.int32(32),), (a, two, 6)); a
scale((1.0,), (32,), (a, two, 6)); a
scale((0,), (32,), (a, two, 6)); a
scale((-1,), (32,), (a, two, 6)); a
scale((1,), (0,), (a, two, 6)); a
scale(1, 32, (a, two, 6))
scale([1], [32], (a, two, 6))
scale((1,), (2048,), (a, two, 6))
scale((1,), (64, 32), (a, two, 6))
scale((1,), (1, 1, 65), (a, two, 6))
scale((1, 65536), (32,), (a, two, 0))
scale((1,), (32,), (a, two, 6), shared_mem=49153)
scale((1,), (32,), (h, two, 6))
scale((1,), (32,), ([1, 2], two, 6))
scale((1,), (32,), (a, "two", 6))
k = cp.RawKernel(SCALE + " ", "scale"); k.max_dynamic_shared_size_bytes = 99999; k((1,), (8,), (a, two, 6), shared_mem=99999); a
k = cp.RawKernel(SCALE + "  ", "scale"); k.max_dynamic_shared_size_bytes = 999999
(scale.name, scale.code == SCALE, scale.options, scale.backend, scale.compile())
(scale.shared_size_bytes, scale.max_threads_per_block, scale.max_dynamic_shared_size_bytes, scale.local_size_bytes)
sorted(scale.attributes)
cp.RawKernel("not C", "scale").name
cp.RawKernel("not C", "scale")((1,), (1,), ())
cp.RawKernel(SCALE, "other")((1,), (1,), ())
cp.RawKernel(SCALE.replace('extern "C"', ""), "scale").compile()
cp.RawKernel(SCALE.replace("void", "void __launch_bounds__(64)"), "scale")((1,), (128,), (a, two, 6))
cp.RawKernel(SCALE.replace("*= k", "*= K"), "scale", ("-DK=3", "--std=c++17"))((1,), (8,), (a, two, 6)); a
cp.RawKernel(SCALE, "scale", ["-DK=3"])
cp.RawKernel(SCALE, "scale", ("-O3",))((1,), (8,), (a, two, 6)); a
cp.RawKernel(SCALE, "scale", ("--use_fast_math", "-lineinfo"))((1,), (8,), (a, two, 6)); a
cp.RawKernel("#include <math.h>\\n" + SCALE, "scale").compile()
cp.RawKernel("#include <stdio.h>\\n" + SCALE, "scale").compile()
cp.RawKernel("#include <stdint.h>\\n" + SCALE, "scale").compile()
cp.RawKernel("#include <float.h>\\n" + SCALE, "scale").compile()
cp.RawKernel("#include <cuda_runtime.h>\\n" + SCALE, "scale").compile()
cp.RawKernel(SCALE.replace("*= k", "= INFINITY"), "scale").compile()
z = cp.array([1 + 2j], "c8"); cp.RawKernel("#include <cupy/complex.cuh>\\n" + SCALE.replace("float*", "complex<float>*"), "scale")((1,), (1,), (z, two, 1)); z
cp.RawModule()
cp.RawModule(code=SCALE).get_function("scale")((1,), (8,), (a, two, 6)); a
cp.RawModule(code=SCALE).get_function("other")
cp.RawModule(code=SCALE).get_global("other")
cp.RawModule(code=TABLE, name_expressions=["look<int>"]).get_function("look<float>")
t = cp.RawModule(code=TABLE, name_expressions=["look<int>"]); cp.ndarray(6, "f4", t.get_global("table")).set(h); t.get_function("look<int>")((1,), (1,), (i,)); i
t = cp.RawModule(code=TABLE, name_expressions=["look<float>"]); n = cp.ndarray(1, "i4", t.get_global("calls")); n[0] = 5; t.get_function("look<float>")((1,), (1,), (a,)); n
"""  # noqa: E501

GRAPHS = """
g = captured(lambda s: cp.add(a, 1, out=a)); a
g = captured(lambda s: cp.add(a, 1, out=a)); g.upload(); replay(g, 3); a
k = [2.0]; g = captured(lambda s: cp.multiply(a, k[0], out=b)); k[0] = 5.0; a += 1; replay(g); b
r = []; g = captured(lambda s: r.append((a * 2 + b).sum())); a += 1; replay(g); r[0]
g = captured(lambda s: scale((1,), (8,), (a, two, np.int32(6)))); replay(g, 2); a
g = captured(lambda s: (a.set(pinned), cp.add(a, 1, out=a), a.get(out=pinned, blocking=False))); pinned[:] = 7; replay(g, 2); pinned.tolist()
g = captured(lambda s: (f := fork(s), f.use(), cp.add(a, 1, out=a), s.use(), cp.add(b, 1, out=b), s.wait_event(f.record()), cp.add(a, b, out=a))); replay(g); a
r = []; captured(lambda s: (f := fork(s), r.append((s.is_capturing(), f.is_capturing())), s.wait_event(f.record()))); r
g = captured(lambda s: None); replay(g); a
inner = captured(lambda s: cp.add(a, 1, out=a)); statuses(lambda s: inner.launch(s))
r = []; g = captured(lambda s: r.append(cp.zeros(3, "f4") + cp.arange(3))); replay(g); r[0]
cp.cuda.Stream.null.begin_capture()
cp.cuda.Graph()
try_end = cp.cuda.Stream(non_blocking=True).end_capture; try_end()
statuses(lambda s: a + 1)
statuses(lambda s: s.begin_capture())
statuses(lambda s: s.synchronize())
statuses(lambda s: s.done)
statuses(lambda s: cp.cuda.Device().synchronize())
statuses(lambda s: a.get())
statuses(lambda s: float(a[0]))
statuses(lambda s: a.get(out=pinned))
statuses(lambda s: a.get(out=pinned, blocking=False))
statuses(lambda s: a.get(out=h, blocking=False))
statuses(lambda s: a.set(h))
statuses(lambda s: a.set(pinned))
statuses(lambda s: cp.asarray(h))
statuses(lambda s: cp.asarray(pinned))
statuses(lambda s: a[a > 2])
statuses(lambda s: a[i])
statuses(lambda s: m @ m.T)
statuses(lambda s: cp.dot(a, b))
statuses(lambda s: cp.sort(a))
statuses(lambda s: cp.cumsum(a))
statuses(lambda s: cp.concatenate([a, b]))
statuses(lambda s: cp.linalg.solve(spd, spd))
cp.fft.fft(a); statuses(lambda s: cp.fft.fft(a))
cp.random.rand(3); statuses(lambda s: cp.random.rand(3))
g = cp.random.default_rng(0); statuses(lambda s: g.random(3))
statuses(lambda s: s.record().synchronize())
statuses(lambda s: s.record().done)
statuses(lambda s: fork(s))
statuses(lambda s: (fork(s).use(), a + 1, s.use()))
statuses(lambda s: (f := fork(s), s.wait_event(f.record()), f.end_capture()))
e = cp.cuda.Stream.null.record(); statuses(lambda s: s.wait_event(e))
statuses(lambda s: (cp.cuda.Stream.null.use(), a + 1, s.use()))
statuses(lambda s: (cp.cuda.Stream.null.use(), a + 1, s.use()), blocking=True)
statuses(lambda s: cp.cuda.Stream.null.synchronize())
statuses(lambda s: cp.cuda.Stream(non_blocking=True).synchronize())
statuses(lambda s: cp.empty(2**24 + 512, "u1"))
statuses(lambda s: cp.empty(2**24 + 512, "u1"), mode=rt.streamCaptureModeGlobal)
statuses(lambda s: cupyx.empty_pinned(2**25 + 512, "u1"))
statuses(lambda s: cp.cuda.Memory(512))
e = cp.cuda.Event(); g = captured(lambda s: (a + 1, s.record(e))); replay(g); e.synchronize()
"""  # noqa: E501

GENERATED = """
EK("float32 x, float32 y", "float32 z", "z = (x - y) * (x - y)", "k")(a, b)
EK("T x, T y", "T z", "T d = x - y; z = d * d", "k")(m, m[0])
EK("T x, T y", "T z", "z = x * y", "k")(i, 5)
EK("T x, T y", "T z", "z = x * y", "k")(a, 2.5)
EK("T x, T y", "T z", "z = x * y", "k")(i, 2.5)
EK("T x, T y", "T z", "z = x * y", "k")(a, np.float64(2))
EK("T x, T y", "T z", "z = x * y", "k")(a, a.astype("f8"))
EK("X x, Y y", "X z", "z = x * y", "k")(a, 3)
EK("X x, Y y", "Z z", "z = x * y", "k")(a, b)
EK("X x, Y y", "Z z", "z = x * y", "k")(a, b, cp.empty(6, "i4"))
EK("float32 x", "float32 z", "z = x", "k")(i)
EK("float32 x, int32 n", "float32 z", "z = x * n", "k")(a, 3)
EK("float32 x", "float32 z", "z = x", "k")(h)
EK("float32 x", "float32 z", "z = x", "k")()
EK("float32 x", "float32 z", "z = x", "k")(a, cp.empty(5, "f4"))
EK("float32 x", "float32 z", "z = x", "k")(a, cp.empty((2, 6), "f4"))
EK("float32 x", "float32 z", "z = x", "k")(a, cp.empty(6))
EK("float32 x", "float32 z", "z += x", "k")(a, b); b
EK("T x", "T y, T z", "y = x + 1; z = x - 1", "k")(m.T)
EK("T x, raw T y", "T z", "z = x + y[_ind.size() - i - 1]", "k")(a, b)
EK("raw T x", "T z", "z = x[i] + x.size()", "k")(m.T, size=5)
EK("raw T x", "raw T z", "z[i] = x[i]", "k")(a, b)
EK("raw T x", "raw T z", "z[i] = x[i]", "k")(a, b, size=3); b
EK("raw T x", "T z", "ptrdiff_t at[] = {i, 1}; z = x[at] + x.shape()[1]", "k", reduce_dims=False)(m, size=3)
EK("T x", "T z", "z = _ind.get()[0] * 10 + _ind.get()[1]", "k", reduce_dims=False)(m)
EK("T x", "T z", "z = twice(x)", "k", preamble="template <class V> __device__ V twice(V v) { return 2 * v; }")(u)
EK("T x", "T z", "z = x * c", "k", loop_prep="int c = 3")(a)
EK("T x", "T z", "z = x; if (x < 3) continue; z = 0", "k")(a)
EK("T x", "T z", "z = exp(x) + max(x, (T)2) + sqrt(x)", "k")(a)
EK("T x", "T z", "z = x * x + 1", "k")(a.astype("f2"))
EK("T x", "T z", "z = x * conj(x) + abs(x)", "k")(a + 1j)
EK("complex64 x", "float32 z", "z = x.real() - x.imag()", "k")((a + 1j).astype("c8"))
EK("T x", "bool z", "z = x > 2", "k")(a)
EK("int32 x", "raw int32 z", "atomicAdd(&z[x % 2], 1)", "k")(i, cp.zeros(2, "i4"))
EK("T x", "T z", "z = x", "k", return_tuple=True)(a)
EK("T x", "T z", "z = x", "k", no_return=True)(a, b)
EK("T x", "T z", "z = x", "k")(a[:0])
EK("T x", "T z", "z = x", "k")(2.0)
EK("", "int32 z", "z = i", "k")(size=4)
EK("T x", "T z", "z = y", "k")(a)
EK("T i", "T z", "z = i", "k")
EK("T x", "T z", "z = x", "my kernel")
k = EK("T x, T y", "T z", "z = x", "k"); k.name, k.nin, k.nout, k.nargs
RK("T x", "T y", "x * x", "a + b", "y = sqrt(a)", "0", "k")(m, axis=1)
RK("T x", "T y", "x * x", "a + b", "y = sqrt(a)", "0", "k")(m)
RK("T x", "T y", "x", "max(a, b)", "y = a", "-1e30", "k")(m, axis=0, keepdims=True)
RK("T x, T w", "T y", "x * w", "a + b", "y = a", "0", "k")(m, m[0], axis=-1)
RK("T x, T w", "T y", "x * w", "a + b", "y = a", "0", "k")(a, 2)
RK("T x", "int64 y", "x > 2", "a + b", "y = a", "0", "k")(m, axis=(0, 1))
RK("uint8 x", "float32 y", "x", "a + b", "y = a / _in_ind.size() * _out_ind.size()", "0", "k", reduce_type="double")(u)
RK("T x", "T y", "x", "a + b", "y = a", "0", "k")(m, b[:4], axis=0); b
RK("T x", "T y", "x", "a + b", "y = a", "0", "k")(m, out=b[:3], axis=1); b
RK("T x", "T y", "x", "a + b", "y = a", "0", "k")(m, b, axis=0)
RK("T x", "T y", "x", "a + b", "y = a", "7", "k")(a[:0])
RK("T x", "T y", "x", "a + b", "y = a", "0", "k")(m, axis=2)
RK("T x", "T y", "x", "a + b", "y = a", "0", "k")(cp.arange(100_000))
cp.fuse()(lambda x, y: (x - y) * (x - y))(a, b)
cp.fuse(kernel_name="k")(lambda x, y: cp.sum(x * y, axis=-1))(m, m)
cp.fuse(lambda x, k: (cp.exp(x) * k, x > 2))(a, 2.0)
cp.fuse(lambda x: x * 2)(h)
cp.fuse(lambda x, y: cp.add(x, y, y))(a, b); b
cp.fuse(lambda x: x @ x)(a)
cp.fuse(lambda x: x if x.sum() > 0 else -x)(a)
cp.fuse(lambda x: x * 300)(u.astype("i4"))
from cuda.core import LaunchConfig, Program, ProgramOptions, launch; d = core(); s = d.create_stream(); k = Program(SCALE, "c++", ProgramOptions(std="c++17", arch=f"sm_{d.arch}")).compile("cubin").get_kernel("scale"); launch(s, LaunchConfig(grid=1, block=8), k, a.data.ptr, two, np.int32(6)); s.sync(); a
from cuda.core import LaunchConfig, Program, launch; s = core().create_stream(); k = Program("template <class T> __global__ void put(T* x, size_t n) { x[threadIdx.x] = n; }", "c++").compile("cubin", name_expressions=["put<float>"]).get_kernel("put<float>"); launch(s, LaunchConfig(grid=(1, 1), block=(2,)), k, a.data.ptr, 9); s.sync(); a
from cuda.core import Program; core(); Program("nonsense", "c++").compile("cubin")
s = core().create_stream(); cp.cuda.ExternalStream(int(s.handle)).ptr == int(s.handle)
"""  # noqa: E501

THREADS = """
s = cp.cuda.Stream(); s.use(); r = in_thread(lambda: cp.cuda.get_current_stream().ptr); cp.cuda.Stream.null.use(); r
in_thread(lambda: cp.cuda.Stream().use()); cp.cuda.get_current_stream().ptr
in_thread(lambda: (a * 2).get())
in_thread(lambda: a.set(h[:2]))
"""  # noqa: E501

EVERYDAY = """
cp.ones((5000, 2), "float16").sum(0)
cp.full((64, 224, 224, 3), 200, "float32").mean((0, 1, 2))
cp.ones((5000, 2), "float16").mean(0), cp.ones((5000, 2), "float16").var(0)
cp.ones(5000, "float16") @ cp.ones(5000, "float16")
cp.full(2**25, 1, "float32").cumsum()[-1]
a.shape = (2, 3); a == 1
a.shape = (4, 3)
m.T.shape = (12,)
a.real == 1, a.imag
z = a + 1j; z.real[0] = 9; z.imag = 4; z
a.flat[1], m.mT.shape
hasattr(cp.random.default_rng(0), "normal"), hasattr(cp, "nonsense"), hasattr(cp.linalg, "nonsense"), hasattr(a, "ctypes"), hasattr(cp, "unwrap")
import cupy.nonsense
from cupy import nonsense
cp.sum.__name__, cp.add.__name__, cp.fft.fft.__name__
cp.cumsum(a, 0, None, b); b
cp.round(a / 3, 1, b); b
cp.sum(m, 0, None, b[:4]); b
cp.concatenate([a[:3], a[:3]], 0, b); b
a[0] = cp.nan; cp.nan_to_num(a, copy=False); a
cp.add.at(a, cp.array([0, 0, 2]), 1); a
cp.maximum.at(a, i, b[:3]); a
cupyx.scatter_add(a, cp.array([1, 1]), b[:2]); a
cp.add.reduce(m), cp.multiply.accumulate(a), cp.add.outer(i, i), cp.add.reduceat(a, cp.array([0, 4]))
cp.linalg.solve(spd, spd[0]), cp.linalg.inv(spd), cp.linalg.det(spd), cp.linalg.cholesky(spd)
cp.linalg.eigvalsh(spd), abs(cp.linalg.eigh(spd)[1]), cp.linalg.svd(spd)[1], abs(cp.linalg.qr(spd)[1])
cp.linalg.slogdet(spd)[1], cp.linalg.matrix_power(spd, 2), cp.linalg.pinv(spd), cp.linalg.matrix_rank(spd), cp.linalg.lstsq(spd, spd[0] + 1, rcond=None)[0]
bool(cp.isfinite(cp.linalg.inv(cp.zeros((2, 2)))).all())
bool(cp.isfinite(cp.linalg.cholesky(-spd)).all())
cp.linalg.inv(m)
cp.linalg.solve(spd, np.ones(3))
abs(cp.fft.fft(a)), cp.fft.fft(a).dtype.name, cp.fft.fft(i).dtype.name, cp.fft.irfft(cp.fft.rfft(a)), abs(cp.fft.fft2(m + 1))[0]
cp.fft.fftfreq(4), cp.fft.fftshift(a), cp.fft.rfftfreq(4, 0.5)
r = cp.random.RandomState(1); [(x.shape, x.dtype.name) for x in (r.rand(2, 3), r.randn(2, dtype="f4"), r.randint(0, 5, 3), r.normal(size=2), r.uniform(size=2, dtype="f4"), r.permutation(4), r.choice(5, 2), r.poisson(2, 3), r.rand())]
cp.sort(cp.random.permutation(a)), cp.random.permutation(3).dtype.name
cp.random.shuffle(a); cp.sort(a)
cp.random.choice(a, 4, p=cp.array([0, 1.0, 0, 0, 0, 0]))
cp.random.choice(5)
cp.sort(cp.random.choice(4, 4, replace=False))
g = cp.random.default_rng(0); [(x.shape, x.dtype.name) for x in (g.random(2, dtype="f4"), g.integers(0, 5, 3), g.uniform(0, 1, 2), g.exponential(size=2), g.standard_normal(()), g.binomial(3, 0.5, 2))]
cp.random.default_rng(0).normal(size=2)
cp.meshgrid(i, i[:2]), cp.indices((1, 2)), cp.ogrid[:2, :1], cp.mgrid[:2], cp.r_[a, b[:1]]
cp.cov(m), cp.corrcoef(a, b), cp.gradient(a), cp.cross(a[:3], b[:3]), cp.isin(a, b[:2]), cp.digitize(a, b[::-1])
cp.nanstd(a), cp.nanargmax(a), cp.nanmedian(a), cp.logspace(0, 1, 3), cp.hanning(4), cp.tri(2), cp.rot90(m), cp.sinc(a / 8), cp.angle(a + 1j)
cp.partition(b, 2)[2], cp.argpartition(b, 0)[0], cp.lexsort(cp.stack([a, b])), cp.polyval(a[:2], b), cp.unravel_index(i, (2, 2))
cp.fill_diagonal(m, -1); cp.put(a, i, 0); cp.putmask(b, b > 4, 0); m, a, b
cp.unique(u // 100, return_counts=True), cp.histogram2d(a, b, 2)[0], cp.setdiff1d(a, b[:2]), cp.delete(a, 1), cp.compress(a > 4, a)
cp.divmod(a, 2, b, cp.empty_like(a)); b
e, f = rt.eventCreate(), rt.eventCreateWithFlags(rt.eventDefault); s = rt.streamCreateWithFlags(rt.streamNonBlocking); rt.eventRecord(e, s); rt.streamWaitEvent(0, e); rt.eventRecord(f, s); rt.eventSynchronize(f); rt.streamSynchronize(s); r = rt.eventElapsedTime(e, f) >= 0, rt.eventQuery(e), rt.streamQuery(s), rt.streamGetFlags(s); rt.eventDestroy(e); rt.streamDestroy(s); r
s = rt.streamCreateWithPriority(0, -1); rt.streamGetPriority(s), cp.cuda.ExternalStream(s).priority
rt.deviceGetStreamPriorityRange()
rt.memcpy(b.data.ptr, h.ctypes.data, 8, rt.memcpyHostToDevice); b
rt.memcpyAsync(pinned.ctypes.data, b.data.ptr + 4, 8, rt.memcpyDeviceToHost, 0); rt.streamSynchronize(0); pinned.tolist()
rt.memcpy(b.data.ptr, a.data.ptr, 8, rt.memcpyDefault); rt.memset(a.data.ptr, 0, 8); a, b
p = rt.malloc(24); rt.memcpy(p, a.data.ptr, 24, rt.memcpyDeviceToDevice); rt.memcpy(h.ctypes.data, p + 8, 8, rt.memcpyDeviceToHost); rt.free(p); h
b.data.copy_from_host(h.ctypes.data, 8); a.data.copy_from_device_async(b[2:].data, 8); b.data.copy_to_host_async(pinned.ctypes.data, 12); b[5:].data.memset_async(0, 4); rt.deviceSynchronize(); a, b, pinned.tolist()
p = rt.hostAlloc(64, 0); r = cp.cuda.pinned_memory.is_memory_pinned(p); rt.freeHost(p); r
v = cp.ndarray(2, "f4", cp.cuda.MemoryPointer(cp.cuda.UnownedMemory(a.data.ptr + 4, 8, a), 0)); v += 10; a
cp.cuda.Stream.ptds.ptr, cp.cuda.Stream(ptds=True).ptr
cp.fuse(kernel_name="k")(lambda x, k: (cp.exp(x) * k, x > 2))(a, 2.0)
cp.fuse(kernel_name="k")(lambda x, y: cp.add(x, y, y))(a, b); b
cp.fuse(kernel_name="k")(lambda x: cp.clip(cp.where(x > 2, x, 0), 0, 4).astype("f8"))(a)
cp.fuse(kernel_name="k")(lambda x: x - cp.max(x))(a)
cp.fuse(kernel_name="k")(lambda x: x * 2 + 1)(u)
RK("T x", "int64 y", "P{x, _J}", "a.v < b.v ? a : b", "y = a.at", "(P{1e30f, -1})", "k", reduce_type="P", preamble="struct P { float v; long long at; };")(b)
EK("T x", "T z", "z = x * 2", "k")(cp.asarray(3.0))
EK("T x", "T z", "z = x * 2", "k")(a[::-2], b[::2]); b
EK("T x", "T z", "z = isnan(x) ? (T)0 : min(x, (T)M_PI) + abs(x) + pow(x, 2) + floor(x)", "k")(a)
EK("complex128 x", "complex128 z", "z = exp(x) * 2.0 + complex<double>(0, 1)", "k")(a.astype("D"))
g = captured(lambda s: (rt.memcpyAsync(a.data.ptr, pinned.ctypes.data, 24, 1, s.ptr), cp.add(a, 1, out=a), rt.memcpyAsync(pinned.ctypes.data, a.data.ptr, 24, 2, s.ptr))); pinned[:] = 7; replay(g, 2); pinned.tolist()
statuses(lambda s: (s.done, a + 1))
statuses(lambda s: m @ m[0])
statuses(lambda s: cp.einsum("ij,ij->i", m, m))
statuses(lambda s: cp.outer(a, b))
statuses(lambda s: cp.linalg.norm(a))
statuses(lambda s: cp.array([1, 2]))
statuses(lambda s: cp.asarray(2.0))
statuses(lambda s: cp.get_default_memory_pool().free_all_blocks())
s = core().create_stream(); e = s.record(); t = core().create_stream(); t.wait(e); t.wait(s); e.sync(); e.is_done
from cuda.core import EventOptions; s = core().create_stream(); e, f = (s.record(options=EventOptions(timing_enabled=True)) for _ in "ef"); f.sync(); f - e >= 0
from cuda.core import LaunchConfig, Program, launch; s = core().create_stream(); launch(s, LaunchConfig(grid=1, block=8), Program(SCALE, "c++").compile("cubin").get_kernel("scale"), a, two, np.int32(6))
cp.maximum.reduce(a)
cp.multiply.at(a, i, 2)
cp.take(a, i, out=b[:3]); b
cp.require(m.T, "f8", "C").flags.c_contiguous, cp.real(a + 1j), cp.imag(a + 1j), m.flatten("F")
cp.diag_indices(2), cp.triu_indices(2), cp.hamming(3), cp.blackman(4)[1], cp.bartlett(3), cp.kaiser(3, 2), cp.c_[a, b]
cp.fix(a / 2), cp.i0(a), cp.isreal(a), cp.isneginf(a), cp.nanprod(a), cp.nanvar(a), cp.nancumsum(a), cp.ediff1d(a)
cp.resize(a, 8), cp.diagflat(i), cp.rollaxis(m, 1).shape, cp.atleast_3d(m).shape, cp.concat([a, b]), cp.lib.stride_tricks.sliding_window_view(a, 5)
cp.packbits(u > 5), cp.unpackbits(u[:1]), cp.extract(a > 4, a), cp.trim_zeros(u), cp.intersect1d(a, b[:2]), cp.union1d(i, i), cp.histogramdd(m, 1)[0]
cp.broadcast_arrays(m, m[0])[1], cp.ix_(i, i)[0], cp.choose(i % 2, m[:2, :3]), cp.select([a > 4], [b])
cp.ravel_multi_index((i, i), (4, 4))
cp.trapezoid(a), cp.unwrap(a * 2), cp.vander(a, 2)
cp.polyfit(a, b, 1)
cp.linalg.det(spd.astype("f4")), cp.linalg.inv(spd.astype("i4")), cp.linalg.eigh(spd).eigenvalues
abs(cp.fft.fft(a.astype("f2"))), abs(cp.fft.rfftn(m + 1))[0], cp.fft.ifft(cp.fft.fft(a, 8, norm="ortho"), norm="ortho").real[:6]
import cupyx.scipy.fft as f; abs(f.fft(a, overwrite_x=True)), f.dct(a)[:2], f.next_fast_len(13)
import cupyx.scipy.ndimage as n; n.gaussian_filter(m, 1), n.sobel(m), n.median_filter(m, 3), n.uniform_filter(m, 3), n.convolve(m, m[:2, :2], mode="constant"), n.maximum_filter(u, 2)
import cupyx.scipy.ndimage as n; n.zoom(m + 1, 2, order=1), n.shift(m + 1, 1, order=0), n.binary_dilation(m > 9)
import cupyx.scipy.ndimage as n; n.gaussian_filter(u, 1), n.uniform_filter(u, 3)
import cupyx.scipy.signal as s; s.convolve2d(m, m[:2, :2], "same"), s.fftconvolve(a, b), s.convolve(a, b, "valid")
import cupyx.scipy.special as s; s.erf(a / 4), s.expit(a), s.gammaln(a + 2), s.logsumexp(a), s.softmax(a), s.ndtr(a / 4)
import cupyx.scipy.linalg as g; g.solve_triangular(spd, spd[1]), g.expm(spd)
[(x.shape, x.dtype.name) for x in (cp.random.exponential(1, 2), cp.random.gamma(1, 1, 2, "f4"), cp.random.multinomial(3, [0.5, 0.5]), cp.random.multivariate_normal(spd[0], spd, 2), cp.random.lognormal(size=2), cp.random.randint(3), cp.random.normal(a, 1))]
cp.fuse(kernel_name="k")(lambda x: cp.sum(x, axis=1, keepdims=True))(m)
import io; f = io.BytesIO(); cp.save(f, a); f.seek(0); cp.load(f)
"""  # noqa: E501

SNIPPETS = [
    line
    for group in (
        CREATION,
        CROSSING,
        ARITHMETIC,
        REDUCTIONS,
        LAYOUT,
        STREAMS,
        MEMORY,
        GREEN_CONTEXTS,
        KERNELS,
        GRAPHS,
        GENERATED,
        THREADS,
        EVERYDAY,
    )
    for line in group.strip().splitlines()
]
