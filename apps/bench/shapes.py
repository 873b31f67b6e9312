"""Few paths, mini-batches and sparse data, each beside the Numba loop that a user would write."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import loops
import numpy as np
from timing import CORES, SCRATCH, best_time, first_time, last_mean, print_header, print_row, program_time
from workloads import Array


@dataclass
class Shape:
    name: str
    tables: str
    run: str
    paths: int
    steps: int
    quantity: str
    path: Callable[[np.random.Generator, int, int], float]  # the sum of the quantity over some paths
    files: dict[str, str] = field(default_factory=dict)
    command: str = "simulate"

    def experiment(self) -> str:
        ends = f"paths = {self.paths}\nsteps = {self.steps}\nsave_steps = [{self.steps}]\n"
        return f"{self.tables}\n[run]\n{self.run}\n{ends}"

    def peer(self) -> float:
        threads = min(CORES, self.paths)
        shares = [len(share) for share in np.array_split(np.arange(self.paths), threads)]
        generators = [np.random.Generator(np.random.SFC64(seed)) for seed in range(threads)]
        with ThreadPoolExecutor(threads) as pool:
            return sum(pool.map(self.path, generators, shares, [self.steps] * threads)) / self.paths


EULER = 'methods = ["euler-maruyama"]\n'


def double_well(name: str, paths: int, steps: int) -> Shape:
    tables = '[sde]\nstate = ["x"]\nx0 = [1]\ndrift = ["x - x^3"]\ndiffusion = [0.7]'
    return Shape(name, tables, EULER + "dt = 1e-3", paths, steps, "x", loops.double_well)


def heston(paths: int, steps: int) -> Shape:
    tables = """[sde]
state = ["S", "v"]
x0 = [100, 0.04]
nonnegative = ["v"]
drift = ["0.03*S", "2*(0.04 - v)"]
diffusion = [["sqrt(v)*S", 0], ["-0.18*sqrt(v)", "0.24*sqrt(v)"]]
observe = { call = "max(S - 100, 0)" }"""
    return Shape("heston", tables, EULER + "t1 = 1", paths, steps, "call", loops.heston)


def lorenz96(size: int, paths: int, steps: int) -> Shape:
    names = [f"u{i}" for i in range(size)]
    drift = [
        f"({names[(i + 1) % size]} - {names[i - 2]})*{names[i - 1]} - {names[i]} + 8" for i in range(size)
    ]
    tables = f"[sde]\nstate = {names}\nx0 = {[8] * size}\ndrift = {drift}\ndiffusion = {[0.5] * size}"
    return Shape(
        f"lorenz96, d = {size}",
        tables,
        EULER + "dt = 1e-3",
        paths,
        steps,
        "u0",
        lambda *job: loops.lorenz96(*job, size),
    )


def as_file(features: Array, target: Array) -> dict[str, str]:
    rows = np.column_stack([features, target]).tolist()
    return {"rows.csv": "".join(",".join(map(repr, row)) + "\n" for row in rows)}


def regression(rows: int, size: int) -> tuple[Array, Array]:
    rng = np.random.default_rng([rows, size])
    features = np.round(rng.standard_normal((rows, size)), 4)
    target = np.round(features @ rng.standard_normal(size) + rng.standard_normal(rows), 4)
    return features, target


def sgd(name: str, rows: int, size: int, paths: int, steps: int) -> Shape:
    features, target = regression(rows, size)
    tables = '[problem]\ndata = "rows.csv"\n[noise]\nbatch = 1\n[method.sgd]\nstep = 1e-3'
    return Shape(
        f"{name}, {rows} × {size}",
        tables,
        'methods = ["sgd"]',
        paths,
        steps,
        "objective",
        lambda *job: loops.sgd(*job, features, target),
        as_file(features, target),
    )


def three_sequence(rows: int, size: int, paths: int, steps: int) -> Shape:
    features, target = regression(rows, size)
    radius = 2 * size**0.5
    tables = f'[problem]\ndata = "rows.csv"\ngeometry = "ball"\nradius = {radius}\n[noise]\nbatch = 1\n'
    t = np.arange(1.0, steps + 1)
    mixes, gains = (2 * t + 1) / (t + 1) ** 2, (2 * t + 1) / (3000 + 3 * t**1.5)
    return Shape(
        f"asmd3-batch, {rows} × {size}",
        tables + '[flow]\ns = "3000 + 3*t^1.5"',
        'methods = ["three-sequence"]\nt0 = 1\ndt = 1',
        paths,
        steps,
        "objective",
        lambda *job: loops.three_sequence(*job, features, target, mixes, gains, radius),
        as_file(features, target),
    )


def sparse_sgd(rows: int, size: int, filled: int, paths: int, steps: int) -> Shape:
    rng = np.random.default_rng([rows, size])
    places = np.array([np.sort(rng.choice(size, filled, replace=False)) for _ in range(rows)])
    entries = np.round(rng.standard_normal((rows, filled)) / filled**0.5, 4)
    signal = np.sum(rng.standard_normal(size)[places] * entries, axis=1)
    labels = np.where(signal + 0.3 * rng.standard_normal(rows) > 0, 1.0, -1.0)
    lines = [
        " ".join([f"{labels[i]:g}", *map("{}:{}".format, places[i] + 1, entries[i])]) for i in range(rows)
    ]
    tables = '[problem]\ndata = "rows.svm"\nobjective = "logistic"\nridge = 1e-4\n[noise]\nbatch = 1\n'
    return Shape(
        f"sgd-sparse, {filled} of {size}",
        tables + "[method.sgd]\nstep = 0.1",
        'methods = ["sgd"]',
        paths,
        steps,
        "objective",
        lambda *job: loops.sparse_sgd(*job, places, entries, labels, size),
        {"rows.svm": "\n".join(lines) + "\n"},
    )


def full_gradients(rows: int, size: int, steps: int) -> Shape:
    features, target = regression(rows, size)
    labels = np.where(target * np.random.default_rng(0).normal(1, 1, rows) > 0, 1.0, -1.0)
    tables = '[problem]\ndata = "rows.csv"\nobjective = "logistic"\nridge = 1e-3\n'
    return Shape(
        f"logistic, {rows} × {size}",
        tables + '[method.descent]\nupdate = ["x = x - 1e-3*G(x)"]',
        'methods = ["descent"]',
        1,
        steps,
        "objective",
        lambda _rng, _paths, count: loops.logistic_descent(count, features, labels),
        as_file(features, labels),
    )


def verified_sgd(rows: int, size: int, paths: int, steps: int) -> Shape:
    """The peer only adds up the rises of the energy; `verify` also tests their means, and searches."""
    plain = sgd("`verify` of sgd", rows, size, paths, steps)
    features, target = regression(rows, size)
    best = np.linalg.lstsq(features, target)[0]
    return replace(
        plain,
        tables=plain.tables + '\nenergy = "norm(x - optimum)^2"\noffset = 1e3\ndomain = "norm(x) < 100"',
        path=lambda *job: loops.watched_sgd(*job, features, target, best),
        command="verify",
    )


def main_shapes() -> Iterator[Shape]:
    yield double_well("one-path", 1, 100_000_000)
    yield double_well("eight-paths", 8, 30_000_000)
    yield heston(1 << 20, 252)
    yield lorenz96(40, 16384, 1000)
    yield sgd("sgd-one-path", 5000, 100, 1, 20_000_000)
    yield sgd("sgd", 5000, 100, 64, 1_000_000)
    yield three_sequence(100, 200, 50, 500_000)
    yield sparse_sgd(20000, 50000, 40, 8, 3_000_000)


def other_shapes() -> Iterator[Shape]:
    yield double_well("double well", 3, 40_000_000)
    yield double_well("double well", 100, 3_000_000)
    yield heston(20000, 10000)
    yield lorenz96(7, 5, 5_000_000)
    yield lorenz96(150, 1000, 2000)
    yield sgd("sgd", 1000, 10, 10, 10_000_000)
    yield sgd("sgd", 2000, 37, 1, 30_000_000)
    yield sgd("sgd", 1500, 700, 6, 1_000_000)
    yield three_sequence(500, 30, 6, 4_000_000)
    yield three_sequence(300, 90, 1, 10_000_000)
    yield sparse_sgd(5000, 3000, 10, 16, 3_000_000)
    yield sparse_sgd(10000, 200000, 100, 2, 3_000_000)


def other_work() -> Iterator[Shape]:
    yield full_gradients(60, 4, 2_000_000)
    yield full_gradients(3000, 40, 20_000)
    yield full_gradients(30_000, 120, 1000)
    yield verified_sgd(500, 8, 1, 20_000_000)
    yield verified_sgd(1000, 30, 32, 500_000)


def race(shape: Shape) -> None:
    for name, text in shape.files.items():
        (SCRATCH / name).write_text(text)
    first = first_time(shape.command, shape.experiment())
    own = program_time(shape.command, shape.experiment())
    mean, error = last_mean(shape.quantity)
    replace(shape, steps=1).peer()  # compiles it
    answers: list[float] = []
    peer = best_time(lambda: answers.append(shape.peer()))
    # Two independent means. A few paths say too little of their own spread.
    if shape.paths >= 16 and abs(answers[0] - mean) > 4 * 2**0.5 * error:
        raise RuntimeError(f"{shape.name}: Numba gives {answers[0]}, and mirrorflow {mean} ± {error}")
    print_row(
        shape.name,
        shape.paths,
        f"{shape.steps:.3g}",
        peer,
        own,
        first,
        peer / own,
        f"{mean:.4g}, {answers[0]:.4g}",
    )
    if "rows.svm" in shape.files:
        accelerated = program_time(
            "simulate",
            shape.experiment()
            .replace('["sgd"]', '["three-sequence"]')
            .replace("[method.sgd]\nstep = 0.1", ""),
        )
        print_row(
            f"the same with `three-sequence`: {accelerated / own:.2g} times as long",
            "",
            "",
            "",
            accelerated,
            "",
            "",
            "",
        )


def compare_shapes() -> None:
    for shapes in (main_shapes(), other_shapes(), other_work()):
        print_header("workload", "paths", "steps", "Numba", "mirrorflow", "first run", "ratio", "answers")
        for shape in shapes:
            race(shape)
