import json
import shutil
from pathlib import Path

import mirrorflow
import numpy as np
import pandas as pd
import pytest
import tomllib
from conftest import cli, numbers

BROWNIAN = '[sde]\nstate = ["x"]\nx0 = [0]\ndrift = [0]\ndiffusion = [1]\n[run]\nt1 = 1\ndt = 0.25\n'


def simulate(file: str, out: str, *more: str) -> str:
    return str(cli("simulate", file, "--out", out, "--no-report", *more).stderr)


@pytest.fixture
def project() -> Path:
    Path("project").mkdir()
    Path("project/d.csv").write_text("a,b,y\n1,0,1\n0,2,1\n1,1,3\n")
    Path("project/w.csv").write_text("0.1,0.2\n-0.3,0.1\n0.2,0.2\n")
    Path("project/e.toml").write_text(
        '[problem]\ndata = "d.csv"\n[noise]\nsigma = 1\n'
        '[run]\nsteps = 3\nincrements = "w.csv"\nmethods = ["hybrid"]\n'
    )
    return Path("project")


def test_results_move_with_their_data(project: Path) -> None:
    simulate("project/e.toml", "project/one")
    for out in ("project/sweep", "project/forced", "project/forced"):
        simulate("project/e.toml", out, "--sweep", "noise.sigma=[1,2]", "--force")
    mirrorflow.simulate("project/e.toml").save("project/from/python", report=False)
    project.rename("moved")
    for k, name in enumerate(["one", "sweep/point-002", "forced/point-001", "from/python"]):
        folder = f"moved/{name}"
        assert str(Path.cwd()) not in Path(folder, "experiment.toml").read_text()
        assert simulate(f"{folder}/experiment.toml", f"again-{k}") == ""
        assert numbers(f"again-{k}") == numbers(folder)


def test_links_to_data_and_to_results_are_followed(project: Path) -> None:
    Path("scratch/deep").mkdir(parents=True)
    (project / "d.csv").rename("scratch/d.csv")
    (project / "d.csv").symlink_to(Path("scratch/d.csv").resolve())
    (project / "far").symlink_to(Path("scratch/deep").resolve())
    simulate("project/e.toml", "project/far/one")
    simulate("project/far/one/experiment.toml", "project/two")
    project.rename("scratch/moved")
    simulate("scratch/moved/two/experiment.toml", "three")
    assert numbers("three") == numbers("scratch/deep/one")


@pytest.mark.parametrize(("name", "key"), [("d.csv", "problem.data"), ("w.csv", "run.increments")])
def test_a_changed_file_is_named(project: Path, name: str, key: str) -> None:
    simulate("project/e.toml", "one")
    (project / name).write_text((project / name).read_text().replace("2", "4"))
    note = simulate("one/experiment.toml", "two")
    assert key in note and f"{name} has changed" in note
    assert len(json.loads(Path("two/summary.json").read_text())["notes"]) == 1
    assert simulate("two/experiment.toml", "three") == ""


def test_saved_arrays_have_a_checksum_too() -> None:
    mirrorflow.simulate(problem={"data": (np.eye(2), [1, 2])}, run={"steps": 3}).save("one", report=False)
    shutil.move("one", "moved")
    assert simulate("moved/experiment.toml", "two") == ""
    with open("moved/data.csv", "a") as file:
        file.write("1,1,1\n")
    assert "data.csv has changed" in simulate("moved/experiment.toml", "three")


def test_keywords_act_on_a_saved_experiment_as_on_its_original() -> None:
    common = {"run": {"steps": 30, "methods": ["hybrid", "smd"]}, "problem": {"Q": [[200, 0], [0, 1]]}}
    saved = mirrorflow.simulate("e.toml").save("one", report=False) / "experiment.toml"
    expected = mirrorflow.simulate("e.toml", **common).paths_frame()
    for experiment in (saved, tomllib.loads(saved.read_text())):
        pd.testing.assert_frame_equal(mirrorflow.simulate(experiment, **common).paths_frame(), expected)


def test_a_saved_function_is_not_replaced_by_a_default() -> None:
    problem = {"objective": lambda x: (x**2).sum(1), "gradient": lambda x: 2 * x, "x0": [1], "ridge": 1}
    with pytest.warns(mirrorflow.MirrorflowWarning) as notes:
        mirrorflow.simulate(problem=problem, run={"steps": 3}).save("one", report=False)
    assert any("ridge has no effect" in str(note.message) for note in notes)
    assert "calling program" in cli("simulate", "one/experiment.toml", status=2).stderr


@pytest.mark.parametrize("key", ["problem.objective", "sde.drift", "method.mine.update"])
@pytest.mark.filterwarnings("ignore::mirrorflow.MirrorflowWarning")
def test_a_saved_function_is_refused_for_what_it_is_unless_it_is_given_again(key: str) -> None:
    tables = {
        "problem.objective": {
            "problem": {"objective": lambda x: (x**2).sum(1), "gradient": lambda x: 2 * x, "x0": [1]}
        },
        "sde.drift": {"sde": {"drift": lambda t, x: -x, "x0": [1]}},
        "method.mine.update": {
            "problem": {"Q": [[1]], "b": [1]},
            "method": {"mine": {"step": lambda step: (step.x - step.G(step.x) / 9, step.y)}},
        },
    }[key]
    saved = mirrorflow.simulate(tables, run={"dt": 0.1, "steps": 3}).save("one", report=False)
    message = cli("simulate", "one/experiment.toml", status=2).stderr
    assert key in message and "had a Python function" in message
    again = mirrorflow.simulate("one/experiment.toml", **tables).save("two", report=False)
    assert numbers(again) == numbers(saved)


def test_a_python_method_changes_no_other_and_its_increments_replay() -> None:
    tables = {"problem": {"synthetic": {"n": 20, "d": 6}}, "noise": {"sigma": 1}}
    run = {"steps": 10, "methods": ["hybrid"], "keep_increments": True}
    beside = {"method": {"mine": {"step": lambda step: (step.x - step.G(step.x) / 9, step.y)}}}
    alone = mirrorflow.simulate(tables, run=run)
    among = mirrorflow.simulate(tables, run=run | {"methods": ["hybrid", "mine"]}, **beside)
    among.save("one", report=False)
    replayed = mirrorflow.simulate(tables, run=run | {"increments": "one/increments-0.csv"})
    for other in (among, replayed):
        np.testing.assert_allclose(other.paths["hybrid"]["x2"][0], alone.paths["hybrid"]["x2"][0], atol=1e-12)


def test_the_kept_increments_of_a_later_window_are_fresh_and_its_own() -> None:
    Path("e.toml").write_text(BROWNIAN + "keep_increments = true\n")
    simulate("e.toml", "first")
    cli("simulate", "e.toml", "--out", "second", "--set", "run.t0=1", "--set", "run.t1=2")
    first, second = (np.loadtxt(f"{folder}/increments-1.csv") for folder in ("first", "second"))
    assert (first != second).all()
    np.testing.assert_allclose(np.diff(pd.read_csv("second/paths.csv").query("path == 1").x), second)
    assert "seed 0." in Path("second/report.html").read_text()
