"""Times the program as a whole process, and prints tables as Markdown."""

import csv
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

BIN = Path(__file__).parents[2] / "build" / "bin"
_SCRATCH = tempfile.TemporaryDirectory()
SCRATCH = Path(_SCRATCH.name)
CORES = len(os.sched_getaffinity(0))
os.environ["XDG_CACHE_HOME"] = str(SCRATCH / "cache")


def best_time(job: Callable[[], object], budget: float = 1.5) -> float:
    """The least of as many runs as fit the budget in seconds, and of three unless those take over eight."""
    times: list[float] = []
    while sum(times) < (8 if len(times) < 3 else budget):
        shutil.rmtree(SCRATCH / "out", ignore_errors=True)
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def program_time(
    command: str,
    experiment: str,
    *settings: str,
    options: Sequence[str] = ("--no-report",),
    timed: bool = True,
) -> float:
    (SCRATCH / "e.toml").write_text(experiment)
    words = [str(BIN / "mirrorflow"), command, "e.toml", "--out", "out", "--quiet", *options]
    words += [word for setting in settings for word in ("--set", setting)]

    def job() -> None:
        done = subprocess.run(words, cwd=SCRATCH, capture_output=True, text=True)
        if done.returncode not in (0, 3):
            raise RuntimeError(f"{words} ended with {done.returncode}: {done.stderr}")

    if not timed:
        shutil.rmtree(SCRATCH / "out", ignore_errors=True)
        job()
        return 0
    return best_time(job)


def first_time(command: str, experiment: str) -> float:
    """With nothing compiled yet. Afterwards the cache has all that the run can use."""
    shutil.rmtree(SCRATCH / "cache", ignore_errors=True)
    start = time.perf_counter()
    program_time(command, experiment, timed=False)
    seconds = time.perf_counter() - start
    while any((SCRATCH / "cache").glob("*/*.cpp")):
        time.sleep(0.01)
    return seconds


def last_mean(quantity: str) -> tuple[float, float]:
    """The mean and its standard error at the end of the last run."""
    with open(SCRATCH / "out" / "stats.csv") as file:
        row = [row for row in csv.DictReader(file) if row["quantity"] == quantity][-1]
    return float(row["mean"]), float(row["stderr"] or "nan")


def print_row(*cells: object) -> None:
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |",
        flush=True,
    )


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print("|---" * len(names) + "|")
