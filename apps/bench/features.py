"""What each feature costs: beside its plain counterpart, and at a small and a large size."""

import json
import subprocess
from collections.abc import Callable
from functools import partial

import mirrorflow
import numpy as np
from timing import BIN, SCRATCH, best_time, print_header, print_row, program_time
from workloads import HEADLINE, SIGMA, Workload

NOISY = "[noise]\nsigma = 0.1\n"
DUAL_STEP = ["p = (1 - theta)*x + theta*mirror(y)", "y = y - a/S*G(p)"]
TYPED = {"hybrid": "x = p", "three-sequence": "x = mirror(dual(p) - G(p)/M)"}


def methods(*names: str) -> str:
    return f"run.methods={json.dumps(names)}"


def synthetic(rows: int, size: int, geometry: str = "ball", objective: str = "least-squares") -> str:
    shape = f"{{ n = {rows}, d = {size} }}"
    return f'[problem]\nobjective = "{objective}"\nsynthetic = {shape}\ngeometry = "{geometry}"\n'


def typed_flow(work: Workload) -> str:
    gain = "-2*t/(1 + t^1.5)"
    return (
        f'{work.problem_table()}[sde]\nstate = ["x", "y"]\nx0 = ["x0", "dual(x0)"]\n'
        f'drift = ["2/t*(mirror(y) - x)", "{gain}*grad(x)"]\n'
        f'diffusion = [0, "{gain}*{SIGMA * work.quadratic[2] ** 0.5}"]\n{work.run_table()}'
    )


def ratios() -> None:
    print_header("time of", "over that of", *(work.name for work in HEADLINE[1:]))
    rows: dict[tuple[str, str], list[float]] = {}
    for work in HEADLINE[1:]:
        text = work.experiment()
        run = partial(program_time, "simulate", text)
        plain = {name: run(methods(name)) for name in TYPED}
        euler = run(methods("euler-maruyama"), "method.euler-maruyama.substeps=1")
        found = {
            ("`implicit`", "`hybrid`"): run(methods("implicit")) / plain["hybrid"],
            ("`three-sequence`", "`hybrid`"): plain["three-sequence"] / plain["hybrid"],
            ("`euler-maruyama`, one substep", "`hybrid`"): euler / plain["hybrid"],
            ("`smd`", "`hybrid`"): run(methods("smd")) / plain["hybrid"],
            ("`ac-sa`", "`hybrid`"): run(methods("ac-sa")) / plain["hybrid"],
            ("the flow as vector formulas", "the built-in flow"): program_time("simulate", typed_flow(work))
            / euler,
            ("one thread", "two"): run(options=["--no-report", "--threads", "1"]) / plain["hybrid"],
        }
        for name, last in TYPED.items():
            typed = run(methods("typed"), f"method.typed.update={json.dumps([*DUAL_STEP, last])}")
            found[f"`{name}` as updates", f"`{name}`"] = typed / plain[name]
            found[f"`verify` of `{name}`", "`simulate`"] = (
                program_time("verify", text, methods(name)) / plain[name]
            )
        (SCRATCH / "e.toml").write_text(text)
        found["Python", "the command line"] = (
            best_time(lambda: mirrorflow.simulate(SCRATCH / "e.toml")) / plain["hybrid"]
        )
        for key, ratio in found.items():
            rows.setdefault(key, []).append(ratio)
    for key, cells in rows.items():
        print_row(*key, *cells)


def write_data(rows: int) -> None:
    rng = np.random.default_rng(0)
    np.savetxt(SCRATCH / "dense.csv", rng.normal(size=(rows * 50, 21)), fmt="%.6f", delimiter=",")
    with open(SCRATCH / "sparse.svm", "w") as file:
        for _ in range(rows):
            entries = " ".join(
                f"{j + 1}:{rng.random():.3f}" for j in np.sort(rng.choice(20_000, 50, replace=False))
            )
            file.write(f"{rng.choice([-1, 1])} {entries}\n")


def sizes() -> None:
    hybrid, small = methods("hybrid"), synthetic(10, 3) + NOISY
    usual = methods("reference", "implicit", "hybrid", "three-sequence")
    simulate = partial(program_time, "simulate")
    print_header("run", "n", "seconds at n", "at 10 n")
    cases: dict[str, tuple[int, Callable[[int], float]]] = {
        "one path of n steps": (100_000, lambda n: simulate(small, hybrid, "run.paths=1", f"run.steps={n}")),
        "n paths of 10 steps": (100_000, lambda n: simulate(small, hybrid, f"run.paths={n}", "run.steps=10")),
        "n steps, all saved": (
            10_000,
            lambda n: simulate(small, hybrid, f"run.steps={n}", "run.save_every=1"),
        ),
        "d = n on the ball": (
            200,
            lambda n: simulate(synthetic(2 * n, n) + NOISY, hybrid, "run.keep_paths=1"),
        ),
        "`simulate` of the default four methods, d = n": (
            7,
            lambda n: simulate(synthetic(2 * n, n) + NOISY, usual),
        ),
        "`verify` of the same": (7, lambda n: program_time("verify", synthetic(2 * n, n) + NOISY)),
        "`order`, d = n": (3, lambda n: program_time("order", synthetic(2 * n, n) + NOISY)),
        "batches of 16 from n rows, d = 50": (
            1000,
            lambda n: simulate(synthetic(n, 50), hybrid, "noise.batch=16"),
        ),
        "logistic on n rows, d = 50": (
            200,
            lambda n: simulate(synthetic(n, 50, objective="logistic") + NOISY, hybrid),
        ),
    }
    for name, (size, timed) in cases.items():
        print_row(name, size, timed(size), timed(10 * size))

    times = []
    for rows in (1000, 10_000):
        write_data(rows)
        sparse = '[problem]\nobjective = "logistic"\ndata = "sparse.svm"\nridge = 1e-3\n[noise]\nbatch = 16\n'
        few = ("run.paths=16", "run.keep_paths=0")
        times.append(
            (simulate('[problem]\ndata = "dense.csv"\n' + NOISY, hybrid), simulate(sparse, hybrid, *few))
        )
    print_row("a data file of n MB", 10, times[0][0], times[1][0])
    print_row("n sparse rows, d = 20000, 16 paths", 1000, times[0][1], times[1][1])

    print_header("run", "seconds")
    print_row("start-up: one step", simulate(small, hybrid, "run.steps=1"))
    print_row(
        "`verify` with its report, less without",
        program_time("verify", small, options=[]) - program_time("verify", small),
    )
    print_row("the demo, with its report", program_time("compare", mirrorflow.example("demo"), options=[]))
    call = partial(mirrorflow.simulate, problem={"Q": np.eye(2), "b": [1, 2]}, noise={"sigma": 1})
    print_row(
        "a Python call: `hybrid`, 256 paths of 100 steps",
        best_time(lambda: call(run={"steps": 100, "methods": ["hybrid"]})),
    )
    print_row("lorenz from formulas", simulate(HEADLINE[0].experiment()))
    print_row(
        "lorenz in C++",
        best_time(lambda: subprocess.run([BIN / "bench_compiled_lorenz"], capture_output=True, check=True)),
    )
    fifty = partial(
        simulate,
        synthetic(300, 150, "simplex") + NOISY,
        hybrid,
        "run.paths=50",
        "run.steps=20000",
        "run.keep_paths=0",
    )
    for threads in ("1", "2"):
        print_row(f"50 paths on {threads} thread(s)", fifty(options=["--no-report", "--threads", threads]))
