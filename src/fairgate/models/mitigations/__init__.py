"""Mitigations, one to a file. The file's name is the name that `[search]` uses; nothing else registers it."""

import pkgutil
from importlib import import_module
from typing import TYPE_CHECKING

from fairgate.errors import unknown_name

if TYPE_CHECKING:
    from fairgate.models.mitigation import Mitigation


def names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_"))


def find(name: str) -> "type[Mitigation]":
    from fairgate.models.mitigation import Mitigation

    if name not in names():
        raise unknown_name("mitigation", name, names())
    module = import_module(f"{__name__}.{name}")
    (found,) = (
        member
        for member in vars(module).values()
        if isinstance(member, type) and issubclass(member, Mitigation) and member.__module__ == module.__name__
    )
    return found
