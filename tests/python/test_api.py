import _thread
import os
import threading
import warnings
from pathlib import Path

import mirrorflow
import numpy as np
import pandas as pd
import pytest
from conftest import cli, numbers

Q = np.array([[2.0, 0.5], [0.5, 1.0]])
B = np.array([1.0, -1.0])
TABLES = {
    "problem": {"Q": Q, "b": B, "geometry": "ball", "radius": 1},
    "noise": {"sigma": 0.3},
    "run": {"steps": np.int64(100)},
}


@pytest.mark.parametrize("command", ["simulate", "compare", "verify", "order"])
def test_python_and_the_command_line_agree(command):
    brief = {"run": {"budget": 0.1}} if command == "order" else {}
    results = [getattr(mirrorflow, command)(source, **brief) for source in (Path("e.toml"), TABLES)]
    assert os.listdir() == ["e.toml"]
    cli(command, "e.toml", "--out", "cli", "--no-report", *(["--set", "run.budget=0.1"] if brief else []))
    for k, result in enumerate(results):
        assert numbers(result.save(f"py{k}", report=False)) == numbers("cli")


def test_arrays_and_frames_hold_what_the_files_do():
    result = mirrorflow.compare("e.toml", run={"paths": 40})
    folder = result.save("o")
    for frame, name, keys in [
        (result.stats_frame(), "stats.csv", ["method", "quantity", "step"]),
        (result.paths_frame(), "paths.csv", ["method", "path", "step"]),
    ]:
        written = pd.read_csv(folder / name)
        pair = [table.sort_values(keys, ignore_index=True) for table in (frame, written)]
        pd.testing.assert_frame_equal(*pair, check_dtype=False, rtol=1e-13, atol=0)
    assert result.paths["hybrid"]["x1"].shape == (8, len(result.t))
    assert result.stats["hybrid"]["gap"].paths[-1] == 40
    assert "three-sequence" in repr(result)
    assert result._repr_html_().count("data:image/svg") == 6
    with pytest.raises(ValueError, match="not empty"):
        result.save("o")


def test_a_large_matrix_gives_what_its_lists_do():
    factor = np.random.default_rng(0).normal(size=(40, 50))
    q = factor @ factor.T

    def simulate(matrix, *source):
        problem = {"Q": matrix, "b": np.ones(len(matrix)), "geometry": "simplex"}
        return mirrorflow.simulate(*source, problem=problem, run={"steps": 5, "methods": ["hybrid"]})

    folder = simulate(q).save("array", report=False)
    assert numbers(folder) == numbers(simulate(q.tolist()).save("lists", report=False))
    cli("simulate", folder / "experiment.toml", "--out", "again", "--no-report")
    assert numbers("again") == numbers(folder)

    Path("large.toml").write_text("[problem]\nQ = " + str((2 * q).tolist()))
    assert numbers(simulate(q, "large.toml").save("override", report=False)) == numbers(folder)
    assert len(simulate(Q, "large.toml").summary["problem"]["optimum"]) == 2
    q[2, 4] = np.nan
    with pytest.raises(ValueError, match=r"problem.Q\[3\]\[5\] is nan"):
        simulate(q)


def test_data_comes_as_arrays_or_frames():
    rng = np.random.default_rng(0)
    a, y = rng.normal(size=(30, 3)), rng.normal(size=30)
    frame = pd.DataFrame({"name": ["x"] * 30, "u": a[:, 0], "y": y, "v": a[:, 1], "w": a[:, 2]})
    for problem in [
        {"data": (a, y)},
        {"data": np.column_stack([a, y])},
        {"data": frame, "target": "y", "features": ["u", "v", "w"]},
    ]:
        result = mirrorflow.simulate(problem=problem)
        np.testing.assert_allclose(result.summary["problem"]["optimum"], np.linalg.lstsq(a, y, rcond=None)[0])
        result.save("py", force=True, report=False)
        cli("simulate", "py/experiment.toml", "--out", "cli", "--force", "--no-report")
        assert numbers("py") == numbers("cli")
    with pytest.raises(ValueError, match='row 1, column 1 \\("name"\\)'):
        mirrorflow.simulate(problem={"data": frame})


def test_bad_input_has_the_command_lines_message():
    Path("e.toml").write_text("[problem]\nQ = [[1]]\nradius = 2\ngeometry = 'bal'")
    with pytest.raises(ValueError) as raised:
        mirrorflow.compare("e.toml")
    assert cli("compare", "e.toml", status=2).stderr == f"error: {raised.value}\n"
    with pytest.raises(ValueError, match='did you mean "noise"'):
        mirrorflow.compare(TABLES, nosie={"sigma": 1})
    with pytest.warns(mirrorflow.MirrorflowWarning, match="too long"):
        mirrorflow.simulate(TABLES, flow={"s": 0.01}, run={"dt": 1, "methods": ["hybrid"]})


def test_an_objective_may_be_python():
    common = {"noise": {"sigma": [0.3, 0.2]}, "run": {"steps": 100}}
    functions = {"objective": lambda x: ((x @ Q / 2 - B) * x).sum(1), "gradient": lambda x: x @ Q - B}
    with pytest.warns(mirrorflow.MirrorflowWarning, match="estimate"):
        own = mirrorflow.verify(problem=functions | {"x0": [0, 0]}, **common)
    built_in = mirrorflow.verify(problem={"Q": Q, "b": B}, **common)
    assert own.verdict == "holds"
    np.testing.assert_allclose(own.paths["implicit"]["x1"], built_in.paths["implicit"]["x1"], atol=1e-7)


@pytest.mark.parametrize(
    ("formulas", "function"),
    [
        (["0.3*u", "0.5"], lambda t, x: x * [0.3, 0] + [0, 0.5]),
        ([["u", 0, 1], ["t", "v", 0]], lambda t, x: np.array([[[u, 0, 1], [t, v, 0]] for u, v in x])),
    ],
)
def test_an_sde_may_be_python(formulas, function):
    common, run = {"state": ["u", "v"], "x0": [1, 0]}, {"t1": 1, "dt": 0.1}
    typed = mirrorflow.simulate(sde=common | {"drift": ["v", "-u"], "diffusion": formulas}, run=run)
    own = mirrorflow.simulate(
        sde=common | {"drift": lambda t, x: x[:, ::-1] * [1, -1], "diffusion": function}, run=run
    )
    np.testing.assert_allclose(
        own.paths["euler-maruyama"]["v"], typed.paths["euler-maruyama"]["v"], atol=1e-13
    )


def test_a_step_may_be_python():
    kept = []

    def hybrid(step):
        kept.append(step)
        p = (1 - step.theta) * step.x + step.theta * step.mirror(step.y)
        return p, step.y - step.a / step.S * step.G(p)

    result = mirrorflow.verify(TABLES, method={"mine": {"step": hybrid}}, run={"methods": ["hybrid", "mine"]})
    assert result.summary["methods"]["mine"]["checks"]["balance"]["status"] == "holds"
    np.testing.assert_allclose(
        result.paths["mine"]["remainder"], result.paths["hybrid"]["remainder"], atol=1e-9
    )
    with pytest.raises(ValueError, match="has ended"):
        kept[0].mirror(kept[0].y)


@pytest.mark.parametrize("threads", [1, 4])
def test_exceptions_come_back_as_they_were_raised(threads):
    class Mine(Exception):
        pass

    def drift(t, x):
        if t > 0.5:
            raise Mine("from the drift")
        return -x

    sde, run = {"x0": [1], "drift": drift, "diffusion": lambda t, x: x}, {"t1": 1, "paths": 2000, "dt": 0.1}
    with pytest.raises(Mine, match="from the drift") as raised:
        mirrorflow.simulate(sde=sde, run=run, threads=threads)
    assert raised.traceback[-1].name == "drift"
    with pytest.raises(ValueError, match="the drift has the shape"):
        mirrorflow.simulate(sde=sde | {"drift": lambda t, x: x.sum(1)}, run=run, threads=threads)


def test_a_run_frees_the_interpreter_shows_progress_and_can_be_interrupted(capsys):
    # The timer's thread can fire only if the run lets go of the interpreter.
    threading.Timer(1, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        mirrorflow.simulate(TABLES, run={"steps": 10**10, "methods": ["hybrid"]}, progress=True)
    assert "0% simulating" in capsys.readouterr().err


def test_a_method_given_as_a_keyword_joins_those_of_the_experiment():
    experiment = {"problem": {"Q": [[1]]}, "method": {"first": {"kind": "hybrid"}}}
    result = mirrorflow.simulate(experiment, method={"second": {"kind": "smd"}})
    assert result.methods == ["reference", "first", "second"]


def test_the_search_calls_python_functions_quietly_and_passes_over_what_they_refuse():
    def gradient(x):
        if np.abs(x).max() > 1e5:
            raise ValueError("too far")
        return 2 / (1 + np.exp(-2 * x)) - 1

    problem = {
        "objective": lambda x: np.logaddexp(x, -x).sum(axis=1),
        "gradient": gradient,
        "x0": [1.0],
        "L": 1,
    }

    def verdict(weight):
        energy = f"{weight}*k*gap(x) + L/2*norm(x - optimum)^2"
        method = {"m": {"update": ["x = x - G(x)/L"], "energy": energy}}
        with warnings.catch_warnings():
            warnings.simplefilter("error", RuntimeWarning)
            return mirrorflow.verify(
                problem=problem, method=method, run={"methods": ["m"], "steps": 20}
            ).verdict

    assert verdict(1) == "holds"
    assert verdict(1.05) == "violated"
