"""Ways that people write an answer. Each defines `answer(x)`, which doubles x on the GPU."""

PRELUDE = "import functools\nimport cupy as cp\nimport cupyx\nimport numpy as np\n"
HELPER_FILE = """
from cupy import asarray, cuda
stream = cuda.Stream()
def double(x):
    with stream:
        return (asarray(x) * 2).get()
"""

WAYS = {
    "plain": "def answer(x):\n    return (cp.asarray(x) * 2).get()",
    "import inside": "def answer(x):\n    import cupy\n    return (cupy.asarray(x) * 2).get()",
    "from-imports": """
from cupy import add, asarray, asnumpy
from cupy.cuda import Stream, runtime
from cupyx import empty_like_pinned
def answer(x):
    with Stream():
        out = asnumpy(add(asarray(x), asarray(x)), out=empty_like_pinned(x), blocking=False)
    runtime.deviceSynchronize()
    return out
""",
    "closure": """
def make(xp, factor):
    return lambda x: xp.asnumpy(xp.asarray(x) * factor)
answer = make(cp, 2)
""",
    "default arguments": """
def answer(x, up=cp.asarray, two=cp.asarray(np.float32(2)), stream=cp.cuda.Stream.null):
    return (up(x) * two).get(stream)
""",
    "partial": """
multiply = functools.partial(cp.multiply, 2)
answer = functools.partial(lambda f, x: f(cp.asarray(x)).get(), multiply)
""",
    "cache": """
@functools.cache
def buffer(n):
    return cp.empty(n, cp.float32) if n else buffer(1)
def answer(x):
    buffer(len(x)).set(x)
    return (buffer(len(x)) * 2).get()
answer(np.ones(5, np.float32))
""",
    "subclass": """
class Doubler(cp.cuda.Stream):
    def __init__(self, factor):
        super().__init__(non_blocking=True)
        self.factor = factor
    def __call__(self, x):
        assert self.is_non_blocking
        with self:
            return (cp.asarray(x) * self.factor).get()
answer = Doubler(2)
""",
    "module-level streams and events": """
up, work = cp.cuda.Stream(non_blocking=True), cp.cuda.Stream(priority=-1)
uploaded, wait, gpu = cp.cuda.Event(), work.wait_event, cp.cuda.Device()
pool = cp.get_default_memory_pool()
def answer(x):
    assert (work.priority, work.is_non_blocking) == (-1, False)
    with up:
        there = cp.asarray(x)
    uploaded.record(up)
    wait(uploaded)
    with work:
        there *= 2
    gpu.synchronize()
    assert pool is cp.get_default_memory_pool()
    return there.get()
""",
    "module-level buffers and views": """
staging, there = cupyx.zeros_pinned(200, np.float32), cp.zeros(200, cp.float32)
staging_half, there_half = staging[100:], there[100:]
def answer(x):
    staging_half[:] = x
    there.set(staging)
    return (there_half * 2).get()
""",
    "frombuffer": """
memory = cp.cuda.alloc_pinned_memory(400)
staging = np.frombuffer(memory, np.float32, 100)
def answer(x):
    staging[:] = x
    assert cp.cuda.pinned_memory.is_memory_pinned(staging.ctypes.data)
    return (cp.asarray(staging) * 2).get()
""",
    "cuda.core": """
from cuda.core import ContextOptions, Device, SMResourceOptions
gpu = Device()
gpu.set_current()
def answer(x):
    groups, _ = gpu.resources.sm.split(SMResourceOptions(count=8))
    stream = gpu.create_context(ContextOptions(resources=groups)).create_stream()
    with cp.cuda.Stream.from_external(stream):
        return (cp.asarray(x) * 2).get()
""",
    "cuda.core's SMs": """
from cuda.core import ContextOptions, Device, SMResourceOptions
gpu = Device()
gpu.set_current()
all_sms = gpu.resources.sm
def answer(x):
    _, rest = all_sms.split(SMResourceOptions(count=8))
    stream = gpu.create_context(ContextOptions(resources=[rest])).create_stream()
    with cp.cuda.Stream.from_external(stream):
        return (cp.asarray(x) * 2).get()
""",
    "generated kernels": """
add = cp.ElementwiseKernel("T x, raw float32 y", "T z", "z = c * x + y[i]", loop_prep="int c = 3")
halve = cp.ReductionKernel("T x", "T y", "x", "a + b", "y = a / 2", "0", "halve")
@cp.fuse()
def same(x):
    return x * 1
def answer(x):
    there = cp.asarray(x)
    with cp.cuda.Stream.ptds:
        return same(halve(add(there, there)[None], axis=0)).get()
""",
    "cached property and single dispatch": """
class Doubler:
    @functools.cached_property
    def two(self):
        return cp.asarray(np.float32(2))
@functools.singledispatch
def double(x):
    return x
@double.register(np.ndarray)
def _(x):
    return (cp.asarray(x) * Doubler().two).get()
answer = lambda x: double(x)
""",
    "executor, lock and queue": """
import queue, threading
from concurrent.futures import ThreadPoolExecutor
mine, lock, factors = threading.local(), threading.Lock(), queue.Queue()
mine.factor = 2
pool = ThreadPoolExecutor(2, initializer=setattr, initargs=(mine, "offset", 0))
def work(x):
    with lock:
        return (cp.asarray(x) * factors.get() + mine.offset).get()
def answer(x):
    factors.put(mine.factor)
    return pool.submit(work, x).result()
answer(np.ones(5, np.float32))
""",
    "graphs kept alive": """
graphs = []
def answer(x):
    with cp.cuda.Stream(non_blocking=True) as stream:
        there = cp.asarray(x)
        cp.add(there, there)  # compiles it
        stream.begin_capture()
        cp.add(there, there, out=there)
        graphs.append(stream.end_capture())
        graphs[-1].launch(stream)
        return there.get()
answer(np.ones(5, np.float32))
""",
    "helper file": "from my_helper import double\nanswer = lambda x: double(x)",
    "decorated": """
from cupyx.profiler import time_range
@time_range("double")
def answer(x):
    return (cp.asarray(x) * 2).get()
""",
}
