"""How often the intervals of `order` cover the true orders, over many seeds."""

import json
import statistics
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from timing import BIN, SCRATCH, print_header, print_row

Orders = dict[str, tuple[float, float | None]]  # of each method: strong, and weak if it is known

ADDITIVE: Orders = {"euler-maruyama": (1, 1), "heun": (1, 2), "srk": (1.5, 2)}
# The terms of order 1.5 hold the drift's second derivative.
LINEAR_ADDITIVE: Orders = ADDITIVE | {"srk": (2, 2)}
GENERAL: Orders = {"euler-maruyama": (0.5, 1), "heun": (0.5, 1)}
DIAGONAL: Orders = GENERAL | {"milstein": (1, 1), "srk": (1.5, 2)}
# Exact quadrature of one step shows this where the noise is not linear in the state.
CURVED_NOISE: Orders = DIAGONAL | {"srk": (1.5, 1.5)}
# Heun's rule has a linear equation's mean right to second order, whatever the noise.
LINEAR_MEAN: Orders = {"heun": (0.5, 2)}
NO_NOISE: Orders = {"euler-maruyama": (1, 1), "heun": (2, 2), "srk": (2, 2)}
SCHEMES: Orders = {"implicit": (1, 1), "hybrid": (1, 1), "three-sequence": (1, 1)}


@dataclass(frozen=True)
class Case:
    tables: str  # the last is [run]
    orders: Orders


def sde(start: dict[str, float], drift: list[str], diffusion: list[Any], t1: float = 1, **more: Any) -> str:
    keys = {"state": list(start), "x0": list(start.values()), "drift": drift, "diffusion": diffusion} | more
    lines = [
        f"{'observe.f' if key == 'observe' else key} = {json.dumps(value)}" for key, value in keys.items()
    ]
    return "\n".join(["[sde]", *lines, "[run]", f"t1 = {t1}", "steps = 16"])


def flow(problem: str, sigma: float) -> str:
    return f"""[problem]
Q = [[1.845, 0.476, 0.379], [0.476, 0.622, -0.088], [0.379, -0.088, 0.748]]
b = [0.412, 1.043, -0.129]
{problem}
[noise]
sigma = {sigma}
[run]
t0 = 2
t1 = 4
steps = 16"""


STANDARD = {
    "geometric Brownian": Case(sde({"x": 0.5}, ["1.01*x"], ["0.87*x"]), DIAGONAL | LINEAR_MEAN),
    "Ornstein-Uhlenbeck": Case(sde({"x": 1}, ["-x"], [0.5], observe="x^2"), LINEAR_ADDITIVE),
    "double well": Case(sde({"x": 0.5}, ["x - x^3"], [0.7], observe="x^2"), ADDITIVE),
    "Cox-Ingersoll-Ross": Case(
        sde({"x": 0.5}, ["2*(1 - x)"], ["0.5*sqrt(x)"], nonnegative=["x"], observe="x^2"), CURVED_NOISE
    ),
    "Langevin": Case(
        sde({"x": 1, "v": 0}, ["v", "-x - v/2"], [0, 0.3], 4, observe="x^2 + v^2"), LINEAR_ADDITIVE
    ),
    "Heston": Case(
        sde(
            {"s": 1, "v": 0.09},
            ["0.05*s", "2*(0.06 - v)"],
            [["sqrt(v)*s", 0], ["-0.1*sqrt(v)", "0.17*sqrt(v)"]],
            nonnegative=["v"],
            observe="max(s - 1, 0)",
        ),
        GENERAL,
    ),
    "Kubo oscillator": Case(
        sde({"p": 1, "q": 0}, ["-q - p/8", "p - q/8"], [["-q/2"], ["p/2"]], 2), DIAGONAL | LINEAR_MEAN
    ),
    "non-commutative": Case(
        sde({"x": 1, "y": 1}, ["-x + y/2", "-y"], [["0.6*y", 0], [0, "0.6*x"]], observe="x^2"), GENERAL
    ),
    "flow": Case(flow("", 0.4), SCHEMES),
    "pendulum, no noise": Case(sde({"x": 2, "v": 0}, ["v", "-sin(x)"], [0, 0], 3), NO_NOISE),
    "forced pendulum": Case(sde({"x": 1}, ["-sin(x)*(1 + t)"], ["0.5*(1 + t)"], observe="cos(x)"), ADDITIVE),
    "hyperbolic": Case(sde({"x": 1}, ["-x"], ["0.8*sqrt(1 + x^2)"], observe="x^2"), CURVED_NOISE),
    "logistic growth": Case(
        sde({"x": 0.3}, ["x*(1 - x)"], ["0.5*x"], 2), DIAGONAL | {"implicit-euler": (0.5, 1)}
    ),
    # The noise does not move the state that it reads, so Euler's rule is Milstein's.
    "Duffing": Case(
        sde({"x": 1, "v": 0.5}, ["v", "x - x^3 - v"], [[0], ["x/2"]], 2, observe="v^2"),
        DIAGONAL | {"euler-maruyama": (1, 1), "heun": (1, 1)},
    ),
    "predator and prey": Case(
        sde({"x": 1.5, "y": 0.7}, ["x*(1 - y)", "y*(x - 1)"], ["0.3*x", "0.4*y"], 2), DIAGONAL
    ),
    "crossed noise": Case(
        sde({"x": 1, "y": 0.5}, ["-y", "sin(x)"], ["0.6*cos(y)", "0.6*sin(x)"], observe="x*y"),
        {"euler-maruyama": (0.5, 1), "tamed-euler": (0.5, 1)},
    ),
    "flow on the simplex": Case(flow('geometry = "simplex"', 0.4), SCHEMES),
    "flow, no noise": Case(flow("", 0), SCHEMES),
    "Van der Pol, no noise": Case(sde({"x": 2, "v": 0}, ["v", "(1 - x^2)*v - x"], [0, 0], 3), NO_NOISE),
}
# The true order is not the textbook's, or shows only at steps that no run reaches.
UNUSUAL = {
    "drift with a jump": Case(sde({"x": 0}, ["if(x > 0, -1, 1)"], [1]), {"euler-maruyama": (0.75, None)}),
    "noise like t^0.25": Case(
        sde({"x": 1}, ["-x"], ["t^0.25"], observe="x^2"), {"euler-maruyama": (0.75, 1), "heun": (0.75, 1.5)}
    ),
    "small noise": Case(sde({"x": 1}, ["-x"], ["0.02*x"]), DIAGONAL | LINEAR_MEAN),
    "drift like t^0.3, no noise": Case(
        sde({"x": 1}, ["t^0.3 - x"], [0]), {"euler-maruyama": (1, 1), "heun": (1.3, 1.3)}
    ),
    # Euler and Maclaurin's terms vanish up to the fourth.
    "flat ends, no noise": Case(sde({"x": 1}, ["t^2*(1 - t)^2"], [0]), {"euler-maruyama": (4, 4)}),
}
# The method's constants were chosen with the problems above in view, and without these.
HELD_OUT = {
    "Ginzburg-Landau": Case(
        sde({"x": 1.5}, ["x - x^3"], ["0.6*x"], observe="x^2"),
        {"tamed-euler": (0.5, 1), "implicit-euler": (0.5, 1), "milstein": (1, 1)},
    ),
    "periodic coefficients": Case(sde({"x": 0.2}, ["cos(x)"], ["1 + sin(x)/2"], observe="x^2"), CURVED_NOISE),
    "FitzHugh-Nagumo": Case(
        sde({"v": 0.5, "w": 0}, ["v - v^3/3 - w", "(v + 0.7 - 0.8*w)/2"], [0.6, 0], 2),
        ADDITIVE | {"tamed-euler": (1, 1), "implicit-euler": (1, 1)},
    ),
    "iterated integral": Case(
        sde({"x": 0, "y": 0}, ["0", "0"], [[1, 0], [0, "x"]], observe="y^2"), {"euler-maruyama": (0.5, 1)}
    ),
    "flow in a box": Case(
        flow('geometry = "box"\nlower = -1\nupper = 1', 0.3), SCHEMES | {"averaged": (1, 1)}
    ),
    "drift with a kink": Case(sde({"x": 0.3}, ["-abs(x)"], [1]), {"euler-maruyama": (1, 1)}),
    "threshold": Case(sde({"x": 0.8}, ["if(x > 1, -2, 0.5)"], [0.7]), {"euler-maruyama": (0.75, None)}),
    "noise like t^0.1": Case(sde({"x": 1}, ["-x/2"], ["t^0.1"], observe="x^2"), {"euler-maruyama": (0.6, 1)}),
    # The noise reads only a state that has none.
    "fading noise": Case(
        sde({"x": 1, "y": 1}, ["-sin(x)", "-y"], [["y"], [0]], observe="x^2"), {"euler-maruyama": (1, 1)}
    ),
    "growth like sqrt(t), no noise": Case(
        sde({"x": 1}, ["sqrt(t)*x"], [0]), NO_NOISE | {"heun": (1.5, 1.5), "srk": (1.5, 1.5)}
    ),
}
PROBLEMS = {"standard": STANDARD, "unusual": UNUSUAL, "held out": HELD_OUT}
SEEDS: dict[int | None, int] = {None: 4, 256: 20, 4096: 4}  # for each number of paths


@dataclass(frozen=True)
class Finding:
    label: str
    kind: str
    true: float
    low: float | None
    high: float | None
    note: str

    @property
    def width(self) -> float | None:
        return None if self.low is None or self.high is None else self.high - self.low

    @property
    def is_decided(self) -> bool:
        return self.width is not None and "inconclusive" not in self.note and "lost" not in self.note

    @property
    def misses(self) -> bool:
        return self.low is not None and self.high is not None and not self.low <= self.true <= self.high


def orders_found(case: Case, seed: int, *settings: str) -> dict[str, Any]:
    run = [f"methods = {json.dumps(list(case.orders))}", f"seed = {seed}", "save_every = 1000", *settings]
    (SCRATCH / "order.toml").write_text("\n".join([case.tables, *run]))
    words = [str(BIN / "mirrorflow"), "order", "order.toml", "--out", "orders", "--force", "--no-report"]
    done = subprocess.run([*words, "--threads", "1"], cwd=SCRATCH, capture_output=True, text=True)
    if done.returncode not in (0, 4):
        raise RuntimeError(f"{words} ended with {done.returncode}: {done.stderr}")
    methods = json.loads((SCRATCH / "orders" / "summary.json").read_text())["methods"]
    return {name: method["order"] for name, method in methods.items()}


def findings_of(name: str, case: Case, paths: int | None, seed: int) -> Iterator[Finding]:
    given = [f"paths = {paths}"] if paths and "no noise" not in name else []
    for method, found in orders_found(case, seed, *given).items():
        label = f"{name}, {method}, {paths or 'default'} paths"
        for kind, true in zip(("strong", "weak"), case.orders[method], strict=True):
            if true is not None:
                order = found[kind]
                yield Finding(label, kind, true, order["low"], order["high"], order.get("note", ""))


def print_coverage(findings: list[Finding], *heading: object) -> None:
    widths = [found.width for found in findings if found.width is not None]
    print_row(
        *heading,
        len(findings),
        f"{len(widths) / len(findings):.0%}",
        f"{1 - sum(found.misses for found in findings) / len(widths):.1%}",
        f"{statistics.median(widths):.2f}",
        f"{sum(found.is_decided for found in findings) / len(findings):.0%}",
        sum(found.is_decided and found.misses for found in findings),
    )


def measure_coverage() -> None:
    columns = "with an interval", "of those, covering", "median width", "decided", "decided and missed"
    print_header("paths", "problems", "order", "studied", *columns)
    missed = []
    for paths, seeds in SEEDS.items():
        for title, cases in PROBLEMS.items():
            findings = [
                found
                for number, (name, case) in enumerate(cases.items(), 1)
                for repeat in range(1 if "no noise" in name else seeds)
                for found in findings_of(name, case, paths, 1000 * number + repeat)
            ]
            for kind in ("strong", "weak"):
                print_coverage([f for f in findings if f.kind == kind], paths or "default", title, kind)
            missed += [found for found in findings if found.misses]
    print()
    for found in missed:
        print(
            f"{found.label}: {found.kind} order {found.true} is outside [{found.low:.2f}, {found.high:.2f}]"
        )
