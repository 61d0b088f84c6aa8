"""Torch's version of a task, made to stand in for a student's own in the tasks that use it."""

import functools
import inspect
import pkgutil
from collections import ChainMap
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from torch import nn

Lifted = Callable[[], AbstractContextManager[None]]


def stand_in(reference: str, own: Any, lifted: Lifted) -> Any:
    """Return a reference that takes the arguments of `own`, and runs with the bans `lifted`."""
    target = pkgutil.resolve_name(reference)
    if not isinstance(target, type):
        return _adapted(target, own, lifted)
    members = ChainMap(*(dict(vars(base)) for base in target.__mro__ if base is not nn.Module))
    methods = {
        name: _adapted(method, getattr(own, name, None), lifted)
        for name, method in members.items()
        if inspect.isfunction(method)
    }
    return type(target.__name__, (target,), methods)


def _adapted(function: Any, own: Any, lifted: Lifted) -> Any:
    @functools.wraps(function, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        with lifted():
            try:
                return function(*args, **kwargs)
            except TypeError:  # the stub may have its own names and defaults for the parameters
                (bound := inspect.signature(own).bind(*args, **kwargs)).apply_defaults()
                parameters, values = bound.signature.parameters, bound.arguments
                required = [name for name, p in parameters.items() if p.default is p.empty]
                return function(*[values.pop(name) for name in required], **values)

    return call
