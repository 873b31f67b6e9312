"""Catches a function that keeps state or mixes the rows of its batch."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from ._arrays import Array

# Above the rounding of single precision, and of a solver that stops when its whole batch has converged.
_TOLERANCE = 1e-6


class Probe:
    """Repeats a few of a function's real calls, since it may be undefined at points that are made up."""

    def __init__(self, what: str, enabled: bool) -> None:
        self._what = what
        self._enabled = enabled
        self._calls = itertools.count(1)
        self._scale = 0.0

    def is_due(self) -> bool:
        """On calls 1 to 8, and then ever more rarely: 9, 16, 17, 32, 33 and so on."""
        number = next(self._calls)
        return self._enabled and (number <= 8 or (number & ~1).bit_count() == 1)

    def check(self, function: Callable[..., Array], batches: Sequence[Array], result: Array) -> None:
        """`result` is what the function gave for these batches."""
        self._scale = max(self._scale, np.abs(result[np.isfinite(result)]).max(initial=0))
        if not self._agree(function(*batches), result):
            self._refuse(
                "changed when the call was repeated, so the function keeps state or draws random numbers"
            )
        row = len(result) // 2
        if all((batch == batch[row]).all() for batch in batches):
            return
        # In a batch of the same shape and order, the row is rounded alike.
        copies = [np.asfortranarray(np.tile(batch[row], (len(batch), 1))) for batch in batches]
        for copy in copies:
            copy.flags.writeable = False
        if not self._agree(function(*copies)[row], result[row]):
            self._refuse("of one path changed with the other rows of its batch, as under x.mean(0)")

    def _agree(self, first: Array, second: Array) -> bool:
        return np.allclose(first, second, rtol=0, atol=_TOLERANCE * self._scale, equal_nan=True)

    def _refuse(self, fault: str) -> None:
        raise ValueError(
            f"{self._what} {fault}. A batch is any few of the paths, at any time, so each row of a result "
            'must follow from that row alone. If you mean it, put "probe": False beside the function'
        )
