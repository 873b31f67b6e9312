"""Simulate accelerated mirror descent SDEs, compare their discretizations and verify Lyapunov decay.

>>> import mirrorflow
>>> result = mirrorflow.verify(problem={"synthetic": {"n": 50, "d": 5}}, noise={"sigma": 1})
>>> result.verdict
'holds'
"""

from . import tables
from ._callbacks import Step
from ._commands import MirrorflowWarning, compare, order, prove, simulate, verify
from ._load import engine as _loaded
from ._result import Result, Statistics

__version__: str = _loaded.version()
__all__ = [
    "MirrorflowWarning",
    "Result",
    "Statistics",
    "Step",
    "compare",
    "example",
    "order",
    "prove",
    "simulate",
    "tables",
    "verify",
]


def example(name: str) -> str:
    """The text of a built-in experiment file, as `mirrorflow example NAME` prints it."""
    return _loaded.example(name)
