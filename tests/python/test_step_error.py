"""Default runs are right to their stated errors, or refuse."""

import json
import os
from pathlib import Path

import mirrorflow
import numpy as np
import pandas as pd
import pytest
from conftest import cli

pytestmark = pytest.mark.filterwarnings("ignore::mirrorflow.MirrorflowWarning")

LINEAR_CASES = int(os.environ.get("MIRRORFLOW_LINEAR_CASES", 16))


def exponential(matrix):
    squarings = max(0, int(np.log2(np.abs(matrix).sum() + 1e-300)) + 4)
    term = total = np.eye(len(matrix))
    for k in range(1, 20):
        term = term @ matrix / (2**squarings * k)
        total = total + term
    return np.linalg.matrix_power(total, 2**squarings)


def exact_second_moments(drift, columns, start, times):
    """E[z z'] for z = (x, 1), where dz = drift z dt + the sum of column z dW."""
    eye = np.eye(len(start))
    generator = np.kron(drift, eye) + np.kron(eye, drift) + sum(np.kron(c, c) for c in columns)
    first = np.outer(start, start).ravel()
    return np.array([(exponential(generator * t) @ first).reshape(eye.shape) for t in times])


def linear_sde(rng):
    """Rates are at most 1/unit, and the horizon is from 0.01 to 1000 units."""
    d, unit, size = rng.integers(1, 4), 10 ** rng.uniform(-3, 3), 10 ** rng.uniform(-3, 3)
    turning, damping = rng.normal(size=(2, d, d))
    core = rng.choice([0, 1]) * (turning - turning.T) - 10 ** rng.uniform(-2, 0) * damping @ damping.T
    drift = np.zeros((d + 1, d + 1))
    drift[:d, :d] = core / np.abs(np.linalg.eigvals(core)).max() / unit
    drift[:d, d] = rng.choice([0, 1]) * rng.normal(size=d) * size / unit
    horizon = 10 ** rng.uniform(-2, 3)
    columns = np.zeros((rng.integers(1, 3), d + 1, d + 1))
    columns[:, :d, d] = rng.choice([0, 0.003, 0.1, 1]) * size * rng.normal(size=(len(columns), d))
    # Mild, so that a standard error from 256 paths can be believed.
    columns[:, :d, :d] = (
        rng.choice([0, 0, 0.2]) * rng.normal(size=(len(columns), d, d)) / max(1, horizon) ** 0.5
    )
    return drift, columns / unit**0.5, np.append(size * rng.normal(size=d), 1), horizon * unit


@pytest.mark.parametrize("case", range(LINEAR_CASES))
def test_a_default_run_has_the_exact_moments_of_a_linear_sde(case):
    rng = np.random.default_rng(case)
    drift, columns, start, t1 = linear_sde(rng)
    names = [f"x{i}" for i in range(len(start) - 1)]

    def formula(row):
        return " + ".join(f"({float(a)!r})*{name}" for a, name in zip(row, [*names, 1], strict=True))

    sde = {
        "state": names,
        "x0": start[:-1].tolist(),
        "drift": [formula(row) for row in drift[:-1]],
        "diffusion": [[formula(column[i]) for column in columns] for i in range(len(names))],
        "observe": {"square": "x0^2"},
    }
    method = rng.choice(["euler-maruyama", "euler-maruyama", "reference", "heun", "implicit-euler"])
    try:
        result = mirrorflow.simulate(sde=sde, run={"t1": t1, "methods": [str(method)], "seed": case})
    except ValueError as refusal:
        # Only a first-order rule over very many time scales has an excuse.
        assert "too slowly" in str(refusal) and "euler" in method
        assert t1 * np.abs(np.linalg.eigvals(drift)).max() > 50
        return
    moments = exact_second_moments(drift, columns, start, result.t)
    exact = {name: moments[:, i, -1] for i, name in enumerate(names)} | {"square": moments[:, 0, 0]}
    for name, truth in exact.items():
        stats = result.stats[method][name]
        scale = np.sqrt(np.mean(stats.mean**2 + stats.std**2))
        # Five standard errors, since there are 200 times.
        missed = np.abs(stats.mean - truth) - 5 * stats.stderr
        assert (missed <= np.maximum(stats.stderr / 2, 0.01 * scale)).all(), name
        stated = result.summary["methods"][method]["step_error"][name]
        assert missed[-1] <= 2 * stated + 1e-8 * scale, name


OSCILLATOR = {"state": ["x", "v"], "x0": [1, 0], "drift": ["v", "-x"], "observe": {"E": "x^2+v^2"}}
KUBO = {
    "state": ["x", "y"],
    "x0": [1, 0],
    "drift": ["-y", "x"],
    "diffusion": [["-y"], ["x"]],
    "calculus": "stratonovich",
    "observe": {"r2": "x^2+y^2", "off": "x^2+y^2-1"},
}
ROBERTSON = {
    "state": ["a", "b", "c"],
    "x0": [1, 0, 0],
    "drift": ["-0.04*a + 1e4*b*c", "0.04*a - 3e7*b^2 - 1e4*b*c", "3e7*b^2"],
}


def scalar(drift, diffusion=0, start=0, **observe):
    return {"state": ["x"], "x0": [start], "drift": [drift], "diffusion": [diffusion], "observe": observe}


def run(t1, *methods, **more):
    return {"t1": t1, "methods": list(methods or ["euler-maruyama"]), **more}


def step(at):
    return f"min(1, max(0, 1e9*(t - {at})))"


PULSE = "exp(-((t - 50.037)/0.001)^2)/0.001/sqrt(pi)"
CLOCK = {"state": ["x", "c"], "x0": [0, 0], "drift": ["cos(2*pi*c) - 0.01*x", 1], "diffusion": [0.01, 0]}
KNOWN_MEANS = {
    "oscillator": (OSCILLATOR | {"diffusion": [0, 0.1]}, run(100), "E", 2),
    "no-noise": (OSCILLATOR, run(100), "E", 1),
    "damped-by-the-method": (OSCILLATOR, run(30, "implicit-euler"), "E", 1),
    "long-run": (scalar("-x", 1, x2="x^2"), run(1000, paths=10000), "x2", 0.5),
    "aliased": (scalar("cos(2*pi*t) - 0.01*x", 0.01), run(2000, "reference"), "x", 0),
    "aliased-by-a-state": (CLOCK, run(2000, "heun"), "x", 0),
    "variance": (
        scalar("10-x", "sqrt(0.1*x)", 10, var="(x-10)^2"),
        run(1000, "reference", paths=10000),
        "var",
        0.5,
    ),
    "kubo": (KUBO, run(100, "reference"), "r2", 1),
    "two-scales": (
        {"state": ["M", "x"], "x0": [2.5e19, 1], "drift": [0, "1 - 4*x"]},
        run(1000, "reference"),
        "x",
        0.25,
    ),
    "robertson": (ROBERTSON, run(1e5, "reference", save_at=[1e5]), "a", 0.017866),
    "robertson-tamed": (ROBERTSON, run(100, "tamed-euler"), "b", 6.15359e-6),
    "tamed": (scalar("0.05*x", "0.01*x", 1e6), run(1, "tamed-euler"), "x", 1e6 * np.exp(0.05)),
    "pulse": (scalar(PULSE, 0.001), run(100, paths=16), "x", 1),
    "pulse-in-two-terms": (
        scalar(f"(1 - x)*{step(8.1)}*10 - (1 - x)*{step(8.2)}*10", 0.001),
        run(720, paths=16),
        "x",
        1 - 1 / np.e,
    ),
    "pulse-inside-a-function": (
        scalar("exp(-x - ((t - 33.33)/0.001)^2)*1000"),
        run(100, "reference"),
        "x",
        np.log(1 + np.pi**0.5),
    ),
    "runs-out": (scalar("-sqrt(x)", 0, 1, y="x + 1") | {"nonnegative": ["x"]}, run(3, "reference"), "y", 1),
    "pulse-without-noise": (scalar(PULSE), run(100, "reference", dt=1), "x", 1),
    "small-where-saved": (scalar("-x", 0, 1), run(20, save_at=[20]), "x", np.exp(-20)),
}


@pytest.mark.parametrize("name", KNOWN_MEANS)
def test_known_means(name):
    sde, settings, quantity, exact = KNOWN_MEANS[name]
    stats = mirrorflow.simulate(sde=sde, run=settings).stats[settings["methods"][0]][quantity]
    scale = np.sqrt(np.mean(stats.mean**2 + stats.std**2))
    assert abs(stats.mean[-1] - exact) <= 4 * stats.stderr[-1] + max(stats.stderr[-1] / 2, 0.01 * scale)


def test_the_spread_of_a_state_is_watched_too():
    stats = mirrorflow.simulate(sde=scalar("1000 - x", 1, 1000), run=run(1000, paths=4000)).stats
    assert stats["euler-maruyama"]["x"].std[20:].mean() == pytest.approx(0.5**0.5, rel=0.015)


@pytest.mark.parametrize(
    ("sde", "settings", "quantity", "exact"),
    [
        (OSCILLATOR | {"diffusion": [0, 0.01]}, run(10, dt=0.05), "E", 1.001),
        (scalar("0.05*x", "0.01*x", 1e6), run(1, "tamed-euler", dt=0.001), "x", 1e6 * np.exp(0.05)),
        (ROBERTSON, run(100, "tamed-euler", dt=0.1), "b", 6.15359e-6),
        (scalar("cos(2*pi*t) - 0.01*x"), run(200, dt=2), "x", 0),
    ],
)
def test_a_given_step_is_kept_and_its_error_shown(sde, settings, quantity, exact):
    result = mirrorflow.simulate(sde=sde, run=settings)
    method = result.summary["methods"][settings["methods"][0]]
    error = abs(result.stats[settings["methods"][0]][quantity].mean[-1] - exact)
    assert method["substeps"] == 1
    assert error / 2 < method["step_error"][quantity] < 2 * error
    assert f"[{method['step_error'][quantity]:.2g}]" in str(result)


SPRING = {"state": ["x", "v"], "x0": [1, 0], "drift": ["v", "-1e4*x"], "diffusion": [0, 1]}
LOGISTIC = scalar("100*x*(1 - x)", "0.001*x", 0.01)


@pytest.mark.parametrize(
    ("sde", "quantity"), [(SPRING, "x"), (LOGISTIC, "x"), (scalar("-1e4*x", 1, q="x^2"), "q")]
)
def test_what_implicit_euler_damps_away_has_no_small_error(sde, quantity):
    with pytest.warns(mirrorflow.MirrorflowWarning, match="too long to trust"):
        result = mirrorflow.simulate(sde=sde, run=run(20, "implicit-euler", dt=0.1))
    assert result.summary["methods"]["implicit-euler"]["step_error"][quantity] is None


def test_levels_that_damp_alike_have_not_settled():
    with pytest.raises(ValueError, match="damp that away"):
        mirrorflow.simulate(sde=LOGISTIC, run=run(1000, "implicit-euler"))
    stiff = {"state": ["x", "y"], "x0": [1, 0], "drift": ["-y", "1e7*(x - y)"], "diffusion": [0.01, 0]}
    stats = mirrorflow.simulate(sde=stiff, run=run(1, "implicit-euler")).stats["implicit-euler"]["x"]
    assert stats.mean[-1] == pytest.approx(1 / np.e, abs=0.005)


@pytest.mark.parametrize(
    ("method", "t1", "diffusion"),
    [("reference", 1e12, 0), ("euler-maruyama", 1e4, 0), ("implicit-euler", 1e3, "0.001*x")],
)
def test_times_saved_early_in_a_long_run_are_right(method, t1, diffusion):
    times = np.array([0.01, 0.1, 1, 10, t1])
    result = mirrorflow.simulate(
        sde=scalar("-x^2", diffusion, 1), run=run(t1, method, save_at=times.tolist(), paths=1)
    )
    np.testing.assert_allclose(result.stats[method]["x"].mean, 1 / (1 + times), atol=0.006)


def test_a_saved_time_that_no_substep_resolves_is_refused():
    with pytest.raises(ValueError, match=r"saved time t = 1 .* reference"):
        mirrorflow.simulate(sde=scalar("-x^2", 0, 1), run=run(1e8, "implicit-euler", save_at=[1, 1e8]))


def test_one_long_path_has_no_estimate_and_no_standard_error():
    Path("e.toml").write_text(
        '[sde]\nstate=["x"]\nx0=[0]\ndrift=["-x"]\ndiffusion=[1]\n[run]\ndt=0.01\nsteps=1000000\npaths=1'
    )
    cli("simulate", "e.toml", "--out", "o", "--no-report")
    assert json.loads(Path("o/summary.json").read_text())["methods"]["euler-maruyama"]["step_error"] is None
    stats = pd.read_csv("o/stats.csv")
    assert stats["stderr"].isna().all() and stats["std"].isna().all() and stats["mean"].notna().all()


def test_distances_are_the_methods_own():
    sde = scalar("1.01*x", "0.87*x", 0.5) | {"exact": ["0.5*exp((1.01 - 0.87^2/2)*t + 0.87*W1)"]}
    methods = ["euler-maruyama", "milstein", "srk"]
    compared = mirrorflow.compare(sde=sde, run=run(1, "reference", *methods))
    against_exact = mirrorflow.order(sde=sde, run=run(1, *methods, levels=2, budget=0))
    for name in methods:
        expected = against_exact.stats[name]["distance"].mean[-1]
        assert compared.stats[name]["distance"].mean[-1] == pytest.approx(expected, rel=0.15)


def test_a_distance_lost_in_the_references_error_is_a_bound():
    result = mirrorflow.compare(
        sde=scalar("x", "x", 1), run=run(1, "reference", "srk", dt=0.1), method={"reference": {"substeps": 1}}
    )
    assert (
        result.summary["methods"]["srk"]["distance_below"]
        > result.summary["methods"]["reference"]["own_distance"]
        > 0
    )
    assert "below" in str(result)


def test_a_pinned_process_is_compared():
    drift = "-x - 2*(x - 10*exp(10 - t))/(exp(2*(10 - t)) - 1)"
    result = mirrorflow.compare(sde=scalar(drift, 1), run={"t1": 10, "paths": 4000, "save_at": [0, 9, 10]})
    for name in result.methods:
        stats = result.stats[name]["x"]
        assert abs(stats.mean[1] - 10 * np.sinh(9) / np.sinh(10)) < 4 * stats.stderr[1] + 0.04


def test_the_kind_makes_a_reference():
    problem = {"problem": {"Q": [[1, 0], [0, 2]], "b": [1, 1]}, "noise": {"sigma": 0.1}}
    method = {"truth": {"kind": "reference"}, "reference": {"kind": "smd"}}
    settings = {"steps": 50, "methods": ["reference", "truth", "hybrid"]}
    named = mirrorflow.compare(problem, method=method, run=settings).stats
    plain = mirrorflow.compare(problem, run={"steps": 50, "methods": ["reference", "hybrid"]}).stats
    np.testing.assert_array_equal(named["hybrid"]["distance"].mean, plain["hybrid"]["distance"].mean)
    assert "distance" not in named["reference"]


def test_gaps_are_compared_like_with_like():
    stats = mirrorflow.compare(
        problem={"Q": [[1, 0], [0, 2]], "b": [1, 1]},
        noise={"sigma": 0.1},
        flow={"name": "mirror"},
        run={"steps": 50, "methods": ["hybrid", "sgd", "implicit"]},
    ).stats
    first = stats["hybrid"]
    for name, own, other in (("sgd", "gap", "gap_last"), ("implicit", "gap", "gap")):
        expected = stats[name][own].mean - first[other].mean
        np.testing.assert_allclose(stats[name]["gap_difference"].mean, expected, atol=1e-14)


def test_an_undefined_observable_is_counted_and_comes_first():
    Path("e.toml").write_text(
        '[sde]\nstate=["a","b","c","x"]\nx0=[1,1,1,1]\ndrift=[0,0,0,0]\ndiffusion=[0,0,0,1]\n'
        'observe={l="log(x)"}\n[run]\nt1=4'
    )
    table = cli("simulate", "e.toml", "--out", "o", "--no-report", status=4).stdout.splitlines()
    count = pd.read_csv("o/stats.csv").query("quantity == 'l'")["count"].iloc[-1]
    assert table[1].split()[:2] == ["method", "l"]
    assert 0 < count < 256 and f"of {count} paths" in table[2]
