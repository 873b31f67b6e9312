"""Compiled steps change nothing but the time, whatever the compiler and the cache are like."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import mirrorflow
import numpy as np
import pytest
from conftest import PROGRAM, cli, numbers
from test_long_runs import MPIRUN, wait_for

WELL = """[sde]
state = ["secret_name"]
x0 = [1]
drift = ["1.23456*secret_name - secret_name^3"]
diffusion = [0.7]
[run]
methods = ["euler-maruyama"]
dt = 1e-3
paths = 3
"""


@pytest.fixture(autouse=True)
def own_cache(in_empty_folder, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").absolute()))
    Path("tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(Path("tmp").absolute()))
    Path("e.toml").write_text(WELL)


def words_for(steps):
    ends = ["--set", f"run.steps={steps}", "--set", f"run.save_steps=[{steps // 3}, {steps}]"]
    return ["simulate", "e.toml", "--no-report", "--quiet", "--out", "o", *ends]


def simulate(mode, steps=100_000, *more, status=0, **variables):
    shutil.rmtree("o", ignore_errors=True)
    done = cli(
        *words_for(steps), *more, status=status, env={**os.environ, "MIRRORFLOW_COMPILE": mode, **variables}
    )
    return done.stderr if status else numbers("o")


def libraries(folder="cache"):
    return sorted(Path(folder).glob("*/*.so"))


def test_a_long_run_changes_over_and_a_short_one_compiles_nothing():
    simulate("auto", 100)
    assert not list(Path("cache").glob("*/*"))
    assert simulate("auto", 6_000_000) == simulate("never", 6_000_000)
    deadline = time.monotonic() + 60
    while list(Path("cache").glob("*/*.cpp")) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert libraries()
    assert Path("cache/mirrorflow").stat().st_mode & 0o077 == 0


def test_a_run_needs_no_compiler():
    expected = simulate("never", 2_000_000)
    for compiler in ("no-such-compiler", "false"):
        assert simulate("auto", 2_000_000, MIRRORFLOW_COMPILER=compiler) == expected
        assert compiler in simulate("always", status=2, MIRRORFLOW_COMPILER=compiler)
    assert "auto, never or always" in simulate("yes", status=2)


def test_the_compiler_sees_no_name_or_constant_and_other_constants_need_none():
    spy = Path("spy").absolute()
    spy.write_text(
        '#!/bin/sh\nfor word; do case $word in *.cpp) cat "$word" >>seen;; esac; done\nexec c++ "$@"\n'
    )
    spy.chmod(0o755)
    assert simulate("always", MIRRORFLOW_COMPILER=str(spy)) == simulate("never")
    seen = Path("seen").read_text()
    assert "void steps" in seen and "secret" not in seen and "23456" not in seen
    Path("e.toml").write_text(WELL.replace("1.23456", "0.9"))
    assert simulate("always", MIRRORFLOW_COMPILER=str(spy)) == simulate("never")
    assert Path("seen").read_text() == seen


def test_a_shared_or_damaged_cache_is_not_trusted():
    expected = simulate("always")
    for library in libraries():
        library.write_bytes(library.read_bytes()[:5000])
    assert simulate("always") == expected
    assert not libraries("tmp")
    Path("cache/mirrorflow").chmod(0o777)
    assert simulate("always") == expected
    assert libraries("tmp")
    next(Path("tmp").glob("mirrorflow-cache-*")).chmod(0o777)
    assert simulate("auto") == expected
    assert "no private folder" in simulate("always", status=2)


def test_an_error_in_a_python_function_passes_through_compiled_steps(monkeypatch):
    def drift(t, x):
        if t > 0.7:
            raise KeyError("too late")
        return -x

    monkeypatch.setenv("MIRRORFLOW_COMPILE", "always")
    run = {"methods": ["euler-maruyama"], "dt": 1e-4, "steps": 10_000, "save_steps": [10_000], "paths": 1}
    with pytest.raises(KeyError, match="too late"):
        mirrorflow.simulate(sde={"x0": [1.0], "drift": drift}, run=run)
    assert libraries()


@pytest.mark.parametrize("features", [20, 600])
def test_mini_batches_resume_with_the_same_bytes(features):
    rng = np.random.default_rng(features)
    rows = [sorted({*rng.integers(1, features, 17), features}) for _ in range(100)]
    lines = [f"{rng.choice([-1, 1])} " + " ".join(f"{j}:{rng.normal():.3f}" for j in row) for row in rows]
    Path("d.svm").write_text("\n".join(lines))
    Path("e.toml").write_text(
        '[problem]\ndata = "d.svm"\nobjective = "logistic"\nridge = 0.01\n[noise]\nbatch = 1\n'
        '[run]\nmethods = ["three-sequence", "sgd"]\npaths = 5\n'
    )
    steps = 2_000_000
    expected = simulate("always", steps)
    shutil.rmtree("o")
    # Interpreted and on one thread, it is sure to be under way when the signal comes.
    slow = {**os.environ, "MIRRORFLOW_COMPILE": "never"}
    with subprocess.Popen([PROGRAM, *words_for(steps), "--threads", "1"], env=slow) as process:
        wait_for("o", process)
        time.sleep(0.4)
        process.terminate()
    assert Path("o/checkpoint.bin").exists()
    launcher = [*MPIRUN, "-n", "2"] if shutil.which("mpirun") else []
    subprocess.run([*launcher, PROGRAM, *words_for(steps), "--resume"], check=True, timeout=120)
    assert numbers("o") == expected
