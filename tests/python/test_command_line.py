import csv
import json
import os
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import tomllib
from conftest import PROGRAM, QUADRATIC, ROOT, cli, numbers

EXAMPLES = sorted(path.stem for path in (ROOT / "apps" / "examples").glob("*.toml"))


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_text())


def test_compare_writes_the_documented_files():
    done = cli("compare", "e.toml")
    assert done.stdout.endswith("Report: results/001/report.html\n")
    assert done.stderr == ""
    stats = pd.read_csv("results/001/stats.csv")
    assert ",".join(stats) == "method,step,t,quantity,mean,stderr,std,count,q05,q50,q95"
    assert list(stats.method.unique()) == ["reference", "implicit", "hybrid", "three-sequence"]
    paths = pd.read_csv("results/001/paths.csv")
    assert ",".join(paths) == (
        "method,path,step,t,x1,x2,y1,y2,p1,p2,objective,gap,energy,scaled_energy,distance,gap_difference"
    )
    x = paths[["x1", "x2"]].to_numpy()
    np.testing.assert_allclose(
        paths.objective, ((x @ [[2, 0.5], [0.5, 1]] / 2 - [1, -1]) * x).sum(1), atol=1e-13
    )
    for name in ("gap", "energy", "distance", "trajectories"):
        assert ElementTree.parse(f"results/001/figures/{name}.svg").getroot().tag.endswith("svg")
        assert Path(f"results/001/figures/{name}.pdf").read_bytes().startswith(b"%PDF")
    assert Path("results/001/report.html").read_text().count('src="data:image/svg') == 6
    assert cli("compare", "e.toml", "--quiet", "--no-report").stdout == ""
    assert sorted(os.listdir("results/002")) == ["experiment.toml", "paths.csv", "stats.csv", "summary.json"]


def test_statistics_are_those_of_the_paths():
    cli(
        "simulate",
        "e.toml",
        "--out",
        "o",
        "--no-report",
        "--set",
        "run.paths=75",
        "--set",
        "run.keep_paths=75",
    )
    gaps = pd.read_csv("o/paths.csv").query("step == 100").gap
    row = pd.read_csv("o/stats.csv").query("step == 100 and quantity == 'gap'").iloc[0]
    expected = [gaps.mean(), gaps.sem(), gaps.std(), 75, *gaps.quantile([0.05, 0.5, 0.95])]
    np.testing.assert_allclose(row.iloc[4:].astype(float), expected, rtol=1e-11)


def test_threads_and_the_resolved_experiment_give_the_same_bytes():
    for threads in (1, 2, 7):
        cli(
            "verify",
            "e.toml",
            "--out",
            threads,
            "--threads",
            threads,
            "--no-report",
            "--set",
            "run.paths=1000",
        )
    cli("verify", "1/experiment.toml", "--out", "again", "--no-report")
    assert numbers("1") == numbers("2") == numbers("7") == numbers("again")


def test_kept_increments_replay_a_path():
    methods = ("--set", 'run.methods=["hybrid", "implicit"]', "--no-report")
    cli("simulate", "e.toml", "--out", "a", "--set", "run.keep_increments=true", *methods)
    cli("simulate", "e.toml", "--out", "b", "--set", "run.increments=a/increments-3.csv", *methods)
    columns = ["x1", "y2", "gap"]
    first, second = pd.read_csv("a/paths.csv").query("path == 3"), pd.read_csv("b/paths.csv")
    np.testing.assert_allclose(first[columns], second[columns], atol=1e-12)


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_example_runs_as_its_first_line_says(name):
    text = cli("example", name).stdout
    Path("example.toml").write_text(text)
    said = text.splitlines()[0].rsplit("(", 1)[1]
    commands = [command for command in ("simulate", "compare", "verify", "order") if command in said]
    assert commands
    for command in commands:
        status = 1 if "violated" in said else 4 if "fail" in said else 0
        brief = ["--set", "run.budget=0.1"] if command == "order" else []
        done = cli(command, "example.toml", "--out", command, *brief, status=status)
        assert "gnuplot" not in done.stderr
        assert "nan" not in done.stdout.lower()
        # A value that is not finite is written as an empty cell, and only failed paths excuse one.
        stats = pd.read_csv(f"{command}/stats.csv")
        whole = [
            method for method, entry in summary(command)["methods"].items() if entry["failed_paths"] == 0
        ]
        stats = stats[stats.method.isin(whole)]
        assert len(stats) > 0 and stats.notna().all(axis=None)
        assert stats["count"].nunique() == 1


def test_exit_statuses():
    cli("verify", "e.toml", "--no-report")
    cli("verify", "e.toml", "--no-report", "--set", "run.steps=3", status=3)
    cli("verify", "e.toml", "--no-report", "--set", "claim.exponent=-5", status=1)
    assert "e.toml: run.paths is 0" in cli("verify", "e.toml", "--set", "run.paths=0", status=2).stderr
    assert 'did you mean "verify"' in cli("verfy", "e.toml", status=2).stderr
    assert "cannot read missing.toml" in cli("verify", "missing.toml", status=2).stderr
    assert sorted(os.listdir("results")) == ["001", "002", "003"]


def test_a_sweep_of_dt_keeps_the_equation():
    sweeps = ("--sweep", "run.dt=[0.2, 0.1]", "--sweep", "noise.sigma=[0.3, 1]")
    cli("compare", "e.toml", "--out", "s", *sweeps)
    points = [tomllib.loads(Path(f"s/point-00{k}/experiment.toml").read_text()) for k in (1, 2, 3, 4)]
    assert points[0]["flow"] == points[2]["flow"] != points[1]["flow"]
    assert len({(point["run"]["t0"], point["run"]["t1"]) for point in points}) == 1
    table = pd.read_csv("s/sweep.csv").query("method == 'hybrid' and quantity == 'gap'")
    assert list(table["run.dt"]) == [0.2, 0.2, 0.1, 0.1]
    assert Path("s/figures/sweep.svg").exists()
    cli("compare", "e.toml", "--out", "s", "--force", "--no-report", "--sweep", "run.seed=[1]")
    assert sorted(os.listdir("s")) == ["point-001", "summary.json", "sweep.csv"]
    assert "run.dt" in cli("compare", "e.toml", "--out", "t", "--sweep", "run.dt=[0.1, -1]", status=2).stderr
    assert not Path("t").exists()


def test_data_options():
    Path("d.csv").write_bytes(
        "\ufeffSurvey\r\n\r\n;Height;Age;Label\r\n0;1,5;30;no\r\n1;2,5;20;yes\r\n2;4;25;no\r\n3;3;41;yes\r\n".encode()
    )
    Path("e.toml").write_text(
        '[problem]\ndata = "d.csv"\ntarget = "age"\nfeatures = ["height"]\nintercept = true\n'
    )
    cli("simulate", "e.toml", "--out", "a", "--no-report")
    np.testing.assert_allclose(
        summary("a")["problem"]["optimum"], np.polyfit([1.5, 2.5, 4, 3], [30, 20, 25, 41], 1)
    )
    cli("simulate", "e.toml", "--out", "b", "--no-report", "--set", "problem.standardize=true")
    assert summary("b")["problem"]["L"] == pytest.approx(1)
    Path("e.toml").write_text('[problem]\nobjective = "logistic"\ndata = "d.csv"\nridge = 0.1\n')
    cli("simulate", "e.toml", "--out", "c", "--no-report")
    assert len(summary("c")["problem"]["optimum"]) == 2
    Path("d.csv").write_text("a,b,y\n1,7,0\n2,7,1\n")
    assert (
        '("b") is constant' in cli("simulate", "e.toml", "--set", "problem.standardize=true", status=2).stderr
    )


def test_a_missing_plotter_costs_only_the_figures():
    done = cli("compare", "e.toml", "--out", "o", env={"PATH": "/nonexistent"})
    assert "apt install gnuplot-nox" in done.stderr
    assert "three-sequence" in Path("o/report.html").read_text()
    assert all(numbers("o"))


def test_users_text_stays_text():
    name = "=1+`touch ran`'\"<script>@x{/y_z}\\'.system('touch ran').'"
    Path("<b>.toml").write_text(f"{QUADRATIC}[method.{json.dumps(name)}]\nkind = 'hybrid'\n")
    assert cli("compare", "<b>.toml", "--out", "o").stderr == ""
    assert not list(Path().rglob("ran"))
    page = Path("o/report.html").read_text()
    assert "<script>" not in page and "<b>" not in page
    assert "@x{/y_z}" in "".join(ElementTree.parse("o/figures/gap.svg").getroot().itertext())
    with open("o/stats.csv") as file:
        assert list(csv.DictReader(file))[-1]["method"] == "'" + name
    cli("compare", "o/experiment.toml", "--out", "again", "--no-report")
    assert numbers("o") == numbers("again")


def peak_memory(*settings):
    # A parent's own memory would count as its child's peak, so a small one runs it.
    words = [PROGRAM, "simulate", "e.toml", "--no-report", "--quiet", "--threads", "2"]
    words += [word for setting in settings for word in ("--set", setting)]
    return int(subprocess.run(["/usr/bin/time", "-f", "%M", *words], capture_output=True, check=True).stderr)


def test_memory_is_flat_in_paths_and_steps():
    # Short runs, since one that lasts until a checkpoint also holds a copy of its statistics.
    hybrid = ['run.methods=["hybrid"]', "run.save_steps=[0, 10]"]
    base = peak_memory(*hybrid, "run.paths=50000", "run.steps=10")
    # Each thread's heap grows until it has held a whole round of tiles, which takes some rounds.
    settled = peak_memory(*hybrid, "run.paths=1000000", "run.steps=10")
    assert peak_memory(*hybrid, "run.paths=4000000", "run.steps=10") < 1.1 * settled
    assert peak_memory(*hybrid, "run.paths=1000", "run.steps=20000") < 1.1 * base


def test_a_state_may_be_called_bound():
    Path("e.toml").write_text('[sde]\nstate = ["bound"]\nx0 = [1]\ndrift = [2]\n[run]\nt1 = 1\n')
    cli("simulate", "e.toml", "--out", "o", "--no-report")
    assert pd.read_csv("o/paths.csv").bound.iloc[-1] == pytest.approx(3)


def test_a_setting_that_no_method_reads_is_named():
    run = ["simulate", "e.toml", "--no-report", "--set", 'run.methods=["sgd"]']
    notes = cli(*run, "--sweep", "flow.s=[1, 100]", "--sweep", "noise.sigma=[1, 2]").stderr
    assert "every value of flow.s" in notes and "noise.sigma" not in notes
    assert "hybrid is not in run.methods" in cli(*run, "--set", "method.hybrid.s=3").stderr


@pytest.mark.parametrize(("volatility", "noted"), [(2.5, True), (0.25, False)])
def test_a_mean_that_a_few_paths_carry_is_named(volatility, noted):
    Path("e.toml").write_text(f'[sde]\nstate=["x"]\nx0=[1]\ndrift=[0]\ndiffusion=["{volatility}*x"]\n')
    notes = cli("simulate", "e.toml", "--no-report", "--set", "run.t1=4").stderr
    assert ("a few paths carry the last mean of x" in notes) == noted
