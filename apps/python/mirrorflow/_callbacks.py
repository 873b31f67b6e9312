"""Python functions in place of formulas. Each works on a batch of paths, with a row for each."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    from ._engine import StepHandle, Supplied

Array = NDArray[np.float64]

_NOISE_KINDS = ["none", "additive", "diagonal", "commutative", "general"]


def _shaped(result: ArrayLike, shape: tuple[int, ...], what: str) -> Array:
    array = np.asarray(result, dtype=np.float64)
    if array.shape != shape:
        raise ValueError(f"{what} has the shape {array.shape}; it must be {shape}, with a row for each path")
    return np.asfortranarray(array)


class Step:
    """One step of a method written in Python, which returns the new `(x, y)`.

    The numbers are those of a formula method: see docs/your-own.md.
    """

    t: float
    k: int
    dt: float
    theta: float
    a: float
    A: float
    A_next: float
    S: float
    s: float
    ds: float
    M: float
    mu: float
    L: float

    def __init__(self, handle: StepHandle) -> None:
        self._handle = handle
        self.x, self.y = handle.state()
        vars(self).update(handle.numbers())
        self.k = int(self.k)

    def mirror(self, y: ArrayLike) -> Array:
        """The point of the set that the dual point `y` maps to."""
        return self._handle.mirror(_shaped(y, self.x.shape, "the argument of mirror"))

    def dual(self, x: ArrayLike) -> Array:
        """The gradient of the geometry's potential at `x`."""
        return self._handle.dual(_shaped(x, self.x.shape, "the argument of dual"))

    def G(self, p: ArrayLike) -> Array:
        """The gradient at `p` with this step's noise."""
        return self._handle.noisy_gradient(_shaped(p, self.x.shape, "the argument of G"))


def take_objective(problem: dict[str, Any], supplied: Supplied) -> None:
    if not callable(problem.get("objective")):
        return
    value, gradient = problem.pop("objective"), problem.pop("gradient", None)
    if not callable(gradient) or np.ndim(problem.get("x0", 0)) != 1 or len(problem["x0"]) == 0:
        raise ValueError('an objective that is a function needs "gradient", a function, and "x0", a list')
    supplied.set_objective(
        lambda x: _shaped(value(x), x.shape[:1], "the objective's result")[:, None],
        lambda x: _shaped(gradient(x), x.shape, "the gradient"),
        len(problem["x0"]),
    )


def take_sde(sde: dict[str, Any], t0: float, supplied: Supplied) -> None:
    if not callable(sde.get("drift")):
        return
    drift, diffusion = sde.pop("drift"), sde.pop("diffusion", None)
    start = np.asarray(sde.get("x0", []), dtype=np.float64)
    if start.ndim != 1 or start.size == 0 or not np.isfinite(start).all():
        raise ValueError('a drift that is a function needs "x0", a list of finite numbers')
    size = start.size
    names = list(sde.get("state", [f"x{j + 1}" for j in range(size)]))
    if len(set(names)) != size or not all(name.isidentifier() and name[0] != "_" for name in names):
        raise ValueError(f'"state" needs {size} different names, each starting with a letter')
    if diffusion is not None and not callable(diffusion):
        raise ValueError("with a drift that is a function, the diffusion must be one too")
    kind = sde.pop("noise", "general" if diffusion else "none")
    if kind not in _NOISE_KINDS or (kind == "none") != (diffusion is None):
        raise ValueError(f'"noise" describes the diffusion, as one of {", ".join(_NOISE_KINDS[1:])}')

    # The shape of one call tells a diagonal from a matrix.
    entries = np.shape(diffusion(t0, np.tile(start, (2, 1))))[1:] if diffusion else (0,)
    if diffusion and (entries[:1] != (size,) or len(entries) > 2):
        raise ValueError(f"the diffusion must have the shape (paths, {size}) or (paths, {size}, m)")

    def diffuse(t: float, x: Array, increments: Array) -> Array:
        factor = _shaped(diffusion(t, x), (len(x), *entries), "the diffusion")
        product = factor * increments if len(entries) == 1 else np.einsum("pij,pj->pi", factor, increments)
        return np.asfortranarray(product)

    supplied.set_sde(
        lambda t, x: _shaped(drift(t, x), x.shape, "the drift"),
        diffuse,
        names,
        start.tolist(),
        _NOISE_KINDS.index(kind),
        entries[-1],
    )


def take_scheme(name: str, method: dict[str, Any], supplied: Supplied) -> None:
    if not callable(method.get("step")):
        return
    rule: Callable[[Step], tuple[ArrayLike, ArrayLike]] = method.pop("step")

    def advance(handle: StepHandle) -> tuple[Array, Array]:
        step = Step(handle)
        shape = step.x.shape
        result = rule(step)
        if not isinstance(result, tuple) or len(result) != 2:
            raise ValueError(f"the step of {name} must return the pair (x, y)")
        return _shaped(result[0], shape, "the new x"), _shaped(result[1], shape, "the new y")

    supplied.add_scheme(name, advance, bool(method.pop("ledger", True)))
