"""Turns the tables of an experiment, as Python values, into what the engine takes."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ._callbacks import Array, take_objective, take_scheme, take_sde
from ._load import engine

if TYPE_CHECKING:
    from ._engine import Supplied


def merged(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of both sets of tables, in which the second's keys win. None is a key left out."""
    result: dict[str, Any] = {}
    for source in (first, second):
        for key, value in source.items():
            if isinstance(value, Mapping) and key != "data":
                earlier = result.get(key)
                result[key] = merged(earlier if isinstance(earlier, dict) else {}, value)
            elif value is not None:
                result[key] = value
    return result


def _plain(value: Any, key: str) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind == "f":
        return value.astype(np.float64).tolist()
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


def _numbers(column: Any, labels: bool) -> Array:
    """A column that is not numeric becomes NaN, which the engine refuses if the column is used."""
    try:
        return np.asarray(column, dtype=np.float64)
    except (TypeError, ValueError):
        values = np.asarray(column, dtype=object)
        if labels and all(isinstance(value, str) for value in values):
            return np.unique(values, return_inverse=True)[1].astype(np.float64)
        return np.full(len(values), np.nan)


def _take_data(problem: dict[str, Any], supplied: Supplied) -> None:
    data = problem.pop("data")
    labels = problem.get("objective") == "logistic"
    if isinstance(data, tuple) and len(data) == 2:
        features, target = np.asarray(data[0], dtype=np.float64), _numbers(data[1], labels)
        if features.ndim != 2 or target.shape != features.shape[:1]:
            raise ValueError(
                f"data=(A, y) needs shapes (n, d) and (n,), not {features.shape} and {target.shape}"
            )
        names = [f"x{j + 1}" for j in range(features.shape[1])] + ["y"]
        rows = np.column_stack([features, target])
    elif hasattr(data, "items"):
        pairs = list(data.items())
        names = [str(name) for name, _ in pairs]
        wanted = problem.get("target", len(pairs))
        columns = [
            _numbers(column, labels and str(wanted).lower() in (names[j].lower(), str(j + 1)))
            for j, (_, column) in enumerate(pairs)
        ]
        if len({column.shape for column in columns}) != 1 or columns[0].ndim != 1:
            raise ValueError("problem.data needs one or more columns of one length")
        rows = np.column_stack(columns)
    else:
        rows = np.asarray(data, dtype=np.float64)
        if rows.ndim != 2:
            raise ValueError(f"problem.data has the shape {rows.shape}; it must be a table of rows")
        names = [f"x{j + 1}" for j in range(rows.shape[1])]
    if rows.size == 0:
        raise ValueError("problem.data is empty")
    supplied.set_data(names, np.asfortranarray(rows.T))


def _take_large_q(problem: dict[str, Any], supplied: Supplied) -> None:
    """Only its first row stays in the table. A Q with a fault stays whole, so the message names the entry."""
    q = problem.get("Q")
    if type(q) is np.ndarray and q.dtype.kind == "f" and q.ndim == 2 and q.shape[0] == q.shape[1] >= 32:
        q = np.asfortranarray(q, dtype=np.float64)
        if np.isfinite(q).all():
            supplied.set_large_q(q)
            problem["Q"] = q[:1]


def prepared(tables: dict[str, Any]) -> tuple[dict[str, Any], Supplied]:
    """Takes arrays and functions out of the tables, and leaves plain values."""
    supplied = engine.Supplied()

    def table(name: str) -> dict[str, Any]:
        found = tables.get(name)
        return found if isinstance(found, dict) else {}

    problem, run = table("problem"), table("run")
    # A path given here is relative to the working folder, also beside an experiment file.
    if isinstance(problem.get("data"), str | os.PathLike):
        problem["data"] = os.path.abspath(problem["data"])
    elif "data" in problem:
        _take_data(problem, supplied)
    if isinstance(run.get("increments"), str | os.PathLike):
        run["increments"] = os.path.abspath(run["increments"])
    elif "increments" in run:
        increments = np.atleast_1d(np.asarray(run.pop("increments"), dtype=np.float64))
        supplied.set_increments(np.asfortranarray(increments.reshape(len(increments), -1)))
    _take_large_q(problem, supplied)
    take_objective(problem, supplied)
    take_sde(table("sde"), run.get("t0", 0.0), supplied)
    for name, method in table("method").items():
        if isinstance(method, dict):
            take_scheme(name, method, supplied)
    return _plain(tables, ""), supplied
