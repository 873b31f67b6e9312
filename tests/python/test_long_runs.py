import json
import os
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import PROGRAM, QUADRATIC, cli, numbers

LONG = ["verify", "e.toml", "--no-report", "--quiet", "--threads", "1", "--set", "run.paths=1500"]
LONG += ["--set", 'run.methods=["reference", "hybrid"]']
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self,tcp"]
MPIRUN += ["--mca", "btl_tcp_if_include", "lo", "--mca", "oob_tcp_if_include", "lo"]

needs_mpi = pytest.mark.skipif(not shutil.which("mpirun"), reason="MPI is optional")


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    """The words of a run that lasts well past its first checkpoint on any machine, and its numbers."""
    folder = tmp_path_factory.mktemp("unbroken")
    (folder / "e.toml").write_text(QUADRATIC)
    cli(*LONG, "--set", "run.steps=3000", "--out", "trial", cwd=folder)
    methods = json.loads((folder / "trial" / "summary.json").read_text())["methods"]
    seconds = sum(method["seconds"] for method in methods.values())
    words = [*LONG, "--set", f"run.steps={round(3000 * 8 / seconds)}"]
    cli(*[word for word in words if word not in ("--threads", "1")], "--out", "o", cwd=folder)
    return words, numbers(folder / "o")


def wait_for(path, process):
    deadline = time.monotonic() + 60
    while not Path(path).exists():
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_resume_ends_with_the_same_bytes(stop, unbroken):
    words, expected = unbroken
    with subprocess.Popen([PROGRAM, *words, "--out", "o"]) as process:
        wait_for("o/checkpoint.bin", process)
        assert "another run is writing" in cli("simulate", "e.toml", "--out", "o", "--force", status=2).stderr
        process.send_signal(stop)
    assert process.returncode == (-stop if stop == signal.SIGKILL else 128 + stop)
    assert not Path("o/stats.csv").exists()

    assert "--resume" in cli(*words, "--out", "o", status=2).stderr
    assert (
        "another experiment" in cli(*words, "--out", "o", "--resume", "--set", "run.seed=1", status=2).stderr
    )
    shutil.copytree("o", "damaged")
    Path("damaged/checkpoint.bin").write_bytes(Path("o/checkpoint.bin").read_bytes()[:-9])
    assert "damaged" in cli(*words, "--out", "damaged", "--resume", status=2).stderr

    # Another number of threads or ranks may finish it.
    rest = [word for word in words if word not in ("--threads", "1")] + ["--out", "o", "--resume"]
    launcher = [*MPIRUN, "-n", "2"] if stop == signal.SIGTERM and shutil.which("mpirun") else []
    subprocess.run([*launcher, PROGRAM, *rest], check=True, timeout=120)
    assert numbers("o") == expected
    assert sorted(os.listdir("o")) == ["experiment.toml", "paths.csv", "stats.csv", "summary.json"]


def test_resume_refuses_changed_data():
    Path("d.csv").write_text("1,2\n2,1\n3,5\n")
    Path("e.toml").write_text("[problem]\ndata='d.csv'\n[run]\nsteps=1e10\nmethods=['hybrid']")
    with subprocess.Popen([PROGRAM, "simulate", "e.toml", "--out", "o"]) as process:
        wait_for("o/checkpoint.bin", process)
        process.terminate()
    Path("d.csv").write_text("1,2\n2,1\n3,6\n")
    assert "the data has changed" in cli("simulate", "e.toml", "--out", "o", "--resume", status=2).stderr


@needs_mpi
@pytest.mark.parametrize("ranks", [2, 3])
def test_ranks_give_the_bytes_of_one_process(ranks):
    words = ["compare", "e.toml", "--no-report", "--set", "run.paths=3000", "--set", "run.keep_paths=300"]
    cli(*words, "--out", "one")
    launch = [*MPIRUN, "-n", str(ranks), PROGRAM, *words, "--out", "many"]
    done = subprocess.run(launch, capture_output=True, text=True, check=True, timeout=120)
    assert done.stdout.count("Results: many") == 1
    assert numbers("one") == numbers("many")
    # Now only rank 0 meets an error: the folder is taken.
    assert subprocess.run(launch, capture_output=True, timeout=120).returncode == 2


@needs_mpi
def test_an_error_on_another_rank_ends_all():
    launch = [
        *MPIRUN,
        "-n",
        "1",
        PROGRAM,
        "compare",
        "e.toml",
        ":",
        "-n",
        "1",
        PROGRAM,
        "compare",
        "gone.toml",
    ]
    done = subprocess.run(launch, capture_output=True, text=True, timeout=120)
    assert done.returncode == 2 and "cannot read gone.toml" in done.stderr


def test_force_replaces_only_the_products_files():
    cli("compare", "e.toml", "--out", "o")
    Path("o/notes.txt").write_text("mine")
    Path("o/figures/mine.svg").write_text("mine")
    assert "not empty" in cli("compare", "e.toml", "--out", "o", status=2).stderr
    assert "another experiment" in cli("simulate", "e.toml", "--out", "o", "--resume", status=2).stderr
    cli("simulate", "e.toml", "--out", "o", "--force", "--no-report")
    assert os.listdir("o/figures") == ["mine.svg"]
    assert Path("o/notes.txt").exists() and not Path("o/report.html").exists()

    os.mkdir("own")
    shutil.copy("e.toml", "own/experiment.toml")
    assert (
        "a file of yours" in cli("compare", "own/experiment.toml", "--out", "own", "--force", status=2).stderr
    )
    assert Path("own/experiment.toml").read_text() == Path("e.toml").read_text()


def limited(kind, amount):
    return lambda: resource.setrlimit(kind, (amount, amount))


def test_a_failed_write_leaves_earlier_results():
    cli("compare", "e.toml", "--out", "o", "--no-report")
    before = numbers("o")
    again = ("compare", "e.toml", "--out", "o", "--force", "--set", "run.seed=1")
    assert "cannot write" in cli(*again, status=2, preexec_fn=limited(resource.RLIMIT_FSIZE, 300_000)).stderr
    assert numbers("o") == before
    assert len(os.listdir("o")) == 4
    assert "cannot make the folder" in cli("compare", "e.toml", "--out", "e.toml/o", status=2).stderr


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (["run.steps=1e15"], "run.steps"),
        (["run.paths=1e15"], "run.paths"),
        (["run.dt=1e-300", "run.t1=1"], "steps"),
        (["run.steps=1e9", "run.save_every=1"], "the limit is"),
        (["run.steps=2e6", "run.save_every=1"], "memory"),
        (["run.paths=1e6", "run.keep_paths=1e6"], "keep_paths"),
        (["flow.s=" + "t+" * 6000 + "1"], "the limit is"),
        (["flow.s=" + "(" * 500 + "t" + ")" * 500], "nesting"),
        (["problem={synthetic={n=1e6,d=1e4}}"], "memory"),
        (["problem={synthetic={n=2,d=1e7}}"], "memory"),
        (["problem={synthetic={n=2,d=1e9}}"], "problem.synthetic.d"),
    ],
)
def test_limits_refuse_within_caps_on_memory_and_time(settings, words):
    def caps():
        limited(resource.RLIMIT_AS, 2**30)()
        limited(resource.RLIMIT_CPU, 5)()

    arguments = [word for setting in settings for word in ("--set", setting)]
    message = cli("compare", "e.toml", *arguments, status=2, preexec_fn=caps).stderr
    assert words in message and "out of memory" not in message


def test_the_jacobians_of_implicit_euler_are_counted_before_the_work():
    Path("e.toml").write_text(
        '[problem]\nsynthetic = { n = 10, d = 2000 }\ngeometry = "simplex"\n[noise]\nsigma = 1\n'
        '[run]\nmethods = ["implicit-euler"]'
    )
    done = cli("simulate", "e.toml", status=2, preexec_fn=limited(resource.RLIMIT_AS, 2**31))
    assert "the state of this run needs" in done.stderr
