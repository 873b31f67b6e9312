"""Catches a gradient that is not that of its objective."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ._arrays import Array

# Relative to each coordinate. Neighbouring lengths must agree, which rounding and kinks do not let them.
_LENGTHS = 1e-2 / 4.0 ** np.arange(5)
_TOLERANCE = 1e-3


class SlopeCheck:
    """Holds gradients at real points against the objective's differences along a few directions."""

    def __init__(self, values: Callable[[Array], Array], on_simplex: bool) -> None:
        self._values = values
        self._on_simplex = on_simplex
        self._largest: Array | float = 0.0

    def check(self, point: Array, gradient: Array) -> None:
        if not np.isfinite(point).all() or not np.isfinite(gradient).all():
            return
        self._largest = np.maximum(self._largest, np.abs(gradient))
        sizes = np.where(point != 0, np.abs(point), 0 if self._on_simplex else np.abs(point).mean() or 1)
        for direction in np.random.default_rng(0).uniform(-1, 1, (2, len(point))) * sizes:
            if self._on_simplex and point.sum() > 0:
                direction -= point * direction.sum() / point.sum()
            self._check_along(point, direction, gradient @ direction)

    def _check_along(self, point: Array, direction: Array, claimed: float) -> None:
        batch = np.asfortranarray(point + np.outer([0, *_LENGTHS, *-_LENGTHS], direction))
        batch.flags.writeable = False
        with np.errstate(all="ignore"):
            try:
                values = self._values(batch)
            except Exception:
                return  # these points may lie outside the set, where the objective need not be defined
            ahead, behind = (values[1:].reshape(2, -1) - values[0]) / [_LENGTHS, -_LENGTHS]
            slopes = (ahead + behind) / 2
            misses = np.abs(slopes - claimed)
            doubt = 2 * np.abs(ahead - behind) + 1e-6 * np.abs(values[0]) / _LENGTHS
            wrong = (misses > doubt + _TOLERANCE * np.sum(self._largest * np.abs(direction))) & (slopes != 0)
            sure = wrong[1:] & wrong[:-1] & (np.abs(np.diff(slopes)) < misses[1:] / 10)
        if sure.any():
            where, along = (np.array2string(vector, threshold=8) for vector in (point, direction))
            raise ValueError(
                f"the gradient is not that of the objective: at {where}, along {along}, it gives the slope "
                f"{claimed:.6g}, and the objective has {slopes[1:][sure][0]:.6g}. If you mean it, put "
                '"probe": False beside the functions'
            )
