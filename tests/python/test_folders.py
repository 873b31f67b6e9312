import os
import resource
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import pytest
from conftest import PROGRAM, cli, numbers

QUICK = ["--quiet", "--set", "run.paths=8", "--set", "run.steps=10", "--set", "run.methods=['hybrid']"]
RUN = ["simulate", "e.toml", "--out", "o", *QUICK]
PLAIN = [*RUN, "--no-report"]
SWEEP = [*PLAIN, "--sweep", "run.keep_paths=[1, 8]"]
ENDLESS = ["--set", "run.steps=1e10"]


def contents(folder: str = "o") -> dict[str, bytes | None]:
    return {str(path): path.read_bytes() if path.is_file() else None for path in Path(folder).rglob("*")}


def refused(*words: str, **options: object) -> str:
    """The message of a run that must leave the folder exactly as it was."""
    before = contents()
    message: str = cli(*words, status=2, **options).stderr
    assert contents() == before
    return message


def limited(kind: int, amount: int) -> Callable[[], None]:
    return lambda: resource.setrlimit(kind, (amount, amount))


def wait_until(condition: Callable[[], bool], process: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.005)


def catches_sigint(process: subprocess.Popen[bytes]) -> bool:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return bool(int(status.split("SigCgt:")[1].split()[0], 16) >> (signal.SIGINT - 1) & 1)


def interrupt(*words: str) -> None:
    with subprocess.Popen([PROGRAM, *words, "--threads", "1"]) as process:
        wait_until(lambda: catches_sigint(process), process)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 128 + signal.SIGINT


@pytest.mark.parametrize("option", ["--resume", "--force"])
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("figures/gap.pdf", RUN),
        ("figures", RUN),
        ("report.html", RUN),
        ("order.csv", ["order", *PLAIN[1:]]),
        ("increments-0.csv", [*PLAIN, "--set", "run.keep_increments=true"]),
        ("stats.csv", PLAIN),
        ("summary.json", PLAIN),
        ("checkpoint.bin", PLAIN),
        ("sweep.csv", SWEEP),
        ("point-002", SWEEP),
        ("point-002/paths.csv", SWEEP),
        ("point-002/checkpoint.bin", SWEEP),
    ],
)
def test_a_file_of_the_users_is_never_replaced(name: str, words: list[str], option: str) -> None:
    Path("o", name).parent.mkdir(parents=True)
    Path("o", name).write_text("mine")
    assert f"o/{name}, which is a file of yours" in refused(*words, option)


def test_an_edited_result_is_neither_replaced_nor_removed() -> None:
    cli(*RUN)
    again = ["simulate", "o/experiment.toml", "--out", "o", "--force", "--quiet"]
    figure = Path("o/figures/gap.svg")
    figure.write_text(figure.read_text().replace("<svg", "<SVG"))
    assert "gap.svg, which is a file of yours (it has changed" in refused(*again)
    cli(*again, "--no-report")
    assert os.listdir("o/figures") == ["gap.svg"]

    with open("o/experiment.toml", "a") as saved:
        saved.write("# the run for the paper\n")
    assert "experiment.toml, which is a file of yours" in refused(*again, "--no-report")
    assert "experiment.toml, which is a file of yours" in refused(*PLAIN, "--force")
    os.rename("o/experiment.toml", "kept.toml")
    cli(*PLAIN, "--force")


def test_an_edited_summary_stays() -> None:
    cli(*PLAIN)
    summary = Path("o/summary.json")
    summary.write_text(summary.read_text().replace("{", '{"remark": "the good run",', 1))
    assert "summary.json, which is a file of yours" in refused(*PLAIN, "--force")


def test_an_edited_point_of_a_sweep_stays() -> None:
    cli(*SWEEP)
    Path("o/point-002/stats.csv").write_text("mine")
    assert "point-002/stats.csv" in refused(*SWEEP, "--force")
    cli(*PLAIN, "--force")
    assert os.listdir("o/point-002") == ["stats.csv"] and not Path("o/point-001").exists()


def test_a_longer_sweep_does_not_take_over_a_run_that_was_put_among_its_points() -> None:
    cli(*SWEEP)
    cli("simulate", "e.toml", "--out", "o/point-003", "--no-report", *QUICK)
    assert "point-003" in refused(*PLAIN, "--sweep", "run.keep_paths=[1, 8, 2]", "--force")


def test_links_and_hidden_folders_of_the_users_stay() -> None:
    os.makedirs("o/.partial/mine")
    os.symlink("nowhere", "o/stats.csv")
    assert "a file of yours" in refused(*PLAIN, "--force")
    os.remove("o/stats.csv")
    cli(*PLAIN, "--force")
    assert Path("o/.partial/mine").exists()


@pytest.mark.parametrize("sweep", [[], ["--sweep", "run.seed=[1, 2]"]])
def test_a_forced_run_that_fails_leaves_the_checkpoints(sweep: list[str]) -> None:
    interrupt(*PLAIN, *ENDLESS, *sweep)
    checkpoint = Path("o/checkpoint.bin").read_bytes()
    too_large = ["--set", "run.paths=1e9", "--set", "run.keep_paths=1e9"]
    for again in ([*PLAIN, "--force"], [*SWEEP, "--force"]):
        assert "cannot write" in refused(*again, preexec_fn=limited(resource.RLIMIT_FSIZE, 500))
    refused(*PLAIN, "--force", *too_large)

    # One that is killed before it has a checkpoint of its own gives way as well.
    with subprocess.Popen([PROGRAM, *PLAIN, *ENDLESS, "--force", "--threads", "1"]) as process:
        wait_until(lambda: catches_sigint(process), process)
        process.kill()
    assert "--resume" in cli(*PLAIN, status=2).stderr
    assert Path("o/checkpoint.bin").read_bytes() == checkpoint

    interrupt(*PLAIN, *ENDLESS, "--force", "--set", "run.seed=7")
    assert os.listdir("o") == ["checkpoint.bin"] and Path("o/checkpoint.bin").read_bytes() != checkpoint


def test_a_forced_sweep_that_fails_leaves_every_point() -> None:
    cli(*SWEEP)
    first, second = (max(path.stat().st_size for path in Path(f"o/point-00{k}").iterdir()) for k in (1, 2))
    assert first < second
    full_at_second_point = limited(resource.RLIMIT_FSIZE, (first + second) // 2)
    before = contents()
    again = [*SWEEP, "--force", "--set", "run.seed=1"]
    assert "point-002" in cli(*again, status=2, preexec_fn=full_at_second_point).stderr
    assert before.items() <= contents().items()
    earlier = numbers("o/point-001")
    cli(*again)
    assert numbers("o/point-001") != earlier and contents().keys() == before.keys()


def test_an_interrupted_sweep_shows_its_finished_points_and_resumes() -> None:
    words = [*PLAIN, "--threads", "1", "--sweep", "run.paths=[1, 4000]", "--set", "run.steps=5000"]
    with subprocess.Popen([PROGRAM, *words]) as process:
        wait_until(lambda: Path("o/point-002").exists() and catches_sigint(process), process)
        process.send_signal(signal.SIGINT)
    first = numbers("o/point-001")
    cli(*words, "--resume")
    assert numbers("o/point-001") == first
    assert not [name for name in contents() if "checkpoint" in name or "/." in name]


def test_results_that_were_half_moved_in_are_completed() -> None:
    cli(*PLAIN)
    expected = contents()
    staging = Path("o/.mirrorflow-partial")
    staging.mkdir()
    for name in ("paths.csv", "summary.json"):
        shutil.move(f"o/{name}", staging)
    Path("o/paths.csv").write_text("of the earlier run")
    (staging / "journal").write_text(
        "-summary.json\n+stats.csv\n+paths.csv\n+experiment.toml\n+summary.json\n"
    )
    cli(*PLAIN, status=2)
    assert contents() == expected


def test_a_run_on_another_machine_keeps_the_folder_without_flock() -> None:
    os.mkdir("o")
    lock = Path("o/.mirrorflow-lock")
    with subprocess.Popen([PROGRAM, "simulate", "e.toml", "--out", "far", *QUICK, *ENDLESS]) as process:
        try:
            wait_until(Path("far/.mirrorflow-partial").exists, process)
            # Seen from here, its lock file lives on and its flock does not show.
            os.link("far/.mirrorflow-lock", lock)
            lock.write_text("another-node")
            assert "another run is writing" in refused(*PLAIN, "--force")
        finally:
            process.kill()
    os.utime(lock, (0, 0))
    cli(*PLAIN)
    assert not lock.exists()


@pytest.mark.parametrize(
    "launcher",
    [
        {"SLURM_STEP_NUM_TASKS": "2", "SLURM_PROCID": "1"},
        pytest.param(
            {"PMI_SIZE": "2", "PMI_RANK": "0"},
            marks=pytest.mark.skipif(not shutil.which("ompi_info"), reason="it stands for a foreign MPI"),
        ),
    ],
)
def test_tasks_that_cannot_reach_one_another_are_refused(launcher: dict[str, str]) -> None:
    alone = {"OMPI_MCA_ess_singleton_isolated": "1", "OMPI_MCA_btl": "self", "OMPI_MCA_pml": "ob1"}
    environment = {**os.environ, **alone, **launcher}
    variable = next(iter(launcher))
    message = refused(*PLAIN, env=environment)
    assert "one of 2 tasks" in message and "mpirun" in message and f"env {variable}=1" in message
    cli(*PLAIN, env={**environment, variable: "1"})


def test_a_batch_script_or_a_terminal_is_one_task() -> None:
    cli(*PLAIN, env={**os.environ, "SLURM_NTASKS": "4"})
    cli(*PLAIN, "--force", env={**os.environ, "SLURM_STEP_NUM_TASKS": "4", "SLURM_PTY_PORT": "1"})


def test_threads_are_counted_against_the_address_space() -> None:
    words = [*PLAIN, "--set", "run.paths=30000", "--set", "run.steps=100", "--force"]
    cli(*words, "--threads", "1")
    expected = numbers("o")
    done = cli(*words, "--threads", "64", preexec_fn=limited(resource.RLIMIT_AS, 1_024_000_000))
    assert "of the 64 threads" in done.stderr and numbers("o") == expected
