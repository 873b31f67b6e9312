"""Arrays and data frames as numbers. What is masked, missing or a date never passes for one."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from ._engine import Study

Array = NDArray[np.float64]

_TIMES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)
_COMPLEX = (complex, np.complexfloating)


class _Flaw(NamedTuple):
    """Why a column is not numbers. The engine refuses it only if the column is used."""

    row: int
    what: str
    is_labels: bool = False


def _array(value: Any) -> NDArray[Any]:
    """With its mask, if it or its rows have one."""
    if isinstance(value, list | tuple) and any(hasattr(row, "filled") for row in value):
        return np.ma.array(value)
    return value if isinstance(value, np.ndarray) and hasattr(value, "mask") else np.asarray(value)


def reals(value: Any, what: str) -> Array:
    """Masked entries become NaN."""
    if type(value) is np.ndarray and value.dtype == np.float64:
        return value
    array = _array(value)
    if array.dtype.kind in "cmM":
        raise ValueError(f"{what} has the type {array.dtype}; it must be real numbers")
    numbers = array.astype(np.float64)
    return np.asarray(numbers.filled(np.nan) if hasattr(numbers, "filled") else numbers)


def _is_missing(cell: Any) -> bool:
    # NaN and NaT differ from themselves, and pandas' NA will not say.
    same = cell == cell
    return cell is None or not isinstance(same, bool | np.bool_) or not same


def _time_flaw(cells: NDArray[Any], first: int) -> _Flaw:
    row = next((row for row, cell in enumerate(cells) if _is_missing(cell)), first)
    cell = cells[row] if row == first or isinstance(cells[row], _TIMES) else "missing"
    return _Flaw(
        row, f"{cell}, and dates or durations are not numbers; convert them to a unit of your choice"
    )


def _words(cells: NDArray[Any], first: int) -> tuple[Array, _Flaw]:
    words = sorted({cell for cell in cells if isinstance(cell, str)})
    count = f" (one of {len(words)} different words)" if len(words) > 2 else ""
    what = f'"{cells[first][:60]}"{count}, and only a logistic target may be two words; use numbers'
    places = {word: place for place, word in enumerate(words)} if len(words) <= 2 else {}
    codes = [places.get(cell, np.nan) if isinstance(cell, str) else np.nan for cell in cells]
    return np.array(codes, dtype=np.float64), _Flaw(first, what, bool(places))


def _column(column: NDArray[Any]) -> tuple[Array, _Flaw | None]:
    if column.dtype.kind in "fiub":
        return reals(column, "problem.data"), None
    numbers = np.full(len(column), np.nan)
    if column.dtype.kind in "mM":
        return numbers, _time_flaw(column, 0)
    cells = np.array(column.tolist(), dtype=object) if hasattr(column, "mask") else column
    for row, cell in enumerate(cells):
        if _is_missing(cell):
            continue
        if isinstance(cell, _TIMES):
            return numbers, _time_flaw(cells, row)
        try:
            if not isinstance(cell, _COMPLEX):
                numbers[row] = float(cell)
                continue
        except (TypeError, ValueError, OverflowError):
            if isinstance(cell, str) and np.isnan(numbers).all():
                return _words(cells, row)
        return numbers, _Flaw(row, f'"{cell!s:.60}", which is not a real number; mend or remove the row')
    return numbers, None


def _named_columns(data: Any) -> list[tuple[str, NDArray[Any]]]:
    if hasattr(data, "items"):
        return [
            (str(name) or f"Unnamed: {j}", _array(column)) for j, (name, column) in enumerate(data.items())
        ]
    rows = _array(data)
    if rows.dtype.names:
        return [(name, rows[name]) for name in rows.dtype.names]
    if rows.ndim != 2:
        raise ValueError(f"problem.data has the shape {rows.shape}; it must be a table of rows")
    return [(f"x{j + 1}", column) for j, column in enumerate(rows.T)]


def _check_parts(parts: dict[str, Any]) -> None:
    """Rows are paired by position, which is not what pandas does with indices that differ."""
    for name, part in parts.items():
        if hasattr(type(part), "toarray"):
            raise ValueError(
                f"problem.data: {name} is a sparse matrix, which is not supported; pass its .toarray(), or "
                "keep it sparse in a LIBSVM file, as sklearn.datasets.dump_svmlight_file writes"
            )
    indexed = [(name, part.index) for name, part in parts.items() if hasattr(type(part), "iloc")]
    for name, index in indexed[1:]:
        first, first_index = indexed[0]
        if not index.equals(first_index):
            raise ValueError(
                f"problem.data: {first} and {name} have different pandas indices. To pair the rows by label, "
                "use second.loc[first.index]; to pair them by position, use .to_numpy()"
            )


def _paired_columns(features: Any, target: Any) -> list[tuple[str, NDArray[Any]]]:
    _check_parts({"A": features, "y": target})
    shape, target_shape = np.shape(features), np.shape(target)
    if len(shape) != 2 or target_shape not in (shape[:1], (shape[0], 1)):
        raise ValueError(f"data=(A, y) needs shapes (n, d) and (n,), not {shape} and {target_shape}")
    columns = _named_columns(features)
    name = getattr(target, "name", None)
    name = name if isinstance(name, str) and name else "y"
    if name in dict(columns) and np.array_equal(dict(columns)[name], _array(target).reshape(-1)):
        raise ValueError(f'data=(A, y): y is also the column "{name}" of A; drop it there')
    while name in dict(columns):
        name += "_"
    return [*columns, (name, _array(target).reshape(-1))]


def take_data(data: Any, study: Study) -> None:
    is_listed_pair = isinstance(data, list) and len(data) == 2 and getattr(data[0], "ndim", 1) == 2
    if is_listed_pair or (isinstance(data, tuple) and len(data) == 2):
        columns = _paired_columns(*data)
    else:
        _check_parts({"it": data})
        if isinstance(data, Mapping):
            _check_parts({f'column "{name}"': column for name, column in data.items()})
        columns = _named_columns(data)
    if len({column.shape for _, column in columns}) != 1 or columns[0][1].ndim != 1:
        raise ValueError("problem.data needs one or more columns of one length")
    if len(columns[0][1]) == 0:
        raise ValueError("problem.data is empty")
    converted = [_column(column) for _, column in columns]
    study.set_data(
        [name for name, _ in columns],
        _side_by_side([numbers for numbers, _ in converted]).T,
        {j: flaw for j, (_, flaw) in enumerate(converted) if flaw},
    )


def _side_by_side(columns: list[Array]) -> Array:
    """A few rows at a time, since whole columns would each pass over all the memory."""
    rows = np.empty((len(columns[0]), len(columns)))
    block = max(1024, 65536 // len(columns))
    for first in range(0, len(rows), block):
        rows[first : first + block] = np.array([column[first : first + block] for column in columns]).T
    return rows
