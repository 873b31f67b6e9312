import signal
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROGRAM = ROOT / "build" / "bin" / "mirrorflow"

# A shell starts a background job with Ctrl-C ignored, and the tests that interrupt a run would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

QUADRATIC = """[problem]
Q = [[2.0, 0.5], [0.5, 1.0]]
b = [1.0, -1.0]
geometry = "ball"
radius = 1
[noise]
sigma = 0.3
[run]
steps = 100
"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("e.toml").write_text(QUADRATIC)


def cli(*arguments, status=0, **options):
    done = subprocess.run(
        [PROGRAM, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options
    )
    assert done.returncode == status, done.stderr
    return done


def numbers(folder):
    return [(Path(folder) / name).read_bytes() for name in ("stats.csv", "paths.csv")]
