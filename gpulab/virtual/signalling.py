"""Whether a task can reach a lock, a queue or the like, whose order the model would not see."""

import gc
import queue
import sys
import threading
from types import CodeType, FunctionType, ModuleType
from typing import Any

from gpulab.callsites import is_user_file

# Every other kind holds one of these.
SIGNALS = (type(threading.Lock()), type(threading.RLock()), queue.SimpleQueue)
OPEN_MODULES = "builtins collections functools types threading queue multiprocessing".split()
MOST_OBJECTS = 5_000


def can_signal(task: object) -> bool:
    seen, waiting = {id(task)}, [task]
    for each in waiting:
        if isinstance(each, SIGNALS):
            return True
        for other in _reached_from(each)[: MOST_OBJECTS - len(seen)]:
            if id(other) not in seen:
                seen.add(id(other))
                waiting.append(other)
    return False


def _reached_from(thing: Any) -> list[Any]:
    """A library's own locks, such as a logger's, order nothing of the user's."""
    if isinstance(thing, FunctionType):
        if not is_user_file(thing.__code__.co_filename):
            return []
        named = [thing.__globals__.get(name) for name in _names_in(thing.__code__)]
        return [thing.__closure__, thing.__defaults__, *named]
    if isinstance(thing, ModuleType):
        return list(vars(thing).values()) if _is_users(thing) else []
    kind = thing if isinstance(thing, type) else type(thing)
    package = str(kind.__module__).partition(".")[0]
    is_open = package in OPEN_MODULES or _is_users(sys.modules.get(kind.__module__))
    return gc.get_referents(thing) if is_open else []


def _is_users(module: ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return True
    return is_user_file(getattr(module, "__file__", None) or "<frozen>")


def _names_in(code: CodeType) -> list[str]:
    inner = [each for each in code.co_consts if isinstance(each, CodeType)]
    return [*code.co_names, *(name for each in inner for name in _names_in(each))]
