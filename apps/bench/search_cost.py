"""What the search adds to `verify`, beside the cost of a step."""

from features import NOISY, synthetic
from timing import print_header, print_row, program_time

NESTEROV = """
[run]
methods = ["m"]
[method.m]
state = { z = "x0" }
update = ["p = x + 2/(k + 1)*(z - x)", "g = G(p)", "x = p - g/L", "z = z - k/(2*L)*g"]
energy = "k*(k + 1)/(4*L)*gap(x) + norm(z - optimum)^2/2"
"""
DESCENT = """
[run]
methods = ["m"]
[method.m]
update = ["x = x - G(x)/L"]
energy = "gap(x)"
offset = "(SIZE - norm(grad(x))^2)/(2*L)/dt"
"""


def measure_search() -> None:
    print_header("claim", "d", "seconds of the search", "seconds of 1000 steps on 256 paths")
    cases = {
        "the default schemes' ledgers": NOISY + '\n[run]\nmethods = ["implicit", "hybrid", "three-sequence"]',
        "Nesterov's potential": NESTEROV,
        "the descent lemma, in the mean": NOISY + DESCENT,
    }
    for name, tables in cases.items():
        for size in (20, 200, 1000):
            # On a wide ball, since without one `verify` would also solve for the flow's exact mean.
            text = synthetic(2 * size, size) + "radius = 1e9\n" + tables.replace("SIZE", str(size))
            # The search does not depend on the run, so it is all that `verify` adds to a short one.
            short = program_time("simulate", text, "run.steps=2", "run.paths=16")
            search = program_time("verify", text, "run.steps=2", "run.paths=16") - short
            step = (
                program_time("simulate", text, "run.steps=1000", "run.paths=256", "run.keep_paths=0") - short
            )
            print_row(name, size, search, step)
