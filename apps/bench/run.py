"""The benchmarks. `./dev help` lists them."""

import os
import subprocess
import sys
from dataclasses import replace


def main(what: str = "peers", scheme: str = "hybrid") -> None:
    # These take effect only before NumPy and JAX load. A forced kernel type would slow the peers' BLAS.
    os.environ.pop("OPENBLAS_CORETYPE", None)
    os.environ.pop("OPENBLAS_L2_SIZE", None)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    os.environ["XLA_FLAGS"] = f"--xla_force_host_platform_device_count={len(os.sched_getaffinity(0))}"
    import calibration
    import features
    import order_coverage
    import search_cost
    import timing
    import versus
    import workloads

    if what == "peers":
        versus.compare_with_peers(workloads.HEADLINE, ["Numba", "NumPy", "JAX", "Diffrax", "Odeint"])
    elif what == "sizes" and scheme in workloads.SCHEMES:
        sizes = [replace(work, scheme=scheme) for work in workloads.SIZES]
        versus.compare_with_peers(sizes, ["Numba", "NumPy"])
    elif what == "shapes":
        import shapes

        shapes.compare_shapes()
    elif what == "features":
        features.ratios()
        features.sizes()
    elif what == "normals":
        subprocess.run([timing.BIN / "bench_normal_quality"], check=True)
    elif what == "calibration":
        calibration.calibrate()
    elif what == "orders":
        order_coverage.measure_coverage()
    elif what == "search":
        search_cost.measure_search()
    elif what == "proofs":
        import proofs

        proofs.compare_random_rules()
        proofs.measure_speed()
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(*sys.argv[1:3])
