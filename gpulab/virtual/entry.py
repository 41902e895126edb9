"""The one way in. Every call from the user's code to the virtual GPU passes through `entry`.

So here threads take their turns, the time since the last call is charged, and an interrupt is
cleared up after.
"""

import threading
from collections.abc import Callable
from functools import wraps
from types import FunctionType
from typing import Any, TypeVar, cast

from gpulab.virtual.gpu import current

Function = TypeVar("Function", bound=Callable[..., Any])


class _ThisThread(threading.local):
    is_inside = False


_this_thread = _ThisThread()


def entry(function: Function) -> Function:
    @wraps(function)
    def entered(*args: Any, **kwargs: Any) -> Any:
        if _this_thread.is_inside:
            return function(*args, **kwargs)
        gpu = current()
        with gpu.threads.lock:
            try:
                _this_thread.is_inside = True
                gpu.threads.arrive()
                return function(*args, **kwargs)
            except KeyboardInterrupt:
                gpu.recover()
                raise
            finally:
                _this_thread.is_inside = False
                gpu.threads.leave()

    return cast(Function, entered)


def stays_outside(function: Function) -> Function:
    """For one that runs the user's code, or needs no GPU, or must not be held up on its way in."""
    vars(function)["stays_outside"] = True
    return function


def with_entries(member: Any) -> Any:
    """A function as an entry, or a class with each of its public methods as one."""
    if isinstance(member, FunctionType):
        is_ready = {"stays_outside", "is_entry"} & set(vars(member))
        return member if is_ready else _marked(entry(member))
    if isinstance(member, type) and not issubclass(member, BaseException):
        for name, method in _methods(member).items():
            setattr(member, name, with_entries(method))
    if isinstance(member, property) and member.fget:
        return property(with_entries(member.fget), with_entries(member.fset), doc=member.__doc__)
    return member


def _marked(function: Function) -> Function:
    vars(function)["is_entry"] = True
    return function


def _methods(cls: type) -> dict[str, Any]:
    """Inherited ones too, since NumPy's operators would otherwise count as the user's time."""
    members = {name: each for base in cls.__mro__[::-1] for name, each in vars(base).items()}
    return {
        name: each
        for name, each in members.items()
        if isinstance(each, FunctionType | property)
        and (not name.startswith("_") or name.endswith("__"))
        and name not in ("__getattr__", "__hash__", "__new__")
    }
