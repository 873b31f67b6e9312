"""The commands."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ._load import engine
from ._result import MirrorflowWarning, Result
from ._tables import overridden, prepared
from ._waiting import wait_for

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._engine import Channel, Outcome
    from .tables import Tables

__all__ = ["MirrorflowWarning", "compare", "order", "prove", "simulate", "verify"]

Experiment = str | os.PathLike[str] | Mapping[str, Any] | None


def _run(
    command: str, experiment: Experiment, threads: int | None, progress: bool | None, tables: Tables
) -> Result:
    if threads is not None and not 1 <= threads <= 1024:
        raise ValueError(f"threads is {threads}; it must be from 1 to 1024")
    if progress is None:
        progress = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    file, given = (None, experiment) if isinstance(experiment, Mapping) else (experiment, {})
    plain, study, calls_python = prepared(overridden(given, tables))

    def hear(is_note: bool, text: str) -> None:
        if is_note:
            warnings.warn(text, MirrorflowWarning, stacklevel=5)
        elif progress:
            print(text, end="", file=sys.stderr, flush=True)

    def work(channel: Channel) -> Outcome:
        return engine.run(command, file, plain, study, threads or 0, channel)

    return Result(wait_for(work, hear, calls_python))


def simulate(
    experiment: Experiment = None,
    /,
    *,
    threads: int | None = None,
    progress: bool | None = None,
    **tables: Unpack[Tables],
) -> Result:
    """Trajectories and their statistics. Nothing is written until `Result.save`.

    Args:
        experiment: The path of an experiment file, or its tables as a dict.
        threads: By default one for each core. The results do not depend on it.
        progress: Whether a long run shows a bar; by default on a terminal and in a notebook.
        tables: `problem`, `noise`, `flow`, `sde`, `claim`, `prove`, `run`, `method` and `report`, as dicts.
            Their keys replace the experiment's. Arrays, data frames and functions may stand for files and
            formulas.

    Raises:
        ValueError: For bad input, with the command line's message.
    """
    return _run("simulate", experiment, threads, progress, tables)


def compare(
    experiment: Experiment = None,
    /,
    *,
    threads: int | None = None,
    progress: bool | None = None,
    **tables: Unpack[Tables],
) -> Result:
    """Methods on the same noise, and their distance from the SDE. The arguments are those of `simulate`."""
    return _run("compare", experiment, threads, progress, tables)


def verify(
    experiment: Experiment = None,
    /,
    *,
    threads: int | None = None,
    progress: bool | None = None,
    **tables: Unpack[Tables],
) -> Result:
    """The energy ledger, and a verdict for each method. The arguments are those of `simulate`."""
    return _run("verify", experiment, threads, progress, tables)


def order(
    experiment: Experiment = None,
    /,
    *,
    threads: int | None = None,
    progress: bool | None = None,
    **tables: Unpack[Tables],
) -> Result:
    """Strong and weak order on one Brownian path. The arguments are those of `simulate`."""
    return _run("order", experiment, threads, progress, tables)


def prove(
    experiment: Experiment = None,
    /,
    *,
    threads: int | None = None,
    progress: bool | None = None,
    **tables: Unpack[Tables],
) -> Result:
    """Each claim for a whole class of functions, with worst cases. The arguments are those of `simulate`."""
    return _run("prove", experiment, threads, progress, tables)
