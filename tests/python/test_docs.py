import os
import re
import subprocess
from pathlib import Path

import pytest
from conftest import PROGRAM, ROOT, cli, numbers

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# The code that a release's pages showed must keep working.
RELEASED_PAGES = sorted((ROOT / "tests" / "released").glob("*-manual/*.md"))


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```$", page.read_text(), re.M | re.S)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES + RELEASED_PAGES if blocks(page)],
    ids=lambda page: f"{page.parent.name}/{page.name}",
)
@pytest.mark.filterwarnings("ignore::mirrorflow.MirrorflowWarning")
def test_the_code_of_a_page_runs(page):
    """Python runs in order. TOML whose first line is a file name is saved, and `console` lines are run."""
    names = {}
    environment = os.environ | {"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}"}
    for language, code in blocks(page):
        if language == "python":
            exec(code, names)
        elif language == "toml" and (named := re.match(r"# (\S+\.toml)\n", code)):
            Path(named[1]).write_text(code)
        elif language == "console":
            for line in code.replace("\\\n", "").splitlines():
                status = int(found[1]) if (found := re.search(r"# exits with (\d)", line)) else 0
                done = subprocess.run(line, shell=True, env=environment, capture_output=True, text=True)
                assert done.returncode == status, line + done.stderr
        elif language == "cpp":
            sources = [path.read_text() for path in (ROOT / "apps" / "examples").glob("*.cpp")]
            assert any(code in source for source in sources)


def test_links_lead_somewhere():
    for page in PAGES:
        prose = re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.M | re.S)
        for target in re.findall(r"\]\(([^)#:]+)[)#]", prose):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


@pytest.mark.parametrize("prefix", ["example", "released"])
def test_the_compiled_examples_get_their_answers(prefix):
    def output_of(example):
        return subprocess.check_output([PROGRAM.parent / f"{prefix}_{example}"], text=True)

    energies = [float(line.split()[-1]) for line in output_of("quickstart").splitlines()]
    assert len(energies) == 4 and energies[2] == pytest.approx(energies[0], rel=0.05)
    assert float(output_of("own_sde").split()[-1]) == pytest.approx(1 / 8, rel=4 * (2 / 100_000) ** 0.5)
    assert output_of("own_problem") == f"optimal value {4 * 2**0.5:.6f}, verdict holds\n"
    assert output_of("own_method") == "flow: holds\nmidway: holds\n"


def test_the_registered_baseline_gains_from_tuning():
    lines = subprocess.check_output([PROGRAM.parent / "example_own_baseline"], text=True).splitlines()
    (usual, usual_gap), (tuned, tuned_gap) = (map(float, line.split()[1::2]) for line in lines)
    assert tuned > usual and 0 < tuned_gap < usual_gap / 2


def test_the_compiled_study_writes_what_the_command_line_would():
    printed = subprocess.check_output([PROGRAM.parent / "example_study", "out"], text=True)
    assert printed.startswith("cautious: holds\nimplicit: holds\n") and "point-002" in printed
    assert "image/svg" in Path("out/verified/report.html").read_text()
    cli("verify", "out/verified/experiment.toml", "--out", "verified", "--no-report")
    assert numbers("verified") == numbers("out/verified")
    cli("compare", "out/verified/experiment.toml", "--sweep", "noise.sigma=[0.1, 1]", "--out", "sweep")
    assert Path("sweep/sweep.csv").read_text() == Path("out/sweep/sweep.csv").read_text()
    assert sorted(os.listdir("sweep")) == sorted(os.listdir("out/sweep"))
