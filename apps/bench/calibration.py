"""How often `verify` is wrong about true claims, over many seeds."""

import warnings
from typing import Any

import mirrorflow
from timing import print_header, print_row

SEEDS = 100
QUADRATIC = {
    "Q": [[1.845, 0.476, 0.379], [0.476, 0.622, -0.088], [0.379, -0.088, 0.748]],
    "b": [0.412, 1.043, -0.129],
}
STRONG = {"flow": {"name": "accelerated-strong"}}
CASES: dict[str, dict[str, Any]] = {
    "convex": {},
    "convex, q = 1/4": {"noise": {"q": 0.25}},
    **{f"convex, sigma = {sigma}": {"noise": {"sigma": sigma}} for sigma in (0.1, 0.01, 0.001)},
    "convex, 16 paths": {"run": {"paths": 16}},
    "convex, ball": {"problem": {"geometry": "ball", "radius": 0.5}},
    "convex, box": {"problem": {"geometry": "box", "lower": -0.25, "upper": 0.4}},
    "convex, simplex": {"problem": {"geometry": "simplex"}},
    "strongly convex": STRONG,
    "strongly convex, sigma = 0.001": STRONG | {"noise": {"sigma": 0.001}},
    "strongly convex, q = 1/4": STRONG | {"noise": {"q": 0.25}},
}


def calibrate() -> None:
    warnings.simplefilter("ignore", mirrorflow.MirrorflowWarning)
    print_header("claim", "runs", "violated", "inconclusive", "interval covers the exact slope")
    for name, tables in CASES.items():
        verdicts, covered = [], []
        for seed in range(SEEDS):
            base = {"problem": QUADRATIC, "noise": {"sigma": 1}, "run": {"seed": seed, "keep_paths": 0}}
            result = mirrorflow.verify(base, **tables)
            verdicts.append(result.verdict)
            if "exact" in result.summary:
                fitted = result.summary["methods"]["reference"]["exponent"]
                covered.append(fitted["low"] <= result.summary["exact"]["exponent"] <= fitted["high"])
        coverage = f"{sum(covered) / len(covered):.1%}" if covered else ""
        print_row(name, SEEDS, verdicts.count("violated"), verdicts.count("inconclusive"), coverage)
