"""Loads the build of the engine with the widest vectors that this processor has."""

from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from . import _processor

__all__ = ["engine"]


def _widest_engine() -> ModuleType:
    for level in range(_processor.level(), 2, -1):
        if (Path(_processor.__file__).parent / f"_v{level}").is_dir():
            return import_module(f"._v{level}._engine", __package__)
    return import_module("._engine", __package__)


if TYPE_CHECKING:
    from . import _engine as engine
else:
    engine = _widest_engine()
