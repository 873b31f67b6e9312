import json
import os
import shutil
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, cli, numbers

RELEASED = ROOT / "tests" / "released" / "0.1.0"
OLD_CHECKPOINT = (RELEASED / "interrupted" / "checkpoint.bin").read_bytes()
SWEEP = ["compare", "flow.toml", "--sweep", "noise.sigma=[0.1,1]", "--no-report"]
COMMANDS = {
    "verify": ["verify", "flow.toml", "--no-report"],
    "order": ["order", "sde.toml", "--set", "run.paths=64", "--no-report"],
    "sweep": SWEEP,
}


@pytest.fixture(autouse=True)
def copy_of_release(in_empty_folder: None) -> None:
    shutil.copytree(RELEASED, ".", dirs_exist_ok=True)
    # As if just written: a checkout's dates are arbitrary.
    written = time.time() - 100
    for path in Path().rglob("*"):
        os.utime(path, (written, written))


def names_in(folder: str) -> set[str]:
    return {str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file()}


def summary(folder: str) -> dict:
    return json.loads(Path(folder, "summary.json").read_text())


@pytest.mark.parametrize("folder", ["verify", "order", "sweep/point-001", "sweep/point-002"])
def test_a_stored_experiment_gives_the_stored_numbers(folder: str) -> None:
    stored = summary(folder)
    cli(stored["command"], f"{folder}/experiment.toml", "--out", "new", "--no-report")
    assert summary("new")["format"] == stored["format"]
    if "problem" in stored:
        for key in ("L", "optimum", "optimal_value"):
            np.testing.assert_allclose(summary("new")["problem"][key], stored["problem"][key], atol=1e-13)

    # Distances and ledgers rest on the reference, whose steps a release may choose better.
    keys = ["method", "step", "quantity"]
    old, new = (pd.read_csv(f"{name}/stats.csv").set_index(keys) for name in (folder, "new"))
    old = old.query("method != 'reference' and quantity in ['gap', 'energy', 'x']")
    assert len(old) >= 30
    np.testing.assert_allclose(
        new.loc[old.index, ["mean", "std"]], old[["mean", "std"]], rtol=1e-7, atol=1e-10
    )


@pytest.mark.parametrize("folder", COMMANDS)
def test_force_replaces_stored_results_and_resume_does_not_mistake_them(folder: str) -> None:
    before = names_in(folder)
    other = [*COMMANDS[folder], "--set", "run.seed=5", "--out", folder]
    assert "add --force" in cli(*other, "--resume", status=2).stderr
    Path(folder, "notes.txt").write_text("mine")
    cli(*COMMANDS[folder], "--out", folder, "--force")
    assert names_in(folder) == before | {"notes.txt"}
    assert summary(folder)["version"] != "0.1.0"


def test_force_removes_the_stored_files_that_it_does_not_replace() -> None:
    cli("simulate", "e.toml", "--out", "sweep", "--force", "--no-report")
    assert sorted(os.listdir("sweep")) == ["experiment.toml", "paths.csv", "stats.csv", "summary.json"]


def test_a_stored_experiment_runs_in_place_unless_it_was_edited() -> None:
    in_place = ["--force", "--no-report", "--out"]
    cli("order", "order/experiment.toml", *in_place, "order")
    saved = Path("verify/experiment.toml")
    edited = saved.read_text().replace("steps = 200", "steps = 300")
    saved.write_text(edited)
    for source in (saved, "flow.toml"):
        assert "has changed" in cli("verify", source, *in_place, "verify", status=2).stderr
    assert saved.read_text() == edited


def test_resume_keeps_an_older_checkpoint_aside_and_starts_again() -> None:
    words = ["simulate", "long.toml", "--set", "run.steps=100", "--no-report", "--quiet"]
    cli(*words, "--out", "fresh")
    for kept in ("checkpoint-0.1.0.bin", "checkpoint-0.1.0-2.bin"):
        Path("interrupted/checkpoint.bin").write_bytes(OLD_CHECKPOINT)
        note = cli(*words, "--out", "interrupted", "--resume").stderr
        assert "from the beginning" in note and kept in note
        assert Path("interrupted", kept).read_bytes() == OLD_CHECKPOINT
        assert numbers("interrupted") == numbers("fresh")


def test_resume_keeps_an_older_sweeps_checkpoints_aside() -> None:
    cli(*SWEEP, "--out", "fresh")
    # It was interrupted in its second point.
    shutil.copytree("sweep/point-001", "interrupted/point-001")
    os.mkdir("interrupted/point-002")
    Path("interrupted/point-002/checkpoint.bin").write_bytes(OLD_CHECKPOINT)
    assert "those of the points" in cli(*SWEEP, "--out", "interrupted", "--resume").stderr
    kept = {"checkpoint-0.1.0.bin", "point-002/checkpoint-0.1.0.bin"}
    assert names_in("interrupted") == names_in("fresh") | kept
    for point in ("point-001", "point-002"):
        assert numbers(f"interrupted/{point}") == numbers(f"fresh/{point}")


def test_a_later_releases_checkpoint_is_refused() -> None:
    later = OLD_CHECKPOINT.replace(b" 0.1.0/", b" 10.0.0/", 1)
    Path("interrupted/checkpoint.bin").write_bytes(later)
    words = ["simulate", "e.toml", "--out", "interrupted", "--no-report"]
    assert "another build (10.0.0" in cli(*words, "--resume", status=2).stderr
    assert Path("interrupted/checkpoint.bin").read_bytes() == later
    cli(*words, "--force")


def test_a_stored_experiment_that_is_not_convex_keeps_its_gap() -> None:
    first_line = Path("verify/experiment.toml").read_text().splitlines()[0]
    problem = "[problem]\nf = 'u^4 - 2*u^2 + 0.3*u'\nvariables = ['u']\nx0 = [0.2]\n"
    Path("wells.toml").write_text(f"{first_line}\n{problem}[run]\nmethods = ['hybrid']\nsteps = 20\n")
    cli("simulate", "wells.toml", "--out", "new", "--no-report")
    assert "gap" in set(pd.read_csv("new/stats.csv").quantity)
    assert summary("new")["problem"]["optimum"] == pytest.approx([0.96014956])
    assert "local minimum" in summary("new")["notes"][0]
