"""Turns the tables of an experiment, as Python values, into what the engine takes."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ._arrays import reals, take_data
from ._callbacks import take_objective, take_scheme, take_sde
from ._load import engine

if TYPE_CHECKING:
    from ._engine import Study


def _merged(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of both sets of tables, in which the second's keys win. None is a key left out."""
    result: dict[str, Any] = {}
    for source in (first, second):
        for key, value in source.items():
            if isinstance(value, Mapping) and key != "data":
                earlier = result.get(key)
                result[key] = _merged(earlier if isinstance(earlier, dict) else {}, value)
            elif value is not None:
                result[key] = value
    return result


def _table(tables: dict[str, Any], name: str) -> dict[str, Any]:
    found = tables.get(name)
    return found if isinstance(found, dict) else {}


def _outline(table: dict[str, Any]) -> dict[str, Any]:
    """Without the values that may be large, or unknown to the engine."""
    return {str(key): value if isinstance(value, str) else 0 for key, value in table.items()}


def _drop_function(table: dict[str, Any], changes: dict[str, Any], own: list[str], rivals: set[str]) -> None:
    """The engine's rule does not know the keys that come with a function."""
    if callable(table.get(own[0])) and changes.keys() & rivals:
        for key in own:
            table.pop(key, None)


def overridden(experiment: Mapping[str, Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of the experiment with the keywords, which displace its other ways of saying the same."""
    base, changes = _merged({}, experiment), _merged({}, keywords)
    problems = _table(base, "problem"), _table(changes, "problem")
    _drop_function(*problems, ["objective", "gradient", "probe"], {"Q", "f", "data", "synthetic"})
    for name in _table(changes, "method"):
        methods = _table(_table(base, "method"), name), _table(changes["method"], name)
        _drop_function(*methods, ["step", "ledger", "probe"], {"update", "kind"})
    for title in changes:
        if (old := _table(base, title)) and (new := _table(changes, title)):
            left = engine.surviving_keys(title, _outline(old), _outline(new))
            base[title] = {key: value for key, value in old.items() if str(key) in left}
    return _merged(base, changes)


def _plain(value: Any, key: str) -> Any:
    if isinstance(value, np.ndarray | np.generic) and (value.dtype.kind in "fcmM" or hasattr(value, "mask")):
        return reals(value, key).tolist()
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, int) and abs(value) >= 2**63:
        raise ValueError(f"{key} is {value}; it must be below 2^63")
    if isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Mapping):
        return {str(name): _plain(entry, f"{key}.{name}".lstrip(".")) for name, entry in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(entry, key) for entry in value]
    raise ValueError(f"{key} is a {type(value).__name__}; it must be a number, text, a list or a table")


def _take_large_q(problem: dict[str, Any], study: Study) -> None:
    """Only its first row stays in the table. A Q with a fault stays whole, so the message names the entry."""
    q = problem.get("Q")
    # Millions of Python numbers would hold the interpreter, and so Ctrl-C, for seconds.
    if isinstance(q, list) and len(q) > 500 and all(type(row) is list and len(row) == len(q) for row in q):
        with contextlib.suppress(ValueError):
            q = np.array(q)
    if type(q) is np.ndarray and q.dtype.kind in "fiu" and q.ndim == 2 and q.shape[0] == q.shape[1] >= 32:
        q = np.asfortranarray(q, dtype=np.float64)
        if np.isfinite(q).all():
            study.set_large_q(q)
            problem["Q"] = q[:1]


def prepared(tables: dict[str, Any]) -> tuple[dict[str, Any], Study, bool]:
    """Takes arrays and functions out of the tables, and leaves plain values. Says if there were functions."""
    study = engine.Study()
    problem, run = _table(tables, "problem"), _table(tables, "run")
    # A path given here is relative to the working folder, also beside an experiment file. An array leaves the
    # name under which it is saved, so that it displaces what a file has in its stead.
    if isinstance(problem.get("data"), str | os.PathLike):
        problem["data"] = os.path.abspath(problem["data"])
    elif "data" in problem:
        take_data(problem["data"], study)
        problem["data"] = "data.csv"
    if isinstance(run.get("increments"), str | os.PathLike):
        run["increments"] = os.path.abspath(run["increments"])
    elif "increments" in run:
        increments = np.atleast_1d(reals(run["increments"], "run.increments"))
        study.set_increments(np.asfortranarray(increments.reshape(len(increments), -1)))
        run["increments"] = "increments.csv"
    _take_large_q(problem, study)
    taken = [take_objective(problem, study), take_sde(_table(tables, "sde"), run.get("t0", 0.0), study)]
    for name, method in _table(tables, "method").items():
        taken.append(isinstance(method, dict) and take_scheme(name, method, study))
    return _plain(tables, ""), study, any(taken)
