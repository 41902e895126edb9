"""The one record of a run: its parts (`model`), its breakdown (`accounting`) and its files.

Each kind of file has a module of its own that gives a `Trace`. `perfetto` is ours.
"""

from gpulab.trace.model import *  # noqa: F403
