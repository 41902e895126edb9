"""How to make the standard library's unpicklable objects again, in another process.

An answer may hold one without knowing it: there is a lock in every queue and `cached_property`,
and a weak dictionary in every `singledispatch` function.
"""

import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from gpulab.virtual.thread_pools import initializer_of

Recipe = tuple[Any, ...]
LOCKS = {type(threading.Lock()): "Lock", type(threading.RLock()): "RLock"}


def standard_recipe(obj: Any) -> Recipe | None:
    if type(obj) in LOCKS:
        return _unlocked, (LOCKS[type(obj)],)
    if isinstance(obj, threading.local):  # as this thread sees it
        return type(obj), (), vars(obj) or None
    if isinstance(obj, weakref.WeakKeyDictionary | weakref.WeakValueDictionary):
        return type(obj), (dict(obj),)
    if type(obj) is ThreadPoolExecutor:
        return ThreadPoolExecutor, (obj._max_workers, "", initializer_of(obj))
    return None


def _unlocked(kind: str) -> Any:
    return getattr(threading, kind)()
