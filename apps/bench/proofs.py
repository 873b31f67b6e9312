"""`prove` beside PEPit: whether their worst cases agree on random rules, and how long each takes."""

import json
import random
import time
from dataclasses import dataclass
from functools import partial

from PEPit import PEP
from PEPit.functions import ConvexIndicatorFunction, SmoothStronglyConvexFunction
from PEPit.primitive_steps import proximal_step
from timing import SCRATCH, print_header, print_row, program_time


@dataclass(frozen=True)
class Momentum:
    """p = x + ahead w (x - old) and x+ = x + push w (x - old) - step grad f(p), projected if there is a set.

    w is (k - 2)/(k + 1) from the second step on if it grows, and otherwise 1.
    """

    step: float
    push: float
    ahead: float
    grows: bool
    steps: int
    mu: float = 0
    has_set: bool = False
    measures_distance: bool = False

    def experiment(self) -> str:
        weight = "(k - 2)/(k + 1)" if self.grows else "1"
        return f"""
[prove]
steps = {self.steps}
mu = {self.mu}
constraint = "{"convex-set" if self.has_set else "none"}"
measure = "{"norm(x - optimum)^2" if self.measures_distance else "gap(x)"}"
[method.m]
state = {{ old = "x0" }}
update = [
  "v = {weight}*(x - old)",
  "old = x",
  "x = mirror(x + {self.push}*v - {self.step}*G(x + {self.ahead}*v))",
]
"""

    def pepit(self, solver: str) -> float:
        problem = PEP()
        f = problem.declare_function(SmoothStronglyConvexFunction, L=1, mu=self.mu)
        walls = problem.declare_function(ConvexIndicatorFunction) if self.has_set else None
        optimum = (f + walls if walls else f).stationary_point()
        x = old = problem.set_initial_point()
        if walls:
            walls.value(x)
        problem.set_initial_condition((x - optimum) ** 2 <= 1)
        for k in range(1, self.steps + 1):
            v = ((k - 2) / (k + 1) if self.grows else 1) * (x - old)
            old, x = x, x + self.push * v - self.step * f.gradient(x + self.ahead * v)
            if walls:
                x = proximal_step(x, walls, 1)[0]
        problem.set_performance_metric((x - optimum) ** 2 if self.measures_distance else f(x) - f(optimum))
        return float(problem.solve(wrapper="cvxpy", solver=solver, verbose=0))


def last_result(key: str = "worst_case") -> float:
    summary = json.loads((SCRATCH / "out" / "summary.json").read_text())
    return float(summary["methods"]["m"]["proof"][key])


def compare_random_rules(count: int = 100) -> None:
    draw = random.Random(0)
    differences = []
    beaten = 0
    for _ in range(count):
        rule = Momentum(
            step=draw.uniform(0.2, 1.9),
            push=draw.uniform(0, 0.9),
            ahead=draw.choice([0, draw.uniform(0, 0.9)]),
            grows=draw.random() < 0.5,
            steps=draw.randint(1, 8),
            mu=draw.choice([0, draw.uniform(0.01, 0.3)]),
            has_set=draw.random() < 0.3,
            measures_distance=draw.random() < 0.3,
        )
        program_time("prove", rule.experiment(), timed=False)
        theirs = rule.pepit("CLARABEL")
        differences.append(abs(last_result() / theirs - 1))
        beaten += differences[-1] > 1e-5 and last_result("attained") > theirs
    apart = sum(difference > 1e-5 for difference in differences)
    print_header("random rules", "median difference", "over 1e-5 apart", "of those, a run beats PEPit")
    print_row(count, sorted(differences)[count // 2], apart, beaten)


def measure_speed() -> None:
    print_header("method", "N", "seconds", "PEPit's, with its faster solver", "ratio", "relative difference")
    methods = {
        "Nesterov": partial(Momentum, 1, 1, 1, True),
        "heavy ball": partial(Momentum, 1, 0.5, 0, False),
        "projected gradient": partial(Momentum, 1, 0, 0, False, has_set=True),
    }
    for name, with_steps in methods.items():
        for steps in (10, 40, 160):
            rule = with_steps(steps)
            seconds = program_time("prove", rule.experiment())
            if steps > 40:
                print_row(name, steps, seconds, "", "", "")
                continue
            theirs = []
            # Clarabel is already the slower one at this length without a set.
            for solver in ("SCS",) if rule.has_set and steps == 40 else ("CLARABEL", "SCS"):
                start = time.perf_counter()
                value = rule.pepit(solver)
                theirs.append((time.perf_counter() - start, value))
            quickest, value = min(theirs)
            print_row(name, steps, seconds, quickest, quickest / seconds, abs(last_result() / value - 1))
