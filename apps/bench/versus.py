"""mirrorflow's whole process against the peers' warm times."""

import json
import subprocess
from collections.abc import Sequence

import numpy as np
from peers import PEERS
from timing import (
    BIN,
    CORES,
    SCRATCH,
    best_time,
    first_time,
    last_mean,
    print_header,
    print_row,
    program_time,
)
from workloads import STEPS, Workload


def odeint_peer(work: Workload) -> tuple[float, float]:
    words = [str(BIN / "bench_odeint_peer"), work.kind, str(work.paths)]
    if work.kind != "lorenz":
        q, b, dt = work.quadratic
        np.savetxt(SCRATCH / "problem.txt", np.concatenate([[work.size, dt], q.ravel(), b]), fmt="%.17g")
        words.append(str(SCRATCH / "problem.txt"))
    runs = [subprocess.run(words, capture_output=True, check=True).stdout.split() for _ in range(3)]
    return min((float(seconds), float(answer)) for seconds, answer in runs)


def core_costs() -> dict[str, float]:
    costs: dict[str, float] = json.loads(
        subprocess.run([BIN / "bench_floors"], capture_output=True, check=True).stdout
    )
    return costs


def floor_seconds(work: Workload) -> float:
    """Only the normals, and on the simplex the exponentials and the product at peak speed."""
    costs = core_costs()
    element = costs["normal"]
    if work.kind == "simplex":
        mirror_maps = 2 if work.scheme == "three-sequence" else 1
        element += mirror_maps * costs["exponential"] + work.size * costs["multiply_add"]
    return element * work.size * work.paths * STEPS / CORES / 1e9


def compare_with_peers(workloads: Sequence[Workload], names: Sequence[str]) -> None:
    print("\nNanoseconds on one core:", {name: round(cost, 4) for name, cost in core_costs().items()})
    print_header("workload", "paths", *names, "mirrorflow", "first run", "ratio", "over floor")
    for work in workloads:
        first = first_time("simulate", work.experiment())
        own = program_time("simulate", work.experiment())
        floor = floor_seconds(work)  # right beside the run, since a machine's speed drifts
        mean, error = last_mean("z" if work.kind == "lorenz" else "objective")
        times = []
        for name in names:
            if name == "Odeint":
                seconds, answer = odeint_peer(work)
            else:
                job = PEERS[name](work)
                answer = job()
                seconds = best_time(job)
            # Two independent means; Diffrax takes another scheme's steps on a flow.
            if abs(answer - mean) > 4 * 2**0.5 * error and (name != "Diffrax" or work.kind == "lorenz"):
                raise RuntimeError(f"{work.name}: {name} gives {answer}, and mirrorflow {mean} ± {error}")
            times.append(seconds)
        print_row(work.name, work.paths, *times, own, first, min(times) / own, own / floor)
