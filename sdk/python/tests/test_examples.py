import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import Daemon, answers, calls, environment, replies

PACKAGE = Path(__file__).parents[1]
EXAMPLES = PACKAGE.parents[1] / "examples"


def run(*command, daemon, typed="", **variables):
    variables = environment(KEDI_SERVER=daemon.address, **variables)
    return subprocess.run(
        command, env=variables, input=typed, capture_output=True, text=True, check=False
    )


def example(name, folder, monkeypatch, *flags):
    monkeypatch.chdir(EXAMPLES / name)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return Daemon(folder, "--script=r=replies.toml", "--model=scripted:r", *flags, PATH=path)


def test_extraction(tmp_path, monkeypatch):
    with example("extraction", tmp_path, monkeypatch) as daemon:
        done = run(sys.executable, "extract.py", *Path("invoices").iterdir(), daemon=daemon)
    invoice = json.loads(done.stdout)
    assert (invoice["due"], invoice["total"], len(invoice["lines"])) == ("2031-03-15", "352.00", 2)
    assert re.fullmatch(
        r"invoices/leaf.txt: .*add up to 60.00, and the total is 65.00\n", done.stderr
    )
    assert done.returncode == 1


QUESTION = 'publish {"version": "2.3.0"}? [y/N]\n'


@pytest.mark.parametrize(
    ("version", "typed", "begins", "status"),
    [
        ("2.3.0", "y\n", QUESTION + "publishing 2.3.0\npublished: ", 0),
        ("2.3.0", "", QUESTION + 'held: ["The release manager', 1),
        ("2.4.0", "y\n", 'held: ["A blocker', 1),
    ],
    ids=["published", "refused", "blocked"],
)
def test_release(tmp_path, monkeypatch, version, typed, begins, status):
    with example("release", tmp_path, monkeypatch, "--mcp-config=mcp.json") as daemon:
        done = run(sys.executable, "release.py", version, daemon=daemon, typed=typed)
    assert (done.stdout[: len(begins)], done.stderr, done.returncode) == (begins, "", status)


@pytest.mark.timeout(300)
@replies(
    calls("refund", order="A-17", cents=4200),
    answers("refunded 2000 cents", outcome={"cents": 2000, "reply": "Sorry."}),
)
def test_the_wheel_runs_the_readme(tmp_path, monkeypatch, scripts, model):
    monkeypatch.chdir(tmp_path)
    python = tmp_path / "venv/bin/python"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "venv"], check=True)
    pip = [sys.executable, "-m", "pip", "--python", python, "--disable-pip-version-check"]
    subprocess.run([*pip, "install", "-q", "--no-compile", os.environ["KEDID_WHEEL"]], check=True)
    first = re.search(r"(?s)```python\n(.*?)```", (PACKAGE / "README.md").read_text())
    Path("first.py").write_text(first[1])
    with Daemon(tmp_path, f"--model={model}", *scripts) as daemon:
        done = run(python, "first.py", daemon=daemon)
    assert (done.stdout, done.stderr) == ("Outcome(cents=2000, reply='Sorry.')\n", "")
