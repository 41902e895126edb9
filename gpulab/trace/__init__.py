"""The one record of a run: its parts (`model`), its breakdown (`accounting`) and its files.

Each kind of file is read into a `Trace` by a module of its own. `perfetto` has ours, `kineto`
PyTorch's and `nsight` Nsight Systems'; `files` chooses among them.
"""

from gpulab.trace.model import *  # noqa: F403
