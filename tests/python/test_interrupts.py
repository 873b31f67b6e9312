"""Ctrl-C ends a script at once, whatever the engine is doing, and leaves other threads' runs alone."""

import _thread
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import mirrorflow
import pytest

# Each would take from ten seconds to hours.
SLOW = {
    "a dense Q": "tables = {'problem': {'Q': np.eye(3000) + 1}, 'run': {'steps': 10**9}}",
    "a singular fit": "tables = {'problem': {'synthetic': {'n': 3000, 'd': 4000}}, 'run': {'steps': 10**9}}",
    "a stiff solve": """tables = {
        'sde': {'state': ['x', 'v'], 'x0': [1, 0], 'drift': ['1e5*v', '-1e5*x']},
        'run': {'t1': 1e4, 'steps': 10**9, 'methods': ['reference']}}""",
    "one long step": """tables = {
        'sde': {'x0': [1, 0], 'drift': lambda t, x: time.sleep(0.02) or x[:, ::-1] * [1, -1]},
        'run': {'t1': 100, 'steps': 1, 'methods': ['reference']}}""",
}


@pytest.mark.parametrize("setup", SLOW.values(), ids=SLOW)
def test_ctrl_c_ends_a_script_within_a_second(setup):
    script = (
        f"import time, mirrorflow, numpy as np\n{setup}\nprint(flush=True)\nmirrorflow.simulate(**tables)"
    )
    environment = os.environ | {"PYTHONPATH": str(Path(mirrorflow.__file__).parents[1])}
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment
    ) as process:
        try:
            process.stdout.readline()
            time.sleep(0.6)
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=1) == -signal.SIGINT, process.stderr.read()
        finally:
            process.kill()


def test_an_interrupt_stops_its_own_run_and_no_other():
    interrupted = threading.Event()
    calls = []

    def patient(t, x):
        interrupted.wait(20)
        return -x

    def endless(t, x):
        calls.append(t)
        if len(calls) == 100:
            _thread.interrupt_main()
        return -x

    def simulate(drift, steps):
        return mirrorflow.simulate(sde={"x0": [1], "drift": drift}, run={"t1": 1, "steps": steps})

    with ThreadPoolExecutor() as pool:
        other = pool.submit(simulate, patient, 100)
        with pytest.raises(KeyboardInterrupt):
            simulate(endless, 10**9)
        interrupted.set()
        assert other.result().paths["euler-maruyama"]["x1"][0, -1] == pytest.approx(0.99**100)
    for thread in threading.enumerate():
        if thread.name == "mirrorflow":
            thread.join(5)
            assert not thread.is_alive()
