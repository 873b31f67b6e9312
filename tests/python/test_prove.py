import csv
import json
import shutil
import subprocess
from pathlib import Path

import mirrorflow
import pytest
from conftest import PROGRAM, cli
from test_long_runs import MPIRUN

DESCENT = """[method."<b>m"]
update = ["x = x - h*G(x)/L"]
energy = "k*gap(x) + L/2*norm(x - optimum)^2"
[flow]
parameters = { h = 1 }
[run]
steps = 300
"""


@pytest.fixture(autouse=True)
def descent():
    Path("d.toml").write_text(DESCENT)


def proof_files(folder):
    names = json.loads(Path(folder, "summary.json").read_text())["methods"]["<b>m"]["proof"]["files"]
    return {kind: Path(folder, name).read_bytes() for kind, name in names.items()}


def test_the_summary_and_the_report_show_a_proof():
    cli("prove", "d.toml", "--out", "out")
    method = json.loads(Path("out/summary.json").read_text())["methods"]["<b>m"]
    assert method["verdict"] == "certified"
    assert method["proof"]["covers"].startswith("every step from k = 0 to 299, and")
    assert method["proof"]["worst_case"] == pytest.approx(1 / 42, rel=1e-6)
    assert set(method["proof"]["files"]) == {"certificate", "energy", "worst_case"}
    page = Path("out/report.html").read_text()
    assert "f(x*) is above its bound from x" in page and "The worst function" in page
    assert "<b>m" not in page


def test_threads_and_saving_change_no_proof():
    cli("prove", "d.toml", "--out", "one", "--threads", 1, "--no-report")
    cli("prove", "one/experiment.toml", "--out", "two", "--threads", 2, "--no-report")
    assert proof_files("one") == proof_files("two")


@pytest.mark.skipif(not shutil.which("mpirun"), reason="MPI is optional")
def test_ranks_change_no_proof():
    cli("prove", "d.toml", "--out", "one", "--no-report")
    words = [PROGRAM.with_name("mirrorflow-mpi"), "prove", "d.toml", "--out", "two", "--no-report"]
    subprocess.run([*MPIRUN, "-n", "2", *words], check=True, capture_output=True, timeout=120)
    assert proof_files("one") == proof_files("two")


def test_a_sweep_finds_where_a_claim_ends():
    cli("prove", "d.toml", "--sweep", "flow.parameters.h=[1, 1.9]", "--out", "out", status=1)
    with open("out/sweep.csv") as file:
        rows = [row for row in csv.DictReader(file) if row["quantity"] == "worst_case"]
    assert [row["verdict"] for row in rows] == ["certified", "refuted"]
    assert [float(row["mean"]) for row in rows] == pytest.approx([1 / 42, 0.9**20 / 2], rel=1e-6)
    cli("verify", "out/point-002/counter-example.toml", "--no-report", status=1)


def test_python_proves_and_says_what_it_cannot_read():
    result = mirrorflow.prove("d.toml", prove={"steps": 3})
    assert result.verdict == "certified"
    assert result.proofs["<b>m"]["worst_case"] == pytest.approx(1 / 14, rel=1e-6)
    assert "weight" in result.report()

    opaque = mirrorflow.prove(method={"m": {"step": lambda step: (step.x - step.G(step.x), step.y)}})
    assert opaque.verdict == "undecided" and "formulas" in repr(opaque)
