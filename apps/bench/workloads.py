"""The problems that mirrorflow and its peers both solve. Each has 1000 steps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

STEPS = 1000
SIGMA = 0.1
LORENZ_STEP = 1e-3
LORENZ_NOISE = 3.0


@dataclass
class Workload:
    """Euler-Maruyama on the Lorenz system, or a scheme on a dense quadratic over a ball or simplex."""

    kind: str
    size: int
    paths: int
    scheme: str = "hybrid"

    @property
    def name(self) -> str:
        return self.kind if self.kind == "lorenz" else f"{self.kind}-{self.size}"

    @cached_property
    def quadratic(self) -> tuple[Array, Array, float]:
        """Q, b and the default step of random least squares with twice as many rows as variables."""
        rng = np.random.default_rng(self.size)
        rows = rng.normal(size=(2 * self.size, self.size))
        target = rows @ rng.normal(size=self.size) * (2 / self.size**0.5) + rng.normal(size=len(rows))
        q = rows.T @ rows / len(rows)
        return q, rows.T @ target / len(rows), float(0.5 / np.linalg.eigvalsh(q)[-1] ** 0.5)

    @cached_property
    def coefficients(self) -> Array:
        """theta and a/S of each step, for A = t^2 and s = 1 + t^1.5."""
        t = self.quadratic[2] * np.arange(1.0, STEPS + 2)
        gained = t[1:] ** 2 - t[:-1] ** 2
        return np.column_stack([gained / t[1:] ** 2, gained / (1 + t[:-1] ** 1.5)])

    @property
    def start(self) -> float:
        return 0.0 if self.kind == "ball" else 1 / self.size

    def problem_table(self) -> str:
        q, b, _ = self.quadratic
        radius = "radius = 1\n" if self.kind == "ball" else ""
        return f'[problem]\nQ = {q.tolist()}\nb = {b.tolist()}\ngeometry = "{self.kind}"\n{radius}'

    def run_table(self) -> str:
        dt = LORENZ_STEP if self.kind == "lorenz" else self.quadratic[2]
        t0 = 0 if self.kind == "lorenz" else dt
        return f"[run]\nt0 = {t0}\ndt = {dt}\nsteps = {STEPS}\npaths = {self.paths}\nsave_steps = [{STEPS}]\n"

    def experiment(self) -> str:
        if self.kind == "lorenz":
            return (
                '[sde]\nstate = ["x", "y", "z"]\nx0 = [1, 0, 0]\n'
                'drift = ["10*(y - x)", "x*(28 - z) - y", "x*y - 8/3*z"]\n'
                f"diffusion = {[LORENZ_NOISE] * 3}\n{self.run_table()}"
            )
        flow = f'[noise]\nsigma = {SIGMA}\n[flow]\ns = "1 + t^1.5"\n'
        return f'{self.problem_table()}{flow}{self.run_table()}methods = ["{self.scheme}"]\n'


HEADLINE = [
    Workload("lorenz", 3, 32768),
    Workload("ball", 200, 512),
    Workload("simplex", 200, 512),
    Workload("simplex", 10, 16384),
]

SCHEMES = ("hybrid", "averaged", "three-sequence")

SIZES = [
    Workload(kind, size, paths)
    for size, paths in [
        (2, 65536),
        (7, 16384),
        (30, 4096),
        (100, 1024),
        (350, 512),
        (500, 512),
        (1000, 512),
        (2000, 512),
    ]
    for kind in ("ball", "simplex")
]
