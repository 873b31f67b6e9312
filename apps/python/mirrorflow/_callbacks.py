"""Python functions in place of formulas. Each works on a batch of paths, with a row for each."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array, reals
from ._probe import Probe
from ._slopes import SlopeCheck

if TYPE_CHECKING:
    from ._engine import StepHandle, Study

_NOISE_KINDS = ["none", "additive", "diagonal", "commutative", "general"]
_FORMULA_KEYS = {
    "calculus": "functions are read in Itô's sense, so add Stratonovich's correction to the drift",
    "parameters": "let the functions hold their own constants",
    "observe": "compute it from the paths of the result",
}


def _shaped(result: ArrayLike, shape: tuple[int, ...], what: str) -> Array:
    array = reals(result, what)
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

    def __init__(self, handle: StepHandle | _Recording | _Replay) -> None:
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


class _Replay:
    """A step again, with the gradients that it was given, so that the engine counts and books them once."""

    def __init__(self, handle: StepHandle, x: Array, y: Array, gradients: Iterable[Array]) -> None:
        self.numbers, self.mirror, self.dual = handle.numbers, handle.mirror, handle.dual
        self._state = x, y
        self._gradients = iter(gradients)

    def state(self) -> tuple[Array, Array]:
        return self._state

    def noisy_gradient(self, p: Array) -> Array:
        return np.array(next(self._gradients, p * np.nan))


class _Recording:
    """A step that keeps its gradients for a replay."""

    def __init__(self, handle: StepHandle) -> None:
        self.state, self.numbers, self.mirror, self.dual = (
            handle.state,
            handle.numbers,
            handle.mirror,
            handle.dual,
        )
        self._handle = handle
        self.gradients: list[Array] = []

    def noisy_gradient(self, p: Array) -> Array:
        self.gradients.append(self._handle.noisy_gradient(p))
        return self.gradients[-1].copy()


def _checked(
    function: Callable[..., ArrayLike],
    entries: tuple[int, ...],
    what: str,
    probed: bool,
    check_row: Callable[[Array, Array], None] | None = None,
) -> Callable[..., Array]:
    """The function, whose last argument is the batch, with its results checked."""
    probe = Probe(what, probed)

    def call(*arguments: Any) -> Array:
        shape = (len(arguments[-1]), *entries)
        result = _shaped(function(*arguments), shape, what)
        if probe.is_due():
            result = result.copy("F")
            probe.check(lambda x: _shaped(function(*arguments[:-1], x), shape, what), arguments[-1:], result)
            if check_row:
                check_row(arguments[-1][0], result[0])
        return result

    return call


def take_objective(problem: dict[str, Any], study: Study) -> bool:
    if not callable(problem.get("objective")):
        return False
    value, gradient = problem.pop("objective"), problem.pop("gradient", None)
    if not callable(gradient) or np.ndim(problem.get("x0", 0)) != 1 or len(problem["x0"]) == 0:
        raise ValueError('an objective that is a function needs "gradient", a function, and "x0", a list')
    size, probed = len(problem["x0"]), problem.pop("probe", True)
    values = _checked(value, (), "the objective's result", probed)
    slopes = SlopeCheck(
        _checked(value, (), "the objective's result", False), problem.get("geometry") == "simplex"
    )
    gradients = _checked(gradient, (size,), "the gradient", probed, slopes.check)
    study.set_objective(lambda x: values(x)[:, None], gradients, size)
    return True


def take_sde(sde: dict[str, Any], t0: float, study: Study) -> bool:
    if not callable(sde.get("drift")):
        return False
    if sde.get("calculus") == "ito":
        del sde["calculus"]
    if unfit := sorted(sde.keys() - {"drift", "diffusion", "x0", "state", "noise", "probe"}, key=str):
        remedy = _FORMULA_KEYS.get(unfit[0], "the keys are drift, diffusion, x0, state, noise and probe")
        raise ValueError(f"sde.{unfit[0]} does not go with a drift that is a function; {remedy}")
    drift, diffusion = sde.pop("drift"), sde.pop("diffusion", None)
    start = reals(sde.get("x0", []), "sde.x0")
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
    entries = np.shape(diffusion(t0, np.broadcast_to(start, (2, size))))[1:] if diffusion else (0,)
    if diffusion and (entries[:1] != (size,) or len(entries) > 2):
        raise ValueError(f"the diffusion must have the shape (paths, {size}) or (paths, {size}, m)")

    probed = sde.pop("probe", True)
    factors = _checked(diffusion, entries, "the diffusion", probed)

    def diffuse(t: float, x: Array, increments: Array) -> Array:
        factor = factors(t, x)
        product = factor * increments if len(entries) == 1 else np.einsum("pij,pj->pi", factor, increments)
        return np.asfortranarray(product)

    study.set_sde(
        _checked(drift, (size,), "the drift", probed),
        diffuse,
        names,
        start.tolist(),
        _NOISE_KINDS.index(kind),
        entries[-1],
    )
    return True


def take_scheme(name: str, method: dict[str, Any], study: Study) -> bool:
    if not callable(method.get("step")):
        return False
    rule: Callable[[Step], tuple[ArrayLike, ArrayLike]] = method.pop("step")
    probe = Probe(f"the step of {name}", method.pop("probe", True))

    def apply(step: Step) -> tuple[Array, Array]:
        shape = step.x.shape
        result = rule(step)
        if not isinstance(result, tuple) or len(result) != 2:
            raise ValueError(f"the step of {name} must return the pair (x, y)")
        return _shaped(result[0], shape, "the new x"), _shaped(result[1], shape, "the new y")

    def advance(handle: StepHandle) -> tuple[Array, Array]:
        if not probe.is_due():
            return apply(Step(handle))
        recording = _Recording(handle)
        new_x, new_y = (part.copy("F") for part in apply(Step(recording)))

        def replay(x: Array, y: Array, *gradients: Array) -> Array:
            return np.hstack(apply(Step(_Replay(handle, x, y, gradients))))

        probe.check(replay, (*handle.state(), *recording.gradients), np.hstack([new_x, new_y]))
        return new_x, new_y

    study.add_scheme(name, advance, bool(method.pop("ledger", True)))
    return True
